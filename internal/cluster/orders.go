package cluster

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cooldown"
	"github.com/computeclass/computeclass/simulator"
)

// rejections cost nothing to try again, so their cooldown is short.
var rejections = cooldown.Backoff{First: 15 * time.Second, Max: 2 * time.Minute}

// Order creates a request for each order, and adds it to the snapshot. A request is named
// by its sequence number, so an order from a view that lacks the last one collides with
// it instead of buying twice: after a create that only seemed to fail, or a change of decider.
//
// Any other failure stops only the orders of that class from that pool.
func Order(ctx context.Context, c client.Client, snapshot *simulator.Snapshot, orders []*ccv1.NodeRequestSpec, now time.Time) error {
	type source struct{ class, pool ccv1.LabelValue }
	failed := map[source]bool{}
	var errs []error
	sequence := lo.Max(lo.MapToSlice(snapshot.Requests, func(_ string, r *ccv1.NodeRequest) int64 { return r.Spec.Sequence }))
	for _, order := range orders {
		if failed[source{order.Class, order.Pool}] {
			continue
		}
		request := newRequest(snapshot, order, sequence)
		sequence = request.Spec.Sequence
		err := c.Create(ctx, request)
		if err == nil {
			snapshot.Add(request)
			log.FromContext(ctx).Info("Ordered a node", "request", request.Name, "class", order.Class, "priority", order.Priority, "tenant", order.Tenant)
			continue
		}
		failed[source{order.Class, order.Pool}] = true
		errs = append(errs, fmt.Errorf("creating NodeRequest %s: %w", request.Name, err))
		if apierrors.IsAlreadyExists(err) {
			break
		}
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			errs = append(errs, recordRejection(ctx, c, order, err, now))
		}
	}
	return errors.Join(errs...)
}

// newRequest takes the first sequence number after the given one whose name is free.
func newRequest(snapshot *simulator.Snapshot, order *ccv1.NodeRequestSpec, sequence int64) *ccv1.NodeRequest {
	request := &ccv1.NodeRequest{Spec: *order.DeepCopy()}
	for request.Name == "" || snapshot.Requests[request.Name] != nil {
		sequence++
		request.Name = fmt.Sprintf("%s-%d", order.Pool, sequence)
	}
	request.Spec.Sequence = sequence
	request.Finalizers = []string{ccv1.FinalizerRelease}
	metav1.SetMetaDataLabel(&request.ObjectMeta, ccv1.LabelClass, string(order.Class))
	metav1.SetMetaDataLabel(&request.ObjectMeta, ccv1.LabelPool, string(order.Pool))
	return request
}

// recordRejection closes the pool to the order's class, so that its pods are told why and try the next priority.
func recordRejection(ctx context.Context, c client.Client, order *ccv1.NodeRequestSpec, rejection error, now time.Time) error {
	return UpdatePoolStatus(ctx, c, order.Pool, func(status *ccv1.ComputePoolStatus) {
		rejections.Record(status, cooldown.Failure{
			Reason: ccv1.ReasonOrderRejected, Message: rejection.Error(), Scope: ccv1.CooldownScope{Class: order.Class}, Ordered: now, NoNode: true,
		}, now)
	})
}

// UpdatePoolStatus does nothing if the pool is gone.
func UpdatePoolStatus(ctx context.Context, c client.Client, name ccv1.LabelValue, change func(*ccv1.ComputePoolStatus)) error {
	pool := &ccv1.ComputePool{}
	if err := c.Get(ctx, client.ObjectKey{Name: string(name)}, pool); err != nil {
		return client.IgnoreNotFound(err)
	}
	before := pool.DeepCopy()
	change(&pool.Status)
	if equality.Semantic.DeepEqual(before.Status, pool.Status) {
		return nil
	}
	return c.Status().Patch(ctx, pool, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// Reassign asks for idle nodes to be reused, and marks them so in the snapshot. The controller does the rest.
func Reassign(ctx context.Context, c client.StatusClient, snapshot *simulator.Snapshot, reuses []simulator.Reuse) error {
	var errs []error
	for _, reuse := range reuses {
		request := reuse.Request.DeepCopy()
		request.Status.Successor = new(reuse.Order.DeepCopy().Purpose())
		if err := c.Status().Patch(ctx, request, client.MergeFromWithOptions(reuse.Request, client.MergeFromWithOptimisticLock{})); err != nil {
			errs = append(errs, fmt.Errorf("reusing NodeRequest %s: %w", request.Name, err))
			continue
		}
		snapshot.Add(request)
		log.FromContext(ctx).Info("Reusing a node", "request", request.Name, "class", reuse.Order.Class, "priority", reuse.Order.Priority, "tenant", reuse.Order.Tenant)
	}
	return errors.Join(errs...)
}

// Release deletes requests, which may be a cache's. It evicts nothing: each waits for its pods.
func Release(ctx context.Context, c client.Writer, requests ...*ccv1.NodeRequest) error {
	var errs []error
	for _, request := range requests {
		if request.DeletionTimestamp != nil {
			continue
		}
		if err := c.Delete(ctx, request.DeepCopy(), client.Preconditions{UID: &request.UID}); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("deleting NodeRequest %s: %w", request.Name, err))
		}
	}
	return errors.Join(errs...)
}
