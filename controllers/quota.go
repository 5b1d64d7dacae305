package controllers

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/simulator"
)

// quotaRecheck is how soon a gated pod gets room that no event announces, as that of a pod which is stuck in its deletion.
const quotaRecheck = time.Minute

// quotaReconciler lifts the quota gate, for one namespace at a time. Its reads show its own writes, so it passes no quota.
type quotaReconciler struct{ *env }

func (r quotaReconciler) register(mgr ctrl.Manager) error {
	ifGated := enqueue(func(ctx context.Context, object client.Object) ([]string, error) {
		var gated corev1.PodList
		err := r.client.List(ctx, &gated, client.MatchingFields{byGatedIn: object.GetNamespace()}, client.Limit(1),
			client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
		return lo.Map(gated.Items, func(pod corev1.Pod, _ int) string { return pod.Namespace }), err
	})
	return ctrl.NewControllerManagedBy(mgr).Named("quota").
		WithOptions(controller.Options{RateLimiter: promptRetries()}).
		Watches(&corev1.Pod{}, ifGated).
		Watches(&corev1.ResourceQuota{}, ifGated).
		Watches(&resourcev1.ResourceClaim{}, ifGated).
		Complete(r)
}

// gatedIn is the namespace of a pod that has the gate.
func gatedIn(pod *corev1.Pod) string {
	if admission.AwaitsQuota(pod) && pod.DeletionTimestamp == nil {
		return pod.Namespace
	}
	return ""
}

func (r quotaReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	snapshot := &simulator.Snapshot{}
	// The quotas are read live, as the webhook has read them.
	if err := cmp.Or(
		read(ctx, r.live, snapshot, &corev1.ResourceQuotaList{}, client.InNamespace(key.Name)),
		read(ctx, r.client, snapshot, &resourcev1.DeviceClassList{}),
		r.readUsage(ctx, snapshot, key.Name),
	); err != nil {
		return ctrl.Result{}, err
	}
	passed, held := r.passQuota(snapshot, key.Name)
	for _, pod := range passed {
		lifted := pod.DeepCopy()
		lifted.Spec.SchedulingGates = lo.Without(lifted.Spec.SchedulingGates, admission.QuotaGate)
		if err := r.patch(ctx, pod, lifted); client.IgnoreNotFound(err) != nil {
			return r.result(time.Time{}, err)
		}
	}
	if len(held) > 0 {
		return ctrl.Result{RequeueAfter: quotaRecheck}, nil
	}
	return ctrl.Result{}, nil
}

// passQuota takes the gated pods oldest first. One that lacks a claim waits: its size is not known yet, or
// Kubernetes' own count has refused it, and then it must not take the room of a pod which that count has passed.
func (e *env) passQuota(snapshot *simulator.Snapshot, namespace string) (passed, held []*corev1.Pod) {
	counted := func(pod *corev1.Pod) bool { return !admission.AwaitsQuota(pod) }
	accounts := snapshot.GPUAccounts(e.admission(snapshot), counted, e.clock.Now())[namespace]
	gated := lo.Filter(lo.Values(snapshot.Pods), func(pod *corev1.Pod, _ int) bool { return gatedIn(pod) == namespace })
	slices.SortFunc(gated, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	return lo.FilterReject(gated, func(pod *corev1.Pod, _ int) bool {
		return len(accounts) == 0 || snapshot.HasClaims(pod) && accounts.Charge(pod) == nil
	})
}

// readUsage adds what a namespace's quotas are charged with.
func (e *env) readUsage(ctx context.Context, snapshot *simulator.Snapshot, namespace string) error {
	return cmp.Or(
		read(ctx, e.client, snapshot, &corev1.PodList{}, client.InNamespace(namespace)),
		read(ctx, e.client, snapshot, &resourcev1.ResourceClaimList{}, client.InNamespace(namespace)),
		read(ctx, e.client, snapshot, &resourcev1.ResourceClaimTemplateList{}, client.InNamespace(namespace)),
	)
}
