package cluster

import (
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/provision"
	"github.com/computeclass/computeclass/simulator"
)

func TestShrinkingChangesNoPlan(t *testing.T) {
	for _, s := range lo.Must(Scenarios("../..")) {
		t.Run(s.Name, func(t *testing.T) {
			snapshot := lo.Must(provision.Load(s.Manifests))
			for name, pod := range snapshot.Pods {
				// Replicas from files have one spec between them.
				snapshot.Pods[name] = pod.DeepCopy()
				lo.Must(shrink(snapshot.Pods[name]))
			}
			plan, err := simulator.NewPlan(t.Context(), snapshot, simulator.Options{Unavailable: s.Unavailable})
			require.NoError(t, err)
			assert.Equal(t, lo.CoalesceMapOrEmpty(s.Nodes), Count(plan.Orders))
			assert.Len(t, plan.Placed, s.Placed)
		})
	}
}

func TestAShrunkPodKeepsItsSizeAndItsClaims(t *testing.T) {
	pod := lo.Values(lo.Must(provision.Load(Pods("app", 1,
		"containers: [{name: main, image: i, env: [{name: A, value: b}], resources: {requests: {cpu: 1}, limits: {cpu: 2}}}]",
		"volumes: [{name: a, configMap: {name: a}}, {name: scratch, emptyDir: {}}, {name: b, persistentVolumeClaim: {claimName: b}}]"))).Pods)[0]
	want := pod.DeepCopy()
	want.Spec.Containers[0].Env, want.Spec.Volumes = nil, want.Spec.Volumes[1:]
	assert.Equal(t, want, lo.Must(shrink(pod)))
}

func TestAShrunkPodKeepsWhenTheSchedulerLastSpoke(t *testing.T) {
	at := func(minute int) *metav1.Time { return new(metav1.Date(2026, 1, 1, 12, minute, 0, 0, time.UTC)) }
	pod := &corev1.Pod{Status: corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, LastTransitionTime: *at(0)}}}}
	pod.ManagedFields = []metav1.ManagedFieldsEntry{
		{Time: at(1), FieldsV1: metav1.NewFieldsV1(`{"f:status":{"f:conditions":{"k:{\"type\":\"PodScheduled\"}":{}}}}`)},
		{Time: at(2), FieldsV1: metav1.NewFieldsV1(`{"f:metadata":{"f:labels":{}}}`)},
	}
	lo.Must(shrink(pod))
	assert.Equal(t, at(1).Time, simulator.VerdictOn(pod).Time)
}
