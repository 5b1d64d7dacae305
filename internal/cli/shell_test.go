package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/computeclass/computeclass/internal/version"
)

func runAs(t *testing.T, program string, args ...string) string {
	t.Helper()
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	require.Equal(t, exitOK, Run(t.Context(), args, streams, CalledAs(program)), errOut)
	return out.String()
}

func TestHelpNamesTheProgramAsItWasCalled(t *testing.T) {
	assert.Contains(t, runAs(t, "/bin/kubectl-computeclass", "plan", "--help"), "\n  kubectl computeclass plan [flags]")
	assert.Contains(t, runAs(t, "kubectl-computeclass.exe", "--help"), "\n  kubectl computeclass [command]")
	assert.Contains(t, runAs(t, "computeclass", "plan", "--help"), "\n  computeclass plan [flags]")
}

func TestVersion(t *testing.T) {
	assert.Equal(t, version.String()+"\n", runAs(t, "computeclass", "version"))
	assert.Equal(t, version.String()+"\n", runAs(t, "computeclass", "--version"))
}

func TestCompletion(t *testing.T) {
	kubeconfig := filepath.Join(t.TempDir(), "config")
	require.NoError(t, os.WriteFile(kubeconfig, []byte("{apiVersion: v1, kind: Config, contexts: [{name: prod, context: {}}]}"), 0o600))
	t.Setenv("KUBECONFIG", kubeconfig)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	for line, want := range map[string]string{
		"why -o ": "text json html :4", "plan -o ": "table json :4", "template -o ": "yaml table :4",
		"status --context ": "prod :4", "plan -f ": ":0", "status ": ":4",
		"why ": ":4", // There is no cluster.
	} {
		assert.Equal(t, strings.Fields(want), strings.Fields(runAs(t, "kubectl_complete-computeclass", strings.Split(line, " ")...)), line)
	}
	assert.Contains(t, runAs(t, "computeclass", "completion", "bash"), "complete -o default -F __start_computeclass computeclass")
}
