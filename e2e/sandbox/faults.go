package sandbox

import (
	"context"
	"errors"
	"slices"
	"syscall"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/nodeagent/fake"
)

// RestartAPIServer kills kube-apiserver, and returns once another serves.
func (s *Sandbox) RestartAPIServer(ctx context.Context) (err error) {
	// The controller exits if it cannot renew its lease meanwhile, and a kubelet would start it again.
	s.controller.stopping.Store(true)
	i := slices.IndexFunc(s.controlPlane, func(p *process) bool { return p.name == "kube-apiserver" })
	old := s.controlPlane[i]
	old.stop(syscall.SIGKILL)
	if s.controlPlane[i], err = s.start(old.name, old.cmd.Path, old.cmd.Args[1:]...); err != nil {
		s.controlPlane[i] = old
		return err
	}
	return Await(ctx, "kube-apiserver", func(ctx context.Context) error { return s.Client.List(ctx, &corev1.NodeList{}) })
}

// ReviveController starts the controller again if it has exited after RestartAPIServer.
func (s *Sandbox) ReviveController(ctx context.Context) error {
	select {
	case <-s.controller.exited:
		return s.StartController(ctx)
	default:
		return nil
	}
}

// Machines returns what each machine that is being paid for was ordered as, by the name of its node.
func (c *Cloud) Machines() map[string]*ccv1.NodeRequestSpec {
	c.mu.Lock()
	defer c.mu.Unlock()
	return lo.SliceToMap(lo.Values(c.machines), func(m *machine) (string, *ccv1.NodeRequestSpec) { return m.name, m.order })
}

// whileUp keeps a machine from being terminated during f, and does nothing unless its agent runs.
func (c *Cloud) whileUp(node string, f func(*machine) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	m, ok := lo.Find(lo.Values(c.machines), func(m *machine) bool { return m.name == node })
	if ok {
		m.mu.Lock()
		ok = m.agent != nil
		m.mu.Unlock()
	}
	if !ok {
		return ErrNotUp
	}
	return f(m)
}

// ErrNotUp says that a machine is still booting, or has gone.
var ErrNotUp = errors.New("the machine is not up")

// WithCards is Cards for a machine that may be released at any moment.
func (c *Cloud) WithCards(node string, f func(*fake.Machine)) error {
	return c.whileUp(node, func(m *machine) error {
		f(m.cards)
		return nil
	})
}

// CrashAgent is RestartAgent for such a machine.
func (c *Cloud) CrashAgent(ctx context.Context, node string) error {
	return c.whileUp(node, func(m *machine) error {
		m.stopAgent(syscall.SIGKILL)
		return m.startAgent(ctx)
	})
}
