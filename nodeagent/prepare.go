package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	cdispec "tags.cncf.io/container-device-interface/specs-go"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

// PrepareResourceClaims implements kubeletplugin.DRAPlugin. Preparing a claim again
// gives the same result.
func (p *plugin) PrepareResourceClaims(ctx context.Context, claims []*resourcev1.ResourceClaim) (map[types.UID]kubeletplugin.PrepareResult, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return lo.SliceToMap(claims, func(claim *resourcev1.ResourceClaim) (types.UID, kubeletplugin.PrepareResult) {
		devices, err := p.prepare(ctx, claim)
		return claim.UID, kubeletplugin.PrepareResult{Devices: devices, Err: err}
	}), nil
}

func (p *plugin) prepare(ctx context.Context, claim *resourcev1.ResourceClaim) ([]kubeletplugin.Device, error) {
	if p.order == nil {
		return nil, errors.New("no mode is in force on this node; kubectl get physicalgpus says why")
	}
	prepared, err := p.specs.list()
	if err != nil {
		return nil, err
	}
	var results []kubeletplugin.Device
	var entries []specEntry
	for _, result := range claim.Status.Allocation.Devices.Results {
		if result.Driver != ccv1.DriverName {
			continue
		}
		var entry specEntry
		if entry, err = p.prepareDevice(ctx, claim, result, prepared); err != nil {
			err = fmt.Errorf("device %s: %w", result.Device, err)
			break
		}
		results = append(results, kubeletplugin.Device{
			Requests: []string{result.Request}, PoolName: result.Pool, DeviceName: result.Device, ShareID: result.ShareID,
			CDIDeviceIDs: []string{cdiDeviceID(claim.UID, len(entries))},
		})
		entries = append(entries, entry)
	}
	if err == nil && len(entries) > 0 {
		err = p.specs.write(claim.UID, entries)
	}
	if err != nil {
		// Instances made for a claim that failed would block the placements around them.
		return nil, errors.Join(err, p.keepInstances(prepared, p.order.Mode.DynamicMIG()))
	}
	return results, nil
}

func (p *plugin) prepareDevice(ctx context.Context, claim *resourcev1.ResourceClaim, result resourcev1.DeviceRequestAllocationResult, prepared []holding) (specEntry, error) {
	device, ok := p.devices[result.Device]
	if !ok || result.Pool != p.node {
		return specEntry{}, fmt.Errorf("this node has no such device as %s", p.order.Mode)
	}
	admin, mode, card := lo.FromPtr(result.AdminAccess), p.order.Mode, p.cards[device.GPU]
	h := holding{ClaimUID: claim.UID, Claim: claim.Namespace + "/" + claim.Name, Device: device.Name, Mode: mode.String(), Exclusive: !admin && result.ShareID == nil}
	if tenant := string(p.order.Tenant); tenant != "" && tenant != claim.Namespace && !admin {
		return specEntry{}, fmt.Errorf("%s: the node's cards are shared within namespace %s only", ccv1.ReasonNamespaceConflict, tenant)
	}
	// A forced pod deletion frees a claim while its containers still run.
	if other, ok := lo.Find(prepared, h.conflicts); ok {
		return specEntry{}, fmt.Errorf("still prepared for claim %s", other.Claim)
	}
	uuid := card.UUIDOf(device.Placement)
	// Admin access watches the card, and must not take a placement that the scheduler thinks is free.
	if mode.DynamicMIG() && !admin {
		var err error
		if uuid, err = card.CreateInstance(device.Placement); err != nil {
			return specEntry{}, err
		}
		h.Instance = &instanceRef{GPU: device.GPU, Profile: device.Placement.Profile, Start: device.Placement.Start}
	}
	edits := deviceEdits(device.Name, uuid, card.Minor)
	if mode.Strategy() == ccv1.MPS && !admin {
		if err := p.addMPS(ctx, &edits, device, result); err != nil {
			return specEntry{}, err
		}
	}
	return specEntry{holding: h, edits: edits}, nil
}

func (p *plugin) addMPS(ctx context.Context, edits *cdispec.ContainerEdits, device dra.Device, result resourcev1.DeviceRequestAllocationResult) error {
	const inContainer = "/tmp/nvidia-mps"
	pipes := p.host.MPSPipes(p.order.Mode, device)
	if err := p.host.CheckMPS(ctx, pipes); err != nil {
		return err
	}
	edits.Mounts = append(edits.Mounts, &cdispec.Mount{HostPath: pipes, ContainerPath: inContainer, Options: []string{"rw", "nosuid", "nodev", "bind"}})
	edits.Env = append(edits.Env, "CUDA_MPS_PIPE_DIRECTORY="+inContainer)
	// Equal shares are limited by the daemon. Its limits are the same for all clients,
	// so a claim's own amount can only go into the client's environment.
	if memory, ok := result.ConsumedCapacity[dra.CapacityMemory]; ok {
		edits.Env = append(edits.Env, fmt.Sprintf("CUDA_MPS_PINNED_DEVICE_MEM_LIMIT=0=%dM", memory.Value()>>20))
	}
	return nil
}

// UnprepareResourceClaims implements kubeletplugin.DRAPlugin. It needs no mode in force,
// so that a pod can always end.
func (p *plugin) UnprepareResourceClaims(_ context.Context, claims []kubeletplugin.NamespacedObject) (map[types.UID]error, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return lo.SliceToMap(claims, func(claim kubeletplugin.NamespacedObject) (types.UID, error) {
		return claim.UID, p.unprepare(claim.UID)
	}), nil
}

// unprepare removes the spec last, as it is the record that instances are left to destroy.
func (p *plugin) unprepare(claim types.UID) error {
	prepared, err := p.specs.list()
	if err != nil {
		return err
	}
	own, others := lo.FilterReject(prepared, func(h holding, _ int) bool { return h.ClaimUID == claim })
	if err := p.keepInstances(others, slices.ContainsFunc(own, func(h holding) bool { return h.Instance != nil })); err != nil {
		return err
	}
	return p.specs.remove(claim)
}

// keepInstances destroys the dynamic instances that none of the holdings has.
func (p *plugin) keepInstances(holdings []holding, dynamic bool) error {
	if !dynamic {
		return nil
	}
	cards, err := p.host.Discover()
	keep := instancesOf(holdings)
	for i, card := range cards {
		err = errors.Join(err, card.KeepInstances(keep[i]))
	}
	return err
}
