package controllers

import (
	"context"
	"maps"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/backend"
	"github.com/computeclass/computeclass/backend/fleet"
)

// fleetReconciler runs the one reconciler that waits for clouds.
type fleetReconciler struct {
	*env
	keeper *fleet.Keeper
}

func newFleetReconciler(e *env, backends backend.Set) fleetReconciler {
	return fleetReconciler{e, &fleet.Keeper{Client: e.client, Live: e.live, Clock: e.clock, Backends: backends}}
}

func (r fleetReconciler) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("fleet").
		WithOptions(controller.Options{
			// A pool has one worker at a time. With more workers than pools, no hung cloud holds up another.
			MaxConcurrentReconciles: 256,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](time.Second, 30*time.Second),
		}).
		// Each pass costs calls to a cloud, so only what could change its outcome starts one.
		For(&ccv1.ComputePool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&ccv1.NodeRequest{}, enqueue(func(_ context.Context, request *ccv1.NodeRequest) ([]string, error) {
			return lo.Ternary(request.Has(ccv1.ConditionAdmitted), []string{string(request.Spec.Pool)}, nil), nil
		}), onChange(bearsOnFleet)).
		Watches(&corev1.Node{}, enqueue(r.staticPools), onChange(func(a, b *corev1.Node) bool {
			return !maps.Equal(a.Labels, b.Labels) || !equality.Semantic.DeepEqual(a.Spec, b.Spec) || readyCondition(a).Status != readyCondition(b).Status
		})).
		Watches(&ccv1.PhysicalGPU{}, enqueue(r.staticPools)).
		Complete(r)
}

func (r fleetReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	result, err := r.keeper.Reconcile(ctx, key)
	if err != nil {
		return r.result(time.Time{}, err)
	}
	return result, nil
}

func bearsOnFleet(a, b *ccv1.NodeRequest) bool {
	return a.Has(ccv1.ConditionAdmitted) != b.Has(ccv1.ConditionAdmitted) || a.Ending() != b.Ending() ||
		a.Has(ccv1.ConditionDrained) != b.Has(ccv1.ConditionDrained) || len(a.Finalizers) != len(b.Finalizers) ||
		!equality.Semantic.DeepEqual(a.Status.External, b.Status.External)
}

func (r fleetReconciler) staticPools(ctx context.Context, _ client.Object) ([]string, error) {
	return r.poolsWhere(ctx, func(pool *ccv1.ComputePool) bool { return pool.Spec.Backend.Static != nil })
}
