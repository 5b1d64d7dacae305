// Command computeclass-agent is the DRA kubelet plugin, one to a GPU node. With the
// argument inspect it prints what it sees and would publish, and changes nothing.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"time"

	"k8s.io/client-go/rest"

	"github.com/computeclass/computeclass/internal/daemon"
	"github.com/computeclass/computeclass/nodeagent"
)

func main() {
	var config nodeagent.Config
	if len(os.Args) > 1 && os.Args[1] == "inspect" {
		if err := inspect(os.Stdout, os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, "error:", err)
			os.Exit(1)
		}
		return
	}
	addHostFlags(flag.CommandLine, &config)
	flag.StringVar(&config.KubeletDir, "kubelet-dir", "/var/lib/kubelet", "The kubelet's root folder")
	flag.StringVar(&config.CDIDir, "cdi-dir", "/var/run/cdi", "Where the container runtime looks for CDI specs")
	flag.StringVar(&config.CDIHook, "cdi-hook", "", "A copy of nvidia-cdi-hook to install for the runtime (default: use the host's)")
	flag.DurationVar(&config.CheckInterval, "check-interval", 5*time.Second, "How often health and the MPS daemons are checked, at most 20s")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "Usage:\n  computeclass-agent [flags]          serve as the kubelet plugin\n  computeclass-agent inspect [flags]  print what it sees and would publish\nFlags:")
		flag.PrintDefaults()
	}
	daemon.Main(func(ctx context.Context, restConfig *rest.Config) error {
		return nodeagent.Run(ctx, restConfig, config)
	})
}

func addHostFlags(flags *flag.FlagSet, config *nodeagent.Config) {
	flags.StringVar(&config.NodeName, "node-name", os.Getenv("NODE_NAME"), "The node's name (default: $NODE_NAME)")
	flags.StringVar(&config.HostRoot, "host-root", "/", "Where the host's root folder is mounted")
	flags.StringVar(&config.DriverRoot, "driver-root", "", "The host's folder that holds the NVIDIA driver (default: try the usual ones)")
	flags.StringVar(&config.FakeGPUs, "fake-gpus", "", "Use fake cards, given as TYPE:COUNT, and leave any real ones alone")
}
