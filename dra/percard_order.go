package dra

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// UsedCards returns the names of our agent's cards of which some results have a part, in order.
func UsedCards(results []resourcev1.DeviceRequestAllocationResult) (cards []string) {
	for i := range results {
		result := &results[i]
		card, _ := UnitOf(result.Device)
		if result.Driver == ccv1.DriverName && !lo.FromPtr(result.AdminAccess) && !slices.Contains(cards, card) {
			cards = append(cards, card)
		}
	}
	slices.Sort(cards)
	return cards
}

// UsedFirst returns a node's Patterns in the order that Cards.Slices gives them once the claims on some cards are prepared.
// It copies those that change.
func UsedFirst(patterns []*resourcev1.ResourceSlice, used []string) []*resourcev1.ResourceSlice {
	ours := lo.Filter(patterns, func(slice *resourcev1.ResourceSlice, _ int) bool { return slice.Spec.Driver == ccv1.DriverName })
	if len(used) == 0 || hasUsedFirst(ours, used) {
		return patterns
	}
	type ranked struct {
		resourcev1.Device
		mode, idle int
	}
	var modes modeCounter
	all := lo.Map(devicesOf(ours), func(device resourcev1.Device, _ int) ranked {
		card, _ := UnitOf(device.Name)
		if slices.Contains(used, card) {
			return ranked{device, modes.next(card), 0}
		}
		return ranked{device, modes.next(card), 1}
	})
	slices.SortStableFunc(all, func(a, b ranked) int { return cmp.Or(cmp.Compare(a.mode, b.mode), cmp.Compare(a.idle, b.idle)) })
	return lo.Map(patterns, func(slice *resourcev1.ResourceSlice, _ int) *resourcev1.ResourceSlice {
		count := len(slice.Spec.Devices)
		if slice.Spec.Driver != ccv1.DriverName || count == 0 {
			return slice
		}
		changed := *slice
		changed.Spec.Devices = lo.Map(all[:count], func(r ranked, _ int) resourcev1.Device { return r.Device })
		all = all[count:]
		return &changed
	})
}

// hasUsedFirst looks at the first mode alone, since all have their cards in one order.
func hasUsedFirst(ours []*resourcev1.ResourceSlice, used []string) bool {
	var modes modeCounter
	var pastIdle bool
	for _, slice := range ours {
		for i := range slice.Spec.Devices {
			card, _ := UnitOf(slice.Spec.Devices[i].Name)
			if modes.next(card) > 0 {
				return true
			}
			idle := !slices.Contains(used, card)
			if pastIdle && !idle {
				return false
			}
			pastIdle = idle
		}
	}
	return true
}

// modeCounter numbers the modes of a node's devices. Each lists card after card, so another has begun when a card comes again.
type modeCounter struct {
	mode  int
	cards []string
}

// next takes the card of the next device.
func (c *modeCounter) next(card string) int {
	if card == lo.LastOrEmpty(c.cards) {
		return c.mode
	}
	if slices.Contains(c.cards, card) {
		c.mode++
		c.cards = nil
	}
	c.cards = append(c.cards, card)
	return c.mode
}
