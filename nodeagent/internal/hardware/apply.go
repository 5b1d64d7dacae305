package hardware

import (
	"context"
	"fmt"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

// Apply puts every card into a mode, and returns the cards as they then are. Under
// dynamic MIG it leaves only the instances that claims hold, given by card index.
// Applying the mode that is in force changes nothing.
func (h *Host) Apply(ctx context.Context, mode ccv1.Mode, held map[int][]dra.Placement) ([]*Card, error) {
	if err := h.stopOtherMPS(ctx, mode); err != nil {
		return nil, err
	}
	// Twice, because a switch changes what a card reports: its profiles, and even its minor.
	var cards []*Card
	for _, step := range []func(*Card, int) error{
		func(c *Card, _ int) error { return c.applyCardMode(mode) },
		func(c *Card, i int) error { return c.applyInstances(mode, held[i]) },
	} {
		var err error
		if cards, err = h.Discover(); err != nil {
			return nil, err
		}
		for i, card := range cards {
			if err := step(card, i); err != nil {
				return nil, fmt.Errorf("gpu-%d: %w", i, err)
			}
		}
	}
	return cards, h.startMPS(ctx, cards, mode)
}

// applyCardMode sets the MIG mode and the compute mode.
func (c *Card) applyCardMode(mode ccv1.Mode) error {
	enabled, err := c.migEnabled()
	if err != nil {
		return err
	}
	wanted := mode.MIG != nil
	if enabled && wanted {
		return nil
	}
	if enabled {
		if err := c.KeepInstances(nil); err != nil {
			return err
		}
		if err := c.switchMIG(false); err != nil {
			return err
		}
	}
	// Exclusive, so that a client which misses the MPS daemon fails instead of running
	// without limits. A card in MIG mode does not take the setting.
	compute := lo.Ternary(mode.Strategy() == ccv1.MPS && !wanted, nvml.COMPUTEMODE_EXCLUSIVE_PROCESS, nvml.COMPUTEMODE_DEFAULT)
	current, ret := c.device.GetComputeMode()
	if ret == nvml.SUCCESS && current != compute {
		ret = c.device.SetComputeMode(compute)
	}
	if err := check(ret, "setting the compute mode"); err != nil || !wanted {
		return err
	}
	return c.switchMIG(true)
}

func (c *Card) applyInstances(mode ccv1.Mode, held []dra.Placement) error {
	if mode.MIG == nil {
		return nil
	}
	wanted, err := dra.Placements(c.Card, mode)
	if err != nil {
		return err
	}
	if mode.DynamicMIG() {
		wanted = held
	}
	if err := c.KeepInstances(wanted); err != nil {
		return err
	}
	c.InstanceUUIDs = map[dra.Placement]string{}
	for _, placement := range wanted {
		if c.InstanceUUIDs[placement], err = c.CreateInstance(placement); err != nil {
			return err
		}
	}
	return nil
}

// GPUs returns the cards as dra takes them.
func GPUs(cards []*Card) []dra.GPU {
	return lo.Map(cards, func(c *Card, _ int) dra.GPU { return c.GPU })
}
