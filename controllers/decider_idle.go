package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/simulator"
)

// settle is how long an idle node stays tainted before it goes. The scheduler may have
// chosen it just before the taint, and that binding must have time to show.
const settle = 3 * time.Second

// idleStep is what a ready node's idleness calls for.
type idleStep struct {
	since *metav1.MicroTime
	// taint is nil unless the node is to be closed.
	taint   *corev1.Taint
	release bool
	wake    time.Time
}

// nextIdleStep waits out the delay, closes the node, and releases it if a later plan
// still finds it idle. Any use in between starts it all again.
func nextIdleStep(request *ccv1.NodeRequest, node *corev1.Node, idle, paused bool, scaleDown ccv1.ScaleDown, now time.Time) idleStep {
	if !idle {
		return idleStep{}
	}
	step := idleStep{since: lo.CoalesceOrEmpty(request.Status.IdleSince, new(metav1.NewMicroTime(now)))}
	if paused {
		return step
	}
	if step.wake = request.ReleaseAt(step.since.Time, scaleDown); now.Before(step.wake) {
		return step
	}
	taint, settled := idleTaint(node, now)
	step.taint, step.wake = &taint, settled
	step.release = !now.Before(step.wake)
	return step
}

// idleTaint returns the one that a node has or is to get, and when it will have had it for long enough.
func idleTaint(node *corev1.Node, now time.Time) (corev1.Taint, time.Time) {
	taint, ok := lo.Find(node.Spec.Taints, func(t corev1.Taint) bool { return t.Key == ccv1.TaintIdle && t.TimeAdded != nil })
	if !ok {
		taint = corev1.Taint{Key: ccv1.TaintIdle, Effect: corev1.TaintEffectNoSchedule, TimeAdded: new(metav1.NewTime(now.Truncate(time.Second)))}
	}
	return taint, taint.TimeAdded.Add(settle)
}

// releaseIdle returns when the next node is due. One node's trouble does not hold up the others.
func (d *decider) releaseIdle(ctx context.Context, snapshot *simulator.Snapshot, plan *simulator.Plan) (wake time.Time, err error) {
	idle := lo.Keyify(plan.Idle)
	for _, request := range snapshot.Requests {
		node := snapshot.Nodes[request.Status.NodeName]
		if node == nil || request.Ending() || request.Starting() {
			continue
		}
		class, pool := lo.FromPtr(snapshot.Classes[string(request.Spec.Class)]).Spec, lo.FromPtr(snapshot.Pools[string(request.Spec.Pool)]).Spec
		changed := d.withUse(request, plan)
		step := nextIdleStep(changed, node, lo.HasKey(idle, request), class.Paused || pool.Paused, class.ScaleDown, d.clock.Now())
		if !step.release {
			wake = earliest(wake, step.wake)
		}
		err = errors.Join(err, d.applyIdleStep(ctx, request, changed, node, step))
	}
	return wake, err
}

// withUse returns a shallow copy of a request, whose status says of what use its node is.
func (d *decider) withUse(request *ccv1.NodeRequest, plan *simulator.Plan) *ccv1.NodeRequest {
	changed := *request
	status := &changed.Status
	status.Conditions = slices.Clone(status.Conditions)
	if unusable := plan.Unusable[request.Name]; unusable != nil {
		d.setCondition(&status.Conditions, request, ccv1.ConditionUsable, metav1.ConditionFalse, unusable.Reason, unusable.Message)
	} else {
		meta.RemoveStatusCondition(&status.Conditions, ccv1.ConditionUsable)
	}
	switch {
	case !plan.CardsIdle[request.Name]:
		status.CardsIdleSince = nil
	case status.CardsIdleSince == nil:
		status.CardsIdleSince = new(metav1.NewTime(d.clock.Now()))
	}
	return &changed
}

// applyIdleStep copies what it changes, since the objects are the cache's.
func (d *decider) applyIdleStep(ctx context.Context, request, next *ccv1.NodeRequest, node *corev1.Node, step idleStep) error {
	if step.release {
		return cluster.Release(ctx, d.client, request)
	}
	next.Status.IdleSince = step.since
	if !equality.Semantic.DeepEqual(&request.Status, &next.Status) {
		if err := d.patchStatus(ctx, request, next.DeepCopy()); err != nil {
			return err
		}
	}
	taints := withoutTaint(node.Spec.Taints, ccv1.TaintIdle)
	if step.taint == nil && len(taints) == len(node.Spec.Taints) {
		return nil
	}
	changed := node.DeepCopy()
	if changed.Spec.Taints = taints; step.taint != nil {
		changed.Spec.Taints = append(changed.Spec.Taints, *step.taint)
	}
	return d.patch(ctx, node, changed)
}
