package nodeagent

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/dynamic-resource-allocation/kubeletplugin"
	"k8s.io/klog/v2"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/nodeagent/internal/hardware"
)

var errFatal = errors.New("the kubelet plugin cannot go on")

// plugin owns the node's cards. The reconciler and the kubelet both reach them through it.
type plugin struct {
	node string
	fail context.CancelCauseFunc

	// mu serialises all use of the hardware and of the specs.
	mu    sync.Mutex
	host  *hardware.Host
	specs *specStore
	// order, cards and devices are set only while the order's mode is in force.
	order   *ccv1.NodeRequestSpec
	cards   []*hardware.Card
	devices map[string]dra.Device
}

var _ kubeletplugin.DRAPlugin = (*plugin)(nil)

// configure applies an order's mode, and returns what to publish: nothing without an
// order, or after an error. It returns the cards whenever they can be read.
func (p *plugin) configure(ctx context.Context, order *ccv1.NodeRequestSpec) ([]*hardware.Card, []*resourcev1.ResourceSlice, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.order, p.cards, p.devices = nil, nil, nil
	found, err := p.host.Discover()
	if order == nil || err != nil {
		return found, nil, err
	}
	slices, err := p.apply(ctx, order)
	if err != nil {
		return found, nil, fmt.Errorf("applying %s: %w", order.Mode, err)
	}
	return p.cards, slices, nil
}

func (p *plugin) apply(ctx context.Context, order *ccv1.NodeRequestSpec) ([]*resourcev1.ResourceSlice, error) {
	prepared, err := p.specs.list()
	if err != nil {
		return nil, err
	}
	if other, ok := lo.Find(prepared, func(h holding) bool { return h.Mode != order.Mode.String() }); ok {
		return nil, fmt.Errorf("claim %s still holds %s as %s", other.Claim, other.Device, other.Mode)
	}
	cards, err := p.host.Apply(ctx, order.Mode, instancesOf(prepared))
	if err != nil {
		return nil, err
	}
	devices, err := dra.Devices(hardware.GPUs(cards), order.Mode)
	if err != nil {
		return nil, err
	}
	p.order, p.cards, p.devices = order, cards, lo.KeyBy(devices, func(d dra.Device) string { return d.Name })
	return dra.Slices(p.node, hardware.GPUs(cards), order.Mode)
}

func (p *plugin) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.host.Close(); err != nil {
		klog.Background().Error(err, "Cannot let go of the driver")
	}
}

// HandleError implements kubeletplugin.DRAPlugin.
func (p *plugin) HandleError(ctx context.Context, err error, message string) {
	klog.FromContext(ctx).Error(err, message)
	if !errors.Is(err, kubeletplugin.ErrRecoverable) {
		p.fail(fmt.Errorf("%w: %s: %w", errFatal, message, err))
	}
}

// WatchHealthStatus implements kubeletplugin.DRAPlugin. The agent does not advertise the service.
func (p *plugin) WatchHealthStatus(context.Context, chan<- kubeletplugin.DeviceHealthReport) error {
	return kubeletplugin.ErrHealthNotSupported
}
