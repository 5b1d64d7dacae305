package provision

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// replaceDoomed buys now for the pods of nodes that are interrupted or gone. They would take minutes to become pending.
func (r *round) replaceDoomed(ctx context.Context) {
	var pods []*corev1.Pod
	for _, partition := range r.Scope.Partitions {
		for _, pod := range partition.Homeless() {
			pods = append(pods, pod.Object)
			if pod.Object.DeletionTimestamp != nil {
				r.clock.After(podinfo.StuckAt(pod.Object))
			}
		}
	}
	slices.SortFunc(pods, podinfo.Compare)
	for _, n := range r.known {
		if n.Interrupted {
			pods = append(pods, r.sim.Drain(n)...)
		}
	}
	pods = lo.Filter(pods, func(pod *corev1.Pod, _ int) bool {
		return podinfo.ComesBack(pod, r.clock.Now()) && metav1.GetControllerOfNoCopy(pod) != nil && state.ClassOf(pod) != ""
	})
	r.plan.Displaced = append(r.plan.Displaced, r.placeSuccessors(ctx, pods, nil).placed...)
}

// placeSuccessors places the pods that will replace some: on nodes that their origin accepts, if that is given.
func (r *round) placeSuccessors(ctx context.Context, pods []*corev1.Pod, from *origin) *batch {
	b := r.newBatch()
	b.displaced = true
	b.from = from
	b.targets = map[types.NamespacedName]*sim.Node{}
	successors := lo.Compact(lo.Map(pods, func(pod *corev1.Pod, _ int) *corev1.Pod { return r.successorOf(pod) }))
	overLimit := r.Allowances.Successors(pods, successors)
	b.add(r.Resolver.Groups(lo.Map(successors, func(pod *corev1.Pod, _ int) *podinfo.Pod { return r.Resolver.Read(pod) }), overLimit)...)
	b.pack(ctx)
	return b
}
