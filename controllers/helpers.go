package controllers

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// maxMessage keeps a condition well within the API's limit, whatever a cloud says.
const maxMessage = 4096

func (e *env) setCondition(conditions *[]metav1.Condition, owner client.Object, kind string, status metav1.ConditionStatus, reason ccv1.Reason, message string) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: kind, Status: status, Reason: string(reason), Message: lo.Ellipsis(message, maxMessage),
		ObservedGeneration: owner.GetGeneration(), LastTransitionTime: metav1.NewTime(e.clock.Now()),
	})
}

// patch saves a change, if there is one, unless the object has changed meanwhile.
func (e *env) patch(ctx context.Context, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return e.client.Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// patchStatus is patch for the status.
func (e *env) patchStatus(ctx context.Context, before, after client.Object) error {
	if equality.Semantic.DeepEqual(before, after) {
		return nil
	}
	return e.client.Status().Patch(ctx, after, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// find returns a cluster-scoped object, or nil if there is none.
func find[T any, P interface {
	*T
	client.Object
}](ctx context.Context, reader client.Reader, name string) (P, error) {
	if name == "" {
		return nil, nil
	}
	object := P(new(T))
	if err := reader.Get(ctx, client.ObjectKey{Name: name}, object); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return object, nil
}

func (e *env) requests(ctx context.Context, options ...client.ListOption) ([]*ccv1.NodeRequest, error) {
	var list ccv1.NodeRequestList
	err := e.client.List(ctx, &list, options...)
	return lo.ToSlicePtr(list.Items), err
}

func (e *env) cards(ctx context.Context, node string) ([]ccv1.PhysicalGPU, error) {
	var list ccv1.PhysicalGPUList
	err := e.client.List(ctx, &list, client.MatchingFields{byNode: node})
	slices.SortFunc(list.Items, func(a, b ccv1.PhysicalGPU) int { return cmp.Compare(a.Spec.Index, b.Spec.Index) })
	return list.Items, err
}

// result asks to be run again at a time, unless that is zero. Losing a race with
// another writer is routine, so it is retried without being logged as a failure.
func (e *env) result(wake time.Time, err error) (ctrl.Result, error) {
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return ctrl.Result{RequeueAfter: 20 * time.Millisecond}, nil
	case err != nil, wake.IsZero():
		return ctrl.Result{}, err
	}
	return ctrl.Result{RequeueAfter: max(wake.Sub(e.clock.Now()), time.Millisecond)}, nil
}

// earliest ignores zero times.
func earliest(times ...time.Time) time.Time { return lo.Earliest(lo.Compact(times)...) }

// enqueue maps an event on one kind of object to the names of others.
func enqueue[T client.Object](names func(context.Context, T) ([]string, error)) handler.EventHandler {
	return handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, object client.Object) []ctrl.Request {
		typed, _ := object.(T)
		found, err := names(ctx, typed)
		if err != nil {
			log.FromContext(ctx).Error(err, "Cannot tell whom an event concerns", "object", object.GetName())
		}
		return lo.Map(found, func(name string, _ int) ctrl.Request {
			return ctrl.Request{NamespacedName: client.ObjectKey{Name: name}}
		})
	})
}

// requestsBy looks requests up for an event handler, which must not wait for the
// cache: it may be holding up the very event that it would wait for.
func (e *env) requestsBy(ctx context.Context, field, value string) ([]*ccv1.NodeRequest, error) {
	return e.requests(ctx, client.MatchingFields{field: value}, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
}

func (e *env) event(object client.Object, kind string, reason ccv1.Reason, action, note string) {
	// The API refuses a note of over 1 KiB.
	e.events.Eventf(object, nil, kind, string(reason), action, "%s", strings.ToValidUTF8(note[:min(len(note), 1024)], ""))
}
