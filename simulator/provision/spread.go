package provision

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/sim"
)

// onlyOpened leaves the scheduler's own rule.
var onlyOpened = []sim.Vacant{nil}

// spreadAttempts returns the vacant domains to try with, in turn. The last has none.
func (b *batch) spreadAttempts(g *group) []sim.Vacant {
	if len(g.Spreads) == 0 {
		return onlyOpened
	}
	vacant := sim.Vacant{}
	for _, c := range g.Spreads {
		// Every new node is a new host, so there would be no end to them.
		if !c.OverZones() {
			continue
		}
		key := c.TopologyKey
		for _, o := range g.offers {
			if domains := o.blank.Domains(key); len(domains) == 1 && !slices.Contains(vacant[key], domains[0]) && b.couldOpen(o, c, domains[0]) {
				vacant[key] = append(vacant[key], domains[0])
			}
		}
	}
	if len(vacant) == 0 {
		return onlyOpened
	}
	return []sim.Vacant{vacant, nil}
}

// couldOpen reports whether an offer's domain counts as an empty one. To cluster-autoscaler
// every template is one, also that of ScaleUpAnyway, and we must agree or neither would buy.
func (b *batch) couldOpen(o *offer, c *demand.Spread, domain string) bool {
	if b.plain.Has(c.ID) || b.excluded[c.ID][domain] == sim.Excluded || b.market.barred(o) != nil {
		return false
	}
	return o.Priority.Name != ccv1.PriorityScaleUpAnyway || o.Pool.Status.Decider == ccv1.DeciderClusterAutoscaler
}

// A controller makes its pods in batches. Creation times are in whole seconds.
const (
	arrivalPause = 3 * time.Second
	arrivalLimit = 10 * time.Second
)

// stillArriving holds back the purchases for a spread over zones while more of its pods may be coming. A zone that is
// right for the first few may be too small for them all, and cannot be closed again. The pause also leaves the
// orders younger than the pods, which tells later plans that their zones were chosen for all of them.
func (b *batch) stillArriving(g *group) bool {
	// The number of displaced pods is known, and so is that of a gang's members.
	if !b.cluster.Live || b.displaced || g.confine != nil || len(g.offers) < 2 || !g.HasSpread(corev1.LabelTopologyZone) {
		return false
	}
	end := lo.Earliest(g.Newest.Add(arrivalPause), g.Oldest.Add(arrivalLimit))
	if !b.clock.Before(end) {
		return false
	}
	b.clock.WakeAt(end)
	return true
}

// settle runs rounds until none has opened a domain too late.
func (p *problem) settle(ctx context.Context, known lessons) *round {
	forecast := lo.Assign(known.excluded)
	for {
		r := p.newRound(known)
		r.sim.SetForecast(forecast)
		r.run(ctx)
		if !r.amendForecast(forecast) {
			return r
		}
	}
}

// zoneSpreads returns those of some groups, by ID.
func zoneSpreads(groups []*group) map[string]*demand.Spread {
	spreads := map[string]*demand.Spread{}
	for _, g := range groups {
		for _, c := range g.Spreads {
			if c.OverZones() {
				spreads[c.ID] = c
			}
		}
	}
	return spreads
}

// amendForecast finds the domains that a round opened too late: pods that were placed before are now
// over their skew, so their nodes would be bought and stay empty. It reports whether the plan
// must be made again. An outlook only ever rises, so that ends.
func (r *round) amendForecast(forecast sim.Forecast) (again bool) {
	for id, c := range zoneSpreads(r.pending.groups) {
		domains := r.sim.Domains(c)
		most := lo.Max(lo.Map(domains, func(d sim.Domain, _ int) int { return d.AtMost }))
		for _, d := range domains {
			if !d.New || most-d.Pods <= int(c.MaxSkew) {
				continue
			}
			was := forecast[id][d.Name]
			outlook := sim.Expected
			// If the pods' own overflow opened it, they may do better without it.
			if was == 0 && r.plain.Has(id) && d.Pods > 0 {
				outlook = sim.Excluded
			}
			if outlook != was {
				forecast[id] = lo.Assign(forecast[id], map[string]sim.Outlook{d.Name: outlook})
				again = true
			}
		}
	}
	return again
}

// stranded returns the spreads that a vacant domain may have made too hard: once a small
// zone has a node, the scheduler holds the other zones to its count.
func (r *round) stranded() map[string]*demand.Spread {
	return zoneSpreads(lo.Filter(r.pending.groups, func(g *group, _ int) bool { return len(g.waiting) > 0 && len(g.offers) > 1 }))
}

// waitingUnder counts the pods of some spreads that have no place.
func (r *round) waitingUnder(spreads map[string]*demand.Spread) (pods int) {
	for _, g := range r.pending.groups {
		if slices.ContainsFunc(g.Spreads, func(c *demand.Spread) bool { return lo.HasKey(spreads, c.ID) }) {
			pods += len(g.waiting)
		}
	}
	return pods
}

// maxExcluded bounds the rounds that are spent on finding the zones that are too small.
const maxExcluded = 4

// bestSpread plans again while a spread strands pods, and returns the round that places most. The smallest
// zone is left closed, then the next too, and at last no zone is opened for the spread's sake.
// A round counts only if the spreads' own pods gain by it: under a limit, others gain by whatever those are denied.
func (p *problem) bestSpread(ctx context.Context, known lessons) *round {
	best := p.settle(ctx, known)
	stranded := best.stranded()
	if len(stranded) == 0 {
		return best
	}
	consider := func(next lessons) *round {
		r := p.settle(ctx, next)
		if r.waitingUnder(stranded) < best.waitingUnder(stranded) && len(r.pending.placed) > len(best.pending.placed) {
			best = r
		}
		return r
	}
	latest := best
	for range maxExcluded {
		next := latest.lessons
		var more bool
		if next.excluded, more = latest.excludeSmallest(); !more {
			break
		}
		latest = consider(next)
	}
	if len(best.stranded()) > 0 {
		known.plain = sets.KeySet(stranded)
		consider(known)
	}
	return best
}

// excludeSmallest adds, for each stranded spread, the emptiest of the domains that this round has opened.
func (r *round) excludeSmallest() (all sim.Forecast, more bool) {
	all = lo.Assign(r.excluded)
	for id, c := range r.stranded() {
		domains := r.sim.Domains(c)
		opened := lo.Filter(domains, func(d sim.Domain, _ int) bool { return d.New && all[id][d.Name] != sim.Excluded })
		if len(domains) < 2 || len(opened) == 0 {
			continue
		}
		smallest := slices.MinFunc(opened, func(a, b sim.Domain) int { return cmp.Compare(a.Pods, b.Pods) })
		all[id] = lo.Assign(all[id], map[string]sim.Outlook{smallest.Name: sim.Excluded})
		more = true
	}
	return all, more
}
