package install

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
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
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, lo.Ternary(want, "nvidia.com/gpu", ""), lo.FromPtr(get(c, "", ccv1.DriverName, &resourcev1.DeviceClass{}).Spec.ExtendedResourceName))
	})
}

func createQuota(t *testing.T, name, resource string) {
	t.Helper()
	create(t, Object("v1", "ResourceQuota", name, "spec: {hard: {"+resource+": 2}}"))
	eventually(t, func(c *assert.CollectT) {
		assert.NotEmpty(c, get(c, "default", name, &corev1.ResourceQuota{}).Status.Used)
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
	createQuota(t, "gpus", "requests.nvidia.com/gpu")
	create(t, Pool("p", "nvidia-l4:1"), Class())
	expectTwoOfThree(t)
}

func TestAQuotaIsNotBypassedInSilenceWhateverTheFeatureGate(t *testing.T) {
	create(t, Object("resource.k8s.io/v1", "DeviceClass", "gpu.nvidia.com", "spec: {extendedResourceName: nvidia.com/gpu}"))
	awaitDeclaration(t, false)
	createQuota(t, "gpus", "requests.nvidia.com/gpu")
	create(t, Pool("p", "nvidia-l4:1"), Class())

	const instead = "gpu.computeclass.dev.deviceclass.resource.k8s.io/devices"
	const want = "ResourceQuota default/gpus does not count claims as requests.nvidia.com/gpu; use a quota on " + instead
	remove := create(t, Pods("early", 1, GPUs(1), "schedulingGates: [{name: example.com/wait}]"))
	eventually(t, func(c *assert.CollectT) {
		_, heard, err := try("default", "", ofClass)
		require.NoError(c, err)
		assert.Equal(c, warnings{want}, heard)
		assert.Equal(c, want, classCondition(c, ccv1.ConditionQuotasCounted).Message)
		assert.Equal(c, []string{want}, messagesOf(c, ccv1.ReasonQuotaBypassed))
	})
	remove()
	eventually(t, func(c *assert.CollectT) { assert.Empty(c, list(c, &resourcev1.ResourceClaimList{}).Items) })

	createQuota(t, "devices", instead)
	expectTwoOfThree(t)
}
