package external_test

import (
	"cmp"
	"math"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/backend"
	"github.com/computeclass/computeclass/backend/backendtest"
	"github.com/computeclass/computeclass/backend/external"
)

// provider follows docs/external-backend.md, one write a step.
type provider struct {
	t               *testing.T
	cluster         client.Client
	machines        map[types.UID]string
	stock, launched int
}

func (p *provider) Backend() backend.Backend { return external.Backend{} }
func (p *provider) Spec() ccv1.Backend {
	return ccv1.Backend{External: &ccv1.ExternalBackend{Name: "test"}}
}
func (p *provider) Running() []string     { return lo.Values(p.machines) }
func (p *provider) Launched() int         { return p.launched }
func (p *provider) SetStock(machines int) { p.stock = machines }

func (p *provider) Step() {
	var list ccv1.NodeRequestList
	require.NoError(p.t, p.cluster.List(p.t.Context(), &list))
	slices.SortFunc(list.Items, func(a, b ccv1.NodeRequest) int { return cmp.Compare(a.Spec.Sequence, b.Spec.Sequence) })
	for _, request := range lo.ToSlicePtr(list.Items) {
		switch {
		case request.Has(ccv1.ConditionDrained):
			delete(p.machines, request.UID)
			controllerutil.RemoveFinalizer(request, ccv1.FinalizerMachine)
			require.NoError(p.t, p.cluster.Update(p.t.Context(), request))
		case request.Ending() || request.Status.External != nil:
		case controllerutil.AddFinalizer(request, ccv1.FinalizerMachine):
			require.NoError(p.t, p.cluster.Update(p.t.Context(), request))
		default:
			request.Status.External = p.launch(request.UID)
			require.NoError(p.t, p.cluster.Status().Update(p.t.Context(), request))
		}
	}
}

func (p *provider) launch(key types.UID) *ccv1.ExternalStatus {
	if len(p.machines) >= p.stock {
		return &ccv1.ExternalStatus{Refusal: &ccv1.Refusal{Reason: ccv1.ReasonStockout}}
	}
	p.launched++
	p.machines[key] = "test://" + string(key)
	return &ccv1.ExternalStatus{ProviderID: p.machines[key]}
}

func TestConformance(t *testing.T) {
	backendtest.Run(t, func(t *testing.T, cluster client.Client, _ *clocktesting.FakeClock) backendtest.Cloud {
		return &provider{t: t, cluster: cluster, machines: map[types.UID]string{}, stock: math.MaxInt}
	})
}
