package cluster

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/kube"
	"github.com/computeclass/computeclass/simulator"
)

// NewManager returns a manager whose client is safe to spend money with: its reads show
// its own writes. Otherwise a decider could miss its requests and buy twice, and
// admission could miss its verdicts and pass a limit.
func NewManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	options.Scheme = kube.Scheme()
	options.Cache.DefaultTransform = shrink
	options.Client.Cache = &client.CacheOptions{EnableReadYourWritesConsistency: new(true)}
	return manager.New(config, options)
}

// SnapshotToDecide is Snapshot with only those waiting pods that money may be spent
// for: they have a class, and the scheduler itself has failed to place them.
func SnapshotToDecide(ctx context.Context, reader client.Reader, kinds []Kind) (*simulator.Snapshot, error) {
	snapshot, err := Snapshot(ctx, reader, kinds)
	if err != nil {
		return nil, err
	}
	snapshot.Live, snapshot.Aside = true, map[types.UID]bool{}
	for name, pod := range snapshot.Pods {
		if simulator.IsWaiting(pod) && (!Unschedulable(pod) || len(admission.Classes(pod)) == 0) {
			snapshot.Aside[pod.UID] = true
			delete(snapshot.Pods, name)
		}
	}
	return snapshot, nil
}

// Unschedulable reports whether the scheduler has tried a pod and failed.
func Unschedulable(pod *corev1.Pod) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		// A selector that fails on some node's devices is reported as an error.
		return c.Type == corev1.PodScheduled && (c.Reason == corev1.PodReasonUnschedulable || c.Reason == corev1.PodReasonSchedulerError)
	})
}

// Order creates a request for each order, and adds it to the snapshot. A request is named
// by its sequence number, so an order from a view that lacks the last one collides with
// it instead of buying twice: after a create that only seemed to fail, or a change of decider.
func Order(ctx context.Context, c client.Writer, snapshot *simulator.Snapshot, orders []*ccv1.NodeRequestSpec) error {
	sequence := lo.Max(lo.MapToSlice(snapshot.Requests, func(_ string, r *ccv1.NodeRequest) int64 { return r.Spec.Sequence }))
	for _, order := range orders {
		request := &ccv1.NodeRequest{Spec: *order.DeepCopy()}
		for request.Name == "" || snapshot.Requests[request.Name] != nil {
			sequence++
			request.Name, request.Spec.Sequence = fmt.Sprintf("%s-%d", order.Pool, sequence), sequence
		}
		request.Finalizers = []string{ccv1.FinalizerRelease}
		metav1.SetMetaDataLabel(&request.ObjectMeta, ccv1.LabelClass, string(order.Class))
		metav1.SetMetaDataLabel(&request.ObjectMeta, ccv1.LabelPool, string(order.Pool))
		if err := c.Create(ctx, request); err != nil {
			return fmt.Errorf("creating NodeRequest %s: %w", request.Name, err)
		}
		snapshot.Add(request)
		log.FromContext(ctx).Info("Ordered a node", "request", request.Name, "class", order.Class, "priority", order.Priority, "tenant", order.Tenant)
	}
	return nil
}

// Reassign asks for idle nodes to be reused, and marks them so in the snapshot. The controller does the rest.
func Reassign(ctx context.Context, c client.StatusClient, snapshot *simulator.Snapshot, reuses []simulator.Reuse) error {
	for _, reuse := range reuses {
		request := reuse.Request.DeepCopy()
		request.Status.Successor = new(reuse.Order.DeepCopy().Purpose())
		if err := c.Status().Patch(ctx, request, client.MergeFromWithOptions(reuse.Request, client.MergeFromWithOptimisticLock{})); err != nil {
			return fmt.Errorf("reusing NodeRequest %s: %w", request.Name, err)
		}
		snapshot.Add(request)
		log.FromContext(ctx).Info("Reusing a node", "request", request.Name, "class", reuse.Order.Class, "priority", reuse.Order.Priority, "tenant", reuse.Order.Tenant)
	}
	return nil
}

// Release deletes requests, which may be a cache's. It evicts nothing: each waits for its pods.
func Release(ctx context.Context, c client.Writer, requests ...*ccv1.NodeRequest) error {
	for _, request := range requests {
		if request.DeletionTimestamp != nil {
			continue
		}
		if err := c.Delete(ctx, request.DeepCopy(), client.Preconditions{UID: &request.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting NodeRequest %s: %w", request.Name, err)
		}
	}
	return nil
}
