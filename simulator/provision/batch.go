package provision

import (
	"cmp"
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/nodelabels"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
)

// batch is pods that are packed together: all that wait, the successors of some that run, or a class's spare room.
type batch struct {
	*round
	// displaced pods do not exist yet. If they are the successors of moving ones, from is their origin.
	displaced bool
	from      *origin
	// depth is the simulation's when the batch was made. What is done in deeper forks may be discarded under it.
	depth int

	// groups are in packing order once pack has begun.
	groups []*group
	placed []Placement
	// targets has the nodes of moving pods, and of any beside a gang, by their names.
	targets map[types.NamespacedName]*sim.Node
	// fits are the pods that the scheduler has refused, on ready nodes.
	fits []fit

	byClaim  map[*demand.SharedClaim][]*group
	byVolume map[*corev1.PersistentVolumeClaim][]*group
	queues   map[queueKey]*queue
}

// group is a group of like pods, and how far they have come.
type group struct {
	*demand.Group
	// waiting are the last of its pods, which have no place yet.
	waiting []*corev1.Pod
	// offers are those whose empty node suits the pods, best first, and tiers has them as they are tried.
	offers []*offer
	tiers  []*tier
	// deviceMemory is what a pod takes on the first of them: its size, for packing.
	deviceMemory int64
	// nextEnding is the first of the round's ending nodes that has not refused the pods.
	nextEnding int
	// confine is set for a gang's members, and says why they may not have a node.
	confine func(*sim.Node) reason.Cause
}

func (g *group) confinedFrom(n *sim.Node) reason.Cause {
	if g.confine == nil {
		return nil
	}
	return g.confine(n)
}

func (r *round) newBatch() *batch {
	return &batch{
		round:    r,
		depth:    r.sim.Depth(),
		byClaim:  map[*demand.SharedClaim][]*group{},
		byVolume: map[*corev1.PersistentVolumeClaim][]*group{},
	}
}

func (b *batch) add(groups ...*demand.Group) {
	for _, pods := range groups {
		g := &group{Group: pods, waiting: pods.Pods}
		b.groups = append(b.groups, g)
		for _, claim := range g.Shared {
			b.byClaim[claim] = append(b.byClaim[claim], g)
		}
		for _, v := range g.Volumes {
			b.byVolume[v.Object] = append(b.byVolume[v.Object], g)
		}
	}
}

// addWaiting adds the scope's pods, after it has left the nominated ones where the scheduler is making room for them.
func (b *batch) addWaiting() {
	left := lo.Reject(b.waiting, func(pod *podinfo.Pod, _ int) bool {
		return b.served.Has(pod.Object) || b.placeNominated(pod) || b.members.Has(pod.Object)
	})
	if len(left) < len(b.waiting) {
		b.add(b.Resolver.Groups(left, b.Held)...)
		return
	}
	if b.problem.groups == nil {
		b.problem.groups = b.Resolver.Groups(left, b.Held)
	}
	b.add(b.problem.groups...)
}

func (b *batch) placeNominated(pod *podinfo.Pod) bool {
	name := pod.Object.Status.NominatedNodeName
	if name == "" {
		return false
	}
	n := b.sim.Node(name)
	if n == nil || n.Closed {
		return false
	}
	g := b.groupOf(pod)
	if g.Blocked != nil || b.history.refuses(g, n) != nil || !b.sim.Nominate(g, n) {
		return false
	}
	b.notePlacement(g, pod.Object, n)
	return true
}

// pack is first-fit decreasing. Pods with few choices go before those with many,
// so that a flexible pod does not take the last node of the only pool that suits another.
func (b *batch) pack(ctx context.Context) {
	var pods int
	for _, g := range b.groups {
		b.survey(g)
		pods += len(g.waiting)
	}
	b.placed = slices.Grow(b.placed, pods)
	slices.SortStableFunc(b.groups, compareGroups)
	b.passes(ctx)
	for _, g := range b.groups {
		if len(g.waiting) > 0 && g.Blocked == nil && !b.stillArriving(g) {
			b.noteUnmet(g)
		}
	}
}

func compareGroups(a, b *group) int {
	return cmp.Or(
		cmp.Compare(lo.FromPtr(b.Object.Spec.Priority), lo.FromPtr(a.Object.Spec.Priority)),
		cmp.Compare(len(a.offers), len(b.offers)),
		cmp.Compare(b.deviceMemory, a.deviceMemory),
		cmp.Compare(b.Requests.CPU, a.Requests.CPU),
		cmp.Compare(b.Requests.Memory, a.Requests.Memory),
	)
}

// passes goes over the groups again while that helps: a pod that needs others may find them among pods that were placed after it.
func (b *batch) passes(ctx context.Context) {
	for groups := b.groups; b.pass(ctx, groups); {
		groups = lo.Filter(groups, func(g *group, _ int) bool { return g.NeedsPeers() })
	}
}

// pass reports whether it has placed any pod.
func (b *batch) pass(ctx context.Context, groups []*group) bool {
	before := len(b.placed)
	for _, g := range groups {
		if b == b.pending {
			b.placeGangs(ctx, int64(lo.FromPtr(g.Object.Spec.Priority)))
		}
		// Companions follow at once, before others take the room that was found for them.
		companions := b.companions(g)
		b.placeGroup(ctx, g)
		for _, other := range companions {
			if other != g {
				b.placeGroup(ctx, other)
			}
		}
	}
	return len(b.placed) > before
}

// placeGroup goes on until a pod fails.
func (b *batch) placeGroup(ctx context.Context, g *group) {
	if len(g.waiting) == 0 || g.Blocked != nil {
		return
	}
	search := b.sim.Search(g.Group, b.filter(g))
	n := b.placeLeader(g)
	for len(g.waiting) > 0 && ctx.Err() == nil {
		if n == nil {
			n = b.placePod(g, search)
		}
		if n == nil {
			return
		}
		b.notePlacement(g.Group, g.waiting[0], n)
		g.waiting = g.waiting[1:]
		n = nil
	}
}

func (b *batch) placePod(g *group, search *sim.Search) *sim.Node {
	for _, vacant := range b.spreadAttempts(g) {
		if n := search.Place(vacant); n != nil {
			return n
		}
		if n := b.takeEndingRoom(g, vacant); n != nil {
			return n
		}
		if b.stillArriving(g) {
			return nil
		}
		if g.tiers == nil {
			g.tiers = b.tiersOf(g, g.offers)
		}
		if n := b.buy(g, g.tiers, vacant); n != nil {
			return n
		}
	}
	return nil
}

func (b *batch) filter(g *group) sim.Filter {
	filter := sim.Filter{Allows: func(n *sim.Node) bool {
		return b.gains(n) && b.improves(g, n) && g.confinedFrom(n) == nil && b.history.refuses(g.Group, n) == nil
	}}
	if b.from != nil && b.from.migrates() {
		filter.BetterThan = &b.from.Tier
	}
	return filter
}

// gains is false for a node that a displaced pod would have to leave again, or that is no better.
func (b *batch) gains(n *sim.Node) bool {
	if b.displaced && (n.Leaving || n.Interrupted) {
		return false
	}
	return b.from == nil || b.accepts(b.from, n)
}

// admits checks what does not depend on the other pods.
func (b *batch) admits(g *group, n *sim.Node) reason.Cause {
	if !b.gains(n) {
		return reason.NoBetter{}
	}
	if why := reason.First(g.confinedFrom(n), b.sim.Matches(g.Group, n)); why != nil {
		return why
	}
	why := b.history.refuses(g.Group, n)
	// A cause that has been learnt since says more than the record does.
	if why != nil && n.Stage != sim.StageExisting && n.Empty() {
		if _, cause := b.sim.Room(g.Group, n); cause != nil {
			return cause
		}
	}
	return why
}

func (b *batch) notePlacement(g *demand.Group, pod *corev1.Pod, n *sim.Node) {
	b.stake(g, n)
	placement := Placement{Pod: pod, Stage: n.Stage, Node: n.Name, Order: n.Order, Devices: n.Planned[len(n.Planned)-1].Devices()}
	if n.Stage == sim.StageExisting && n.Unsettled {
		b.clock.WakeAt(n.Opened.Add(nodelabels.Settling))
		if placement.AwaitsLabels = !n.MatchesAsItIs(g); placement.AwaitsLabels {
			placement.Stage = sim.StageStarting
		}
	}
	placement.AwaitsRoom = n.Stage == sim.StageExisting && !b.displaced && b.awaitsRoom(pod, n)
	placement.AwaitsOpening = n.Stage == sim.StageExisting && awaitsOpening(n)
	b.placed = append(b.placed, placement)
	if b.targets != nil {
		b.targets[podinfo.Key(pod)] = n
	}
	if placement.Stage == sim.StageExisting && !b.displaced && podinfo.Unschedulable(pod) {
		b.fits = append(b.fits, fit{g, pod, n, placement.AwaitsOpening})
	}
}

// sortedPlacements returns those of the waiting pods, in their order.
func (b *batch) sortedPlacements() []Placement {
	slices.SortFunc(b.placed, func(x, y Placement) int { return podinfo.Compare(x.Pod, y.Pod) })
	return b.placed
}
