package provision

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/limits"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
)

const (
	// maxCrowded is for how many pods one plan tries to gather free room.
	maxCrowded = 8
	// maxHosts is on how many nodes it tries that for each.
	maxHosts = 16
)

// defragmented plans again with room gathered for the pods that cause a purchase, and returns that round if it is the better.
func (p *problem) defragmented(ctx context.Context, r *round) *round {
	crowded := r.crowdedOut()
	if len(crowded) == 0 {
		return r
	}
	known := r.lessons
	known.crowded = crowded
	// Most often no room can be gathered, and that is quicker to tell than a round is to run.
	probe := p.newRound(known)
	if probe.prepare(ctx); len(probe.served) == len(r.served) {
		return r
	}
	other := p.settle(ctx, known)
	placedMore := len(other.pending.placed) - len(r.pending.placed)
	costsMore := other.market.compareCost(r.market)
	if placedMore >= 0 && costsMore < 0 || placedMore > 0 && costsMore <= 0 {
		return other
	}
	return r
}

// crowdedOut returns the first few pods with claims that the nodes which exist do not take, in classes that allow moves for cost.
func (r *round) crowdedOut() (pods []*corev1.Pod) {
	if len(r.market.bought)+len(r.plan.Unplaced) == 0 || !slices.ContainsFunc(r.known, r.mayGatherRoom) {
		return nil
	}
	bought := map[*demand.Group]int{}
	for _, p := range r.market.bought {
		for _, planned := range p.node.Planned {
			bought[planned.Group]++
		}
	}
	for _, g := range r.pending.groups {
		if g.Blocked == nil && len(g.Own) > 0 && !podinfo.InGang(g.Object) && !r.history.isTroubled(g.Group) {
			// A group's last pods are the ones that found no room.
			pods = append(pods, g.Pods[max(len(g.Pods)-len(g.waiting)-bought[g.Group], 0):]...)
		}
		if len(pods) >= maxCrowded {
			return pods[:maxCrowded]
		}
	}
	return pods
}

func (r *round) mayGatherRoom(n *sim.Node) bool {
	return r.isOurs(n) && r.threshold(n.Class) != nil && (n.Fullness.Use < 1 || len(n.Source.Terminating) > 0) && n.Source.Holders > 0 && !r.leftToAutoscaler(n) &&
		r.mayLosePods(n) && !isDisrupted(n) && r.reserved[n] == nil && r.keeps(n) == nil && !r.wornOut(n)
}

// gatherRoom moves the fewest pods off one node that let a crowded pod in, if they all have free room to go to.
func (r *round) gatherRoom(ctx context.Context) {
	planned := limits.NewEvictions(r.cluster)
	var later []*demand.Group
	for _, pod := range r.crowded {
		g := r.groupOf(r.Resolver.Read(pod))
		best := r.leastEviction(ctx, g, planned)
		if best == nil {
			later = append(later, g)
			continue
		}
		reservation, _ := r.moveAside(ctx, g, best, planned)
		r.plan.Reservations = append(r.plan.Reservations, reservation)
		r.turnsOf(best.node.Class).Take(best.node.Request.Name, ccv1.DisruptionConsolidation)
		r.noteReservation(best.node, []*demand.Group{g}, reservation)
	}
	// No eviction that begins now may count on room that is not free yet.
	for _, g := range later {
		r.gatherLater(ctx, g, planned)
	}
}

// gatherLater has a pod wait if room can be gathered for it once the pods that are ending have gone. Until then none is evicted.
func (r *round) gatherLater(ctx context.Context, g *demand.Group, planned *limits.Evictions) {
	if len(r.endingNodes()) == 0 {
		return
	}
	fork := r.sim.Fork()
	for _, n := range r.endingNodes() {
		r.removeEndingSoon(n)
	}
	best := r.leastEviction(ctx, g, planned)
	if best == nil {
		fork.Discard()
		return
	}
	reservation, _ := r.moveAside(ctx, g, best, planned)
	fork.Commit()
	r.noteReservation(best.node, []*demand.Group{g}, reservation)
}

// leastEviction leaves no trace, and returns nil if none makes room.
func (r *round) leastEviction(ctx context.Context, g *demand.Group, planned *limits.Evictions) (best *eviction) {
	for _, n := range r.hostsFor(g) {
		for _, e := range r.findEvictions(g, n, r.movableVictims(n), planned) {
			if len(e.victims) > 0 && (best == nil || compareEvictions(e, best) < 0) && r.makesRoom(ctx, g, e, planned) {
				best = e
			}
		}
	}
	return best
}

// hostsFor returns the emptiest nodes on which a pod lacks devices.
func (r *round) hostsFor(g *demand.Group) (hosts []*sim.Node) {
	for _, n := range slices.Backward(r.known) {
		if r.mayGatherRoom(n) && r.sim.Matches(g, n) == nil && r.turnsOf(n.Class).Check(ccv1.DisruptionConsolidation) == nil && r.sim.LacksDevices(g, n) {
			hosts = append(hosts, n)
		}
		if len(hosts) == maxHosts {
			break
		}
	}
	return hosts
}

func (r *round) movableVictims(n *sim.Node) []victim {
	return lo.FilterMap(r.holders(n), func(pod *podinfo.Pod, _ int) (victim, bool) {
		return victim{Pod: pod}, r.pinned(pod.Object, podinfo.Moving) == nil && r.settling(n.Class, pod.Object) == nil
	})
}

// makesRoom leaves no trace.
func (r *round) makesRoom(ctx context.Context, g *demand.Group, e *eviction, planned *limits.Evictions) bool {
	defer r.sim.Fork().Discard()
	_, why := r.moveAside(ctx, g, e, planned)
	return why == nil
}

func (r *round) moveAside(ctx context.Context, g *demand.Group, e *eviction, planned *limits.Evictions) (*Reservation, reason.Cause) {
	reservation := &Reservation{Request: e.node.Request, Reason: ccv1.DisruptionConsolidation, Pods: []*corev1.Pod{g.Object}}
	for _, v := range e.victims {
		r.evict(e.node, v.Pod, planned)
		reservation.Victims = append(reservation.Victims, v.Object)
	}
	return reservation, r.takeRoom(ctx, e.node, []*demand.Group{g}, reservation)
}
