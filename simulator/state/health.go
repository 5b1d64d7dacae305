package state

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// interruptionTaints say that a machine is about to go, or has. A mere recommendation to rebalance is none.
var interruptionTaints = []string{
	"aws-node-termination-handler/spot-itn", "aws-node-termination-handler/asg-lifecycle-termination",
	"cloud.google.com/impending-node-termination", "node.cloudprovider.kubernetes.io/shutdown", corev1.TaintNodeOutOfService,
}

// taintToBeDeleted is on a node that cluster-autoscaler is draining. It cordons such a node too.
const taintToBeDeleted = "ToBeDeletedByClusterAutoscaler"

func hasTaint(node *corev1.Node, keys ...string) bool {
	return slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool { return slices.Contains(keys, t.Key) })
}

// Interrupted reports whether the cloud is taking a node away.
func Interrupted(node *corev1.Node) bool { return hasTaint(node, interruptionTaints...) }

// Cordoned reports whether someone has closed a node to keep it as it is.
func Cordoned(node *corev1.Node) bool {
	return node.Spec.Unschedulable && !Interrupted(node) && !hasTaint(node, taintToBeDeleted)
}

// IsHealthy is false for a node that says, or is said, not to be Ready.
func IsHealthy(node *corev1.Node) bool {
	return !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
}

// sameNode compares all that a plan reads of a node.
func sameNode(a, b *corev1.Node) bool {
	return a.CreationTimestamp.Equal(&b.CreationTimestamp) && a.DeletionTimestamp.Equal(b.DeletionTimestamp) && IsHealthy(a) == IsHealthy(b) &&
		maps.Equal(a.Labels, b.Labels) && maps.Equal(a.Annotations, b.Annotations) &&
		equality.Semantic.DeepEqual(&a.Spec, &b.Spec) && equality.Semantic.DeepEqual(a.Status.Allocatable, b.Status.Allocatable)
}

// BeingDrained reports whether cluster-autoscaler is taking a node away.
func BeingDrained(node *corev1.Node) bool { return hasTaint(node, taintToBeDeleted) }

// schedulersView adds the taints that a node's state stands for, which files may lack. It drops those that a pod which
// could use the node is the reason to lift, or only has to outwait. The request may be nil.
func schedulersView(node *corev1.Node, request *ccv1.NodeRequest) *corev1.Node {
	passing := []string{ccv1.TaintIdle, ccv1.TaintReserved}
	if request != nil && request.MoveReason() == ccv1.DisruptionConsolidation {
		passing = append(passing, ccv1.TaintMigrating)
	}
	// The request's watch may be ahead of the node's.
	if request != nil && request.Has(ccv1.ConditionReady) {
		passing = append(passing, ccv1.TaintStartup)
	}
	if !node.Spec.Unschedulable && IsHealthy(node) && !hasTaint(node, passing...) {
		return node
	}
	view := *node
	view.Spec.Taints = lo.Reject(node.Spec.Taints, func(t corev1.Taint, _ int) bool { return slices.Contains(passing, t.Key) })
	if node.Spec.Unschedulable {
		view.Spec.Taints = append(view.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeUnschedulable, Effect: corev1.TaintEffectNoSchedule})
	}
	if !IsHealthy(node) {
		view.Spec.Taints = append(view.Spec.Taints, corev1.Taint{Key: corev1.TaintNodeNotReady, Effect: corev1.TaintEffectNoSchedule})
	}
	return &view
}
