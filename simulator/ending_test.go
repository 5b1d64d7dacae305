package simulator_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator"
)

// heldBy is occupied with claims that show their devices.
func heldBy(t *testing.T, manifests string, counts ...int) *simulator.Snapshot {
	t.Helper()
	snapshot := load(t, manifests)
	for i, count := range counts {
		node := running(t, snapshot, "any", "")
		for card := range count {
			clustertest.Hold(snapshot, fmt.Sprintf("default/a%d-%d", i+1, card), node.Name, fmt.Sprint("gpu-", card))
		}
	}
	return snapshot
}

// endIn has the grace period of some pods end after a time.
func endIn(snapshot *simulator.Snapshot, left time.Duration, pods ...string) {
	for _, name := range pods {
		podOf(snapshot, name).DeletionTimestamp = new(metav1.NewTime(now.Add(left)))
	}
}

func TestNoNodeIsBoughtForRoomThatIsAboutToBeFree(t *testing.T) {
	for name, c := range map[string]struct {
		waiting        string
		left           time.Duration
		awaits, bought int
	}{
		"a rolling update":    {Pods("next", 2, GPUs(1)), 30 * time.Second, 2, 0},
		"pods that differ":    {Join(Pods("next", 1, GPUs(1)), Pods("other", 1, GPUs(1), "priority: 1")), 30 * time.Second, 2, 0},
		"more pods than end":  {Pods("next", 3, GPUs(1)), 30 * time.Second, 2, 1},
		"too little room":     {Pods("next", 1, GPUs(3)), 30 * time.Second, 0, 1},
		"a long grace period": {Pods("next", 2, GPUs(1)), 10 * time.Minute, 0, 1},
		"pods that do not go": {Pods("next", 2, GPUs(1)), -time.Minute, 0, 1},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := heldBy(t, Join(fourCards, Class(), c.waiting), 4)
			endIn(snapshot, c.left, "a1-0", "a1-1")
			got := plan(t, snapshot)
			assert.Len(t, got.Orders, c.bought)
			assert.Equal(t, c.awaits, lo.CountBy(got.Placed, func(p simulator.Placement) bool { return p.Reason() == ccv1.ReasonMakingRoom }))
		})
	}
}

func TestSpareRoomThatASuccessorHasTakenIsNotBoughtAgain(t *testing.T) {
	snapshot := heldBy(t, Join(fourCards, Class("spare: [{name: next, pods: 1, resources: {nvidia.com/gpu: 1}}]")), 4)
	endIn(snapshot, 30*time.Second, "a1-0")
	assert.Empty(t, plan(t, snapshot).Orders)
}

func TestFreeRoomGoesBeforeThatOfAnEndingPod(t *testing.T) {
	snapshot := heldBy(t, Join(fourCards, Class(), Pods("next", 1, GPUs(1))), 4, 3)
	endIn(snapshot, 30*time.Second, "a1-0")
	got := plan(t, snapshot)
	require.Len(t, got.Placed, 1)
	assert.Equal(t, "p-2", got.Placed[0].Node)
	assert.False(t, got.Placed[0].AwaitsRoom)
}

func TestThePlanExpiresWhenAnEndingPodIsLate(t *testing.T) {
	snapshot := heldBy(t, Join(fourCards, Class(), Pods("next", 1, GPUs(1))), 4)
	endIn(snapshot, 30*time.Second, "a1-0")
	assert.Equal(t, now.Add(time.Minute), plan(t, snapshot).Expires)
}

func TestRoomIsGatheredOnlyOncePodsHaveEndedAndNoneIsBoughtMeanwhile(t *testing.T) {
	snapshot := heldBy(t, Join(Pool("p", "nvidia-l4:2"), Class("scaleDown: {utilizationThreshold: 10}"), Template("one", Requests("")), Pods("wide", 1, GPUs(2)),
		replica("left", "p-1", replicaSet, Uses("one")), replica("right", "p-2", replicaSet, Uses("one"))), 1, 1)
	require.Len(t, plan(t, snapshot).Orders, 1)

	endIn(snapshot, 30*time.Second, "a1-0", "a2-0")
	got := plan(t, snapshot)
	assert.Empty(t, got.Orders)
	assert.Empty(t, got.Reservations)
	require.Len(t, got.Placed, 1)
	assert.Equal(t, ccv1.ReasonMakingRoom, got.Placed[0].Reason())

	for _, name := range []string{"a1-0", "a2-0"} {
		podOf(snapshot, name).Status.Phase = corev1.PodSucceeded
	}
	got = plan(t, snapshot)
	assert.Empty(t, got.Orders)
	assert.Len(t, got.Reservations, 1)
}
