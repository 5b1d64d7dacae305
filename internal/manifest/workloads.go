package manifest

import (
	"slices"
	"strings"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// workload is an object that makes pods.
type workload struct {
	client.Object
	template corev1.PodTemplateSpec
	// replicas is how many pods it wants now, and countField the field that says so.
	replicas   int32
	countField string
	// selector is nil for Jobs, whose pods are known by their owner.
	selector *metav1.LabelSelector
	path     *field.Path
}

func workloadOf(object client.Object) (workload, bool) {
	scaled := func(template corev1.PodTemplateSpec, replicas *int32, selector *metav1.LabelSelector) (workload, bool) {
		return workload{object, template, lo.FromPtrOr(replicas, 1), "replicas", lo.CoalesceOrEmpty(selector, &metav1.LabelSelector{}), specPath}, true
	}
	switch o := object.(type) {
	case *appsv1.Deployment:
		return scaled(o.Spec.Template, o.Spec.Replicas, o.Spec.Selector)
	case *appsv1.ReplicaSet:
		return scaled(o.Spec.Template, o.Spec.Replicas, o.Spec.Selector)
	case *appsv1.StatefulSet:
		return scaled(o.Spec.Template, o.Spec.Replicas, o.Spec.Selector)
	case *appsv1.DaemonSet:
		// The planner puts its pods on each node.
		return scaled(o.Spec.Template, new(int32(0)), o.Spec.Selector)
	case *corev1.ReplicationController:
		template := lo.FromPtr(o.Spec.Template)
		return scaled(template, o.Spec.Replicas, &metav1.LabelSelector{MatchLabels: lo.CoalesceMapOrEmpty(o.Spec.Selector, template.Labels)})
	case *batchv1.Job:
		return jobWorkload(o, o.Spec, o.Status, specPath), true
	case *batchv1.CronJob:
		// A CronJob that a cluster holds has Jobs of its own; a new one counts as one run.
		w := jobWorkload(o, o.Spec.JobTemplate.Spec, batchv1.JobStatus{}, specPath.Child("jobTemplate", "spec"))
		if lo.FromPtr(o.Spec.Suspend) || stored(o) {
			w.replicas = 0
		}
		return w, true
	}
	return workload{}, false
}

func jobWorkload(object client.Object, spec batchv1.JobSpec, status batchv1.JobStatus, path *field.Path) workload {
	w := workload{Object: object, template: spec.Template, replicas: lo.FromPtrOr(spec.Parallelism, 1), countField: "parallelism", path: path}
	w.template.Labels = lo.Assign(map[string]string{batchv1.JobNameLabel: object.GetName(), "job-name": object.GetName()}, w.template.Labels)
	if spec.Completions != nil {
		w.replicas = min(w.replicas, max(*spec.Completions-status.Succeeded, 0))
	}
	ended := slices.ContainsFunc(status.Conditions, func(c batchv1.JobCondition) bool {
		return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
	})
	// A work queue starts no pod after the first success.
	if ended || lo.FromPtr(spec.Suspend) || spec.Completions == nil && status.Succeeded > 0 {
		w.replicas = 0
	}
	return w
}

// stored reports whether an object was read back from a cluster.
func stored(object client.Object) bool {
	return object.GetUID() != "" && !object.GetCreationTimestamp().Time.IsZero()
}

func kindOf(object client.Object) string { return object.GetObjectKind().GroupVersionKind().Kind }

func (w workload) validate() field.ErrorList {
	problems := validatePod(&w.template.Spec, w.path.Child("template", "spec"))
	if w.replicas < 0 {
		problems = append(problems, field.Invalid(w.path.Child(w.countField), w.replicas, "must not be negative"))
	}
	if w.selector == nil {
		return problems
	}
	switch selector, err := metav1.LabelSelectorAsSelector(w.selector); {
	case err != nil:
		problems = append(problems, field.Invalid(w.path.Child("selector"), field.OmitValueType{}, err.Error()))
	case selector.Empty():
		problems = append(problems, field.Required(w.path.Child("selector"), ""))
	case !selector.Matches(labels.Set(w.template.Labels)):
		problems = append(problems, field.Invalid(w.path.Child("selector"), selector.String(), "does not match the template's labels"))
	}
	return problems
}

// owns reports whether a pod in the files is one of the workload's replicas.
func (w workload) owns(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || pod.DeletionTimestamp != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return false
	}
	// A dump may leave out the ReplicaSet, whose name is the Deployment's and a hash.
	if kindOf(w) == "Deployment" {
		return owner.Kind == "ReplicaSet" && owner.Name[:max(strings.LastIndex(owner.Name, "-"), 0)] == w.GetName()
	}
	return owner.Kind == kindOf(w) && owner.Name == w.GetName()
}
