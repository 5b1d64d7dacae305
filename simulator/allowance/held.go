package allowance

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/state"
)

// holding is a part of a node that a namespace has until some pods have all gone.
type holding struct {
	class  string
	amount amount
	pods   []*corev1.Pod
}

// holdingsOf counts a claim from its allocation, which comes before its pod is bound.
func (b *Book) holdingsOf(namespace string) (all []holding) {
	add := func(n *state.Node, taken amount, pods ...*corev1.Pod) {
		taken = taken.known()
		stuck := len(pods) > 0 && lo.NoneBy(pods, func(pod *corev1.Pod) bool { return admission.UsesQuota(pod, b.clock.Now()) })
		if taken != (amount{}) && !stuck {
			all = append(all, holding{n.Class(), taken, pods})
		}
	}
	for _, claim := range b.cluster.ClaimsIn(namespace) {
		if n, meter := b.meterOf(state.NodeOfClaim(claim)); n != nil && b.cluster.HoldsDevices(claim) {
			fraction := meter.Fraction(state.AsPatterns(*claim.Status.Allocation), func(corev1.ResourceName) int64 { return 0 })
			add(n, amountOf(meter.Order, fraction), b.usersOf(claim)...)
		}
	}
	for _, pod := range b.cluster.PodsIn(namespace) {
		if n, meter := b.meterOf(pod.Spec.NodeName); n != nil && !podinfo.Finished(pod) {
			add(n, b.takenBy(pod, n, meter), pod)
		}
	}
	return all
}

// meterOf returns no node unless it is one of ours.
func (b *Book) meterOf(name string) (*state.Node, state.Meter) {
	n := b.cluster.Node(name)
	if n == nil {
		return nil, state.Meter{}
	}
	order := b.cluster.OrderOf(n)
	if order == nil {
		return nil, state.Meter{}
	}
	return n, state.Meter{Order: order, Allocatable: n.Object.Status.Allocatable, Slices: n.Slices}
}

// usersOf leaves out the pods that the cluster has set aside.
func (b *Book) usersOf(claim *resourcev1.ResourceClaim) []*corev1.Pod {
	return lo.Compact(lo.Map(claim.Status.ReservedFor, func(user resourcev1.ResourceClaimConsumerReference, _ int) *corev1.Pod {
		return b.cluster.Pods[types.NamespacedName{Namespace: claim.Namespace, Name: user.Name}]
	}))
}

// takenBy is what a bound pod takes besides its allocated claims. The watch of those may be behind that of the pods.
func (b *Book) takenBy(pod *corev1.Pod, n *state.Node, meter state.Meter) amount {
	if n.Request != nil && slices.ContainsFunc(n.Unallocated, func(other *podinfo.Pod) bool { return other.Object == pod }) {
		if template := b.sim().TemplateOf(n); template.Problem == nil {
			taken, _ := b.measure(b.groupOf(pod), option{meter.Order, template})
			return taken
		}
	}
	return amountOf(meter.Order, meter.Fraction(nil, b.resolver().Read(pod).Requests.Get))
}
