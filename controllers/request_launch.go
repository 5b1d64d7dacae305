package controllers

import (
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/backend"
	"github.com/computeclass/computeclass/simulator"
)

const awaitingMachine = "the backend has not given a machine"

// admit holds a request against the limits, whoever made it and from however old a view.
func (r requestReconciler) admit(ctx context.Context, request *ccv1.NodeRequest) (*halt, error) {
	order := &request.Spec
	class, classErr := find[ccv1.ComputeClass](ctx, r.client, string(order.Class))
	pool, poolErr := find[ccv1.ComputePool](ctx, r.client, string(order.Pool))
	all, listErr := r.requests(ctx, client.UnsafeDisableDeepCopy)
	switch err := errors.Join(classErr, poolErr, listErr); {
	case err != nil:
		return nil, err
	case class == nil:
		return rejected(ccv1.ReasonClassNotFound, fmt.Sprintf("there is no ComputeClass %q", order.Class)), nil
	case pool == nil:
		return rejected(ccv1.ReasonNoMatchingPool, fmt.Sprintf("there is no ComputePool %q", order.Pool)), nil
	case backendOf(order.Backend) == nil:
		return rejected(ccv1.ReasonUnsupported, unsupportedBackend), nil
	case r.overdue(request):
		return rejected(ccv1.ReasonTimedOut, "the deadline passed before the request was looked at"), nil
	}
	if _, err := simulator.Predict(request.Name, order, pool); err != nil {
		return rejected(ccv1.ReasonInvalidMode, err.Error()), nil
	}
	var ledger simulator.Ledger
	for _, other := range all {
		if other.Has(ccv1.ConditionAdmitted) {
			ledger.Add(&other.Spec)
		}
	}
	if refusal := ledger.Check(class, pool, order, r.clock.Now()); refusal != nil {
		return rejected(refusal.Reason, refusal.Message), nil
	}
	return nil, nil
}

func (r requestReconciler) launch(ctx context.Context, request *ccv1.NodeRequest) (*halt, error) {
	providerID, err := backendOf(request.Spec.Backend).Launch(ctx, request)
	if refusal, ok := errors.AsType[*backend.Refusal](err); ok {
		return failed(refusal.Reason, refusal.Message), nil
	}
	switch {
	case err != nil && r.overdue(request):
		return waiting(ccv1.ReasonWaitingForMachine, err.Error()), nil
	case err != nil:
		return nil, fmt.Errorf("launching a machine: %w", err)
	case providerID == "":
		return waiting(ccv1.ReasonWaitingForMachine, awaitingMachine), nil
	}
	owner, err := r.otherOwner(ctx, request, providerID)
	if owner != "" {
		return failed(ccv1.ReasonConfigurationError, fmt.Sprintf("the backend gave machine %s, which belongs to request %s", providerID, owner)), nil
	}
	request.Status.ProviderID = providerID
	return nil, err
}

// otherOwner guards against a provider that answers two requests with one machine,
// which would have us repartition or delete a node that is in use.
func (r requestReconciler) otherOwner(ctx context.Context, request *ccv1.NodeRequest, providerID string) (string, error) {
	owners, err := r.requests(ctx, client.MatchingFields{byProviderID: providerID})
	for _, owner := range owners {
		if owner.Name != request.Name {
			return owner.Name, nil
		}
	}
	return "", err
}
