package simulator_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/sim"
)

const (
	quarters    = "sharing: {strategy: TimeSlicing, maxClients: 4}"
	sharedFirst = "priorities: [{name: any, " + quarters + "}, {name: whole}]"
)

var fourH100s = Pool("p", "nvidia-h100-80gb:4")

func open(namespace string) ccv1.Tenant {
	return ccv1.Tenant{Namespace: ccv1.LabelValue(namespace), Open: true}
}

func closed(namespace string) ccv1.Tenant { return ccv1.Tenant{Namespace: ccv1.LabelValue(namespace)} }

// share has a running pod of a namespace take one of the quarters of a card.
func share(snapshot *simulator.Snapshot, name, node string, card int) {
	pod := clustertest.Hold(snapshot, name, node, "")
	result := &snapshot.Claims[types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name}].Status.Allocation.Devices.Results[0]
	result.Device = fmt.Sprintf("gpu-%d-share-ts-x4-for-%s", card, pod.Namespace)
	result.ShareID = new(types.UID(name))
	result.ConsumedCapacity = map[resourcev1.QualifiedName]resource.Quantity{dra.CapacityClients: resource.MustParse("1")}
}

// places returns "node device" by pod.
func places(p *simulator.Plan) map[string]string {
	return lo.SliceToMap(p.Placed, func(placed simulator.Placement) (string, string) {
		return placed.Pod.Namespace + "/" + placed.Pod.Name, fmt.Sprint(placed.Node, devicesOf(placed))
	})
}

func TestWhichNodesHaveAModeForEachCard(t *testing.T) {
	const mixed = "priorities: [{name: any}, {name: mig, mig: {profile: 1g.10gb}}, {name: shared, sharing: {strategy: MPS}}]"
	small := Join(Template("small", Requests(Profile("1g.10gb", 1))), Pods("small", 1, Uses("small")))
	one := Pods("app", 1, GPUs(1))
	for name, c := range map[string]struct{ manifests, want string }{
		"every mode on Hopper":        {Join(fourH100s, Class(mixed), one), "by card: whole cards or MIG 1g.10gb or MPS by memory"},
		"no MIG beside them on A100s": {Join(Pool("p", "nvidia-a100-80gb:4"), Class(mixed), one), "by card: whole cards or MPS by memory"},
		"nor they beside MIG":         {Join(Pool("p", "nvidia-a100-80gb:4"), Class(mixed), small), "MIG 1g.10gb"},
		"only what the card can take": {Join(Pool("p", "nvidia-l4:4"), Class(mixed), one), "by card: whole cards or MPS by memory"},
		"one mode, and no tenant":     {Join(fourH100s, Class(), one), "whole cards"},
		"a class that asks for nodes": {Join(fourH100s, Class(mixed, "modeScope: Node"), one), "whole cards"},
		"shared instances":            {Join(fourH100s, Mode("mig: {profile: 1g.10gb}, "+quarters), one), "MIG 1g.10gb, TimeSlicing x4"},
		"a pod that picks a priority": {Join(fourH100s, Class(mixed), Pods("app", 1, GPUs(1), "nodeSelector: {computeclass.dev/priority: shared}")), "MPS by memory"},
		"a pod that picks its tenant": {Join(fourH100s, Mode(quarters), Pods("app", 1, GPUs(1), "nodeSelector: {computeclass.dev/tenant: default}")), "TimeSlicing x4"},
		"a selector on the memory of an equal share under MPS": {Join(fourH100s, Class("priorities: [{name: any, sharing: {strategy: MPS, maxClients: 4}}, {name: whole}]"),
			Template("t", Requests(Where(`device.capacity["example.com"].size() == 0`))), Pods("app", 1, Uses("t"))), "MPS x4"},
	} {
		t.Run(name, func(t *testing.T) {
			got := plan(t, load(t, c.manifests))
			require.Len(t, got.Orders, 1)
			assert.Equal(t, c.want, got.Orders[0].Modes())
		})
	}
}

func TestWithAFeatureGateOffNodesHaveOneTenant(t *testing.T) {
	snapshot := load(t, fourH100s, Mode(quarters), Pods("red/app", 1, GPUs(1)), Pods("blue/app", 1, GPUs(1)))
	snapshot.Classes["gpu"].Status.Conditions = []metav1.Condition{{Type: ccv1.ConditionPerCard, Status: metav1.ConditionFalse, Reason: string(ccv1.ReasonFeatureGateOff)}}
	assert.ElementsMatch(t, []ccv1.LabelValue{"red", "blue"}, lo.Map(plan(t, snapshot).Orders, func(o *ccv1.NodeRequestSpec, _ int) ccv1.LabelValue { return o.Tenant }))
}

func TestAnotherModeOfItsCardsDoesNotRaiseAPoolsPriority(t *testing.T) {
	check(t, Scenario{
		Manifests: Join(fourH100s, Pool("l4", "nvidia-l4:2"), Pods("app", 1, GPUs(2)),
			Class("priorities: [{name: mig, mig: {profile: 1g.10gb}}, {name: l4, pools: [l4]}, {name: h100, pools: [p]}]")),
		Nodes: nodes{"gpu/l4/l4": 1}, Placed: 1,
	})
}

func TestAPodMayNeedTwoModes(t *testing.T) {
	check(t, Scenario{
		Manifests: Join(fourH100s, Class("priorities: [{name: any}, {name: mig, mig: {profile: 1g.10gb}}]"),
			Template("both", Requests(Profile("1g.10gb", 1), Where(`gpu.type == "gpu"`))), Pods("app", 1, Uses("both"))),
		Nodes: nodes{"gpu/any/p": 1}, Placed: 1,
	})
}

func TestARequestGetsDevicesOfOneMode(t *testing.T) {
	snapshot := load(t, fourH100s, Class("priorities: [{name: any}, {name: mig, mig: {profile: 3g.40gb}}]"), Template("t", Requests("count: 3")), Pods("app", 1, Uses("t")))
	running(t, snapshot, "any", "")
	clustertest.Hold(snapshot, "default/first", "p-1", "gpu-0")
	clustertest.Hold(snapshot, "default/second", "p-1", "gpu-1")
	assert.Equal(t, map[string]string{"default/app-0": "p-1[gpu-2-mig-3g40gb-4 gpu-2-mig-3g40gb-0 gpu-3-mig-3g40gb-4]"}, places(plan(t, snapshot)))
}

func TestAClaimThatMissedTheWebhookGetsANodeOfItsOwn(t *testing.T) {
	snapshot := load(t, fourH100s, Mode(quarters), Claim("old", Requests("")), Pods("app", 1, Shares("old")))
	running(t, snapshot, "any", "")
	claim := lo.Values(snapshot.Claims)[0]
	share(snapshot, "red/holder", "p-1", 0)
	claim.UID = "stored"
	got := plan(t, snapshot)
	require.Len(t, got.Orders, 1)
	assert.EqualValues(t, "default", got.Orders[0].Tenant)
	assert.Equal(t, got.Orders, got.Unprompted, "cluster-autoscaler has no group for it")

	dra.Confine(&claim.Spec.Devices, "default", nil)
	assert.Equal(t, []sim.Stage{existing}, stages(plan(t, snapshot)))
}

func TestUsedCardsFillBeforeAFullerNodesFreshOnes(t *testing.T) {
	snapshot := load(t, fourH100s, Mode(quarters), Pods("red/app", 4, GPUs(1)), Pods("green/app", 1, GPUs(1)))
	running(t, snapshot, "any", "")
	running(t, snapshot, "any", "")
	for card := range 2 {
		share(snapshot, fmt.Sprint("blue/holder", card), "p-1", card)
	}
	share(snapshot, "red/holder", "p-2", 0)
	got := plan(t, snapshot)
	assert.Equal(t, map[string]string{
		"green/app-0": "p-1[gpu-2-share-ts-x4-for-green]",
		"red/app-0":   "p-2[gpu-0-share-ts-x4-for-red]", "red/app-1": "p-2[gpu-0-share-ts-x4-for-red]", "red/app-2": "p-2[gpu-0-share-ts-x4-for-red]",
		"red/app-3": "p-1[gpu-3-share-ts-x4-for-red]",
	}, places(got))
	assert.Empty(t, got.Orders)
}

func TestANodeIsOpenOnlyWhilePodsNeedThat(t *testing.T) {
	snapshot := load(t, fourH100s, Class(sharedFirst), Pods("red/app", 1, GPUs(1)), Pods("blue/train", 1, GPUs(2)))
	running(t, snapshot, "any", "")
	request := snapshot.Requests["p-1"]
	got := plan(t, snapshot)
	assert.Equal(t, []ccv1.Tenant{open("blue"), open("red")}, got.Tenants["p-1"], "whole cards come after shares, so they need it too")
	assert.Equal(t, ccv1.ReasonOpeningNode, got.Placed[0].Reason())

	clustertest.Publish(snapshot, request, got.Tenants["p-1"]...)
	assert.Equal(t, ccv1.ReasonFitsNow, plan(t, snapshot).Placed[0].Reason())

	clear(snapshot.Pods)
	share(snapshot, "red/holder", "p-1", 0)
	assert.Equal(t, []ccv1.Tenant{closed("blue"), closed("red")}, plan(t, snapshot).Tenants["p-1"])
}

func TestWholeCardsBeforeSharesNeedNoOpening(t *testing.T) {
	snapshot := load(t, fourH100s, Class("priorities: [{name: any}, {name: shared, "+quarters+"}]"), Pods("red/app", 1, GPUs(1)))
	running(t, snapshot, "any", "")
	got := plan(t, snapshot)
	assert.Empty(t, got.Tenants["p-1"])
	assert.Equal(t, ccv1.ReasonFitsNow, got.Placed[0].Reason())
}

func TestATenantIsWithdrawnOnlyOnceNoClaimCanHaveItsDevices(t *testing.T) {
	snapshot := load(t, fourH100s, Mode(quarters))
	running(t, snapshot, "any", "")
	share(snapshot, "red/holder", "p-1", 0)
	request := snapshot.Requests["p-1"]
	listed := []ccv1.Tenant{closed("blue"), closed("red")}
	clustertest.Publish(snapshot, request, open("blue"), open("red"))
	request.Status.Tenants = listed
	assert.Equal(t, listed, plan(t, snapshot).Tenants["p-1"], "the agent has yet to close them")

	closedFor := func(length time.Duration) *simulator.Plan {
		clustertest.Publish(snapshot, request, listed...)
		for _, slice := range snapshot.Slices {
			for _, device := range slice.Spec.Devices {
				for i := range device.Taints {
					device.Taints[i].TimeAdded = new(metav1.NewTime(now.Add(-length)))
				}
			}
		}
		return plan(t, snapshot)
	}
	soon := closedFor(29 * time.Second)
	assert.Equal(t, listed, soon.Tenants["p-1"])
	assert.Equal(t, now.Add(time.Second), soon.Expires)
	assert.Equal(t, []ccv1.Tenant{closed("red")}, closedFor(30 * time.Second).Tenants["p-1"], "red's claim is allocated, though not prepared")
}

func TestNoMoreTenantsAreOpenThanASelectorCanTell(t *testing.T) {
	documents := []string{Pool("p", "nvidia-h100-80gb:4", "machine: {allocatable: {cpu: '64'}}"), Class("priorities: [{name: any, " + quarters + "}, {name: mig, mig: {profile: 1g.10gb}}]")}
	for i := range 20 {
		name := fmt.Sprint("team", i, "/small")
		documents = append(documents, Template(name, Requests(Profile("1g.10gb", 1))), Pods(name, 1, Uses("small")))
	}
	snapshot := load(t, documents...)
	running(t, snapshot, "any", "")
	got := plan(t, snapshot)
	assert.Empty(t, got.Orders)
	assert.Len(t, got.Tenants["p-1"], ccv1.MaxOpenTenants)
}

func TestANodeIsOpenedForADaemonAndForSpareRoom(t *testing.T) {
	snapshot := load(t, fourH100s, Daemons("blue/probe", Uses("t")), Template("blue/t", Requests("")), Class("priorities: [{name: any, "+quarters+"}]",
		"spare: [{name: red, namespace: red, pods: 1, resources: {nvidia.com/gpu: 1}}, {name: anyone, pods: 8, resources: {nvidia.com/gpu: 1}}]"))
	running(t, snapshot, "any", "")
	got := plan(t, snapshot)
	assert.Equal(t, []ccv1.Tenant{open("blue"), open("red")}, got.Tenants["p-1"])
	assert.Empty(t, got.Orders)
	assert.EqualValues(t, 8, got.Spare["gpu"][1].Ready, "two idle cards, for whoever comes")
}

func TestANodeIsOpenedWhereTheSchedulerCouldPreempt(t *testing.T) {
	for priority, want := range map[int32][]ccv1.Tenant{0: nil, 10: {open("red")}} {
		snapshot := load(t, Pool("p", "nvidia-h100-80gb:4", "maxNodes: 1"), Mode(quarters), Pods("red/app", 1, Needs("cpu: 16, nvidia.com/gpu: 1")),
			bound("blue/low", "p-1", "status: {phase: Running}"))
		running(t, snapshot, "any", "")
		for _, pod := range snapshot.Pods {
			pod.Spec.Priority = new(int32(0))
			if pod.Namespace == "red" {
				pod.Spec.Priority = &priority
			}
		}
		got := plan(t, snapshot)
		assert.Len(t, got.Unplaced, 1)
		assert.Equal(t, want, got.Tenants["p-1"])
	}
}

func TestANodeBetweenTwoGenerationsOfSlicesKeepsItsRoom(t *testing.T) {
	snapshot := load(t, fourH100s, Mode(quarters), Pods("red/app", 4, GPUs(1)))
	running(t, snapshot, "any", "")
	share(snapshot, "red/holder", "p-1", 0)
	names := slices.Sorted(maps.Keys(snapshot.Slices))
	snapshot.Slices[names[0]].Spec.Pool.Generation++
	got := plan(t, snapshot)
	assert.Empty(t, got.Orders)
	assert.Equal(t, "p-1[gpu-1-share-ts-x4-for-red]", places(got)["red/app-3"])
	assert.False(t, got.Faulty["p-1"])
}

func TestAMonitorWithAdminAccessFitsBesideAnyClaim(t *testing.T) {
	check(t, Scenario{
		Manifests: Join(fourH100s, Class(sharedFirst), Template("all", Requests("adminAccess: true, allocationMode: All")),
			Daemons("monitor", Uses("all"), "containers: [{name: main, resources: {requests: {cpu: 8}, claims: [{name: gpu}]}}]"), Pods("red/app", 9, GPUs(1))),
		Nodes: nodes{"gpu/any/p": 2}, Placed: 9,
	})
}

func TestEditingAClassKeepsTheNodesThatItStillDescribes(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		moves         bool
	}{
		"a node from before cards had modes": {"modeScope: Node, " + sharedFirst, sharedFirst, false},
		"another mode is added":              {"priorities: [{name: any, " + quarters + "}]", sharedFirst, false},
		"a mode is taken away":               {sharedFirst, "priorities: [{name: any, " + quarters + "}]", true},
		"a node is asked for each tenant":    {sharedFirst, "modeScope: Node, " + sharedFirst, true},
	} {
		t.Run(name, func(t *testing.T) {
			const migrating = "activeMigration: {enabled: true}"
			snapshot := load(t, fourH100s, Class(c.before, migrating))
			running(t, snapshot, "any", "red")
			share(snapshot, "red/holder", "p-1", 0)
			snapshot.Add(load(t, Class(c.after, migrating)).Classes["gpu"])
			assert.Equal(t, c.moves, len(plan(t, snapshot).Candidates) > 0)
		})
	}
}

func TestMigrationGoesByTheModeThatAPodHas(t *testing.T) {
	const ladder = "priorities: [{name: mig, pools: [p], mig: {profile: 1g.10gb}}, {name: l4, pools: [l4]}, {name: any, pools: [p]}], activeMigration: {enabled: true}"
	onNode := func(node string) *simulator.Plan {
		snapshot := load(t, fourH100s, Pool("l4", "nvidia-l4:2"), Class(ladder), Template("whole", Requests(Where(`gpu.type == "gpu"`))),
			replica("a", node, replicaSet, Uses("whole")))
		running(t, snapshot, "any", "")
		if node != "p-1" {
			running(t, snapshot, "l4", "")
		}
		return plan(t, snapshot)
	}
	fromL4 := onNode("l4-2").Candidates
	require.Len(t, fromL4, 1)
	assert.Contains(t, lo.FromPtr(fromL4[0].Refusal).Message, "has no better place", "the H100s' whole cards are worse")

	fromH100 := onNode("p-1").Candidates
	require.Len(t, fromH100, 1)
	assert.Equal(t, nodes{"gpu/l4/l4": 1}, Count(fromH100[0].Orders))
}

func TestAClaimForAllDevicesGetsANodeWithOneMode(t *testing.T) {
	for _, other := range []string{"mig: {profile: 1g.10gb}", quarters} {
		got := check(t, Scenario{
			Manifests: Join(fourH100s, Class("priorities: [{name: any}, {name: other, "+other+"}]"), Template("all", Requests("allocationMode: All")), Pods("app", 1, Uses("all"))),
			Nodes:     nodes{"gpu/any/p": 1}, Placed: 1,
		})
		assert.Len(t, devicesOf(lo.FirstOrEmpty(got.Placed)), 4, other)
	}
}
