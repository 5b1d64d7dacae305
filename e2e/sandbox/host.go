package sandbox

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/clientcmd"
)

// Host is a cluster with real kubelets, which takes the place of all but the cloud and the cards.
type Host interface {
	// Boot makes the cluster, installs the product in Namespace, and writes an administrator's kubeconfig.
	Boot(ctx context.Context, kubeconfig string) error
	// Run has a machine join, and removes it when the context ends. Its Node stays.
	Run(ctx context.Context, machine Machine) error
	// RestartAgent returns once a node has a new agent.
	RestartAgent(ctx context.Context, node string) error
}

// Machine is one that the cloud has launched.
type Machine struct {
	// Node is what its kubelet is to register.
	Node *corev1.Node
	// CardsDir is the folder of its fake cards, if it has any.
	CardsDir   string
	AgentDelay time.Duration
}

// StartOn runs the pretend cloud for a host. Of the options it reads only the folders. The
// sandbox then has no Feed and no Autoscaler, and cannot start or stop the controller.
func StartOn(ctx context.Context, host Host, options Options) (*Sandbox, error) {
	s := &Sandbox{host: host}
	ctx, s.fail = context.WithCancelCause(ctx)
	s.life = ctx
	if err := s.bootOnHost(ctx, options); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

func (s *Sandbox) bootOnHost(ctx context.Context, options Options) (err error) {
	if err := s.prepareFolders(options); err != nil {
		return err
	}
	s.Kubeconfig = s.path("kubeconfig")
	if err := s.host.Boot(ctx, s.Kubeconfig); err != nil {
		return err
	}
	if s.Config, err = clientcmd.BuildConfigFromFlags("", s.Kubeconfig); err != nil {
		return err
	}
	s.Config.QPS = -1
	if err := s.connect(ctx); err != nil {
		return err
	}
	return s.startPretending(ctx)
}

// Fail ends the sandbox's context, with a cause.
func (s *Sandbox) Fail(cause error) { s.fail(cause) }
