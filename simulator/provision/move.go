package provision

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
)

// trial is an attempt to move an origin's pods.
type trial struct {
	from *origin
	// moves has one for each of the origin's nodes.
	moves []Move
	// placed are in the order in which they were placed, and targets has their nodes by the pods' names.
	placed  []Placement
	targets map[types.NamespacedName]*sim.Node
	// opened are the targets that nothing else keeps, and bought those of them that the trial has ordered.
	opened, bought []*sim.Node
}

func (t *trial) works() bool { return t.moves[0].Refusal == nil }

func (t *trial) refuse(why reason.Cause) *trial {
	refusal := reason.Refuse(why)
	for i := range t.moves {
		t.moves[i].Refusal = refusal
	}
	return t
}

func newTrial(from *origin) *trial {
	cause := reason.Refuse(from.cause)
	return &trial{from: from, moves: lo.Map(from.nodes, func(n *sim.Node, _ int) Move {
		return Move{Request: n.Request, Reason: from.reason, Cause: cause, Empty: n.Workloads == 0, Vacate: from.vacating}
	})}
}

// tryMove leaves a move that works in the simulation, and no trace of any other.
func (r *round) tryMove(ctx context.Context, from *origin) *trial {
	t := newTrial(from)
	for _, n := range from.nodes {
		if why := r.anchor(from, n); why != nil {
			return t.refuse(why)
		}
	}
	fork := r.sim.Fork()
	if why := r.placeAll(ctx, t); why != nil {
		fork.Discard()
		return t.refuse(why)
	}
	fork.Commit()
	return t
}

// tryAlone leaves no trace.
func (r *round) tryAlone(ctx context.Context, from *origin) *trial {
	defer r.sim.Fork().Discard()
	return r.tryMove(ctx, from)
}

// placeAll drains a trial's nodes, and finds or buys places for their pods and for the floors that count on them.
func (r *round) placeAll(ctx context.Context, t *trial) reason.Cause {
	var displaced []*corev1.Pod
	for i, n := range t.from.nodes {
		pods := r.sim.Drain(n)
		t.moves[i].Pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return pod.DeletionTimestamp == nil })
		displaced = append(displaced, pods...)
	}
	boughtBefore := len(r.market.bought)
	b := r.placeSuccessors(ctx, displaced, t.from)
	if stuck, ok := lo.Find(b.groups, func(g *group) bool { return len(g.waiting) > 0 }); ok {
		return b.explainStuck(stuck)
	}
	floorsReady, why := r.keepFloorsWithout(t.from)
	if why != nil {
		return why
	}
	t.placed = b.placed
	t.targets = b.targets
	t.bought = lo.Map(r.market.bought[boughtBefore:], func(p *purchase, _ int) *sim.Node { return p.node })
	t.opened = slices.Clone(t.bought)
	for n, pods := range lo.CountValues(lo.Values(b.targets)) {
		if n.Workloads == pods && n.Order != nil && !slices.Contains(t.bought, n) {
			t.opened = append(t.opened, n)
		}
	}
	if t.from.reason == ccv1.DisruptionConsolidation && !r.isWorthwhile(t.from, t.opened...) {
		return reason.NoSaving{}
	}
	first := &t.moves[0]
	first.Ready = floorsReady && lo.EveryBy(b.placed, func(placement Placement) bool {
		return placement.Stage == sim.StageExisting && !r.ending.taken[b.targets[podinfo.Key(placement.Pod)]]
	})
	first.Orders = lo.Map(t.bought, func(n *sim.Node, _ int) *ccv1.NodeRequestSpec { return n.Order })
	before, knownBefore := r.totalPrice(t.from.nodes)
	if after, known := r.totalPrice(t.opened); known && knownBefore {
		first.Saving = new(before - after)
	}
	return nil
}

// explainStuck gives the refusal of the offering that came closest.
func (b *batch) explainStuck(g *group) reason.Cause {
	pod := podinfo.Name(g.waiting[0])
	stuck := func(cause reason.Cause) reason.Cause {
		if b.from.reason == ccv1.DisruptionMigration {
			return reason.NoBetterPlace{Pod: pod, Cause: cause}
		}
		return reason.NoReplacement{Pod: pod, Cause: cause}
	}
	switch {
	case g.Blocked != nil:
		return stuck(g.Blocked)
	case b.from.vacating:
		return reason.NoOtherPlace{Pod: pod}
	case b.from.reason == ccv1.DisruptionConsolidation:
		return reason.NoRoomElsewhere{Pod: pod}
	}
	var steps []Step
	for _, rung := range b.rungsFor(b.from) {
		steps = append(steps, lo.Reject(b.tryRung(g, b.from.Class, rung), func(step Step, _ int) bool { return step.Reason == ccv1.ReasonAvailable })...)
	}
	if len(steps) == 0 {
		return stuck(reason.OtherClass{})
	}
	return stuck(closest(lo.Map(steps, func(step Step, _ int) Attempt { return step.Attempt })))
}
