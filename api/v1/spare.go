package v1

import corev1 "k8s.io/api/core/v1"

// Spare is room that is kept ready for more pods of one shape.
//
// +kubebuilder:validation:XValidation:rule="has(self.resources) && size(self.resources) > 0 || has(self.resourceClaimTemplateName)",message="give resources or resourceClaimTemplateName"
// +kubebuilder:validation:XValidation:rule="!has(self.resourceClaimTemplateName) || has(self.__namespace__)",message="resourceClaimTemplateName needs a namespace"
type Spare struct {
	// name identifies it in status.
	// +kubebuilder:validation:MinLength=1
	Name LabelValue `json:"name"`

	// pods is how many more such pods there is room for.
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=1000
	Pods int32 `json:"pods"`

	// resources are what one pod asks for, such as nvidia.com/gpu, nvidia.com/mig-1g.10gb, cpu and memory.
	// +optional
	// +kubebuilder:validation:MaxProperties=16
	Resources corev1.ResourceList `json:"resources,omitempty"`

	// resourceClaimTemplateName gives each pod a claim from that template of the namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	ResourceClaimTemplateName string `json:"resourceClaimTemplateName,omitempty"`

	// namespace is that of the pods. Without one, no room is kept on nodes that serve one namespace.
	// +optional
	// +kubebuilder:validation:MinLength=1
	Namespace LabelValue `json:"namespace,omitempty"`

	// windows are when the room is kept. Unset means always. Open one early enough for nodes to start.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	Windows []Window `json:"windows,omitempty"`
}

// SpareStatus is how much of some spare room there is.
type SpareStatus struct {
	// name is that of the entry in the spec.
	Name LabelValue `json:"name"`

	// wanted is its pods, or zero outside its windows.
	Wanted int32 `json:"wanted"`

	// ready is for how many pods there is room on nodes that are ready.
	Ready int32 `json:"ready"`

	// starting is for how many more there will be, once nodes have started.
	// +optional
	Starting int32 `json:"starting,omitempty"`

	// reason says why the rest cannot be had.
	// +optional
	Reason Reason `json:"reason,omitempty"`

	// message has the details.
	// +optional
	Message string `json:"message,omitempty"`
}
