package hardware

import (
	"errors"
	"fmt"
	"slices"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

func (c *Card) migEnabled() (bool, error) {
	current, _, ret := c.device.GetMigMode()
	if ret == nvml.ERROR_NOT_SUPPORTED {
		return false, nil
	}
	return current == nvml.DEVICE_MIG_ENABLE, check(ret, "reading the MIG mode")
}

// switchMIG counts a switch as done only when the current mode shows it, since an
// Ampere card may leave it pending.
func (c *Card) switchMIG(on bool) error {
	activation, ret := c.device.SetMigMode(lo.Ternary(on, nvml.DEVICE_MIG_ENABLE, nvml.DEVICE_MIG_DISABLE))
	if err := check(lo.CoalesceOrEmpty(ret, activation), "switching MIG "+lo.Ternary(on, "on", "off")); err != nil {
		return err
	}
	enabled, err := c.migEnabled()
	if err == nil && enabled != on {
		return errors.New("the MIG switch is pending until the card is reset")
	}
	return err
}

// instances lists GPU instances, not MIG devices, which would miss a half-made one.
func (c *Card) instances() (map[dra.Placement]nvml.GpuInstance, error) {
	found := map[dra.Placement]nvml.GpuInstance{}
	for name, profile := range c.profiles {
		list, ret := c.device.GetGpuInstances(&profile)
		if err := check(ret, "listing MIG instances"); err != nil {
			return nil, err
		}
		for _, instance := range list {
			info, ret := instance.GetInfo()
			if err := check(ret, "reading a MIG instance"); err != nil {
				return nil, err
			}
			found[dra.Placement{Profile: name, Start: int32(info.Placement.Start)}] = instance
		}
	}
	return found, nil
}

// CreateInstance makes a MIG instance, or finishes a half-made one, and returns its UUID.
func (c *Card) CreateInstance(placement dra.Placement) (string, error) {
	existing, err := c.instances()
	if err != nil {
		return "", err
	}
	profile := c.profiles[placement.Profile]
	instance, ok := existing[placement]
	if !ok {
		figures, _ := lo.Find(c.MIGProfiles, func(p ccv1.ProfileInfo) bool { return p.Name == placement.Profile })
		var ret nvml.Return
		instance, ret = c.device.CreateGpuInstanceWithPlacement(&profile, &nvml.GpuInstancePlacement{Start: uint32(placement.Start), Size: uint32(figures.Size)})
		if err := check(ret, fmt.Sprintf("making a %s at slice %d", placement.Profile, placement.Start)); err != nil {
			return "", err
		}
	}
	profiles, computes, err := computeInstances(instance)
	if err != nil {
		return "", err
	}
	if len(computes) == 0 {
		// Several profiles may span the instance, and only one has all its multiprocessors.
		whole := lo.MaxBy(profiles, func(a, b nvml.ComputeInstanceProfileInfo) bool { return a.MultiprocessorCount > b.MultiprocessorCount })
		if _, ret := instance.CreateComputeInstance(&whole); ret != nvml.SUCCESS {
			return "", check(ret, "making a compute instance")
		}
	}
	return c.instanceUUID(instance)
}

func computeInstances(instance nvml.GpuInstance) (profiles []nvml.ComputeInstanceProfileInfo, computes []nvml.ComputeInstance, err error) {
	for enum := range nvml.COMPUTE_INSTANCE_PROFILE_COUNT {
		profile, ret := instance.GetComputeInstanceProfileInfo(enum, nvml.COMPUTE_INSTANCE_ENGINE_PROFILE_SHARED)
		if absent(ret) {
			continue
		}
		var list []nvml.ComputeInstance
		if ret == nvml.SUCCESS {
			list, ret = instance.GetComputeInstances(&profile)
		}
		if err := check(ret, "listing compute instances"); err != nil {
			return nil, nil, err
		}
		profiles, computes = append(profiles, profile), append(computes, list...)
	}
	return profiles, computes, nil
}

func (c *Card) instanceUUID(instance nvml.GpuInstance) (string, error) {
	info, infoRet := instance.GetInfo()
	count, countRet := c.device.GetMaxMigDeviceCount()
	if err := check(lo.CoalesceOrEmpty(infoRet, countRet), "looking for a MIG device"); err != nil {
		return "", err
	}
	for i := range count {
		device, ret := c.device.GetMigDeviceHandleByIndex(i)
		if ret == nvml.ERROR_NOT_FOUND {
			continue
		}
		var id int
		if ret == nvml.SUCCESS {
			id, ret = device.GetGpuInstanceId()
		}
		if err := check(ret, "reading a MIG device"); err != nil {
			return "", err
		}
		if id == int(info.Id) {
			uuid, ret := device.GetUUID()
			return uuid, check(ret, "reading a MIG device's UUID")
		}
	}
	return "", fmt.Errorf("GPU instance %d has no MIG device", info.Id)
}

// KeepInstances destroys all but the given instances. The driver refuses one that a process uses.
func (c *Card) KeepInstances(keep []dra.Placement) error {
	existing, err := c.instances()
	if err != nil {
		return err
	}
	for placement, instance := range existing {
		if slices.Contains(keep, placement) {
			continue
		}
		if err := destroy(instance); err != nil {
			return fmt.Errorf("the %s at slice %d: %w", placement.Profile, placement.Start, err)
		}
	}
	return nil
}

func destroy(instance nvml.GpuInstance) error {
	_, computes, err := computeInstances(instance)
	if err != nil {
		return err
	}
	for _, compute := range computes {
		if ret := compute.Destroy(); ret != nvml.SUCCESS && ret != nvml.ERROR_NOT_FOUND {
			return check(ret, "destroying its compute instance")
		}
	}
	if ret := instance.Destroy(); ret != nvml.ERROR_NOT_FOUND {
		return check(ret, "destroying it")
	}
	return nil
}
