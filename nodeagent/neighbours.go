package nodeagent

import (
	"context"
	"fmt"
	"maps"
	"net"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/nodeagent/internal/hardware"
)

// devicePlugin names a device plugin that hands out NVIDIA's cards on the node, or returns "".
func devicePlugin(ctx context.Context, node *corev1.Node, kubeletDir string) string {
	for _, name := range slices.Sorted(maps.Keys(node.Status.Allocatable)) {
		amount := node.Status.Allocatable[name]
		if (strings.HasPrefix(string(name), "nvidia.com/gpu") || strings.HasPrefix(string(name), "nvidia.com/mig-")) && !amount.IsZero() {
			return fmt.Sprint("the device plugin for ", name)
		}
	}
	// The node's status lags, and the resource may have been renamed. A plugin that has ended may leave its socket.
	sockets, _ := filepath.Glob(filepath.Join(kubeletDir, "device-plugins", "nvidia*.sock"))
	for _, socket := range sockets {
		if connection, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, "unix", socket); err == nil {
			_ = connection.Close() // Nothing was sent.
			return "the device plugin at " + socket
		}
	}
	return ""
}

// otherDriver names a DRA driver that publishes any of the cards, or returns "".
func otherDriver(published []resourcev1.ResourceSlice, cards []hardware.Identity) string {
	identifiers := lo.Compact(lo.FlatMap(cards, func(c hardware.Identity, _ int) []string { return []string{c.UUID, c.PCIBusID} }))
	isCard := func(device resourcev1.Device) bool {
		return lo.SomeBy(lo.Values(device.Attributes), func(a resourcev1.DeviceAttribute) bool {
			return slices.Contains(identifiers, lo.FromPtr(a.StringValue))
		})
	}
	for _, slice := range published {
		driver, devices := slice.Spec.Driver, slice.Spec.Devices
		if driver != ccv1.DriverName && (driver == "gpu.nvidia.com" && len(devices) > 0 || slices.ContainsFunc(devices, isCard)) {
			return "the DRA driver " + driver
		}
	}
	return ""
}

// monitorLabels are the GPU Operator's switches for those of its programs that keep cards
// open. Each runs on nodes where its label is "true". The chart's agent-rbac.yaml has the same list.
var monitorLabels = lo.Map([]string{"client", "dcgm", "dcgm-exporter", "gpu-feature-discovery", "nvsm"}, func(name string, _ int) string {
	return "nvidia.com/gpu.deploy." + name
})

// paused is a value of our own. It is the whole record of a pause, so no crash can lose
// that, and a monitor that someone else has turned off stays off.
const running, paused = "true", "paused-for-computeclass"

func monitored(node *corev1.Node) bool {
	return slices.ContainsFunc(monitorLabels, func(label string) bool { return node.Labels[label] == running })
}

func (r *reconciler) pauseMonitors(ctx context.Context, node *corev1.Node, pause bool) error {
	from, to := lo.Ternary(pause, running, paused), lo.Ternary(pause, paused, running)
	changed := node.DeepCopy()
	for _, label := range monitorLabels {
		if changed.Labels[label] == from {
			changed.Labels[label] = to
		}
	}
	if maps.Equal(node.Labels, changed.Labels) {
		return nil
	}
	if err := r.client.Patch(ctx, changed, client.MergeFromWithOptions(node, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("setting the monitors' labels to %s: %w", to, err)
	}
	return nil
}
