package simulator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/api/foreign"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/provision"
)

const (
	oneL4        = "nvidia-l4:1"
	clique       = "nvidia.com/gpu.clique"
	fixedBackend = "backend: {external: null, clusterAPI: {namespace: default, machineDeployment: d}}"
)

func keptTo(workload, labels string) string {
	return Marked(workload, fmt.Sprintf("annotations: {%s: '%s'}", ccv1.AnnotationGangTopology, labels))
}

func TestWhatIsBoughtForAGang(t *testing.T) {
	twoSmallZones := Join(Pool("a", oneL4, "zones: [a], maxNodes: 2"), Pool("b", oneL4, "zones: [b], maxNodes: 2"), Class())
	twoSmallCards := Join(Pool("a", oneL4, "maxNodes: 2"), Pool("b", "nvidia-tesla-t4:1", "maxNodes: 2"), Class())
	doesNotFit := func(pods int) reasons { return reasons{ccv1.ReasonGangDoesNotFit: pods} }
	for name, s := range map[string]Scenario{
		"nothing for a part": {Manifests: Join(Pool("p", oneL4, "maxNodes: 3"), Class(), Gang("g", 4)), Unplaced: doesNotFit(4)},
		"which leaves the room to others": {
			Manifests: Join(Pool("p", oneL4, "maxNodes: 3"), Class(), Gang("g", 4, "priority: 9"), Pods("app", 2, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 2}, Placed: 2, Unplaced: doesNotFit(4),
		},
		"higher pods go first": {
			Manifests: Join(Pool("p", oneL4, "maxNodes: 4"), Class(), Gang("g", 4), Pods("app", 1, GPUs(1), "priority: 9")),
			Nodes:     nodes{"gpu/any/p": 1}, Placed: 1, Unplaced: doesNotFit(4),
		},
		"one of two gangs": {
			Manifests: Join(Pool("p", oneL4, "maxNodes: 5"), Class(), Gang("g", 3), Gang("h", 3)), Nodes: nodes{"gpu/any/p": 3}, Placed: 3, Unplaced: doesNotFit(3),
		},
		"nothing before it is complete": {
			Manifests: Join(Pool("p", oneL4), Class(), InGang(Pods("g", 3, GPUs(1)), "g", 4)), Unplaced: reasons{ccv1.ReasonGangIncomplete: 3},
		},
		"beyond the minimum, what there is": {
			Manifests: Join(Pool("p", oneL4, "maxNodes: 3"), Class(), InGang(Pods("g", 4, GPUs(1)), "g", 2)),
			Nodes:     nodes{"gpu/any/p": 3}, Placed: 3, Unplaced: reasons{ccv1.ReasonLimitReached: 1},
		},
		"a minimum of one is no gang": {
			Manifests: Join(twoSmallZones, InGang(Pods("g", 4, GPUs(1)), "g", 1)), Nodes: nodes{"gpu/any/a": 2, "gpu/any/b": 2}, Placed: 4,
		},
		"the next priority": {
			Manifests: Join(Pool("p", "nvidia-tesla-t4:1", "maxNodes: 3"), Pool("q", oneL4), Class(bestThenWorse), Gang("g", 4)), Nodes: nodes{"gpu/worse/q": 4}, Placed: 4,
		},
		"two priorities with one card in one zone": {
			Manifests: Join(Pool("p", oneL4, "maxNodes: 3"), Pool("q", oneL4), Class(bestThenWorse), Gang("g", 4)),
			Nodes:     nodes{"gpu/best/p": 3, "gpu/worse/q": 1}, Placed: 4,
		},
		"a worse priority alone, where a better one would use up a limit": {
			Manifests: Join(Pool("p", oneL4), Pool("q", "nvidia-l4:4"), Class(bestThenWorse, "limits: {nodes: 2}"), Gang("g", 4)),
			Nodes:     nodes{"gpu/worse/q": 1}, Placed: 4,
		},
		"the cheaper zone that holds it": {
			Manifests: Join(Pool("a", oneL4, "zones: [a], hourlyPrice: '1', maxNodes: 2"), Pool("b", oneL4, "zones: [b], hourlyPrice: '3'"),
				Pool("c", oneL4, "zones: [c], hourlyPrice: '2'"), Class(), Gang("g", 3)),
			Nodes: nodes{"gpu/any/c": 3}, Placed: 3,
		},
		"not over zones":         {Manifests: Join(twoSmallZones, Gang("g", 4)), Unplaced: doesNotFit(4)},
		"unless it says so":      {Manifests: Join(twoSmallZones, keptTo(Gang("g", 4), ccv1.LabelAccelerator)), Nodes: nodes{"gpu/any/a": 2, "gpu/any/b": 2}, Placed: 4},
		"or its pods are spread": {Manifests: Join(twoSmallZones, Gang("g", 4, Spread("g", zone, ""))), Nodes: nodes{"gpu/any/a": 2, "gpu/any/b": 2}, Placed: 4},
		"not over cards":         {Manifests: Join(twoSmallCards, Gang("g", 4)), Unplaced: doesNotFit(4)},
		"unless its members select them": {
			Manifests: Join(twoSmallCards, InGang(Pods("g", 2, GPUs(1), "nodeSelector: {computeclass.dev/accelerator: nvidia-l4}"), "g", 4),
				InGang(Pods("h", 2, GPUs(1), "nodeSelector: {computeclass.dev/accelerator: nvidia-tesla-t4}"), "g", 4)),
			Nodes: nodes{"gpu/any/a": 2, "gpu/any/b": 2}, Placed: 4,
		},
		"a launcher goes anywhere": {
			Manifests: Join(Pool("p", oneL4, "zones: [a], maxNodes: 2"), Pool("cpu", "", "zones: [b]"), Class(),
				InGang(Pods("g", 2, GPUs(1)), "g", 3), InGang(Pods("launcher", 1, Needs("cpu: 16")), "g", 3)),
			Nodes: nodes{"gpu/any/p": 2, "gpu/any/cpu": 1}, Placed: 3,
		},
		"but must have a place": {
			Manifests: Join(Pool("p", oneL4), Class(), InGang(Pods("g", 2, GPUs(1)), "g", 3), InGang(Pods("launcher", 1, Needs("cpu: 99")), "g", 3)), Unplaced: doesNotFit(3),
		},
		"a group that picks zones itself": {Manifests: Join(Pool("p", oneL4, "zones: [a, b]", fixedBackend), Class(), Gang("g", 2)), Unplaced: doesNotFit(2)},
		"serves a gang on one node": {
			Manifests: Join(Pool("p", "nvidia-l4:4", "zones: [a, b]", fixedBackend), Class(), Gang("g", 4)), Nodes: nodes{"gpu/any/p": 1}, Placed: 4,
		},
		"one host": {
			Manifests: Join(Pool("a", oneL4, "hourlyPrice: '1'"), Pool("b", "nvidia-l4:4", "hourlyPrice: '9'"), Class(), keptTo(Gang("g", 3), host)),
			Nodes:     nodes{"gpu/any/b": 1}, Placed: 3,
		},
		"one NVLink clique": {Manifests: Join(Pool("p", oneL4), Class(), Gang("g", 3, Affinity("podAffinity", "g", clique))), Nodes: nodes{"gpu/any/p": 3}, Placed: 3},
		"the workers of a leader": {
			Manifests: Join(Pool("p", oneL4), Class(), Marked(Pods("g", 1, GPUs(1)),
				"labels: {leaderworkerset.sigs.k8s.io/group-key: k}, annotations: {leaderworkerset.sigs.k8s.io/size: '3'}")),
			Nodes: nodes{"gpu/any/p": 3}, Placed: 1,
		},
		"a booking":               {Manifests: Join(Pool("p", oneL4), Class(), Booking("b", 3)), Nodes: nodes{"gpu/any/p": 3}},
		"with some of its pods":   {Manifests: Join(Pool("p", oneL4), Class(), Booking("b", 3), Consuming(Pods("g", 2, GPUs(1)), "b")), Nodes: nodes{"gpu/any/p": 3}, Placed: 2},
		"one that is too large":   {Manifests: Join(Pool("p", oneL4), Class("limits: {nodes: 2}"), Booking("b", 3))},
		"one beyond a quota":      {Manifests: Join(Pool("p", oneL4), Class(), Booking("b", 3), Object("v1", "ResourceQuota", "q", "spec: {hard: {pods: 2}}"))},
		"one for a missing class": {Manifests: Join(Pool("p", oneL4), Booking("b", 3))},
	} {
		t.Run(name, func(t *testing.T) { check(t, s) })
	}
}

func TestAnExternalPoolIsToldTheGangsZone(t *testing.T) {
	got := plan(t, load(t, Pool("p", oneL4, "zones: [a, b]"), Class(), Gang("g", 3)))
	require.Len(t, got.Orders, 3)
	for _, order := range got.Orders {
		assert.Equal(t, []ccv1.LabelValue{"a"}, order.Zones)
		assert.Equal(t, &ccv1.GangOrder{GangReference: ccv1.GangReference{Kind: ccv1.GangKueue, Namespace: "default", Name: "g"}, Nodes: 3}, order.Gang)
	}
	assert.Equal(t, got.Orders, got.Unprompted, "cluster-autoscaler would ask for a part")
}

// ordered returns a world whose first plan's orders have been placed.
func ordered(t *testing.T, documents ...string) *simulator.Snapshot {
	t.Helper()
	snapshot := load(t, documents...)
	request(snapshot, plan(t, snapshot).Orders...)
	return snapshot
}

func deliver(snapshot *simulator.Snapshot, names ...string) {
	for _, name := range names {
		clustertest.Deliver(snapshot, snapshot.Requests[name])
		meta.FindStatusCondition(snapshot.Requests[name].Status.Conditions, ccv1.ConditionReady).LastTransitionTime = metav1.NewTime(now)
	}
}

func requestNames(requests []*ccv1.NodeRequest) []string {
	return lo.Map(requests, func(r *ccv1.NodeRequest, _ int) string { return r.Name })
}

func TestMembersAreLetGoOnceAllHaveNodes(t *testing.T) {
	snapshot := ordered(t, Pool("p", "nvidia-l4:2", "zones: [a]"), Class(), Gang("g", 3))
	deliver(snapshot, "p-1")
	for _, pod := range load(t, Pods("other", 1, GPUs(1))).Pods {
		snapshot.Add(pod)
	}
	got := plan(t, snapshot)
	assert.Empty(t, got.Gangs.Releases)
	assert.ElementsMatch(t, []string{"p-1", "p-2"}, lo.Keys(got.Gangs.Held))
	assert.Empty(t, got.Idle)

	deliver(snapshot, "p-2")
	got = plan(t, snapshot)
	require.Len(t, got.Gangs.Releases, 3)
	for _, release := range got.Gangs.Releases {
		assert.Equal(t, map[string]string{zone: "a", ccv1.LabelAccelerator: "nvidia-l4"}, release.Labels)
		assert.Len(t, release.Reserved, 1)
		admission.LetGo(release.Pod, release.Labels, release.Reserved)
	}
	got = plan(t, snapshot)
	assert.Empty(t, got.Gangs.Releases)
	assert.Len(t, got.Gangs.Held, 2, "until they are bound")
	assert.Empty(t, got.Orders)
}

func TestAGangThatLosesAnOrderGoesElsewhereWhole(t *testing.T) {
	snapshot := ordered(t, Pool("p", oneL4, "zones: [a]"), Pool("q", oneL4, "zones: [b]"), Class(bestThenWorse), Gang("g", 3))
	deliver(snapshot, "p-1")
	delete(snapshot.Requests, "p-3")
	got := plan(t, snapshot)
	assert.Equal(t, nodes{"gpu/best/p": 1}, Count(got.Orders), "while the pool may have more")
	assert.Empty(t, got.Gangs.Abandoned)

	snapshot.Pools["p"].Status.Cooldown = &ccv1.Cooldown{Scope: ccv1.CooldownScope{Nodes: 3}, Until: metav1.NewTime(now.Add(time.Minute)), Reason: ccv1.ReasonStockout}
	got = plan(t, snapshot)
	assert.Equal(t, nodes{"gpu/worse/q": 3}, Count(got.Orders))
	assert.ElementsMatch(t, []string{"p-1", "p-2"}, requestNames(got.Gangs.Abandoned))
	assert.Empty(t, got.Gangs.Held)
}

func TestAPartIsGivenBackOnceItsGangRunsWithoutIt(t *testing.T) {
	part := plan(t, load(t, Pool("q", oneL4, "zones: [a], hourlyPrice: '1'"), Class(), Gang("g", 2))).Orders[0]
	for name, c := range map[string]struct {
		waiting, lost string
		want          []string
	}{
		"it runs elsewhere":          {want: []string{"q-3"}},
		"and another gang waits":     {waiting: InGang(Pods("h", 1, GPUs(1)), "h", 2), want: []string{"q-3"}},
		"a lost member may be back":  {lost: "a2-0"},
		"another pod wants the node": {waiting: Pods("other", 1, GPUs(1))},
	} {
		snapshot := runningGang(t, c.waiting)
		request(snapshot, part)
		deliver(snapshot, "q-3")
		if c.lost != "" {
			snapshot.Remove(podOf(snapshot, c.lost))
		}
		assert.ElementsMatch(t, c.want, requestNames(plan(t, snapshot).Gangs.Abandoned), name)
	}
}

func TestAPoolThatIsShortForOneGangServesSmallerOnes(t *testing.T) {
	snapshot := load(t, Pool("p", oneL4), Class(), Gang("large", 3), Gang("small", 2), Pods("app", 1, GPUs(1)))
	snapshot.Pools["p"].Status.Cooldown = &ccv1.Cooldown{Scope: ccv1.CooldownScope{Nodes: 3}, Until: metav1.NewTime(now.Add(time.Minute)), Reason: ccv1.ReasonStockout}
	got := plan(t, snapshot)
	assert.Len(t, got.Orders, 3)
	require.Len(t, got.Unplaced, 3)
	assert.Contains(t, got.Unplaced[0].Message, "pool p is not asked for 3 or more nodes at once")
}

func TestOneGangAtATimeDrawsOnAPool(t *testing.T) {
	snapshot := load(t, Pool("p", oneL4), Class(), Gang("g", 2), Gang("h", 2))
	got := plan(t, snapshot)
	due := got.Gangs.Due(got.Orders)
	require.Len(t, due, 2)
	assert.Equal(t, due[0].Gang, due[1].Gang)

	request(snapshot, due...)
	got = plan(t, snapshot)
	assert.Len(t, got.Orders, 2)
	assert.Empty(t, got.Gangs.Due(got.Orders))
	for _, r := range snapshot.Requests {
		r.Status.Conditions = []metav1.Condition{{Type: ccv1.ConditionLaunched, Status: metav1.ConditionTrue}}
	}
	got = plan(t, snapshot)
	assert.Len(t, got.Gangs.Due(got.Orders), 2)
}

func TestNodesOfTwoCliquesServeNoGang(t *testing.T) {
	snapshot := ordered(t, Pool("p", oneL4, "maxNodes: 2"), Class(), Gang("g", 2, Affinity("podAffinity", "g", clique)))
	deliver(snapshot, "p-1", "p-2")
	snapshot.Nodes["p-1"].Labels[clique] = "x"
	snapshot.Nodes["p-2"].Labels[clique] = "x"
	got := plan(t, snapshot)
	require.Len(t, got.Gangs.Releases, 2)
	assert.Equal(t, "x", got.Gangs.Releases[0].Labels[clique])

	snapshot.Nodes["p-2"].Labels[clique] = "y"
	got = plan(t, snapshot)
	assert.Empty(t, got.Gangs.Releases)
	assert.Len(t, got.Unplaced, 2)
	assert.NotEmpty(t, got.Guard.Misses["gpu"], "or it would buy the same for ever")
}

// runningGang has a member on each of p-1 and p-2, in zone b. Zone a is cheaper.
func runningGang(t *testing.T, more ...string) *simulator.Snapshot {
	t.Helper()
	snapshot := occupied(t, Join(append(more, Pool("p", oneL4, "zones: [b], hourlyPrice: '2'"), Pool("q", oneL4, "zones: [a], hourlyPrice: '1'"),
		Class("priorities: [{name: any, pools: [p, q]}]"))...), 1, 1)
	for _, name := range []string{"a1-0", "a2-0"} {
		pod := podOf(snapshot, name)
		pod.Labels[admission.KeyKueueGroup] = "g"
		pod.Annotations = map[string]string{admission.AnnotationKueueCount: "2"}
	}
	return snapshot
}

func TestALostMemberIsReplacedBesideTheOthers(t *testing.T) {
	snapshot := runningGang(t, InGang(Pods("again", 1, GPUs(1)), "g", 2))
	snapshot.Remove(podOf(snapshot, "a2-0"))
	snapshot.Remove(snapshot.Nodes["p-2"])
	delete(snapshot.Requests, "p-2")
	assert.Equal(t, nodes{"gpu/any/p": 1}, Count(plan(t, snapshot).Orders))

	snapshot = runningGang(t)
	snapshot.Nodes["p-2"].Spec.Taints = []corev1.Taint{{Key: "cloud.google.com/impending-node-termination", Effect: corev1.TaintEffectNoSchedule}}
	assert.Equal(t, nodes{"gpu/any/p": 1}, Count(plan(t, snapshot).Orders), "before it has ended")
}

func TestAGangIsPreemptedWholeOrNotAtAll(t *testing.T) {
	for name, c := range map[string]struct {
		consent []string
		want    int
	}{"without consent": {}, "with that of one": {consent: []string{"a1-0"}}, "with that of all": {[]string{"a1-0", "a2-0"}, 2}} {
		snapshot := runningGang(t, Pods("urgent", 1, GPUs(1), "priority: 100"))
		snapshot.Classes["gpu"].Spec.Limits.Nodes = new(int32(2))
		for _, pod := range c.consent {
			podOf(snapshot, pod).Annotations[ccv1.AnnotationSafeToEvict] = "true"
		}
		evicted := lo.FlatMap(plan(t, snapshot).Reservations, func(r *simulator.Reservation, _ int) []*corev1.Pod { return lo.Union(r.Victims, r.Along) })
		assert.Len(t, evicted, c.want, name)
	}
}

func TestAMemberMovesOnlyIfItsGangConsentsAndStaysInItsZone(t *testing.T) {
	for name, c := range map[string]struct {
		consent []string
		pools   string
		want    ccv1.Reason
	}{
		"without consent":    {nil, "p", ccv1.ReasonNotEvictable},
		"with that of one":   {[]string{"a2-0"}, "p", ccv1.ReasonNotEvictable},
		"with that of all":   {[]string{"a1-0", "a2-0"}, "p", ""},
		"and a cheaper zone": {[]string{"a1-0", "a2-0"}, "p, q", ""},
	} {
		snapshot := runningGang(t)
		snapshot.Add(load(t, Class("expireAfter: 30m, priorities: [{name: any, pools: ["+c.pools+"]}]")).Classes["gpu"])
		for _, pod := range c.consent {
			podOf(snapshot, pod).Annotations[ccv1.AnnotationSafeToEvict] = "true"
		}
		moves := plan(t, snapshot).Candidates
		require.Len(t, moves, 2, name)
		for _, move := range moves {
			assert.Equal(t, c.want, lo.FromPtr(move.Refusal).Reason, name)
			if c.want == "" {
				assert.Equal(t, nodes{"gpu/any/p": 1}, Count(move.Orders), name)
			}
		}
	}
}

func TestPodsArePreemptedForAWholeGangOnly(t *testing.T) {
	for members, want := range map[int][]string{2: {"a1-0", "a1-1"}, 3: {"a1-0", "a1-1", "a2-0"}, 4: nil} {
		snapshot := occupied(t, Join(Pool("p", "nvidia-l4:2", "maxNodes: 2"), Class("disruption: {budgets: [{nodes: 2}]}"), Gang("g", members, "priority: 100")), 2, 2)
		podOf(snapshot, "a2-0").Spec.Priority = new(int32(50))
		podOf(snapshot, "a2-1").Spec.Priority = new(int32(200))
		assert.ElementsMatch(t, want, victims(plan(t, snapshot)), "%d members", members)
	}
}

func TestAGangsSchedulerKeepsItsOwnPreemption(t *testing.T) {
	snapshot := occupied(t, Join(Pool("p", oneL4, "maxNodes: 2"), Class(), Object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", "spec: {minMember: 2}"),
		Marked(Pods("g", 2, GPUs(1), "priority: 100, preemptionPolicy: PreemptLowerPriority"), "labels: {scheduling.x-k8s.io/pod-group: g}")), 1, 1)
	snapshot.Classes["gpu"].Spec.Paused = true
	assert.Len(t, plan(t, snapshot).Gangs.Releases, 2)
	podOf(snapshot, "a1-0").Spec.Priority = new(int32(100))
	podOf(snapshot, "a2-0").Spec.Priority = new(int32(100))
	assert.Empty(t, plan(t, snapshot).Gangs.Releases)
}

func TestABookingHoldsItsNodes(t *testing.T) {
	snapshot := ordered(t, Pool("p", oneL4, "maxNodes: 2"), Class(), Booking("b", 2))
	deliver(snapshot, "p-1", "p-2")
	for _, pod := range load(t, Pods("other", 1, GPUs(1), "priority: 100")).Pods {
		snapshot.Add(pod)
	}
	got := plan(t, snapshot)
	require.Len(t, got.Gangs.Statuses, 1)
	assert.Equal(t, 2, got.Gangs.Statuses[0].Ready)
	assert.Len(t, got.Gangs.Held, 2)
	assert.Len(t, got.Unplaced, 1)

	clear(snapshot.Bookings)
	got = plan(t, snapshot)
	assert.Empty(t, got.Gangs.Held)
	assert.Len(t, got.Placed, 1)
}

func TestABookingsNodeIsGivenBackOnceItsPodsRunOnOthers(t *testing.T) {
	part := plan(t, load(t, Pool("q", oneL4), Class(), Booking("b", 2))).Orders[0]
	for name, c := range map[string]struct {
		consumers []string
		want      []string
	}{
		"its pods run elsewhere": {consumers: []string{"a1-0", "a2-0"}, want: []string{"q-3"}},
		"its pods never came":    {},
	} {
		snapshot := occupied(t, Join(Pool("p", oneL4), Pool("q", oneL4), Class("priorities: [{name: any, pools: [p, q]}]"), Booking("b", 2)), 1, 1)
		for _, booking := range snapshot.Bookings {
			meta.SetStatusCondition(&booking.Status.Conditions, metav1.Condition{Type: foreign.ConditionBookingExpired, Status: metav1.ConditionTrue})
		}
		for _, pod := range c.consumers {
			podOf(snapshot, pod).Annotations = map[string]string{
				foreign.AnnotationConsumes:          "b",
				foreign.AnnotationProvisioningClass: ccv1.ProvisioningClass,
			}
		}
		request(snapshot, part)
		deliver(snapshot, "q-3")
		got := plan(t, snapshot)
		assert.ElementsMatch(t, c.want, requestNames(got.Gangs.Abandoned), name)
		assert.Contains(t, requestNames(got.Idle), "q-3", name)
	}
}

func TestComputeDomainChannelsAreCountedOn(t *testing.T) {
	gang := Join(Template("domain", RequestsOf("compute-domain-default-channel.nvidia.com", "compute-domain.nvidia.com", "")), InGang(Pods("g", 3, Uses("domain")), "g", 3))
	check(t, Scenario{Manifests: Join(Pool("p", "nvidia-h100-80gb:8"), Driven("NVIDIA", ""), gang), Nodes: nodes{"gpu/any/p": 3}, Placed: 3})
	plugin := func(patches ...string) string { return Daemons("dra-driver-nvidia-gpu-kubelet-plugin", patches...) }
	for name, c := range map[string]struct {
		installed string
		orders    int
	}{
		"as files that do not say": {"", 3},
		"on its own":               {plugin("nodeSelector: {nvidia.com/gpu.present: 'true'}"), 3},
		"without our toleration":   {plugin("tolerations: []"), 0},
		"by the GPU Operator":      {plugin("nodeSelector: {nvidia.com/gpu.deploy.dra-driver: 'true'}"), 0},
	} {
		assert.Len(t, plan(t, load(t, Pool("p", "nvidia-h100-80gb:8"), Class(), gang, c.installed)).Orders, c.orders, "beside our agent, installed %s", name)
	}
}

func TestRandomWorldsHaveWholeGangs(t *testing.T) {
	var whole, refused int
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			w := NewRandomWorld(seed, 6, true)
			minimums := w.AddGangs("one", "two")
			snapshot := load(t, w.Documents...)
			got := plan(t, snapshot)
			require.Len(t, snapshot.Pods, len(got.Placed)+len(got.Unplaced))
			checkLimits(t, snapshot, got.Orders)
			for _, together := range lo.GroupBy(got.Placed, func(p simulator.Placement) string { return p.Node }) {
				checkNode(t, w, snapshot, together)
			}
			for name, minimum := range minimums {
				placed := lo.Filter(got.Placed, func(p simulator.Placement, _ int) bool { return p.Pod.Labels["app"] == name })
				if len(placed) == 0 {
					refused++
					assert.False(t, lo.SomeBy(got.Orders, func(o *ccv1.NodeRequestSpec) bool { return o.Gang != nil && o.Gang.Name == name }), name)
					continue
				}
				whole++
				assert.GreaterOrEqual(t, len(placed), minimum, name)
				assert.Len(t, lo.UniqBy(placed, func(p simulator.Placement) string { return fmt.Sprint(p.Order.Zones, p.Order.Machine.Accelerator.Type) }), 1, name)
			}

			w.Shuffle(len(w.Documents), func(i, j int) { w.Documents[i], w.Documents[j] = w.Documents[j], w.Documents[i] })
			assert.Equal(t, outline(got), outline(plan(t, load(t, w.Documents...))), "in another order")

			request(snapshot, got.Orders...)
			again := plan(t, snapshot)
			assert.Empty(t, Count(again.Orders), "planning again buys more")
			assert.Empty(t, again.Gangs.Abandoned)
			isWhole := func(s provision.GangStatus) bool { return s.Refusal == nil }
			assert.Equal(t, lo.CountBy(got.Gangs.Statuses, isWhole), lo.CountBy(again.Gangs.Statuses, isWhole))
		})
	}
	assert.Positive(t, whole)
	assert.Positive(t, refused)
	t.Logf("%d gangs were placed, and %d refused", whole, refused)
}
