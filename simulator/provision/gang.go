package provision

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/api/foreign"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/limits"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// expectedFor is how long nodes are held for the members that are made only after another has started.
const expectedFor = 30 * time.Minute

// gang is pods that get places together or not at all, and how far they have come in one round.
type gang struct {
	*state.Gang
	// groups have the members without a place that could have one, in packing order. The first need of their pods are the minimum.
	groups []*group
	need   int
	// expected are the members that do not exist.
	expected sets.Set[*corev1.Pod]
	// usesDevices is true if any member asks for a device. Those that do not may then go anywhere.
	usesDevices bool
	topology
	// urgency is the members' highest priority, or more than any if nodes are held for them.
	urgency int64

	// seats are the places of the minimum, and extra those of the members beyond it.
	seats, extra []seat
	// planned is true once it has had its turn, and whole if its minimum has places then.
	planned, whole bool
	domain         domain
	// refusal is why it is not whole. Tried is true if that is for want of places.
	refusal *reason.Refusal
	tried   bool
	// unplaced are the members that exist and have no place.
	unplaced []Unplaced
	// preempts is true if room is to be made for it.
	preempts bool
}

// seat is a member's place.
type seat struct {
	pod  *corev1.Pod
	node *sim.Node
	// awaitsLabels and awaitsOpening are its Placement's.
	awaitsLabels, awaitsOpening bool
}

// gangs are those of a round.
type gangs struct {
	// all are the most urgent first, and queue has those of them that have not had their turn.
	all, queue []*gang
	byName     map[ccv1.GangReference]*gang
	// holds are the nodes that are closed for some gangs.
	holds map[*sim.Node][]ccv1.GangReference
	// parts are the nodes that were ordered for a gang, or are held for it.
	parts map[ccv1.GangReference][]*sim.Node
	zonal map[zonalKey]*offer
}

// addGangs takes the gangs of the scope, and has those of their members wait too that the scheduler has not refused.
func (p *problem) addGangs() {
	p.members = sets.New[*corev1.Pod]()
	var untried bool
	for _, g := range p.cluster.Gangs() {
		if !slices.ContainsFunc(p.Scope.Partitions, func(partition *state.Partition) bool { return partition.Class == g.Classes[0] }) {
			continue
		}
		p.waitingGangs = append(p.waitingGangs, g)
		for _, pod := range g.Waiting {
			if g.Plain {
				break
			}
			p.members.Insert(pod.Object)
			if p.cluster.Pods[podinfo.Key(pod.Object)] == nil {
				p.waiting = append(p.waiting, pod)
				untried = true
			}
		}
	}
	if untried {
		slices.SortFunc(p.waiting, podinfo.CompareInfos)
	}
}

// queueGangs comes after the pods have been placed that room is being made for.
func (r *round) queueGangs() {
	if len(r.waitingGangs) == 0 {
		return
	}
	r.gangs = gangs{
		byName: map[ccv1.GangReference]*gang{}, holds: map[*sim.Node][]ccv1.GangReference{},
		parts: map[ccv1.GangReference][]*sim.Node{}, zonal: map[zonalKey]*offer{},
	}
	for _, n := range r.known {
		for _, reference := range gangsOf(n) {
			r.gangs.parts[reference] = append(r.gangs.parts[reference], n)
		}
	}
	for _, source := range r.waitingGangs {
		if !source.Plain {
			g := r.newGang(source)
			r.gangs.all = append(r.gangs.all, g)
			r.gangs.byName[g.GangReference] = g
		}
	}
	slices.SortStableFunc(r.gangs.all, func(a, b *gang) int { return cmp.Or(cmp.Compare(b.urgency, a.urgency), a.Oldest.Compare(b.Oldest)) })
	r.gangs.queue = r.gangs.all
}

// gangsOf returns those that a node is held for, or was ordered for and has yet to serve.
func gangsOf(n *sim.Node) []ccv1.GangReference {
	if n.Request == nil || n.Closed {
		return nil
	}
	if isUnusedPart(n) {
		return lo.Union(n.Request.HeldFor(), []ccv1.GangReference{n.Order.Gang.GangReference})
	}
	return n.Request.HeldFor()
}

// isUnusedPart reports whether a node was ordered for a gang, and no pod has come.
func isUnusedPart(n *sim.Node) bool {
	return n.Request != nil && n.Order.Gang != nil && n.Source.Holders == 0 && len(n.Request.Status.Served) == 0
}

func (r *round) newGang(source *state.Gang) *gang {
	g := &gang{Gang: source, urgency: math.MinInt64}
	expected := r.stillExpected(source)
	g.expected = sets.New(expected...)
	members := slices.Concat(source.Waiting, lo.Map(expected, func(pod *corev1.Pod, _ int) *podinfo.Pod { return r.Resolver.Read(pod) }))
	g.usesDevices = slices.ContainsFunc(slices.Concat(objectsOf(members), source.Running), podinfo.AsksForDevices)
	var left []*podinfo.Pod
	for _, pod := range members {
		g.urgency = max(g.urgency, int64(lo.FromPtr(pod.Object.Spec.Priority)))
		if n := r.pending.targets[podinfo.Key(pod.Object)]; n != nil {
			g.seats = append(g.seats, seat{pod: pod.Object, node: n})
		} else {
			left = append(left, g.takeAffinity(pod, r.cluster))
		}
	}
	begun := slices.ContainsFunc(members, func(pod *podinfo.Pod) bool { return len(admission.Pins(pod.Object)) > 0 })
	if begun || len(r.gangs.parts[g.GangReference]) > 0 || g.Booking != nil && g.Booking.Has(foreign.ConditionProvisioned) {
		g.urgency += 2 << 32
	}
	for _, pods := range r.Resolver.Groups(left, r.overQuota(g, expected)) {
		g.groups = append(g.groups, &group{Group: pods, waiting: pods.Pods})
	}
	return g
}

// stillExpected gives up on the members that a leader has not brought in time. A booking has an end of its own.
func (r *round) stillExpected(g *state.Gang) []*corev1.Pod {
	landed := lo.Latest(lo.Map(g.Running, func(pod *corev1.Pod, _ int) time.Time { return podinfo.LandedAt(pod) })...)
	if g.Booking == nil && len(g.Expected) > 0 && len(g.Running) > 0 && (len(g.Leaving) > 0 || !r.isBefore(landed.Add(expectedFor))) {
		return nil
	}
	return g.Expected
}

// overQuota holds the members that do not exist to their namespace's quotas, as the API server will.
func (r *round) overQuota(g *gang, expected []*corev1.Pod) map[*corev1.Pod]*reason.Refusal {
	if len(expected) == 0 || r.cluster.StandsForGatedPods(g.Gang) {
		return r.Held
	}
	quotas := lo.FilterValues(r.cluster.Quotas, func(name types.NamespacedName, _ *corev1.ResourceQuota) bool { return name.Namespace == g.Namespace })
	if len(quotas) == 0 {
		return r.Held
	}
	untried := lo.FilterValues(r.cluster.Untried, func(name types.NamespacedName, _ *corev1.Pod) bool { return name.Namespace == g.Namespace })
	over := lo.PickByKeys(limits.OverQuota(r.cluster, quotas, slices.Concat(untried, expected), r.clock), expected)
	maps.Copy(over, r.Held)
	return over
}

// placeGangs gives their turns to the gangs that are at least as urgent as pods of a priority.
func (r *round) placeGangs(ctx context.Context, priority int64) {
	for len(r.gangs.queue) > 0 && r.gangs.queue[0].urgency >= priority && ctx.Err() == nil {
		g := r.gangs.queue[0]
		r.gangs.queue = r.gangs.queue[1:]
		r.placeGang(ctx, g)
		g.planned = true
	}
}

func (r *round) placeGang(ctx context.Context, g *gang) {
	var blocked []*group
	blocked, g.groups = lo.FilterReject(g.groups, func(own *group, _ int) bool { return own.Blocked != nil })
	for _, own := range blocked {
		g.refuse(own.Pods, r.pending.explainGroup(own))
	}
	if why := r.incomplete(g, blocked); why != nil {
		g.refuseAll(Unplaced{Refusal: *reason.Refuse(why)})
		return
	}
	if len(g.groups) > 0 {
		r.surveyGang(g)
		if !r.placeMinimum(ctx, g) {
			r.explainGang(ctx, g)
			return
		}
		r.placeExtra(ctx, g)
	}
	g.whole = true
	r.hold(g)
}

// incomplete works out how many members need places, or says why none is looked for.
func (r *round) incomplete(g *gang, blocked []*group) reason.Cause {
	waiting := lo.SumBy(g.groups, func(own *group) int { return len(own.Pods) })
	has := len(g.Running) + g.Others + len(g.seats)
	g.need = max(g.Minimum-has, 1)
	switch {
	case g.Problem != nil:
		return g.Problem
	case g.Booking != nil && len(blocked) > 0 && g.expected.Has(lo.LastOrEmpty(blocked[0].Pods)):
		return blocked[0].Blocked
	case r.isForming(g):
		return reason.GangForming{Gang: g.GangReference}
	case g.Kind == ccv1.GangProvisioningRequest:
		g.need = waiting
	// One that has started gets what it asks for. The members that have ended may be gone.
	case len(g.Running) > 0:
		g.need = min(g.need, waiting)
	case has+waiting < g.Minimum:
		return reason.GangIncomplete{Gang: g.GangReference, Has: has + waiting, Minimum: g.Minimum}
	}
	return nil
}

// isForming is true for a moment after the first members of a gang whose others we would have to guess at.
func (r *round) isForming(g *gang) bool {
	guesses := g.Booking == nil && (len(g.expected) > 0 || g.Kind == ccv1.GangProvisioningRequest)
	return guesses && r.cluster.Live && len(g.Running)+len(r.gangs.parts[g.GangReference]) == 0 && r.isBefore(g.Newest.Add(arrivalPause))
}

// explainGroup says why a group's pods have no place.
func (b *batch) explainGroup(g *group) Unplaced {
	headline, attempts := b.explain(g)
	return Unplaced{Refusal: *headline, Attempts: attempts}
}

// refuse leaves out the members that do not exist.
func (g *gang) refuse(pods []*corev1.Pod, why Unplaced) {
	for _, pod := range pods {
		if !g.expected.Has(pod) {
			why.Pod = pod
			g.unplaced = append(g.unplaced, why)
		}
	}
}

func (g *gang) refuseAll(why Unplaced) {
	g.refusal = &why.Refusal
	for _, own := range g.groups {
		g.refuse(own.Pods, why)
	}
}

// hold closes the empty nodes on which a gang has places, and keeps closed those that its members have begun to fill.
// A node that is in use stays open: if its room is taken meanwhile, the next plan buys more.
func (r *round) hold(g *gang) {
	for _, n := range g.nodes() {
		if n.Request != nil && (n.Source.Holders == 0 || slices.Contains(n.Request.HeldFor(), g.GangReference)) {
			r.gangs.holds[n] = append(r.gangs.holds[n], g.GangReference)
			slices.SortFunc(r.gangs.holds[n], state.CompareGangs)
		}
	}
}

func (g *gang) nodes() []*sim.Node { return nodesOf(slices.Concat(g.seats, g.extra)) }

func nodesOf(seats []seat) []*sim.Node {
	return lo.Uniq(lo.Map(seats, func(s seat, _ int) *sim.Node { return s.node }))
}

// heldByOther keeps a gang off the nodes of those that have yet to have their turn.
func (r *round) heldByOther(g *gang, n *sim.Node) reason.Cause {
	if n.Request == nil || slices.Contains(n.Request.HeldFor(), g.GangReference) {
		return nil
	}
	for _, reference := range n.Request.HeldFor() {
		if other := r.gangs.byName[reference]; other != nil && !other.planned {
			return reason.HeldForOtherGang{Gang: reference}
		}
	}
	return nil
}
