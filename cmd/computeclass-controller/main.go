// Command computeclass-controller runs the controllers and the pod webhook.
package main

import (
	"context"
	"errors"
	"flag"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/controllers"
	"github.com/computeclass/computeclass/internal/daemon"
)

func main() {
	// Leader election has no switch: two deciders would each buy the same nodes.
	manager := ctrl.Options{LeaderElection: true, LeaderElectionID: "computeclass-controller", LeaderElectionReleaseOnCancel: true}
	var options controllers.Options
	var server webhook.Options
	flag.StringVar(&manager.LeaderElectionNamespace, "leader-election-namespace", "", "Namespace of the leader's Lease (default: the pod's own)")
	flag.StringVar(&manager.HealthProbeBindAddress, "health-address", ":8081", "Address for /healthz and /readyz, or 0 for none")
	flag.StringVar(&manager.Metrics.BindAddress, "metrics-address", ":8080", "Address for /metrics, or 0 for none")
	flag.StringVar(&server.Host, "webhook-host", "", "Address that the webhook listens on (default: all)")
	flag.IntVar(&server.Port, "webhook-port", webhook.DefaultPort, "Port that the webhook listens on")
	flag.StringVar(&server.CertDir, "webhook-cert-dir", "/etc/computeclass/webhook", "Folder with the webhook's tls.crt and tls.key")
	flag.StringVar((*string)(&options.Decider), "decider", string(ccv1.DeciderBuiltin), "Who orders and releases nodes: Builtin or ClusterAutoscaler")
	flag.DurationVar(&options.BatchWindow, "batch-window", 300*time.Millisecond, "How long events are gathered before a plan")
	flag.DurationVar(&options.Cooldown, "cooldown", 3*time.Minute, "How long a pool rests after a first failure")
	flag.DurationVar(&options.MaxCooldown, "max-cooldown", 30*time.Minute, "The longest that a pool rests, as failures in a row double the cooldown")
	flag.Func("cluster-api-kubeconfig", "Kubeconfig of Cluster API's management cluster (default: this cluster)", func(path string) (err error) {
		if options.ClusterAPI, err = clientcmd.BuildConfigFromFlags("", path); err == nil {
			options.ClusterAPI.QPS = -1 // The server's priority and fairness is the limit, as for our own cluster.
		}
		return err
	})

	daemon.Main(func(ctx context.Context, config *rest.Config) error {
		manager.WebhookServer = webhook.NewServer(server)
		mgr, err := controllers.NewManager(ctx, config, manager, options)
		if err != nil {
			return err
		}
		if err := errors.Join(mgr.AddHealthzCheck("ping", healthz.Ping), mgr.AddReadyzCheck("webhook", manager.WebhookServer.StartedChecker())); err != nil {
			return err
		}
		return mgr.Start(ctx)
	})
}
