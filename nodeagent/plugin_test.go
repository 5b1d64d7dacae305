package nodeagent

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	oci "github.com/opencontainers/runtime-spec/specs-go"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"tags.cncf.io/container-device-interface/pkg/cdi"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/nodeagent/fake"
	"github.com/computeclass/computeclass/simulator"
)

var (
	static  = ccv1.Mode{MIG: &ccv1.MIG{Profile: "3g.40gb"}}
	dynamic = ccv1.Mode{MIG: &ccv1.MIG{Dynamic: []ccv1.MIGProfile{"1g.10gb", "3g.40gb"}}}
)

// rig is an agent on a fake machine.
type rig struct {
	*plugin
	t       *testing.T
	machine *fake.Machine
	config  Config
}

func newRig(t *testing.T, cards string) *rig {
	t.Helper()
	machine, err := fake.New("node", cards)
	require.NoError(t, err)
	r := &rig{t: t, machine: machine, config: Config{NodeName: "node", KubeletDir: t.TempDir(), CDIDir: t.TempDir(), NVML: machine, Run: machine.Run}}
	r.restart()
	return r
}

func (r *rig) restart() {
	var err error
	r.plugin, err = newPlugin(r.config)
	require.NoError(r.t, err)
}

func (r *rig) set(mode ccv1.Mode) []*resourcev1.ResourceSlice {
	r.t.Helper()
	_, published, err := r.configure(r.t.Context(), &ccv1.NodeRequestSpec{Mode: mode})
	require.NoError(r.t, err)
	return published
}

func claim(name string, devices ...string) *resourcev1.ResourceClaim {
	results := lo.Map(devices, func(device string, _ int) resourcev1.DeviceRequestAllocationResult {
		return resourcev1.DeviceRequestAllocationResult{Request: "gpu", Driver: ccv1.DriverName, Pool: "node", Device: device}
	})
	return &resourcev1.ResourceClaim{
		ObjectMeta: metav1.ObjectMeta{Namespace: "red", Name: name, UID: types.UID(name)},
		Status:     resourcev1.ResourceClaimStatus{Allocation: &resourcev1.AllocationResult{Devices: resourcev1.DeviceAllocationResult{Results: results}}},
	}
}

func (r *rig) try(c *resourcev1.ResourceClaim) kubeletplugin.PrepareResult {
	results, err := r.PrepareResourceClaims(r.t.Context(), []*resourcev1.ResourceClaim{c})
	require.NoError(r.t, err)
	return results[c.UID]
}

// start prepares a claim, and returns the container that a runtime would make of it.
func (r *rig) start(c *resourcev1.ResourceClaim) *oci.Spec {
	r.t.Helper()
	result := r.try(c)
	require.NoError(r.t, result.Err)
	cache, err := cdi.NewCache(cdi.WithSpecDirs(r.config.CDIDir), cdi.WithAutoRefresh(false))
	require.NoError(r.t, err)
	container := &oci.Spec{}
	_, err = cache.InjectDevices(container, lo.FlatMap(result.Devices, func(d kubeletplugin.Device, _ int) []string { return d.CDIDeviceIDs })...)
	require.NoError(r.t, err)
	return container
}

// use runs a process on the container's first device.
func (r *rig) use(container *oci.Spec) func() {
	_, uuid, _ := strings.Cut(container.Process.Env[0], "=")
	stop, err := r.machine.Use(uuid)
	require.NoError(r.t, err)
	return stop
}

func (r *rig) end(uid types.UID) error {
	results, err := r.UnprepareResourceClaims(r.t.Context(), []kubeletplugin.NamespacedObject{{UID: uid}})
	require.NoError(r.t, err)
	return results[uid]
}

func TestPublishedEqualsPredicted(t *testing.T) {
	for _, accelerator := range dra.Accelerators() {
		card := lo.Must(dra.Lookup(accelerator))
		modes := fixture.Modes(card)
		for _, profile := range card.MIGProfiles {
			modes = append(modes, ccv1.Mode{MIG: &ccv1.MIG{Profile: ccv1.MIGProfile(profile.Name)}})
		}
		for _, mode := range modes {
			t.Run(accelerator+" "+mode.String(), func(t *testing.T) {
				template, err := simulator.Predict("node", &ccv1.NodeRequestSpec{Mode: mode, Machine: ccv1.Machine{Accelerator: &ccv1.Accelerator{
					Type: ccv1.LabelValue(accelerator), Count: 2, DriverVersion: fake.DriverVersion, CUDADriverVersion: fake.CUDADriverVersion,
				}}}, nil)
				require.NoError(t, err)
				require.NotEmpty(t, template.Slices)
				assert.Equal(t, fixture.Anonymous(template.Slices), fixture.Anonymous(newRig(t, accelerator+":2").set(mode)))
			})
		}
	}
}

// The counters and the fake's rules are written apart. Any two devices that the
// scheduler could hand out together must be possible together, and no others.
func TestCountersAgreeWithTheHardware(t *testing.T) {
	for _, accelerator := range []string{"nvidia-h100-80gb", "nvidia-rtx-pro-6000"} {
		r := newRig(t, accelerator+":1")
		mode, _ := lo.Find(fixture.Modes(lo.Must(dra.Lookup(accelerator))), ccv1.Mode.DynamicMIG)
		published := r.set(mode)
		total, devices := published[0].Spec.SharedCounters[0].Counters, published[1].Spec.Devices
		for i, a := range devices {
			for _, b := range devices[:i] {
				allowed := lo.EveryBy(lo.Keys(total), func(name string) bool {
					sum := a.ConsumesCounters[0].Counters[name].Value
					sum.Add(b.ConsumesCounters[0].Counters[name].Value)
					return sum.Cmp(total[name].Value) <= 0
				})
				assert.Equal(t, allowed, r.try(claim("c", a.Name, b.Name)).Err == nil, "%s and %s", a.Name, b.Name)
				require.NoError(t, r.end("c"))
				require.Equal(t, []string{"mig"}, r.machine.State())
			}
		}
	}
}

func TestAnyModeCanFollowAnyOther(t *testing.T) {
	modes := fixture.Modes(lo.Must(dra.Lookup("nvidia-h100-80gb")))
	state := func(r *rig) string {
		daemons := lo.Map(lo.Values(r.machine.MPSDaemons()), func(d fake.MPSDaemon, _ int) string { return fmt.Sprint(d) })
		return fmt.Sprint(r.machine.State(), slices.Sorted(slices.Values(daemons)))
	}
	for _, second := range modes {
		fresh := newRig(t, "nvidia-h100-80gb:1")
		fresh.set(second)
		for _, first := range modes {
			r := newRig(t, "nvidia-h100-80gb:1")
			r.set(first)
			r.set(second)
			assert.Equal(t, state(fresh), state(r), "%s after %s", second, first)
		}
	}
}

func TestNothingIsPublishedUnlessTheModeIsInForce(t *testing.T) {
	r := newRig(t, "nvidia-h100-80gb:1")
	cards, published, err := r.configure(t.Context(), nil)
	require.NoError(t, err)
	assert.Empty(t, published, "without a request")
	require.ErrorContains(t, r.try(claim("c", "gpu-0")).Err, "no mode is in force")

	stop, err := r.machine.Use(cards[0].UUID)
	require.NoError(t, err)
	cards, published, err = r.configure(t.Context(), &ccv1.NodeRequestSpec{Mode: static})
	require.ErrorContains(t, err, "switching MIG on: ERROR_IN_USE")
	assert.Empty(t, published)
	assert.Len(t, cards, 1)

	stop()
	assert.NotEmpty(t, r.set(static))
	assert.Equal(t, []string{"mig 3g.40gb@0 3g.40gb@4"}, r.machine.State())
}

func TestAPreparedCardIsNotReconfigured(t *testing.T) {
	r := newRig(t, "nvidia-h100-80gb:1")
	r.set(ccv1.Mode{})
	r.start(claim("c", "gpu-0"))
	_, _, err := r.configure(t.Context(), &ccv1.NodeRequestSpec{Mode: static})
	require.ErrorContains(t, err, "claim red/c still holds gpu-0")
	assert.Equal(t, []string{""}, r.machine.State())
	require.NoError(t, r.end("c"))
	r.set(static)
}

func TestAContainerGetsItsOwnCard(t *testing.T) {
	r := newRig(t, "nvidia-l4:3")
	r.set(ccv1.Mode{})
	container := r.start(claim("c", "gpu-0"))
	assert.Equal(t, []string{"COMPUTECLASS_GPU_0=" + r.cards[0].UUID}, container.Process.Env)
	// The fake's first card has the last minor.
	assert.ElementsMatch(t, []string{"/dev/nvidiactl", "/dev/nvidia2"}, lo.Map(container.Linux.Devices, func(d oci.LinuxDevice, _ int) string { return d.Path }))
}

func TestDynamicInstancesLiveAsLongAsTheirClaims(t *testing.T) {
	r := newRig(t, "nvidia-h100-80gb:2")
	r.set(dynamic)
	a := claim("a", "gpu-1-mig-1g10gb-6")
	container := r.start(a)
	stop := r.use(container)
	r.start(claim("b", "gpu-1-mig-3g40gb-0"))
	both := []string{"mig", "mig 1g.10gb@6 3g.40gb@0"}
	assert.Equal(t, both, r.machine.State())

	r.restart()
	r.set(dynamic)
	assert.Equal(t, both, r.machine.State(), "after a restart")
	assert.Equal(t, container, r.start(a), "prepared again")

	require.NoError(t, r.end("b"))
	require.ErrorContains(t, r.end("a"), "ERROR_IN_USE")
	assert.Equal(t, []string{"mig", "mig 1g.10gb@6"}, r.machine.State())
	stop()
	require.NoError(t, r.end("a"))
	require.NoError(t, r.end("a"))
	assert.Equal(t, []string{"mig", "mig"}, r.machine.State())
	assert.Empty(t, lo.Must(os.ReadDir(r.config.CDIDir)))
}

func TestAnUnreadableSpecDestroysNothing(t *testing.T) {
	r := newRig(t, "nvidia-h100-80gb:1")
	r.set(dynamic)
	r.start(claim("a", "gpu-0-mig-1g10gb-6"))
	require.NoError(t, os.WriteFile(filepath.Join(r.config.CDIDir, specName("a")), []byte("{"), 0o600))
	_, _, err := r.configure(t.Context(), &ccv1.NodeRequestSpec{Mode: dynamic})
	require.ErrorContains(t, err, specName("a"))
	assert.Equal(t, []string{"mig 1g.10gb@6"}, r.machine.State())
}

func TestPrepareRefuses(t *testing.T) {
	r := newRig(t, "nvidia-l4:1")
	_, _, err := r.configure(t.Context(), &ccv1.NodeRequestSpec{Tenant: "red", Mode: ccv1.Mode{Sharing: &ccv1.Sharing{Strategy: ccv1.TimeSlicing, MaxClients: 2}}})
	require.NoError(t, err)
	r.start(claim("first", "gpu-0-share-0"))
	stranger := claim("c", "gpu-0-share-1")
	stranger.Namespace = "blue"
	for want, c := range map[string]*resourcev1.ResourceClaim{
		"no such device":                     claim("c", "gpu-0"),
		"still prepared for claim red/first": claim("c", "gpu-0-share-0"),
		"NamespaceConflict":                  stranger,
	} {
		assert.ErrorContains(t, r.try(c).Err, want)
	}
}

func TestMPSLimits(t *testing.T) {
	t.Run("equal shares are limited by the daemon", func(t *testing.T) {
		r := newRig(t, "nvidia-a30:1")
		r.set(ccv1.Mode{Sharing: &ccv1.Sharing{Strategy: ccv1.MPS, MaxClients: 4}})
		container := r.start(claim("c", "gpu-0-share-3"))
		uuid := r.cards[0].UUID
		assert.Equal(t, map[string]fake.MPSDaemon{
			container.Mounts[0].Source: {Devices: []string{uuid}, ThreadPercentage: "25", MemoryLimits: map[string]string{uuid: "6144M"}},
		}, r.machine.MPSDaemons())
		assert.Equal(t, []string{"exclusive"}, r.machine.State())

		pipes := slices.Collect(maps.Keys(r.machine.MPSDaemons()))[0]
		require.NoError(t, r.machine.Run(t.Context(), []string{"CUDA_MPS_PIPE_DIRECTORY=" + pipes}, "quit", "nvidia-cuda-mps-control"))
		assert.ErrorContains(t, r.try(claim("d", "gpu-0-share-0")).Err, "MPS daemon")
	})
	t.Run("a claim's own amount is in its environment", func(t *testing.T) {
		r := newRig(t, "nvidia-a30:1")
		r.set(ccv1.Mode{Sharing: &ccv1.Sharing{Strategy: ccv1.MPS}})
		for _, name := range []string{"a", "b"} {
			c := claim(name, "gpu-0")
			result := &c.Status.Allocation.Devices.Results[0]
			result.ShareID, result.ConsumedCapacity = &c.UID, map[resourcev1.QualifiedName]resource.Quantity{"memory": resource.MustParse("10Gi")}
			assert.Contains(t, r.start(c).Process.Env, "CUDA_MPS_PINNED_DEVICE_MEM_LIMIT=0=10240M")
		}
	})
}

func TestExec(t *testing.T) {
	require.NoError(t, Exec(t.Context(), []string{"WANT=quit"}, "quit\n", "sh", "-c", `read got; test "$got" = "$WANT"`))
	assert.EqualError(t, Exec(t.Context(), nil, "", "sh", "-c", "echo no daemon >&2; exit 3"), "exit status 3: no daemon")
}
