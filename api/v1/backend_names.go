package v1

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
)

// TaintReleasing closes a machine that no request wants, and a static node that is being handed back.
const TaintReleasing = Group + "/releasing"

// AnnotationBorrowed is on a node for as long as a static pool has it. It holds, as
// JSON, the pool's name and what must be put back.
const AnnotationBorrowed = Group + "/borrowed"

// A pool's conditions, besides Ready. It takes no orders while one is false.
const (
	// ConditionBackendReady says that the backend answers, and that the pool owns a usable group.
	ConditionBackendReady = "BackendReady"
	// ConditionSoleAutoscaler says that nothing else is known to resize the group.
	ConditionSoleAutoscaler = "SoleAutoscaler"
	// ConditionTaintsTolerated says that the GPU driver's DaemonSets can run on the pool's nodes.
	ConditionTaintsTolerated = "TaintsTolerated"
)

// Why those conditions are not true, and what requests make of it.
const (
	ReasonBackendError    Reason = "BackendError"
	ReasonGroupNotFound   Reason = "GroupNotFound"
	ReasonGroupNotEmpty   Reason = "GroupNotEmpty"
	ReasonGroupTaken      Reason = "GroupTaken"
	ReasonOtherAutoscaler Reason = "OtherAutoscaler"
	ReasonWaitingForPool  Reason = "WaitingForPool"
	ReasonPoolChanged     Reason = "PoolChanged"
)

// ProviderIDOf identifies a node's machine. Bare metal often has no spec.providerID,
// and one that we wrote could never be taken back.
func ProviderIDOf(node *corev1.Node) string {
	return cmp.Or(node.Spec.ProviderID, "static://"+node.Name)
}

// IsBorrowed reports whether a static pool has taken a node.
func IsBorrowed(node *corev1.Node) bool { return node.Annotations[AnnotationBorrowed] != "" }
