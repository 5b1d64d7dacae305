// Package external is the backend whose machines another program provides. That
// program watches NodeRequests and answers in them; docs/external-backend.md has the protocol.
package external

import (
	"context"
	"slices"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/backend"
)

// Backend reads the provider's answers.
type Backend struct{}

var _ backend.Backend = Backend{}

// Launch returns what the provider has answered so far.
func (Backend) Launch(_ context.Context, request *ccv1.NodeRequest) (string, error) {
	answer := lo.FromPtr(request.Status.External)
	if answer.Refusal != nil {
		return "", (*backend.Refusal)(answer.Refusal)
	}
	return answer.ProviderID, nil
}

// Release waits for the provider's finalizer to go. The API server accepts no new
// finalizer on a deleted object, so a provider that has none cannot start a machine now.
func (Backend) Release(_ context.Context, request *ccv1.NodeRequest) (string, bool, error) {
	return lo.FromPtr(request.Status.External).ProviderID, !slices.Contains(request.Finalizers, ccv1.FinalizerMachine), nil
}
