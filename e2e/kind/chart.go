package kind

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/e2e/sandbox"
)

const controller = "computeclass-controller"

func (h *host) helm(ctx context.Context, args ...string) error {
	_, err := output(exec.CommandContext(ctx, lo.CoalesceOrEmpty(os.Getenv("HELM"), "helm"),
		append(args, "--kubeconfig="+h.kubeconfig, "--namespace="+sandbox.Namespace, "--wait", "--timeout=5m")...))
	return err
}

// HelmInstall installs or upgrades the chart, with any more flags for Helm, and returns once the webhook is in effect.
func (h *host) HelmInstall(ctx context.Context, more ...string) error {
	root := h.options.Root
	args := []string{
		"upgrade", "--install", "--create-namespace", name, filepath.Join(root, "charts", name), "--values=" + filepath.Join(root, "e2e", "kind", "values.yaml"),
		fmt.Sprint("--set=autoscaler.enabled=", h.Decider == ccv1.DeciderClusterAutoscaler),
	}
	if h.hasImage("autoscaler") {
		args = append(args, "--set=autoscaler.image.repository=localhost/autoscaler,autoscaler.image.tag=kind")
	}
	if err := h.helm(ctx, append(args, more...)...); err != nil {
		return err
	}
	deployment, err := h.clientset.AppsV1().Deployments(sandbox.Namespace).Get(ctx, controller, metav1.GetOptions{})
	if err != nil {
		return err
	}
	h.controller = deployment.Spec
	return h.awaitWebhook(ctx)
}

// HelmUninstall runs helm uninstall.
func (h *host) HelmUninstall(ctx context.Context) error { return h.helm(ctx, "uninstall", name) }

func (h *host) awaitWebhook(ctx context.Context) error {
	return sandbox.Await(ctx, "the webhook", func(ctx context.Context) error {
		pod, err := h.clientset.CoreV1().Pods(metav1.NamespaceDefault).Create(ctx, &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{GenerateName: "probe-", Labels: map[string]string{ccv1.LabelClass: "probe"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: Busybox}}},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if err != nil {
			return err
		}
		return lo.Validate(len(pod.Spec.NodeSelector) > 0, "a pod came back unchanged")
	})
}

// StopController returns once the controller has no pods.
func (c *Cluster) StopController() {
	ctx := c.Context()
	err := c.editController(ctx, func(spec *appsv1.DeploymentSpec) { spec.Replicas = new(int32(0)) })
	if err == nil {
		err = sandbox.Await(ctx, "the controller to stop", func(ctx context.Context) error {
			pods, err := c.Pods(ctx, "controller")
			return errors.Join(err, lo.Validate(len(pods) == 0, "it has pods"))
		})
	}
	if err != nil {
		c.Fail(err)
	}
}

// StartController starts a stopped controller with any more flags, and returns once its webhook is in effect.
func (c *Cluster) StartController(ctx context.Context, more ...string) error {
	if err := c.editController(ctx, func(spec *appsv1.DeploymentSpec) {
		spec.Replicas = c.controller.Replicas
		spec.Template.Spec.Containers[0].Args = slices.Concat(c.controller.Template.Spec.Containers[0].Args, more)
	}); err != nil {
		return err
	}
	return c.awaitWebhook(ctx)
}

func (h *host) editController(ctx context.Context, change func(*appsv1.DeploymentSpec)) error {
	deployments := h.clientset.AppsV1().Deployments(sandbox.Namespace)
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		deployment, err := deployments.Get(ctx, controller, metav1.GetOptions{})
		if err == nil {
			change(&deployment.Spec)
			_, err = deployments.Update(ctx, deployment, metav1.UpdateOptions{})
		}
		return err
	})
}

// Pods returns those of one of the chart's components.
func (h *host) Pods(ctx context.Context, component string) ([]corev1.Pod, error) {
	pods, err := h.clientset.CoreV1().Pods(sandbox.Namespace).List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/component=" + component})
	return lo.FromPtr(pods).Items, err
}

// RestartAgent implements sandbox.Host. It deletes the agent's pod.
func (h *host) RestartAgent(ctx context.Context, node string) error {
	var old *corev1.Pod
	return sandbox.Await(ctx, "a new agent on "+node, func(ctx context.Context) error {
		pods, err := h.Pods(ctx, "agent")
		pod, running := lo.Find(pods, func(p corev1.Pod) bool { return p.Spec.NodeName == node && p.Status.Phase == corev1.PodRunning })
		switch {
		case !running:
			return errors.Join(err, errors.New("none runs"))
		case old == nil:
			if err := h.clientset.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, metav1.DeleteOptions{}); err != nil {
				return err
			}
			old = &pod
		}
		return lo.Validate(pod.UID != old.UID, "the old one still runs")
	})
}
