package provision

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/limits"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

func migration(request *ccv1.NodeRequest) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(request.Status.Conditions, ccv1.ConditionMigrating))
}

func isEvicting(n *sim.Node) bool {
	condition := migration(n.Request)
	return condition.Status == metav1.ConditionTrue && condition.Reason == string(ccv1.ReasonEvicting)
}

// isOurs reports whether a node is ready for a class that exists, and is nobody else's to deal with.
func (r *round) isOurs(n *sim.Node) bool {
	return n.Serves() && lo.HasKey(r.cluster.Classes, n.Class) && n.Class == string(n.Order.Class) && !n.Interrupted && !n.Cordoned()
}

// isMovable is false also for a node that a reservation or cluster-autoscaler has.
func (r *round) isMovable(n *sim.Node) bool {
	return r.isOurs(n) && n.Request.Status.Reservation == nil && !state.BeingDrained(n.Object)
}

// turnsOf returns the budgets of a class that exists.
func (r *round) turnsOf(class string) *limits.Turns {
	if r.turns[class] == nil {
		r.turns[class] = r.recordedTurns(class)
		for _, n := range r.sim.NodesOf(class) {
			if n.Serves() && state.BeingDrained(n.Object) && n.Source.Holders > 0 {
				r.turns[class].Take(n.Request.Name, ccv1.DisruptionConsolidation)
			}
		}
	}
	return r.turns[class]
}

// recordedTurns counts only what we have begun.
func (r *round) recordedTurns(class string) *limits.Turns {
	requests := lo.FilterMap(r.sim.NodesOf(class), func(n *sim.Node, _ int) (*ccv1.NodeRequest, bool) { return n.Request, n.Serves() })
	return limits.NewTurns(r.cluster.Classes[class], requests, r.clock)
}

// continueMoves finds places for those of the moves that have begun which are or are not consolidations, and buys what they lack.
func (r *round) continueMoves(ctx context.Context, consolidations bool) {
	moving := lo.Filter(r.known, func(n *sim.Node, _ int) bool {
		return n.Serves() && n.Request.Has(ccv1.ConditionMigrating) && r.isMovable(n) && consolidations == (n.Request.MoveReason() == ccv1.DisruptionConsolidation)
	})
	// A move that is evicting must keep its places, and after that an earlier one.
	slices.SortFunc(moving, func(a, b *sim.Node) int {
		return cmp.Or(migration(a.Request).LastTransitionTime.Compare(migration(b.Request).LastTransitionTime.Time), compareWorstFirst(a, b))
	})
	evicting, replacing := lo.FilterReject(moving, func(n *sim.Node, _ int) bool { return isEvicting(n) })
	for _, nodes := range lo.PartitionBy(slices.Concat(evicting, replacing), func(n *sim.Node) string { return n.Request.Turn() }) {
		if t := r.resume(ctx, nodes); t != nil {
			if first := &t.moves[0]; t.works() && first.Steered() && first.Ready {
				first.Next = r.steer(t.from.Class, first.Pods, t.placed, t.targets)
			}
			r.plan.Displaced = append(r.plan.Displaced, t.placed...)
			r.plan.Moves = append(r.plan.Moves, t.moves...)
		}
	}
}

// resume returns nil if a move has lost its cause.
func (r *round) resume(ctx context.Context, nodes []*sim.Node) *trial {
	var origins []*origin
	switch n := nodes[0]; n.Request.MoveReason() {
	case ccv1.DisruptionMigration:
		origins = r.migrations(n)
	case ccv1.DisruptionConsolidation:
		origins = lo.Compact([]*origin{r.resumedConsolidation(nodes)})
	default:
		origins = lo.Compact([]*origin{r.renewal(n)})
	}
	if len(origins) == 0 {
		return nil
	}
	from := origins[0]
	why := r.turnsOf(from.Class).Stopped(from.reason)
	if from.reason == ccv1.DisruptionConsolidation && slices.ContainsFunc(nodes, func(n *sim.Node) bool { return len(n.Planned) > 0 }) {
		why = reason.RoomWanted{}
	}
	if why != nil {
		return newTrial(from).refuse(why)
	}
	t := firstThatWorks(ctx, origins, r.tryMove)
	for i := range t.moves {
		t.moves[i].Group = lo.FromPtr(from.Request.Status.Move).Group
	}
	return t
}

// firstThatWorks returns the last trial if none does.
func firstThatWorks(ctx context.Context, origins []*origin, try func(context.Context, *origin) *trial) (t *trial) {
	for _, from := range origins {
		if t = try(ctx, from); t.works() {
			break
		}
	}
	return t
}

func compareWorstFirst(a, b *sim.Node) int {
	return cmp.Or(cmp.Compare(b.Tier, a.Tier), state.CompareRequests(a.Request, b.Request))
}

// considerMoves finds the moves that could begin, and buys nothing.
func (r *round) considerMoves(ctx context.Context) {
	nodes := lo.Filter(r.known, func(n *sim.Node, _ int) bool { return r.isMovable(n) })
	idle := sets.New(r.plan.Idle...)
	// One that is idle just goes, and one to which pods are still coming would be closed in their faces.
	mayBegin := func(n *sim.Node) bool {
		return n.Workloads == n.Source.Holders+r.plan.SpareOn[n.Name] && !n.Request.Has(ccv1.ConditionMigrating) && !idle.Has(n.Request)
	}
	r.considerRenewals(ctx, nodes, mayBegin)
	r.considerMigrations(ctx, nodes, mayBegin)
	r.considerConsolidations(ctx, nodes)
}

// inRollout is nil unless a node's cloud is about to replace it. No move begins then, since both would launch a machine.
func inRollout(n *sim.Node) reason.Cause {
	if n.Request.Status.Machine.Superseded {
		return reason.Superseded{}
	}
	return nil
}

// hindrance returns what keeps a node's pods from being evicted for now.
func (r *round) hindrance(n *sim.Node) reason.Cause {
	if why := reason.First(inRollout(n), r.backedOff(n)); why != nil {
		return why
	}
	// A move evicts one of a workload's pods at a time.
	evictions := limits.NewEvictions(r.cluster)
	for _, pod := range r.holders(n) {
		if why := reason.First(evictions.Check(pod.Object), r.turnsOf(n.Class).Stalled(pod.Object)); why != nil {
			return why
		}
	}
	return nil
}

func (r *round) backedOff(n *sim.Node) reason.Cause {
	if backoff := n.Request.Status.MigrationBackoff; backoff != nil && r.isBefore(backoff.Until.Time) {
		return reason.BackedOff{Backoff: backoff}
	}
	return nil
}

// isBefore reports whether a time is yet to come, and has a plan made then.
func (r *round) isBefore(t time.Time) bool {
	r.clock.WakeAt(t)
	return r.clock.Before(t)
}

// notDue returns nil once something has lasted for long enough. Its time is nil until it is on record, which causes another plan.
func (r *round) notDue(since *metav1.Time, after time.Duration) reason.Cause {
	if since == nil {
		return reason.NotDue{After: after}
	}
	if until := since.Add(after); r.isBefore(until) {
		return reason.NotDue{Until: until}
	}
	return nil
}

// propose adds a trial to the candidates. One that works, and has no other cause to wait, takes a turn if there is one.
func (r *round) propose(t *trial, wait reason.Cause) {
	if t.works() {
		turns := r.turnsOf(t.from.Class)
		if wait = reason.First(wait, turns.Check(t.from.reason)); wait == nil {
			turns.Take(t.from.Request.Name, t.from.reason)
		}
		for i := range t.moves {
			t.moves[i].Wait = reason.Refuse(wait)
		}
	}
	r.plan.Candidates = append(r.plan.Candidates, t.moves...)
}

// steer has the scheduler sent to the first of some pods' places, unless an earlier eviction in the class needs
// that for another. It returns the pods that go there.
func (r *round) steer(class string, pods []*corev1.Pod, placed []Placement, targets map[types.NamespacedName]*sim.Node) []*corev1.Pod {
	own := sets.New(lo.Map(pods, func(pod *corev1.Pod, _ int) types.NamespacedName { return podinfo.Key(pod) })...)
	if first, ok := lo.Find(placed, func(p Placement) bool { return own.Has(podinfo.Key(p.Pod)) }); ok && r.focus[class] == nil {
		r.focus[class] = targets[podinfo.Key(first.Pod)]
	}
	return lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		return pod.DeletionTimestamp == nil && targets[podinfo.Key(pod)] == r.focus[class]
	})
}
