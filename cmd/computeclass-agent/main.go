// Command computeclass-agent is the DRA kubelet plugin, one to a GPU node.
package main

import (
	"context"
	"flag"
	"os"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/client-go/rest"

	"github.com/computeclass/computeclass/internal/daemon"
	"github.com/computeclass/computeclass/nodeagent"
	"github.com/computeclass/computeclass/nodeagent/fake"
)

func main() {
	config := nodeagent.Config{NVML: nvml.New(), Run: nodeagent.Exec, SysfsRoot: "/sys"}
	flag.StringVar(&config.NodeName, "node-name", os.Getenv("NODE_NAME"), "The node's name (default: $NODE_NAME)")
	flag.StringVar(&config.KubeletDir, "kubelet-dir", "/var/lib/kubelet", "The kubelet's root folder")
	flag.StringVar(&config.CDIDir, "cdi-dir", "/var/run/cdi", "Where the container runtime looks for CDI specs")
	fakeGPUs := flag.String("fake-gpus", "", "Use fake cards, given as TYPE:COUNT, and leave any real ones alone")

	daemon.Main(func(ctx context.Context, restConfig *rest.Config) error {
		if *fakeGPUs != "" {
			machine, err := fake.New(config.NodeName, *fakeGPUs)
			if err != nil {
				return err
			}
			config.NVML, config.Run, config.SysfsRoot = machine, machine.Run, ""
		}
		return nodeagent.Run(ctx, restConfig, config)
	})
}
