package suite

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/diff"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/e2e/sandbox"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/nodeagent/fake"
	"github.com/computeclass/computeclass/simulator/offering"
)

const halves = "sharing: {strategy: TimeSlicing, maxClients: 2}"

func newCardWorld(t *testing.T) *world {
	t.Helper()
	if err := box.Features.CheckPerCard(); err != nil {
		t.Skip(err)
	}
	return newWorld(t).withTeams()
}

// withTeams leaves the namespaces, which are slow to go.
func (w *world) withTeams() *world {
	for _, name := range []string{"team-red", "team-blue", "team-green"} {
		namespace := &corev1.Namespace{}
		namespace.Name = name
		require.NoError(w.t, client.IgnoreAlreadyExists(box.Client.Create(w.t.Context(), namespace)))
	}
	return w
}

// expectDevices waits until the claims have just so many of each device, by its name without its card, on so many cards.
func expectDevices(t *testing.T, cards int, want map[string]int) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		uses := CardUses(list(c, &resourcev1.ResourceClaimList{}).Items)
		assert.Empty(t, Clashes(uses, false))
		assert.Equal(c, want, lo.CountValuesBy(uses, func(use CardUse) string { return use.Device[len("gpu-0"):] }))
		assert.Len(c, lo.UniqBy(uses, func(use CardUse) string { return use.Node + use.Device[:len("gpu-0")] }), cards)
	})
}

func TestTenantsThatComeLaterShareARunningNode(t *testing.T) {
	w := newCardWorld(t).apply(Pool("p", "nvidia-h100-80gb:5"), Class("priorities: [{name: shared, "+halves+"}, {name: whole}, {name: mig, mig: {profile: 7g.80gb}}]"),
		Pods("team-red/first", 1, GPUs(1)))
	w.expectRunning(1)
	// A whole card is free, and would do. The first priority decides all the same.
	w.apply(Pods("team-blue/app", 2, GPUs(1)), Pods("team-red/second", 1, GPUs(1)), Pods("team-green/train", 1, GPUs(2)),
		Template("team-green/instance", Requests(Profile("7g.80gb", 1))), Pods("team-green/app", 1, Uses("instance")))
	w.expectRunning(6)
	expectDevices(t, 5, map[string]int{"-share-ts-x2-for-team-red": 2, "-share-ts-x2-for-team-blue": 2, "": 2, "-mig-7g80gb-0": 1})
	eventually(t, func(c *assert.CollectT) {
		assert.ElementsMatch(c, []string{"team-red", "team-blue", "", "", ""},
			lo.Map(list(c, &ccv1.PhysicalGPUList{}).Items, func(card ccv1.PhysicalGPU, _ int) string { return lo.FromPtr(card.Status.Holder).Tenant }))
	})
	require.Equal(t, nodes{"gpu/shared/p": 1}, w.launched(), "before any pod has ended")

	// Each card goes to another mode or tenant.
	w.remove("Deployment")
	expectDevices(t, 0, map[string]int{})
	w.apply(Pods("team-green/many", 10, GPUs(1))).expectRunning(10)
	expectDevices(t, 5, map[string]int{"-share-ts-x2-for-team-green": 10})
	assert.Equal(t, nodes{"gpu/shared/p": 1}, w.launched())
}

func TestAUsersClaimIsConfinedAndCanBeAppliedAgain(t *testing.T) {
	greedy := Requests("tolerations: [{operator: Exists}], capacity: {requests: {memory: 1Gi}}")
	w := newCardWorld(t).apply(Pool("p", "nvidia-l4:2"), Mode("sharing: {strategy: MPS}"), Claim("team-red/own", greedy), Pods("team-red/app", 1, Shares("own")))
	w.expectRunning(1)
	w.apply(Claim("team-blue/own", greedy), Pods("team-blue/app", 1, Shares("own"))).expectRunning(2)
	expectDevices(t, 2, map[string]int{"-share-mps-for-team-red": 1, "-share-mps-for-team-blue": 1})

	again := lo.Must(sandbox.Decode([]byte(Claim("team-red/own", greedy))))[0]
	require.NoError(t, box.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(again), client.FieldOwner("user"), client.ForceOwnership))
}

func TestAPodWithoutAClassGetsNoShareOfAnyCard(t *testing.T) {
	w := newCardWorld(t).apply(Pool("p", "nvidia-l4:2"), Mode(halves), Template("one", Requests("tolerations: [{operator: Exists}]")), Pods("team-red/app", 1, GPUs(1)))
	w.expectRunning(1)
	w.apply(barePod("claim", Uses("one"), anyTaint), barePod("resource", GPUs(1), anyTaint))
	expectRefused(t, "claim", "cannot allocate all claims")
	expectRefused(t, "resource", "didn't match Pod's node affinity")
	expectDevices(t, 1, map[string]int{"-share-ts-x2-for-team-red": 1})
}

func TestAMonitorSeesEveryCardWhateverItsMode(t *testing.T) {
	w := newCardWorld(t).apply(Pool("p", "nvidia-l4:2"), Mode(halves), Pods("team-red/app", 1, GPUs(1)))
	w.expectRunning(1)
	namespace := &corev1.Namespace{}
	require.NoError(t, box.Client.Get(t.Context(), client.ObjectKey{Name: "team-green"}, namespace))
	edit(t, namespace, func(n *corev1.Namespace) { n.Labels[resourcev1.DRAAdminNamespaceLabelKey] = "true" })
	w.apply(Template("team-green/all", Requests("adminAccess: true, allocationMode: All")), Pods("team-green/monitor", 1, Uses("all"))).expectRunning(2)
	assert.Equal(t, nodes{"gpu/any/p": 1}, w.launched())
}

func TestAPodThatSelectsAPriorityGetsItsMode(t *testing.T) {
	w := newCardWorld(t).apply(Pool("p", "nvidia-l4:2"), Class("priorities: [{name: shared, "+halves+"}, {name: whole}]"), Pods("team-red/train", 1, GPUs(2)))
	w.expectRunning(1)
	w.apply(Pods("team-red/app", 1, GPUs(1), "nodeSelector: {computeclass.dev/priority: whole}")).expectRunning(2)
	expectDevices(t, 3, map[string]int{"": 3})
}

func TestAPodIsPlacedAgainWhenItsCardFailsItsMode(t *testing.T) {
	w := newCardWorld(t).apply(Pool("p", "nvidia-l4:2"), Class("priorities: [{name: whole}, {name: mps, sharing: {strategy: MPS}}]"), Pods("team-red/first", 1, GPUs(1)))
	broken := w.expectRunning(1)[0].Spec.NodeName
	require.NoError(t, box.Cloud.WithCards(broken, func(m *fake.Machine) { m.SetQuirks(fake.Quirks{BrokenMPS: true}) }))
	w.apply(Template("team-red/share", Requests(Where(`gpu.sharing == "MPS"`))), Pods("team-red/app", 1, Uses("share")))
	assert.Len(t, lo.UniqBy(w.expectRunning(2), func(pod corev1.Pod) string { return pod.Spec.NodeName }), 2)
	assert.Equal(t, nodes{"gpu/whole/p": 1, "gpu/mps/p": 1}, w.launched())
}

func TestTheClassSaysWhatTheFeatureGatesAllowForEachCard(t *testing.T) {
	w := newWorld(t).withTeams().apply(Pool("p", "nvidia-l4:2"), Mode(halves), Pods("team-red/app", 1, GPUs(1)), Pods("team-blue/app", 1, GPUs(1)))
	w.expectRunning(2)
	reason := string(ccv1.ConditionPerCard)
	bought := 1
	if box.Features.CheckPerCard() != nil {
		reason = string(ccv1.ReasonFeatureGateOff)
		bought = 2
	}
	assert.Equal(t, reason, lo.FromPtr(meta.FindStatusCondition(get(t, "gpu", &ccv1.ComputeClass{}).Status.Conditions, ccv1.ConditionPerCard)).Reason)
	assert.Equal(t, nodes{"gpu/any/p": bought}, w.launched())
	assert.Len(t, list(t, &ccv1.NodeRequestList{}).Items, bought)
}

// The API server must keep all of a node with every mode, whose nine cards need a second slice of counters.
func TestByCardPublishedEqualsPredicted(t *testing.T) {
	priorities := lo.Map(CardModes(lo.Must(dra.Lookup("nvidia-h100-80gb")), true).Modes, func(mode ccv1.Mode, i int) ccv1.Priority {
		return ccv1.Priority{Name: fmt.Sprint("m", i), Mode: mode}
	})
	newCardWorld(t).apply(
		Pool("p", "nvidia-h100-80gb:9", fmt.Sprintf("machine: {accelerator: {driverVersion: %q, cudaDriverVersion: %q}}", fake.DriverVersion, fake.CUDADriverVersion)),
		Template("team-red/share", Requests(Where(`gpu.sharing == "MPS"`))),
		Class("spare: [{name: next, namespace: team-red, pods: 1, resourceClaimTemplateName: share}], priorities: "+string(lo.Must(json.Marshal(priorities)))))
	eventually(t, func(c *assert.CollectT) {
		requests := list(c, &ccv1.NodeRequestList{}).Items
		require.Len(c, requests, 1)
		request := requests[0]
		require.True(c, request.Has(ccv1.ConditionReady))
		require.Equal(c, []ccv1.Tenant{{Namespace: "team-red", Open: true}}, request.Status.Tenants)
		want := Anonymous(lo.Must(offering.PredictSlices(request.Status.NodeName, &request.Spec, nil, request.Status.Tenants...)))
		got := Anonymous(lo.ToSlicePtr(list(c, &resourcev1.ResourceSliceList{}).Items))
		assert.True(c, equality.Semantic.DeepEqual(want, got), lo.Ellipsis(diff.Diff(want, got), 2000))
	})
}
