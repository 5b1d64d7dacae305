package suite

import (
	"path"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/e2e/sandbox"
	"github.com/computeclass/computeclass/internal/fixture"
)

// TestScenarios holds the planner's answers against the real scheduler, from zero and back.
func TestScenarios(t *testing.T) {
	scenarios, err := fixture.Scenarios(root)
	require.NoError(t, err)
	for _, s := range scenarios {
		t.Run(s.Name, func(t *testing.T) {
			w := newWorld(t)
			for _, pool := range s.Unavailable {
				w.set(pool, sandbox.AnnotationStock, "0")
			}
			w.apply(s.Manifests).expectRunning(s.Placed)
			// At rest, the planner wants nothing more, and has the same reasons as from files.
			eventually(t, func(c *assert.CollectT) {
				plan := planLive(t.Context(), c)
				assert.Empty(c, plan.Nodes)
				assert.Zero(c, plan.Placed)
				// The webhook refuses the pods of a namespace that their class is not for.
				assert.Equal(c, lo.OmitByKeys(lo.CoalesceMapOrEmpty(s.Unplaced), []ccv1.Reason{ccv1.ReasonNamespaceNotAllowed}), lo.CountValuesBy(plan.Unplaced, func(u struct{ Reason ccv1.Reason }) ccv1.Reason { return u.Reason }))
			})
			w.expectRunning(s.Placed)
			assert.Equal(t, lo.CoalesceMapOrEmpty(s.Nodes), w.launched())
			assert.Len(t, list(t, &ccv1.NodeRequestList{}).Items, lo.Sum(lo.Values(s.Nodes)))
			w.releaseAtOnce()
			if box.Autoscaler != nil {
				asked := lo.OmitBy(w.asked(), func(offering string, _ int) bool { return slices.Contains(s.Unavailable, path.Base(offering)) })
				if s.Overestimated {
					asked = lo.MapValues(asked, func(count int, offering string) int { return min(count, s.Nodes[offering]) })
				}
				assert.Equal(t, lo.CoalesceMapOrEmpty(s.Nodes), asked, "what cluster-autoscaler asked for")
			}
		})
	}
}
