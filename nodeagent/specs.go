package nodeagent

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"
	"tags.cncf.io/container-device-interface/pkg/cdi"
	"tags.cncf.io/container-device-interface/pkg/parser"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

const (
	cdiClass          = "claim"
	holdingAnnotation = ccv1.Group + "/holding"
	// nvidiaMajor and controlMinor are fixed numbers of NVIDIA's kernel driver.
	nvidiaMajor, controlMinor = 195, 255
)

// holding says that a claim has a device. It is kept in the claim's CDI spec, which
// outlives the agent but, like a MIG instance, not a reboot.
type holding struct {
	ClaimUID types.UID `json:"claimUID"`
	Claim    string    `json:"claim"`
	Device   string    `json:"device"`
	Mode     string    `json:"mode"`
	// Exclusive is false for a share of consumable memory, and for admin access.
	Exclusive bool `json:"exclusive"`
	// Instance is set if one was made for the claim.
	Instance *instanceRef `json:"instance,omitempty"`
}

func (h holding) conflicts(other holding) bool {
	return other.Device == h.Device && other.ClaimUID != h.ClaimUID && other.Exclusive && h.Exclusive
}

type instanceRef struct {
	GPU     int    `json:"gpu"`
	Profile string `json:"profile"`
	Start   int32  `json:"start"`
}

func instancesOf(holdings []holding) map[int][]dra.Placement {
	byCard := map[int][]dra.Placement{}
	for _, h := range holdings {
		if i := h.Instance; i != nil {
			byCard[i.GPU] = append(byCard[i.GPU], dra.Placement{Profile: i.Profile, Start: i.Start})
		}
	}
	return byCard
}

type specEntry struct {
	holding
	edits cdispec.ContainerEdits
}

// deviceEdits gives each device a variable of its own, because a container's claims
// are prepared apart, and a shared variable would keep only the last.
func deviceEdits(name, uuid string, minor int) cdispec.ContainerEdits {
	return cdispec.ContainerEdits{
		Env: []string{"COMPUTECLASS_" + strings.ToUpper(strings.ReplaceAll(name, "-", "_")) + "=" + uuid},
		DeviceNodes: []*cdispec.DeviceNode{
			{Path: "/dev/nvidiactl", Type: "c", Major: nvidiaMajor, Minor: controlMinor},
			{Path: fmt.Sprintf("/dev/nvidia%d", minor), Type: "c", Major: nvidiaMajor, Minor: int64(minor)},
		},
	}
}

// cdiDeviceName has the claim's UID in it, because runtimes cache devices by name.
func cdiDeviceName(claim types.UID, index int) string { return fmt.Sprintf("%s-%d", claim, index) }

func cdiDeviceID(claim types.UID, index int) string {
	return parser.QualifiedName(ccv1.DriverName, cdiClass, cdiDeviceName(claim, index))
}

// specStore holds a CDI spec for each prepared claim.
type specStore struct {
	dir   string
	cache *cdi.Cache
}

func newSpecStore(dir string) (*specStore, error) {
	cache, err := cdi.NewCache(cdi.WithSpecDirs(dir), cdi.WithAutoRefresh(false))
	return &specStore{dir: dir, cache: cache}, err
}

func specName(claim types.UID) string {
	return cdi.GenerateTransientSpecName(ccv1.DriverName, cdiClass, string(claim)) + ".json"
}

// write is atomic.
func (s *specStore) write(claim types.UID, entries []specEntry) (err error) {
	spec := &cdispec.Spec{Kind: ccv1.DriverName + "/" + cdiClass}
	for i, entry := range entries {
		spec.Devices = append(spec.Devices, cdispec.Device{
			Name: cdiDeviceName(claim, i), ContainerEdits: entry.edits,
			Annotations: map[string]string{holdingAnnotation: string(lo.Must(json.Marshal(entry.holding)))},
		})
	}
	if spec.Version, err = cdispec.MinimumRequiredVersion(spec); err != nil {
		return err
	}
	return s.cache.WriteSpec(spec, specName(claim))
}

func (s *specStore) remove(claim types.UID) error { return s.cache.RemoveSpec(specName(claim)) }

// list fails on a spec that it cannot read, since passing over one could destroy its instance.
func (s *specStore) list() ([]holding, error) {
	paths, err := filepath.Glob(filepath.Join(s.dir, specName("*")))
	if err != nil {
		return nil, err
	}
	var holdings []holding
	for _, path := range paths {
		spec, err := cdi.ReadSpec(path, 0)
		if err != nil {
			return nil, err
		}
		for _, device := range spec.Devices {
			var h holding
			if err := json.Unmarshal([]byte(device.Annotations[holdingAnnotation]), &h); err != nil {
				return nil, fmt.Errorf("reading %s: %w", path, err)
			}
			holdings = append(holdings, h)
		}
	}
	return holdings, nil
}
