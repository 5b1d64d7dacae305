package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// PhysicalGPU is one card, as the node agent found it. It goes with its Node.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=computeclass-all,shortName=pgpu
// +kubebuilder:subresource:status
// +kubebuilder:selectablefield:JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Node",type=string,JSONPath=`.spec.nodeName`
// +kubebuilder:printcolumn:name="Product",type=string,JSONPath=`.status.card.productName`
// +kubebuilder:printcolumn:name="MiB",type=integer,JSONPath=`.status.card.memoryMiB`
// +kubebuilder:printcolumn:name="Mode",type=string,JSONPath=`.status.conditions[?(@.type=="ModeApplied")].message`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="UUID",type=string,priority=1,JSONPath=`.status.uuid`
type PhysicalGPU struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says where the card is.
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="spec is immutable"
	Spec PhysicalGPUSpec `json:"spec"`
	// status is what the driver reports of it.
	// +optional
	Status PhysicalGPUStatus `json:"status,omitzero"`
}

// PhysicalGPUList is a list of PhysicalGPUs.
//
// +kubebuilder:object:root=true
type PhysicalGPUList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []PhysicalGPU `json:"items"`
}

// PhysicalGPUSpec says where a card is.
type PhysicalGPUSpec struct {
	// nodeName is the card's Node.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=253
	NodeName string `json:"nodeName"`

	// index is the card's position in the driver's list, and the N of its gpu-N devices.
	// +kubebuilder:validation:Minimum=0
	Index int32 `json:"index"`
}

// PhysicalGPUStatus is what the driver reports of a card.
type PhysicalGPUStatus struct {
	// conditions has ModeApplied, which says whether the mode in the node's
	// NodeRequest is in force, or why not.
	// +optional
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// uuid identifies the card.
	// +optional
	UUID string `json:"uuid,omitempty"`

	// pciBusID is its PCI address.
	// +optional
	PCIBusID string `json:"pciBusID,omitempty"`

	// card is its model and abilities.
	// +optional
	Card Card `json:"card,omitzero"`

	// mode is the mode in force.
	// +optional
	Mode *Mode `json:"mode,omitempty"`
}

// Card is what cards of one model under one driver have in common.
type Card struct {
	// accelerator is the model's name in pools and classes, such as nvidia-l4.
	Accelerator string `json:"accelerator"`

	// productName is the driver's name for it, such as NVIDIA L4.
	ProductName string `json:"productName"`

	// brand is the product line, such as Nvidia or Tesla.
	Brand string `json:"brand"`

	// architecture is the chip's generation, such as Hopper.
	Architecture string `json:"architecture"`

	// computeCapability is the CUDA compute capability, such as 9.0.
	ComputeCapability string `json:"computeCapability"`

	// memoryMiB is the card's total memory.
	MemoryMiB int64 `json:"memoryMiB"`

	// driverVersion is the NVIDIA driver's version.
	// +optional
	DriverVersion string `json:"driverVersion,omitempty"`

	// cudaDriverVersion is the newest CUDA version that the driver supports.
	// +optional
	CUDADriverVersion string `json:"cudaDriverVersion,omitempty"`

	// migProfiles are the instances that the card can make. Some drivers list them
	// only while MIG is on.
	// +optional
	// +listType=atomic
	MIGProfiles []ProfileInfo `json:"migProfiles,omitempty"`
}

// ProfileInfo describes one MIG profile of a card.
type ProfileInfo struct {
	// name is the profile's name, such as 1g.10gb.
	Name string `json:"name"`

	// memoryMiB is an instance's memory.
	MemoryMiB int64 `json:"memoryMiB"`

	// multiprocessors is its number of streaming multiprocessors.
	Multiprocessors int32 `json:"multiprocessors"`

	// maxInstances is how many a card holds.
	MaxInstances int32 `json:"maxInstances"`

	// size is how many of the card's memory slices an instance takes.
	Size int32 `json:"size"`

	// starts are the memory slices at which an instance may begin.
	// +listType=atomic
	Starts []int32 `json:"starts"`
}
