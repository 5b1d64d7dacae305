package admission

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/fixture"
)

func drivers(byClass map[string]ccv1.Driver) Cluster {
	return Cluster{Classes: lo.MapValues(byClass, func(driver ccv1.Driver, _ string) *ccv1.ComputeClass {
		return &ccv1.ComputeClass{Spec: ccv1.ComputeClassSpec{Driver: driver}}
	})}
}

func TestTheDriverDecidesWhatBecomesOfGPUs(t *testing.T) {
	for _, c := range []struct {
		driver   ccv1.Driver
		gpus     int
		template string
	}{
		{"", 1, "computeclass-gpu"}, {"Builtin", 2, "computeclass-whole-gpu-2"},
		{"NVIDIA", 1, "computeclass-nvidia-gpu"}, {"NVIDIA", 2, "computeclass-nvidia-whole-gpu-2"},
		{"DevicePlugin", 2, ""}, {"External", 2, ""},
	} {
		body := "spec: {" + selector + ", " + fixture.GPUs(c.gpus) + "}"
		pod := mutate(t, body, plain, drivers(map[string]ccv1.Driver{"chosen": c.driver}))
		assert.Equal(t, []string{ccv1.LabelClass, "nvidia.com/gpu"}, lo.Map(pod.Spec.Tolerations, func(t corev1.Toleration, _ int) string { return t.Key }))
		if c.template == "" {
			assert.Equal(t, parse(t, body).Spec.Containers, pod.Spec.Containers, c.driver)
			assert.Empty(t, pod.Spec.ResourceClaims, c.driver)
			assert.Empty(t, pod.Annotations, c.driver)
			continue
		}
		assert.Equal(t, []corev1.PodResourceClaim{{Name: "gpu", ResourceClaimTemplateName: &c.template}}, pod.Spec.ResourceClaims)
		_, known := ClaimTemplate("red", c.template)
		assert.True(t, known, c.template)
	}
}

func TestClassesOfTwoDriversAreMentioned(t *testing.T) {
	pod := parse(t, "spec: {"+fixture.NodeAffinity(ccv1.LabelClass, "In", "missing, old, new")+", "+fixture.GPUs(1)+"}")
	warnings, err := Mutate(pod, plain, drivers(map[string]ccv1.Driver{"old": "DevicePlugin", "new": "Builtin"}))
	require.NoError(t, err)
	assert.Equal(t, []string{"nvidia.com/gpu is prepared for the driver DevicePlugin, but class new has Builtin"}, warnings)
	assert.Empty(t, pod.Spec.ResourceClaims)
}

func TestAPodOfAClassThatWasMissingIsMisprepared(t *testing.T) {
	pod := mutate(t, "spec: {"+selector+", "+fixture.GPUs(1)+"}", plain, Cluster{})
	assert.False(t, Misprepared(pod, Cluster{}))
	for driver, want := range map[ccv1.Driver]bool{"": false, "NVIDIA": true, "DevicePlugin": true} {
		cluster := drivers(map[string]ccv1.Driver{"chosen": driver})
		assert.Equal(t, want, Misprepared(pod, cluster), driver)
		assert.False(t, Misprepared(mutate(t, "spec: {"+selector+", "+fixture.GPUs(1)+"}", plain, cluster), cluster), "its successor")
	}
}

func TestGKESelectorCountsAsOurs(t *testing.T) {
	const preferred = "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {matchExpressions: [{key: " + GKESelector + ", operator: Exists}]}}]}}"
	for _, spec := range []string{
		"nodeSelector: {disk: ssd, " + GKESelector + ": a}",
		"nodeName: node, nodeSelector: {" + GKESelector + ": a}",
		fixture.NodeAffinity(GKESelector, "In", "a, b"),
		fixture.NodeAffinity(GKESelector, "DoesNotExist", ""),
		preferred,
	} {
		body := "spec: {" + spec + ", " + fixture.GPUs(1) + "}"
		assert.Equal(t, mutate(t, strings.ReplaceAll(body, GKESelector, ccv1.LabelClass), withDefault, Cluster{}), mutate(t, body, withDefault, Cluster{GKESelector: true}), spec)
		assert.Equal(t, parse(t, body), mutate(t, body, plain, Cluster{}), spec)
	}
}

func TestGKESelectorOfADaemonSetStays(t *testing.T) {
	body := "metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}, spec: {nodeSelector: {" + GKESelector + ": a}}"
	assert.Equal(t, parse(t, body), mutate(t, body, plain, Cluster{GKESelector: true}))
}

func TestGKESelectorMustAgreeWithOurs(t *testing.T) {
	pod := mutate(t, "spec: {nodeSelector: {"+GKESelector+": a, computeclass.dev/class: a}}", plain, Cluster{GKESelector: true})
	assert.Equal(t, map[string]string{ccv1.LabelClass: "a"}, pod.Spec.NodeSelector)
	_, err := Mutate(parse(t, "spec: {nodeSelector: {"+GKESelector+": a, computeclass.dev/class: b}}"), plain, Cluster{GKESelector: true})
	assert.ErrorContains(t, err, "names two classes")
}
