// Package backend is the small interface between the controller and machines.
package backend

import (
	"context"
	"fmt"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// Backend gets and gives back machines. The controller may be killed at any moment,
// so both methods are called again and again for one request, and must act only once.
type Backend interface {
	// Launch asks for an admitted request's machine. It returns the machine's provider
	// ID, or "" while there is none yet. A *Refusal says that none will come; any
	// other error is retried until the request's deadline.
	Launch(ctx context.Context, request *ccv1.NodeRequest) (providerID string, err error)

	// Release gives back whatever a drained request has, and reports whether that is
	// done. It returns the provider ID of a machine that came too late for Launch to
	// report, so that its Node is not left behind.
	Release(ctx context.Context, request *ccv1.NodeRequest) (providerID string, gone bool, err error)
}

// Refusal is a backend's no. Its reason is Stockout, QuotaExceeded or ConfigurationError.
type Refusal ccv1.Refusal //nolint:errname // The API's word for it.

func (r *Refusal) Error() string { return fmt.Sprintf("%s: %s", r.Reason, r.Message) }
