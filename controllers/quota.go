package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// The webhook turns nvidia.com/gpu into claims. Kubernetes charges those to a quota on
// the resource only if their DeviceClass declares its name, and the quota has no scopes.
const gpuQuota = corev1.DefaultResourceRequestsPrefix + admission.ResourceGPU

func declaresGPU(class resourcev1.DeviceClass) bool {
	return lo.FromPtr(class.Spec.ExtendedResourceName) == string(admission.ResourceGPU)
}

// convertedTo names the DeviceClasses of the claims that stand for a pod's nvidia.com/gpu.
func convertedTo(pod *corev1.Pod) (names []string) {
	if !lo.HasKey(pod.Annotations, ccv1.AnnotationOriginalResources) {
		return nil
	}
	for _, claim := range pod.Spec.ResourceClaims {
		template, ok := admission.ClaimTemplate(pod.Namespace, lo.FromPtr(claim.ResourceClaimTemplateName))
		if !ok {
			continue
		}
		for _, request := range template.Spec.Spec.Devices.Requests {
			names = append(names, lo.FromPtr(request.Exactly).DeviceClassName)
			for _, alternative := range request.FirstAvailable {
				names = append(names, alternative.DeviceClassName)
			}
		}
	}
	return lo.Uniq(lo.Compact(names))
}

// bypassed has a message for each quota on nvidia.com/gpu that claims on some DeviceClasses escape,
// unless its namespace has the quota that counts them. A claim is charged to each of its alternatives, so one suffices.
func bypassed(quotas []corev1.ResourceQuota, all []resourcev1.DeviceClass, used []string) (messages []string) {
	declared := lo.SomeBy(all, func(c resourcev1.DeviceClass) bool { return slices.Contains(used, c.Name) && declaresGPU(c) })
	instead := lo.Map(used, func(name string, _ int) string { return name + corev1.ResourceClaimsPerClass })
	scoped := func(q corev1.ResourceQuota) bool { return len(q.Spec.Scopes) > 0 || q.Spec.ScopeSelector != nil }
	replaced := lo.Keyify(lo.FilterMap(quotas, func(q corev1.ResourceQuota, _ int) (string, bool) {
		return q.Namespace, !scoped(q) && lo.SomeBy(instead, func(name string) bool { return lo.HasKey(q.Spec.Hard, corev1.ResourceName(name)) })
	}))
	for _, quota := range quotas {
		if len(used) > 0 && lo.HasKey(quota.Spec.Hard, gpuQuota) && (scoped(quota) || !declared) && !lo.HasKey(replaced, quota.Namespace) {
			messages = append(messages, fmt.Sprintf("ResourceQuota %s/%s does not count claims as %s; use a quota%s on %s",
				quota.Namespace, quota.Name, gpuQuota, lo.Ternary(scoped(quota), " without scopes", ""), strings.Join(instead, " and ")))
		}
	}
	slices.Sort(messages)
	return messages
}

// quotaWarnings returns what bypassed has to say of an admitted pod.
func (e *env) quotaWarnings(ctx context.Context, reader client.Reader, namespace string, pod *corev1.Pod) ([]string, error) {
	used := convertedTo(pod)
	if len(used) == 0 {
		return nil, nil
	}
	var quotas corev1.ResourceQuotaList
	if err := reader.List(ctx, &quotas, client.InNamespace(namespace)); err != nil || len(quotas.Items) == 0 {
		return nil, err
	}
	var deviceClasses resourcev1.DeviceClassList
	err := e.client.List(ctx, &deviceClasses, client.UnsafeDisableDeepCopy)
	return bypassed(quotas.Items, deviceClasses.Items, used), err
}

// quotaRefusals does the same for every namespace that may use a class.
func (e *env) quotaRefusals(ctx context.Context, class *ccv1.ComputeClass) ([]*simulator.Refusal, error) {
	// What the webhook would make of a GPU depends on the class's driver.
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		NodeSelector: map[string]string{ccv1.LabelClass: class.Name},
		Containers:   []corev1.Container{{Resources: corev1.ResourceRequirements{Limits: corev1.ResourceList{admission.ResourceGPU: resource.MustParse("1")}}}},
	}}
	_, err := admission.Mutate(pod, &corev1.Namespace{}, admission.WithClasses(map[string]*ccv1.ComputeClass{class.Name: class}))
	var quotas corev1.ResourceQuotaList
	var namespaces corev1.NamespaceList
	var deviceClasses resourcev1.DeviceClassList
	for _, list := range []client.ObjectList{&quotas, &namespaces, &deviceClasses} {
		err = cmp.Or(err, e.client.List(ctx, list, client.UnsafeDisableDeepCopy))
	}
	allowed := lo.Keyify(lo.FilterMap(lo.ToSlicePtr(namespaces.Items), func(n *corev1.Namespace, _ int) (string, bool) { return n.Name, simulator.Allows(class, n) }))
	messages := bypassed(lo.Filter(quotas.Items, func(q corev1.ResourceQuota, _ int) bool { return lo.HasKey(allowed, q.Namespace) }), deviceClasses.Items, convertedTo(pod))
	const named = 5
	if more := len(messages) - named; more > 0 {
		messages = append(messages[:named], fmt.Sprintf("Likewise %d more", more))
	}
	return lo.Map(messages, func(message string, _ int) *simulator.Refusal {
		return &simulator.Refusal{Reason: ccv1.ReasonQuotaBypassed, Message: message}
	}), err
}

// quotaEventReconciler repeats the webhook's warning as an event, since nobody reads that of a pod which a controller made.
type quotaEventReconciler struct{ *env }

func (r quotaEventReconciler) register(mgr ctrl.Manager) error {
	converted := predicate.NewPredicateFuncs(func(pod client.Object) bool { return lo.HasKey(pod.GetAnnotations(), ccv1.AnnotationOriginalResources) })
	return ctrl.NewControllerManagedBy(mgr).Named("quotaevent").
		For(&corev1.Pod{}, builder.WithPredicates(converted, predicate.Funcs{UpdateFunc: func(event.UpdateEvent) bool { return false }})).
		Complete(r)
}

func (r quotaEventReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	if err := r.client.Get(ctx, key.NamespacedName, pod); err != nil || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	warnings, err := r.quotaWarnings(ctx, r.client, pod.Namespace, pod)
	if err == nil && len(warnings) > 0 {
		r.event(pod, corev1.EventTypeWarning, ccv1.ReasonQuotaBypassed, "Admit", strings.Join(warnings, ". "))
	}
	return ctrl.Result{}, err
}

// deviceClassReconciler has our DeviceClass declare nvidia.com/gpu. The chart cannot: Kubernetes gives the name
// to the newest class that declares it, so ours would take the pods of another driver.
type deviceClassReconciler struct{ *env }

func (r deviceClassReconciler) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("deviceclass").
		Watches(&resourcev1.DeviceClass{}, enqueue(func(context.Context, client.Object) ([]string, error) { return []string{ccv1.DriverName}, nil })).
		Complete(r)
}

func (r deviceClassReconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	var all resourcev1.DeviceClassList
	if err := r.client.List(ctx, &all); err != nil {
		return ctrl.Result{}, err
	}
	ours, others := lo.FilterReject(all.Items, func(c resourcev1.DeviceClass, _ int) bool { return c.Name == ccv1.DriverName })
	// Another name is an administrator's choice.
	if len(ours) == 0 || ours[0].Spec.ExtendedResourceName != nil && !declaresGPU(ours[0]) {
		return ctrl.Result{}, nil
	}
	class := ours[0].DeepCopy()
	class.Spec.ExtendedResourceName = lo.Ternary(r.CountGPUQuota && !slices.ContainsFunc(others, declaresGPU), new(string(admission.ResourceGPU)), nil)
	// Without DRAExtendedResource the API server drops the field, and a feature gate sends no event.
	return r.result(r.clock.Now().Add(probeInterval), r.patch(ctx, &ours[0], class))
}
