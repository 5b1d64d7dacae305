package v1

// Labels.
const (
	// LabelClass names a ComputeClass. It is the pod's selector, and the node's
	// label and taint.
	LabelClass = Group + "/class"
	// LabelPool names a node's ComputePool.
	LabelPool = Group + "/pool"
	// LabelPriority names the priority that a node was bought for.
	LabelPriority = Group + "/priority"
	// LabelCapacityType holds a node's CapacityType.
	LabelCapacityType = Group + "/capacity-type"
	// LabelAccelerator holds the type of a node's cards.
	LabelAccelerator = Group + "/accelerator"
	// LabelTenant names the one namespace that a node with shared cards serves.
	LabelTenant = Group + "/tenant"
	// LabelDefaultClass, on a namespace, names the class of pods that name none.
	LabelDefaultClass = Group + "/default-class"
)

// Taints, besides LabelClass.
const (
	// TaintStartup keeps pods off a machine from its registration until its
	// devices are checked. cluster-autoscaler recognises the prefix.
	TaintStartup = "startup-taint.cluster-autoscaler.kubernetes.io/computeclass"
	// TaintIdle closes an idle node just before its release. It is lifted if the
	// node is wanted after all.
	TaintIdle = Group + "/idle"
)

// TaintUnhealthy is on the devices of a card or instance that has failed.
const TaintUnhealthy = Group + "/unhealthy"

// Annotations.
const (
	// AnnotationOriginalResources keeps, as JSON by container name, the
	// nvidia.com/gpu counts that the webhook turned into claims.
	AnnotationOriginalResources = Group + "/original-resources"
)

// Finalizers.
const (
	// FinalizerRelease is the controller's. It holds a NodeRequest until its
	// machine is gone, and a ComputePool or a ComputeClass until its requests are.
	FinalizerRelease = Group + "/release"
	// FinalizerMachine is an external provider's. It stands on a NodeRequest for
	// as long as a machine may exist for it.
	FinalizerMachine = Group + "/machine"
)

// DriverName is the name of the DRA driver and of its DeviceClass.
const DriverName = "gpu." + Group

// PriorityScaleUpAnyway names the last priority that whenUnsatisfiable:
// ScaleUpAnyway adds to a class.
const PriorityScaleUpAnyway = "scale-up-anyway"

// Condition types.
const (
	// ConditionReady is on classes, their priorities, pools and requests.
	ConditionReady = "Ready"
	// ConditionValid is on classes. It is false while any part of the spec cannot
	// be honoured, even if other priorities still serve.
	ConditionValid = "Valid"

	// ConditionAdmitted says that a request is within all limits: money may be spent.
	ConditionAdmitted = "Admitted"
	// ConditionLaunched says that a request has a machine.
	ConditionLaunched = "Launched"
	// ConditionRegistered says that a request's machine has joined the cluster.
	ConditionRegistered = "Registered"
	// ConditionDrained says that a deleted request's node runs no workload: the
	// machine may be terminated.
	ConditionDrained = "Drained"

	// ConditionFeatureGatesReady is on classes and cards. It is false if a mode needs a
	// feature gate that is off.
	ConditionFeatureGatesReady = "FeatureGatesReady"

	// ConditionDriverReady says that a card's NVIDIA driver answers.
	ConditionDriverReady = "DriverReady"
	// ConditionHealthy says that a card, and every instance on it, is fit for new claims.
	ConditionHealthy = "Healthy"
	// ConditionCheckpointIntact is false on the cards of an agent that found its checkpoint damaged.
	ConditionCheckpointIntact = "CheckpointIntact"
	// ConditionModeApplied says that the mode in the node's request is in force on a card. On
	// a request, it says that NVIDIA's MIG manager is done.
	ConditionModeApplied = "ModeApplied"
)

// Reason is a machine-readable cause. Plans, conditions and events share them.
type Reason string

// Why a pod cannot be placed.
const (
	ReasonNoClass               Reason = "NoClass"
	ReasonClassNotFound         Reason = "ClassNotFound"
	ReasonNamespaceNotAllowed   Reason = "NamespaceNotAllowed"
	ReasonSchedulingGated       Reason = "SchedulingGated"
	ReasonClaimNotFound         Reason = "ClaimNotFound"
	ReasonClaimUnavailable      Reason = "ClaimUnavailable"
	ReasonDeviceClassNotFound   Reason = "DeviceClassNotFound"
	ReasonVolumeNotFound        Reason = "VolumeNotFound"
	ReasonVolumeNotBound        Reason = "VolumeNotBound"
	ReasonNoMatchingPool        Reason = "NoMatchingPool"
	ReasonNamespaceConflict     Reason = "NamespaceConflict"
	ReasonSelectorConflict      Reason = "SelectorConflict"
	ReasonTaintNotTolerated     Reason = "TaintNotTolerated"
	ReasonVolumeZoneConflict    Reason = "VolumeZoneConflict"
	ReasonInsufficientResources Reason = "InsufficientResources"
	ReasonHostPortConflict      Reason = "HostPortConflict"
	ReasonSelectorError         Reason = "SelectorError"
	ReasonNoMatchingDevice      Reason = "NoMatchingDevice"
	ReasonNotEnoughDevices      Reason = "NotEnoughDevices"
	ReasonSearchTimedOut        Reason = "SearchTimedOut"
	ReasonPodAffinityConflict   Reason = "PodAffinityConflict"
	ReasonTopologySpread        Reason = "TopologySpread"
	ReasonLimitReached          Reason = "LimitReached"
	ReasonPoolUnavailable       Reason = "PoolUnavailable"
	ReasonPaused                Reason = "Paused"
	ReasonNodeStarting          Reason = "NodeStarting"
)

// What is wrong with a class or a pool.
const (
	ReasonUnknownAccelerator Reason = "UnknownAccelerator"
	ReasonInvalidMode        Reason = "InvalidMode"
	ReasonInvalidSelector    Reason = "InvalidSelector"
	ReasonMachineUnknown     Reason = "MachineUnknown"
	ReasonUnsupported        Reason = "Unsupported"
	ReasonFeatureGateOff     Reason = "FeatureGateOff"
	ReasonDeleting           Reason = "Deleting"
)

// What a request waits for, and why it failed.
const (
	ReasonWaitingForMachine  Reason = "WaitingForMachine"
	ReasonWaitingForNode     Reason = "WaitingForNode"
	ReasonWaitingForDevices  Reason = "WaitingForDevices"
	ReasonWaitingForPods     Reason = "WaitingForPods"
	ReasonReassigning        Reason = "Reassigning"
	ReasonStockout           Reason = "Stockout"
	ReasonQuotaExceeded      Reason = "QuotaExceeded"
	ReasonConfigurationError Reason = "ConfigurationError"
	ReasonTimedOut           Reason = "TimedOut"
	ReasonNodeMismatch       Reason = "NodeMismatch"
	ReasonNodeLost           Reason = "NodeLost"
)

// Why a card gives no devices. Its events have the same reasons.
const (
	ReasonDriverNotFound    Reason = "DriverNotFound"
	ReasonDriverNotLoaded   Reason = "DriverNotLoaded"
	ReasonDriverError       Reason = "DriverError"
	ReasonNoRequest         Reason = "NoRequest"
	ReasonOtherPublisher    Reason = "OtherPublisher"
	ReasonCardInUse         Reason = "CardInUse"
	ReasonPausingMonitors   Reason = "PausingMonitors"
	ReasonRebootRequired    Reason = "RebootRequired"
	ReasonMPSFailed         Reason = "MPSFailed"
	ReasonXIDError          Reason = "XIDError"
	ReasonCardLost          Reason = "CardLost"
	ReasonCheckpointDamaged Reason = "CheckpointDamaged"
)
