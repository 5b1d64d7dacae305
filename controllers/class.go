package controllers

import (
	"context"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// classReconciler reports what each class has and could get.
type classReconciler struct{ *env }

func (r classReconciler) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("class").
		For(&ccv1.ComputeClass{}).
		Watches(&ccv1.ComputePool{}, enqueue(func(ctx context.Context, _ *ccv1.ComputePool) ([]string, error) {
			var classes ccv1.ComputeClassList
			err := r.client.List(ctx, &classes, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
			return lo.Map(classes.Items, func(c ccv1.ComputeClass, _ int) string { return c.Name }), err
		})).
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
	before := class.DeepCopy()
	r.setStatus(class, lo.SliceToMap(pools.Items, func(p ccv1.ComputePool) (string, *ccv1.ComputePool) { return p.Name, p.Resolved() }), requests)
	// A pool's status changes when its cooldown ends, which brings us back.
	return r.result(time.Time{}, r.patchStatus(ctx, before, class))
}

func (r classReconciler) setStatus(class *ccv1.ComputeClass, pools map[string]*ccv1.ComputePool, requests []*ccv1.NodeRequest) {
	var ledger simulator.Ledger
	nodes := map[string]int32{}
	for _, request := range requests {
		if ledger.Add(&request.Spec); string(request.Spec.Class) == class.Name {
			nodes[string(request.Spec.Priority)]++
		}
	}
	status, ladder := &class.Status, simulator.Ladder(class, pools)
	previous := lo.KeyBy(status.Priorities, func(p ccv1.PriorityStatus) string { return p.Name })
	status.Nodes, status.Priorities = lo.Sum(lo.Values(nodes)), nil
	var obstacles []*simulator.Refusal
	for _, rung := range ladder {
		name := rung.Priority.Name
		priority := ccv1.PriorityStatus{Name: name, Nodes: nodes[name], Conditions: previous[name].Conditions}
		refusals := lo.Compact([]*simulator.Refusal{rung.Problem})
		for _, offering := range rung.Offerings {
			priority.Pools = append(priority.Pools, offering.Pool.Name)
			refusals = append(refusals, ledger.Check(class, offering.Pool, offering.Order(""), r.clock.Now()))
		}
		if lo.Contains(refusals, nil) {
			refusals = nil
		}
		r.setVerdict(&priority.Conditions, class, ccv1.ConditionReady, refusals)
		status.Priorities, obstacles = append(status.Priorities, priority), append(obstacles, refusals...)
	}
	next, ok := lo.Find(status.Priorities, func(p ccv1.PriorityStatus) bool { return meta.IsStatusConditionTrue(p.Conditions, ccv1.ConditionReady) })
	status.NextPriority = next.Name
	r.setVerdict(&status.Conditions, class, ccv1.ConditionReady, lo.Ternary(ok, nil, obstacles))
	r.setVerdict(&status.Conditions, class, ccv1.ConditionValid, simulator.Problems(class, ladder))
}

// setVerdict makes a condition true, or false with the first reason and all the messages.
func (e *env) setVerdict(conditions *[]metav1.Condition, owner client.Object, kind string, against []*simulator.Refusal) {
	if len(against) == 0 {
		e.setCondition(conditions, owner, kind, metav1.ConditionTrue, ccv1.Reason(kind), "")
		return
	}
	messages := lo.Uniq(lo.Map(against, func(r *simulator.Refusal, _ int) string { return r.Message }))
	e.setCondition(conditions, owner, kind, metav1.ConditionFalse, against[0].Reason, strings.Join(messages, ". "))
}
