package static

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/backend/internal/facts"
)

// loan is the value of AnnotationBorrowed. It is written in the same patch as the changes
// that it undoes, so no crash parts them. It holds only what we changed: what others do
// to the node meanwhile is theirs to keep.
type loan struct {
	Pool string `json:"pool"`
	// Labels are as they were. Null stands for one that the node did not have.
	Labels map[string]*string `json:"labels,omitempty"`
	// Added are the taints that we put on, and Replaced those that we took off or overwrote.
	Added    []corev1.Taint `json:"added,omitempty"`
	Replaced []corev1.Taint `json:"replaced,omitempty"`
}

func loanOf(node *corev1.Node) (loan, error) {
	var l loan
	if err := json.Unmarshal([]byte(node.Annotations[ccv1.AnnotationBorrowed]), &l); err != nil {
		return l, fmt.Errorf("the annotation %s of node %s is damaged: %w", ccv1.AnnotationBorrowed, node.Name, err)
	}
	return l, nil
}

func (l loan) writeTo(node *corev1.Node) {
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, ccv1.AnnotationBorrowed, string(lo.Must(json.Marshal(l))))
}

// borrow closes a node to new pods, and changes nothing that running ones need.
func borrow(node *corev1.Node, pool string) {
	l := loan{Pool: pool, Labels: lo.MapValues(lo.PickByKeys(node.Labels, orderLabels), func(value, _ string) *string { return &value })}
	if i := slices.IndexFunc(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == ccv1.TaintStartup }); i >= 0 {
		l.Replaced = []corev1.Taint{node.Spec.Taints[i]}
	} else {
		node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: ccv1.TaintStartup, Effect: corev1.TaintEffectNoSchedule})
	}
	l.writeTo(node)
}

// Remember notes on a changed node how to undo the change, if the node is borrowed. Our
// own labels and taints need no note, since all of them go when it is handed back.
func Remember(before, after *corev1.Node) error {
	if !ccv1.IsBorrowed(after) {
		return nil
	}
	l, err := loanOf(after)
	if err != nil {
		return err
	}
	for key, value := range after.Labels {
		if old, had := before.Labels[key]; (!had || old != value) && !facts.IsOurs(key) && !lo.HasKey(l.Labels, key) {
			l.Labels = lo.Assign(l.Labels, map[string]*string{key: lo.Ternary(had, &old, nil)})
		}
	}
	for _, taint := range after.Spec.Taints {
		old, had := lo.Find(before.Spec.Taints, matching(taint))
		if had && old.Value == taint.Value || facts.IsOurs(taint.Key) || slices.ContainsFunc(l.Added, matching(taint)) {
			continue
		}
		if l.Added = append(l.Added, taint); had {
			l.Replaced = append(l.Replaced, old)
		}
	}
	l.writeTo(after)
	return nil
}

func (l loan) restore(node *corev1.Node) {
	maps.DeleteFunc(node.Labels, func(key, _ string) bool { return slices.Contains(orderLabels, key) })
	for key, value := range l.Labels {
		if delete(node.Labels, key); value != nil {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, *value)
		}
	}
	node.Spec.Taints = slices.DeleteFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return (facts.IsOurs(t.Key) || slices.ContainsFunc(l.Added, matching(t))) && !slices.ContainsFunc(l.Replaced, matching(t))
	})
	for _, taint := range l.Replaced {
		if i := slices.IndexFunc(node.Spec.Taints, matching(taint)); i >= 0 {
			node.Spec.Taints[i] = taint
		} else {
			node.Spec.Taints = append(node.Spec.Taints, taint)
		}
	}
	delete(node.Annotations, ccv1.AnnotationBorrowed)
}

// orderLabels are those that a request puts on its node.
var orderLabels = []string{
	ccv1.LabelClass, ccv1.LabelPool, ccv1.LabelPriority, ccv1.LabelCapacityType, ccv1.LabelAccelerator, ccv1.LabelTenant,
	ccv1.LabelDriver, ccv1.LabelDevicePluginGPU,
}

func matching(taint corev1.Taint) func(corev1.Taint) bool {
	return func(t corev1.Taint) bool { return t.MatchTaint(&taint) }
}
