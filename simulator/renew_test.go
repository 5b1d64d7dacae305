package simulator_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/simulator"
)

func TestWhatDrifts(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*ccv1.ComputePool)
		field  string
	}{
		"an image":                     {func(p *ccv1.ComputePool) { p.Spec.Machine.Image = "new" }, "machine.image"},
		"the group":                    {func(p *ccv1.ComputePool) { p.Spec.Backend.External.Name = "other" }, "backend"},
		"the cards":                    {func(p *ccv1.ComputePool) { p.Spec.Machine.Accelerator.Count = 8 }, "machine.accelerator"},
		"the zones":                    {func(p *ccv1.ComputePool) { p.Spec.Zones = []ccv1.LabelValue{"b"} }, "zones"},
		"a label":                      {func(p *ccv1.ComputePool) { p.Spec.Machine.Labels = map[string]ccv1.LabelValue{"team": "ml"} }, "machine.labels"},
		"the size":                     {func(p *ccv1.ComputePool) { p.Spec.Machine.Allocatable[corev1.ResourceCPU] = resource.MustParse("64") }, "machine.allocatable"},
		"not a size that is corrected": {func(p *ccv1.ComputePool) { p.Spec.Machine.Allocatable[corev1.ResourceCPU] = resource.MustParse("15") }, ""},
		"not a price":                  {func(p *ccv1.ComputePool) { p.Spec.HourlyPrice = "9" }, ""},
		"not another zone":             {func(p *ccv1.ComputePool) { p.Spec.Zones = []ccv1.LabelValue{"a", "b"} }, ""},
		"nothing while the backend is in trouble": {func(p *ccv1.ComputePool) {
			p.Spec.Machine.Image = "new"
			p.Status.Conditions = []metav1.Condition{{Type: ccv1.ConditionBackendReady, Status: metav1.ConditionFalse}}
		}, ""},
		"not an image that is first discovered": {func(p *ccv1.ComputePool) {
			p.Spec.Machine.Image = "found"
			p.Status.Discovered = &ccv1.Discovered{Machine: ccv1.Machine{Image: "found"}}
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := occupied(t, Join(Pool("p", "nvidia-l4:4", "zones: [a]"), Class()), 1)
			snapshot.Pools["p"] = snapshot.Pools["p"].DeepCopy()
			c.change(snapshot.Pools["p"])
			got := plan(t, snapshot)
			if c.field == "" {
				assert.Empty(t, got.Candidates)
				return
			}
			require.Equal(t, verdicts{"p-1": ""}, verdictsOf(got.Candidates))
			assert.Equal(t, ccv1.DisruptionDrift, got.Candidates[0].Reason)
			assert.Contains(t, got.Candidates[0].Cause.Message, c.field)
		})
	}
}

func TestANodeThatAnUpgradeWaitsForDrifts(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class()), 1)
	snapshot.Requests["p-1"].Status.Machine.Outdated = true
	got := plan(t, snapshot)
	require.Equal(t, verdicts{"p-1": ""}, verdictsOf(got.Candidates))
	assert.Equal(t, ccv1.DisruptionDrift, got.Candidates[0].Reason)
}

func TestANodeThatItsCloudReplacesNeitherDriftsNorExpires(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class("expireAfter: 1h")), 1)
	snapshot.Pools["p"].Spec.Machine.Image = "new"
	snapshot.Requests["p-1"].Status.Machine.Superseded = true
	assert.Empty(t, plan(t, snapshot).Candidates)
}

func TestNoMoveBeginsOnANodeThatItsCloudReplaces(t *testing.T) {
	for name, world := range map[string]func() *simulator.Snapshot{
		"consolidation": func() *simulator.Snapshot {
			return occupied(t, Join(fourCards, Class("scaleDown: {utilizationThreshold: 25}")), 1, 2)
		},
		"migration": func() *simulator.Snapshot {
			return occupied(t, Join(fourCards, Pool("q", "nvidia-l4:4"), Class("priorities: [{name: best, pools: [q]}, {name: any, pools: [p]}]", migrate)), 1)
		},
		"repair": func() *simulator.Snapshot {
			snapshot := occupied(t, Join(fourCards, Class()), 1)
			snapshot.Nodes["p-1"].Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionFalse}}
			snapshot.Requests["p-1"].Status.FaultySince = new(metav1.NewTime(now.Add(-time.Hour)))
			return snapshot
		},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := world()
			require.Equal(t, verdicts{"p-1": ""}, verdictsOf(plan(t, snapshot).Candidates))
			snapshot.Requests["p-1"].Status.Machine.Superseded = true
			assert.Equal(t, verdicts{"p-1": ccv1.ReasonWaitingForTurn}, verdictsOf(plan(t, snapshot).Candidates))
		})
	}
}

func TestDriftedNodesAreReplacedInOrder(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class()), 1, 1, 1)
	snapshot.Pools["p"].Spec.Machine.Image = "new"
	got := plan(t, snapshot)
	assert.Equal(t, verdicts{"p-1": "", "p-2": ccv1.ReasonWaitingForTurn, "p-3": ccv1.ReasonWaitingForTurn}, verdictsOf(got.Candidates))

	beginAs(snapshot, ccv1.DisruptionDrift, "", "p-1")
	got = plan(t, snapshot)
	require.Len(t, got.Unprompted, 1, "its pod may not go to a node that is out of date too")
	assert.Equal(t, "new", got.Unprompted[0].Machine.Image)
}

func TestARolloutStopsAtAWorkloadThatDoesNotRecover(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class()), 1)
	snapshot.Pools["p"].Spec.Machine.Image = "new"
	snapshot.Classes["gpu"].Status.Moved = []ccv1.MovedWorkload{{
		Request: "gone", Kind: "ReplicaSet", Namespace: "default", Name: "other", Ready: 1, Reason: ccv1.DisruptionDrift, LastEviction: metav1.NewTime(now.Add(-time.Hour)),
	}}
	assert.Equal(t, verdicts{"p-1": ccv1.ReasonWaitingForPods}, verdictsOf(plan(t, snapshot).Candidates))

	snapshot.Classes["gpu"].Status.Moved[0].Reason = ccv1.DisruptionConsolidation
	assert.Equal(t, verdicts{"p-1": ""}, verdictsOf(plan(t, snapshot).Candidates), "another move's turn has lapsed")
}

func TestNodesExpire(t *testing.T) {
	got := plan(t, occupied(t, Join(fourCards, Class("expireAfter: 10h")), 1))
	assert.Empty(t, got.Candidates)
	assert.Equal(t, now.Add(8*time.Hour), got.Expires, "from then on it takes no moved pods")

	got = plan(t, occupied(t, Join(fourCards, Class("expireAfter: 1h")), 1))
	require.Equal(t, verdicts{"p-1": ""}, verdictsOf(got.Candidates))
	assert.Equal(t, ccv1.DisruptionExpiry, got.Candidates[0].Reason)
	assert.Len(t, got.Candidates[0].Orders, 1)
}

func TestAnExpiredNodeThatMinNodesKeepsIsReplacedFirst(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class("expireAfter: 1h, minNodes: 1")), 0)
	require.Equal(t, verdicts{"p-1": ""}, verdictsOf(plan(t, snapshot).Candidates))
	beginAs(snapshot, ccv1.DisruptionExpiry, "", "p-1")
	got := plan(t, snapshot)
	assert.Len(t, got.Orders, 1)
	assert.False(t, got.Moves[0].Ready)
}

func failCard(snapshot *simulator.Snapshot, node string, since time.Duration) {
	for _, slice := range snapshot.Slices {
		if *slice.Spec.NodeName == node {
			last := &slice.Spec.Devices[len(slice.Spec.Devices)-1]
			last.Taints = []resourcev1.DeviceTaint{{Key: "example.com/failed", Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		}
	}
	snapshot.Requests[node].Status.FaultySince = new(metav1.NewTime(now.Add(-since)))
}

func TestNodesWithFailedCardsAreRepairedInTurn(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class()), 1, 1, 1, 1)
	failCard(snapshot, "p-1", time.Minute)
	failCard(snapshot, "p-2", time.Hour)
	failCard(snapshot, "p-3", time.Hour)
	failCard(snapshot, "p-4", time.Hour)
	podOf(snapshot, "a2-0").OwnerReferences[0].Kind = "Job"
	got := plan(t, snapshot)
	assert.Equal(t, verdicts{"p-1": ccv1.ReasonTooNew, "p-2": ccv1.ReasonNotEvictable, "p-3": "", "p-4": ccv1.ReasonWaitingForTurn}, verdictsOf(got.Candidates))
	assert.Len(t, got.Faulty, 4)
}

func TestNodesThatStayNotReadyGoInTurn(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class()), 1, 0, 0, 0)
	for name, node := range snapshot.Nodes {
		node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionUnknown}}
		snapshot.Requests[name].Status.FaultySince = new(metav1.NewTime(now.Add(-time.Hour)))
	}
	got := plan(t, snapshot)
	require.Equal(t, verdicts{"p-1": ""}, verdictsOf(got.Candidates))
	assert.Equal(t, ccv1.DisruptionRepair, got.Candidates[0].Reason)
	assert.Len(t, got.Idle, 1)
}

func TestANodeThatPublishesNothingIsRepairedOnlyIfItsDriverSaysSo(t *testing.T) {
	snapshot := occupied(t, Join(Pool("p", "nvidia-l4:1"), Class()), 1)
	for _, slice := range snapshot.Slices {
		slice.Spec.Devices = nil
	}
	assert.Len(t, plan(t, snapshot).Faulty, 1)
	snapshot.Slices = nil
	assert.Empty(t, plan(t, snapshot).Faulty, "the agent may be down on every node")
}

func TestWritingDownAGroupsRegionIsNoDrift(t *testing.T) {
	snapshot := occupied(t, Join(Pool("p", "nvidia-l4:4", "backend: {external: null, aws: {autoScalingGroup: g}}"), Class()), 1)
	snapshot.Pools["p"].Spec.Backend.AWS = &ccv1.AWSBackend{AutoScalingGroup: "g", Region: "eu-west-1"}
	assert.Empty(t, plan(t, snapshot).Candidates)
}
