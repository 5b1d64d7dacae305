package simulator

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// inseparable reports whether the shape's first pod would tie the others to its node.
func (s *shape) inseparable() bool {
	return len(s.waiting) > 1 && (slices.ContainsFunc(s.shared, func(c *sharedClaim) bool { return !c.allocated }) ||
		slices.ContainsFunc(s.attracts, func(t *term) bool { return t.key == corev1.LabelHostname && t.matches(s.resident) }))
}

// placeLeader puts such a pod where all the others fit too, or returns nil if there is no such place.
func (p *planner) placeLeader(s *shape) *node {
	holdsAll := func(open func() *node) (all bool) {
		p.trial(func() {
			n, left := open(), len(s.waiting)
			for left > 0 && p.tryPlace(s, n, nil) == nil {
				left--
			}
			all = left == 0
		})
		return all
	}
	for _, n := range p.candidates(s) {
		if !n.closed && p.admits(s, n) == nil && holdsAll(func() *node { return n }) {
			p.tryPlace(s, n, nil)
			return n
		}
	}
	large := slices.DeleteFunc(slices.Clone(s.offers), func(o *offer) bool {
		return !holdsAll(func() *node { return p.addTrialNode(o) })
	})
	return p.buyFrom(large, s, nil)
}
