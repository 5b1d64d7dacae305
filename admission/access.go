package admission

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// Allows applies a class's namespaceSelector, of which an invalid one selects nothing. The class may be nil.
func Allows(class *ccv1.ComputeClass, namespace *corev1.Namespace) bool {
	if class == nil || class.Spec.NamespaceSelector == nil {
		return true
	}
	selector, err := metav1.LabelSelectorAsSelector(class.Spec.NamespaceSelector)
	return err == nil && selector.Matches(labels.Set(namespace.Labels))
}

// Permit refuses a pod that may use none of its classes, or not the node that it is to run on.
func Permit(pod *corev1.Pod, namespace *corev1.Namespace, cluster Cluster) error {
	if slices.Contains(exempt, namespace.Name) || servesNode(pod, namespace) {
		return nil
	}
	if classes := Classes(pod); len(classes) > 0 && len(cluster.closedTo(pod, namespace, classes)) == len(classes) {
		return refusal(cluster.Classes[classes[0]], pod, namespace)
	}
	node := cluster.Node
	if node == nil {
		return nil
	}
	if node.Labels[ccv1.LabelClass] == "" {
		return cluster.permitUnassigned(pod, namespace)
	}
	class := cluster.Classes[node.Labels[ccv1.LabelClass]]
	if isPlainDaemon(pod) {
		return refusal(class, pod, namespace)
	}
	if tenant := node.Labels[ccv1.LabelTenant]; tenant != "" && tenant != namespace.Name {
		return fmt.Errorf("%s: the cards of node %s are shared within namespace %s only", ccv1.ReasonNamespaceConflict, node.Name, tenant)
	}
	if class == nil {
		return fmt.Errorf("%s: node %s takes no new pod, since its class %s does not exist", ccv1.ReasonClassNotFound, node.Name, node.Labels[ccv1.LabelClass])
	}
	return refusal(class, pod, namespace)
}

// isPlainDaemon is true of one without a share of a card, which is no tenant.
func isPlainDaemon(pod *corev1.Pod) bool {
	return IsDaemon(pod) && !asksClassForGPUs(pod) && len(pod.Spec.ResourceClaims) == 0
}

// joiningTime is how long a new node with our startup taint is taken to be for some class. After that it is a surplus one.
const joiningTime = 2 * time.Minute

// IsJoining reports whether a node has just registered, and may be about to get a class and a tenant.
func IsJoining(node *corev1.Node, now time.Time) bool {
	return now.Before(node.CreationTimestamp.Add(joiningTime)) &&
		slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == ccv1.TaintStartup })
}

// permitUnassigned holds a pod back that tolerates its way onto a node before that has the labels which might forbid it. The scheduler tries again.
func (c Cluster) permitUnassigned(pod *corev1.Pod, namespace *corev1.Namespace) error {
	if isPlainDaemon(pod) && len(c.closedTo(pod, namespace, c.reachable(pod))) == 0 {
		return nil
	}
	return fmt.Errorf("%s: node %s has yet to get its class", ccv1.ReasonNodeStarting, c.Node.Name)
}

// refusal says why a pod may not run on a class's nodes, or is nil. The class may be nil.
func refusal(class *ccv1.ComputeClass, pod *corev1.Pod, namespace *corev1.Namespace) error {
	if !Allows(class, namespace) {
		return fmt.Errorf("%s: class %s is for namespaces with %s, and not for %s",
			ccv1.ReasonNamespaceNotAllowed, class.Name, metav1.FormatLabelSelector(class.Spec.NamespaceSelector), namespace.Name)
	}
	// Only a class says that its pods are content with part of a card.
	if divides(class) && len(Classes(pod)) == 0 && asksFor(pod, func(name corev1.ResourceName) bool { return name == ResourceGPU }) {
		return fmt.Errorf("%s: class %s divides its cards, so only pods that name it get %s from it", ccv1.ReasonNoClass, class.Name, ResourceGPU)
	}
	return evadesLimit(class, pod, namespace)
}

func divides(class *ccv1.ComputeClass) bool {
	return slices.ContainsFunc(lo.FromPtr(class).Spec.Priorities, func(p ccv1.Priority) bool { return p.MIG != nil || p.Sharing != nil })
}

func (c Cluster) closedTo(pod *corev1.Pod, namespace *corev1.Namespace, classes []string) []string {
	return lo.Filter(classes, func(name string, _ int) bool { return refusal(c.Classes[name], pod, namespace) != nil })
}

// reachable returns the classes on whose nodes a pod might land: those that it names, or all if a term of its affinity names none.
func (c Cluster) reachable(pod *corev1.Pod) []string {
	if Confined(pod) {
		return Classes(pod)
	}
	return slices.Sorted(maps.Keys(c.Classes))
}

// Confined reports whether a pod's selectors keep it to the nodes of the classes that it names.
func Confined(pod *corev1.Pod) bool {
	terms := requiredTerms(pod)
	return pod.Spec.NodeSelector[ccv1.LabelClass] != "" || len(terms) > 0 && lo.EveryBy(terms, func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool {
			return r.Key == ccv1.LabelClass && r.Operator == corev1.NodeSelectorOpIn
		})
	})
}

// restrictClassless gives the scheduler our rules for a pod that names no class, and could get past the taint.
func (c Cluster) restrictClassless(pod *corev1.Pod, namespace *corev1.Namespace) (warnings []string) {
	switch {
	case servesNode(pod, namespace):
		return nil
	case IsDaemon(pod):
		avoidClasses(pod, c.closedTo(pod, namespace, c.reachable(pod)))
		return nil
	case pod.Spec.NodeName != "" && c.Node != nil:
		return hideCards(pod, c.DriverOf([]string{c.Node.Labels[ccv1.LabelClass]}))
	case pod.Spec.NodeName != "" || !toleratesClasses(pod):
		return nil
	case slices.ContainsFunc(containers(pod), func(container *corev1.Container) bool { return namesCards(container.Env) && !mayGetCards(container) }):
		// It may mean that for other nodes.
		requireOneOf(pod, withoutClass)
		return nil
	}
	avoidClasses(pod, c.closedTo(pod, namespace, c.reachable(pod)))
	requireTenancy(pod, namespace.Name)
	return hideCards(pod, ccv1.DriverExternal)
}

func toleratesClasses(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool {
		return (t.Key == "" || t.Key == ccv1.LabelClass) && (t.Effect == "" || t.Effect == corev1.TaintEffectNoSchedule)
	})
}
