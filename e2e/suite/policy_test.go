package suite

import (
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/e2e/kind"
	"github.com/computeclass/computeclass/e2e/sandbox"
	. "github.com/computeclass/computeclass/internal/fixture"
)

// anyTaint lets a pod onto every node of ours. It keeps off the control plane's, which kind has.
var anyTaint = "tolerations: [{operator: Exists}], " + NodeAffinity("node-role.kubernetes.io/control-plane", "DoesNotExist", "")

func barePod(name string, spec ...string) string {
	return Object("v1", "Pod", name, "spec: {"+strings.Join(spec, ", ")+"}")
}

func tryToCreate(t *testing.T, document string) error {
	t.Helper()
	return box.Create(t.Context(), lo.Must(sandbox.Decode([]byte(document))), client.DryRunAll)
}

// expectRefused waits until the scheduler says something of a pod.
func expectRefused(t *testing.T, name, message string) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		pod := get(c, name, &corev1.Pod{})
		assert.Empty(c, pod.Spec.NodeName)
		assert.Contains(c, lo.FirstOrEmpty(pod.Status.Conditions).Message, message)
	})
}

func TestAForbiddenNamespaceGetsNothingByAnyWayIn(t *testing.T) {
	const forAllowed = "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: allowed}}"
	// These two are older than the class.
	w := newWorld(t).apply(barePod("early", GPUs(1), ofClass("gpu")), Pods("stray", 1, "nodeSelector: null", anyTaint))
	eventually(t, func(c *assert.CollectT) { assert.Len(c, workloads(c), 2) })
	w.apply(Object("v1", "Namespace", "allowed", ""), Pool("p", "nvidia-l4:4"), Template("one", Requests("")), Daemons("monitor", anyTaint), Class("minNodes: 1", forAllowed))
	node := firstNode(t)
	eventually(t, func(c *assert.CollectT) { assert.True(c, get(c, "p-1", &ccv1.NodeRequest{}).Has(ccv1.ConditionReady)) })
	for _, spec := range []string{ofClass("gpu"), NodeAffinity(ccv1.LabelClass, "In", "gpu"), anyTaint + ", nodeName: " + node} {
		require.ErrorContains(t, tryToCreate(t, barePod("refused", Needs("cpu: 1"), spec)), "NamespaceNotAllowed: class gpu is for namespaces with", spec)
	}
	w.apply(barePod("bare-claim", Uses("one"), anyTaint))
	expectRefused(t, "bare-claim", "didn't match Pod's node affinity")
	expectRefused(t, "early", "NamespaceNotAllowed")
	eventually(t, func(c *assert.CollectT) {
		stray := list(c, &corev1.PodList{}, client.MatchingLabels{"app": "stray"}).Items
		require.Len(c, stray, 1)
		assert.Contains(c, lo.FirstOrEmpty(stray[0].Status.Conditions).Message, "didn't match Pod's node affinity", "it has been made again")
	})

	assert.Equal(t, "allowed", w.apply(Pods("allowed/app", 1, GPUs(4))).expectRunning(1)[0].Namespace)
	assert.Equal(t, nodes{"gpu/any/p": 1}, w.launched())
	assert.EqualValues(t, 1, get(t, "monitor", &appsv1.DaemonSet{}).Status.CurrentNumberScheduled)
}

func TestAForbiddenNamespaceTakesNoRoomByDaemonsOrPriority(t *testing.T) {
	w := newWorld(t).apply(Object("scheduling.k8s.io/v1", "PriorityClass", "urgent", "value: 1000"), Object("v1", "Namespace", "allowed", ""))
	// It is older than the class.
	w.apply(barePod("urgent", Needs("cpu: 8"), ofClass("gpu"), "priorityClassName: urgent"))
	w.apply(Pool("p", "nvidia-l4:4"), Class("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: allowed}}"),
		Daemons("monitor", anyTaint), Daemons("hog", anyTaint, Needs("cpu: 12")), Pods("allowed/app", 2, Needs("cpu: 7, nvidia.com/gpu: 1")))
	w.expectRunning(2)
	eventually(t, func(c *assert.CollectT) {
		assert.Len(c, workloads(c), 2, "the urgent pod is gone")
		bound := func(app string) []bool {
			return lo.Map(list(c, &corev1.PodList{}, client.MatchingLabels{"app": app}).Items, func(pod corev1.Pod, _ int) bool { return pod.Spec.NodeName != "" })
		}
		assert.Equal(c, []bool{true}, bound("monitor"))
		assert.Equal(c, []bool{false}, bound("hog"))
	})
	assert.Equal(t, nodes{"gpu/any/p": 1}, w.launched())
}

func TestAPodWithoutAClassGetsNoShareAndNoInstances(t *testing.T) {
	w := newWorld(t).apply(Object("v1", "Namespace", "tenant", ""), Pool("p", "nvidia-l4:1"), NodeMode("sharing: {strategy: TimeSlicing, maxClients: 4}"),
		Template("one", Requests("")), Pods("tenant/app", 1, GPUs(1)))
	pod := w.expectRunning(1)[0]
	assert.Contains(t, pod.Spec.Containers[0].Env, corev1.EnvVar{Name: "NVIDIA_VISIBLE_DEVICES", Value: "void"})
	w.apply(barePod("share", Uses("one"), anyTaint), barePod("holder", Needs("cpu: 1"), anyTaint), barePod("tenant/pair", GPUs(2), anyTaint))
	for _, name := range []string{"share", "holder"} {
		expectRefused(t, name, "didn't match Pod's node affinity")
	}
	eventually(t, func(c *assert.CollectT) {
		pair := &corev1.Pod{}
		require.NoError(c, box.Client.Get(t.Context(), client.ObjectKey{Namespace: "tenant", Name: "pair"}, pair))
		assert.Contains(c, lo.FirstOrEmpty(pair.Status.Conditions).Message, "didn't match Pod's node affinity")
	})
	require.ErrorContains(t, tryToCreate(t, barePod("pinned", Needs("cpu: 1"), "nodeName: "+pod.Spec.NodeName)), "NamespaceConflict")
	assert.Equal(t, 1, lo.CountBy(list(t, &resourcev1.ResourceClaimList{}).Items, func(c resourcev1.ResourceClaim) bool { return c.Status.Allocation != nil }))
}

func TestAPodCanBeAppliedAgainAndRestoredElsewhere(t *testing.T) {
	manifest := barePod("app", ofClass("gpu"), "tolerations: [{key: team, operator: Exists}]", NodeAffinity("disk", "DoesNotExist", ""),
		"containers: [{name: main, image: busybox, env: [{name: A, value: a}], resources: {limits: {nvidia.com/gpu: 1}}}]")
	w := newWorld(t).apply(Object("v1", "Namespace", "restored", ""), Pool("p", "nvidia-l4:1"), Mode("sharing: {strategy: TimeSlicing, maxClients: 2}"), manifest)
	saved := w.expectRunning(1)[0]

	// As kubectl applies it, on the client's side and on the server's.
	object := lo.Must(sandbox.Decode([]byte(manifest)))[0]
	object.SetNamespace(saved.Namespace)
	if onKind != nil {
		require.NoError(t, kind.StandIn(object))
	}
	written := lo.Must(object.MarshalJSON())
	live := get(t, "app", object.DeepCopy())
	patch := lo.Must(strategicpatch.CreateThreeWayMergePatch(written, written, lo.Must(live.MarshalJSON()), lo.Must(strategicpatch.NewPatchMetaFromStruct(saved)), true))
	require.NoError(t, box.Client.Patch(t.Context(), live, client.RawPatch(types.StrategicMergePatchType, patch)))
	require.NoError(t, box.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(object), client.FieldOwner("kubectl"), client.ForceOwnership))
	assert.Equal(t, saved.Spec, get(t, "app", &corev1.Pod{}).Spec)

	restored := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "restored", Name: "app", Annotations: saved.Annotations}, Spec: saved.Spec}
	eventually(t, func(c *assert.CollectT) { assert.NoError(c, box.Client.Create(t.Context(), restored)) })
	running := w.expectRunning(2)
	assert.NotEqual(t, running[0].Spec.NodeName, running[1].Spec.NodeName, "each tenant has its node")
}

func TestAClassCanBeDeletedAndAppliedAgain(t *testing.T) {
	w := newWorld(t).apply(Pool("p", "nvidia-l4:2", "maxNodes: 1"), Class(), Pods("app", 1, GPUs(1)))
	first := w.expectRunning(1)[0]
	w.remove("ComputeClass")
	eventually(t, func(c *assert.CollectT) { assert.Empty(c, list(c, &ccv1.ComputeClassList{}).Items) })
	edit(t, get(t, "app", &appsv1.Deployment{}), func(d *appsv1.Deployment) { d.Spec.Replicas = new(int32(2)) })
	eventually(t, func(c *assert.CollectT) { assert.Len(c, workloads(c), 2) })

	running := w.apply(Class()).expectRunning(2)
	assert.True(t, slices.ContainsFunc(running, func(pod corev1.Pod) bool { return pod.UID == first.UID }))
	assert.Equal(t, nodes{"gpu/any/p": 1}, w.launched())
}

func TestReplicasThatCameBeforeTheirClassFollowItsDriver(t *testing.T) {
	w := newWorld(t).apply(Pods("app", 1, GPUs(1)))
	claims := func(want int) func(*assert.CollectT) {
		return func(c *assert.CollectT) {
			assert.Equal(c, []int{want}, lo.Map(workloads(c), func(pod corev1.Pod, _ int) int { return len(pod.Spec.ResourceClaims) }))
		}
	}
	eventually(t, claims(1))
	w.apply(Class("driver: DevicePlugin"))
	eventually(t, claims(0))
}

func TestTheDevicePluginsNamesGetInstancesAndShares(t *testing.T) {
	w := newWorld(t).apply(Pool("p", "nvidia-a100-80gb:1"),
		Class("priorities: [{name: whole}, {name: mig, mig: {profile: 3g.40gb}}, {name: shared, sharing: {strategy: MPS, maxClients: 2}}]"),
		Pods("instances", 2, Needs("nvidia.com/mig-3g.40gb: 1")), Pods("share", 1, Needs("nvidia.com/gpu.shared: 1")),
		Pods("shm", 1, "volumes: [{name: shm, emptyDir: {medium: Memory}}]",
			"containers: [{name: main, image: busybox, volumeMounts: [{name: shm, mountPath: /dev/shm}], resources: {limits: {nvidia.com/gpu.shared: 1}}}]"))
	w.expectRunning(4)
	assert.Equal(t, nodes{"gpu/mig/p": 1, "gpu/shared/p": 1}, w.launched())
}
