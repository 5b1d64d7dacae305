package kind

import (
	"os"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/computeclass/computeclass/e2e/chart"
	"github.com/computeclass/computeclass/e2e/sandbox"
)

// CI runs no kind, so this is what notices a value that the chart no longer has.
func TestTheChartTakesOurValues(t *testing.T) {
	manifests, err := chart.Render("../..", sandbox.Namespace, string(lo.Must(os.ReadFile("values.yaml"))), "autoscaler: {enabled: true}")
	require.NoError(t, err)
	assert.Contains(t, string(manifests), "localhost/agent:kind")
	assert.NotContains(t, string(manifests), "ghcr.io", "an image that run.sh does not make")
}

func TestOnlyFeatureGatesAreTaken(t *testing.T) {
	config, err := new(host).config("--feature-gates=A=true,B=false --feature-gates=C=true")
	require.NoError(t, err)
	assert.Equal(t, map[string]bool{"A": true, "B": false, "C": true}, config.FeatureGates)
	for _, flag := range []string{"--emulated-version=1.34", "--profiling=true", "--feature-gates=A"} {
		_, err := new(host).config(flag)
		assert.ErrorContains(t, err, flag)
	}
}

func TestAKubeletReservesTheRestOfItsLastCPU(t *testing.T) {
	assert.Equal(t, []string{
		"--provider-id=sandbox://n", "--node-labels=a=1,b=2", "--register-with-taints=team=ml:NoSchedule,new:NoExecute", "--max-pods=58", "--system-reserved=cpu=110m",
	}, kubeletFlags(&corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"b": "2", "a": "1", corev1.LabelArchStable: "amd64"}},
		Spec: corev1.NodeSpec{ProviderID: "sandbox://n", Taints: []corev1.Taint{
			{Key: "team", Value: "ml", Effect: corev1.TaintEffectNoSchedule}, {Key: "new", Effect: corev1.TaintEffectNoExecute},
		}},
		Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("15890m"), corev1.ResourcePods: resource.MustParse("58")}},
	}))
}
