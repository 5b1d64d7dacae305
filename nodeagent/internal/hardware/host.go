// Package hardware reads and configures a node's cards, through go-nvml's interface
// and NVIDIA's commands. It keeps no record of its own: each call compares what is
// with what is wanted. It is not safe for concurrent use.
package hardware

import (
	"context"
	"fmt"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/samber/lo"
	"k8s.io/dynamic-resource-allocation/deviceattribute"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

// RunFunc runs a command with more environment variables and an input.
type RunFunc = func(ctx context.Context, env []string, input string, command ...string) error

// Host is a node's cards.
type Host struct {
	NVML nvml.Interface
	Run  RunFunc
	// MPSDir holds the MPS daemons' pipes and logs. It must have the same path on the host.
	MPSDir string
	// SysfsRoot is where PCIe roots are looked up. If it is empty they are left out.
	SysfsRoot string

	initialized bool
}

// Card is a card as it is now.
type Card struct {
	dra.GPU
	// Minor is the N of /dev/nvidiaN.
	Minor int

	device nvml.Device
	// profiles holds the driver's description of each MIG profile, by name.
	profiles map[string]nvml.GpuInstanceProfileInfo
}

// check turns NVML's return code into an error.
func check(ret nvml.Return, action string) error {
	if ret == nvml.SUCCESS {
		return nil
	}
	return fmt.Errorf("%s: %w", action, ret)
}

// Close lets go of the driver.
func (h *Host) Close() error {
	if !h.initialized {
		return nil
	}
	h.initialized = false
	return check(h.NVML.Shutdown(), "closing NVML")
}

// Discover reads the cards, and changes nothing.
func (h *Host) Discover() ([]*Card, error) {
	if !h.initialized {
		if err := check(h.NVML.Init(), "loading the NVIDIA driver"); err != nil {
			return nil, err
		}
		h.initialized = true
	}
	count, countRet := h.NVML.DeviceGetCount()
	driver, driverRet := h.NVML.SystemGetDriverVersion()
	cuda, cudaRet := h.NVML.SystemGetCudaDriverVersion()
	if err := check(lo.CoalesceOrEmpty(countRet, driverRet, cudaRet), "reading the driver"); err != nil {
		return nil, err
	}
	cards := make([]*Card, count)
	for i := range cards {
		card, err := h.readCard(i)
		if err != nil {
			return nil, fmt.Errorf("gpu-%d: %w", i, err)
		}
		card.DriverVersion, card.CUDADriverVersion = driver, fmt.Sprintf("%d.%d", cuda/1000, cuda%1000/10)
		cards[i] = card
	}
	return cards, nil
}

var architectures = map[nvml.DeviceArchitecture]string{
	nvml.DEVICE_ARCH_PASCAL: "Pascal", nvml.DEVICE_ARCH_VOLTA: "Volta", nvml.DEVICE_ARCH_TURING: "Turing", nvml.DEVICE_ARCH_AMPERE: "Ampere",
	nvml.DEVICE_ARCH_ADA: "Ada Lovelace", nvml.DEVICE_ARCH_HOPPER: "Hopper", nvml.DEVICE_ARCH_BLACKWELL: "Blackwell", nvml.DEVICE_ARCH_RUBIN: "Rubin",
}

var brands = map[nvml.BrandType]string{
	nvml.BRAND_NVIDIA: "Nvidia", nvml.BRAND_TESLA: "Tesla", nvml.BRAND_QUADRO: "Quadro", nvml.BRAND_GEFORCE: "GeForce",
	nvml.BRAND_NVIDIA_RTX: "NvidiaRTX", nvml.BRAND_NVIDIA_VCS: "NvidiaVCS", nvml.BRAND_GRID: "Grid",
}

func (h *Host) readCard(index int) (*Card, error) {
	device, ret := h.NVML.DeviceGetHandleByIndex(index)
	if err := check(ret, "opening the card"); err != nil {
		return nil, err
	}
	name, nameRet := device.GetName()
	uuid, uuidRet := device.GetUUID()
	brand, brandRet := device.GetBrand()
	architecture, architectureRet := device.GetArchitecture()
	major, minor, capabilityRet := device.GetCudaComputeCapability()
	memory, memoryRet := device.GetMemoryInfo()
	node, nodeRet := device.GetMinorNumber()
	pci, pciRet := device.GetPciInfo()
	if err := check(lo.CoalesceOrEmpty(nameRet, uuidRet, brandRet, architectureRet, capabilityRet, memoryRet, nodeRet, pciRet), "reading the card"); err != nil {
		return nil, err
	}
	accelerator, known := dra.AcceleratorOf(name)
	card := &Card{Minor: node, device: device, GPU: dra.GPU{
		UUID: uuid, PCIBusID: fmt.Sprintf("%04x:%02x:%02x.0", pci.Domain, pci.Bus, pci.Device),
		Card: ccv1.Card{
			Accelerator: lo.Ternary(known, accelerator, strings.ToLower(strings.ReplaceAll(name, " ", "-"))), CardModel: ccv1.CardModel{ProductName: name,
				Brand: lo.ValueOr(brands, brand, "Unknown"), Architecture: lo.ValueOr(architectures, architecture, "Unknown"),
				ComputeCapability: fmt.Sprintf("%d.%d", major, minor), MemoryMiB: int64(memory.Total >> 20)},
		},
	}}
	if h.SysfsRoot != "" {
		// Many virtual machines show no root, and the attribute is then left out.
		if root, err := deviceattribute.GetPCIeRootAttributeByPCIBusID(card.PCIBusID, deviceattribute.WithFSFromRoot(h.SysfsRoot)); err == nil {
			card.PCIeRoot = lo.FromPtr(root.Value.StringValue)
		}
	}
	return card, card.readProfiles()
}
