package controllers

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/simulator"
)

// decider is the built-in one: snapshot, plan, order, release.
type decider struct {
	*env
	kinds []cluster.Kind
	// told is each waiting pod's last event. Losing it only repeats an event.
	told map[types.UID]simulator.Refusal
}

func (d *decider) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	snapshot, err := cluster.Snapshot(ctx, d.client, d.kinds)
	if err != nil {
		return ctrl.Result{}, err
	}
	// Money is spent only for pods that the scheduler itself has failed to place.
	maps.DeleteFunc(snapshot.Pods, func(_ types.NamespacedName, pod *corev1.Pod) bool {
		return simulator.IsWaiting(pod) && (!unschedulable(pod) || len(admission.Classes(pod)) == 0)
	})
	now := d.clock.Now()
	plan, err := simulator.NewPlan(ctx, snapshot, simulator.Options{Now: now})
	if err != nil {
		return ctrl.Result{}, err
	}
	d.tell(plan)
	// Neither waits on the other: a request that cannot be made must not keep idle machines.
	orderErr := d.order(ctx, snapshot, plan)
	wake, releaseErr := d.releaseIdle(ctx, snapshot, plan)
	for _, pool := range snapshot.Pools {
		if cooldown := pool.Status.Cooldown; cooldown != nil && now.Before(cooldown.Until.Time) {
			wake = earliest(wake, cooldown.Until.Time)
		}
	}
	// No event marks the moment when a pod on a dead node stops holding it.
	for _, pod := range snapshot.Pods {
		if pod.DeletionTimestamp != nil && simulator.IsWorkload(pod, now) {
			wake = earliest(wake, now.Add(recheck))
		}
	}
	return d.result(wake, lo.CoalesceOrEmpty(orderErr, releaseErr))
}

func unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		// A selector that fails on some node's devices is reported as an error.
		return c.Type == corev1.PodScheduled && (c.Reason == corev1.PodReasonUnschedulable || c.Reason == corev1.PodReasonSchedulerError)
	})
}

// order names each request by its sequence number. If a create went through although
// it reported an error, trying again collides with it instead of buying twice.
func (d *decider) order(ctx context.Context, snapshot *simulator.Snapshot, plan *simulator.Plan) error {
	sequence := lo.Max(lo.MapToSlice(snapshot.Requests, func(_ string, r *ccv1.NodeRequest) int64 { return r.Spec.Sequence }))
	for _, order := range plan.Orders {
		request := &ccv1.NodeRequest{Spec: *order.DeepCopy()}
		for request.Name == "" || snapshot.Requests[request.Name] != nil {
			sequence++
			request.Name, request.Spec.Sequence = fmt.Sprintf("%s-%d", order.Pool, sequence), sequence
		}
		request.Finalizers = []string{ccv1.FinalizerRelease}
		metav1.SetMetaDataLabel(&request.ObjectMeta, ccv1.LabelClass, string(order.Class))
		metav1.SetMetaDataLabel(&request.ObjectMeta, ccv1.LabelPool, string(order.Pool))
		if err := d.client.Create(ctx, request); err != nil {
			return fmt.Errorf("creating NodeRequest %s: %w", request.Name, err)
		}
		log.FromContext(ctx).Info("Ordered a node", "request", request.Name, "class", order.Class, "priority", order.Priority, "tenant", order.Tenant)
	}
	return nil
}

// tell puts the planner's reason on each waiting pod, whenever it changes.
func (d *decider) tell(plan *simulator.Plan) {
	told := map[types.UID]simulator.Refusal{}
	say := func(pod *corev1.Pod, kind string, news simulator.Refusal) {
		if told[pod.UID] = news; d.told[pod.UID] != news {
			d.event(pod, kind, news.Reason, "Plan", news.Message)
		}
	}
	for _, placed := range plan.Placed {
		if order := placed.Order; placed.Stage != simulator.StageExisting {
			message := fmt.Sprintf("a node of priority %s is on its way from pool %s", order.Priority, order.Pool)
			say(placed.Pod, corev1.EventTypeNormal, simulator.Refusal{Reason: ccv1.ReasonNodeStarting, Message: message})
		}
	}
	for _, unplaced := range plan.Unplaced {
		say(unplaced.Pod, corev1.EventTypeWarning, unplaced.Refusal)
	}
	d.told = told
}
