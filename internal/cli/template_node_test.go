package cli

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	. "github.com/computeclass/computeclass/internal/fixture"
)

func nodeWithSlice(sliceCount string) string {
	return Join(
		Object("v1", "Node", "tpu-1", "status: {allocatable: {cpu: 8, example.com/nic: 2, example.com/gone: 0}}"), Object("v1", "Node", "plain", ""),
		Object("resource.k8s.io/v1", "ResourceSlice", "s", "spec: {driver: "+TPUDriver+", nodeName: tpu-1, pool: {name: tpu-1, generation: 3, resourceSliceCount: "+sliceCount+"}, "+
			"devices: [{name: a, attributes: {uuid: {string: TPU-5ca1ab1e-1111-2222-3333-444444444444}}}, {name: b}]}"),
	)
}

func TestATemplateFromANodeMakesAPoolScaleFromZero(t *testing.T) {
	code, patch, stderr := run(t, "template --from-node tpu-1 -f -", nodeWithSlice("1"))
	require.Equal(t, exitOK, code, stderr)
	assert.YAMLEq(t, `spec: {machine: {allocatable: {example.com/nic: "2"}, resourceSlices: [{driver: tpu.example.com, devices: [
  {name: a, attributes: {uuid: {string: TPU-00000000-0000-0000-0000-000000000000}}}, {name: b}]}]}}`, patch)

	machine := strings.TrimSuffix(strings.TrimPrefix(string(lo.Must(yaml.YAMLToJSON([]byte(patch)))), `{"spec":{`), "}}")
	world := Join(Pool("p", "tpu:2", machine), Driven("External", ""), ChipPods("app", 3, 1))
	_, stdout, _ := run(t, "plan -f -", world)
	assert.Contains(t, stdout, "2 nodes to buy. 3 of 3 waiting pods placed.")
	_, stdout, _ = run(t, "template gpu -o table -f -", world)
	assert.Contains(t, stdout, "2, 2 example.com/nic")
}

func TestATemplateFromANodeIsRefused(t *testing.T) {
	for want, c := range map[string]struct{ arguments, sliceCount string }{
		`did you mean "tpu-1"`:                {"tpu-2", "1"},
		"node plain has no extended resource": {"plain", "1"},
		"1 of 2 ResourceSlices are published": {"tpu-1", "2"},
		"--from-node takes no class":          {"tpu-1 gpu", "1"},
	} {
		code, stdout, stderr := run(t, "template -f - --from-node "+c.arguments, nodeWithSlice(c.sliceCount))
		assert.Equal(t, 2, code)
		assert.Empty(t, stdout)
		assert.Contains(t, stderr, want)
	}
}
