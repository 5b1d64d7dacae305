package metrics

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"
	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clocktesting "k8s.io/utils/clock/testing"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator"
)

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

var stopped = clocktesting.NewFakePassiveClock(now)

// busy has a ready node of the second priority with one of its two cards held, a starting one, and three waiting pods.
func busy(t *testing.T) *simulator.Snapshot {
	t.Helper()
	snapshot, err := clustertest.Load(
		Pool("spot", "nvidia-l4:2", "paused: true"), Pool("p", "nvidia-l4:2", "hourlyPrice: '1.25'"),
		Class("priorities: [{name: best, pools: [spot]}, {name: next, pools: [p]}]", "spare: [{name: s, pods: 2, resources: {nvidia.com/gpu: 1}}]"),
		Pods("big", 2, Needs("cpu: 99")), Pods("typo", 1, "nodeSelector: {computeclass.dev/class: nonsense}"),
	)
	require.NoError(t, err)
	clustertest.Hold(snapshot, "default/holder", clustertest.Deliver(snapshot, clustertest.Order(snapshot, "next")).Name, "gpu-1")
	clustertest.Order(snapshot, "next")
	return snapshot
}

func planned(t *testing.T, m *Metrics, snapshot *simulator.Snapshot) {
	t.Helper()
	plan, err := simulator.NewPlan(t.Context(), snapshot, simulator.Options{Now: now})
	require.NoError(t, err)
	m.read = func() (*simulator.Snapshot, error) { return snapshot, nil }
	m.Planned(snapshot, plan, now)
}

func gather(t *testing.T, m *Metrics) []*dto.MetricFamily {
	t.Helper()
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(m))
	families, err := registry.Gather()
	require.NoError(t, err)
	return families
}

// values gives each series that is not zero, with its labels in the order of their names.
func values(t *testing.T, m *Metrics) map[string]float64 {
	t.Helper()
	all := map[string]float64{}
	for _, family := range gather(t, m) {
		for _, s := range family.GetMetric() {
			labels := lo.Map(s.GetLabel(), func(l *dto.LabelPair, _ int) string { return l.GetValue() })
			all[strings.TrimPrefix(family.GetName(), prefix)+"{"+strings.Join(labels, ",")+"}"] = s.GetGauge().GetValue() + s.GetCounter().GetValue() + s.GetHistogram().GetSampleSum()
		}
	}
	return lo.OmitByValues(all, []float64{0})
}

func TestGaugesDescribeTheLatestPlan(t *testing.T) {
	m := New(nil, stopped)
	assert.Empty(t, gather(t, m), "a replica that is not the leader")
	planned(t, m, busy(t))
	assert.Equal(t, map[string]float64{
		"pending_pods{gpu,InsufficientResources}": 2, "pending_pods{,ClassNotFound}": 1,
		"nodes{gpu,p,next,ready}": 1, "nodes{gpu,p,next,starting}": 1, "hourly_cost{gpu,p,next}": 1.25,
		"cards{gpu,p,next,busy}": 1, "cards{gpu,p,next,idle}": 1, "devices_in_use{gpu,p,next}": 1,
		"spare_pods{gpu,s,wanted}": 2, "spare_pods{gpu,s,ready}": 1, "pool_open{p}": 1, "last_plan_timestamp_seconds{}": float64(now.Unix()),
	}, values(t, m))

	planned(t, m, &simulator.Snapshot{})
	assert.Equal(t, []string{"last_plan_timestamp_seconds{}"}, lo.Keys(values(t, m)))
}

func TestDevicesAreCountedOnlyByTheFirstScrapeAfterAPlan(t *testing.T) {
	snapshot := busy(t)
	reads := 0
	m := New(func() (*simulator.Snapshot, error) {
		reads++
		return snapshot, nil
	}, stopped)
	for plans := range 2 {
		m.Planned(snapshot, &simulator.Plan{}, now)
		m.Planned(snapshot, &simulator.Plan{}, now)
		assert.Equal(t, plans, reads)
		gather(t, m)
		gather(t, m)
		assert.Equal(t, plans+1, reads)
	}
}

func TestSpendingAddsUpOverTime(t *testing.T) {
	clock := clocktesting.NewFakeClock(now)
	m := New(nil, clock)
	spent := func(after time.Duration) map[string]float64 {
		clock.Step(after)
		return lo.PickBy(values(t, m), func(name string, _ float64) bool { return strings.HasPrefix(name, "spend_total") })
	}
	planned(t, m, busy(t))
	assert.Empty(t, spent(0))
	assert.Equal(t, map[string]float64{"spend_total{gpu,p,default,used}": 1.25, "spend_total{gpu,p,,spare}": 1.25}, spent(2*time.Hour))

	planned(t, m, &simulator.Snapshot{})
	last := map[string]float64{"spend_total{gpu,p,default,used}": 2.5, "spend_total{gpu,p,,spare}": 2.5}
	assert.Equal(t, last, spent(2*time.Hour))
	assert.Equal(t, last, spent(keepSpend))
	assert.Empty(t, spent(time.Second), "a namespace that has gone leaves no series")
}

func TestEachStepOfARequestIsCountedOnce(t *testing.T) {
	m := New(nil, stopped)
	snapshot := busy(t)
	class := snapshot.Classes["gpu"]
	ready := snapshot.Requests["p-1"]
	ready.CreationTimestamp = metav1.NewTime(now)
	launched := ready.DeepCopy()
	launched.Status.Conditions = launched.Status.Conditions[:2]
	failed := launched.DeepCopy()
	failed.Status.Conditions = append(failed.Status.Conditions, metav1.Condition{Type: ccv1.ConditionReady, Status: metav1.ConditionFalse, Reason: "TimedOut"})
	best := ready.DeepCopy()
	best.Spec.Priority = "best"

	m.Advanced(class, launched, ready, now.Add(time.Minute))
	m.Advanced(class, ready, ready, now.Add(time.Hour))
	m.Advanced(class, launched, best, now)
	m.Advanced(class, launched, failed, now)
	m.Advanced(class, ready, failed, now) // A node that has served was not refused.
	m.Emptied(ready, ccv1.DisruptionMigration)
	m.Emptied(ready, ccv1.DisruptionDrift)
	m.Evicted(ready, ccv1.DisruptionPreemption)
	assert.Equal(t, map[string]float64{
		"node_startup_seconds{p,Registered}": 60, "node_startup_seconds{p,Ready}": 60,
		"refusals_total{p,TimedOut}": 1, "fallbacks_total{gpu,next}": 1, "migrations_total{gpu,next}": 1,
		"disruptions_total{gpu,Migration}": 1, "disruptions_total{gpu,Drift}": 1, "evictions_total{gpu,Preemption}": 1,
	}, values(t, m))
}

func TestRulesDashboardAndManualNameTheMetricsThatExist(t *testing.T) {
	m := New(nil, stopped)
	snapshot := busy(t)
	planned(t, m, snapshot)
	m.Advanced(nil, snapshot.Requests["p-2"], snapshot.Requests["p-1"], now)
	labelNames := lo.SliceToMap(gather(t, m), func(f *dto.MetricFamily) (string, []string) {
		return f.GetName(), lo.Map(f.GetMetric()[0].GetLabel(), func(l *dto.LabelPair, _ int) string { return l.GetName() })
	})
	metric := regexp.MustCompile(prefix + `\w+`)
	label := regexp.MustCompile(`[{,](\w+)(?:=|!~)|by \((\w+)(?:, (\w+))?\)`)
	for path, complete := range map[string]bool{"charts/computeclass/files/alerts.yaml": false, "charts/computeclass/files/dashboard.json": false, "docs/metrics.md": true} {
		text, err := os.ReadFile("../../" + path)
		require.NoError(t, err)
		var named []string
		for line := range strings.Lines(string(text)) {
			for _, name := range metric.FindAllString(line, -1) {
				name = strings.TrimSuffix(name, "_bucket")
				named = append(named, name)
				for _, used := range label.FindAllStringSubmatch(line, -1) {
					assert.Subset(t, labelNames[name], lo.Without(used[1:], "", "le", "__name__"), line)
				}
			}
		}
		require.NotEmpty(t, named, path)
		assert.Subset(t, lo.Keys(labelNames), named, path)
		if complete {
			assert.Subset(t, named, lo.Keys(labelNames), path)
		}
	}
}

func TestTheAlertOnFailingPoolsCoversEveryFailureButThoseOfCapacity(t *testing.T) {
	text, err := os.ReadFile("../../charts/computeclass/files/alerts.yaml")
	require.NoError(t, err)
	found := regexp.MustCompile(`refusals_total\{reason=~"([^"]+)"`).FindStringSubmatch(string(text))
	require.NotNil(t, found)
	alerted := lo.Map(strings.Split(found[1], "|"), func(name string, _ int) ccv1.Reason { return ccv1.Reason(name) })
	assert.ElementsMatch(t, lo.Without(failures, ccv1.ReasonStockout, ccv1.ReasonNodeLost), alerted)
}
