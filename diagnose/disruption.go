package diagnose

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/disrupt"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/provision"
	"github.com/computeclass/computeclass/simulator/state"
)

// preemptionNotes says what becomes of the pods of lower priority that hold what an unplaced pod needs.
func (g *group) preemptionNotes(c *provision.Case) []Note {
	for _, reservation := range g.inquiry.Reservations {
		if slices.Contains(reservation.Pods, g.pod()) {
			return []Note{notef(ccv1.ReasonMakingRoom, "it is to get the room of %s on node %s", podNames(reservation.Victims), reservation.Request.Status.NodeName)}
		}
	}
	if lo.FromPtr(g.pod().Spec.PreemptionPolicy) == corev1.PreemptNever {
		return nil
	}
	if !lo.HasKey(g.sparedVictims, c) {
		g.sparedVictims[c] = g.sparedVictim(c)
	}
	return g.sparedVictims[c]
}

// sparedVictim takes the first as an example.
func (g *group) sparedVictim(c *provision.Case) []Note {
	own := lo.FromPtr(g.PriorityOf(g.pod()))
	for _, refusal := range c.Nodes() {
		if !slices.Contains(held, refusal.Reason) {
			continue
		}
		for _, claim := range lo.FlatMap(g.holdings[refusal.Node], func(h state.Holding, _ int) []*resourcev1.ResourceClaim { return h.Claims }) {
			for _, user := range claim.Status.ReservedFor {
				if pod := g.Pods[named(claim.Namespace, user.Name)]; pod != nil && lo.FromPtr(g.PriorityOf(pod)) < own {
					return []Note{notef(ccv1.ReasonCannotPreempt, "the pod has priority %d, and %s on node %s only %d, but %s",
						own, podName(pod), refusal.Node, lo.FromPtr(g.PriorityOf(pod)), c.Spares(pod).Message)}
				}
			}
		}
	}
	return nil
}

// awaitedRoom says what a pod waits for that fits on a node once others have left.
func (d *diagnosis) awaitedRoom(node string) Note {
	reservation, ok := lo.Find(d.inquiry.Reservations, func(r *simulator.Reservation) bool { return r.Request.Status.NodeName == node })
	if ok && len(reservation.Victims) > 0 {
		return notef(ccv1.ReasonMakingRoom, "it fits on node %s once %s has left", node, podNames(reservation.Victims))
	}
	ending := lo.Filter(lo.Values(d.Pods), func(pod *corev1.Pod, _ int) bool { return pod.Spec.NodeName == node && pod.DeletionTimestamp != nil })
	if len(ending) > 0 {
		slices.SortFunc(ending, podinfo.Compare)
		return notef(ccv1.ReasonMakingRoom, "it fits on node %s once %s has ended", node, podNames(ending))
	}
	return notef(ccv1.ReasonMakingRoom, "it fits on node %s, which is about to open again", node)
}

func podNames(pods []*corev1.Pod) string {
	return some(lo.Map(pods, func(pod *corev1.Pod, _ int) string { return podName(pod) }))
}

// disruptionNotes says what would take a node's pods off it, migration apart, and what stands in the way.
func (d *diagnosis) disruptionNotes(request *ccv1.NodeRequest) []Note {
	var notes []Note
	for _, reservation := range d.inquiry.Reservations {
		if reservation.Request == request && reservation.Refusal == nil {
			notes = append(notes, notef(ccv1.ReasonMakingRoom, "room is being made on it for %s", podNames(reservation.Pods)))
		}
	}
	for _, move := range slices.Concat(d.inquiry.Moves, d.inquiry.Candidates) {
		if move.Request == request && move.Reason != ccv1.DisruptionMigration {
			notes = append(notes, moveNote(&move))
		}
	}
	return notes
}

func moveNote(move *simulator.Move) Note {
	cause := move.Cause.Message
	if obstacle := lo.CoalesceOrEmpty(move.Refusal, move.Wait); obstacle != nil {
		return notef(obstacle.Reason, "%s, but %s", cause, obstacle.Message)
	}
	// What the executor waits for is on record alone.
	if condition := disrupt.MigratingCondition(move.Request); condition.Status == metav1.ConditionTrue {
		return notef(ccv1.Reason(condition.Reason), "its pods are being moved: %s", condition.Message)
	}
	message := cause + ", so its pods are to be moved"
	if move.ByAutoscaler {
		message += " by cluster-autoscaler"
	}
	if saving := lo.FromPtr(move.Saving); saving > 0 {
		message += fmt.Sprintf(", which saves %s an hour", ccv1.PriceFromMicros(saving))
	}
	return Note{Reason: move.Cause.Reason, Message: message}
}
