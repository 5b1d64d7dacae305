package admission

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// LimitGate holds a pod until the leader has charged it to its namespace's limits. The scheduler would give it any free room.
var LimitGate = corev1.PodSchedulingGate{Name: ccv1.SchedulingGateLimit}

// AwaitsLimit reports whether a pod has the gate.
func AwaitsLimit(pod *corev1.Pod) bool { return slices.Contains(pod.Spec.SchedulingGates, LimitGate) }

// LimitOf returns the index of the entry of a class's namespaceLimits that caps a namespace, if one does.
// An invalid selector selects every namespace. The class may be nil.
func LimitOf(class *ccv1.ComputeClass, namespace *corev1.Namespace) (index int, capped bool) {
	if class == nil {
		return 0, false
	}
	limit, index, _ := lo.FindIndexOf(class.Spec.NamespaceLimits, func(limit ccv1.NamespaceLimit) bool {
		selector, err := metav1.LabelSelectorAsSelector(limit.NamespaceSelector)
		return limit.NamespaceSelector == nil || err != nil || selector.Matches(labels.Set(namespace.Labels))
	})
	return index, limit.Accelerators != nil || limit.HourlyPrice != ""
}

// KeepLimits gates a new pod whose namespace one of its classes limits. It refuses one that the scheduler would never see.
func KeepLimits(pod *corev1.Pod, namespace *corev1.Namespace, cluster Cluster) error {
	if slices.Contains(exempt, namespace.Name) || servesNode(pod, namespace) || IsDaemon(pod) {
		return nil
	}
	for _, class := range Classes(pod) {
		switch _, capped := LimitOf(cluster.Classes[class], namespace); {
		case !capped:
		case pod.Spec.NodeName != "":
			return fmt.Errorf("%s: class %s limits namespace %s, whose pods therefore cannot set nodeName", ccv1.ReasonNamespaceNotAllowed, class, namespace.Name)
		case !AwaitsLimit(pod):
			pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, LimitGate)
		}
	}
	return nil
}

// evadesLimit says why a pod that is not charged to its namespace's limit may not run on a class's nodes, or is nil. The class may be nil.
func evadesLimit(class *ccv1.ComputeClass, pod *corev1.Pod, namespace *corev1.Namespace) error {
	switch _, capped := LimitOf(class, namespace); {
	case !capped, isPlainDaemon(pod):
		return nil
	case IsDaemon(pod):
		return fmt.Errorf("%s: class %s limits namespace %s, whose DaemonSets therefore get no devices from it", ccv1.ReasonNamespaceNotAllowed, class.Name, namespace.Name)
	case !slices.Contains(Classes(pod), class.Name):
		return fmt.Errorf("%s: class %s limits namespace %s, so only pods that name it run on its nodes", ccv1.ReasonNoClass, class.Name, namespace.Name)
	}
	return nil
}
