package cluster

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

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
		"volumes: [{name: a, emptyDir: {}}, {name: b, persistentVolumeClaim: {claimName: b}}]"))).Pods)[0]
	want := pod.DeepCopy()
	want.Spec.Containers[0].Env, want.Spec.Volumes = nil, want.Spec.Volumes[1:]
	assert.Equal(t, want, lo.Must(shrink(pod)))
}
