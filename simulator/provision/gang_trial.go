package provision

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// approach is one way to find places for the members that a domain confines. The others take what they can get.
type approach struct {
	domain
	// readyOnly leaves out the nodes that are on their way.
	readyOnly bool
	// offers are those that may be bought.
	offers []*offer
}

// gangTrial is what has come of an approach.
type gangTrial struct {
	*batch
	approach
	seats  []seat
	bought []*purchase
	// fit is how many members have places that they could use together.
	fit int
	// parts counts the nodes that are of no use to anyone until all have come.
	parts int32
	// short has the kinds of node of which a pool has lately failed to give so many.
	short map[*state.Template]reason.Cause
}

// placeMinimum takes the first that works of: room that is ready, room that is on its way, more nodes beside those
// that were ordered, and each tier in turn. It reports false, and leaves no trace, if nothing does.
func (r *round) placeMinimum(ctx context.Context, g *gang) bool {
	roomy := r.domainsWithRoom(g)
	for _, readyOnly := range []bool{true, false} {
		for _, d := range roomy {
			if r.commit(ctx, g, approach{domain: d, readyOnly: readyOnly}) {
				return true
			}
		}
	}
	if r.restarting(g) != nil {
		return false
	}
	steps := gangWalk(g)
	if a, ok := r.resumption(g, lo.Flatten(steps)); ok && r.commit(ctx, g, a) {
		return true
	}
	for i, step := range steps {
		domains := lo.Filter(uniqueDomains(slices.Concat(roomy, g.domainsOf(step))), func(d domain, _ int) bool {
			return slices.ContainsFunc(step, func(o *offer) bool { return r.outside(g, d, o.blank) == nil })
		})
		if r.commitCheapest(ctx, g, domains, lo.Flatten(steps[:i+1])) {
			return true
		}
		// The better tiers' nodes may have used up a limit within which this tier's would hold all the members.
		if i > 0 && r.commitCheapest(ctx, g, domains, step) {
			return true
		}
	}
	return false
}

func (r *round) commitCheapest(ctx context.Context, g *gang, domains []domain, offers []*offer) bool {
	best, found := r.cheapestApproach(ctx, g, domains, offers)
	return found && r.commit(ctx, g, best)
}

// restarting is nil unless the gang's earlier members are ending, and so about to leave it their room.
func (r *round) restarting(g *gang) reason.Cause {
	for _, pod := range g.Leaving {
		if r.isBefore(podinfo.StuckAt(pod)) {
			return reason.GangRestarting{Gang: g.GangReference, Pod: podinfo.Name(pod)}
		}
	}
	return nil
}

// domainsWithRoom returns those of the gang's parts, and then those in which a node has room for its first member.
func (r *round) domainsWithRoom(g *gang) []domain {
	lead := g.groups[0]
	if !g.confines(lead.Object) {
		return []domain{{}}
	}
	var own, others []domain
	search := r.sim.Search(lead.Group, r.pending.filter(lead))
	for n := search.Next(); n != nil; n = search.Next() {
		if slices.Contains(gangsOf(n), g.GangReference) {
			own = append(own, g.domainOf(n, nil))
		} else {
			others = append(others, g.domainOf(n, nil))
		}
	}
	return uniqueDomains(slices.Concat(own, others))
}

func (g *gang) domainsOf(offers []*offer) []domain {
	return lo.Map(offers, func(o *offer, _ int) domain { return g.domainOf(o.blank, o) })
}

func uniqueDomains(domains []domain) (unique []domain) {
	for _, d := range domains {
		if !slices.ContainsFunc(unique, d.equal) {
			unique = append(unique, d)
		}
	}
	return unique
}

// gangWalk is walk for the confined members. It also puts last the pools that have kept a gang waiting in vain.
func gangWalk(g *gang) [][]*offer {
	offers := lo.Uniq(lo.FlatMap(g.confined(), func(own *group, _ int) []*offer { return own.offers }))
	return walkBy(offers, func(o *offer) time.Time { return slowFailure(o.Pool, forGang(o.Order, g, math.MaxInt32), g.Oldest) })
}

func forGang(order *ccv1.NodeRequestSpec, g *gang, nodes int32) *ccv1.NodeRequestSpec {
	marked := *order
	marked.Gang = &ccv1.GangOrder{GangReference: g.GangReference, Nodes: nodes}
	return &marked
}

// resumption adds to the nodes that were ordered for a gang, from no worse a tier. A better one that has reopened meanwhile is not worth starting again for.
func (r *round) resumption(g *gang, offers []*offer) (approach, bool) {
	parts := lo.Filter(r.gangs.parts[g.GangReference], func(n *sim.Node, _ int) bool {
		return isUnusedPart(n) && slices.ContainsFunc(offers, func(o *offer) bool { return o.Pool.Name == n.Pool })
	})
	if len(parts) == 0 {
		return approach{}, false
	}
	domains := lo.Map(parts, func(n *sim.Node, _ int) domain { return g.domainOf(n, nil) })
	size := func(d domain) int {
		return lo.CountBy(parts, func(n *sim.Node) bool { return r.outside(g, d, n) == nil })
	}
	worst := lo.Max(lo.Map(parts, func(n *sim.Node, _ int) int { return n.Tier }))
	return approach{
		domain: slices.MaxFunc(uniqueDomains(domains), func(a, b domain) int { return cmp.Compare(size(a), size(b)) }),
		offers: lo.Filter(offers, func(o *offer, _ int) bool { return o.Tier <= worst }),
	}, true
}

// cheapestApproach goes by price, with unpriced nodes last, and then by their number. It leaves no trace.
func (r *round) cheapestApproach(ctx context.Context, g *gang, domains []domain, offers []*offer) (best approach, found bool) {
	if len(domains) == 1 {
		return approach{domain: domains[0], offers: offers}, true
	}
	var least []int64
	for _, d := range domains {
		t, fork := r.try(ctx, g, approach{domain: d, offers: offers})
		price, known := r.totalPrice(lo.Map(t.bought, func(p *purchase, _ int) *sim.Node { return p.node }))
		fork.Discard()
		if !known {
			price = math.MaxInt64
		}
		if cost := []int64{price, int64(len(t.bought))}; t.fit == g.need && (!found || slices.Compare(cost, least) < 0) {
			best = t.approach
			least = cost
			found = true
		}
	}
	return best, found
}

// commit keeps an approach if it places the whole minimum.
func (r *round) commit(ctx context.Context, g *gang, a approach) bool {
	t, fork := r.try(ctx, g, a)
	if t.fit < g.need {
		fork.Discard()
		return false
	}
	fork.Commit()
	g.domain = a.domain
	if a.offer != nil {
		g.domain = domain{values: a.values, node: t.seats[0].node}
	}
	g.seats = append(g.seats, t.seats...)
	r.keep(g, t, t.parts)
	return true
}

// keep makes a trial's places and purchases the round's.
func (r *round) keep(g *gang, t *gangTrial, nodes int32) {
	order := &ccv1.GangOrder{GangReference: g.GangReference, Nodes: nodes}
	for _, p := range t.bought {
		p.gang = order
		p.unprompted = true
	}
	r.pending.placed = append(r.pending.placed, lo.Reject(t.placed, func(p Placement, _ int) bool { return g.expected.Has(p.Pod) })...)
	r.pending.fits = append(r.pending.fits, t.fits...)
}

// try places as much of the minimum as it can, in a fork that the caller must end.
func (r *round) try(ctx context.Context, g *gang, a approach) (*gangTrial, sim.Fork) {
	short := map[*state.Template]reason.Cause{}
	minimum, _ := g.split()
	for {
		fork := r.sim.Fork()
		t := r.seat(ctx, g, a, minimum, short)
		known := len(short)
		for _, p := range t.bought {
			pool := r.cluster.Pools[p.node.Pool]
			if cooldown := pool.Status.CooldownFor(forGang(p.node.Order, g, t.parts), r.clock.Now()); cooldown != nil {
				short[p.node.Template] = reason.TooFewForGang{Pool: pool.Name, Cooldown: cooldown}
			}
		}
		if len(short) == known {
			return t, fork
		}
		fork.Discard()
	}
}

// split returns, for each group, its pods within the minimum and those beyond.
func (g *gang) split() (minimum, extra [][]*corev1.Pod) {
	left := g.need
	for _, own := range g.groups {
		count := min(left, len(own.Pods))
		left -= count
		minimum = append(minimum, own.Pods[:count])
		extra = append(extra, own.Pods[count:])
	}
	return minimum, extra
}

// seat places some pods of each group: first on the ready nodes that are held for the gang, so that they stay its places.
func (r *round) seat(ctx context.Context, g *gang, a approach, pods [][]*corev1.Pod, short map[*state.Template]reason.Cause) *gangTrial {
	t := &gangTrial{batch: r.newBatch(), approach: a, short: short}
	t.targets = map[types.NamespacedName]*sim.Node{}
	before := len(r.market.bought)
	ownOnly := len(r.gangs.parts[g.GangReference]) > 0
	for i, surveyed := range g.groups {
		t.add(surveyed.Group)
		own := t.groups[i]
		own.waiting = pods[i]
		own.confine = func(n *sim.Node) reason.Cause {
			if ownOnly && (n.Stage != sim.StageExisting || !slices.Contains(gangsOf(n), g.GangReference)) {
				return reason.NoBetter{}
			}
			return r.unfit(g, a, own.Object, n)
		}
	}
	if ownOnly {
		t.passes(ctx)
		ownOnly = false
	}
	for i, own := range t.groups {
		own.tiers = nil
		own.offers = lo.Filter(g.groups[i].offers, func(o *offer, _ int) bool {
			return short[o.template] == nil && (!g.confines(own.Object) || slices.Contains(a.offers, o) && r.outside(g, a.domain, o.blank) == nil)
		})
	}
	t.passes(ctx)
	t.bought = slices.Clone(r.market.bought[before:])
	t.count(g)
	return t
}

func (r *round) unfit(g *gang, a approach, pod *corev1.Pod, n *sim.Node) reason.Cause {
	switch why := r.heldByOther(g, n); {
	case why != nil || !g.confines(pod):
		return why
	case a.readyOnly && n.Stage != sim.StageExisting:
		return reason.NoBetter{}
	}
	return r.outside(g, a.domain, n)
}

// count leaves out the members on a second node, where there may be only one.
func (t *gangTrial) count(g *gang) {
	t.seats = lo.Map(t.placed, func(p Placement, _ int) seat {
		return seat{p.Pod, t.targets[podinfo.Key(p.Pod)], p.AwaitsLabels, p.AwaitsOpening}
	})
	t.fit = lo.CountBy(t.seats, func(s seat) bool { return t.offer == nil || !g.confines(s.pod) || s.node == t.seats[0].node })
	t.parts = int32(len(t.bought) + lo.CountBy(nodesOf(t.seats), isUnusedPart))
}

// placeExtra gives the members beyond the minimum what they can get in the gang's domain, each by itself.
func (r *round) placeExtra(ctx context.Context, g *gang) {
	_, extra := g.split()
	if len(lo.Flatten(extra)) == 0 {
		return
	}
	t := r.seat(ctx, g, approach{domain: g.domain, offers: lo.Flatten(gangWalk(g))}, extra, nil)
	g.extra = t.seats
	r.keep(g, t, 1)
	for _, own := range t.groups {
		if len(own.waiting) > 0 {
			r.pending.noteUnmet(own)
			g.refuse(own.waiting, t.explainGroup(own))
		}
	}
}
