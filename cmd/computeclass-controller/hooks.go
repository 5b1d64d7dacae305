package main

import (
	"context"
	"errors"
	"flag"
	"os"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/internal/daemon"
	"github.com/computeclass/computeclass/internal/kube"
	"github.com/computeclass/computeclass/internal/uninstall"
)

var hooks = map[string]func(){
	"uninstall": func() {
		timeout := flag.Duration("timeout", 10*time.Minute, "How long to wait for the nodes to be released")
		runHook(func(ctx context.Context, c client.Client) error {
			if *timeout <= 0 {
				return errors.New("--timeout must be above zero")
			}
			return uninstall.Release(ctx, c, clock.RealClock{}, *timeout, os.Stdout)
		})
	},
	"clean-up": func() {
		namespace := flag.String("namespace", "computeclass-system", "Where the controller ran")
		runHook(func(ctx context.Context, c client.Client) error { return uninstall.CleanUp(ctx, c, *namespace) })
	},
}

func runHook(run func(context.Context, client.Client) error) {
	daemon.Main(func(ctx context.Context, config *rest.Config) error {
		c, err := client.New(config, client.Options{Scheme: kube.Scheme()})
		if err != nil {
			return err
		}
		return run(ctx, c)
	})
}
