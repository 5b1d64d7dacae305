package state

import (
	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/simulator/offering"
)

func isOurs(slice *resourcev1.ResourceSlice, _ int) bool { return slice.Spec.Driver == ccv1.DriverName }

// isRepublishing reports whether a node's slices are between two generations. Where each card has its
// own mode that is routine, so the node must not seem to have lost its room.
func (n *Node) isRepublishing() bool {
	return n.Request != nil && n.Request.Spec.PerCard != nil && !dra.IsComplete(lo.Filter(n.published, isOurs))
}

// plannedSlices returns the slices that a plan goes by, without the taints of rules. The agent puts a card first only once a
// claim on it is prepared. A plan that waited for that would meanwhile begin cards which the scheduler is giving to other pods.
func (c *Cluster) plannedSlices(n *Node) []*resourcev1.ResourceSlice {
	return dra.UsedFirst(c.patternsOf(n), n.usedCards)
}

func (c *Cluster) patternsOf(n *Node) []*resourcev1.ResourceSlice {
	if !n.isRepublishing() {
		return dra.Patterns(n.published)
	}
	order := &n.Request.Spec
	// An order that cannot be predicted has no devices.
	predicted, _ := offering.PredictSlices(n.Name, order, c.Pools[string(order.Pool)])
	return append(dra.Patterns(lo.Filter(predicted, isOurs)), lo.Reject(n.published, isOurs)...)
}

// Tenancy returns what the node publishes for a namespace. It is not known while the slices are being replaced.
func (n *Node) Tenancy(namespace string) (tenancy dra.Tenancy, known bool) {
	return dra.TenancyOf(n.published, namespace), !n.isRepublishing()
}
