package allowance

import (
	"fmt"
	"math"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/offering"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/state"
)

// fields are the caps of a limit, in the order of an amount's entries.
var fields = [...]reason.LimitField{reason.LimitAccelerators, reason.LimitHourlyPrice}

// amount is some cards, and their hourly price.
type amount [len(fields)]float64

func (a amount) plus(other amount, times float64) amount {
	for i := range a {
		a[i] += times * other[i]
	}
	return a
}

// known leaves out the price of a node that has none.
func (a amount) known() amount {
	for i := range a {
		if math.IsInf(a[i], 1) {
			a[i] = 0
		}
	}
	return a
}

// amountOf takes a fraction of a node. Its price is infinite if the node has none.
func amountOf(order *ccv1.NodeRequestSpec, fraction float64) amount {
	if fraction == 0 {
		return amount{}
	}
	return amount{fraction * float64(offering.CardCount(order.Machine)), fraction * priceOr(order.HourlyPrice, math.Inf(1))}
}

func priceOr(price ccv1.Price, unset float64) float64 {
	micros, ok := price.Micros()
	if !ok {
		return unset
	}
	return float64(micros) / 1e6
}

// charge is the most that some pods could take of one class, with the pool on which they would.
type charge struct {
	amount amount
	pools  [len(fields)]string
}

func (c *charge) raise(to amount, pool string) {
	for i := range to {
		if to[i] > c.amount[i] {
			c.amount[i] = to[i]
			c.pools[i] = pool
		}
	}
}

// option is a kind of node that a pod could get.
type option struct {
	order    *ccv1.NodeRequestSpec
	template *state.Template
}

func (b *Book) optionFor(offer *offering.Offer) option {
	return option{offer.Order, b.cluster.Template(offer.Order, offer.Kind)}
}

// optionsOf returns what a class can buy for a namespace, and what it has.
func (b *Book) optionsOf(class, namespace string) (options []option) {
	catalog := b.cluster.Catalog()
	for _, rung := range catalog.Ladder(class) {
		for _, of := range rung.Offerings {
			options = append(options, b.optionFor(catalog.Offer(rung, of, namespace)))
		}
	}
	if !lo.HasKey(b.owned, class) {
		b.owned[class] = b.ownedBy(class)
	}
	return append(options, b.owned[class]...)
}

// ownedBy covers the nodes that were bought at another price, or before an edit of the class.
func (b *Book) ownedBy(class string) []option {
	nodes := lo.Filter(b.cluster.Partitions()[class].Nodes(), func(n *state.Node, _ int) bool { return n.Request != nil && !n.Request.Ending() })
	nodes = lo.UniqBy(nodes, func(n *state.Node) string { return fmt.Sprint(n.Request.Kind(), " ", n.Request.Spec.HourlyPrice) })
	return lo.Map(nodes, func(n *state.Node, _ int) option { return option{&n.Request.Spec, b.sim().TemplateOf(n)} })
}

// singleModes returns what is bought for a pod that no node with a mode for each card takes.
func (b *Book) singleModes(class, namespace string) (options []option) {
	catalog := b.cluster.Catalog()
	for _, rung := range catalog.Ladder(class) {
		for _, of := range rung.Offerings {
			if of.PerCard != nil {
				options = append(options, b.optionFor(catalog.Offer(rung, of.PerNode(), namespace)))
			}
		}
	}
	return options
}

// chargeFor reports false if no node of the class has room for one of a group's pods.
func (b *Book) chargeFor(g *demand.Group, class string) (charge, bool) {
	options := b.optionsOf(class, g.Object.Namespace)
	if most, ok := b.dearest(g, options, true); ok {
		return most, true
	}
	options = append(options, b.singleModes(class, g.Object.Namespace)...)
	if most, ok := b.dearest(g, options, true); ok {
		return most, true
	}
	// The pod may select what only a real node has, such as its name.
	return b.dearest(g, options, false)
}

func (b *Book) dearest(g *demand.Group, options []option, matching bool) (most charge, found bool) {
	for _, o := range options {
		if o.template.Problem != nil || matching && b.sim().Matches(g, b.sim().Blank(o.order, o.template)) != nil {
			continue
		}
		if taken, fits := b.measure(g, o); fits {
			most.raise(taken, string(o.order.Pool))
			found = true
		}
	}
	return most, found
}

// measure puts a pod on an empty node. A claim that has its devices is paid for already.
func (b *Book) measure(g *demand.Group, o option) (taken amount, fits bool) {
	alone := *g
	alone.Volumes = nil
	alone.Shared = lo.Reject(g.Shared, func(claim *demand.SharedClaim, _ int) bool { return claim.Allocated })
	allocations, why := b.sim().Allocations(&alone, b.sim().Blank(o.order, o.template))
	if why != nil {
		return amount{}, false
	}
	meter := state.Meter{Order: o.order, Allocatable: o.template.Node.Status.Allocatable, Slices: o.template.Slices}
	return amountOf(o.order, meter.Fraction(state.AsPatterns(allocations...), g.Requests.Get)), true
}

func (b *Book) groupOf(pod *corev1.Pod) *demand.Group { return b.grouper().Add(b.resolver().Read(pod)) }
