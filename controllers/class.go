package controllers

import (
	"context"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
)

// classReconciler reports what each class has and could get, and holds a deleted one until its nodes are gone.
type classReconciler struct{ *env }

func (r classReconciler) register(mgr ctrl.Manager) error {
	all := enqueue(func(ctx context.Context, _ client.Object) ([]string, error) {
		var classes ccv1.ComputeClassList
		err := r.client.List(ctx, &classes, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
		return lo.Map(classes.Items, func(c ccv1.ComputeClass, _ int) string { return c.Name }), err
	})
	return ctrl.NewControllerManagedBy(mgr).Named("class").
		WithOptions(controller.Options{RateLimiter: promptRetries()}).
		For(&ccv1.ComputeClass{}).
		Watches(&ccv1.ComputePool{}, all).
		Watches(&resourcev1.DeviceClass{}, all).
		// A quota's status changes with every pod.
		Watches(&corev1.ResourceQuota{}, all, onChange(func(a, b *corev1.ResourceQuota) bool { return !equality.Semantic.DeepEqual(a.Spec, b.Spec) })).
		Watches(&ccv1.NodeRequest{}, enqueue(func(_ context.Context, request *ccv1.NodeRequest) ([]string, error) {
			return []string{string(request.Spec.Class)}, nil
		})).
		Complete(r)
}

func (r classReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	class, err := find[ccv1.ComputeClass](ctx, r.client, key.Name)
	if class == nil {
		return ctrl.Result{}, err
	}
	requests, err := r.requests(ctx, client.UnsafeDisableDeepCopy)
	if err != nil {
		return ctrl.Result{}, err
	}
	var pools ccv1.ComputePoolList
	if err := r.client.List(ctx, &pools, client.UnsafeDisableDeepCopy); err != nil {
		return ctrl.Result{}, err
	}
	own := lo.Filter(requests, func(request *ccv1.NodeRequest, _ int) bool { return string(request.Spec.Class) == class.Name })
	if gone, err := r.finalize(ctx, class, own); gone || err != nil {
		return r.result(time.Time{}, err)
	}
	before := class.DeepCopy()
	modes := lo.Map(class.Spec.Priorities, func(p ccv1.Priority, _ int) ccv1.Mode { return p.Mode })
	if class.Status.DisabledFeatureGates, err = r.disabledGates(ctx, modes...); err != nil {
		return ctrl.Result{}, err
	}
	r.setStatus(class, lo.SliceToMap(pools.Items, func(p ccv1.ComputePool) (string, *ccv1.ComputePool) { return p.Name, p.Resolved() }), requests)
	r.setMigrating(class, own)
	if err := r.setInstallation(ctx, class); err != nil {
		return ctrl.Result{}, err
	}
	// Neither a feature gate nor the end of a cooldown need send an event.
	wake := earliest(r.clock.Now().Add(probeInterval), lo.FromPtr(class.Status.RetryAt).Time)
	return r.result(wake, r.patchStatus(ctx, before, class))
}

// finalize holds a deleted class until its nodes are gone, each of which waits for its pods.
func (r classReconciler) finalize(ctx context.Context, class *ccv1.ComputeClass, own []*ccv1.NodeRequest) (gone bool, err error) {
	before := class.DeepCopy()
	switch {
	case r.ObserveOnly:
		return false, nil
	case class.DeletionTimestamp == nil:
		controllerutil.AddFinalizer(class, ccv1.FinalizerRelease)
	case len(own) > 0:
		return false, cluster.Release(ctx, r.client, own...)
	default:
		controllerutil.RemoveFinalizer(class, ccv1.FinalizerRelease)
	}
	return class.DeletionTimestamp != nil, r.patch(ctx, before, class)
}

// setInstallation says what the way in which we are installed means for the class.
func (r classReconciler) setInstallation(ctx context.Context, class *ccv1.ComputeClass) error {
	conditions := &class.Status.Conditions
	if r.ObserveOnly {
		r.setCondition(conditions, class, ccv1.ConditionObserveOnly, metav1.ConditionTrue, ccv1.ReasonObserveOnly, "no node is ordered; the events of waiting pods say which would be")
		return nil
	}
	meta.RemoveStatusCondition(conditions, ccv1.ConditionObserveOnly)
	refusals, err := r.quotaRefusals(ctx, class)
	r.setVerdict(conditions, class, ccv1.ConditionQuotasCounted, refusals)
	return err
}
