package admission

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/fixture"
)

func TestNoPodGetsPastItsNamespacesLimit(t *testing.T) {
	const named = "nodeSelector: {computeclass.dev/class: gpu}, "
	claim := fixture.Uses("own")
	for name, c := range map[string]struct{ namespace, pod, want string }{
		"a pod of the class":           {"red", "spec: {" + named + claim + "}", "gated"},
		"one of a namespace left free": {"free", "spec: {" + named + claim + "}", "passed"},
		"one that names its node":      {"red", "spec: {nodeName: node, " + named + claim + "}", "cannot set nodeName"},
		"one without a class":          {"red", "spec: {" + anyTaint + ", " + claim + "}", "only pods that name it"},
		"a daemon with a claim":        {"red", daemon + "spec: {" + named + claim + "}", "DaemonSets therefore get no devices"},
		"a daemon without":             {"red", daemon + "spec: {" + anyTaint + ", " + requesting("cpu: 2") + "}", "passed"},
	} {
		t.Run(name, func(t *testing.T) {
			class := decode[ccv1.ComputeClass](t, "metadata: {name: gpu}, spec: {namespaceLimits: [{namespaceSelector: {matchLabels: {team: free}}}, {accelerators: 1}]}")
			cluster := Cluster{Classes: map[string]*ccv1.ComputeClass{"gpu": class}, Node: nodeWith(map[string]string{ccv1.LabelClass: "gpu"})}
			namespace := decode[corev1.Namespace](t, "metadata: {name: "+c.namespace+", labels: {team: "+c.namespace+"}}")
			pod := decode[corev1.Pod](t, c.pod)
			// The webhook may be called again.
			err := lo.CoalesceOrEmpty(Permit(pod, namespace, cluster), KeepLimits(pod, namespace, cluster), KeepLimits(pod, namespace, cluster))
			switch {
			case err != nil:
				require.ErrorContains(t, err, c.want)
			case c.want == "gated":
				assert.Equal(t, []corev1.PodSchedulingGate{LimitGate}, pod.Spec.SchedulingGates)
			default:
				assert.Equal(t, "passed", c.want)
				assert.Empty(t, pod.Spec.SchedulingGates)
			}
		})
	}
}

func TestAMistakenSelectorLimitsEveryNamespace(t *testing.T) {
	class := decode[ccv1.ComputeClass](t, "spec: {namespaceLimits: [{namespaceSelector: {matchExpressions: [{key: a, operator: Is}]}, accelerators: 1}]}")
	_, capped := LimitOf(class, &corev1.Namespace{})
	assert.True(t, capped)
}
