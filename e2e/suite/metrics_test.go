package suite

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/computeclass/computeclass/e2e/sandbox"
	. "github.com/computeclass/computeclass/internal/fixture"
)

func TestMetricsFollowAFallback(t *testing.T) {
	address := lo.Must(sandbox.FreeAddress(t.Context()))
	box.StopController()
	require.NoError(t, box.StartController(t.Context(), "--metrics-address="+address))

	newWorld(t).set("spot", sandbox.AnnotationStock, "0").apply(spotThenOnDemand, Pods("app", 1, GPUs(1)), Pods("big", 1, Needs("cpu: 64"))).expectRunning(1)
	eventually(t, func(c *assert.CollectT) {
		text, err := sandbox.Scrape(t.Context(), address)
		require.NoError(c, err)
		for _, line := range []string{
			`computeclass_refusals_total{pool="spot",reason="Stockout"} 1`,
			`computeclass_fallbacks_total{class="gpu",priority="on-demand"} 1`,
			`computeclass_node_startup_seconds_count{pool="on-demand",stage="Ready"} 1`,
			`computeclass_devices_in_use{class="gpu",pool="on-demand",priority="on-demand"} 1`,
			`computeclass_pending_pods{class="gpu",reason="InsufficientResources"} 1`,
		} {
			assert.Contains(c, text, line+"\n")
		}
	})
}
