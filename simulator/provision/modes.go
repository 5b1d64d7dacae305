package provision

import (
	"slices"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/simulator/offering"
	"github.com/computeclass/computeclass/simulator/sim"
)

// offerFor returns what a group would be bought of an offering. That is a node with one mode and one
// tenant if the pods cannot have the offering's mode card by card, as when they select such a node by its labels.
func (b *batch) offerFor(g *group, rung offering.Rung, of offering.Offering) *offer {
	o := b.market.offer(rung, of, g.Object.Namespace)
	if of.PerCard == nil || o.blank != nil && b.sim.Matches(g.Group, o.blank) == nil && b.takesMode(g, o) {
		return o
	}
	return b.market.offer(rung, of.PerNode(), g.Object.Namespace)
}

// takesMode reports whether an offer's own mode serves a group's claims. That its cards have
// other modes too must not raise those to its priority. Claims that need several take any offer with them all.
func (b *batch) takesMode(g *group, o *offer) bool {
	if serves := !b.sim.LacksDevices(g.Group, o.blank); !serves || !o.PerCard.Mixed() {
		return serves
	}
	servesAlone := func(mode ccv1.Mode) bool {
		blank := b.market.alone(o, mode)
		return blank != nil && !b.sim.LacksDevices(g.Group, blank)
	}
	return servesAlone(o.Order.Mode) || !slices.ContainsFunc(o.PerCard.Modes, servesAlone)
}

// alone returns an offer's empty node as it would be with only one of its modes, or nil.
func (m *market) alone(o *offer, mode ccv1.Mode) *sim.Node {
	blank, ok := o.alone[mode]
	if ok {
		return blank
	}
	order := offering.Alone(o.Order, mode.Sorted())
	if template := m.cluster.Template(order, offering.KindOf(order)); template.Problem == nil {
		blank = m.sim.Blank(order, template)
	}
	o.alone[mode] = blank
	return blank
}

// tierInUse is the best tier of the modes that a node's cards have now. A node ranks by the best that they could have.
func (r *round) tierInUse(n *sim.Node) int {
	perCard := n.Order.PerCard
	if !perCard.Mixed() || n.Tier == offering.OutOfDate {
		return n.Tier
	}
	var inUse []ccv1.Mode
	for _, result := range n.Held() {
		if result.Driver == ccv1.DriverName && !lo.FromPtr(result.AdminAccess) {
			inUse = append(inUse, dra.ModeOf(perCard, result.Device))
		}
	}
	for _, rung := range r.ladder(n.Class) {
		mode := rung.Priority.Mode
		onPool := slices.ContainsFunc(rung.Offerings, func(o offering.Offering) bool { return o.Pool.Name == string(n.Order.Pool) })
		if onPool && perCard.Has(mode) && slices.ContainsFunc(inUse, func(m ccv1.Mode) bool { return m.MIG != nil && mode.MIG != nil || m.Same(mode) }) {
			return rung.Tier
		}
	}
	return n.Tier
}

// improves is false for a node whose better modes a migrating group cannot use.
func (b *batch) improves(g *group, n *sim.Node) bool {
	if b.from == nil || !b.from.migrates() || n.Order == nil || !n.Order.PerCard.Mixed() {
		return true
	}
	return slices.ContainsFunc(g.offers, func(o *offer) bool { return o.PerCard != nil && o.Order.Pool == n.Order.Pool })
}
