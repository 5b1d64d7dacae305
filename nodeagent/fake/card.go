package fake

import (
	"fmt"
	"slices"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

type card struct {
	nvml.Device
	machine *Machine
	model   ccv1.Card
	index   int
	uuid    string

	computeMode  nvml.ComputeMode
	mig, pending bool
	instances    []*gpuInstance
	users        int
}

var architectures = map[string]nvml.DeviceArchitecture{
	"Volta": nvml.DEVICE_ARCH_VOLTA, "Turing": nvml.DEVICE_ARCH_TURING, "Ampere": nvml.DEVICE_ARCH_AMPERE,
	"Ada Lovelace": nvml.DEVICE_ARCH_ADA, "Hopper": nvml.DEVICE_ARCH_HOPPER, "Blackwell": nvml.DEVICE_ARCH_BLACKWELL,
}

func (c *card) GetName() (string, nvml.Return) { return answer(c.machine, c.model.ProductName) }
func (c *card) GetUUID() (string, nvml.Return) { return answer(c.machine, c.uuid) }

// GetMinorNumber differs from the index, as it often does on real machines.
func (c *card) GetMinorNumber() (int, nvml.Return) {
	return answer(c.machine, len(c.machine.cards)-1-c.index)
}

func (c *card) GetBrand() (nvml.BrandType, nvml.Return) {
	return answer(c.machine, lo.Ternary(c.model.Brand == "Tesla", nvml.BRAND_TESLA, nvml.BRAND_NVIDIA))
}

func (c *card) GetArchitecture() (nvml.DeviceArchitecture, nvml.Return) {
	return answer(c.machine, architectures[c.model.Architecture])
}

func (c *card) GetCudaComputeCapability() (major, minor int, ret nvml.Return) {
	lo.Must(fmt.Sscanf(c.model.ComputeCapability, "%d.%d", &major, &minor))
	major, ret = answer(c.machine, major)
	return major, minor, ret
}

func (c *card) GetMemoryInfo() (nvml.Memory, nvml.Return) {
	total := uint64(c.model.MemoryMiB) << 20
	return answer(c.machine, nvml.Memory{Total: total, Free: total})
}

func (c *card) GetPciInfo() (nvml.PciInfo, nvml.Return) {
	return answer(c.machine, nvml.PciInfo{Bus: uint32(0x18 + 2*c.index)})
}

func (c *card) GetComputeMode() (nvml.ComputeMode, nvml.Return) {
	return call(c.machine, func() (nvml.ComputeMode, nvml.Return) { return c.computeMode, nvml.SUCCESS })
}

func (c *card) SetComputeMode(mode nvml.ComputeMode) nvml.Return {
	return act(c.machine, func() nvml.Return {
		if c.mig {
			return nvml.ERROR_NOT_SUPPORTED
		}
		c.computeMode = mode
		return nvml.SUCCESS
	})
}

func (c *card) GetMigMode() (current, pending int, ret nvml.Return) {
	ret = act(c.machine, func() nvml.Return {
		current, pending = lo.Ternary(c.mig, 1, 0), lo.Ternary(c.pending, 1, 0)
		return lo.Ternary(len(c.model.MIGProfiles) == 0, nvml.ERROR_NOT_SUPPORTED, nvml.SUCCESS)
	})
	return current, pending, ret
}

// SetMigMode accepts the wish of a busy card, and leaves it pending.
func (c *card) SetMigMode(mode int) (activation, ret nvml.Return) {
	return call(c.machine, func() (nvml.Return, nvml.Return) {
		if len(c.model.MIGProfiles) == 0 {
			return nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_NOT_SUPPORTED
		}
		c.pending = mode == nvml.DEVICE_MIG_ENABLE
		if c.pending != c.mig && c.users+len(c.instances) > 0 {
			return nvml.ERROR_IN_USE, nvml.SUCCESS
		}
		c.mig = c.pending
		return nvml.SUCCESS, nvml.SUCCESS
	})
}

func (c *card) state() string {
	words := lo.Map(c.instances, func(i *gpuInstance, _ int) string {
		return fmt.Sprintf("%s@%d%s", i.profile.Name, i.start, lo.Ternary(i.compute == nil, "(empty)", ""))
	})
	slices.Sort(words)
	exclusive := c.computeMode == nvml.COMPUTEMODE_EXCLUSIVE_PROCESS
	return strings.Join(lo.Compact(append([]string{lo.Ternary(exclusive, "exclusive", ""), lo.Ternary(c.mig, "mig", "")}, words...)), " ")
}
