package podinfo

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/guard"
)

// stuckAfter is how long past its grace period a deleted pod stops holding a node.
// Only a dead kubelet leaves it that long, and the machine would otherwise be paid for ever.
const stuckAfter = 5 * time.Minute

// StuckAt returns when a deleted pod is no workload any more.
func StuckAt(pod *corev1.Pod) time.Time { return pod.DeletionTimestamp.Add(stuckAfter) }

// claimDelay is how long a pod's claims may take to show. A quota may count one a moment before we see it.
const claimDelay = 3 * time.Second

// ClaimsDueAt returns when a new pod's claims should be there. Until then it is not told that it is held up.
func ClaimsDueAt(pod *corev1.Pod) time.Time { return pod.CreationTimestamp.Add(claimDelay) }

// IsWorkload reports whether a bound pod keeps its node from being released.
func IsWorkload(pod *corev1.Pod, now time.Time) bool {
	stuck := pod.DeletionTimestamp != nil && now.After(StuckAt(pod))
	return !Finished(pod) && !stuck && !ComesWithNode(pod)
}

// ComesWithNode reports whether a pod is a daemon or a static one.
func ComesWithNode(pod *corev1.Pod) bool { return admission.IsDaemon(pod) || admission.IsMirror(pod) }

// IsWaiting reports whether a pod needs a node.
func IsWaiting(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil && !Finished(pod) && !admission.IsDaemon(pod)
}

// Unschedulable reports whether the scheduler has tried a pod and failed.
func Unschedulable(pod *corev1.Pod) bool {
	// A selector that fails on some node's devices is reported as an error.
	said := Scheduled(pod).Reason
	return said == corev1.PodReasonUnschedulable || said == corev1.PodReasonSchedulerError
}

// VerdictOn returns what the scheduler last said of a waiting pod.
func VerdictOn(pod *corev1.Pod) guard.Verdict {
	c := Scheduled(pod)
	return guard.Verdict{Message: c.Message, Time: lo.Latest(c.LastProbeTime.Time, c.LastTransitionTime.Time), Retried: c.Reason == corev1.PodReasonSchedulerError}
}

// Scheduled returns a pod's PodScheduled condition, which may be zero.
func Scheduled(pod *corev1.Pod) corev1.PodCondition {
	c, _ := lo.Find(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	return c
}

// Name returns a pod's namespace/name.
func Name(pod *corev1.Pod) string { return pod.Namespace + "/" + pod.Name }

// Finished reports whether a pod has ended for good.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}

// Compare is the order of pods in a plan.
func Compare(a, b *corev1.Pod) int {
	// Shorter names first puts app-2 before app-10.
	switch {
	case a.Namespace != b.Namespace:
		return strings.Compare(a.Namespace, b.Namespace)
	case len(a.Name) != len(b.Name):
		return cmp.Compare(len(a.Name), len(b.Name))
	}
	return strings.Compare(a.Name, b.Name)
}

// Unprepared reports whether a bound pod still waits for its claims, as one does that the agent
// refuses. The kubelet makes a pod's sandbox, and starts its init containers, only after that.
func Unprepared(pod *corev1.Pod) bool {
	if pod.Spec.NodeName == "" || pod.Status.Phase != corev1.PodPending || len(pod.Spec.ResourceClaims) == 0 {
		return false
	}
	begun := slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReadyToStartContainers && c.Status == corev1.ConditionTrue
	}) || slices.ContainsFunc(pod.Status.InitContainerStatuses, func(s corev1.ContainerStatus) bool { return s.State.Waiting == nil || s.RestartCount > 0 })
	return !begun && !ComesWithNode(pod)
}

// Key returns a pod's namespace and name.
func Key(pod *corev1.Pod) types.NamespacedName {
	return types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}
}

// IsReady reports whether a pod's Ready condition is true.
func IsReady(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue })
}

// LandedAt returns when a bound pod was given its node.
func LandedAt(pod *corev1.Pod) time.Time {
	return lo.Latest(Scheduled(pod).LastTransitionTime.Time, pod.CreationTimestamp.Time)
}

// Reference returns what a record names a pod by.
func Reference(pod *corev1.Pod) ccv1.PodReference {
	return ccv1.PodReference{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}
}
