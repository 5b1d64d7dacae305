package v1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ComputePoolStatus is what was learnt from ordering a pool's machines.
type ComputePoolStatus struct {
	// conditions has Ready, which says whether the pool takes orders, or why not. It is
	// false while any of BackendReady, SoleAutoscaler and TaintsTolerated is.
	// DevicesAsPredicted sums up published.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// summary is the spec, completed by what was discovered, for kubectl to print.
	// +optional
	Summary PoolSummary `json:"summary,omitzero"`

	// nodes counts the pool's nodes, including those starting or being released.
	// +optional
	Nodes int32 `json:"nodes"`

	// decider is who orders and releases the pool's nodes. It is the controller's
	// --decider flag, which cluster-autoscaler's feed reads here.
	// +optional
	Decider Decider `json:"decider,omitempty"`

	// cooldown is the latest failure. It is cleared when a later order succeeds.
	// +optional
	Cooldown *Cooldown `json:"cooldown,omitempty"`

	// discovered is what the backend found out. It stands in for what the spec leaves out.
	// +optional
	Discovered *Discovered `json:"discovered,omitempty"`

	// groups are those that the pool owns: the one in the spec, and earlier ones until
	// they are empty.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	Groups []OwnedGroup `json:"groups,omitempty"`

	// observed is what the pool's real nodes reported. It corrects the next
	// prediction, and outlives the nodes.
	// +optional
	Observed *ObservedMachine `json:"observed,omitempty"`

	// published is what drivers other than the node agent gave the pool's real nodes. It
	// replaces the prediction, and outlives the nodes. Remove it to have it learnt again.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=32
	Published []Publication `json:"published,omitempty"`

	// driverObstacles are the drivers that could not run on the pool's nodes.
	// +optional
	// +listType=map
	// +listMapKey=driver
	DriverObstacles []DriverObstacle `json:"driverObstacles,omitempty"`
}

// Decider is who orders and releases nodes.
//
// +kubebuilder:validation:Enum=Builtin;ClusterAutoscaler
type Decider string

// The deciders.
const (
	DeciderBuiltin           Decider = "Builtin"
	DeciderClusterAutoscaler Decider = "ClusterAutoscaler"
)

// Cooldown keeps orders away from a pool that failed.
type Cooldown struct {
	// reason is the kind of failure.
	Reason Reason `json:"reason"`

	// message is the failure in the backend's own words.
	// +optional
	Message string `json:"message,omitempty"`

	// until is when the pool is tried again.
	Until metav1.Time `json:"until"`

	// noNode is true if the failure was that no node came. The pool's idle nodes may then still be reused.
	// +optional
	NoNode bool `json:"noNode,omitempty"`

	// slowFailureTime is when the pool failed, if it took long to. Pods that were waiting
	// by then try the pool again only after all others, so that they reach the end of their list.
	// +optional
	SlowFailureTime *metav1.Time `json:"slowFailureTime,omitempty"`

	// failures counts the cooldowns in a row. Each is twice as long as the last, up to a cap.
	Failures int32 `json:"failures"`
}

// ObservedMachine is the least that a pool's nodes reported.
type ObservedMachine struct {
	// machineHash identifies the spec.machine that these nodes were ordered under.
	// The observation is ignored once that changes.
	MachineHash string `json:"machineHash"`

	// allocatable is the smallest amount of each resource.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`

	// labels are the nodes' operating system, architecture and region.
	// +optional
	Labels map[string]string `json:"labels,omitempty"`

	// card is the card with the least memory.
	// +optional
	Card *Card `json:"card,omitempty"`
}
