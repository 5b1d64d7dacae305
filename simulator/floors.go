package simulator

import (
	"cmp"
	"slices"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// keepPriorityFloors runs before pods are placed, so that they use those nodes.
func (p *planner) keepPriorityFloors() {
	for _, class := range sortedValues(p.Classes) {
		for _, rung := range p.ladders[class.Name] {
			have := lo.CountBy(p.byClass[class.Name], func(n *node) bool { return n.stays() && n.priority() == rung.Priority.Name })
			p.orderEmpty([]Rung{rung}, int(rung.Priority.MinNodes)-have)
		}
	}
}

// keepClassFloors runs after pods are placed, since their nodes count.
func (p *planner) keepClassFloors() {
	for _, class := range sortedValues(p.Classes) {
		have := lo.CountBy(p.byClass[class.Name], (*node).stays)
		p.orderEmpty(p.ladders[class.Name], int(class.Spec.MinNodes)-have)
	}
}

// orderEmpty orders nodes for no pod in particular, and returns how many it could. They can have no tenant.
func (p *planner) orderEmpty(rungs []Rung, count int) (ordered int) {
	for ; ordered < count; ordered++ {
		var open []*offer
		for _, rung := range rungs {
			for _, offering := range rung.Offerings {
				if o := p.offer(rung, offering, ""); !o.Tenanted() && o.blank.problem == nil && p.barred(o) == nil {
					open = append(open, o)
				}
			}
		}
		if len(open) == 0 {
			break
		}
		p.order(p.cheapest(walk(open, p.walkStart(open))[0], func(*offer) int { return 1 }, true))
	}
	return ordered
}

// idle returns the requests whose nodes could go.
func (p *planner) idle() []*ccv1.NodeRequest {
	var idle []*ccv1.NodeRequest
	for class, nodes := range p.byClass {
		idle = append(idle, p.idleIn(class, lo.Filter(nodes, func(n *node, _ int) bool { return n.stage == StageExisting && !n.closed && !n.leaving }))...)
	}
	slices.SortFunc(idle, compareRequests)
	return idle
}

func (p *planner) idleIn(class string, nodes []*node) []*ccv1.NodeRequest {
	floor := NewFloor(new(lo.FromPtr(p.Classes[class]).Spec), lo.FilterMap(nodes, func(n *node, _ int) (string, bool) { return n.priority(), n.healthy && !n.interrupted }))
	// The worst tier goes first, and within it the newest node.
	unused := lo.Filter(nodes, func(n *node, _ int) bool { return n.request != nil && n.workloads == 0 })
	slices.SortFunc(unused, func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.tier, a.tier), compareRequests(b.request, a.request))
	})
	return lo.FilterMap(unused, func(n *node, _ int) (*ccv1.NodeRequest, bool) {
		return n.request, !n.healthy || n.interrupted || floor.Spare(n.order)
	})
}

// Floor is how many nodes a class has above its minNodes, in all and by priority. It is
// about nodes that can serve, so it neither counts nor keeps a broken one.
type Floor struct {
	spare   int
	spareIn map[string]int
}

// NewFloor takes the priority of each healthy node.
func NewFloor(class *ccv1.ComputeClassSpec, priorities []string) *Floor {
	f := &Floor{spare: len(priorities) - int(class.MinNodes), spareIn: lo.CountValues(priorities)}
	for _, priority := range class.Priorities {
		f.spareIn[priority.Name] -= int(priority.MinNodes)
	}
	return f
}

// Spare reports whether a healthy node may go, and if so counts it as gone.
func (f *Floor) Spare(order *ccv1.NodeRequestSpec) bool {
	// One tenant's empty node is no reserve for the others, and would use up their limit.
	if order.Tenant == "" && (f.spare <= 0 || f.spareIn[string(order.Priority)] <= 0) {
		return false
	}
	f.spare--
	f.spareIn[string(order.Priority)]--
	return true
}
