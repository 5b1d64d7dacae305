package simulator

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// MayTrespass reports whether a bound pod still waits for its devices, as one does that the agent refuses.
func MayTrespass(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase == corev1.PodPending && len(pod.Spec.ResourceClaims) > 0 && !comesWithNode(pod)
}

// Allows applies a class's namespaceSelector. The class may be nil.
func Allows(class *ccv1.ComputeClass, namespace *corev1.Namespace) bool {
	return class == nil || class.Spec.NamespaceSelector == nil || selects(class.Spec.NamespaceSelector, namespace.Labels)
}

// trespasses reports whether the scheduler, which knows nothing of namespaceSelector, has put a
// pod where it will never start. Were its room counted as taken, another node would be bought.
func (p *planner) trespasses(pod *corev1.Pod) bool {
	return MayTrespass(pod) && !Allows(p.Classes[lo.FromPtr(p.Nodes[pod.Spec.NodeName]).Labels[ccv1.LabelClass]], p.Namespace(pod.Namespace))
}

// inTheWay returns the trespassers on nodes that the plan has a use for. The others are left
// to show why they wait: evicting them would only bring more.
func (p *planner) inTheWay(trespassers []*corev1.Pod) []*corev1.Pod {
	used := map[string]bool{}
	for _, placed := range lo.Flatten([][]Placement{p.plan.Placed, p.plan.Displaced}) {
		used[placed.Node] = true
	}
	return lo.Filter(trespassers, func(pod *corev1.Pod, _ int) bool { return used[pod.Spec.NodeName] && pod.DeletionTimestamp == nil })
}
