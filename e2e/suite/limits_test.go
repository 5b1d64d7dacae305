package suite

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
)

func TestATeamAtItsLimitBuysNothingAndLeavesTheRoomToOthers(t *testing.T) {
	w := newWorld(t).withTeams().apply(Pool("p", "nvidia-l4:4", `hourlyPrice: "4"`), Class(`namespaceLimits: [{hourlyPrice: "2"}]`), Pods("team-red/app", 12, GPUs(1)))
	expectGated := func(want int) {
		t.Helper()
		eventually(t, func(c *assert.CollectT) {
			assert.Equal(c, want, lo.CountBy(workloads(c), func(pod corev1.Pod) bool { return admission.AwaitsLimit(&pod) }))
		})
	}
	first := w.expectRunning(2)[0]
	expectGated(10)
	eventually(t, func(c *assert.CollectT) {
		assert.True(c, lo.SomeBy(list(c, &corev1.EventList{}).Items, func(e corev1.Event) bool { return e.Reason == string(ccv1.ReasonNamespaceLimitReached) }))
	})

	w.apply(Pods("team-blue/app", 2, GPUs(1)))
	running := w.expectRunning(4)
	assert.Equal(t, map[string]int{"team-red": 2, "team-blue": 2}, lo.CountValuesBy(running, func(pod corev1.Pod) string { return pod.Namespace }))

	// The oldest in the queue takes the place of one that ends.
	require.NoError(t, box.Client.Delete(t.Context(), &first))
	eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, 4, lo.CountBy(workloads(c), func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning && pod.UID != first.UID }))
	})
	expectGated(10)
	assert.Equal(t, nodes{"gpu/any/p": 1}, w.launched())

	edit(t, get(t, "gpu", &ccv1.ComputeClass{}), func(c *ccv1.ComputeClass) { c.Spec.NamespaceLimits[0].HourlyPrice = "6" })
	w.expectRunning(8)
	expectGated(6)
	assert.Equal(t, nodes{"gpu/any/p": 2}, w.launched())
}
