package controllers

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/guard"
)

// decider is the built-in one: snapshot, plan, order, release. While cluster-autoscaler
// decides, it still tells pods why they wait, and moves them to the nodes that the feed orders.
type decider struct {
	*env
	teller teller
	mover  mover
	watch  guard.Watch
}

func (d *decider) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	snapshot, err := cluster.SnapshotToDecide(ctx, d.client, d.kinds)
	if err != nil {
		return ctrl.Result{}, err
	}
	now := d.clock.Now()
	plan, err := simulator.NewPlan(ctx, snapshot, simulator.Options{Now: now})
	if err != nil {
		return ctrl.Result{}, err
	}
	d.metrics.Planned(snapshot, plan, now)
	nextEvent := d.tell(plan, now)
	// The feed goes by the pools' status, so we begin only once that has told it to stop.
	fed := lo.SomeBy(lo.Values(snapshot.Pools), func(p *ccv1.ComputePool) bool { return p.Status.Decider == ccv1.DeciderClusterAutoscaler })
	if fed || d.Decider != ccv1.DeciderBuiltin {
		plan.Orders, plan.Reuses, plan.Idle = nil, nil, beyondAutoscaler(snapshot, plan, now)
	}
	discovery := discoveryEnd(snapshot, now)
	if !discovery.IsZero() {
		plan.Orders, plan.Reuses = nil, nil
	}
	// None waits on another: a request that cannot be made must not keep idle machines.
	nextRefusal, guardErr := d.keepRecord(ctx, snapshot, plan)
	reuseErr := cluster.Reassign(ctx, d.client, snapshot, plan.Reuses)
	orderErr := cluster.Order(ctx, d.client, snapshot, plan.Orders, now)
	unsteered, steerErr := d.steer(ctx, snapshot, plan)
	nextMove, moveErr := d.migrate(ctx, snapshot, plan, unsteered)
	nextRelease, releaseErr := d.releaseIdle(ctx, snapshot, plan)
	nextCallOff, callOffErr := d.callOff(ctx, snapshot, plan)
	wake := earliest(nextEvent, nextRefusal, nextMove, nextRelease, nextCallOff, discovery, plan.Expires, nextChange(snapshot, now))
	return d.result(wake, errors.Join(guardErr, reuseErr, orderErr, steerErr, moveErr, releaseErr, callOffErr, d.evictTrespassers(ctx, plan), d.evictMisprepared(ctx, snapshot)))
}

// beyondAutoscaler returns the idle nodes that stay ours to release: static ones, those that are of
// no use, and those that it takes for busy because of a trespasser or of a pod that the scheduler
// refuses. For the others, what is left is to lift our taints.
func beyondAutoscaler(snapshot *simulator.Snapshot, plan *simulator.Plan, now time.Time) []*ccv1.NodeRequest {
	seemsBusy := lo.Keyify(lo.FilterMap(lo.Values(snapshot.Pods), func(pod *corev1.Pod, _ int) (string, bool) { return pod.Spec.NodeName, simulator.IsWorkload(pod, now) }))
	return lo.Filter(plan.Idle, func(r *ccv1.NodeRequest, _ int) bool {
		return r.Spec.Backend.Static != nil || plan.Unusable[r.Name] != nil || r.Useless() ||
			lo.HasKey(seemsBusy, r.Status.NodeName) || len(plan.Guard.Refusals[string(r.Spec.Class)]) > 0
	})
}

// nextChange is when the plan may change though no event says so.
func nextChange(snapshot *simulator.Snapshot, now time.Time) (wake time.Time) {
	for _, pool := range snapshot.Pools {
		for _, cooldown := range pool.Status.Cooldowns() {
			if now.Before(cooldown.Until.Time) {
				wake = earliest(wake, cooldown.Until.Time)
			}
		}
	}
	// A pod on a dead node stops holding it.
	for _, pod := range snapshot.Pods {
		if pod.DeletionTimestamp != nil && simulator.IsWorkload(pod, now) {
			wake = earliest(wake, now.Add(recheck))
		}
	}
	return wake
}

// discoveryEnd is when orders stop waiting for a new pool's backend to describe it, or zero.
// Until then the pool matches no priority, and its pods would fall to a worse one.
func discoveryEnd(snapshot *simulator.Snapshot, now time.Time) (end time.Time) {
	for _, pool := range snapshot.Pools {
		asked := pool.Spec.Backend.External != nil || meta.FindStatusCondition(pool.Status.Conditions, ccv1.ConditionBackendReady) != nil
		if until := pool.CreationTimestamp.Add(10 * time.Second); !asked && now.Before(until) {
			end = earliest(end, until)
		}
	}
	return end
}
