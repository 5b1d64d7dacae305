package simulator

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// disproved holds a prediction against the real, empty nodes of its kind. If they
// refuse a pod that it accepts, trusting it would buy one useless node after another.
//
// One node is proof if it is too small or has other labels than predicted. Anything
// else may be that node's own trouble, such as a failed card, so it takes two.
func (p *planner) disproved(s *shape, b *blank) miss {
	refusals := 0
	for _, n := range b.empty {
		if n.workloads > 0 {
			continue
		}
		why := b.contradiction(s, n)
		if why == nil {
			if why = p.refuses(s, n); why == nil {
				continue
			}
			if refusals++; refusals < 2 {
				continue
			}
		}
		return func() *Refusal {
			return refusef(why().Reason, "on idle node %s, which is of this kind, %s", n.name, why().Message)
		}
	}
	return nil
}

func (b *blank) contradiction(s *shape, n *node) miss {
	labels := lo.PickByKeys(n.object.Labels, lo.Without(lo.Keys(b.object.Labels), corev1.LabelHostname))
	if actual := withLabels(b.variants()[0], labels); !s.selects(actual) {
		return func() *Refusal {
			return refusef(ccv1.ReasonSelectorConflict, "%s", describeSelectorConflict(s.pod, actual))
		}
	}
	return n.lacks(s)
}

// refuses leaves out affinity and spread, which pods placed later may yet satisfy.
func (p *planner) refuses(s *shape, n *node) miss {
	if why := p.admits(s, n); why != nil {
		return why
	}
	if _, why := p.hasRoom(s, n); why != nil {
		return why
	}
	return p.topology.checkAntiAffinity(p.nodes, s, n)
}
