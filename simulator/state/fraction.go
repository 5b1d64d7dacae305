package state

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/dra/driver"
	"github.com/computeclass/computeclass/simulator/internal/devices"
	"github.com/computeclass/computeclass/simulator/podinfo"
)

// Meter says for how much of a node someone pays.
type Meter struct {
	Order       *ccv1.NodeRequestSpec
	Allocatable corev1.ResourceList
	Slices      []*resourcev1.ResourceSlice
}

// Fraction goes by the node's cards, whether they are devices or resources. A node with none goes by CPU or memory, whichever is used more.
func (m Meter) Fraction(held []resourcev1.DeviceRequestAllocationResult, requested func(corev1.ResourceName) int64) (fraction float64) {
	names := []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory}
	if m.Order.Machine.Accelerator != nil {
		names, _ = driver.For(m.Order.Driver).Meters(m.Order.Machine)
		fraction = devices.UseOf(m.Slices, held)
	}
	for _, name := range names {
		if all := podinfo.AmountOf(name, m.Allocatable[name]); all > 0 {
			fraction = max(fraction, float64(requested(name))/float64(all))
		}
	}
	return min(fraction, 1)
}

// AsPatterns returns the devices of some allocations, with the pattern in place of a tenant's own.
func AsPatterns(allocations ...resourcev1.AllocationResult) []resourcev1.DeviceRequestAllocationResult {
	return lo.FlatMap(allocations, func(allocation resourcev1.AllocationResult, _ int) []devices.Result {
		return lo.Map(allocation.Devices.Results, func(result devices.Result, _ int) devices.Result {
			if result.Driver == ccv1.DriverName {
				result.Device, _ = dra.SplitTenant(result.Device)
			}
			return result
		})
	})
}
