package fake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// enums are NVML's numbers for listing profiles, by the name without its memory.
var enums = map[string]int{
	"1g": nvml.GPU_INSTANCE_PROFILE_1_SLICE, "2g": nvml.GPU_INSTANCE_PROFILE_2_SLICE, "3g": nvml.GPU_INSTANCE_PROFILE_3_SLICE,
	"4g": nvml.GPU_INSTANCE_PROFILE_4_SLICE, "7g": nvml.GPU_INSTANCE_PROFILE_7_SLICE,
	"1g+me": nvml.GPU_INSTANCE_PROFILE_1_SLICE_REV1, "2g+me": nvml.GPU_INSTANCE_PROFILE_2_SLICE_REV1,
	"1g+gfx": nvml.GPU_INSTANCE_PROFILE_1_SLICE_GFX, "2g+gfx": nvml.GPU_INSTANCE_PROFILE_2_SLICE_GFX, "4g+gfx": nvml.GPU_INSTANCE_PROFILE_4_SLICE_GFX,
	"1g-me": nvml.GPU_INSTANCE_PROFILE_1_SLICE_NO_ME, "2g-me": nvml.GPU_INSTANCE_PROFILE_2_SLICE_NO_ME,
	"1g+me.all": nvml.GPU_INSTANCE_PROFILE_1_SLICE_ALL_ME, "2g+me.all": nvml.GPU_INSTANCE_PROFILE_2_SLICE_ALL_ME,
}

// idOffset keeps a profile's ID apart from its enum, so that mixing them up fails as on hardware.
const idOffset = 100

func suffixOf(profile ccv1.ProfileInfo) string {
	_, suffix, _ := strings.Cut(profile.Name, "gb")
	return suffix
}

func slicesOf(profile ccv1.ProfileInfo) uint32 { return uint32(profile.Name[0] - '0') }

func enumOf(profile ccv1.ProfileInfo) int {
	if slicesOf(profile) == 1 && profile.Size == 2 {
		return nvml.GPU_INSTANCE_PROFILE_1_SLICE_REV2
	}
	return enums[profile.Name[:2]+suffixOf(profile)]
}

// withProfile answers only while MIG is on, as the strictest drivers do.
func withProfile[T any](c *card, enum int, f func(ccv1.ProfileInfo) (T, nvml.Return)) (T, nvml.Return) {
	return call(c.machine, func() (T, nvml.Return) {
		profile, ok := lo.Find(c.model.MIGProfiles, func(p ccv1.ProfileInfo) bool { return enumOf(p) == enum })
		if !ok || !c.mig {
			return lo.Empty[T](), nvml.ERROR_NOT_SUPPORTED
		}
		return f(profile)
	})
}

func (c *card) GetGpuInstanceProfileInfo(enum int) (nvml.GpuInstanceProfileInfo, nvml.Return) {
	return withProfile(c, enum, func(p ccv1.ProfileInfo) (nvml.GpuInstanceProfileInfo, nvml.Return) {
		return nvml.GpuInstanceProfileInfo{
			Id: uint32(enum + idOffset), SliceCount: slicesOf(p), InstanceCount: uint32(p.MaxInstances),
			MultiprocessorCount: uint32(p.Multiprocessors), MemorySizeMB: uint64(p.MemoryMiB),
		}, nvml.SUCCESS
	})
}

func (c *card) GetGpuInstancePossiblePlacements(info *nvml.GpuInstanceProfileInfo) ([]nvml.GpuInstancePlacement, nvml.Return) {
	return withProfile(c, int(info.Id)-idOffset, func(p ccv1.ProfileInfo) ([]nvml.GpuInstancePlacement, nvml.Return) {
		return lo.Map(p.Starts, func(start int32, _ int) nvml.GpuInstancePlacement {
			return nvml.GpuInstancePlacement{Start: uint32(start), Size: uint32(p.Size)}
		}), nvml.SUCCESS
	})
}

func (c *card) GetGpuInstances(info *nvml.GpuInstanceProfileInfo) ([]nvml.GpuInstance, nvml.Return) {
	return withProfile(c, int(info.Id)-idOffset, func(p ccv1.ProfileInfo) ([]nvml.GpuInstance, nvml.Return) {
		return lo.FilterMap(c.instances, func(i *gpuInstance, _ int) (nvml.GpuInstance, bool) { return i, i.profile.Name == p.Name }), nvml.SUCCESS
	})
}

func (c *card) CreateGpuInstanceWithPlacement(info *nvml.GpuInstanceProfileInfo, at *nvml.GpuInstancePlacement) (nvml.GpuInstance, nvml.Return) {
	return withProfile(c, int(info.Id)-idOffset, func(p ccv1.ProfileInfo) (nvml.GpuInstance, nvml.Return) {
		made := &gpuInstance{card: c, profile: p, start: int32(at.Start), id: 1}
		if int32(at.Size) != p.Size || !slices.Contains(p.Starts, made.start) {
			return nil, nvml.ERROR_INVALID_ARGUMENT
		}
		same := lo.CountBy(c.instances, func(i *gpuInstance) bool { return i.profile.Name == p.Name })
		if same >= int(p.MaxInstances) || slices.ContainsFunc(c.instances, made.excludes) {
			return nil, nvml.ERROR_INSUFFICIENT_RESOURCES
		}
		// IDs are used again, and say nothing of the placement.
		for slices.ContainsFunc(c.instances, func(i *gpuInstance) bool { return i.id == made.id }) {
			made.id++
		}
		c.instances = append(c.instances, made)
		return made, nvml.SUCCESS
	})
}

func (c *card) GetMaxMigDeviceCount() (int, nvml.Return) {
	return answer(c.machine, int(lo.Max(lo.Map(c.model.MIGProfiles, func(p ccv1.ProfileInfo, _ int) int32 { return p.MaxInstances }))))
}

func (c *card) GetMigDeviceHandleByIndex(index int) (nvml.Device, nvml.Return) {
	return call(c.machine, func() (nvml.Device, nvml.Return) {
		if i, ok := lo.Find(c.instances, func(i *gpuInstance) bool { return i.id == index+1 && i.compute != nil }); ok {
			return &migDevice{instance: i, uuid: i.compute.uuid}, nvml.SUCCESS
		}
		return nil, nvml.ERROR_NOT_FOUND
	})
}

type gpuInstance struct {
	nvml.GpuInstance
	card    *card
	profile ccv1.ProfileInfo
	start   int32
	id      int
	// compute is nil until one is made. The fake does not split an instance further.
	compute *computeInstance
}

func (i *gpuInstance) excludes(other *gpuInstance) bool {
	a, b := suffixOf(i.profile), suffixOf(other.profile)
	overlap := i.start < other.start+other.profile.Size && other.start < i.start+i.profile.Size
	return overlap || a == "+me" && b == "+me" || a == "+me.all" && b != "-me" || b == "+me.all" && a != "-me"
}

// alive runs a function on an instance that has not been destroyed.
func alive[T any](i *gpuInstance, f func() (T, nvml.Return)) (T, nvml.Return) {
	return call(i.card.machine, func() (T, nvml.Return) {
		if !slices.Contains(i.card.instances, i) {
			return lo.Empty[T](), nvml.ERROR_NOT_FOUND
		}
		return f()
	})
}

func (i *gpuInstance) GetInfo() (nvml.GpuInstanceInfo, nvml.Return) {
	return alive(i, func() (nvml.GpuInstanceInfo, nvml.Return) {
		return nvml.GpuInstanceInfo{
			Device: i.card, Id: uint32(i.id), ProfileId: uint32(enumOf(i.profile) + idOffset),
			Placement: nvml.GpuInstancePlacement{Start: uint32(i.start), Size: uint32(i.profile.Size)},
		}, nvml.SUCCESS
	})
}

func (i *gpuInstance) Destroy() nvml.Return {
	_, ret := alive(i, func() (struct{}, nvml.Return) {
		if i.compute != nil {
			return struct{}{}, nvml.ERROR_IN_USE
		}
		i.card.instances = lo.Without(i.card.instances, i)
		return struct{}{}, nvml.SUCCESS
	})
	return ret
}

var computeSlices = map[int]uint32{
	nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE: 1, nvml.COMPUTE_INSTANCE_PROFILE_2_SLICE: 2, nvml.COMPUTE_INSTANCE_PROFILE_3_SLICE: 3,
	nvml.COMPUTE_INSTANCE_PROFILE_4_SLICE: 4, nvml.COMPUTE_INSTANCE_PROFILE_7_SLICE: 7, nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE_REV1: 1,
}

// GetComputeInstanceProfileInfo has hardware's trap: on the double-memory 1g, plain
// 1_SLICE may have fewer multiprocessors than the instance.
func (i *gpuInstance) GetComputeInstanceProfileInfo(enum, _ int) (nvml.ComputeInstanceProfileInfo, nvml.Return) {
	return alive(i, func() (nvml.ComputeInstanceProfileInfo, nvml.Return) {
		count, ok := computeSlices[enum]
		double := enumOf(i.profile) == nvml.GPU_INSTANCE_PROFILE_1_SLICE_REV2
		revised := enum == nvml.COMPUTE_INSTANCE_PROFILE_1_SLICE_REV1
		if !ok || count > slicesOf(i.profile) || revised && !double {
			return nvml.ComputeInstanceProfileInfo{}, nvml.ERROR_NOT_SUPPORTED
		}
		multiprocessors := uint32(i.profile.Multiprocessors) * count / slicesOf(i.profile)
		if double && !revised {
			multiprocessors = uint32(i.card.model.MIGProfiles[0].Multiprocessors)
		}
		return nvml.ComputeInstanceProfileInfo{Id: uint32(enum), SliceCount: count, MultiprocessorCount: multiprocessors}, nvml.SUCCESS
	})
}

func (i *gpuInstance) GetComputeInstances(info *nvml.ComputeInstanceProfileInfo) ([]nvml.ComputeInstance, nvml.Return) {
	return alive(i, func() ([]nvml.ComputeInstance, nvml.Return) {
		if i.compute == nil || i.compute.profileID != info.Id {
			return nil, nvml.SUCCESS
		}
		return []nvml.ComputeInstance{i.compute}, nvml.SUCCESS
	})
}

// CreateComputeInstance refuses one that would waste multiprocessors. Hardware allows
// that, but the published device would then be less than it claims.
func (i *gpuInstance) CreateComputeInstance(info *nvml.ComputeInstanceProfileInfo) (nvml.ComputeInstance, nvml.Return) {
	return alive(i, func() (nvml.ComputeInstance, nvml.Return) {
		switch {
		case i.compute != nil:
			return nil, nvml.ERROR_INSUFFICIENT_RESOURCES
		case info.MultiprocessorCount != uint32(i.profile.Multiprocessors):
			return nil, nvml.ERROR_NOT_SUPPORTED
		}
		i.compute = &computeInstance{instance: i, profileID: info.Id, uuid: makeUUID("MIG", fmt.Sprint(i.card.uuid, i.profile.Name, i.start))}
		return i.compute, nvml.SUCCESS
	})
}

type computeInstance struct {
	nvml.ComputeInstance
	instance  *gpuInstance
	profileID uint32
	uuid      string
	users     int
}

func (c *computeInstance) Destroy() nvml.Return {
	return act(c.instance.card.machine, func() nvml.Return {
		switch {
		case c.instance.compute != c:
			return nvml.ERROR_NOT_FOUND
		case c.users > 0:
			return nvml.ERROR_IN_USE
		}
		c.instance.compute = nil
		return nvml.SUCCESS
	})
}

type migDevice struct {
	nvml.Device
	instance *gpuInstance
	uuid     string
}

func (d *migDevice) GetUUID() (string, nvml.Return) { return answer(d.instance.card.machine, d.uuid) }

func (d *migDevice) GetGpuInstanceId() (int, nvml.Return) { //nolint:revive // NVML's name.
	return answer(d.instance.card.machine, d.instance.id)
}
