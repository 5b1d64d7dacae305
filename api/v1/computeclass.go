package v1

import (
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ComputeClass lists the hardware that a team would like, best first. Pods name
// it with the nodeSelector computeclass.dev/class.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=computeclass-all,shortName=cclass
// +kubebuilder:subresource:status
// +kubebuilder:validation:XValidation:rule="size(self.metadata.name) <= 63",message="metadata.name is used as a label value, so it must have at most 63 characters"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Valid",type=string,JSONPath=`.status.conditions[?(@.type=="Valid")].status`
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.nextPriority`,description="The best priority that can be bought now"
// +kubebuilder:printcolumn:name="Nodes",type=integer,JSONPath=`.status.nodes`
// +kubebuilder:printcolumn:name="Price",type=string,JSONPath=`.status.hourlyPrice`,description="What its nodes cost an hour"
// +kubebuilder:printcolumn:name="Retry",type=string,JSONPath=`.status.retryAt`,description="When the next cooldown ends"
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Priorities",type=string,priority=1,JSONPath=`.status.summary`
// +kubebuilder:printcolumn:name="Problem",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Valid")].message`
type ComputeClass struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec is what the team wants.
	Spec ComputeClassSpec `json:"spec"`
	// status is what can be had.
	// +optional
	Status ComputeClassStatus `json:"status,omitzero"`
}

// ComputeClassList is a list of ComputeClasses.
//
// +kubebuilder:object:root=true
type ComputeClassList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []ComputeClass `json:"items"`
}

// WhenUnsatisfiable says what happens when no priority can serve a pod.
//
// +kubebuilder:validation:Enum=DoNotScaleUp;ScaleUpAnyway
type WhenUnsatisfiable string

// The choices for whenUnsatisfiable.
const (
	DoNotScaleUp  WhenUnsatisfiable = "DoNotScaleUp"
	ScaleUpAnyway WhenUnsatisfiable = "ScaleUpAnyway"
)

// The schema's defaults, for objects that did not pass through an API server.
const (
	DefaultProvisioningTimeout = 15 * time.Minute
	DefaultMigrationAfter      = 5 * time.Minute
	DefaultScaleDownAfter      = 10 * time.Minute
)

// ComputeClassSpec is what a team wants.
type ComputeClassSpec struct {
	// driver says who publishes the devices: Builtin, the computeclass node agent;
	// NVIDIA, NVIDIA's DRA driver; DevicePlugin, NVIDIA's device plugin; or External,
	// whichever drivers publish the pools' resourceSlices and extended resources.
	// +optional
	// +kubebuilder:default=Builtin
	Driver Driver `json:"driver,omitempty"`

	// priorities are the alternatives, best first. Each is a tier of its own unless
	// all have a score. Within a tier the lowest price per placed pod wins, unpriced
	// pools last, and then the pool's name.
	// +listType=atomic
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:XValidation:rule="self.all(p, self.exists_one(q, q.name == p.name))",message="duplicate priority name",messageExpression="'duplicate priority name %s'.format([self.filter(p, !self.exists_one(q, q.name == p.name))[0].name])"
	// +kubebuilder:validation:XValidation:rule="self.all(p, has(p.score)) || self.all(p, !has(p.score))",message="set score on every priority or on none"
	Priorities []Priority `json:"priorities"`

	// whenUnsatisfiable is DoNotScaleUp, which leaves a pod pending when no priority
	// can serve it, or ScaleUpAnyway, which ends on whole cards from any pool.
	// +optional
	// +kubebuilder:default=DoNotScaleUp
	WhenUnsatisfiable WhenUnsatisfiable `json:"whenUnsatisfiable,omitempty"`

	// activeMigration moves pods when a better priority can be had, and off nodes that an
	// edit of the class has left out of date. The new node is ready before any pod is evicted.
	// +optional
	ActiveMigration *ActiveMigration `json:"activeMigration,omitempty"`

	// scaleDown says when nodes are released.
	// +optional
	// +kubebuilder:default={}
	ScaleDown ScaleDown `json:"scaleDown,omitzero"`

	// expireAfter is the age at which a node is replaced, once its pods can move. Unset means never.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",message="must be a positive duration such as 720h"
	ExpireAfter *metav1.Duration `json:"expireAfter,omitempty"`

	// disruption bounds how many nodes lose pods at once, and when.
	// +optional
	Disruption Disruption `json:"disruption,omitzero"`

	// spare is room that is kept ready for pods that have yet to come. It counts
	// against the limits, and gives way to real pods.
	// +optional
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=16
	Spare []Spare `json:"spare,omitempty"`

	// minNodes is how many nodes the class keeps even with no pods. They come from
	// the best priority that can be had and whose nodes serve every namespace.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	MinNodes int32 `json:"minNodes,omitempty"`

	// limits caps what the class's nodes add up to, counting those that are starting
	// or being released.
	// +optional
	Limits Limits `json:"limits,omitzero"`

	// namespaceLimits caps each namespace by the first entry that selects it. A pod waits
	// until that has room for it on the dearest node that it could get.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=256
	NamespaceLimits []NamespaceLimit `json:"namespaceLimits,omitempty"`

	// namespaceSelector says whose pods may get a device or cause a purchase. Unset means everyone's.
	// +optional
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// allowCrossNamespaceSharing lets namespaces share time-sliced and MPS cards,
	// where they can starve and crash one another.
	// +optional
	AllowCrossNamespaceSharing bool `json:"allowCrossNamespaceSharing,omitempty"`

	// modeScope is Card, where each idle card can take any of the class's modes and serve any
	// namespace, or Node, where a node has one mode and, if shared, one tenant. Unset is
	// Card wherever the driver and the feature gates allow; the condition PerCard says.
	// +optional
	ModeScope ModeScope `json:"modeScope,omitempty"`

	// paused stops the class from buying and releasing nodes.
	// +optional
	Paused bool `json:"paused,omitempty"`
}

// Priority is one alternative of a class: filters that pick pools, and the mode
// for their cards. A filter that is unset matches every pool.
type Priority struct {
	// name identifies the priority in status, and is its nodes' computeclass.dev/priority label.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	// +kubebuilder:validation:Pattern=`^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$`
	// +kubebuilder:validation:XValidation:rule="self != 'scale-up-anyway'",message="this name is reserved for whenUnsatisfiable: ScaleUpAnyway"
	Name string `json:"name"`

	// score overrides the list's order: higher goes first, and equal scores form one tier.
	// +optional
	Score *int32 `json:"score,omitempty"`

	// accelerator picks pools by their cards.
	// +optional
	Accelerator *AcceleratorFilter `json:"accelerator,omitempty"`

	// capacityType picks pools by how they are paid for.
	// +optional
	CapacityType CapacityType `json:"capacityType,omitempty"`

	// pools picks pools by name.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=128
	Pools []LabelValue `json:"pools,omitempty"`

	// poolSelector picks pools by their own labels.
	// +optional
	PoolSelector *metav1.LabelSelector `json:"poolSelector,omitempty"`

	// zones picks pools whose zones are all among these, so that a node is sure to be in one.
	// +optional
	// +listType=set
	// +kubebuilder:validation:MaxItems=64
	Zones []LabelValue `json:"zones,omitempty"`

	// machineFamily picks pools whose machine type is this followed by "." or "-":
	// p5 for p5.4xlarge, g2 for g2-standard-8. On Azure it is the size without its cores: NCads_A100_v4.
	// +optional
	MachineFamily LabelValue `json:"machineFamily,omitempty"`

	// machineType picks pools of exactly this machine type.
	// +optional
	MachineType LabelValue `json:"machineType,omitempty"`

	// minCPU picks pools whose nodes have at least this much allocatable CPU.
	// +optional
	MinCPU *resource.Quantity `json:"minCPU,omitempty"`

	// minMemory picks pools whose nodes have at least this much allocatable memory.
	// +optional
	MinMemory *resource.Quantity `json:"minMemory,omitempty"`

	Mode `json:",inline"`

	// provisioningTimeout is how long a node may take from the order until its
	// devices are published. After that it is released and its pool cools down.
	// +optional
	// +kubebuilder:default="15m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) > duration('0s')",message="must be a positive duration such as 90s or 15m"
	ProvisioningTimeout *metav1.Duration `json:"provisioningTimeout,omitempty"`

	// minNodes is how many nodes of this priority are kept even with no pods. They
	// count toward the class's minNodes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10000
	MinNodes int32 `json:"minNodes,omitempty"`
}

// Timeout returns provisioningTimeout, or its default.
func (p *Priority) Timeout() time.Duration {
	if p.ProvisioningTimeout == nil {
		return DefaultProvisioningTimeout
	}
	return p.ProvisioningTimeout.Duration
}

// AcceleratorFilter picks pools by their cards.
//
// +kubebuilder:validation:XValidation:rule="!has(self.type) || self.type != 'none' || !has(self.count) && !has(self.minMemory)",message="the type none takes no count or minMemory"
type AcceleratorFilter struct {
	// type is the card's model, such as nvidia-l4 or nvidia-h100-80gb. The type none
	// picks the pools that have no accelerator.
	// +optional
	Type LabelValue `json:"type,omitempty"`

	// count is the exact number of cards in a node.
	// +optional
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count,omitempty"`

	// minMemory is the least memory of a whole card, as the driver reports it. That
	// is often less than the name says: an H100 80GB has 81559Mi, under 80Gi.
	// +optional
	MinMemory *resource.Quantity `json:"minMemory,omitempty"`
}

// ScaleDown says when nodes are released.
type ScaleDown struct {
	// after is how long a node runs nothing but DaemonSet and static pods before it is released. It
	// is also how long one stays underused, or has a failed card, before its pods are moved.
	// +optional
	// +kubebuilder:default="10m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('0s')",message="must be a duration such as 90s or 10m"
	After *metav1.Duration `json:"after,omitempty"`

	// utilizationThreshold is the percentage of its cards, or without any of its CPU and memory,
	// up to which a node's pods are moved to other nodes' free room or to a cheaper node. Setting
	// it also lets pods be moved to free whole cards. If it is unset, no pod is moved for cost.
	// +optional
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=100
	UtilizationThreshold *int32 `json:"utilizationThreshold,omitempty"`
}

// Delay returns after, or its default.
func (s ScaleDown) Delay() time.Duration {
	if s.After == nil {
		return DefaultScaleDownAfter
	}
	return s.After.Duration
}

// settlingFactor is how many times scaleDown.after a pod that has been moved is left where it is.
const settlingFactor = 6

// Settling returns how long a pod that has been moved is safe from consolidation.
func (s ScaleDown) Settling() time.Duration { return settlingFactor * s.Delay() }

// Limits caps a class. Unset means no cap, and zero means none may be bought.
type Limits struct {
	// nodes caps the number of nodes.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Nodes *int32 `json:"nodes,omitempty"`

	// accelerators caps the number of physical cards.
	// +optional
	// +kubebuilder:validation:Minimum=0
	Accelerators *int32 `json:"accelerators,omitempty"`

	// cpu caps the nodes' allocatable CPU.
	// +optional
	CPU *resource.Quantity `json:"cpu,omitempty"`

	// memory caps the nodes' allocatable memory.
	// +optional
	Memory *resource.Quantity `json:"memory,omitempty"`

	// hourlyPrice caps the nodes' total price. It bars pools that have no price.
	// +optional
	HourlyPrice Price `json:"hourlyPrice,omitempty"`
}
