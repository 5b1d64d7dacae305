package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/samber/lo"
)

// ScanInterval is shorter than cluster-autoscaler's default of 10s, to keep the tests short.
const ScanInterval = time.Second

// Autoscaler is a real cluster-autoscaler and its feed, each under its own role.
type Autoscaler struct {
	*Tap
	sandbox *Sandbox
	binary  string
	// ports are the feed's: provider, expander and view.
	ports            [3]int
	feed, autoscaler *process
}

func (s *Sandbox) startAutoscaler(ctx context.Context, binary string) error {
	a := &Autoscaler{sandbox: s, binary: binary}
	s.Autoscaler = a
	token, err := s.token(ctx, "computeclass-autoscaler")
	err = errors.Join(err, s.writeAccount(ctx, "feed"), os.Mkdir(a.dir(), 0o700), os.WriteFile(s.path("autoscaler.token"), []byte(token), 0o600))
	for i := 0; err == nil && i < len(a.ports); i++ {
		a.ports[i], err = freePort(ctx)
	}
	if err == nil {
		a.Tap, err = newTap(ctx, a.ports[0])
	}
	if err == nil {
		err = a.StartFeed(ctx)
	}
	if err != nil {
		return err
	}
	return a.Start(ctx)
}

func (a *Autoscaler) dir() string { return a.sandbox.path("feed") }

// StartFeed starts the feed, and returns once it serves.
func (a *Autoscaler) StartFeed(ctx context.Context) (err error) {
	s, kubeconfig := a.sandbox, filepath.Join(a.dir(), "kubeconfig")
	if err := os.RemoveAll(kubeconfig); err != nil {
		return err
	}
	if a.feed, err = s.start("feed", s.program("computeclass-feed"), "--kubeconfig="+s.path("feed.kubeconfig"), "--dir="+a.dir(), "--token-file="+s.path("autoscaler.token"),
		fmt.Sprint("--provider-port=", a.ports[0]), fmt.Sprint("--expander-port=", a.ports[1]), fmt.Sprint("--view-port=", a.ports[2])); err != nil {
		return err
	}
	return await(ctx, "the feed", func(context.Context) error { return lo.T2(os.Stat(kubeconfig)).B })
}

// KillFeed ends the feed without warning.
func (a *Autoscaler) KillFeed() { a.feed.stop(syscall.SIGKILL) }

// Start starts cluster-autoscaler with the flags in the manual and any more, and returns
// once its first loop has begun.
func (a *Autoscaler) Start(ctx context.Context, more ...string) error {
	s := a.sandbox
	manual, manualErr := os.ReadFile(filepath.Join(s.root, "docs", "autoscaler.md"))
	config, configErr := os.ReadFile(filepath.Join(a.dir(), "cloud-config.yaml"))
	tapped := strings.Replace(string(config), fmt.Sprint(":", a.ports[0]), fmt.Sprint(":", a.port), 1)
	if err := errors.Join(manualErr, configErr, os.WriteFile(s.path("tapped.yaml"), []byte(tapped), 0o600)); err != nil {
		return err
	}
	here := strings.NewReplacer("/run/computeclass/cloud-config.yaml", s.path("tapped.yaml"), "/run/computeclass", a.dir(), ":8087", fmt.Sprint(":", a.ports[1]))
	args := lo.Map(regexp.MustCompile(`(?m)^--\S+`).FindAllString(string(manual), -1), func(flag string, _ int) string { return here.Replace(flag) })
	args = append(args, "--address="+loopback+":0", "--v=2", "--scan-interval="+ScanInterval.String(), "--unremovable-node-recheck-timeout=2s", "--node-delete-delay-after-taint=1s")
	before := a.Loops()
	var err error
	if a.autoscaler, err = s.start("cluster-autoscaler", a.binary, append(args, more...)...); err != nil {
		return err
	}
	return await(ctx, "cluster-autoscaler", func(context.Context) error { return lo.Validate(a.Loops() > before, "it has not called Refresh") })
}

// Kill ends cluster-autoscaler without warning.
func (a *Autoscaler) Kill() { a.autoscaler.stop(syscall.SIGKILL) }

func (a *Autoscaler) stop() {
	for _, p := range lo.Compact([]*process{a.autoscaler, a.feed}) {
		p.stop(syscall.SIGKILL)
	}
	if a.Tap != nil {
		a.server.Stop()
	}
}
