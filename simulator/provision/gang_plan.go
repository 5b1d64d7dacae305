package provision

import (
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/api/foreign"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/nodelabels"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

const (
	// podGroupDelay is how long after a pod its PodGroup may come. Without one the pod is planned alone.
	podGroupDelay = 10 * time.Second
	// returnTime is the longest that a gang's orders wait for the machines that another has given back.
	returnTime = 5 * time.Minute
)

// Gangs is the part of a plan that is about them.
type Gangs struct {
	// Statuses has one for each gang that waits, the most urgent first.
	Statuses []GangStatus
	// Releases are the members that are to be let past their gates, or onto the nodes that are held.
	Releases []Release
	// Held has, by request, the gangs for which its node is closed to other pods.
	Held map[string][]ccv1.GangReference
	// Abandoned are the requests of gangs that have gone elsewhere, or cannot have the rest.
	Abandoned []*ccv1.NodeRequest
	// Deferred are the plan's orders that wait until another gang has all its machines from the same pool, or has given them back.
	Deferred []*ccv1.NodeRequestSpec
}

// Due returns some of a plan's orders without the deferred ones.
func (g *Gangs) Due(orders []*ccv1.NodeRequestSpec) []*ccv1.NodeRequestSpec {
	return lo.Without(orders, g.Deferred...)
}

// GangStatus is how a gang stands.
type GangStatus struct {
	ccv1.GangReference
	// Booking is its ProvisioningRequest while that holds, or nil.
	Booking *foreign.ProvisioningRequest
	// Refusal is why its minimum has no places, or nil. Invalid is true if that is a fault of the booking's.
	Refusal *reason.Refusal
	Invalid bool
	// Members counts those of its minimum that have places, Ready those whose nodes are ready, and Nodes their nodes.
	Members, Ready, Nodes int
	// Running counts the members that need none any more.
	Running int
	Domain  reason.Domain
}

// Release is what admission.LetGo is to do to a pod.
type Release struct {
	Pod      *corev1.Pod
	Labels   map[string]string
	Reserved []string
}

// finishGangs comes after the orders are complete, and before the guard's report.
func (r *round) finishGangs() {
	plan := &r.plan.Gangs
	plan.Abandoned = r.abandoned()
	if len(r.waitingGangs) == 0 {
		return
	}
	for _, g := range r.waitingGangs {
		for _, pod := range g.Waiting {
			if g.Plain && (!g.Undefined || !r.isBefore(pod.Object.CreationTimestamp.Add(podGroupDelay))) {
				plan.Releases = append(plan.Releases, Release{Pod: pod.Object})
			}
		}
	}
	for _, g := range r.gangs.all {
		status := GangStatus{GangReference: g.GangReference, Booking: g.Booking, Refusal: g.refusal, Invalid: g.Problem != nil, Running: len(g.Running)}
		if g.whole {
			status.Members = len(g.seats)
			status.Ready = lo.CountBy(g.seats, func(s seat) bool { return r.isReady(g, s) })
			status.Nodes = len(nodesOf(g.seats))
			status.Domain = g.labels()
		}
		if g.whole && status.Ready == status.Members {
			r.release(g)
		}
		r.handOver(g)
		plan.Statuses = append(plan.Statuses, status)
	}
	plan.Held = lo.MapKeys(r.gangs.holds, func(_ []ccv1.GangReference, n *sim.Node) string { return n.Request.Name })
	plan.Deferred = r.deferred()
}

func (r *round) isReady(g *gang, s seat) bool {
	n := s.node
	if n.Stage != sim.StageExisting || s.awaitsLabels || r.ending.taken[n] || r.reserved[n] != nil && len(r.reserved[n].Victims) > 0 {
		return false
	}
	lacksLabel := g.confines(s.pod) && slices.ContainsFunc(g.required, func(key string) bool { return !lo.HasKey(n.Object.Labels, key) })
	if lacksLabel {
		r.clock.WakeAt(n.Opened.Add(nodelabels.Settling))
	}
	return !lacksLabel
}

// labels returns the values that the gang's nodes have of its keys, as far as those are known.
func (g *gang) labels() map[string]string {
	seats := lo.Filter(g.seats, func(s seat, _ int) bool { return g.confines(s.pod) })
	nodes := lo.Map(nodesOf(seats), func(n *sim.Node, _ int) *corev1.Node { return n.Object })
	return lo.OmitByValues(lo.Assign(g.anchors, commonLabels(nodes, g.keys)), []string{""})
}

// release lets go the members whose nodes are ready. From then on the guard times them, whatever their scheduler says or does not.
func (r *round) release(g *gang) {
	var reserved []string
	for _, n := range g.nodes() {
		switch {
		case r.reserved[n] != nil:
			reserved = append(reserved, state.ReservationValue(n.Request))
		case len(r.gangs.holds[n]) > 0:
			reserved = append(reserved, state.HoldValue(r.gangs.holds[n]))
		}
	}
	reserved = lo.Uniq(reserved)
	labels := g.labels()
	infos := lo.KeyBy(g.Waiting, func(pod *podinfo.Pod) *corev1.Pod { return pod.Object })
	for _, s := range slices.Concat(g.seats, g.extra) {
		if g.expected.Has(s.pod) || !r.isReady(g, s) {
			continue
		}
		if !podinfo.Unschedulable(s.pod) {
			r.pending.fits = append(r.pending.fits, fit{r.groupOf(infos[s.pod]), s.pod, s.node, s.awaitsOpening})
		}
		tolerates := func(value string) bool {
			return slices.Contains(s.pod.Spec.Tolerations, admission.ReservedToleration(value))
		}
		if admission.AwaitsGang(s.pod) || !lo.EveryBy(reserved, tolerates) {
			r.plan.Gangs.Releases = append(r.plan.Gangs.Releases, g.releaseOf(s.pod, labels, reserved))
		}
	}
}

func (g *gang) releaseOf(pod *corev1.Pod, labels map[string]string, reserved []string) Release {
	if !g.confines(pod) {
		labels = nil
	}
	return Release{Pod: pod, Labels: labels, Reserved: reserved}
}

// handOver lifts the gates of members that we can do nothing for, if their scheduler holds gangs together and might make
// room for them. It cannot see a gated pod, and its priorities and queues must keep their force.
func (r *round) handOver(g *gang) {
	if len(g.unplaced) == 0 || g.preempts || !g.tried && (!g.whole || len(g.Running) == 0) || !r.schedulerMayPreempt(g) {
		return
	}
	for _, u := range g.unplaced {
		if admission.AwaitsGang(u.Pod) {
			r.plan.Gangs.Releases = append(r.plan.Gangs.Releases, g.releaseOf(u.Pod, lo.OmitByValues(g.anchors, []string{""}), nil))
		}
	}
}

// schedulerMayPreempt goes by priority and, for the schedulers that take back what a queue has borrowed, by whose pods run.
func (r *round) schedulerMayPreempt(g *gang) bool {
	reclaims := g.Kind == ccv1.GangVolcano || g.Kind == ccv1.GangKAI
	if len(g.groups) == 0 || !reclaims && g.Kind != ccv1.GangKubernetes && g.Kind != ccv1.GangCoscheduling {
		return false
	}
	lead := g.groups[0]
	return slices.ContainsFunc(r.known, func(n *sim.Node) bool {
		return n.Serves() && slices.Contains(lead.Classes, n.Class) && slices.ContainsFunc(r.holders(n), func(pod *podinfo.Pod) bool {
			sameScheduler := pod.Object.Spec.SchedulerName == lead.Object.Spec.SchedulerName
			return !slices.Contains(g.Running, pod.Object) && (reclaims && sameScheduler || lead.Outranks(r.cluster.PriorityOf(pod.Object)))
		})
	})
}

// abandoned returns the parts that their gangs have gone on without, and that nothing else keeps.
func (r *round) abandoned() (requests []*ccv1.NodeRequest) {
	parts := lo.Filter(r.known, func(n *sim.Node, _ int) bool { return isUnusedPart(n) && !n.Closed && n.Workloads == 0 })
	if len(parts) == 0 {
		return nil
	}
	gangOf := func(n *sim.Node) ccv1.GangReference { return n.Order.Gang.GangReference }
	goneOn := map[ccv1.GangReference]bool{}
	for _, n := range lo.UniqBy(parts, gangOf) {
		goneOn[gangOf(n)] = r.hasGoneOn(gangOf(n))
	}
	unneeded := sets.New(slices.Concat(r.plan.Idle, r.plan.Unwanted)...)
	for _, n := range parts {
		if goneOn[gangOf(n)] && (unneeded.Has(n.Request) || r.isJoiningInVain(n)) {
			requests = append(requests, n.Request)
		}
	}
	return requests
}

// hasGoneOn reports whether a gang has had its turn, or has started. It may start elsewhere before its parts are released.
func (r *round) hasGoneOn(reference ccv1.GangReference) bool {
	if g := r.gangs.byName[reference]; g != nil {
		return g.whole || g.tried
	}
	g := r.cluster.Standing(reference)
	return len(g.Running) > 0 && len(g.Running)+g.Others >= g.Minimum
}

// isJoiningInVain covers an unused node between joining and being ready, which is neither idle nor an order that could be called off.
func (r *round) isJoiningInVain(n *sim.Node) bool {
	class := r.cluster.Classes[n.Class]
	hasFloor := class != nil && class.Spec.MinNodes > 0 || lo.FromPtr(r.ownRung(n).Priority).MinNodes > 0
	return n.Stage == sim.StageStarting && n.Source.Object != nil && !hasFloor && !r.isKept(n)
}

// deferred lets one gang at a time draw on a pool's stock, so that no two get half of what each needs. The next goes
// ahead as soon as the machines of the first exist, and need not wait for them to boot.
func (r *round) deferred() (orders []*ccv1.NodeRequestSpec) {
	drawing := r.drawing()
	ofGangs := lo.Filter(lo.Uniq(r.plan.Orders), func(order *ccv1.NodeRequestSpec, _ int) bool { return order.Gang != nil })
	for _, together := range lo.PartitionBy(ofGangs, func(order *ccv1.NodeRequestSpec) *ccv1.GangOrder { return order.Gang }) {
		waits := slices.ContainsFunc(together, func(order *ccv1.NodeRequestSpec) bool {
			others := maps.Clone(drawing[order.Pool])
			if order.IsOneOfSeveral() {
				delete(others, order.Gang.GangReference)
			}
			return len(others) > 0
		})
		if waits {
			orders = append(orders, together...)
		}
		for _, order := range together {
			if order.IsOneOfSeveral() {
				drawing[order.Pool] = drawing[order.Pool].Union(sets.New(order.Gang.GangReference))
			}
		}
	}
	return orders
}

// drawing returns, by pool, the gangs that have yet to get some of their machines, or to give some back.
func (r *round) drawing() map[ccv1.LabelValue]sets.Set[ccv1.GangReference] {
	drawing := map[ccv1.LabelValue]sets.Set[ccv1.GangReference]{}
	for _, request := range r.cluster.Requests {
		if !request.Spec.IsOneOfSeveral() || len(request.Status.Served) > 0 {
			continue
		}
		returning := request.DeletionTimestamp != nil && r.isBefore(request.DeletionTimestamp.Add(returnTime))
		unlaunched := request.DeletionTimestamp == nil && !request.Has(ccv1.ConditionLaunched) && !request.Has(ccv1.ConditionReady)
		if returning || unlaunched || slices.Contains(r.plan.Gangs.Abandoned, request) {
			drawing[request.Spec.Pool] = drawing[request.Spec.Pool].Union(sets.New(request.Spec.Gang.GangReference))
		}
	}
	return drawing
}
