package provision

import (
	"context"
	"slices"

	"github.com/samber/lo"

	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
)

// explainGang says why a gang's minimum has no places: for each pool that suits its first member, how many fit there and what stops the next.
func (r *round) explainGang(ctx context.Context, g *gang) {
	if why := r.restarting(g); why != nil {
		g.refuseAll(Unplaced{Refusal: *reason.Refuse(why)})
		return
	}
	g.tried = true
	minimum, _ := g.split()
	for i, own := range g.groups {
		if len(minimum[i]) > 0 {
			r.pending.noteUnmet(own)
		}
	}
	if len(g.groups[0].offers) == 0 {
		r.explainMisfit(g)
		return
	}
	attempts := r.gangAttempts(ctx, g)
	fit := func(a Attempt) int {
		if part, ok := reason.Find[reason.PartOfGang](a.Refusal); ok {
			return part.Fit
		}
		return 0
	}
	most := fit(lo.MaxBy(attempts, func(a, b Attempt) bool { return fit(a) > fit(b) }))
	best := closest(lo.Filter(attempts, func(a Attempt, _ int) bool { return fit(a) == most }))
	why := reason.Quote(reason.GangDoesNotFit{Gang: g.GangReference, Need: g.need, Cause: best}, r.history.schedulerSaid(g.groups[0].Group))
	g.refuseAll(Unplaced{Refusal: *reason.Refuse(why), Attempts: attempts})
}

// explainMisfit covers a gang whose first members no pool suits. Those get the answer that any pod would.
func (r *round) explainMisfit(g *gang) {
	lead := g.groups[0]
	why := r.pending.explainGroup(lead)
	g.refusal = &why.Refusal
	g.refuse(lead.Pods, why)
	forOthers := reason.Refuse(reason.GangDoesNotFit{Gang: g.GangReference, Need: g.need, Cause: reason.OfMember{Pod: podinfo.Name(lead.Object), Cause: why.Refusal}})
	for _, own := range g.groups[1:] {
		g.refuse(own.Pods, Unplaced{Refusal: *forOthers})
	}
}

// gangAttempts has an entry for each priority and pool, and for each zone of a pool that was tried in several.
func (r *round) gangAttempts(ctx context.Context, g *gang) (attempts []Attempt) {
	lead := g.groups[0]
	causes := map[*offer]reason.Cause{}
	for _, d := range uniqueDomains(g.domainsOf(lead.offers)) {
		t, fork := r.try(ctx, g, approach{domain: d, offers: lo.Flatten(gangWalk(g))})
		for _, o := range lead.offers {
			if g.domainOf(o.blank, o).equal(d) {
				causes[o] = reason.Refuse(t.explainOn(g, o))
			}
		}
		fork.Discard()
	}
	for _, step := range r.pending.climb(lead) {
		own := lo.Filter(lead.offers, func(o *offer, _ int) bool { return step.offer != nil && o.Offering == step.offer.Offering })
		if len(own) == 0 {
			attempts = append(attempts, step.Attempt)
		}
		for _, o := range own {
			step.Refusal = *reason.Refuse(causes[o])
			attempts = append(attempts, step.Attempt)
		}
	}
	return attempts
}

// explainOn says what an offer's domain lacks, at the end of a trial there.
func (t *gangTrial) explainOn(g *gang, o *offer) reason.Cause {
	if g.confines(g.groups[0].Object) {
		if why := t.outside(g, t.domain, o.blank); why != nil {
			return why
		}
	}
	if why := t.short[o.template]; why != nil {
		return why
	}
	part := reason.PartOfGang{Fit: t.fit, Need: g.need, Domain: t.values}
	i := slices.IndexFunc(t.groups, func(own *group) bool { return len(own.waiting) > 0 })
	switch {
	case i < 0 || t.fit < len(t.seats):
		part.Cause = reason.OneNodeOnly{Zones: o.blank.Zones}
	case slices.Contains(g.groups[i].offers, o) && t.explainOffer(t.groups[i], o) != nil:
		part.Cause = t.explainOffer(t.groups[i], o)
	default:
		headline, _ := t.explain(t.groups[i])
		part.Cause = reason.OfMember{Pod: podinfo.Name(t.groups[i].waiting[0]), Cause: headline}
	}
	return part
}

// unplacedMembers adds the gangs' to some pods without a place. A quota's or a limit's verdict on a pod that is in no scope is given elsewhere.
func (r *round) unplacedMembers(others []Unplaced) []Unplaced {
	all := others
	for _, g := range r.gangs.all {
		all = append(all, lo.Reject(g.unplaced, func(u Unplaced, _ int) bool {
			return r.Held[u.Pod] != nil && r.cluster.Untried[podinfo.Key(u.Pod)] == u.Pod
		})...)
	}
	if len(all) > len(others) {
		slices.SortFunc(all, func(x, y Unplaced) int { return podinfo.Compare(x.Pod, y.Pod) })
	}
	return all
}
