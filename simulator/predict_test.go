package simulator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator/offering"
	"github.com/computeclass/computeclass/simulator/sim"
)

// These need labels or volumes that the sandbox's nodes get only when told to.
func TestScenariosOfRealNodes(t *testing.T) {
	scenarios, err := ScenariosIn("testdata")
	require.NoError(t, err)
	checkAll(t, scenarios)
}

func TestWellKnownLabels(t *testing.T) {
	eks := "capacityType: Spot, backend: {external: null, aws: {nodeGroup: {cluster: c, name: gpus}}}"
	for label, pool := range map[string]string{
		"nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB":             "",
		"nvidia.com/gpu.product: NVIDIA-A100-SXM4-80GB-MIG-1g.10gb": "",
		"nvidia.com/gpu.count: '2'":                                 "",
		"nvidia.com/gpu.memory: '81920'":                            "",
		"nvidia.com/gpu.family: ampere":                             "",
		"nvidia.com/gpu.compute.major: '8'":                         "",
		"nvidia.com/mig.capable: 'true'":                            "",
		"feature.node.kubernetes.io/pci-10de.present: 'true'":       "",
		"eks.amazonaws.com/capacityType: SPOT":                      eks,
		"eks.amazonaws.com/nodegroup: gpus":                         eks,
		"topology.kubernetes.io/region: us-east-1":                  "zones: [us-east-1a, us-east-1b]",
		"topology.kubernetes.io/region: us-west-2":                  "zones: [us-west-2-lax-1a]",
		"topology.kubernetes.io/region: eastus2":                    "zones: [eastus2-1]",
		"topology.kubernetes.io/region: eu-west-1":                  "backend: {external: null, aws: {autoScalingGroup: g, region: eu-west-1}}",
		"failure-domain.beta.kubernetes.io/region: us-central1":     "zones: [us-central1-a]",
		"failure-domain.beta.kubernetes.io/zone: a":                 "zones: [a]",
		"topology.ebs.csi.aws.com/zone: a":                          "zones: [a]",
	} {
		t.Run(label, func(t *testing.T) {
			pod := Pods("app", 1, "nodeSelector: {"+label+"}")
			check(t, Scenario{Manifests: Join(Pool("p", "nvidia-a100-80gb:2", pool), Mode("mig: {profile: 1g.10gb}"), pod), Nodes: nodes{"gpu/any/p": 1}, Placed: 1})
			check(t, Scenario{Manifests: Join(Pool("p", ""), Class(), pod), Unplaced: reasons{ccv1.ReasonSelectorConflict: 1}})
		})
	}
}

func TestObservedLabels(t *testing.T) {
	selects := Pods("app", 1, "nodeSelector: {disk: ssd}")
	excludes := Pods("app", 1, NodeAffinity("disk", "DoesNotExist", ""))
	learnt := ccv1.ObservedMachine{Labels: map[string]string{"disk": "ssd"}}
	unconfirmed := ccv1.ObservedMachine{UnconfirmedLabels: []ccv1.UnconfirmedLabel{{Key: "disk", Value: "ssd"}}}
	missing := ccv1.ObservedMachine{MissingLabels: []string{"nvidia.com/gpu.product"}}
	for name, c := range map[string]struct {
		observed  ccv1.ObservedMachine
		manifests string
		bought    int
	}{
		"selected":                {learnt, selects, 1},
		"excluded":                {learnt, excludes, 0},
		"followed by a DaemonSet": {learnt, Join(Daemons("d", "nodeSelector: {disk: ssd}"), Pods("app", 1, Needs("cpu: 16"))), 0},
		"unconfirmed, selected":   {unconfirmed, selects, 1},
		"unconfirmed, excluded":   {unconfirmed, excludes, 1},
		"missing, selected":       {missing, Pods("app", 1, "nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}"), 0},
		"missing, excluded":       {missing, Pods("app", 1, NodeAffinity("nvidia.com/gpu.product", "DoesNotExist", "")), 1},
	} {
		snapshot := load(t, Pool("p", "nvidia-l4:1"), Class(), c.manifests)
		c.observed.MachineHash = offering.MachineHash(snapshot.Pools["p"].Spec.Machine)
		snapshot.Pools["p"].Status.Observed = &c.observed
		assert.Len(t, plan(t, snapshot).Orders, c.bought, name)
	}
}

func TestANewNodeIsGivenTimeToGetItsLabels(t *testing.T) {
	snapshot := load(t, Pool("p", "nvidia-l4:1"), Class(), Pods("app", 1, "nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}"))
	delete(running(t, snapshot, "any", "").Labels, "nvidia.com/gpu.product")
	opened := &meta.FindStatusCondition(snapshot.Requests["p-1"].Status.Conditions, ccv1.ConditionReady).LastTransitionTime.Time
	*opened = now.Add(-time.Minute)
	got := plan(t, snapshot)
	assert.Equal(t, []sim.Stage{starting}, stages(got))
	assert.Empty(t, got.Idle)
	assert.Equal(t, now.Add(time.Minute), got.Expires)

	*opened = now.Add(-2 * time.Minute)
	assert.Equal(t, []sim.Stage{fresh}, stages(plan(t, snapshot)))
}

func TestDaemonSetsThatMayBePreempted(t *testing.T) {
	classes := Join(Object("scheduling.k8s.io/v1", "PriorityClass", "low", "value: -1"), Object("scheduling.k8s.io/v1", "PriorityClass", "meek", "value: 9, preemptionPolicy: Never"))
	world := Join(Pool("p", ""), Class(), classes)
	low := Daemons("d", Needs("cpu: 8"), "priorityClassName: low")
	one := nodes{"gpu/any/p": 1}
	tooLarge := reasons{ccv1.ReasonInsufficientResources: 1}
	port := "containers: [{name: main, image: busybox, ports: [{containerPort: 80, hostPort: 80}]}]"
	checkAll(t, []Scenario{
		{Name: "for a pod that needs it", Manifests: Join(world, low, Pods("app", 1, Needs("cpu: 12"))), Nodes: one, Placed: 1},
		{Name: "for its port", Manifests: Join(world, Daemons("d", port, "priorityClassName: low"), Pods("app", 2, port)), Nodes: nodes{"gpu/any/p": 2}, Placed: 2},
		{Name: "not to pack more pods", Manifests: Join(world, low, Pods("app", 2, Needs("cpu: 8"))), Nodes: nodes{"gpu/any/p": 2}, Placed: 2},
		{Name: "not for a pod that never preempts", Manifests: Join(world, low, Pods("app", 1, Needs("cpu: 12"), "priorityClassName: meek")), Unplaced: tooLarge},
		{Name: "not one of the same priority", Manifests: Join(world, Daemons("d", Needs("cpu: 8")), Pods("app", 1, Needs("cpu: 12"))), Unplaced: tooLarge},
		{Name: "not one of an unknown class", Unplaced: tooLarge,
			Manifests: Join(world, Daemons("d", Needs("cpu: 8"), "priorityClassName: system-node-critical"), Pods("app", 1, Needs("cpu: 12"), "priority: 5"))},
	})
}

func TestExtendedResourcesThatADeviceClassMaps(t *testing.T) {
	world := Join(Pool("p", "nvidia-l4:2"), Class(), Object("resource.k8s.io/v1", "DeviceClass", "cards",
		`spec: {extendedResourceName: example.com/card, selectors: [{cel: {expression: 'device.driver == "gpu.computeclass.dev"'}}]}`))
	checkAll(t, []Scenario{
		{Name: "by its declared name", Manifests: Join(world, Pods("app", 3, Needs("example.com/card: 1"))), Nodes: nodes{"gpu/any/p": 2}, Placed: 3},
		{Name: "by its own name", Manifests: Join(world, Pods("app", 2, Needs("deviceclass.resource.kubernetes.io/cards: 2"))), Nodes: nodes{"gpu/any/p": 2}, Placed: 2},
		{Name: "beside claims", Manifests: Join(world, Pods("a", 1, Needs("example.com/card: 2")), Pods("b", 1, GPUs(1))), Nodes: nodes{"gpu/any/p": 2}, Placed: 2},
		{Name: "more than a node has", Manifests: Join(world, Pods("app", 1, Needs("example.com/card: 3"))), Unplaced: reasons{ccv1.ReasonNotEnoughDevices: 1}},
	})
}

func TestSpreadOverTheZonesOfOnePool(t *testing.T) {
	for _, c := range []struct {
		zones, more                 string
		cards, pods, bought, placed int
	}{
		{"a, b", "", 1, 6, 6, 6},
		{"a, b, c", "", 4, 3, 1, 3},
		{"a, b, c", "", 4, 9, 3, 9},
		{"a, b", "", 4, 12, 4, 12},
		{"a, b", "maxNodes: 3", 4, 12, 3, 9},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			got := check(t, Scenario{
				Manifests: Join(Pool("p", fmt.Sprint("nvidia-l4:", c.cards), "zones: ["+c.zones+"]", c.more), Class(), Pods("app", c.pods, GPUs(1), Spread("app", zone, ""))),
				Nodes:     nodes{"gpu/any/p": c.bought}, Placed: c.placed,
				Unplaced: lo.OmitByValues(reasons{ccv1.ReasonLimitReached: c.pods - c.placed}, []int{0}),
			})
			assert.Len(t, got.Unprompted, c.bought)
		})
	}
	t.Run("beside nodes that exist", func(t *testing.T) {
		snapshot := load(t, Pool("p", "nvidia-l4:1", "zones: [a, b]"), Class(), Pods("app", 5, GPUs(1), Spread("app", zone, "")))
		for _, name := range []string{"a", "a", "b"} {
			running(t, snapshot, "any", "").Labels[zone] = name
		}
		got := plan(t, snapshot)
		assert.Len(t, got.Placed, 5)
		assert.Len(t, got.Orders, 2)
	})
}

func TestTwoSmallZonesOfFourAreLeftClosed(t *testing.T) {
	world := Join(Pool("a", "", "zones: [a]"), Pool("b", "", "zones: [b]"), Pool("c", "", "zones: [c], maxNodes: 1"), Pool("d", "", "zones: [d], maxNodes: 2"),
		Class(), Pods("app", 12, Needs("cpu: 16"), Spread("app", zone, "")))
	check(t, Scenario{Manifests: world, Nodes: nodes{"gpu/any/a": 6, "gpu/any/b": 6}, Placed: 12})

	snapshot := load(t, world)
	for _, pool := range snapshot.Pools {
		pool.Status.Decider = ccv1.DeciderClusterAutoscaler
	}
	assert.Len(t, plan(t, snapshot).Unprompted, 12, "cluster-autoscaler would count the small zones")
}

func TestASmallZoneIsNotOpenedWhileTheLastNodeIsOnItsWay(t *testing.T) {
	for _, cpu := range []int{16, 8} {
		replicas := 6 * 16 / cpu
		snapshot := load(t, Pool("a", "", "zones: [a]"), Pool("b", "", "zones: [b]"), Pool("c", "", "zones: [c], maxNodes: 1"),
			Class(), Pods("app", replicas, Needs(fmt.Sprint("cpu: ", cpu)), Spread("app", zone, "")))
		orders := plan(t, snapshot).Orders
		require.Equal(t, nodes{"gpu/any/a": 3, "gpu/any/b": 3}, Count(orders))
		for i, order := range orders {
			request := &ccv1.NodeRequest{Spec: *order}
			request.Name = fmt.Sprint("n", i)
			request.CreationTimestamp.Time = now
			snapshot.Add(request)
			if i < len(orders)-1 {
				clustertest.Deliver(snapshot, request)
			}
		}
		got := plan(t, snapshot)
		assert.Empty(t, got.Orders)
		assert.Len(t, got.Placed, replicas)
	}
}

func TestANodeThatJoinsBeforeItsRequestKnowsCountsOnce(t *testing.T) {
	snapshot := load(t, Pool("p", "nvidia-l4:1", "maxNodes: 2"), Pool("q", "nvidia-l4:1"), Class(bestThenWorse), Pods("app", 2, GPUs(1)),
		Object("v1", "Node", "early", "metadata: {labels: {computeclass.dev/pool: p}}, spec: {taints: [{key: "+ccv1.TaintStartup+", effect: NoSchedule}]}"))
	clustertest.Request(snapshot, plan(t, snapshot).Orders[0])
	assert.Equal(t, nodes{"gpu/best/p": 1}, Count(plan(t, snapshot).Orders))
}

func TestQuotas(t *testing.T) {
	quota := func(spec string) string { return Object("v1", "ResourceQuota", "q", "spec: {"+spec+"}") }
	const devices = "gpu.computeclass.dev.deviceclass.resource.k8s.io/devices"
	for name, c := range map[string]struct {
		more   string
		placed int
	}{
		"on devices":                {quota("hard: {" + devices + ": 2}"), 2},
		"on the plugin's resource":  {quota("hard: {requests.nvidia.com/gpu: 1}"), 1},
		"with a scope":              {quota("hard: {requests.nvidia.com/gpu: 3}, scopes: [NotTerminating]"), 3},
		"on claims":                 {quota("hard: {count/resourceclaims.resource.k8s.io: 3}"), 3},
		"on CPU":                    {quota("hard: {limits.cpu: 2}"), 2},
		"less what runs":            {Join(quota("hard: {pods: 2}"), bound("a", "elsewhere", "")), 1},
		"less what its status says": {Object("v1", "ResourceQuota", "q", "spec: {hard: {cpu: 9}}, status: {used: {cpu: 7}}"), 2},
		"in its scope":              {quota("hard: {pods: 1}, scopes: [NotTerminating]"), 1},
		"outside its scope":         {quota("hard: {pods: 1}, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [high]}]}"), 4},
		"of another namespace":      {Object("v1", "ResourceQuota", "other/q", "spec: {hard: {pods: 0}}"), 4},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, Scenario{
				Manifests: Join(Pool("p", "nvidia-l4:1"), Class(), Pods("app", 4, GPUs(1)), c.more), Nodes: nodes{"gpu/any/p": c.placed}, Placed: c.placed,
				Unplaced: lo.OmitByValues(reasons{ccv1.ReasonResourceQuotaExceeded: 4 - c.placed}, []int{0}),
			})
		})
	}
}

func TestNoZoneIsOpenedForTheFirstFewPods(t *testing.T) {
	for name, b := range map[string]string{"equal zones": "zones: [b]", "a small zone": "zones: [b], maxNodes: 1"} {
		snapshot := load(t, Pool("a", "", "zones: [a]"), Pool("b", "", b), Class(), Pods("app", 2, Needs("cpu: 16"), Spread("app", zone, "")))
		snapshot.Live = true
		for age, orders := range map[time.Duration]int{time.Second: 0, 3 * time.Second: 2} {
			for _, pod := range snapshot.Pods {
				pod.CreationTimestamp.Time = now.Add(-age)
			}
			got := plan(t, snapshot)
			assert.Len(t, got.Orders, orders, name)
			assert.Equal(t, orders > 0, got.Expires.IsZero(), name)
		}
	}
}

func TestAGangThatIsSpreadWaitsForNoMorePods(t *testing.T) {
	snapshot := load(t, Pool("a", oneL4, "zones: [a]"), Pool("b", oneL4, "zones: [b], maxNodes: 1"), Class(), Gang("g", 2, Spread("g", zone, "")))
	snapshot.Live = true
	for _, pod := range snapshot.Pods {
		pod.CreationTimestamp.Time = now
	}
	assert.Equal(t, nodes{"gpu/any/a": 1, "gpu/any/b": 1}, Count(plan(t, snapshot).Orders))
}

func TestZonesAreNotClosedToASpreadForTheSakeOfOtherPods(t *testing.T) {
	check(t, Scenario{
		Manifests: Join(Pool("a", "", "zones: [a], maxNodes: 1"), Pool("b", "", "zones: [b], maxNodes: 1"), Class(),
			Pods("large", 3, Needs("cpu: 16"), Spread("large", zone, "")), Pods("small", 8, Needs("cpu: 4"))),
		Nodes: nodes{"gpu/any/a": 1, "gpu/any/b": 1}, Placed: 2, Unplaced: reasons{ccv1.ReasonLimitReached: 9},
	})
}
