package simulator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/offering"
	"github.com/computeclass/computeclass/simulator/sim"
)

type (
	nodes   = map[string]int
	reasons = map[ccv1.Reason]int
)

const (
	host = corev1.LabelHostname
	zone = corev1.LabelTopologyZone
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

func load(tb testing.TB, documents ...string) *simulator.Snapshot {
	tb.Helper()
	snapshot, err := clustertest.Load(documents...)
	require.NoError(tb, err)
	return snapshot
}

func plan(tb testing.TB, snapshot *simulator.Snapshot, unavailable ...string) *simulator.Plan {
	tb.Helper()
	result, err := simulator.NewPlan(tb.Context(), snapshot, simulator.Options{Now: now, Unavailable: unavailable})
	require.NoError(tb, err)
	return result
}

// check also asserts that, with the plan's nodes on their way, nothing more is bought.
func check(t *testing.T, s Scenario) *simulator.Plan {
	t.Helper()
	snapshot := load(t, s.Manifests)
	got := plan(t, snapshot, s.Unavailable...)
	assert.Equal(t, lo.CoalesceMapOrEmpty(s.Nodes), Count(got.Orders))
	assert.Len(t, got.Placed, s.Placed)
	assert.Equal(t, lo.CoalesceMapOrEmpty(s.Unplaced), lo.CountValuesBy(got.Unplaced, func(u simulator.Unplaced) ccv1.Reason { return u.Reason }))

	request(snapshot, got.Orders...)
	again := plan(t, snapshot, s.Unavailable...)
	assert.Empty(t, again.Orders, "planning again buys more")
	assert.Len(t, again.Placed, s.Placed)
	return got
}

// request adds a NodeRequest for each order, as the decider does.
func request(snapshot *simulator.Snapshot, orders ...*ccv1.NodeRequestSpec) {
	for _, order := range orders {
		clustertest.Request(snapshot, order).CreationTimestamp.Time = now
	}
}

// running adds a ready node of the class "gpu", from the first pool of a priority. It has its request's name.
func running(tb testing.TB, snapshot *simulator.Snapshot, priority, tenant string) *corev1.Node {
	tb.Helper()
	rung, ok := lo.Find(offering.Ladder(snapshot.Classes["gpu"], snapshot.Pools), func(r offering.Rung) bool { return r.Priority.Name == priority })
	require.True(tb, ok)
	return clustertest.Deliver(snapshot, clustertest.Request(snapshot, rung.Offerings[0].Order(tenant)))
}

// bound returns a pod on a node.
func bound(name, node, more string) string {
	return Object("v1", "Pod", name, fmt.Sprintf("spec: {nodeName: %s, %s}, %s", node, Needs("cpu: 1"), more))
}

// allocated returns a claim that holds one device of the node p-1.
func allocated(name, device, metadata, status string) string {
	return Object("resource.k8s.io/v1", "ResourceClaim", name, fmt.Sprintf(`metadata: {%s}, spec: {devices: {%s}}, status: {allocation: {
		devices: {results: [{request: r0, driver: gpu.computeclass.dev, pool: %s, device: %s}]},
		nodeSelector: {nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [%[3]s]}]}]}}, %[5]s}`,
		metadata, Requests(""), "p-1", device, status))
}

func stages(p *simulator.Plan) []sim.Stage {
	return lo.Map(p.Placed, func(placed simulator.Placement, _ int) sim.Stage { return placed.Stage })
}

// devicesOf returns the names of those that a pod is planned to get.
func devicesOf(p simulator.Placement) (names []string) {
	for _, allocation := range p.Devices {
		for _, result := range allocation.Devices.Results {
			names = append(names, result.Device)
		}
	}
	return names
}
