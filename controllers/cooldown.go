package controllers

import (
	"context"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// slowFailure is how long a refusal may take for its pool to be worth asking again before the next priority.
const slowFailure = 30 * time.Second

// afterFailure returns a pool's cooldown once a request has failed.
func (o Options) afterFailure(current *ccv1.Cooldown, request *ccv1.NodeRequest, now time.Time, reason ccv1.Reason, message string) *ccv1.Cooldown {
	failures, ordered, noNode := int32(1), request.Began(), request.Status.NodeName == ""
	if current != nil {
		if now.Before(current.Until.Time) {
			// If a reused node has failed, the next would too.
			current.NoNode = current.NoNode && noNode
			return current
		}
		// Ten requests refused together are one failure. Only a retry makes it another.
		failures = current.Failures + lo.Ternary[int32](isRetry(current, ordered), 1, 0)
	}
	length := o.Cooldown
	for i := int32(1); i < failures && length < o.MaxCooldown; i++ {
		length *= 2
	}
	// The API keeps whole seconds, so round up: a cooldown must never be over when it is read back.
	until := now.Add(min(length, o.MaxCooldown) + time.Second - 1).Truncate(time.Second)
	cooldown := &ccv1.Cooldown{Reason: reason, Message: lo.Ellipsis(message, maxMessage), Until: metav1.NewTime(until), Failures: failures, NoNode: noNode}
	if reason == ccv1.ReasonTimedOut || now.Sub(ordered) > slowFailure {
		cooldown.SlowFailureTime = new(metav1.NewTime(now))
	}
	return cooldown
}

// afterSuccess forgets a cooldown only if the request was a retry. With partial stock,
// nodes of the same batch arrive while the rest are still not to be had.
func afterSuccess(current *ccv1.Cooldown, ordered time.Time) *ccv1.Cooldown {
	return lo.Ternary(current == nil || isRetry(current, ordered), nil, current)
}

func isRetry(cooldown *ccv1.Cooldown, ordered time.Time) bool {
	return !ordered.Before(cooldown.Until.Time)
}

func (e *env) updateCooldown(ctx context.Context, request *ccv1.NodeRequest, next func(*ccv1.Cooldown) *ccv1.Cooldown) error {
	pool, err := find[ccv1.ComputePool](ctx, e.client, string(request.Spec.Pool))
	if pool == nil {
		return err
	}
	before := pool.DeepCopy()
	pool.Status.Cooldown = next(pool.Status.Cooldown)
	return e.patchStatus(ctx, before, pool)
}
