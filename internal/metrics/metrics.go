package metrics

import (
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/offering"
)

const prefix = "computeclass_"

// Metrics is a prometheus.Collector. It is safe for concurrent use.
type Metrics struct {
	startup                         *prometheus.HistogramVec
	refusals, fallbacks, migrations *prometheus.CounterVec
	disruptions, evictions          *prometheus.CounterVec
	// gauges are replaced as a whole, so that no scrape sees half of a plan, or a class that is gone.
	gauges atomic.Pointer[[]prometheus.Metric]
	// usage gives the gauges of the devices. They take a walk over every device and pod, so
	// they are worked out by the first scrape after a plan, and not by each plan.
	usage atomic.Pointer[func() usage]
	read  func() (*simulator.Snapshot, error)
	spend meter
	clock clock.PassiveClock
}

// New returns metrics that are not registered yet. A scrape may read the cluster with the function.
func New(read func() (*simulator.Snapshot, error), clock clock.PassiveClock) *Metrics {
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return prometheus.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, labels)
	}
	return &Metrics{
		read: read, clock: clock, spend: meter{accounts: map[series]*account{}},
		startup: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "node_startup_seconds", Help: "Time from a node's order until it reached a stage.",
			Buckets: []float64{1, 5, 15, 30, 60, 90, 120, 180, 240, 300, 450, 600, 900, 1800},
		}, []string{"pool", "stage"}),
		refusals:    counter("refusals_total", "Requests that failed before their node was ready.", "pool", "reason"),
		fallbacks:   counter("fallbacks_total", "Nodes that became ready on a priority below their class's best.", "class", "priority"),
		migrations:  counter("migrations_total", "Nodes whose pods were moved to a better priority, by the one that they left.", "class", "priority"),
		disruptions: counter("disruptions_total", "Nodes that were emptied and released.", "class", "reason"),
		evictions:   counter("evictions_total", "Pods that were evicted, to be moved or preempted.", "class", "reason"),
	}
}

func (m *Metrics) counted() []prometheus.Collector {
	return []prometheus.Collector{m.startup, m.refusals, m.fallbacks, m.migrations, m.disruptions, m.evictions}
}

// Describe implements prometheus.Collector.
func (m *Metrics) Describe(out chan<- *prometheus.Desc) {
	for _, collector := range m.counted() {
		collector.Describe(out)
	}
	for _, desc := range []*prometheus.Desc{pendingPods, nodes, cards, devicesInUse, hourlyCost, spendTotal, poolOpen, sparePods, lastPlan} {
		out <- desc
	}
}

// Collect implements prometheus.Collector.
func (m *Metrics) Collect(out chan<- prometheus.Metric) {
	for _, collector := range m.counted() {
		collector.Collect(out)
	}
	for _, gauge := range lo.FromPtr(m.gauges.Load()) {
		out <- gauge
	}
	if read := m.usage.Load(); read != nil {
		usage := (*read)()
		for _, metric := range slices.Concat(usage.gauges, m.spend.advance(usage.rates, m.clock.Now())) {
			out <- metric
		}
	}
}

// Advanced counts what has changed in a request's status. Call it once that is saved, so
// that a write which lost a race is not counted twice. The class may be nil.
func (m *Metrics) Advanced(class *ccv1.ComputeClass, before, after *ccv1.NodeRequest, now time.Time) {
	order := &after.Spec
	for _, stage := range []string{ccv1.ConditionAdmitted, ccv1.ConditionLaunched, ccv1.ConditionRegistered, ccv1.ConditionReady} {
		if after.Has(stage) && !before.Has(stage) {
			m.startup.WithLabelValues(string(order.Pool), stage).Observe(now.Sub(after.CreationTimestamp.Time).Seconds())
		}
	}
	switch ready := lo.FromPtr(meta.FindStatusCondition(after.Status.Conditions, ccv1.ConditionReady)); {
	case !before.Starting():
	case ready.Status == metav1.ConditionFalse:
		m.refusals.WithLabelValues(string(order.Pool), ready.Reason).Inc()
	case ready.Status == metav1.ConditionTrue && class != nil && slices.Contains(fallbacksOf(class), string(order.Priority)):
		m.fallbacks.WithLabelValues(class.Name, string(order.Priority)).Inc()
	}
}

// Emptied counts a node whose pods have been moved.
func (m *Metrics) Emptied(from *ccv1.NodeRequest, reason ccv1.DisruptionReason) {
	m.disruptions.WithLabelValues(string(from.Spec.Class), string(reason)).Inc()
	if reason == ccv1.DisruptionMigration {
		m.migrations.WithLabelValues(string(from.Spec.Class), string(from.Spec.Priority)).Inc()
	}
}

// Evicted counts a pod.
func (m *Metrics) Evicted(from *ccv1.NodeRequest, reason ccv1.DisruptionReason) {
	m.evictions.WithLabelValues(string(from.Spec.Class), string(reason)).Inc()
}

// fallbacksOf returns the priorities below a class's best tier.
func fallbacksOf(class *ccv1.ComputeClass) []string {
	return lo.FilterMap(offering.Ladder(class, nil), func(rung offering.Rung, _ int) (string, bool) { return rung.Priority.Name, rung.Tier > 0 })
}

// failures are the reasons for which a request's node never becomes ready.
var failures = []ccv1.Reason{
	ccv1.ReasonStockout, ccv1.ReasonQuotaExceeded, ccv1.ReasonConfigurationError, ccv1.ReasonTimedOut, ccv1.ReasonNodeMismatch,
	ccv1.ReasonXIDError, ccv1.ReasonInvalidMode, ccv1.ReasonRebootRequired, ccv1.ReasonNodeLost,
}

// startAtZero makes the counters that could come, since increase() misses a series' first step.
func (m *Metrics) startAtZero(snapshot *simulator.Snapshot) {
	for name, class := range snapshot.Classes {
		for _, priority := range fallbacksOf(class) {
			m.fallbacks.WithLabelValues(name, priority)
			m.migrations.WithLabelValues(name, priority)
		}
		for _, reason := range ccv1.DisruptionReasons() {
			m.evictions.WithLabelValues(name, string(reason))
			if reason != ccv1.DisruptionPreemption {
				m.disruptions.WithLabelValues(name, string(reason))
			}
		}
	}
	for name := range snapshot.Pools {
		for _, reason := range failures {
			m.refusals.WithLabelValues(name, string(reason))
		}
	}
}
