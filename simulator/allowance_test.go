package simulator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/state"
)

const (
	atLimit  = ccv1.ReasonNamespaceLimitReached
	twoCards = "namespaceLimits: [{accelerators: 2}]"
	ofRed    = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: red}}"
)

func TestEachNamespaceIsHeldToItsLimit(t *testing.T) {
	one := Pool("p", "nvidia-l4:1")
	priced := Join(Pool("spot", "nvidia-l4:1", `capacityType: Spot, hourlyPrice: "1"`), Pool("dear", "nvidia-l4:1", `hourlyPrice: "3"`))
	const spending = `priorities: [{name: any, pools: [spot]}, {name: dear, pools: [dear]}], namespaceLimits: [{hourlyPrice: "7"}]`
	for name, s := range map[string]Scenario{
		"each has its own": {
			Manifests: Join(one, Class(twoCards), Pods("red/app", 5, GPUs(1)), Pods("blue/app", 2, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 4}, Placed: 4, Unplaced: reasons{atLimit: 3},
		},
		"the first entry that selects it": {
			Manifests: Join(one, Class("namespaceLimits: [{"+ofRed+"}, {accelerators: 1}]"), Pods("red/app", 3, GPUs(1)), Pods("blue/app", 3, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 4}, Placed: 4, Unplaced: reasons{atLimit: 2},
		},
		"one that none selects": {
			Manifests: Join(one, Class("namespaceLimits: [{"+ofRed+", accelerators: 0}]"), Pods("red/app", 1, GPUs(1)), Pods("blue/app", 3, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 3}, Placed: 3, Unplaced: reasons{atLimit: 1},
		},
		"an urgent team leaves the class's last nodes to the next": {
			Manifests: Join(one, Class(twoCards, "limits: {nodes: 3}"), Pods("blue/app", 9, GPUs(1), "priority: 100"), Pods("red/app", 1, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 3}, Placed: 3, Unplaced: reasons{atLimit: 7},
		},
		"a large pod does not hold up a small one": {
			Manifests: Join(Pool("p", "nvidia-l4:4"), Class(twoCards), Pods("a", 1, GPUs(3)), Pods("b", 1, GPUs(2))),
			Nodes:     nodes{"gpu/any/p": 1}, Placed: 1, Unplaced: reasons{atLimit: 1},
		},
		"shares are parts of a card": {
			Manifests: Join(fourH100s, Class("priorities: [{name: any, "+quarters+"}, {name: whole}]", twoCards), Pods("app", 9, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 1}, Placed: 8, Unplaced: reasons{atLimit: 1},
		},
		"and so are instances": {
			Manifests: Join(fourH100s, Class("priorities: [{name: any, mig: {profile: 1g.10gb}}]", twoCards), Pods("app", 15, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 1}, Placed: 14, Unplaced: reasons{atLimit: 1},
		},
		"a device plugin's cards": {
			Manifests: Join(one, Class("driver: DevicePlugin", twoCards), Pods("app", 3, GPUs(1))),
			Nodes:     nodes{"gpu/any/p": 2}, Placed: 2, Unplaced: reasons{atLimit: 1},
		},
		"machines without cards": {
			Manifests: Join(Pool("p", "", `hourlyPrice: "4"`), Class(`namespaceLimits: [{hourlyPrice: "1"}]`), Pods("app", 5)),
			Nodes:     nodes{"gpu/any/p": 1}, Placed: 4, Unplaced: reasons{atLimit: 1},
		},
		"a pod without a device is free": {
			Manifests: Join(one, Class("namespaceLimits: [{accelerators: 0}]"), Pods("app", 1)), Nodes: nodes{"gpu/any/p": 1}, Placed: 1,
		},
		"a fallback could not pass it": {
			Manifests: Join(priced, Class(spending), Pods("app", 9, GPUs(1))), Unavailable: []string{"spot"},
			Nodes: nodes{"gpu/dear/dear": 2}, Placed: 2, Unplaced: reasons{atLimit: 7},
		},
		"pods that keep to the cheap pool are charged for that": {
			Manifests: Join(priced, Class(spending), Pods("app", 9, GPUs(1), "nodeSelector: {computeclass.dev/capacity-type: Spot}")),
			Nodes:     nodes{"gpu/any/spot": 7}, Placed: 7, Unplaced: reasons{atLimit: 2},
		},
		"a pool without a price": {
			Manifests: Join(one, Class(`namespaceLimits: [{hourlyPrice: "100"}]`), Pods("app", 1, GPUs(1))), Unplaced: reasons{atLimit: 1},
		},
		"a pod that fits nowhere is told that": {
			Manifests: Join(one, Class(twoCards), Pods("app", 1, GPUs(9))), Unplaced: reasons{ccv1.ReasonNotEnoughDevices: 1},
		},
		"a gang whole or not at all": {
			Manifests: Join(one, Class("namespaceLimits: [{accelerators: 5}]"), Gang("a", 3), Gang("b", 3)),
			Nodes:     nodes{"gpu/any/p": 3}, Placed: 3, Unplaced: reasons{atLimit: 3},
		},
		"bookings share it": {
			Manifests: Join(one, Class("namespaceLimits: [{accelerators: 5}]"), Booking("a", 3), Booking("b", 3)), Nodes: nodes{"gpu/any/p": 3},
		},
	} {
		t.Run(name, func(t *testing.T) { check(t, s) })
	}
}

func TestRunningPodsCountForWhatTheyHold(t *testing.T) {
	snapshot := load(t, Pool("p", "nvidia-h100-80gb:4", `hourlyPrice: "8"`), Class(sharedFirst, `namespaceLimits: [{hourlyPrice: "4"}]`), Pods("red/app", 4, GPUs(1)))
	clustertest.Deliver(snapshot, clustertest.Order(snapshot, "any"))
	clustertest.Hold(snapshot, "red/whole", "p-1", "gpu-0")
	clustertest.Hold(snapshot, "blue/whole", "p-1", "gpu-1")
	share(snapshot, "red/quarter", "p-1", 2)
	got := plan(t, snapshot)
	assert.Len(t, got.Placed, 3)
	require.Len(t, got.Unplaced, 1)
	assert.Equal(t, "namespace red is at 2.50 of its hourlyPrice of 4.00 in class gpu, pods that have yet to start may add 1.50, and the pod could take 0.50 on pool p",
		got.Unplaced[0].Message)
}

func TestNoPodIsMovedWhoseSuccessorWouldWaitAtTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		limit   int
		waiting string
		want    ccv1.Reason
	}{
		"just at it":               {limit: 3},
		"over one that is lowered": {limit: 2, want: atLimit},
		"with a queue":             {limit: 3, waiting: Pods("next", 1, GPUs(1)), want: atLimit},
	} {
		t.Run(name, func(t *testing.T) {
			class := Class("scaleDown: {utilizationThreshold: 25}", fmt.Sprintf("namespaceLimits: [{accelerators: %d}]", c.limit))
			got := plan(t, occupied(t, Join(fourCards, class, c.waiting), 1, 2))
			assert.Equal(t, verdicts{"p-1": c.want}, verdictsOf(got.Candidates))
		})
	}
}

// gatedWorld is a live cluster whose pods are all at the gate, with their claims. They were made a minute ago, in their order.
func gatedWorld(t *testing.T, documents ...string) (*state.Cluster, func() *simulator.Plan) {
	t.Helper()
	snapshot := load(t, append(documents, Template("card", Requests("")))...)
	for _, pod := range snapshot.Pods {
		pod.UID = types.UID(podinfo.Name(pod))
		pod.CreationTimestamp = metav1.NewTime(now.Add(-time.Minute))
		pod.Spec.SchedulingGates = append(pod.Spec.SchedulingGates, admission.LimitGate)
		pod.Status.ResourceClaimStatuses = []corev1.PodResourceClaimStatus{{Name: pod.Spec.ResourceClaims[0].Name, ResourceClaimName: &pod.Name}}
		snapshot.Add(&resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}, Spec: lo.Values(snapshot.ClaimTemplates)[0].Spec.Spec})
	}
	cluster := state.NewLive()
	turnInto(cluster, snapshot)
	planner := simulator.NewPlanner(cluster)
	return cluster, func() *simulator.Plan { return lo.Must(planner.Plan(t.Context(), simulator.Options{Now: now})) }
}

func TestGatesAreLiftedForNoMoreThanTheLimit(t *testing.T) {
	cluster, plan := gatedWorld(t, Pool("p", "nvidia-l4:8"), Class(twoCards), Pods("app", 4, Uses("card")))
	got := plan()
	assert.Equal(t, []string{"app-0", "app-1"}, podNames(got.WithinLimit))
	assert.Len(t, got.Unplaced, 2)
	assert.Empty(t, got.Orders)

	for _, pod := range got.WithinLimit {
		lifted := pod.DeepCopy()
		lifted.Spec.SchedulingGates = nil
		cluster.Apply(lifted)
	}
	urgent := got.Unplaced[1].Pod.DeepCopy()
	urgent.Spec.Priority = new(int32(100))
	cluster.Apply(urgent)
	assert.Empty(t, plan().WithinLimit, "those that are past the gate keep their room")

	cluster.Delete(got.WithinLimit[0])
	assert.Equal(t, []string{"app-3"}, podNames(plan().WithinLimit))

	unlimited := cluster.Classes["gpu"].DeepCopy()
	unlimited.Spec.NamespaceLimits = nil
	cluster.Apply(unlimited)
	assert.Equal(t, []string{"app-3", "app-2"}, podNames(plan().WithinLimit))
}

func TestWhatStaysAtTheGateThoughTheLimitHasRoom(t *testing.T) {
	pool := Pool("p", "nvidia-l4:8")
	for name, c := range map[string]struct {
		manifests string
		told      reasons
	}{
		"a pod that a queue holds back": {Join(pool, Class(twoCards), Pods("app", 1, Uses("card"), "schedulingGates: [{name: queue}]")), reasons{}},
		"one whose pool is yet to come": {Join(Class(twoCards), Pods("app", 1, Uses("card"))), reasons{ccv1.ReasonSchedulingGated: 1}},
		"one whose class is":            {Join(pool, Pods("app", 1, Uses("card"))), reasons{ccv1.ReasonSchedulingGated: 1}},
		"the first of a gang that is too large": {
			Join(pool, Class(twoCards), InGang(Pods("app", 1, Uses("card")), "app", 3)), reasons{atLimit: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			_, plan := gatedWorld(t, c.manifests)
			got := plan()
			assert.Empty(t, got.WithinLimit)
			assert.Empty(t, got.Orders)
			assert.Equal(t, c.told, lo.CountValuesBy(got.Unplaced, func(u simulator.Unplaced) ccv1.Reason { return u.Reason }))
		})
	}
}

func TestAClaimCountsFromItsAllocation(t *testing.T) {
	snapshot := load(t, Pool("p", "nvidia-l4:4"), Class(twoCards), Pods("app", 2, GPUs(1)))
	running(t, snapshot, "any", "")
	binding := clustertest.Hold(snapshot, "default/binding", "p-1", "gpu-0")
	binding.Spec.NodeName = ""
	binding.Spec.NodeSelector = podOf(snapshot, "app-0").Spec.NodeSelector
	binding.Spec.Tolerations = podOf(snapshot, "app-0").Spec.Tolerations
	assert.Equal(t, []string{"app-1"}, lo.Map(plan(t, snapshot).Unplaced, func(u simulator.Unplaced, _ int) string { return u.Pod.Name }))
}
