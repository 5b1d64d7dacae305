package controllers

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/internal/units"
	"github.com/computeclass/computeclass/simulator"
)

// poolReconciler reports each pool's state, and holds a deleted pool until its machines are gone.
type poolReconciler struct{ *env }

func (r poolReconciler) register(mgr ctrl.Manager) error {
	poolOf := func(request *ccv1.NodeRequest, _ int) string { return string(request.Spec.Pool) }
	poolsOfNode := func(ctx context.Context, name string) ([]string, error) {
		requests, err := r.requestsBy(ctx, byNode, name)
		return lo.Map(requests, poolOf), err
	}
	return ctrl.NewControllerManagedBy(mgr).Named("pool").
		WithOptions(controller.Options{RateLimiter: promptRetries()}).
		For(&ccv1.ComputePool{}).
		Watches(&ccv1.NodeRequest{}, enqueue(func(_ context.Context, request *ccv1.NodeRequest) ([]string, error) {
			return []string{poolOf(request, 0)}, nil
		})).
		Watches(&ccv1.PhysicalGPU{}, enqueue(func(ctx context.Context, card *ccv1.PhysicalGPU) ([]string, error) {
			return poolsOfNode(ctx, card.Spec.NodeName)
		})).
		Watches(&corev1.Node{}, enqueue(func(ctx context.Context, node *corev1.Node) ([]string, error) { return poolsOfNode(ctx, node.Name) }),
			onChange(func(a, b *corev1.Node) bool { return !maps.Equal(a.Labels, b.Labels) })).
		Watches(&storagev1.CSINode{}, enqueue(func(ctx context.Context, node *storagev1.CSINode) ([]string, error) {
			return poolsOfNode(ctx, node.Name)
		})).
		// A new or edited class may be one that a cooldown spares.
		Watches(&ccv1.ComputeClass{}, enqueue(func(ctx context.Context, _ *ccv1.ComputeClass) ([]string, error) {
			return r.poolsWhere(ctx, func(pool *ccv1.ComputePool) bool { return pool.Status.Cooldown != nil })
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&appsv1.DaemonSet{}, enqueue(func(ctx context.Context, set *appsv1.DaemonSet) ([]string, error) {
			return r.poolsWhere(ctx, func(*ccv1.ComputePool) bool { return isDriver(set) })
		}), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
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
	} else if len(requests)+len(pool.Status.Groups) == 0 {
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
	wake, err := r.setStatus(ctx, pool, requests)
	if err != nil {
		return ctrl.Result{}, err
	}
	return r.result(wake, r.patchStatus(ctx, before, pool))
}

// setStatus returns when the status will change by itself.
func (r poolReconciler) setStatus(ctx context.Context, pool *ccv1.ComputePool, requests []*ccv1.NodeRequest) (time.Time, error) {
	wake, err := r.observe(ctx, pool, requests)
	if err != nil {
		return time.Time{}, err
	}
	resolved := pool.Resolved()
	intolerant, err := r.checkDrivers(ctx, resolved)
	if err != nil {
		return time.Time{}, err
	}
	r.setVerdict(&pool.Status.Conditions, pool, ccv1.ConditionTaintsTolerated, intolerant)
	if pool.Status.DriverObstacles, err = r.driverObstacles(ctx, resolved); err != nil {
		return time.Time{}, err
	}
	r.judgePrediction(pool)
	cards := lo.FromPtr(resolved.Spec.Machine.Accelerator)
	pool.Status.Summary = ccv1.PoolSummary{Accelerator: cards.Type, Cards: cards.Count, CapacityType: resolved.Spec.Capacity(), MaxNodes: resolved.Spec.MaxNodes}
	pool.Status.Nodes, pool.Status.Decider = int32(len(requests)), r.Decider
	var classes ccv1.ComputeClassList
	if err := r.client.List(ctx, &classes, client.UnsafeDisableDeepCopy); err != nil {
		return time.Time{}, err
	}
	return earliest(wake, r.setReady(pool, simulator.LeastHindered(resolved, lo.ToSlicePtr(classes.Items), r.clock.Now()))), nil
}

// setReady returns when the condition will change by itself.
func (r poolReconciler) setReady(pool *ccv1.ComputePool, order *ccv1.NodeRequestSpec) (wake time.Time) {
	set := func(reason ccv1.Reason, message string) {
		r.setCondition(&pool.Status.Conditions, pool, ccv1.ConditionReady, metav1.ConditionFalse, reason, message)
	}
	problem := simulator.CheckPool(pool.Resolved())
	closed := simulator.PoolClosed(pool, order, r.clock.Now())
	cooldown := pool.Status.CooldownFor(order, r.clock.Now())
	obstacle := pool.Obstacle()
	switch {
	case pool.DeletionTimestamp != nil:
		set(ccv1.ReasonDeleting, awaitedByDeletion(pool))
	case obstacle != nil:
		set(ccv1.Reason(obstacle.Reason), obstacle.Message)
	case backendPending(pool) != "":
		r.setCondition(&pool.Status.Conditions, pool, ccv1.ConditionReady, metav1.ConditionUnknown, ccv1.ReasonWaitingForPool, backendPending(pool))
	case problem != nil:
		set(problem.Reason, problem.Message)
	case closed == nil:
		r.setVerdict(&pool.Status.Conditions, pool, ccv1.ConditionReady, nil)
	case closed.Reason == ccv1.ReasonPoolUnavailable && cooldown != nil:
		set(cooldown.Reason, closed.Message)
		return cooldown.Until.Time
	default:
		set(closed.Reason, closed.Message)
	}
	return time.Time{}
}

// backendPending says why it is not known whether the pool's backend works, or returns "".
func backendPending(pool *ccv1.ComputePool) string {
	switch c := meta.FindStatusCondition(pool.Status.Conditions, ccv1.ConditionBackendReady); {
	case c == nil || c.ObservedGeneration != pool.Generation:
		return "the pool's backend has not been asked yet"
	case c.Status == metav1.ConditionUnknown:
		return "the pool's backend does not answer: " + c.Message
	}
	return ""
}

func awaitedByDeletion(pool *ccv1.ComputePool) string {
	if pool.Status.Nodes > 0 {
		return fmt.Sprintf("waiting for %s; kubectl get noderequests -o wide says what for", units.Count(int(pool.Status.Nodes), "node"))
	}
	for _, group := range pool.Status.Groups {
		if group.Error != "" {
			return "waiting for the backend: " + group.Error
		}
		if len(group.Surplus) > 0 {
			return "waiting for machines without a request to be idle and removed: " + strings.Join(group.Surplus, ", ")
		}
	}
	return "waiting for the group to be empty"
}
