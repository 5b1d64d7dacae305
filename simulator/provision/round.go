package provision

import (
	"context"
	"math"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/limits"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// round is one pass over a problem.
type round struct {
	*problem
	lessons
	sim     *sim.Sim
	history *history
	market  *market
	// known are the scope's nodes that the cluster has, in packing order.
	known []*sim.Node
	// pending has the pods that wait.
	pending *batch
	plan    Plan

	// turns are by class, and worn by node, from when they are first needed.
	turns map[string]*limits.Turns
	worn  map[*sim.Node]bool
	// reserved has the reservations that the simulation shows as made, and served their pods.
	reserved map[*sim.Node]*Reservation
	served   sets.Set[*corev1.Pod]
	// focus is, by class, the node that evicted pods are being sent to.
	focus map[string]*sim.Node
	// opening has namespaces that nodes are opened to, besides those of their planned pods.
	opening map[*sim.Node][]string
	// onlySpare are the ready nodes that would be idle but for spare room.
	onlySpare []*sim.Node
	gangs     gangs
	ending    ending
}

func (p *problem) newRound(known lessons) *round {
	r := &round{
		problem:  p,
		lessons:  known,
		turns:    map[string]*limits.Turns{},
		worn:     map[*sim.Node]bool{},
		reserved: map[*sim.Node]*Reservation{},
		served:   sets.New[*corev1.Pod](),
		opening:  map[*sim.Node][]string{},
		focus:    map[string]*sim.Node{},
		plan: Plan{
			CardsIdle: map[string]bool{}, Underused: map[string]bool{}, Faulty: map[string]bool{},
			Spare: map[string][]ccv1.SpareStatus{}, SpareOn: map[string]int{},
		},
	}
	r.sim = sim.New(p.Resolver, slices.Concat(p.Scope.Partitions, p.Scope.Others), p.clock)
	r.known = r.sim.Known()
	if len(p.Scope.Others) > 0 {
		own := sets.New(lo.Map(p.Scope.Partitions, func(partition *state.Partition, _ int) string { return partition.Class })...)
		r.known = lo.Filter(r.known, func(n *sim.Node, _ int) bool { return own.Has(n.Class) })
	}
	r.history = newHistory(p.classes(), known.missed, p.clock)
	r.market = newMarket(r)
	return r
}

// prepare places the pods that room is made for.
func (r *round) prepare(ctx context.Context) {
	r.reviewHistory()
	r.pending = r.newBatch()
	if len(r.members) > 0 {
		r.pending.targets = map[types.NamespacedName]*sim.Node{}
	}
	r.continueReservations(ctx)
	r.gatherRoom(ctx)
}

// run serves the pods that wait first, then those about to, and then those that merely could do better.
// Spare room comes before consolidation, which must not cause it to be bought again.
func (r *round) run(ctx context.Context) {
	r.prepare(ctx)
	r.pending.addWaiting()
	r.plan.Ranks = r.ranks()
	r.keepPriorityFloors()
	r.queueGangs()
	r.pending.pack(ctx)
	r.placeGangs(ctx, math.MinInt64)
	r.callOffForGangs()
	r.plan.Unplaced = r.unplacedMembers(r.pending.explainAll())
	r.preemptForGangs(ctx)
	r.considerPreemption(ctx)
	r.replaceDoomed(ctx)
	r.continueMoves(ctx, false)
	r.keepSpare(ctx)
	r.continueMoves(ctx, true)
	r.keepClassFloors()
	r.findUnneeded()
}

// finish adds to the last round what no other round needs.
func (r *round) finish(ctx context.Context) *Result {
	result := &Result{Clock: r.clock, Awaiting: sets.New[string]()}
	r.plan.Placed = r.pending.sortedPlacements()
	for _, placed := range r.plan.Placed {
		if placed.Stage != sim.StageExisting {
			result.Awaiting.Insert(placed.Pod.Namespace)
		}
	}
	r.plan.Trespassers = r.trespassersInTheWay()
	result.Urgency = r.completeOrders()
	r.finishGangs()
	r.completeReservations()
	r.plan.Guard = r.reportGuard()
	r.considerMoves(ctx)
	r.openForPreemption()
	r.plan.Tenants = r.tenants()
	r.plan.Fill = r.fillOrder()
	r.plan.Expires = r.clock.Wake()
	result.Plan = r.plan
	return result
}

// ranks numbers the tiers that each class has ready nodes of, from zero.
func (r *round) ranks() map[string]int {
	serving := lo.Filter(r.known, func(n *sim.Node, _ int) bool { return n.Serves() })
	tiers := map[string][]int{}
	for _, n := range serving {
		if i, found := slices.BinarySearch(tiers[n.Class], n.Tier); !found {
			tiers[n.Class] = slices.Insert(tiers[n.Class], i, n.Tier)
		}
	}
	return lo.SliceToMap(serving, func(n *sim.Node) (string, int) { return n.Request.Name, slices.Index(tiers[n.Class], n.Tier) })
}

// trespassersInTheWay returns those on nodes that the plan has a use for. The others are left
// to show why they wait: evicting them would only bring more.
func (r *round) trespassersInTheWay() (pods []*corev1.Pod) {
	for _, n := range r.known {
		isThere := func(placed Placement) bool { return placed.Node == n.Name }
		if len(n.Source.Trespassers) > 0 && (slices.ContainsFunc(r.plan.Placed, isThere) || slices.ContainsFunc(r.plan.Displaced, isThere)) {
			pods = append(pods, lo.Filter(n.Source.Trespassers, func(pod *corev1.Pod, _ int) bool { return pod.DeletionTimestamp == nil })...)
		}
	}
	return pods
}
