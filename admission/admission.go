// Package admission holds what is done to a pod on its way in, as pure functions
// that the webhook and the CLI share.
package admission

import (
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// exempt are the namespaces for which the webhook is not called.
var exempt = []string{metav1.NamespaceSystem, "computeclass-system"}

// Mutate prepares a new pod for its class, and leaves a pod without one untouched.
// Of the class it reads only the driver, so the result stays right when the rest is
// edited later. Calling it again changes nothing, as webhooks may be reinvoked.
func Mutate(pod *corev1.Pod, namespace *corev1.Namespace, options ...Option) (warnings []string, err error) {
	if IsMirror(pod) || slices.Contains(exempt, namespace.Name) {
		return nil, nil
	}
	s := &settings{}
	for _, option := range options {
		option(s)
	}
	// A DaemonSet's controller has chosen the node by the key as it is written.
	if s.gkeSelector && !IsDaemon(pod) {
		if err := renameGKESelector(pod); err != nil {
			return nil, err
		}
	}
	if err := selectClass(pod, namespace); err != nil {
		return nil, err
	}
	classes := Classes(pod)
	if len(classes) == 0 {
		return nil, nil
	}
	if label := pod.Labels[ccv1.LabelClass]; label != "" && !slices.Contains(classes, label) {
		warnings = append(warnings, fmt.Sprintf("the label %s=%s is ignored, because the pod selects %s", ccv1.LabelClass, label, strings.Join(classes, " or ")))
	}
	for _, class := range classes {
		tolerate(pod, corev1.Toleration{Key: ccv1.LabelClass, Operator: corev1.TolerationOpEqual, Value: class, Effect: corev1.TaintEffectNoSchedule})
	}
	// A DaemonSet's pod is made for one node, whoever its tenant is.
	if !IsDaemon(pod) {
		requireTenancy(pod, namespace.Name)
	}
	// Only the scheduler allocates claims, and a bound pod never meets it.
	if pod.Spec.NodeName != "" {
		return warnings, nil
	}
	more, err := prepareGPUs(pod, classes, s)
	return append(warnings, more...), err
}

// Classes returns the classes that a pod selects: one by nodeSelector, or those that
// its required node affinity lists, in that order.
func Classes(pod *corev1.Pod) []string { return classesBy(pod, ccv1.LabelClass) }

func classesBy(pod *corev1.Pod, key string) []string {
	if class := pod.Spec.NodeSelector[key]; class != "" {
		return []string{class}
	}
	var classes []string
	for _, term := range requiredTerms(pod) {
		for _, requirement := range term.MatchExpressions {
			if requirement.Key == key && requirement.Operator == corev1.NodeSelectorOpIn {
				classes = append(classes, requirement.Values...)
			}
		}
	}
	return lo.Uniq(lo.Compact(classes))
}

// IsDaemon reports whether a DaemonSet controls the pod.
func IsDaemon(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// IsMirror reports whether the pod stands for a kubelet's static pod.
func IsMirror(pod *corev1.Pod) bool {
	_, ok := pod.Annotations[corev1.MirrorPodAnnotationKey]
	return ok
}

// selectClass turns the pod's label, or else the namespace's default, into a selector.
func selectClass(pod *corev1.Pod, namespace *corev1.Namespace) error {
	if speaksOfClass(pod) || pod.Spec.NodeName != "" {
		return nil
	}
	class := pod.Labels[ccv1.LabelClass]
	if class == "" && !IsDaemon(pod) {
		class = namespace.Labels[ccv1.LabelDefaultClass]
	}
	if class == "" {
		return nil
	}
	if problems := validation.IsValidLabelValue(class); len(problems) > 0 {
		return fmt.Errorf("class name %q: %s", class, problems[0])
	}
	pod.Spec.NodeSelector = lo.Assign(pod.Spec.NodeSelector, map[string]string{ccv1.LabelClass: class})
	return nil
}

// speaksOfClass includes requirements such as DoesNotExist, by which a pod opts out
// of its namespace's default.
func speaksOfClass(pod *corev1.Pod) bool {
	return lo.HasKey(pod.Spec.NodeSelector, ccv1.LabelClass) || slices.ContainsFunc(requiredTerms(pod), func(term corev1.NodeSelectorTerm) bool {
		return slices.ContainsFunc(term.MatchExpressions, func(r corev1.NodeSelectorRequirement) bool { return r.Key == ccv1.LabelClass })
	})
}

func requiredTerms(pod *corev1.Pod) []corev1.NodeSelectorTerm {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil && a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil {
		return a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	}
	return nil
}

func tolerate(pod *corev1.Pod, toleration corev1.Toleration) {
	if !slices.ContainsFunc(pod.Spec.Tolerations, func(t corev1.Toleration) bool { return t.MatchToleration(&toleration) }) {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
	}
}

// requireTenancy adds "no tenant, or my namespace" to the pod's node affinity. Terms
// are alternatives and their requirements all hold, so each term becomes two.
func requireTenancy(pod *corev1.Pod, namespace string) {
	choices := []corev1.NodeSelectorRequirement{
		{Key: ccv1.LabelTenant, Operator: corev1.NodeSelectorOpDoesNotExist},
		{Key: ccv1.LabelTenant, Operator: corev1.NodeSelectorOpIn, Values: []string{namespace}},
	}
	isChoice := func(r corev1.NodeSelectorRequirement) bool {
		return equality.Semantic.DeepEqual(r, choices[0]) || equality.Semantic.DeepEqual(r, choices[1])
	}
	var terms []corev1.NodeSelectorTerm
	for _, term := range requiredTerms(pod) {
		// An empty term matches no node, and must not come to match some.
		if len(term.MatchExpressions)+len(term.MatchFields) == 0 || slices.ContainsFunc(term.MatchExpressions, isChoice) {
			terms = append(terms, term)
			continue
		}
		for _, choice := range choices {
			extended := term.DeepCopy()
			extended.MatchExpressions = append(extended.MatchExpressions, choice)
			terms = append(terms, *extended)
		}
	}
	if len(terms) == 0 {
		for _, choice := range choices {
			terms = append(terms, corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{choice}})
		}
	}
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &corev1.Affinity{}
	}
	if pod.Spec.Affinity.NodeAffinity == nil {
		pod.Spec.Affinity.NodeAffinity = &corev1.NodeAffinity{}
	}
	pod.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution = &corev1.NodeSelector{NodeSelectorTerms: terms}
}
