package controllers

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/simulator"
)

// How long an order is kept once nothing wants it, since a pod's successor takes a moment to
// be made and refused. A machine that is booting might not be had again, so that gets longer.
const (
	orderGrace   = 3 * time.Second
	machineGrace = 15 * time.Second
)

func callOffAt(request *ccv1.NodeRequest, since time.Time) time.Time {
	if request.Has(ccv1.ConditionLaunched) {
		return since.Add(machineGrace)
	}
	return since.Add(orderGrace)
}

// callOff deletes the requests whose pods have gone before their nodes joined, and returns when the next is due.
func (d *decider) callOff(ctx context.Context, snapshot *simulator.Snapshot, plan *simulator.Plan) (wake time.Time, err error) {
	now := d.clock.Now()
	unwanted := lo.Keyify(plan.Unwanted)
	for _, request := range snapshot.Requests {
		if !request.Starting() || request.Status.NodeName != "" {
			continue
		}
		paused := lo.FromPtr(snapshot.Classes[string(request.Spec.Class)]).Spec.Paused || lo.FromPtr(snapshot.Pools[string(request.Spec.Pool)]).Spec.Paused
		var since *metav1.MicroTime
		if lo.HasKey(unwanted, request) && !paused {
			since = lo.CoalesceOrEmpty(request.Status.IdleSince, new(metav1.NewMicroTime(now)))
			due := callOffAt(request, since.Time)
			if !now.Before(due) {
				d.event(request, corev1.EventTypeNormal, ccv1.ReasonCalledOff, "Release", "nothing waits for the node any more")
				err = errors.Join(err, cluster.Release(ctx, d.client, request))
				continue
			}
			wake = earliest(wake, due)
		}
		if since != request.Status.IdleSince {
			changed := request.DeepCopy()
			changed.Status.IdleSince = since
			err = errors.Join(err, d.patchStatus(ctx, request, changed))
		}
	}
	return wake, err
}
