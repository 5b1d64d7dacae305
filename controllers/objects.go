package controllers

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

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

// requestsBy looks requests up for an event handler, which must not wait for the
// cache: it may be holding up the very event that it would wait for.
func (e *env) requestsBy(ctx context.Context, field, value string) ([]*ccv1.NodeRequest, error) {
	return e.requests(ctx, client.MatchingFields{field: value}, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
}

// poolsWhere is for event handlers, as requestsBy is.
func (e *env) poolsWhere(ctx context.Context, keep func(*ccv1.ComputePool) bool) ([]string, error) {
	var pools ccv1.ComputePoolList
	err := e.client.List(ctx, &pools, client.UnsafeDisableDeepCopy, client.DisableReadYourWritesConsistency)
	return lo.FilterMap(lo.ToSlicePtr(pools.Items), func(pool *ccv1.ComputePool, _ int) (string, bool) { return pool.Name, keep(pool) }), err
}

// read adds the items of a list to a snapshot. They may be the cache's own, and must not be changed.
func read(ctx context.Context, reader client.Reader, snapshot *simulator.Snapshot, list client.ObjectList, options ...client.ListOption) error {
	if err := reader.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...); err != nil {
		return err
	}
	items, err := meta.ExtractList(list)
	snapshot.Add(items...)
	return err
}
