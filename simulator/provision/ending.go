package provision

import (
	"slices"
	"time"

	"github.com/samber/lo"

	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/sim"
)

// A ReplicaSet makes a pod's successor as soon as the pod is deleted. A node that was bought for it would come after the room is free.

const (
	// endsWithin is the longest that a pod is left to wait for another's grace period. A GPU node takes no less to start.
	endsWithin = 2 * time.Minute
	// lateAfter is how long after its grace period a pod is still expected to go.
	lateAfter = 30 * time.Second
)

// ending is the room of the pods that are about to go.
type ending struct {
	// nodes have terminating pods. They are known once found is true.
	nodes []*sim.Node
	found bool
	// taken are those that have lost the pods in the simulation.
	taken    map[*sim.Node]bool
	searches int
}

// takeEndingRoom places a pod where others are about to leave, or returns nil. Pods that move can wait until that has happened.
func (b *batch) takeEndingRoom(g *group, vacant sim.Vacant) *sim.Node {
	if b.from != nil || g.confine != nil {
		return nil
	}
	for nodes := b.endingNodes(); g.nextEnding < len(nodes) && b.ending.searches < maxSearches; g.nextEnding++ {
		n := nodes[g.nextEnding]
		if b.admits(g, n) != nil {
			continue
		}
		fork := b.sim.Fork()
		b.removeEndingSoon(n)
		if !b.sim.Place(g.Group, n, vacant).Fits() {
			fork.Discard()
			b.ending.searches++
			continue
		}
		fork.Commit()
		return n
	}
	return nil
}

// removeEndingSoon takes one of endingNodes.
func (r *round) removeEndingSoon(n *sim.Node) {
	for _, pod := range n.Pods {
		if r.endsSoon(pod) {
			r.sim.Remove(n, pod)
		}
	}
	before := r.ending.taken[n]
	r.ending.taken[n] = true
	r.sim.OnDiscard(func() { r.ending.taken[n] = before })
}

// endingNodes leaves out those whose pods are ending because we evict them.
func (r *round) endingNodes() []*sim.Node {
	if !r.ending.found {
		r.ending = ending{found: true, taken: map[*sim.Node]bool{}, nodes: lo.Filter(r.known, func(n *sim.Node, _ int) bool {
			return len(n.Source.Terminating) > 0 && n.Serves() && !n.Interrupted && !isDisrupted(n) && slices.ContainsFunc(n.Pods, r.endsSoon)
		})}
	}
	return r.ending.nodes
}

// endsSoon goes by the deletion's time, which is the end of the grace period.
func (r *round) endsSoon(pod *podinfo.Pod) bool {
	end := pod.Object.DeletionTimestamp
	return end != nil && !podinfo.ComesWithNode(pod.Object) && !r.clock.Before(end.Add(-endsWithin)) && r.isBefore(end.Add(lateAfter))
}
