package diagnose

import (
	"slices"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// advice is the fix for each reason, where the facts at hand allow no more exact one.
var advice = map[ccv1.Reason]string{
	ccv1.ReasonNoClass:               "Set nodeSelector computeclass.dev/class to a class that suits the pod, or free room on the nodes without one.",
	ccv1.ReasonClassNotFound:         "Create the ComputeClass, or correct the name under computeclass.dev/class.",
	ccv1.ReasonNamespaceNotAllowed:   "Use another class, or have the class's owner widen its spec.namespaceSelector.",
	ccv1.ReasonSchedulingGated:       "Wait for whatever set the gate to lift it.",
	ccv1.ReasonClaimNotFound:         "Create the claim or template, or correct its name in the pod's resourceClaims.",
	ccv1.ReasonClaimUnavailable:      "Give the pod a claim of its own through resourceClaimTemplateName, or end the pods that hold this one.",
	ccv1.ReasonDeviceClassNotFound:   "Set the claim's deviceClassName to " + ccv1.DriverName + ". If that is the one missing, install computeclass again. " + recreateClaim,
	ccv1.ReasonVolumeNotFound:        "Create the PersistentVolumeClaim or its volume, or correct claimName in the pod's volumes.",
	ccv1.ReasonVolumeNotBound:        "See the events of the PersistentVolumeClaim. A StorageClass with volumeBindingMode: WaitForFirstConsumer binds once the node is known.",
	ccv1.ReasonVolumeZoneConflict:    "Add a pool in the volume's zone, and give new volumes a StorageClass with volumeBindingMode: WaitForFirstConsumer.",
	ccv1.ReasonVolumeNodeConflict:    "The volume is a disk of that node. Free room there or, if its data may be lost, delete the PersistentVolumeClaim and the pod so that both are made anew.",
	ccv1.ReasonVolumeInUse:           "Give each pod a volume of its own, as a StatefulSet does, or use one that is ReadWriteMany. A Deployment of one replica needs strategy.type: Recreate.",
	ccv1.ReasonVolumeLimitReached:    "Give the pod fewer volumes, or add a priority with machines that attach more.",
	ccv1.ReasonSchedulerRefused:      "Mend what the message names, in the pod or on the nodes. A pod that asks for something else gets a node at once.",
	ccv1.ReasonNoMatchingPool:        "Create a ComputePool that passes the priority's filters, or loosen those.",
	ccv1.ReasonNamespaceConflict:     "The shared card serves another namespace. Make the pod again, so that the webhook steers it to a node of its own, or set allowCrossNamespaceSharing on the class.",
	ccv1.ReasonSelectorConflict:      "Remove that rule from the pod's node affinity or nodeSelector, or declare the label in the pool's machine.labels.",
	ccv1.ReasonTaintNotTolerated:     "Add a toleration to the pod, or remove the taint.",
	ccv1.ReasonInsufficientResources: "Lower the pod's requests, or add a priority with larger machines.",
	ccv1.ReasonHostPortConflict:      "Change or remove the pod's hostPort.",
	ccv1.ReasonSelectorError:         "Correct the claim's CEL selector. " + recreateClaim,
	ccv1.ReasonNoMatchingDevice:      "Change the claim, or the cards and modes of the class's priorities.",
	ccv1.ReasonNotEnoughDevices:      "Ask for fewer devices in one pod, or loosen the claim's constraints.",
	ccv1.ReasonSearchTimedOut:        "List the claim's largest request first, or split the claim. " + recreateClaim,
	ccv1.ReasonPodAffinityConflict:   "Make the pod's podAffinity or podAntiAffinity preferred, or add a pool in another domain.",
	ccv1.ReasonTopologySpread:        "Give the class a pool for each zone, or set whenUnsatisfiable: ScheduleAnyway in the pod's topologySpreadConstraints.",
	ccv1.ReasonLimitReached:          "Raise the limit, give each pool an hourlyPrice if the class limits the price, or wait for other pods to end.",
	ccv1.ReasonNamespaceLimitReached: "Wait for other pods of the namespace to end, or have the class's owner raise its entry in namespaceLimits.",
	ccv1.ReasonPoolUnavailable:       "Mend what the pool's Ready condition names.",
	ccv1.ReasonGangIncomplete:        "See why the gang's other pods are not made, or what holds them. If no more are to come, lower its minimum.",
	ccv1.ReasonGangDoesNotFit:        "Give the class a pool of one zone that can hold all of the gang, or let the gang span zones with the annotation " + ccv1.AnnotationGangTopology + ".",
	ccv1.ReasonWaitingForGang:        "Wait. If one of the gang's nodes does not come, the others are given back, and the next zone or priority is tried.",
	ccv1.ReasonPaused:                "Set spec.paused to false on the class or the pool.",

	ccv1.ReasonUnknownAccelerator: "Correct accelerator.type in the class or the pool, or describe the card in the pool's machine.accelerator.model.",
	ccv1.ReasonInvalidMode:        "Give the priority a mig profile or layout that the card has.",
	ccv1.ReasonInvalidSelector:    "Correct the class's poolSelector or namespaceSelector.",
	ccv1.ReasonMachineUnknown:     "Set what the message names in the pool: cpu and memory in machine.allocatable, or machine.resourceSlices.",
	ccv1.ReasonInvalidTemplate:    "Correct the pool's machine.resourceSlices, or write them with computeclass template --from-node.",
	ccv1.ReasonUnsupported:        "Change the field to one of the valid choices.",
	ccv1.ReasonFeatureGateOff:     "Turn the feature gate on in the control plane, or use a mode that needs none: mig.profile, mig.layout, or sharing with maxClients.",
	ccv1.ReasonDeleting:           "What is being deleted cannot be kept. Wait until it is gone, and create it again if it is needed.",

	ccv1.ReasonStockout:           "Against stockouts, give the class more zones, capacity types or cards.",
	ccv1.ReasonQuotaExceeded:      "Have the cloud raise the quota that it names.",
	ccv1.ReasonConfigurationError: "It will fail again until what the cloud names is mended, such as its rights, addresses or reservation.",
	ccv1.ReasonTimedOut:           "If its nodes are only slow, raise the priority's provisioningTimeout; otherwise mend what the last one waited for.",
	ccv1.ReasonOrderRejected:      "Have the admission policy, webhook or role that is named allow the NodeRequest.",
	ccv1.ReasonNodeMismatch:       "Make the pool's machine and zones say what its nodes really are.",
	ccv1.ReasonDevicesDiffer:      "Make the class and the claim suit what the nodes have, or mend the nodes' driver and then have the pool forget them. An edit of its spec.machine does that too.",
	ccv1.ReasonNodeLost:           "See why the machine went away. Spot machines go at short notice, whatever the PodDisruptionBudgets say; a pod that has a controller is made again.",

	ccv1.ReasonDriverNotFound:  "Install the NVIDIA driver in the machine's image, or by a DaemonSet that tolerates our taints.",
	ccv1.ReasonDriverNotLoaded: "Wait for the NVIDIA driver's installer, and read its log if the kernel module does not come.",
	ccv1.ReasonOtherPublisher:  "Keep NVIDIA's device plugin and DRA driver off the class's nodes.",
	ccv1.ReasonCardInUse:       "End the processes that use the card, so that its mode can change.",
	ccv1.ReasonRebootRequired:  "Reboot the node, unless its request says that the agent is to. Turning MIG on in the machine's image saves that wait.",
	ccv1.ReasonFabricNotReady:  "Wait for NVIDIA's fabric manager. If this lasts, see that it runs on the node and has the driver's version, and read its log.",

	ccv1.ReasonFitsNow:             "Nothing to do yet: the scheduler is about to place it. If it goes on refusing, ask again in a minute.",
	ccv1.ReasonWaitingForLabels:    "Wait. If the label has not come 2 minutes after the node was ready, the pool learns that, and the next priority is tried.",
	ccv1.ReasonOpeningNode:         "Wait: that takes about a second. If it lasts, read the log of the node's agent.",
	ccv1.ReasonScaleUpPending:      "Nothing to do: the node is ordered once the scheduler has failed to place the pod.",
	ccv1.ReasonNodeStarting:        "Wait. If the node is not ready in time, it is released and the next priority is tried.",
	ccv1.ReasonMakingRoom:          "Wait for those pods to end. That takes up to their terminationGracePeriodSeconds.",
	ccv1.ReasonControllerDown:      "Start computeclass-controller in namespace " + SystemNamespace + ", or read its log. Until it runs, no node is bought or released, and no pod with a class can be made.",
	ccv1.ReasonAutoscalerDown:      "Start cluster-autoscaler with its feed, or run the controller with --decider=Builtin.",
	ccv1.ReasonCreateRefused:       "Change the workload as the message asks. Kubernetes then tries again.",
	ccv1.ReasonSuspended:           "Set spec.suspend to false.",
	ccv1.ReasonNoPods:              "Scale it up, or wait for its next run. If it wants pods and gets none, see whether kube-controller-manager runs.",
	ccv1.ReasonPrepareFailed:       "Read the log of the DRA driver on that node. The kubelet tries again; a pod that is made again may get another device.",
	ccv1.ReasonVolumeNotMounted:    "Mend the volume. If only some of the class's machine types can attach its kind of disk, keep the others out of the priorities.",
	ccv1.ReasonContainerNotStarted: "The pod has its node, so no other would help. See its events and logs; if the class mixes CPU architectures, the image needs each of them.",
	ccv1.ReasonUnschedulable:       "Mend what the scheduler names.",
	ccv1.ReasonWebhookMissed:       "Make the pod again. If the new one is no different, the MutatingWebhookConfiguration computeclass is missing.",
	ccv1.ReasonDaemonSetKeptOff:    "Let what installs the GPU driver tolerate our taints. If an operator owns the DaemonSet, set the tolerations there.",
	ccv1.ReasonCPULimitLow:         "Remove the container's resources.limits.cpu, or raise it." + addsNoNode,
	ccv1.ReasonRunning:             "Nothing to do.",
	ccv1.ReasonEnded:               "It waits for no node. If it was disrupted, more replicas or a priority other than Spot would soften that.",

	ccv1.ReasonNodeBusy:          "It goes once its pods have ended and scaleDown.after has passed. To hasten that, delete its NodeRequest and drain it, or have half-empty nodes emptied by the class's scaleDown.utilizationThreshold.",
	ccv1.ReasonNodeIdle:          "Nothing to do. To release idle nodes sooner, lower the class's scaleDown.after.",
	ccv1.ReasonKeptByMinNodes:    "Lower minNodes on the class or on its priority.",
	ccv1.ReasonKeptAsSpare:       "Lower the pods of the class's spare, or give it windows.",
	ccv1.ReasonWaitingForTurn:    "Find out why several nodes have failed at once. To release them sooner, raise the class's disruption.budgets for Repair.",
	ccv1.ReasonNodeCordoned:      "Uncordon it to have it used or released as usual, or delete its NodeRequest to release it now.",
	ccv1.ReasonScaleDownDisabled: "Remove the annotation to have it released.",
	ccv1.ReasonNodeNotManaged:    "Remove it by the means that made it.",
	ccv1.ReasonWaitingForPods:    "It is cordoned, and goes once its pods have ended. To hasten that, drain it.",
}

// adviceFor also has an answer for reasons that are newer than this program.
func adviceFor(reason ccv1.Reason) string {
	if text, ok := advice[reason]; ok {
		return text
	}
	return "Mend what the message names. kubectl describe shows more, on the pod and on its node's NodeRequest and PhysicalGPUs."
}

// severity is how much a reason needs someone's hand.
type severity int

const (
	fine severity = iota
	underway
	stuck
)

func (s severity) String() string { return [...]string{"fine", "underway", "stuck"}[s] }

func severityOf(reason ccv1.Reason) severity {
	switch {
	case slices.Contains([]ccv1.Reason{
		ccv1.ReasonAvailable, ccv1.ReasonRunning, ccv1.ReasonFitsNow, ccv1.ReasonCPUUse, ccv1.ReasonEnded, ccv1.ReasonNodeBusy, ccv1.ReasonNodeNotManaged,
	}, reason):
		return fine
	case slices.Contains([]ccv1.Reason{
		ccv1.ReasonScaleUpPending, ccv1.ReasonNodeStarting, ccv1.ReasonWaitingForMachine, ccv1.ReasonWaitingForNode, ccv1.ReasonWaitingForDevices,
		ccv1.ReasonWaitingForLabels, ccv1.ReasonWaitingForPods, ccv1.ReasonNodeIdle, ccv1.ReasonKeptByMinNodes, ccv1.ReasonOnLowerPriority, ccv1.ReasonDevicesHeld, ccv1.ReasonCPULimitLow,
		ccv1.ReasonWaitingForGang, ccv1.ReasonOpeningNode, ccv1.ReasonMakingRoom, ccv1.ReasonKeptAsSpare, ccv1.ReasonUnderused, ccv1.ReasonDrifted, ccv1.ReasonExpired, ccv1.ReasonNoSaving,
	}, reason):
		return underway
	}
	return stuck
}
