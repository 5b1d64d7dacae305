package simulator_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/state"
)

// claimFor is the claim that the scheduler would allocate for a placement.
func claimFor(placed simulator.Placement) *resourcev1.ResourceClaim {
	pod := placed.Pod
	claim := &resourcev1.ResourceClaim{ObjectMeta: metav1.ObjectMeta{
		Namespace: pod.Namespace, Name: pod.Name, Annotations: map[string]string{resourcev1.PodResourceClaimAnnotation: pod.Spec.ResourceClaims[0].Name},
		OwnerReferences: []metav1.OwnerReference{{Kind: "Pod", Name: pod.Name, UID: pod.UID, Controller: new(true)}},
	}}
	claim.Status.ReservedFor = []resourcev1.ResourceClaimConsumerReference{{Resource: "pods", Name: pod.Name, UID: pod.UID}}
	claim.Status.Allocation = placed.Devices[0].DeepCopy()
	return claim
}

func TestPodsThatJustFillANodeBuyNoOtherInAnyOrderOfArrival(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		snapshot := load(t, Pool("p", "nvidia-h100-80gb:5"),
			Class("priorities: [{name: shared, sharing: {strategy: TimeSlicing, maxClients: 2}}, {name: whole}, {name: mig, mig: {profile: 7g.80gb}}]"),
			Pods("red/app", 2, GPUs(1)), Pods("blue/app", 2, GPUs(1)), Pods("green/train", 1, GPUs(2)),
			Template("green/instance", Requests(Profile("7g.80gb", 1))), Pods("green/app", 1, Uses("instance")))
		request := clustertest.Order(snapshot, "shared")
		clustertest.Deliver(snapshot, request)
		clustertest.Publish(snapshot, request, open("blue"), open("green"), open("red"))
		coming := slices.SortedFunc(slices.Values(lo.Values(snapshot.Pods)), podinfo.Compare)
		random.Shuffle(len(coming), func(i, j int) { coming[i], coming[j] = coming[j], coming[i] })
		for _, pod := range coming {
			pod.UID = types.UID(podinfo.Name(pod))
		}
		clear(snapshot.Pods)
		cluster := state.Of(snapshot)
		planner := simulator.NewPlanner(cluster)
		var steps []string
		for {
			got := lo.Must(planner.Plan(t.Context(), simulator.Options{Now: now}))
			require.Empty(t, got.Orders, "seed %d: %q", seed, steps)
			if len(coming)+len(got.Placed) == 0 {
				break
			}
			if len(coming) > 0 && (len(got.Placed) == 0 || random.IntN(3) > 0) {
				steps = append(steps, podinfo.Name(coming[0])+" comes")
				cluster.Apply(coming[0])
				coming = coming[1:]
				continue
			}
			placed := got.Placed[random.IntN(len(got.Placed))]
			if len(placed.Devices) > 0 {
				steps = append(steps, fmt.Sprint(podinfo.Name(placed.Pod), " gets ", placed.Devices[0].Devices.Results[0].Device))
				cluster.Apply(claimFor(placed))
				continue
			}
			steps = append(steps, podinfo.Name(placed.Pod)+" is bound")
			bound := placed.Pod.DeepCopy()
			bound.Spec.NodeName = placed.Node
			bound.Status.Phase = corev1.PodRunning
			cluster.Apply(bound)
		}
	}
}

// The scheduler has given the first two cards to the wide pod and the third to the small ones, but has written only one claim.
func TestPodsThatAreBeingBoundBuyNoNode(t *testing.T) {
	for name, c := range map[string]struct {
		mode string
		hold func(*simulator.Snapshot)
	}{
		"shares":    {quarters, func(s *simulator.Snapshot) { share(s, "blue/first", "p-1", 2) }},
		"instances": {"mig: {profile: 3g.40gb}", func(s *simulator.Snapshot) { clustertest.Hold(s, "blue/first", "p-1", "gpu-2-mig-3g40gb-0") }},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := load(t, Pool("p", "nvidia-h100-80gb:3"), Class("priorities: [{name: small, "+c.mode+"}, {name: whole}]"),
				Pods("blue/second", 1, GPUs(1)), Pods("green/wide", 1, GPUs(2)))
			for _, pod := range snapshot.Pods {
				pod.Status.NominatedNodeName = "p-1"
			}
			clustertest.Deliver(snapshot, clustertest.Order(snapshot, "small"))
			c.hold(snapshot)
			got := plan(t, snapshot)
			assert.Empty(t, got.Orders)
			assert.Equal(t, "p-1[gpu-0 gpu-1]", places(got)["green/wide-0"])
		})
	}
}

func TestARequestThatIsSeenReadyBeforeItsNodeIsOpenBuysNoOther(t *testing.T) {
	snapshot := occupied(t, Join(fourCards, Class("minNodes: 1"), Pods("app", 1, GPUs(1))), 0)
	node := snapshot.Nodes["p-1"]
	node.Spec.Taints = append(node.Spec.Taints, corev1.Taint{Key: ccv1.TaintStartup, Effect: corev1.TaintEffectNoSchedule})
	got := plan(t, snapshot)
	assert.Empty(t, got.Orders)
	assert.Len(t, got.Placed, 1)
}
