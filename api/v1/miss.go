package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Shape identifies pods that ask the same of a node, whatever their names. It is a hash, or one of the constants.
//
// +kubebuilder:validation:MaxLength=32
type Shape string

const (
	// ShapeMinNodes stands for the demand of a minNodes.
	ShapeMinNodes Shape = "minNodes"
	// ShapeAny stands for all pods, once too many shapes have missed to list them.
	ShapeAny Shape = "*"
)

// Demand is something that a node was ordered for.
type Demand struct {
	// shape identifies the pods, or is minNodes.
	Shape Shape `json:"shape"`

	// misses is how often such nodes had failed them by then.
	// +optional
	Misses int32 `json:"misses,omitempty"`
}

// Miss records that nodes of one offering did not serve the pods that they were bought for.
type Miss struct {
	// shape identifies the pods. It is minNodes for a floor's nodes, and * for all pods.
	Shape Shape `json:"shape"`

	// offering is a hash of the machine, the mode and the tenant. An edit of those starts afresh.
	Offering string `json:"offering"`

	// pool is the pool of the nodes.
	Pool LabelValue `json:"pool"`

	// pod is one of the pods, as namespace/name.
	// +optional
	Pod string `json:"pod,omitempty"`

	// count is how many purchases in a row have missed. After one, a single node is tried.
	Count int32 `json:"count"`

	// time is when the last one did.
	Time metav1.Time `json:"time"`

	// retryAt is when a single node is tried again. It is set from the second miss on.
	// +optional
	RetryAt *metav1.Time `json:"retryAt,omitempty"`

	// cause is what the planner saw on the last node.
	// +optional
	Cause string `json:"cause,omitempty"`

	// message is what the scheduler said.
	// +optional
	Message string `json:"message,omitempty"`
}

// SchedulerRefusal records that the scheduler left pods waiting beside nodes that seemed to have room.
type SchedulerRefusal struct {
	// shape identifies the pods.
	Shape Shape `json:"shape"`

	// pod is one of them, as namespace/name.
	Pod string `json:"pod"`

	// time is the moment by which the nodes were ready that are no room for these pods.
	Time metav1.Time `json:"time"`

	// retryAt is set while the scheduler has said nothing new since those nodes came. Another
	// node would not change that, so none is bought until it does, or until this time.
	// +optional
	RetryAt *metav1.Time `json:"retryAt,omitempty"`

	// message is what the scheduler said.
	// +optional
	Message string `json:"message,omitempty"`
}
