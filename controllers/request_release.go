package controllers

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/units"
	"github.com/computeclass/computeclass/simulator"
)

// recheck is how often a release looks again unprompted, for pods that have become
// stuck and for backends that send no event.
const recheck = 30 * time.Second

// release takes a deleted request to its end: cordon, wait for the pods, give the
// machine back, and delete the Node. It returns when to look again.
func (r requestReconciler) release(ctx context.Context, request *ccv1.NodeRequest) (time.Time, error) {
	if !controllerutil.ContainsFinalizer(request, ccv1.FinalizerRelease) {
		return time.Time{}, nil
	}
	pool, err := find[ccv1.ComputePool](ctx, r.client, string(request.Spec.Pool))
	if err != nil {
		return time.Time{}, err
	}
	if pool != nil && pool.DeletionTimestamp != nil && pool.Spec.DeletionPolicy == ccv1.DeletionPolicyOrphan && request.Has(ccv1.ConditionReady) {
		// It never becomes Drained, so no provider terminates the machine.
		return time.Time{}, r.removeFinalizers(ctx, request, ccv1.FinalizerMachine, ccv1.FinalizerRelease)
	}
	later := r.clock.Now().Add(recheck)
	if !request.Has(ccv1.ConditionDrained) {
		before := request.DeepCopy()
		if err := r.drain(ctx, request); err != nil {
			return later, err
		}
		if err := r.patchStatus(ctx, before, request); err != nil || !request.Has(ccv1.ConditionDrained) {
			return later, err
		}
	}
	if request.Has(ccv1.ConditionAdmitted) {
		providerID, gone, err := backendOf(request.Spec.Backend).Release(ctx, request)
		if err != nil || !gone {
			return later, err
		}
		if err := r.deleteNode(ctx, request, cmp.Or(request.Status.ProviderID, providerID)); err != nil {
			return later, err
		}
	}
	if err := r.removeFinalizers(ctx, request, ccv1.FinalizerRelease); err != nil {
		return later, err
	}
	log.FromContext(ctx).Info("Released", "pool", request.Spec.Pool, "node", request.Status.NodeName)
	return time.Time{}, nil
}

func (r requestReconciler) drain(ctx context.Context, request *ccv1.NodeRequest) error {
	busy, err := r.cordon(ctx, request)
	if err != nil {
		return err
	}
	status, reason, message := metav1.ConditionTrue, ccv1.Reason(ccv1.ConditionDrained), "waiting for the backend to remove the machine"
	if len(busy) > 0 {
		status, reason = metav1.ConditionFalse, ccv1.ReasonWaitingForPods
		message = fmt.Sprintf("waiting for %s to end or be drained: %s", units.Count(len(busy), "pod"), strings.Join(busy[:min(len(busy), 5)], ", "))
	}
	r.set(request, ccv1.ConditionDrained, status, reason, message)
	// A failure's reason stays, as the record of why the node goes.
	if ready := meta.FindStatusCondition(request.Status.Conditions, ccv1.ConditionReady); ready == nil || ready.Status != metav1.ConditionFalse || ready.Reason == string(ccv1.ReasonDeleting) {
		r.set(request, ccv1.ConditionReady, metav1.ConditionFalse, ccv1.ReasonDeleting, message)
	}
	request.Status.Deadline = nil
	return nil
}

// cordon closes the request's node, and returns the workloads that still run there.
func (r requestReconciler) cordon(ctx context.Context, request *ccv1.NodeRequest) ([]string, error) {
	node, err := r.nodeOf(ctx, request.Status.ProviderID)
	if node == nil {
		return nil, err
	}
	before := node.DeepCopy()
	node.Spec.Unschedulable = true
	if err := r.patch(ctx, before, node); err != nil {
		return nil, err
	}
	// Live, and after the cordon: the cache may not show a pod that was just bound.
	var pods corev1.PodList
	if err := r.live.List(ctx, &pods, client.MatchingFields{byNode: node.Name}); err != nil {
		return nil, err
	}
	busy := lo.FilterMap(pods.Items, func(pod corev1.Pod, _ int) (string, bool) {
		return pod.Namespace + "/" + pod.Name, simulator.IsWorkload(&pod, r.clock.Now())
	})
	slices.Sort(busy)
	return busy, nil
}

func (r requestReconciler) deleteNode(ctx context.Context, request *ccv1.NodeRequest, providerID string) error {
	if owner, err := r.otherOwner(ctx, request, providerID); owner != "" || err != nil {
		return err
	}
	node, err := r.nodeOf(ctx, providerID)
	if node == nil {
		return err
	}
	return client.IgnoreNotFound(r.client.Delete(ctx, node, client.Preconditions{UID: &node.UID}))
}

func (r requestReconciler) removeFinalizers(ctx context.Context, request *ccv1.NodeRequest, finalizers ...string) error {
	before := request.DeepCopy()
	request.Finalizers = lo.Without(request.Finalizers, finalizers...)
	return r.patch(ctx, before, request)
}
