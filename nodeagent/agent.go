// Package nodeagent is the DRA kubelet plugin. It applies the mode in its node's
// NodeRequest, publishes the devices, and prepares claims for their containers.
package nodeagent

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/kube"
	"github.com/computeclass/computeclass/nodeagent/internal/hardware"
)

// Config says where the agent runs.
type Config struct {
	NodeName string
	// KubeletDir and CDIDir must have the same paths for the agent as on the host.
	KubeletDir string
	CDIDir     string
	// SysfsRoot is where PCIe roots are looked up. If it is empty they are left out.
	SysfsRoot string

	NVML nvml.Interface
	// Run runs one of NVIDIA's commands, with more environment variables and an input.
	Run func(ctx context.Context, env []string, input string, command ...string) error
}

func (c Config) dataDir() string { return filepath.Join(c.KubeletDir, "plugins", ccv1.DriverName) }

func newPlugin(config Config) (*plugin, error) {
	specs, err := newSpecStore(config.CDIDir)
	host := &hardware.Host{NVML: config.NVML, Run: config.Run, MPSDir: filepath.Join(config.dataDir(), "mps"), SysfsRoot: config.SysfsRoot}
	return &plugin{node: config.NodeName, host: host, specs: specs}, err
}

// Run serves until the context ends. It leaves the cards as they are, so that
// restarting the agent disturbs no pod.
func Run(ctx context.Context, restConfig *rest.Config, config Config) error {
	if config.NodeName == "" {
		return errors.New("the node's name is not set")
	}
	p, err := newPlugin(config)
	if err != nil {
		return err
	}
	defer p.close()
	ctx, p.fail = context.WithCancelCause(ctx)
	defer p.fail(nil)

	mgr, err := ctrl.NewManager(restConfig, ctrl.Options{
		Scheme:  kube.Scheme(),
		Metrics: metricsserver.Options{BindAddress: "0"},
		Cache: cache.Options{ByObject: map[client.Object]cache.ByObject{
			&ccv1.NodeRequest{}: {Field: fields.OneTermEqualSelector("status.nodeName", config.NodeName)},
		}},
	})
	if err != nil {
		return err
	}
	helper, err := startHelper(ctx, restConfig, config, p)
	if err != nil {
		return err
	}
	defer helper.Stop()
	r := &reconciler{plugin: p, client: mgr.GetClient(), live: mgr.GetAPIReader(), publish: helper.PublishResources}
	if err := r.register(mgr); err != nil {
		return err
	}
	if err := mgr.Start(ctx); err != nil {
		return err
	}
	if cause := context.Cause(ctx); errors.Is(cause, errFatal) {
		return cause
	}
	return nil
}

func startHelper(ctx context.Context, restConfig *rest.Config, config Config, p *plugin) (*kubeletplugin.Helper, error) {
	clientset, err := kubernetes.NewForConfig(restConfig)
	if err != nil {
		return nil, err
	}
	if err := os.MkdirAll(config.dataDir(), 0o750); err != nil {
		return nil, err
	}
	helper, err := kubeletplugin.Start(ctx, p,
		kubeletplugin.DriverName(ccv1.DriverName),
		kubeletplugin.KubeClient(clientset),
		kubeletplugin.NodeName(config.NodeName),
		kubeletplugin.RegistrarDirectoryPath(filepath.Join(config.KubeletDir, "plugins_registry")),
		kubeletplugin.PluginDataDirectoryPath(config.dataDir()),
		kubeletplugin.HealthService(false),
	)
	if err != nil {
		return nil, fmt.Errorf("starting the kubelet plugin: %w", err)
	}
	return helper, nil
}

// Exec is Config.Run for a real machine.
func Exec(ctx context.Context, env []string, input string, command ...string) error {
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Env, cmd.Stdin = append(os.Environ(), env...), strings.NewReader(input)
	// A daemon that the command leaves behind may keep the output open.
	cmd.WaitDelay = time.Second
	if output, err := cmd.CombinedOutput(); err != nil && !errors.Is(err, exec.ErrWaitDelay) {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}
