package suite

import (
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/e2e/sandbox"
	. "github.com/computeclass/computeclass/internal/fixture"
)

var threeSpot = nodes{"gpu/spot/spot": 3}

func autoscalerWorld(t *testing.T) *world {
	t.Helper()
	if box.Autoscaler == nil {
		t.Skip("needs CLUSTER_AUTOSCALER, the path of a cluster-autoscaler binary")
	}
	return newWorld(t)
}

// loops lets the autoscaler run so many whole loops, in which something must not happen.
func loops(t *testing.T, count int) {
	t.Helper()
	until := box.Autoscaler.Loops() + count
	eventually(t, func(c *assert.CollectT) { assert.Greater(c, box.Autoscaler.Loops(), until) })
}

func expectMachines(t *testing.T, count int) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, count, box.Cloud.Running()) })
}

func restartAutoscaler(t *testing.T, flags ...string) {
	t.Helper()
	box.Autoscaler.Kill()
	require.NoError(t, box.Autoscaler.Start(box.Context(), flags...))
}

// withController runs the rest of a test under other flags.
func withController(t *testing.T, flags ...string) {
	t.Helper()
	restart := func(flags ...string) {
		box.StopController()
		require.NoError(t, box.StartController(box.Context(), flags...))
	}
	restart(flags...)
	t.Cleanup(func() { restart() })
}

func scale(t *testing.T, name string, replicas int32) {
	t.Helper()
	edit(t, get(t, name, &appsv1.Deployment{}), func(d *appsv1.Deployment) { d.Spec.Replicas = &replicas })
}

func TestAutoscalerWaitsForSlicesThatAreAMinuteLate(t *testing.T) {
	w := autoscalerWorld(t).set("spot", sandbox.AnnotationAgentDelay, "1m").apply(spotThenOnDemand, Pods("app", 6, GPUs(1)))
	eventually(t, func(c *assert.CollectT) { assert.Len(c, list(c, &corev1.NodeList{}).Items, 3) })

	// The autoscaler is working with templates now, and nobody else sees one.
	for _, node := range list(t, &corev1.NodeList{}).Items {
		assert.True(t, strings.HasPrefix(node.Spec.ProviderID, "sandbox://"), node.Name)
	}
	assert.Empty(t, list(t, &resourcev1.ResourceSliceList{}).Items)

	w.expectRunning(6)
	assert.Equal(t, threeSpot, w.asked())
	assert.Equal(t, threeSpot, w.launched())
}

func TestAutoscalerWhenNodesTurnReadyInMidLoop(t *testing.T) {
	w := autoscalerWorld(t).set("spot", sandbox.AnnotationAgentDelay, "4s").apply(spotThenOnDemand, Pods("app", 6, GPUs(1)))
	expectMachines(t, 3)
	held := make(chan struct{})
	resume := make(chan struct{})
	box.Autoscaler.BeforeRefresh(sync.OnceFunc(func() {
		close(held)
		<-resume
	}))
	func() {
		defer close(resume)
		<-held
		ready := func(t require.TestingT) int {
			return lo.CountBy(list(t, &ccv1.NodeRequestList{}).Items, func(r ccv1.NodeRequest) bool { return r.Has(ccv1.ConditionReady) })
		}
		require.Zero(t, ready(t), "the autoscaler must have listed the nodes while they were starting")
		eventually(t, func(c *assert.CollectT) { assert.Equal(c, 3, ready(c)) })
	}()
	box.Autoscaler.BeforeRefresh(nil)
	loops(t, 3)
	w.expectRunning(6)
	assert.Equal(t, threeSpot, w.asked())
}

func TestAutoscalerRestartsWhileNodesBoot(t *testing.T) {
	w := autoscalerWorld(t).set("spot", sandbox.AnnotationBootDelay, "15s").apply(spotThenOnDemand, Pods("app", 6, GPUs(1)))
	expectMachines(t, 3)
	restartAutoscaler(t)
	w.expectRunning(6)
	assert.Equal(t, nodes{"gpu/spot/spot": 6}, w.asked(), "the autoscaler alone would have bought a second set")
	assert.Equal(t, threeSpot, w.launched())
}

func TestAutoscalerReturnsToSpotWhenOurCooldownEnds(t *testing.T) {
	w := autoscalerWorld(t)
	withController(t, "--cooldown=12s")
	// Loops can follow one another faster than a cloud answers, so hold the one after the order until it has.
	box.Autoscaler.BeforeRefresh(func() {
		if len(w.asks()) == 1 {
			assert.EventuallyWithT(t, func(c *assert.CollectT) { assert.Empty(c, list(c, &ccv1.NodeRequestList{}).Items) }, time.Minute, 100*time.Millisecond)
		}
	})
	defer box.Autoscaler.BeforeRefresh(nil)
	w.set("spot", sandbox.AnnotationStock, "0").apply(spotThenOnDemand, Pods("app", 1, GPUs(2))).expectRunning(1)
	asks := w.asks()
	require.Equal(t, nodes{"gpu/spot/spot": 1, "gpu/on-demand/on-demand": 1}, w.asked())
	assert.Equal(t, asks[0].Loop+1, asks[1].Loop, "the loop that sees the refusal orders the next priority")

	edit(t, get(t, "spot", &ccv1.ComputePool{}), func(p *ccv1.ComputePool) { delete(p.Annotations, sandbox.AnnotationStock) })
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, "spot", get(c, "gpu", &ccv1.ComputeClass{}).Status.NextPriority)
	})
	// The autoscaler's own backoff would last five minutes, far longer than this waits.
	scale(t, "app", 2)
	w.expectRunning(2)
	assert.Equal(t, nodes{"gpu/spot/spot": 1, "gpu/on-demand/on-demand": 1}, w.launched())
}

func TestAutoscalerFollowsAnEditedClass(t *testing.T) {
	w := autoscalerWorld(t).apply(Pool("p", "nvidia-l4:1"), Class(), Pods("app", 1, GPUs(1)))
	w.expectRunning(1)
	edit(t, get(t, "gpu", &ccv1.ComputeClass{}), func(c *ccv1.ComputeClass) {
		c.Spec.Priorities[0].Sharing = &ccv1.Sharing{Strategy: ccv1.TimeSlicing, MaxClients: 4}
	})
	scale(t, "app", 5)
	w.expectRunning(5)
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.asked())
	w.releaseAtOnce() // The node of the old mode too.
}

func TestAutoscalerIsNotMisledByAFailedGPU(t *testing.T) {
	w := autoscalerWorld(t).apply(Pool("p", "nvidia-l4:2"), Class(), Pods("small", 1, Needs("cpu: 1")))
	broken := w.expectRunning(1)[0].Spec.NodeName
	box.Cloud.Cards(broken).SetLost(1, true)
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, []int{1}, lo.Map(list(c, &resourcev1.ResourceSliceList{}).Items, func(s resourcev1.ResourceSlice, _ int) int { return len(s.Spec.Devices) }))
	})
	w.apply(Pods("both", 1, GPUs(2))).expectRunning(2)
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.asked())
}

func TestAutoscalerConsolidatesWithinDisruptionBudgets(t *testing.T) {
	w := autoscalerWorld(t).apply(Pool("p", "nvidia-l4:4"), Class("scaleDown: {after: 1s, utilizationThreshold: 50}"),
		Object("policy/v1", "PodDisruptionBudget", "app", "spec: {maxUnavailable: 0, selector: {matchLabels: {app: app}}}"),
		Pods("filler", 1, GPUs(3)), Pods("app", 1, GPUs(1)))
	w.expectRunning(2)
	// One at a time, so that each node gets one pod of each.
	scale(t, "filler", 2)
	w.expectRunning(3)
	scale(t, "app", 2)
	w.expectRunning(4)
	scale(t, "filler", 0)
	before := w.expectRunning(2)
	require.NotEqual(t, before[0].Spec.NodeName, before[1].Spec.NodeName)

	loops(t, 8)
	assert.Equal(t, before, w.expectRunning(2), "the budget allows no eviction")
	assert.Equal(t, 2, box.Cloud.Running())

	edit(t, get(t, "app", &policyv1.PodDisruptionBudget{}), func(b *policyv1.PodDisruptionBudget) { b.Spec.MaxUnavailable = new(intstr.FromInt32(1)) })
	expectMachines(t, 1)
	// Had the machine gone from under it, the pod would still be bound there.
	node := lo.Filter(list(t, &corev1.NodeList{}).Items, func(n corev1.Node, _ int) bool { return !n.Spec.Unschedulable })[0].Name
	for _, pod := range w.expectRunning(2) {
		assert.Equal(t, node, pod.Spec.NodeName)
	}
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.launched())
}

func TestAutoscalerBuysNoWorsePriorityWithoutItsExpander(t *testing.T) {
	w := autoscalerWorld(t)
	// The API server is no expander, and the feed's certificate is not its own.
	restartAutoscaler(t, "--grpc-expander-url="+strings.TrimPrefix(box.Config.Host, "https://"))
	t.Cleanup(func() { restartAutoscaler(t) })
	w.apply(spotThenOnDemand, Pods("app", 0, GPUs(2)))
	// It now picks at random, so add pods until it has picked the worse one.
	pods := 0
	for w.asked()["gpu/on-demand/on-demand"] == 0 {
		pods++
		require.Less(t, pods, 20, "the autoscaler never picked on-demand")
		scale(t, "app", int32(pods))
		w.expectRunning(pods)
	}
	assert.Equal(t, nodes{"gpu/spot/spot": pods}, w.launched())
}

func TestAutoscalerBuysNothingWithoutItsProvider(t *testing.T) {
	w := autoscalerWorld(t).apply(spotThenOnDemand)
	loops(t, 2)
	box.Feed.Kill()
	w.apply(Pods("app", 6, GPUs(1)))
	loops(t, 4)
	assert.Empty(t, list(t, &ccv1.NodeRequestList{}).Items)

	// The autoscaler runs on, and must learn that the templates that it knows are gone.
	edit(t, get(t, "spot", &ccv1.ComputePool{}), func(p *ccv1.ComputePool) { p.Spec.Machine.Accelerator.Count = 3 })
	require.NoError(t, box.Feed.Start(t.Context()))
	w.expectRunning(6)
	assert.Equal(t, nodes{"gpu/spot/spot": 2}, w.asked())
}

func TestAutoscalerStandsByWhileTheBuiltinDeciderIsChosen(t *testing.T) {
	w := autoscalerWorld(t)
	withController(t, "--decider=Builtin")
	w.set("spot", sandbox.AnnotationBootDelay, "5s").apply(spotThenOnDemand, Pods("app", 6, GPUs(1))).expectRunning(6)
	assert.Empty(t, w.asks())
	assert.Equal(t, threeSpot, w.launched())
}

// It fails to taint a node whenever the controller has just released that one.
func TestAutoscalerGoesOnAfterAFailedScaleDown(t *testing.T) {
	w := autoscalerWorld(t).apply(Pool("p", "nvidia-l4:1"), Class("scaleDown: {after: 3s}"), Pods("app", 1, GPUs(1)),
		denyUnless("UPDATE", "nodes", "!has(object.spec.taints) || object.spec.taints.all(t, t.key != 'ToBeDeletedByClusterAutoscaler')"))
	w.expectRunning(1)
	node := list(t, &corev1.NodeList{}).Items[0].Name
	w.remove("Deployment")
	eventually(t, func(c *assert.CollectT) {
		assert.NotEmpty(c, list(c, &corev1.EventList{}, client.MatchingFields{"reason": "ScaleDownFailed", "involvedObject.name": node}).Items)
	})
	w.remove("ValidatingAdmissionPolicyBinding")
	expectZero(t)
}
