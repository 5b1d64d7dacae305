package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/dynamic-resource-allocation/resourceslice"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/nodeagent/internal/hardware"
)

// resync is how often the cards are compared with the request unprompted.
const resync = time.Minute

// reconciler keeps the cards, the slices and the PhysicalGPUs in line with the node's request.
type reconciler struct {
	*plugin
	// client caches this node's requests. Everything else is read live, so that an
	// agent watches nothing that grows with the cluster.
	client  client.Client
	live    client.Reader
	publish func(context.Context, resourceslice.DriverResources) error
}

func (r *reconciler) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("agent").
		// A driver that is still installing must be noticed soon after it is done.
		WithOptions(controller.Options{RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](100*time.Millisecond, 10*time.Second)}).
		Watches(&ccv1.NodeRequest{},
			handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []ctrl.Request { return []ctrl.Request{{}} }),
			builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		// The cards are reported even if no request ever comes.
		WatchesRawSource(source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[ctrl.Request]) error {
			queue.Add(ctrl.Request{})
			return nil
		})).
		Complete(r)
}

func (r *reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	var requests ccv1.NodeRequestList
	if err := r.client.List(ctx, &requests); err != nil {
		return ctrl.Result{}, err
	}
	// A node's name may be used again while its predecessor's request is still ending.
	var order *ccv1.NodeRequestSpec
	if len(requests.Items) > 0 {
		newest := lo.MaxBy(requests.Items, func(a, b ccv1.NodeRequest) bool { return a.Spec.Sequence > b.Spec.Sequence })
		order = &newest.Spec
	}
	cards, slices, applyErr := r.configure(ctx, order)
	// The cards come first, so that the pool knows their real sizes before the node is used.
	reportErr := r.report(ctx, cards, order, applyErr)
	if err := errors.Join(applyErr, reportErr, r.publish(ctx, resources(slices))); err != nil {
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: resync}, nil
}

func resources(slices []*resourcev1.ResourceSlice) resourceslice.DriverResources {
	pools := map[string]resourceslice.Pool{}
	for _, slice := range slices {
		pool := pools[slice.Spec.Pool.Name]
		pool.Slices = append(pool.Slices, resourceslice.Slice{Devices: slice.Spec.Devices, SharedCounters: slice.Spec.SharedCounters})
		pools[slice.Spec.Pool.Name] = pool
	}
	return resourceslice.DriverResources{Pools: pools}
}

func (r *reconciler) report(ctx context.Context, cards []*hardware.Card, order *ccv1.NodeRequestSpec, applyErr error) error {
	node := &corev1.Node{}
	if err := r.live.Get(ctx, client.ObjectKey{Name: r.node}, node); err != nil {
		return fmt.Errorf("reading the node: %w", err)
	}
	applied := metav1.Condition{Type: ccv1.ConditionModeApplied, Status: metav1.ConditionUnknown, Reason: "NoRequest", Message: "no NodeRequest names this node"}
	var mode *ccv1.Mode
	if applyErr != nil {
		applied.Status, applied.Reason, applied.Message = metav1.ConditionFalse, "Failed", applyErr.Error()
	} else if order != nil {
		applied.Status, applied.Reason, applied.Message, mode = metav1.ConditionTrue, "Applied", order.Mode.String(), &order.Mode
	}
	for i, card := range cards {
		gpu, err := r.ensureGPU(ctx, node, i)
		if err != nil {
			return err
		}
		before := gpu.Status.DeepCopy()
		gpu.Status.UUID, gpu.Status.PCIBusID, gpu.Status.Card, gpu.Status.Mode = card.UUID, card.PCIBusID, card.Card, mode
		meta.SetStatusCondition(&gpu.Status.Conditions, applied)
		if equality.Semantic.DeepEqual(before, &gpu.Status) {
			continue
		}
		if err := r.client.Status().Update(ctx, gpu); err != nil {
			return fmt.Errorf("reporting %s: %w", gpu.Name, err)
		}
	}
	return nil
}

// ensureGPU returns a card's object, owned by the node so that it goes with it.
func (r *reconciler) ensureGPU(ctx context.Context, node *corev1.Node, index int) (*ccv1.PhysicalGPU, error) {
	gpu := &ccv1.PhysicalGPU{Spec: ccv1.PhysicalGPUSpec{NodeName: node.Name, Index: int32(index)}}
	gpu.Name = fmt.Sprintf("%s-gpu-%d", node.Name, index)
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: node.Name, UID: node.UID}}
	err := r.live.Get(ctx, client.ObjectKeyFromObject(gpu), gpu)
	if apierrors.IsNotFound(err) {
		gpu.OwnerReferences = owners
		err = r.client.Create(ctx, gpu)
	} else if err == nil && !equality.Semantic.DeepEqual(gpu.OwnerReferences, owners) {
		gpu.OwnerReferences = owners
		err = r.client.Update(ctx, gpu)
	}
	if err != nil {
		return nil, fmt.Errorf("recording %s: %w", gpu.Name, err)
	}
	return gpu, nil
}
