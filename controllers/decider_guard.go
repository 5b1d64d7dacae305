package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/guard"
)

// keepRecord saves what the plan has found out about earlier purchases, and returns when a pod's wait for the scheduler ends.
func (d *decider) keepRecord(ctx context.Context, snapshot *simulator.Snapshot, plan *simulator.Plan) (wake time.Time, err error) {
	bound := sync.OnceValue(func() map[types.UID]bool {
		return lo.SliceToMap(lo.Values(snapshot.Pods), func(pod *corev1.Pod) (types.UID, bool) { return pod.UID, pod.Spec.NodeName != "" })
	})
	refused, wake := d.watch.Observe(plan.Guard.Fits, func(uid types.UID) bool { return bound()[uid] }, d.clock.Now())
	refusals := lo.Assign(plan.Guard.Refusals)
	for _, refusal := range refused {
		refusals[refusal.Class] = guard.AddRefusal(refusals[refusal.Class], refusal.SchedulerRefusal)
	}
	unsaved := map[ccv1.LabelValue]bool{}
	for name, class := range snapshot.Classes {
		if failure := d.saveRecord(ctx, class, plan.Guard.Misses[name], refusals[name]); failure != nil {
			unsaved[ccv1.LabelValue(name)] = true
			err = errors.Join(err, failure)
		}
	}
	// A node that is marked is no evidence any more, so its miss must be on record first.
	for _, outcome := range plan.Guard.Outcomes {
		if request := outcome.Request; !unsaved[request.Spec.Class] {
			changed := request.DeepCopy()
			changed.Status.Served = append(changed.Status.Served, outcome.Served...)
			changed.Status.Missed = append(changed.Status.Missed, outcome.Missed...)
			err = errors.Join(err, d.patchStatus(ctx, request, changed))
		}
	}
	return wake, err
}

func (d *decider) saveRecord(ctx context.Context, class *ccv1.ComputeClass, misses []ccv1.Miss, refusals []ccv1.SchedulerRefusal) error {
	if len(misses)+len(refusals)+len(class.Status.Misses)+len(class.Status.Refusals) == 0 {
		return nil
	}
	changed := class.DeepCopy()
	changed.Status.Misses = misses
	changed.Status.Refusals = refusals
	if err := d.patchStatus(ctx, class, changed); err != nil {
		return err
	}
	for _, miss := range misses {
		if !slices.ContainsFunc(class.Status.Misses, func(m ccv1.Miss) bool { return guard.KeyOf(m) == guard.KeyOf(miss) && m.Count == miss.Count }) {
			d.event(class, corev1.EventTypeWarning, ccv1.ReasonSchedulerRefused, "Plan",
				fmt.Sprintf("a node of pool %s was bought for %s in vain: %s", miss.Pool, lo.CoalesceOrEmpty(miss.Pod, string(miss.Shape)), miss.Cause))
		}
	}
	return nil
}
