package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// SchedulingGateLimit is on a new pod until the controller has found room for it within its namespace's limit.
const SchedulingGateLimit = Group + "/limit"

// NamespaceLimit caps what the pods of a namespace hold of a class. Each namespace
// that it selects has that much to itself. Unset means no cap.
type NamespaceLimit struct {
	// namespaceSelector says which namespaces it is for. Unset means all.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// accelerators caps the cards. An instance or a share counts as its part of one.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Accelerators *int32 `json:"accelerators,omitempty"`

	// hourlyPrice caps the namespace's part of the nodes' prices. It holds back the
	// pods that could get a node without a price.
	// +optional
	HourlyPrice Price `json:"hourlyPrice,omitempty"`
}
