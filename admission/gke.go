package admission

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// GKESelector is the key by which GKE's pods name a class.
const GKESelector = "cloud.google.com/compute-class"

// renameGKESelector replaces GKE's key with ours. Adding ours beside it would not do:
// the scheduler would still look for GKE's on the node.
func renameGKESelector(pod *corev1.Pod) error {
	if class, ok := pod.Spec.NodeSelector[GKESelector]; ok {
		if ours, both := pod.Spec.NodeSelector[ccv1.LabelClass]; both && ours != class {
			return fmt.Errorf("nodeSelector names two classes: %s=%s and %s=%s", GKESelector, class, ccv1.LabelClass, ours)
		}
		delete(pod.Spec.NodeSelector, GKESelector)
		pod.Spec.NodeSelector[ccv1.LabelClass] = class
	}
	for _, term := range requiredTerms(pod) {
		for i := range term.MatchExpressions {
			renameGKEKey(&term.MatchExpressions[i].Key)
		}
	}
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		for _, term := range a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			for i := range term.Preference.MatchExpressions {
				renameGKEKey(&term.Preference.MatchExpressions[i].Key)
			}
		}
	}
	return nil
}

func renameGKEKey(key *string) {
	if *key == GKESelector {
		*key = ccv1.LabelClass
	}
}

// SelectsOnGKE reports whether a pod needs a node that has GKE's class label.
func SelectsOnGKE(pod *corev1.Pod) bool {
	return len(classesBy(pod, GKESelector)) > 0
}
