package simulator

import (
	"slices"

	"github.com/samber/lo"
)

// outlook is what a round of planning assumes of a domain that has no node yet.
type outlook int

const (
	// shunned: it gets no node for the constraint's pods.
	shunned outlook = iota + 1
	// foreseen: the plan will open it, so it counts as an empty one from the start.
	foreseen
)

// foresight is what earlier rounds have learnt, by spread constraint id and domain.
type foresight map[string]map[string]outlook

// foreseen lists the domains to count as empty ones, in no order.
func (f foresight) foreseen(c *spread) []string {
	return lo.Keys(lo.PickByValues(f[c.id], []outlook{foreseen}))
}

// foresee finds the domains that a round opened too late: pods that were placed before are now
// over their skew, so their nodes would be bought and stay empty. known are the nodes from before
// the round. It reports whether the plan must be made again. An outlook only ever rises, so that ends.
func (p *planner) foresee(known []*node) (again bool) {
	learnt := p.topology.foresight
	spreads := lo.FlatMap(p.shapes, func(s *shape, _ int) []*spread { return s.spreads })
	for _, c := range lo.UniqBy(spreads, func(c *spread) string { return c.id }) {
		count := p.topology.tallies[c.id]
		if count == nil || !c.overZones() {
			continue
		}
		for _, domain := range count.openedLate(known, int(c.MaxSkew)) {
			was := learnt[c.id][domain]
			// If the pods' own overflow opened it, they may do better without it.
			now := lo.Ternary(was == 0 && p.modest[c.id] && count.pods[domain] > 0, shunned, foreseen)
			if now != was {
				learnt[c.id], again = lo.Assign(learnt[c.id], map[string]outlook{domain: now}), true
			}
		}
	}
	return again
}

// openedLate returns the domains that have none of the known nodes, and are too far behind the fullest.
func (t *tally) openedLate(known []*node, maxSkew int) []string {
	domains := lo.Keys(t.nodes)
	most := lo.Max(lo.Map(domains, func(domain string, _ int) int { return t.atMost(domain) }))
	return lo.Filter(domains, func(domain string, _ int) bool {
		return most-t.pods[domain] > maxSkew && !slices.ContainsFunc(known, func(n *node) bool {
			return slices.Equal(t.domainsOf(n), []string{domain}) && t.covers(n)
		})
	})
}
