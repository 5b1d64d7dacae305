package fake

import (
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
func withProfile[T any](c card, enum int, f func(*cardState, ccv1.ProfileInfo) (T, nvml.Return)) func() (T, nvml.Return) {
	return present(c, func(s *cardState) (T, nvml.Return) {
		profile, ok := lo.Find(c.m.Model.MIGProfiles, func(p ccv1.ProfileInfo) bool { return enumOf(p) == enum })
		if !ok || !s.MIG {
			return lo.Empty[T](), nvml.ERROR_NOT_SUPPORTED
		}
		return f(s, profile)
	})
}

func (c card) GetGpuInstanceProfileInfo(enum int) (nvml.GpuInstanceProfileInfo, nvml.Return) {
	return read(c.handle, "GetGpuInstanceProfileInfo", withProfile(c, enum, func(_ *cardState, p ccv1.ProfileInfo) (nvml.GpuInstanceProfileInfo, nvml.Return) {
		return nvml.GpuInstanceProfileInfo{
			Id: uint32(enum + idOffset), SliceCount: slicesOf(p), InstanceCount: uint32(p.MaxInstances),
			MultiprocessorCount: uint32(p.Multiprocessors), MemorySizeMB: uint64(p.MemoryMiB),
		}, nvml.SUCCESS
	}))
}

func (c card) GetGpuInstancePossiblePlacements(info *nvml.GpuInstanceProfileInfo) ([]nvml.GpuInstancePlacement, nvml.Return) {
	return read(c.handle, "GetGpuInstancePossiblePlacements", withProfile(c, int(info.Id)-idOffset, func(_ *cardState, p ccv1.ProfileInfo) ([]nvml.GpuInstancePlacement, nvml.Return) {
		return lo.Map(p.Starts, func(start int32, _ int) nvml.GpuInstancePlacement {
			return nvml.GpuInstancePlacement{Start: uint32(start), Size: uint32(p.Size)}
		}), nvml.SUCCESS
	}))
}

func (c card) GetGpuInstances(info *nvml.GpuInstanceProfileInfo) ([]nvml.GpuInstance, nvml.Return) {
	return read(c.handle, "GetGpuInstances", withProfile(c, int(info.Id)-idOffset, func(s *cardState, p ccv1.ProfileInfo) ([]nvml.GpuInstance, nvml.Return) {
		return lo.FilterMap(s.Instances, func(i *instanceState, _ int) (nvml.GpuInstance, bool) {
			return gpuInstance{card: c, serial: i.Serial}, i.Profile.Name == p.Name
		}), nvml.SUCCESS
	}))
}

func (c card) CreateGpuInstanceWithPlacement(info *nvml.GpuInstanceProfileInfo, at *nvml.GpuInstancePlacement) (nvml.GpuInstance, nvml.Return) {
	return write(c.handle, "CreateGpuInstanceWithPlacement", withProfile(c, int(info.Id)-idOffset, func(s *cardState, p ccv1.ProfileInfo) (nvml.GpuInstance, nvml.Return) {
		made := &instanceState{Serial: c.m.next(), Profile: p, Start: int32(at.Start), ID: 1}
		if int32(at.Size) != p.Size || !slices.Contains(p.Starts, made.Start) {
			return nil, nvml.ERROR_INVALID_ARGUMENT
		}
		same := lo.CountBy(s.Instances, func(i *instanceState) bool { return i.Profile.Name == p.Name })
		if same >= int(p.MaxInstances) || slices.ContainsFunc(s.Instances, made.excludes) {
			return nil, nvml.ERROR_INSUFFICIENT_RESOURCES
		}
		// IDs are used again, and say nothing of the placement.
		for slices.ContainsFunc(s.Instances, func(i *instanceState) bool { return i.ID == made.ID }) {
			made.ID++
		}
		s.Instances = append(s.Instances, made)
		return gpuInstance{card: c, serial: made.Serial}, nvml.SUCCESS
	}))
}

func (c card) GetMaxMigDeviceCount() (int, nvml.Return) {
	return get(c, "GetMaxMigDeviceCount", func(*cardState) int {
		return int(lo.Max(lo.Map(c.m.Model.MIGProfiles, func(p ccv1.ProfileInfo, _ int) int32 { return p.MaxInstances })))
	})
}

func (c card) GetMigDeviceHandleByIndex(index int) (nvml.Device, nvml.Return) {
	return read(c.handle, "GetMigDeviceHandleByIndex", present(c, func(s *cardState) (nvml.Device, nvml.Return) {
		if i, ok := lo.Find(s.Instances, func(i *instanceState) bool { return int(i.ID) == index+1 && i.UUID != "" }); ok {
			return migDevice{card: c, instance: *i}, nvml.SUCCESS
		}
		return nil, nvml.ERROR_NOT_FOUND
	}))
}

type migDevice struct {
	nvml.Device
	card     card
	instance instanceState
}

func (d migDevice) GetUUID() (string, nvml.Return) {
	return get(d.card, "GetUUID", func(*cardState) string { return d.instance.UUID })
}

func (d migDevice) GetGpuInstanceId() (int, nvml.Return) { //nolint:revive // NVML's name.
	return get(d.card, "GetGpuInstanceId", func(*cardState) int { return int(d.instance.ID) })
}

func (d migDevice) GetComputeInstanceId() (int, nvml.Return) { //nolint:revive // NVML's name.
	return get(d.card, "GetComputeInstanceId", func(*cardState) int { return 0 })
}
