package v1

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
	ReasonVolumeNodeConflict    Reason = "VolumeNodeConflict"
	ReasonVolumeInUse           Reason = "VolumeInUse"
	ReasonVolumeLimitReached    Reason = "VolumeLimitReached"
	ReasonResourceQuotaExceeded Reason = "ResourceQuotaExceeded"
	ReasonNamespaceLimitReached Reason = "NamespaceLimitReached"
	ReasonSchedulerRefused      Reason = "SchedulerRefused"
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
	ReasonOrderRejected      Reason = "OrderRejected"
	ReasonCalledOff          Reason = "CalledOff"
)

// Why ConditionUsable is false. It may also be ReasonCardLost.
const (
	ReasonNodeCordoned Reason = "NodeCordoned"
	ReasonNodeNotReady Reason = "NodeNotReady"
	ReasonNodeTainted  Reason = "NodeTainted"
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
	ReasonFabricNotReady    Reason = "FabricNotReady"
	ReasonMPSFailed         Reason = "MPSFailed"
	ReasonXIDError          Reason = "XIDError"
	ReasonCardLost          Reason = "CardLost"
	ReasonCheckpointDamaged Reason = "CheckpointDamaged"
)

// Why a pool's BackendReady, SoleAutoscaler or TaintsTolerated is not true, and what requests make of it.
const (
	ReasonBackendError    Reason = "BackendError"
	ReasonGroupNotFound   Reason = "GroupNotFound"
	ReasonGroupNotEmpty   Reason = "GroupNotEmpty"
	ReasonGroupTaken      Reason = "GroupTaken"
	ReasonOtherAutoscaler Reason = "OtherAutoscaler"
	ReasonWaitingForPool  Reason = "WaitingForPool"
	ReasonPoolChanged     Reason = "PoolChanged"
)

// ReasonObserveOnly is that of the condition ObserveOnly, which pods' events have too.
const ReasonObserveOnly Reason = "ObserveOnly"

// The reasons of ConditionMigrating. It may also have one for which a pod cannot be placed.
const (
	// ReasonReplacing and ReasonEvicting are the two stages of a move.
	ReasonReplacing Reason = "Replacing"
	ReasonEvicting  Reason = "Evicting"

	ReasonNothingToMove    Reason = "NothingToMove"
	ReasonTooNew           Reason = "TooNew"
	ReasonWaitingForTurn   Reason = "WaitingForTurn"
	ReasonNotEvictable     Reason = "NotEvictable"
	ReasonDisruptionBudget Reason = "DisruptionBudget"
	ReasonMinNodes         Reason = "MinNodes"
	ReasonNoSaving         Reason = "NoSaving"
)

// Why a node's pods should move, besides a better priority and the reasons of a fault.
const (
	ReasonUnderused Reason = "Underused"
	ReasonCardsIdle Reason = "CardsIdle"
	ReasonDrifted   Reason = "Drifted"
	ReasonExpired   Reason = "Expired"
)

// The reasons of making room for a pod.
const (
	// ReasonMakingRoom is that of the pod that waits, and ReasonPreempted that of a victim which has no other place.
	ReasonMakingRoom Reason = "MakingRoom"
	ReasonPreempted  Reason = "Preempted"
)

// ReasonInvalidWindow is a time zone that is not known.
const ReasonInvalidWindow Reason = "InvalidWindow"

const (
	// ReasonDevicesDiffer is why ConditionDevicesAsPredicted is false.
	ReasonDevicesDiffer Reason = "DevicesDiffer"
	// ReasonInvalidTemplate says that a pool's resourceSlices could not be published as they are.
	ReasonInvalidTemplate Reason = "InvalidTemplate"
	// ReasonWrongDriver says that a pod asks for the devices of another driver than its class has.
	ReasonWrongDriver Reason = "WrongDriver"
)
