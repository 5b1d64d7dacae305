package simulator_test

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/simulator"
)

var seeds = flag.Uint64("seeds", 100, "how many random worlds to plan")

// randomWorld is documents, and the devices that a pod of each app needs.
type randomWorld struct {
	*rand.Rand
	documents []string
	demands   map[string][]demand
}

func (w *randomWorld) pick(choices ...string) string { return choices[w.IntN(len(choices))] }

func newRandomWorld(seed uint64) *randomWorld {
	w := &randomWorld{Rand: rand.New(rand.NewPCG(seed, 0)), demands: map[string][]demand{}}
	for i := range 2 + w.IntN(3) {
		w.documents = append(w.documents, Pool(fmt.Sprint("p", i), w.pick("", "nvidia-l4:1", "nvidia-l4:4", "nvidia-h100-80gb:1", "nvidia-h100-80gb:2", "nvidia-a100-80gb:1"),
			w.pick("", "", "maxNodes: 1", "maxNodes: 4"), w.pick("", "hourlyPrice: '1.5'", "hourlyPrice: '4'"), w.pick("", "machine: {allocatable: {cpu: '6'}}"), w.pick("", "zones: [a]", "zones: [b]")))
	}
	for _, class := range []string{"one", "two"} {
		priorities := lo.Times(1+w.IntN(3), func(i int) string {
			return fmt.Sprintf("{name: r%d, %s}", i, w.pick("", "minNodes: 1", "mig: {profile: 1g.10gb}", "mig: {layout: [3g.40gb, 2g.20gb, 1g.10gb]}", "mig: {dynamic: [1g.10gb, 2g.20gb, 3g.40gb]}",
				"sharing: {strategy: TimeSlicing, maxClients: 3}", "sharing: {strategy: MPS}", "mig: {profile: 3g.40gb}, sharing: {strategy: MPS, maxClients: 2}"))
		})
		w.documents = append(w.documents, Object("computeclass.dev/v1", "ComputeClass", class, "spec: {"+strings.Join(lo.Compact([]string{
			"priorities: [" + strings.Join(priorities, ", ") + "]",
			w.pick("", "", "limits: {nodes: 3}", "limits: {accelerators: 5}", "limits: {cpu: '40'}", "limits: {hourlyPrice: '9'}"),
			w.pick("", "", "minNodes: 2", "allowCrossNamespaceSharing: true", "whenUnsatisfiable: ScaleUpAnyway"),
			w.pick("", "", "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: red}}"),
		}), ", ")+"}"))
	}
	for i := range 2 + w.IntN(5) {
		w.addApp(fmt.Sprint("app", i))
	}
	return w
}

func (w *randomWorld) addApp(app string) {
	kinds := []demand{{}, {}, {profile: "1g.10gb"}, {profile: "2g.20gb"}, {profile: "3g.40gb"}, {memoryGiB: 5}, {memoryGiB: 18}}
	name, kind, count := w.pick("red/", "blue/")+app, kinds[w.IntN(len(kinds))], 1+w.IntN(5)/4
	w.demands[app] = slices.Repeat([]demand{kind}, count)
	w.documents = append(w.documents, Template(name, Requests(kind.request(count))), Pods(name, 1+w.IntN(12),
		"nodeSelector: {computeclass.dev/class: "+w.pick("one", "two")+"}", strings.Replace(Uses(app), "cpu: 1", "cpu: "+w.pick("500m", "1", "5"), 1),
		w.pick("", "", "", "priority: 5", Affinity("podAntiAffinity", app, host), Spread(app, zone, ""))))
}

// outline is all that a plan decides.
func outline(p *simulator.Plan) []string {
	return slices.Concat(
		lo.Map(p.Orders, func(order *ccv1.NodeRequestSpec, _ int) string { return simulator.KindOf(order) }),
		lo.Map(p.Placed, func(placed simulator.Placement, _ int) string { return placed.Pod.Name + " " + placed.Node }),
		lo.Map(p.Unplaced, func(u simulator.Unplaced, _ int) string { return fmt.Sprint(u.Pod.Name, u.Refusal) }))
}

func TestRandomWorldsBreakNoRule(t *testing.T) {
	placed := 0
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := newRandomWorld(seed)
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(Join(w.documents...))
				}
			})
			snapshot := load(t, w.documents...)
			got := plan(t, snapshot)
			placed += len(got.Placed)
			require.Len(t, snapshot.Pods, len(got.Placed)+len(got.Unplaced))
			checkLimits(t, snapshot, got.Orders)
			for _, together := range lo.GroupBy(got.Placed, func(p simulator.Placement) string { return p.Node }) {
				w.checkNode(t, snapshot, together[0].Order, lo.Map(together, func(p simulator.Placement, _ int) *corev1.Pod { return p.Pod }))
			}

			w.Shuffle(len(w.documents), func(i, j int) { w.documents[i], w.documents[j] = w.documents[j], w.documents[i] })
			assert.Equal(t, outline(got), outline(plan(t, load(t, w.documents...))), "in another order")

			request(snapshot, got.Orders...)
			again := plan(t, snapshot)
			assert.Empty(t, Count(again.Orders), "planning again buys more")
			// A node that was bought for a later pod may be in a zone that an earlier one must now spread to.
			if !strings.Contains(Join(w.documents...), "topologySpreadConstraints") {
				assert.GreaterOrEqual(t, len(again.Placed), len(got.Placed), "planning again places fewer")
			}
		})
	}
	t.Logf("%d pods were placed", placed)
}

func checkLimits(t *testing.T, snapshot *simulator.Snapshot, orders []*ccv1.NodeRequestSpec) {
	t.Helper()
	for pool, count := range lo.CountValuesBy(orders, func(o *ccv1.NodeRequestSpec) string { return string(o.Pool) }) {
		if most := snapshot.Pools[pool].Spec.MaxNodes; most != nil {
			assert.LessOrEqual(t, count, int(*most), pool)
		}
	}
	for class, own := range lo.GroupBy(orders, func(o *ccv1.NodeRequestSpec) string { return string(o.Class) }) {
		limits := snapshot.Classes[class].Spec.Limits
		within := func(limited bool, most int64, of func(*ccv1.NodeRequestSpec) int64) {
			assert.False(t, limited && lo.SumBy(own, of) > most, "class %s is over %d", class, most)
		}
		within(limits.Nodes != nil, int64(lo.FromPtr(limits.Nodes)), func(*ccv1.NodeRequestSpec) int64 { return 1 })
		within(limits.Accelerators != nil, int64(lo.FromPtr(limits.Accelerators)), func(o *ccv1.NodeRequestSpec) int64 { return int64(lo.FromPtr(o.Machine.Accelerator).Count) })
		within(limits.CPU != nil, new(lo.FromPtr(limits.CPU)).Value(), func(o *ccv1.NodeRequestSpec) int64 { return o.Machine.Allocatable.Cpu().Value() })
		most, limited := limits.HourlyPrice.Micros()
		within(limited, most, func(o *ccv1.NodeRequestSpec) int64 {
			price, priced := o.HourlyPrice.Micros()
			return lo.Ternary(priced, price, most+1)
		})
	}
}

func (w *randomWorld) checkNode(t *testing.T, snapshot *simulator.Snapshot, order *ccv1.NodeRequestSpec, pods []*corev1.Pod) {
	t.Helper()
	class := snapshot.Classes[string(order.Class)]
	apps := lo.CountValuesBy(pods, func(pod *corev1.Pod) string { return pod.Labels["app"] })
	for _, pod := range pods {
		assert.Equal(t, class.Name, pod.Spec.NodeSelector[ccv1.LabelClass])
		assert.False(t, class.Spec.NamespaceSelector != nil && pod.Namespace != "red", "%s is forbidden", pod.Name)
		assert.False(t, order.Mode.Sharing != nil && !class.Spec.AllowCrossNamespaceSharing && pod.Namespace != string(order.Tenant), "%s is with another tenant", pod.Name)
		assert.False(t, lo.FromPtr(pod.Spec.Affinity).PodAntiAffinity != nil && apps[pod.Labels["app"]] > 1, "%s is not alone", pod.Name)
	}
	assert.LessOrEqual(t, lo.SumBy(pods, func(pod *corev1.Pod) int64 { return pod.Spec.Containers[0].Resources.Requests.Cpu().MilliValue() }), order.Machine.Allocatable.Cpu().MilliValue())
	demands := lo.FlatMap(pods, func(pod *corev1.Pod, _ int) []demand { return w.demands[pod.Labels["app"]] })
	assert.True(t, serves(order.Machine.Accelerator, order.Mode, demands), "%s cannot serve %v", simulator.KindOf(order), demands)
}
