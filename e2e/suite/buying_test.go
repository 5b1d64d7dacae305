package suite

import (
	"fmt"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/diagnose"
	"github.com/computeclass/computeclass/e2e/sandbox"
	. "github.com/computeclass/computeclass/internal/fixture"
)

// classOver returns a class with a priority for each pool, of that pool's name.
func classOver(name string, pools ...string) string {
	priorities := lo.Map(pools, func(pool string, _ int) string { return fmt.Sprintf("{name: %s, pools: [%[1]s]}", pool) })
	return Object("computeclass.dev/v1", "ComputeClass", name, "spec: {scaleDown: {after: 3s}, priorities: ["+strings.Join(priorities, ", ")+"]}")
}

// denyBinding has the API server refuse to bind pods to the nodes of some pools, which no planner could foresee.
func denyBinding(prefix string) string {
	return denyUnless("CREATE", "pods/binding", "!object.target.name.startsWith('"+prefix+"')")
}

// denyUnless is a policy on a core resource, with its binding.
func denyUnless(operation, resource, expression string) string {
	const group = "admissionregistration.k8s.io/v1"
	return Join(
		Object(group, "ValidatingAdmissionPolicy", "deny", `spec: {validations: [{message: not there, expression: "`+expression+`"}],
			matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [`+operation+`], resources: [`+resource+`]}]}}`),
		Object(group, "ValidatingAdmissionPolicyBinding", "deny", "spec: {policyName: deny, validationActions: [Deny]}"))
}

func runningApps(t require.TestingT) map[string]int {
	return lo.CountValues(lo.FilterMap(workloads(t), func(pod corev1.Pod, _ int) (string, bool) {
		return pod.Labels["app"], pod.Status.Phase == corev1.PodRunning
	}))
}

func paidPools(t require.TestingT) map[string]int {
	return lo.CountValuesBy(list(t, &ccv1.NodeRequestList{}).Items, func(r ccv1.NodeRequest) string { return string(r.Spec.Pool) })
}

// The cases run side by side, each on pools of its own, since most of their time is the guard's wait.
func TestRealNodesDiffer(t *testing.T) {
	const zone = corev1.LabelTopologyZone
	const late = sandbox.AnnotationLateLabels
	spread := func(app string) string { return Spread(app, zone, "") }
	w := newWorld(t).
		set("racked", late, "rack=7").set("crowded", late, "disk=fast").set("few-disks", sandbox.AnnotationVolumeLimit, "1").
		set("racked", sandbox.AnnotationAgentDelay, "3s").set("crowded", sandbox.AnnotationAgentDelay, "3s").
		set("discovered", late, "nvidia.com/gpu.product=NVIDIA-L4").set("discovered", sandbox.AnnotationLabelDelay, "15s").
		apply(denyBinding("denied"), Object("v1", "Namespace", "denied", ""), Object("scheduling.k8s.io/v1", "PriorityClass", "filler", "value: -100"),
			Pool("denied", ""), Pool("allowed", "", "hourlyPrice: '1'"), classOver("denied", "denied"),
			Pool("racked", "nvidia-l4:1"), classOver("racked", "racked"),
			Pool("crowded", "nvidia-l4:1"), Pool("roomy", ""), classOver("crowded", "crowded", "roomy"), Daemons("cache", "nodeSelector: {disk: fast}", Needs("cpu: 14")),
			Pool("discovered", "nvidia-l4:1"), classOver("discovered", "discovered"),
			Pool("few-disks", ""), classOver("few-disks", "few-disks"), Disk("a", sandbox.CSIDriver, "ReadWriteOnce"), Disk("b", sandbox.CSIDriver, "ReadWriteOnce"),
			Pool("one-disk", ""), classOver("one-disk", "one-disk"), Disk("c", sandbox.CSIDriver, "ReadWriteOnce"),
			Pool("filled", ""), classOver("filled", "filled"), Daemons("filler", "nodeSelector: {computeclass.dev/pool: filled}", "priorityClassName: filler", Needs("cpu: 8")),
			Pool("wide", "", "zones: [a, b]"),
			Pool("x", "", "zones: [x1]"), Pool("yy", "", "zones: [y1]"), Pool("z", "", "zones: [z1], maxNodes: 1"))
	// A policy takes a moment to come into force.
	eventually(t, func(c *assert.CollectT) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "denied", Name: "probe"}}
		binding := &corev1.Binding{ObjectMeta: pod.ObjectMeta, Target: corev1.ObjectReference{Kind: "Node", Name: "denied"}}
		assert.ErrorContains(c, box.Client.SubResource("binding").Create(t.Context(), pod, binding, client.DryRunAll), "not there")
	})
	w.apply(
		Pods("denied/denied", 1, ofClass("denied")),
		Pods("racked", 1, ofClass("racked"), NodeAffinity("rack", "DoesNotExist", "")),
		Pods("crowded", 1, ofClass("crowded"), Needs("cpu: 4")),
		Pods("discovered", 1, ofClass("discovered"), GPUs(1), "nodeSelector: {nvidia.com/gpu.product: NVIDIA-L4}"),
		Pods("disk-a", 1, ofClass("few-disks"), Mounts("a")), Pods("disk-b", 1, ofClass("few-disks"), Mounts("b")),
		Pods("one-disk", 2, ofClass("one-disk"), Needs("cpu: 16"), Mounts("c")),
		Pods("filled", 1, ofClass("filled"), Needs("cpu: 12")),
		Pods("wide", 6, ofClass("wide"), Needs("cpu: 8"), spread("wide")),
		Pods("zonal", 6, ofClass("zonal"), Needs("cpu: 16"), spread("zonal")))
	// The first few of a spread's pods alone would rightly get other nodes, so their classes come once all wait.
	eventually(t, func(c *assert.CollectT) {
		tried := lo.CountValuesBy(lo.Filter(workloads(c), func(pod corev1.Pod, _ int) bool { return len(pod.Status.Conditions) > 0 }),
			func(pod corev1.Pod) string { return pod.Labels["app"] })
		assert.Equal(c, []int{6, 6}, []int{tried["wide"], tried["zonal"]})
	})
	w.apply(classOver("wide", "wide"), Object("computeclass.dev/v1", "ComputeClass", "zonal", "spec: {priorities: [{name: any, pools: [x, yy, z]}]}"))

	running := map[string]int{"crowded": 1, "discovered": 1, "disk-a": 1, "disk-b": 1, "one-disk": 1, "filled": 1, "wide": 6, "zonal": 6}
	paid := map[string]int{"roomy": 1, "discovered": 1, "few-disks": 2, "one-disk": 1, "filled": 1, "wide": 4, "x": 3, "yy": 3}
	var refused diagnose.Finding
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.Equal(c, running, runningApps(c))
		require.Equal(c, paid, paidPools(c))
		refused = why(t.Context(), c, "deployment/denied", "-n", "denied").Findings[0]
		assert.Equal(c, ccv1.ReasonSchedulerRefused, refused.Reason)
	}, 3*time.Minute, time.Second)
	assert.Contains(t, refused.Message, "not there")
	assert.Contains(t, why(t.Context(), t, "deployment/racked").Findings[0].Message, "the node has rack=7")
	for offering, launched := range w.launched() {
		pool := path.Base(offering)
		assert.LessOrEqual(t, launched, lo.ValueOr(paid, pool, 2), pool)
	}

	// The record outlives the controller, and the printed fix works.
	box.StopController()
	require.NoError(t, box.StartController(t.Context()))
	require.Len(t, refused.Fix.Commands, 1)
	follow(t, refused.Fix.Commands[0])
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, 1, runningApps(c)["denied"]) })
	assert.Equal(t, 2, w.launched()["denied/denied/denied"])
}

func TestNodesThatServeNobodyGo(t *testing.T) {
	w := newWorld(t).set("slow", sandbox.AnnotationBootDelay, "1h").apply(
		Pool("slow", ""), classOver("slow", "slow"), Pods("gone", 1, ofClass("slow")),
		Pool("cards", "nvidia-l4:1"), Pool("plain", ""), classOver("mixed", "cards", "plain"), Pods("sidekick", 1, ofClass("mixed")))
	eventually(t, func(c *assert.CollectT) { assert.Equal(c, 1, paidPools(c)["slow"]) })
	require.NoError(t, box.Client.Delete(t.Context(), get(t, "gone", &appsv1.Deployment{})))
	// The pod that asks for no device got the best priority's cards, and is moved off them.
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, map[string]int{"plain": 1}, paidPools(c))
		assert.Equal(c, map[string]int{"sidekick": 1}, runningApps(c))
	})
	assert.Equal(t, nodes{"slow/slow/slow": 1, "mixed/cards/cards": 1, "mixed/plain/plain": 1}, w.launched())

	name := list(t, &corev1.NodeList{}).Items[0].Name
	edit(t, get(t, name, &corev1.Node{}), func(n *corev1.Node) {
		n.Spec.Unschedulable = true
		metav1.SetMetaDataAnnotation(&n.ObjectMeta, ccv1.AnnotationScaleDownDisabled, "true")
	})
	w.remove("Deployment")
	for _, reason := range []ccv1.Reason{ccv1.ReasonNodeCordoned, ccv1.ReasonScaleDownDisabled} {
		var finding diagnose.Finding
		eventually(t, func(c *assert.CollectT) {
			finding = why(t.Context(), c, "node/"+name).Findings[0]
			assert.Equal(c, reason, finding.Reason)
		})
		follow(t, finding.Fix.Commands[0])
	}
	expectZero(t)
}

func TestExtendedResourcesThatADeviceClassMaps(t *testing.T) {
	w := newWorld(t).apply(Object("resource.k8s.io/v1", "DeviceClass", "cards",
		`spec: {extendedResourceName: example.com/card, selectors: [{cel: {expression: 'device.driver == "gpu.computeclass.dev"'}}]}`))
	if get(t, "cards", &resourcev1.DeviceClass{}).Spec.ExtendedResourceName == nil {
		t.Skip("DRAExtendedResource is off")
	}
	w.apply(Pool("p", "nvidia-l4:2"), Class(), Pods("app", 3, Needs("example.com/card: 1"))).expectRunning(3)
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.launched())
}
