package controllers

import (
	"context"
	"fmt"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/internal/units"
	"github.com/computeclass/computeclass/simulator"
)

// poolReconciler reports each pool's state, and holds a deleted pool until its nodes are gone.
type poolReconciler struct{ *env }

func (r poolReconciler) register(mgr ctrl.Manager) error {
	poolOf := func(request *ccv1.NodeRequest, _ int) string { return string(request.Spec.Pool) }
	return ctrl.NewControllerManagedBy(mgr).Named("pool").
		For(&ccv1.ComputePool{}).
		Watches(&ccv1.NodeRequest{}, enqueue(func(_ context.Context, request *ccv1.NodeRequest) ([]string, error) {
			return []string{poolOf(request, 0)}, nil
		})).
		Watches(&ccv1.PhysicalGPU{}, enqueue(func(ctx context.Context, card *ccv1.PhysicalGPU) ([]string, error) {
			requests, err := r.requestsBy(ctx, byNode, card.Spec.NodeName)
			return lo.Map(requests, poolOf), err
		})).
		Complete(r)
}

func (r poolReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	pool, err := find[ccv1.ComputePool](ctx, r.client, key.Name)
	if pool == nil {
		return ctrl.Result{}, err
	}
	requests, err := r.requests(ctx, client.MatchingFields{byPool: pool.Name})
	if err != nil {
		return ctrl.Result{}, err
	}
	before := pool.DeepCopy()
	if pool.DeletionTimestamp == nil {
		controllerutil.AddFinalizer(pool, ccv1.FinalizerRelease)
	} else if len(requests) == 0 {
		controllerutil.RemoveFinalizer(pool, ccv1.FinalizerRelease)
		return r.result(time.Time{}, r.patch(ctx, before, pool))
	}
	if err := r.patch(ctx, before, pool); err != nil {
		return r.result(time.Time{}, err)
	}
	if pool.DeletionTimestamp != nil {
		if err := cluster.Release(ctx, r.client, requests...); err != nil {
			return ctrl.Result{}, err
		}
	}

	before = pool.DeepCopy()
	if err := r.observe(ctx, pool, requests); err != nil {
		return ctrl.Result{}, err
	}
	pool.Status.Nodes, pool.Status.Decider = int32(len(requests)), r.Decider
	wake := r.setReady(pool)
	return r.result(wake, r.patchStatus(ctx, before, pool))
}

// setReady returns when the condition will change by itself.
func (r poolReconciler) setReady(pool *ccv1.ComputePool) (wake time.Time) {
	set := func(reason ccv1.Reason, message string) {
		r.setCondition(&pool.Status.Conditions, pool, ccv1.ConditionReady, metav1.ConditionFalse, reason, message)
	}
	problem, closed := simulator.CheckPool(pool), simulator.PoolClosed(pool, r.clock.Now())
	switch {
	case pool.DeletionTimestamp != nil:
		set(ccv1.ReasonDeleting, fmt.Sprintf("waiting for %s; kubectl get noderequests -o wide says what for", units.Count(int(pool.Status.Nodes), "node")))
	case backendOf(pool.Spec.Backend) == nil:
		set(ccv1.ReasonUnsupported, unsupportedBackend)
	case problem != nil:
		set(problem.Reason, problem.Message)
	case closed == nil:
		r.setVerdict(&pool.Status.Conditions, pool, ccv1.ConditionReady, nil)
	case closed.Reason == ccv1.ReasonPoolUnavailable && pool.Status.Cooldown != nil:
		set(pool.Status.Cooldown.Reason, closed.Message)
		return pool.Status.Cooldown.Until.Time
	default:
		set(closed.Reason, closed.Message)
	}
	return time.Time{}
}
