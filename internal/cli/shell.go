package cli

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"github.com/samber/lo"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/version"
)

// An Option changes the root command.
type Option func(root *cobra.Command, args []string)

// CalledAs makes the program kubectl's plugin, or that plugin's completer, if its file has their name.
func CalledAs(program string) Option {
	return func(root *cobra.Command, args []string) {
		switch strings.TrimSuffix(filepath.Base(program), ".exe") {
		case "kubectl-computeclass":
			root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl computeclass"}
		case "kubectl_complete-computeclass":
			root.SetArgs(append([]string{cobra.ShellCompRequestCmd}, args...))
		}
	}
}

func addVersion(root *cobra.Command) {
	root.Version = version.String()
	root.SetVersionTemplate("{{.Version}}\n")
	// Declared here so that it does not take -v, which to kubectl's users is the log level.
	root.Flags().Bool("version", false, "Print the version")
	root.AddCommand(&cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), root.Version) },
	})
}

// formatName finds the choices in the help of an --output flag.
var formatName = regexp.MustCompile(`\b(table|text|json|yaml|html)\b`)

// addCompletions teaches the shell the values of arguments and flags. cobra knows their names.
func (w *world) addCompletions(root *cobra.Command) {
	lo.Must0(root.RegisterFlagCompletionFunc("namespace", w.completeNames(corev1.SchemeGroupVersion.WithKind("Namespace"))))
	lo.Must0(root.RegisterFlagCompletionFunc("context", func(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
		config, _ := w.cluster.ToRawKubeConfigLoader().RawConfig()
		return lo.Keys(config.Contexts), cobra.ShellCompDirectiveNoFileComp
	}))
	firstArgument := map[string]cobra.CompletionFunc{
		"why": w.completeNames(corev1.SchemeGroupVersion.WithKind("Pod")), "template": w.completeNames(ccv1.GroupVersion.WithKind("ComputeClass")),
	}
	for _, cmd := range root.Commands() {
		cmd.ValidArgsFunction = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
			if complete := firstArgument[cmd.Name()]; complete != nil && len(args) == 0 {
				return complete(cmd, args, typed)
			}
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		if output := cmd.Flags().Lookup("output"); output != nil {
			lo.Must0(cmd.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(lo.Uniq(formatName.FindAllString(output.Usage, -1)), cobra.ShellCompDirectiveNoFileComp)))
		}
		if cmd.Flags().Lookup("unavailable") != nil {
			lo.Must0(cmd.RegisterFlagCompletionFunc("unavailable", w.completeNames(ccv1.GroupVersion.WithKind("ComputePool"))))
		}
	}
}

// completeNames offers nothing if the cluster cannot be asked, or files stand in for it.
func (w *world) completeNames(kind schema.GroupVersionKind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, _ []string, typed string) ([]string, cobra.ShellCompDirective) {
		// Someone is waiting at a prompt. The flag bounds discovery, which takes no context.
		const patience = 3 * time.Second
		*w.cluster.Timeout = patience.String()
		ctx, cancel := context.WithTimeout(cmd.Context(), patience)
		defer cancel()
		list := &metav1.PartialObjectMetadataList{}
		list.SetGroupVersionKind(kind)
		if c, _, err := w.connect(); err == nil && len(w.files) == 0 {
			_ = c.List(ctx, list, client.InNamespace(w.namespace())) // A prompt has no place for an error.
		}
		return lo.FilterMap(list.Items, func(o metav1.PartialObjectMetadata, _ int) (string, bool) {
			return o.Name, strings.HasPrefix(o.Name, typed)
		}), cobra.ShellCompDirectiveNoFileComp
	}
}
