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

// Autoscaler is a real cluster-autoscaler, under its own role.
type Autoscaler struct {
	*Tap
	sandbox *Sandbox
	binary  string
	process *process
}

func (s *Sandbox) startAutoscaler(ctx context.Context, binary string) error {
	tap, err := newTap(ctx, s.Feed.ProviderAddress)
	if err != nil {
		return err
	}
	s.Autoscaler = &Autoscaler{Tap: tap, sandbox: s, binary: binary}
	return s.Autoscaler.Start(ctx)
}

// Start starts cluster-autoscaler with the flags in the manual and any more, and returns
// once its first loop has begun.
func (a *Autoscaler) Start(ctx context.Context, more ...string) error {
	s := a.sandbox
	manual, manualErr := os.ReadFile(filepath.Join(s.root, "docs", "autoscaler.md"))
	config, configErr := os.ReadFile(filepath.Join(s.Feed.dir, "cloud-config.yaml"))
	tapped := strings.Replace(string(config), s.Feed.ProviderAddress, a.address, 1)
	if err := errors.Join(manualErr, configErr, os.WriteFile(s.path("tapped.yaml"), []byte(tapped), 0o600)); err != nil {
		return err
	}
	here := strings.NewReplacer("/run/computeclass/cloud-config.yaml", s.path("tapped.yaml"), "/run/computeclass", s.Feed.dir, ":8087", fmt.Sprint(":", s.Feed.ports[1]))
	args := lo.Map(regexp.MustCompile(`(?m)^--\S+`).FindAllString(string(manual), -1), func(flag string, _ int) string { return here.Replace(flag) })
	args = append(args, "--address="+loopback+":0", "--v=2", "--scan-interval="+ScanInterval.String(), "--unremovable-node-recheck-timeout=2s", "--node-delete-delay-after-taint=1s")
	before := a.Loops()
	var err error
	if a.process, err = s.start("cluster-autoscaler", a.binary, append(args, more...)...); err != nil {
		return err
	}
	return Await(ctx, "cluster-autoscaler", func(context.Context) error { return lo.Validate(a.Loops() > before, "it has not called Refresh") })
}

// Kill ends cluster-autoscaler without warning.
func (a *Autoscaler) Kill() { a.process.stop(syscall.SIGKILL) }

func (a *Autoscaler) stop() {
	if a.process != nil {
		a.Kill()
	}
	a.server.Stop()
}
