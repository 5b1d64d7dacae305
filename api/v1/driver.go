package v1

import (
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
)

// Driver says who publishes a class's devices.
//
// +kubebuilder:validation:Enum=Builtin;NVIDIA;DevicePlugin;External
type Driver string

// The drivers.
const (
	// DriverBuiltin is the computeclass node agent.
	DriverBuiltin Driver = "Builtin"
	// DriverNVIDIA is NVIDIA's DRA driver.
	DriverNVIDIA Driver = "NVIDIA"
	// DriverDevicePlugin is NVIDIA's device plugin.
	DriverDevicePlugin Driver = "DevicePlugin"
	// DriverExternal is whatever publishes the pool's resourceSlices and extended resources.
	DriverExternal Driver = "External"
)

// IsBuiltin is also true of the zero value.
func (d Driver) IsBuiltin() bool { return d == "" || d == DriverBuiltin }

const (
	// LabelDriver holds a node's Driver, unless that is Builtin.
	LabelDriver = Group + "/driver"
	// LabelDevicePluginGPU holds the type of the cards of a node under DriverDevicePlugin.
	// By it cluster-autoscaler knows to measure the node's use in nvidia.com/gpu.
	LabelDevicePluginGPU = Group + "/device-plugin-gpu"
)

// AcceleratorNone is the accelerator.type by which a priority picks the pools that have no accelerator.
const AcceleratorNone LabelValue = "none"

// SliceTemplate is one pool of devices that a DRA driver publishes on each node, however
// many ResourceSlices it takes for that.
type SliceTemplate struct {
	// driver is the DRA driver's name, such as tpu.google.com.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9.]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self != 'gpu.computeclass.dev'",message="the node agent's devices are predicted from machine.accelerator"
	Driver string `json:"driver"`

	// pool tells the pools of one driver apart, if a node has several.
	// +optional
	// +kubebuilder:default=0
	// +kubebuilder:validation:Minimum=0
	Pool int32 `json:"pool,omitempty"`

	// sharedCounters are as in a ResourceSlice.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=64
	SharedCounters []resourcev1.CounterSet `json:"sharedCounters,omitempty"`

	// devices are as in a ResourceSlice, in the order in which claims get them.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=2048
	Devices []DeviceTemplate `json:"devices"`
}

// DeviceTemplate is the part of a ResourceSlice's device that decides which claims it serves.
type DeviceTemplate struct {
	// name is unique within the pool.
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?$`
	Name string `json:"name"`

	// attributes must have every name that claims read, since a selector fails on a missing one.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Attributes map[resourcev1.QualifiedName]resourcev1.DeviceAttribute `json:"attributes,omitempty"`

	// capacity is what the device has, by name.
	// +optional
	// +kubebuilder:validation:MaxProperties=32
	Capacity map[resourcev1.QualifiedName]resourcev1.DeviceCapacity `json:"capacity,omitempty"`

	// consumesCounters is what the device takes of the sharedCounters.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=8
	ConsumesCounters []resourcev1.DeviceCounterConsumption `json:"consumesCounters,omitempty"`

	// allowMultipleAllocations lets several claims share the device's capacity.
	// +optional
	AllowMultipleAllocations bool `json:"allowMultipleAllocations,omitempty"`
}

// Supply is what drivers other than the node agent give a node.
type Supply struct {
	// resourceSlices are the devices of DRA drivers.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	ResourceSlices []SliceTemplate `json:"resourceSlices,omitempty"`

	// allocatable are the resources of device plugins.
	// +optional
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
}

// Publication is what other drivers really gave a pool's nodes. It replaces the prediction.
type Publication struct {
	// machineHash identifies the spec.machine that the nodes were ordered under. The
	// entry goes once that changes.
	MachineHash string `json:"machineHash"`

	// driver is the driver of the nodes' class.
	Driver Driver `json:"driver"`

	// mode describes the nodes' mode, under the driver NVIDIA.
	// +optional
	Mode string `json:"mode,omitempty"`

	// supply is what the latest node had, with its UUIDs replaced. It is unset while there is only a suspect.
	// +optional
	Supply *Supply `json:"supply,omitempty"`

	// difference says how supply falls short of the prediction, or departs from it.
	// +optional
	Difference string `json:"difference,omitempty"`

	// unusable is true if supply lacks what the nodes are for. No more are bought.
	// +optional
	Unusable bool `json:"unusable,omitempty"`

	// suspect is the latest node, if it alone had too few devices. That may be its own
	// fault, so it is believed only if the next node has too few as well.
	// +optional
	Suspect *Suspect `json:"suspect,omitempty"`
}

// Suspect is a node that had too few devices.
type Suspect struct {
	// request is the UID of its NodeRequest.
	Request string `json:"request"`

	// message names the node, and what it lacked.
	Message string `json:"message"`
}

// DriverObstacle keeps a pool from serving the classes of one driver.
type DriverObstacle struct {
	// driver is that driver.
	Driver Driver `json:"driver"`

	// message names the DaemonSets that do not tolerate the nodes' taints.
	Message string `json:"message"`
}
