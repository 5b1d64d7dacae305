package suite

import (
	"fmt"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
)

func nodesOf(pods []corev1.Pod) map[string]int {
	return lo.CountValuesBy(pods, func(pod corev1.Pod) string { return pod.Spec.NodeName })
}

func uidsOf(pods []corev1.Pod) []types.UID {
	return lo.Map(pods, func(pod corev1.Pod, _ int) types.UID { return pod.UID })
}

// thinOut scales the Deployment "app" down so that one of its pods is left on each node, and returns those.
func (w *world) thinOut(pods []corev1.Pod) []corev1.Pod {
	kept := lo.UniqBy(pods, func(pod corev1.Pod) string { return pod.Spec.NodeName })
	for _, pod := range kept {
		edit(w.t, &pod, func(p *corev1.Pod) { metav1.SetMetaDataAnnotation(&p.ObjectMeta, corev1.PodDeletionCost, "1") })
	}
	scale(w.t, "app", int32(len(kept)))
	return kept
}

// expectOnOneMachine waits until so many pods run, on the only machine that there is.
func (w *world) expectOnOneMachine(count int) []corev1.Pod {
	w.t.Helper()
	eventually(w.t, func(c *assert.CollectT) { assert.Equal(c, 1, box.Cloud.Running(), "machines") })
	return w.expectRunning(count)
}

func skipUnderAutoscaler(t *testing.T, why string) {
	t.Helper()
	if box.Autoscaler != nil || onKind != nil && onKind.Decider == ccv1.DeciderClusterAutoscaler {
		t.Skip(why)
	}
}

func TestNewPodsFillOneNode(t *testing.T) {
	w := newWorld(t).apply(Pool("p", "nvidia-l4:4"), Class("minNodes: 3"))
	eventually(t, func(c *assert.CollectT) {
		assert.ElementsMatch(c, []string{"0", "1", "2"}, lo.Map(list(c, &corev1.NodeList{}).Items, func(node corev1.Node, _ int) string { return node.Labels[ccv1.LabelFillOrder] }))
	})
	// Left to itself, the scheduler would spread the replicas evenly.
	pods := w.apply(Pods("app", 6, Needs("cpu: 3, nvidia.com/gpu: 1"))).expectRunning(6)
	assert.ElementsMatch(t, []int{4, 2}, lo.Values(nodesOf(pods)))
}

func TestThinnedOutPodsAreGatheredOnOneNode(t *testing.T) {
	w := newWorld(t).apply(Pool("p", "nvidia-l4:4", "hourlyPrice: '4'"), Class("scaleDown: {after: 2s, utilizationThreshold: 50}"), Pods("app", 12, GPUs(1)))
	before := w.thinOut(w.expectRunning(12))
	after := w.expectOnOneMachine(3)
	assert.Len(t, lo.Intersect(uidsOf(before), uidsOf(after)), 1, "pods that stayed")
	assert.Equal(t, nodes{"gpu/any/p": 3}, w.launched())
}

func TestTwoLargeNodesAreReplacedByOneSmallOne(t *testing.T) {
	skipUnderAutoscaler(t, "cluster-autoscaler replaces no node")
	w := newWorld(t).apply(Pool("large", "nvidia-l4:4", "hourlyPrice: '4'"), Class("scaleDown: {after: 4s, utilizationThreshold: 50}"), Pods("app", 8, GPUs(1)))
	pods := w.expectRunning(8)
	w.apply(Pool("small", "nvidia-l4:2", "hourlyPrice: '2.5'")).thinOut(pods)
	assert.Equal(t, map[string]int{"small": 2}, poolsOf(w.expectOnOneMachine(2)))
	assert.Equal(t, nodes{"gpu/any/large": 2, "gpu/any/small": 1}, w.launched())
}

func TestACardIsFreedInPlaceOfAPurchase(t *testing.T) {
	skipUnderAutoscaler(t, "cluster-autoscaler buys first")
	w := newWorld(t).apply(Pool("p", "nvidia-l4:2"), Class("scaleDown: {after: 1h, utilizationThreshold: 10}"), Pods("app", 4, GPUs(1)))
	w.thinOut(w.expectRunning(4))
	w.expectRunning(2)
	w.apply(Pods("wide", 1, GPUs(2))).expectRunning(3)
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.launched())
}

func TestSpareRoomIsKeptAndRefilled(t *testing.T) {
	w := newWorld(t).apply(Pool("p", "nvidia-a30:1"), Template("one", Requests("")), Class(
		"priorities: [{name: any, mig: {profile: 2g.12gb}}], scaleDown: {after: 1s}, spare: [{name: next, pods: 2, namespace: default, resourceClaimTemplateName: one}]"))
	expectSpare := func(machines int) {
		eventually(t, func(c *assert.CollectT) {
			assert.Equal(c, []ccv1.SpareStatus{{Name: "next", Wanted: 2, Ready: 2}}, get(c, "gpu", &ccv1.ComputeClass{}).Status.Spare)
			assert.Equal(c, machines, box.Cloud.Running(), "machines")
		})
	}
	expectSpare(1)
	node := get(t, "p-1", &ccv1.NodeRequest{}).Status.NodeName
	assert.Equal(t, []string{"mig 2g.12gb@0 2g.12gb@2"}, box.Cloud.Cards(node).State())
	assert.Equal(t, node, w.apply(Pods("app", 1, Uses("one"))).expectRunning(1)[0].Spec.NodeName)
	expectSpare(2)
	scale(t, "app", 0)
	expectSpare(1)
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.launched())
}

func TestAnUrgentPodTakesTheCardsOfTheLowest(t *testing.T) {
	priority := func(name string, value int) string {
		return Object("scheduling.k8s.io/v1", "PriorityClass", name, fmt.Sprint("value: ", value))
	}
	w := newWorld(t).apply(Pool("p", "nvidia-l4:4", "maxNodes: 1"), Class(), priority("middle", 10), priority("urgent", 1000),
		Pods("low", 2, GPUs(1)), Pods("middle", 2, GPUs(1), "priorityClassName: middle"))
	node := w.expectRunning(4)[0].Spec.NodeName
	w.apply(Pods("urgent", 1, GPUs(2), "priorityClassName: urgent"))
	eventually(t, func(c *assert.CollectT) {
		running := lo.Filter(workloads(c), func(pod corev1.Pod, _ int) bool { return pod.Status.Phase == corev1.PodRunning })
		assert.Equal(c, map[string]int{"middle": 2, "urgent": 1}, lo.CountValuesBy(running, func(pod corev1.Pod) string { return pod.Labels["app"] }))
		assert.False(c, lo.SomeBy(get(c, node, &corev1.Node{}).Spec.Taints, func(t corev1.Taint) bool { return t.Key == ccv1.TaintReserved }), "the node is closed")
	})
}

func TestNodesFollowTheirPoolsImage(t *testing.T) {
	w := newWorld(t).apply(Pool("p", "nvidia-l4:2", "machine: {image: old}"), Class(), Pods("app", 4, GPUs(1)))
	w.expectRunning(4)
	edit(t, get(t, "p", &ccv1.ComputePool{}), func(p *ccv1.ComputePool) { p.Spec.Machine.Image = "new" })
	most := 0
	eventually(t, func(c *assert.CollectT) {
		machines := lo.Values(box.Cloud.Machines())
		most = max(most, lo.CountBy(list(c, &ccv1.NodeRequestList{}).Items, func(r ccv1.NodeRequest) bool { return r.Has(ccv1.ConditionMigrating) && !r.Ending() }))
		assert.Equal(c, []string{"new", "new"}, lo.Map(machines, func(order *ccv1.NodeRequestSpec, _ int) string { return order.Machine.Image }))
	})
	w.expectRunning(4)
	assert.LessOrEqual(t, most, 1, "nodes that moved at once")
	assert.Equal(t, nodes{"gpu/any/p": 4}, w.launched())
}

func TestANodeWithAFailedCardIsReplaced(t *testing.T) {
	for _, cards := range []int{1, 2} {
		t.Run(fmt.Sprint("the last of ", cards), func(t *testing.T) { checkRepair(t, cards) })
	}
}

func checkRepair(t *testing.T, cards int) {
	t.Helper()
	w := newWorld(t).apply(Pool("p", fmt.Sprint("nvidia-l4:", cards)), Class("scaleDown: {after: 1s}"), Pods("app", 1, GPUs(1)))
	node := w.expectRunning(1)[0].Spec.NodeName
	box.Cloud.Cards(node).SetLost(cards-1, true)
	eventually(t, func(c *assert.CollectT) { assert.NotNil(c, get(c, "p-1", &ccv1.NodeRequest{}).Status.FaultySince) })
	// In place of the minute for which a fault must last.
	eventually(t, func(c *assert.CollectT) {
		request := get(c, "p-1", &ccv1.NodeRequest{})
		request.Status.FaultySince = new(metav1.NewTime(time.Now().Add(-time.Minute)))
		assert.NoError(c, box.Client.Status().Update(t.Context(), request))
	})
	eventually(t, func(c *assert.CollectT) { assert.NotContains(c, box.Cloud.Machines(), node) })
	assert.NotEqual(t, node, w.expectRunning(1)[0].Spec.NodeName)
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.launched())
}
