package provision

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// continueReservations gives the room that is being made to the pods that it is for, before any other can be planned there.
func (r *round) continueReservations(ctx context.Context) {
	for _, n := range r.known {
		if !n.Serves() || n.Request.Status.Reservation == nil || !r.isOurs(n) || !state.IsHealthy(n.Object) {
			continue
		}
		record := n.Request.Status.Reservation
		pods := among(r.waiting, record.Pods)
		if len(pods) == 0 {
			continue
		}
		victims := among(n.Pods, record.Victims)
		reservation := &Reservation{Request: n.Request, Reason: record.Reason, Pods: objectsOf(pods), Victims: objectsOf(victims), Begun: true}
		r.plan.Reservations = append(r.plan.Reservations, reservation)
		if reservation.Refusal = reason.Refuse(r.stopsEvictions(n, reservation)); reservation.Refusal != nil {
			continue
		}
		fork := r.sim.Fork()
		for _, pod := range victims {
			r.sim.Remove(n, pod)
		}
		groups := lo.Map(pods, func(pod *podinfo.Pod, _ int) *demand.Group { return r.groupOf(pod) })
		if reservation.Refusal = reason.Refuse(r.takeRoom(ctx, n, groups, reservation)); reservation.Refusal != nil {
			fork.Discard()
			continue
		}
		fork.Commit()
		r.noteReservation(n, groups, reservation)
	}
}

// stopsEvictions returns what has come since a reservation began, and forbids the evictions that are left.
func (r *round) stopsEvictions(n *sim.Node, reservation *Reservation) reason.Cause {
	for _, pod := range reservation.Victims {
		if pod.DeletionTimestamp != nil {
			continue
		}
		if r.isPaused(n) {
			return reason.NodePaused{}
		}
		if why := r.pinned(pod, podinfo.Moving); why != nil && (reservation.Reason != ccv1.DisruptionPreemption || !podinfo.Preemptible(pod)) {
			return why
		}
		if why := r.turnsOf(n.Class).Stopped(reservation.Reason); why != nil {
			return why
		}
	}
	return nil
}

// takeRoom places a reservation's pods on a node that has lost its victims. Unless those were preempted, they must find free room.
func (r *round) takeRoom(ctx context.Context, n *sim.Node, groups []*demand.Group, reservation *Reservation) reason.Cause {
	for _, g := range groups {
		if g.Blocked != nil || r.history.refuses(g, n) != nil || r.sim.Matches(g, n) != nil || !r.sim.Place(g, n, nil).Fits() {
			return reason.RoomLost{Pod: podinfo.Name(g.Object)}
		}
	}
	if reservation.Reason == ccv1.DisruptionPreemption {
		return nil
	}
	from := newOrigin(ccv1.DisruptionConsolidation, nil, n)
	from.freeRoomOnly = true
	moving := lo.Filter(reservation.Victims, func(pod *corev1.Pod, _ int) bool { return podinfo.ComesBack(pod, r.clock.Now()) })
	b := r.placeSuccessors(ctx, moving, from)
	if stuck, ok := lo.Find(b.groups, func(g *group) bool { return len(g.waiting) > 0 }); ok {
		return b.explainStuck(stuck)
	}
	if reservation.Begun {
		reservation.Next = r.steer(n.Class, reservation.Victims, b.placed, b.targets)
	}
	before := r.plan.Displaced
	r.plan.Displaced = append(r.plan.Displaced, b.placed...)
	r.sim.OnDiscard(func() { r.plan.Displaced = before })
	return nil
}

// noteReservation counts its pods as placed.
func (r *round) noteReservation(n *sim.Node, groups []*demand.Group, reservation *Reservation) {
	r.reserved[n] = reservation
	for _, g := range groups {
		r.served.Insert(g.Object)
		r.pending.notePlacement(g, g.Object, n)
	}
}

// awaitsRoom reports whether a node cannot take a waiting pod until others have ended, or an eviction is called off for the pod's sake.
func (r *round) awaitsRoom(pod *corev1.Pod, n *sim.Node) bool {
	if n.Request == nil {
		return false
	}
	if r.ending.taken[n] || len(r.gangs.holds[n]) > 0 && !r.members.Has(pod) {
		return true
	}
	if reservation := r.reserved[n]; reservation != nil {
		return len(reservation.Victims) > 0 || !slices.Contains(reservation.Pods, pod)
	}
	return n.Request.Status.Reservation != nil || n.Request.Status.Move != nil && isEvicting(n)
}

// mayLosePods reports whether a reservation could begin on a node.
func (r *round) mayLosePods(n *sim.Node) bool {
	return r.isOurs(n) && state.IsHealthy(n.Object) && !state.BeingDrained(n.Object) && !isEvicting(n) && r.shelters(n) == nil
}

// shelters returns what keeps every pod of one of our nodes from being evicted for another, or nil.
func (r *round) shelters(n *sim.Node) reason.Cause {
	switch {
	case r.isPaused(n):
		return reason.NodePaused{}
	case n.Object.Annotations[ccv1.AnnotationDoNotDisrupt] == "true":
		return reason.DoNotDisrupt{}
	}
	return r.backedOff(n)
}

func (r *round) groupOf(pod *podinfo.Pod) *demand.Group {
	return r.Resolver.Groups([]*podinfo.Pod{pod}, r.Held)[0]
}

// among returns the pods that a record names.
func among(pods []*podinfo.Pod, record []ccv1.PodReference) []*podinfo.Pod {
	return lo.Filter(pods, func(pod *podinfo.Pod, _ int) bool { return slices.Contains(record, podinfo.Reference(pod.Object)) })
}

func objectsOf(pods []*podinfo.Pod) []*corev1.Pod {
	return lo.Map(pods, func(pod *podinfo.Pod, _ int) *corev1.Pod { return pod.Object })
}
