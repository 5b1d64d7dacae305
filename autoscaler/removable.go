package autoscaler

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// removable returns the ready requests whose nodes the autoscaler may take. The others
// stay out of the running groups. A group's minimum could not protect them: it says how
// many must stay but not which, and a class's floor spans several groups.
func removable(snapshot *simulator.Snapshot, ready []*ccv1.NodeRequest, awaited map[string]bool, tierOf func(*ccv1.NodeRequest) int, now time.Time) map[*ccv1.NodeRequest]bool {
	busy := map[string]bool{}
	for _, pod := range snapshot.Pods {
		if simulator.IsWorkload(pod, now) {
			busy[pod.Spec.NodeName] = true
		}
	}
	serves := func(r *ccv1.NodeRequest) bool { return usable(r, snapshot.Nodes[r.Status.NodeName]) }
	// A node that is being drained must not lose its place to another.
	eagerness := func(r *ccv1.NodeRequest) int {
		return lo.Ternary(lo.FromPtr(snapshot.Nodes[r.Status.NodeName]).Spec.Unschedulable, 2, 0) + lo.Ternary(busy[r.Status.NodeName], 0, 1)
	}
	allowed := map[*ccv1.NodeRequest]bool{}
	for name, requests := range lo.GroupBy(ready, func(r *ccv1.NodeRequest) string { return string(r.Spec.Class) }) {
		class := lo.FromPtr(snapshot.Classes[name]).Spec
		var ladder []simulator.Rung
		if object := snapshot.Classes[name]; object != nil {
			ladder = simulator.Ladder(object, snapshot.Pools)
		}
		priorityOf := func(r *ccv1.NodeRequest) string { return simulator.RungOf(ladder, &r.Spec).PriorityOf(&r.Spec) }
		floor := simulator.NewFloor(&class, lo.FilterMap(requests, func(r *ccv1.NodeRequest, _ int) (string, bool) { return priorityOf(r), serves(r) }))
		slices.SortFunc(requests, func(a, b *ccv1.NodeRequest) int {
			return cmp.Or(cmp.Compare(eagerness(b), eagerness(a)), cmp.Compare(tierOf(b), tierOf(a)), cmp.Compare(b.Spec.Sequence, a.Spec.Sequence))
		})
		for _, r := range requests {
			// The autoscaler judges a node by its devices alone, so it would take one whose pods use none for idle.
			inUse := busy[r.Status.NodeName] && class.ScaleDown.UtilizationThreshold == nil
			inUse = inUse || awaited[r.Status.NodeName] || r.Has(ccv1.ConditionMigrating)
			allowed[r] = !class.Paused && !inUse && !held(snapshot, r) && (!serves(r) || floor.Spare(&r.Spec, priorityOf(r)))
		}
	}
	return allowed
}

func usable(r *ccv1.NodeRequest, node *corev1.Node) bool {
	return node != nil && simulator.IsHealthy(node) && !simulator.Interrupted(node) && !simulator.Cordoned(node) &&
		!meta.IsStatusConditionFalse(r.Status.Conditions, ccv1.ConditionUsable)
}

// held reports whether a node is not the autoscaler's to take, whatever its use.
func held(snapshot *simulator.Snapshot, r *ccv1.NodeRequest) bool {
	// It would cordon a static node and evict its other pods, so the controller hands those back.
	if r.Spec.Backend.Static != nil || lo.FromPtr(snapshot.Pools[string(r.Spec.Pool)]).Spec.Paused {
		return true
	}
	node := snapshot.Nodes[r.Status.NodeName]
	return node != nil && (simulator.Cordoned(node) || node.Annotations[ccv1.AnnotationScaleDownDisabled] == "true")
}
