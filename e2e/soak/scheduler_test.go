package soak

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/provision"
	"github.com/computeclass/computeclass/simulator"
)

// countByApp leaves out pods with a spread. Which zones count for those depends on which nodes come first.
func countByApp(pods []*corev1.Pod) map[string]int {
	return lo.CountValues(lo.FilterMap(pods, func(pod *corev1.Pod, _ int) (string, bool) {
		return pod.Labels["app"], len(pod.Spec.TopologySpreadConstraints) == 0
	}))
}

func TestThePlanAgreesWithTheScheduler(t *testing.T) {
	kinds, err := cluster.Kinds(box.Client.RESTMapper())
	require.NoError(t, err)
	for i := range *worlds {
		t.Run(fmt.Sprint("seed ", *seed+i), func(t *testing.T) {
			w := fixture.NewRandomWorld(*seed+i, 5, false)
			if !box.Features.Has(ccv1.GatePartitionableDevices) || !box.Features.Has(ccv1.GateConsumableCapacity) {
				t.Skip("the worlds use every mode")
			}
			files, err := provision.Load(w.Documents...)
			require.NoError(t, err)
			planned, err := simulator.NewPlan(t.Context(), files, simulator.Options{Now: time.Now()})
			require.NoError(t, err)

			before := len(box.Cloud.Launched())
			apply(t, w.Documents...)
			eventually(t, func(c *assert.CollectT) {
				snapshot, err := cluster.Snapshot(t.Context(), box.Client, kinds)
				require.NoError(c, err)
				require.Equal(c, len(files.Pods), len(snapshot.Pods)) //nolint:testifylint // Len would print the pods.
				now, err := simulator.NewPlan(t.Context(), snapshot, simulator.Options{Now: time.Now()})
				require.NoError(c, err)
				assert.Empty(c, fixture.Count(now.Orders), "still to be bought")
				assert.Empty(c, lo.Map(now.Placed, func(p simulator.Placement, _ int) string { return p.Pod.Name + " on " + p.Node }), "placed, but not bound")
				assert.Equal(c, countByApp(lo.Map(planned.Placed, func(p simulator.Placement, _ int) *corev1.Pod { return p.Pod })), countByApp(lo.ToSlicePtr(running(c))))
			})
			// The scheduler's order may cost nodes, but each must have been for a pod or a floor.
			bought := len(box.Cloud.Launched()) - before
			assert.LessOrEqual(t, bought, len(planned.Orders)+len(planned.Placed))
			t.Logf("%d of %d pods run, on %d nodes where %d were planned", len(running(t)), len(files.Pods), bought, len(planned.Orders))
		})
	}
}
