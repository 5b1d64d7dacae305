package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/internal/kube"
	"github.com/computeclass/computeclass/internal/manifest"
	"github.com/computeclass/computeclass/simulator"
)

// world is where a command's snapshot comes from: files if any are named, else the cluster.
type world struct {
	streams genericiooptions.IOStreams
	cluster *genericclioptions.ConfigFlags
	files   []string
}

func (w *world) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVarP(&w.files, "filename", "f", nil, "Read this file, this folder and those below it, or - for standard input, instead of a cluster")
}

func (w *world) load(ctx context.Context) (*simulator.Snapshot, error) {
	if len(w.files) == 0 {
		snapshot, err := w.readCluster(ctx)
		if meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("%w\nthe cluster needs Kubernetes 1.34 or later and the computeclass CRDs", err)
		} else if err != nil {
			return nil, fmt.Errorf("%w\nto work without a cluster, name files with -f", err)
		}
		return snapshot, nil
	}
	snapshot, warnings, err := manifest.Load(manifest.Source{Paths: w.files, Stdin: w.streams.In, Namespace: *w.cluster.Namespace}) //nolint:contextcheck // Validation is bounded by cost, not time.
	for _, warning := range warnings {
		w.warn(warning)
	}
	return snapshot, err
}

func (w *world) readCluster(ctx context.Context) (*simulator.Snapshot, error) {
	// ToRESTConfig would fall back on localhost:8080, which is nobody's cluster.
	raw, err := w.cluster.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return nil, err
	}
	if _, inCluster := rest.InClusterConfig(); len(raw.Clusters) == 0 && *w.cluster.APIServer == "" && inCluster != nil {
		return nil, errors.New("no kubeconfig names a cluster")
	}
	config, err := w.cluster.ToRESTConfig()
	if err != nil {
		return nil, err
	}
	config.QPS = -1 // A dozen lists need no pacing.
	c, err := client.New(config, client.Options{Scheme: kube.Scheme()})
	if err != nil {
		return nil, err
	}
	kinds, err := cluster.Kinds(c.RESTMapper())
	if err != nil {
		return nil, err
	}
	return cluster.Snapshot(ctx, c, kinds)
}

// warnOfProblems prints what the classes' Valid conditions would say.
func (w *world) warnOfProblems(snapshot *simulator.Snapshot, classes ...string) {
	if len(classes) == 0 {
		classes = slices.Sorted(maps.Keys(snapshot.Classes))
	}
	for _, name := range classes {
		class := snapshot.Classes[name]
		for _, problem := range simulator.Problems(class, simulator.Ladder(class, snapshot.Pools)) {
			w.warn(fmt.Sprintf("ComputeClass %q: %s", name, problem.Message))
		}
	}
}

func (w *world) warn(message string) { fmt.Fprintln(w.streams.ErrOut, "warning:", plain(message)) }
