package admission

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
)

// CountInWorkload makes the copy of a pod's spec in a Kueue Workload ask for what the pod did before
// Mutate, as a Job's template does. Kueue takes other containers for another pod, so the amounts go into the overhead.
func CountInWorkload(spec *corev1.PodSpec) {
	claimed := Claimed(spec)
	if len(claimed) == 0 {
		return
	}
	spec.Overhead = quota.Add(spec.Overhead, claimed)
	// Where Kueue counts claims, it would count these twice, or refuse their selectors.
	spec.ResourceClaims = slices.DeleteFunc(spec.ResourceClaims, func(claim corev1.PodResourceClaim) bool {
		_, ours := parseTemplate(claim)
		return ours
	})
}
