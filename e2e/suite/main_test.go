// Package suite tests the product in the sandbox. The tests share one cluster and run
// in turn, and each leaves it with no nodes.
package suite

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/computeclass/computeclass/e2e/sandbox"
)

const root = "../.."

var box *sandbox.Sandbox

func TestMain(m *testing.M) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	box, err = sandbox.Start(ctx, sandbox.Options{
		Root: root, LogDir: filepath.Join(root, "bin", "logs", "e2e"), ClusterAutoscaler: os.Getenv("CLUSTER_AUTOSCALER"), Kubernetes: sandbox.KubernetesFromEnvironment(),
	})
	if err != nil {
		fmt.Fprintln(os.Stderr, "The sandbox did not start; make e2e builds what it needs:", err)
		os.Exit(1)
	}
	result := make(chan int)
	go func() { result <- m.Run() }()
	code := 1
	select {
	case code = <-result:
	case <-box.Context().Done():
		fmt.Fprintln(os.Stderr, "FAIL: the sandbox ended:", context.Cause(box.Context()))
	}
	box.Stop()
	stop()
	if code != 0 {
		fmt.Fprintln(os.Stderr, "Logs are in", box.LogDir)
	}
	os.Exit(code)
}
