package install

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/e2e/sandbox"
	. "github.com/computeclass/computeclass/internal/fixture"
)

// declares reports whether the API server keeps a DeviceClass's extendedResourceName.
func declares() bool {
	class := &resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("example.com/gpu")}}
	lo.Must0(box.Client.Create(box.Context(), class, client.DryRunAll))
	return class.Spec.ExtendedResourceName != nil
}

func awaitDeclaration(t *testing.T, want bool) {
	t.Helper()
	var name string
	if want {
		name = "nvidia.com/gpu"
	}
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, name, lo.FromPtr(get(c, "", ccv1.DriverName, &resourcev1.DeviceClass{}).Spec.ExtendedResourceName))
	})
}

func createQuota(t *testing.T) {
	t.Helper()
	create(t, Object("v1", "ResourceQuota", "gpus", "spec: {hard: {requests.nvidia.com/gpu: 2}}"))
	awaitQuota(t)
}

func awaitQuota(t *testing.T) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		assert.NotEmpty(c, get(c, "default", "gpus", &corev1.ResourceQuota{}).Status.Used)
	})
}

// expectTwoOfThree checks that a quota of two holds, and that no node is bought for the pod beyond it.
func expectTwoOfThree(t *testing.T) {
	t.Helper()
	launched := len(box.Cloud.Launched())
	create(t, Pods("app", 3, GPUs(1)))
	expectRunning(t, 2)
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, strings.Join(messagesOf(c, "FailedResourceClaimCreation"), "\n"), "exceeded quota")
	})
	assert.Len(t, list(t, &resourcev1.ResourceClaimList{}).Items, 2)
	assert.Len(t, box.Cloud.Launched()[launched:], 2)
	_, heard, err := try("default", "", ofClass)
	require.NoError(t, err)
	assert.Empty(t, heard)
	assert.Equal(t, metav1.ConditionTrue, classCondition(t, ccv1.ConditionQuotasCounted).Status)
}

func TestAQuotaKeepsCountingWhereTheFeatureGateIsOn(t *testing.T) {
	if !declares() {
		t.Skip("DRAExtendedResource is off")
	}
	awaitDeclaration(t, true)
	createQuota(t)
	create(t, Pool("p", "nvidia-l4:1"), Class())
	expectTwoOfThree(t)
}

func TestAQuotaHoldsAgainstABurstWhateverTheFeatureGate(t *testing.T) {
	scoped := Object("v1", "ResourceQuota", "gpus", "spec: {hard: {requests.nvidia.com/gpu: 2}, scopes: [NotTerminating]}")
	create(t, Pool("p", "nvidia-l4:1"), Class(), scoped)
	awaitQuota(t)
	launched := len(box.Cloud.Launched())

	var burst sync.WaitGroup
	var refused atomic.Int32
	for i := range 12 {
		pod := decode(t, Object("v1", "Pod", fmt.Sprint("burst-", i), "spec: {"+ofClass+", "+GPUs(1)+"}"))
		burst.Go(func() {
			if err := box.Create(t.Context(), pod); err != nil {
				assert.ErrorContains(t, err, "exceeded quota: gpus")
				refused.Add(1)
			}
		})
	}
	burst.Wait()
	t.Cleanup(func() {
		require.NoError(t, box.Client.DeleteAllOf(box.Context(), &corev1.Pod{}, client.InNamespace("default")))
		eventually(t, func(c *assert.CollectT) { assert.Empty(c, list(c, &resourcev1.ResourceClaimList{}).Items) })
	})
	expectRunning(t, 2)
	gated := lo.Filter(list(t, &corev1.PodList{}).Items, func(pod corev1.Pod, _ int) bool { return admission.AwaitsQuota(&pod) })
	assert.Equal(t, 10, len(gated)+int(refused.Load()))
	assert.Len(t, box.Cloud.Launched()[launched:], 2)
	t.Logf("%d pods were gated", len(gated))

	for name, spec := range map[string]string{"with a class": ofClass, "without": ""} {
		_, _, err := try("default", "", spec)
		require.ErrorContains(t, err, "exceeded quota: gpus", name)
	}
	_, _, err := try("default", "", ofClass+", activeDeadlineSeconds: 60")
	assert.NoError(t, err, "outside the scope")
}

func TestAQuotaHoldsBesideAnotherDriverWhateverTheFeatureGate(t *testing.T) {
	create(t, Object("resource.k8s.io/v1", "DeviceClass", "gpu.nvidia.com", "spec: {extendedResourceName: nvidia.com/gpu}"))
	awaitDeclaration(t, false)
	createQuota(t)
	create(t, Pool("p", "nvidia-l4:4"), Class(), Template("one", Requests("")), Pods("own", 1, Uses("one")))
	expectRunning(t, 1)
	create(t, Pods("app", 2, GPUs(1)))
	eventually(t, func(c *assert.CollectT) {
		assert.Contains(c, strings.Join(append(messagesOf(c, "FailedCreate"), messagesOf(c, ccv1.ReasonResourceQuotaExceeded)...), "\n"), "exceeded quota: gpus")
	})
	expectRunning(t, 2)
}

func TestOnlyTheControllerLiftsTheQuotasGateAndItDoesNothingElse(t *testing.T) {
	create(t, Object("v1", "ResourceQuota", "gpus", "spec: {hard: {requests.nvidia.com/gpu: 1}, scopes: [NotTerminating]}"))
	awaitQuota(t)
	expectOnlyTheControllerToLift(t)
}

func TestOnlyTheControllerLiftsTheLimitsGateAndItDoesNothingElse(t *testing.T) {
	create(t, Class("namespaceLimits: [{accelerators: 0}]"))
	expectOnlyTheControllerToLift(t)
}

func expectOnlyTheControllerToLift(t *testing.T) {
	t.Helper()
	create(t, Object("rbac.authorization.k8s.io/v1", "RoleBinding", "ada", "roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: User, name: ada}]"))
	create(t, Object("v1", "Pod", "gated", "spec: {"+ofClass+", "+Uses("missing")+"}"))
	patch := func(user, change string) error {
		config := rest.CopyConfig(box.Config)
		config.Impersonate.UserName = user
		c := lo.Must(client.New(config, client.Options{Scheme: box.Client.Scheme(), Mapper: box.Client.RESTMapper()}))
		return c.Patch(t.Context(), get(t, "default", "gated", &corev1.Pod{}), client.RawPatch(types.StrategicMergePatchType, []byte(change)), client.DryRunAll)
	}
	const controller = "system:serviceaccount:" + sandbox.Namespace + ":computeclass-controller"
	const lift = `{"spec": {"schedulingGates": null}}`
	eventually(t, func(c *assert.CollectT) { assert.ErrorContains(c, patch("ada", lift), "may lift the gate") })
	require.NoError(t, patch(controller, lift))
	for _, change := range []string{
		`{"metadata": {"labels": {"a": "b"}}}`,
		`{"metadata": {"labels": {"a": "b"}}, "spec": {"schedulingGates": null}}`,
		`{"spec": {"schedulingGates": null, "containers": [{"name": "main", "image": "other"}]}}`,
	} {
		assert.ErrorContains(t, patch(controller, change), "may only lift its gate", change)
	}
}

func TestLimitRangesApplyWhateverTheFeatureGate(t *testing.T) {
	limit := func(item string) (remove func()) {
		return create(t, Object("v1", "LimitRange", "gpus", "spec: {limits: [{type: Container, "+item+"}]}"))
	}
	cards := func(asked int) (int64, error) {
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "trial", Labels: map[string]string{ccv1.LabelClass: "gpu"}}}
		pod.Spec.Containers = []corev1.Container{{Name: "main", Image: "none"}}
		if asked > 0 {
			pod.Spec.Containers[0].Resources.Limits = corev1.ResourceList{admission.ResourceGPU: resource.MustParse(fmt.Sprint(asked))}
		}
		err := box.Client.Create(box.Context(), pod, client.DryRunAll)
		left := pod.Spec.Containers[0].Resources.Limits[admission.ResourceGPU]
		return left.Value() + new(admission.Claimed(&pod.Spec)[admission.ResourceGPU]).Value(), err
	}
	expect := func(asked int, want int64) {
		t.Helper()
		eventually(t, func(c *assert.CollectT) {
			got, err := cards(asked)
			require.NoError(c, err)
			assert.Equal(c, want, got)
		})
	}
	for item, byDefault := range map[string]int64{"max: {nvidia.com/gpu: 2}": 2, "max: {nvidia.com/gpu: 2}, default: {nvidia.com/gpu: 1}": 1} {
		remove := limit(item)
		expect(0, byDefault)
		expect(2, 2)
		_, err := cards(8)
		require.ErrorContains(t, err, "maximum nvidia.com/gpu usage per Container is 2")
		remove()
	}

	limit("min: {nvidia.com/gpu: 2}")
	_, err := cards(1)
	require.ErrorContains(t, err, "minimum nvidia.com/gpu usage per Container is 2")
	if declares() {
		expect(2, 2)
		return
	}
	_, err = cards(2)
	assert.ErrorContains(t, err, "no DeviceClass of the driver declares it")
}

func TestKueuesWorkloadsCountTheClaims(t *testing.T) {
	const group = "kueue.x-k8s.io"
	create(t, Object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "workloads."+group, `metadata: {annotations: {api-approved.kubernetes.io: unapproved}},
		spec: {group: `+group+`, scope: Namespaced, names: {kind: Workload, plural: workloads},
		versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}`))
	workload := decode(t, Object(group+"/v1beta2", "Workload", "default/w",
		"spec: {queueName: q, podSets: [{name: main, count: 2, template: {spec: {"+Uses("computeclass-whole-gpu-4")+"}}}]}"))[0]
	eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, box.Client.Create(t.Context(), workload, client.DryRunAll))
	})
	stored := string(lo.Must(workload.MarshalJSON()))
	assert.Contains(t, stored, `"overhead":{"nvidia.com/gpu":"4"}`)
	assert.Contains(t, stored, `"count":2`)
	assert.NotContains(t, stored, `"resourceClaims"`)
	assert.Regexp(t, `"computeclass.dev/workload-claims":"[^}]*computeclass-whole-gpu-4`, stored)
}
