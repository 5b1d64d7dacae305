package provision

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// migrations returns the ways in which a node's pods could do better. Doing without the node comes before replacing it.
func (r *round) migrations(n *sim.Node) (origins []*origin) {
	if !state.IsHealthy(n.Object) {
		return nil
	}
	if r.cardsIdle(n) {
		from := newOrigin(ccv1.DisruptionMigration, reason.CardsIdle{}, n)
		from.vacating = true
		origins = append(origins, from)
	}
	if !lo.FromPtr(r.cluster.Classes[n.Class].Spec.ActiveMigration).Enabled {
		return origins
	}
	if tier := r.tierInUse(n); tier > 0 {
		from := newOrigin(ccv1.DisruptionMigration, reason.LowerPriority{}, n)
		from.Tier = tier
		origins = append(origins, from)
	}
	return origins
}

// cardsIdle reports whether a ready node with cards is kept only by pods that ask for no device.
// One that is being vacated stays so when its last pod has gone.
func (r *round) cardsIdle(n *sim.Node) bool {
	if n.Order.Machine.Accelerator == nil || n.Claimed || n.Source.UsesDevices ||
		slices.ContainsFunc(n.Planned, func(a sim.Assignment) bool { return podinfo.AsksForDevices(a.Group.Object) }) {
		return false
	}
	ending := lo.Filter(n.Source.Terminating, func(pod *corev1.Pod, _ int) bool { return podinfo.Holds(pod, n.Object, r.clock.Now()) })
	if n.Source.Holders+len(ending) == 0 {
		return n.Request.Has(ccv1.ConditionMigrating) && n.Request.Status.CardsIdleSince != nil
	}
	return !slices.ContainsFunc(ending, podinfo.AsksForDevices)
}

// considerMigrations tries each node by itself, the worst and oldest first. When one is due is for the executor to say.
func (r *round) considerMigrations(ctx context.Context, nodes []*sim.Node, mayBegin func(*sim.Node) bool) {
	nodes = lo.Filter(nodes, func(n *sim.Node, _ int) bool { return len(r.migrations(n)) > 0 })
	slices.SortFunc(nodes, compareWorstFirst)
	for _, n := range nodes {
		r.plan.CardsIdle[n.Request.Name] = r.cardsIdle(n)
		// Spare room alone might only be bought again where it is.
		if !mayBegin(n) || n.Source.Holders == 0 && r.plan.SpareOn[n.Name] > 0 {
			continue
		}
		t := firstThatWorks(ctx, r.migrations(n), r.tryAlone)
		if t.works() {
			t.moves[0].Wait = reason.Refuse(reason.First(inRollout(n), r.turnsOf(n.Class).Check(ccv1.DisruptionMigration)))
		}
		r.plan.Candidates = append(r.plan.Candidates, t.moves...)
	}
}
