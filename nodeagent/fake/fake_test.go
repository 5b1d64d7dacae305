package fake

import (
	"testing"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRefusesWhatHardwareRefuses(t *testing.T) {
	m, err := New("node", "nvidia-tesla-a100:1")
	require.NoError(t, err)
	assert.Equal(t, nvml.ERROR_UNINITIALIZED, lo.T2(m.DeviceGetCount()).B)
	require.Equal(t, nvml.SUCCESS, m.Init())
	device, _ := m.DeviceGetHandleByIndex(0)
	create := func(enum int, start, size uint32) (nvml.GpuInstance, nvml.Return) {
		profile, ret := device.GetGpuInstanceProfileInfo(enum)
		if ret != nvml.SUCCESS {
			return nil, ret
		}
		return device.CreateGpuInstanceWithPlacement(&profile, &nvml.GpuInstancePlacement{Start: start, Size: size})
	}
	const one, three = nvml.GPU_INSTANCE_PROFILE_1_SLICE, nvml.GPU_INSTANCE_PROFILE_3_SLICE
	assert.Equal(t, nvml.ERROR_NOT_SUPPORTED, lo.T2(create(one, 0, 1)).B, "with MIG off")

	require.Equal(t, lo.T2(nvml.SUCCESS, nvml.SUCCESS), lo.T2(device.SetMigMode(nvml.DEVICE_MIG_ENABLE)))
	assert.Equal(t, nvml.ERROR_INVALID_ARGUMENT, lo.T2(create(one, 7, 1)).B, "the eighth slice")
	assert.Equal(t, nvml.ERROR_INVALID_ARGUMENT, lo.T2(create(three, 0, 3)).B, "a 3g takes four slices")
	instance, ret := create(three, 4, 4)
	require.Equal(t, nvml.SUCCESS, ret)
	assert.Equal(t, nvml.ERROR_INSUFFICIENT_RESOURCES, lo.T2(create(one, 6, 1)).B, "an overlap")
	assert.Equal(t, nvml.ERROR_NOT_FOUND, lo.T2(device.GetMigDeviceHandleByIndex(0)).B, "no compute instance yet")

	profile, _ := instance.GetComputeInstanceProfileInfo(nvml.COMPUTE_INSTANCE_PROFILE_3_SLICE, 0)
	compute, ret := instance.CreateComputeInstance(&profile)
	require.Equal(t, nvml.SUCCESS, ret)
	assert.Equal(t, nvml.ERROR_IN_USE, instance.Destroy())
	assert.Equal(t, lo.T2(nvml.ERROR_IN_USE, nvml.SUCCESS), lo.T2(device.SetMigMode(nvml.DEVICE_MIG_DISABLE)))
	assert.Equal(t, lo.T3(1, 0, nvml.SUCCESS), lo.T3(device.GetMigMode()), "the switch is pending")
	assert.Equal(t, []nvml.Return{nvml.SUCCESS, nvml.SUCCESS, nvml.ERROR_NOT_FOUND}, []nvml.Return{compute.Destroy(), instance.Destroy(), instance.Destroy()})
}

func TestBadDescription(t *testing.T) {
	for description, want := range map[string]string{"nvidia-l4": "TYPE:COUNT", "nvidia-l4:-1": "TYPE:COUNT", "nvidia-l5:1": "nvidia-l4"} {
		_, err := New("node", description)
		assert.ErrorContains(t, err, want)
	}
}
