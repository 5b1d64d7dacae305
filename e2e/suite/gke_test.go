package suite

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/document"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/importer"
)

func TestAnImportedClassServesPodsThatKeepGKEsSelector(t *testing.T) {
	documents, err := document.Split("gke.yaml", []byte(Object("cloud.google.com/v1", "ComputeClass", "gpu", `spec: {
		activeMigration: {optimizeRulePriority: true}, autoscalingPolicy: {consolidationDelayMinutes: 5}, priorities: [
		{gpu: {type: nvidia-l4, count: 2}, minCores: 16, spot: true}, {gpu: {type: nvidia-l4}, reservations: {affinity: AnyBestEffort}}]}`)))
	require.NoError(t, err)
	class, err := importer.Import(documents)
	require.NoError(t, err)
	bySelector := strings.ReplaceAll(Pods("selector", 1, GPUs(1)), ccv1.LabelClass, admission.GKESelector)
	byAffinity := Pods("affinity", 1, GPUs(1), "nodeSelector: null", NodeAffinity(admission.GKESelector, "In", "gpu"))

	w := newWorld(t).apply(Pool("spot", "nvidia-l4:2", "capacityType: Spot"), Pool("standard", "nvidia-l4:2"), string(class.YAML), bySelector, byAffinity)
	for _, pod := range w.expectRunning(2) {
		assert.Equal(t, []string{"gpu"}, admission.Classes(&pod))
		assert.Len(t, pod.Status.ResourceClaimStatuses, 1)
	}
	assert.Equal(t, nodes{"gpu/l4-x2-spot/spot": 1}, w.launched())
}
