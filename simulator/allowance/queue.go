package allowance

import (
	"cmp"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/api/foreign"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/state"
)

// turn is waiting pods that are charged together or not at all: one, or a gang's minimum.
type turn struct {
	pods []*corev1.Pod
	// missing counts the members that are yet to come, and are taken to be like the last.
	missing int
	// begun is true if a pod is past the gate, or nodes have been ordered. Such a turn must keep what it has been promised.
	begun    bool
	priority int32
	since    time.Time
}

func newTurn(pods ...*corev1.Pod) turn {
	t := turn{pods: pods, priority: lo.FromPtr(pods[0].Spec.Priority), since: pods[0].CreationTimestamp.Time}
	t.begun = slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return pod.UID != "" && !admission.AwaitsLimit(pod) })
	return t
}

// compareTurns is the order of the scheduler's queue, after those that have begun.
func compareTurns(a, b turn) int {
	if a.begun != b.begun {
		if a.begun {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(b.priority, a.priority), a.since.Compare(b.since), podinfo.Compare(a.pods[0], b.pods[0]))
}

// queueOf takes the waiting pods of a namespace, and its bookings.
func (b *Book) queueOf(waiting []*corev1.Pod, bookings []*state.Gang) (queue []turn) {
	members := map[ccv1.GangReference][]*corev1.Pod{}
	for _, pod := range waiting {
		// One that another program holds back may never start.
		if len(lo.Without(admission.OtherGates(pod), ccv1.SchedulingGateLimit)) > 0 {
			continue
		}
		if gang, ok := admission.GangOf(pod); ok {
			members[gang] = append(members[gang], pod)
		} else {
			queue = append(queue, newTurn(pod))
		}
	}
	for _, g := range bookings {
		t := newTurn(slices.Concat(members[g.GangReference], g.Expected)...)
		t.since = g.Oldest
		t.begun = t.begun || g.Booking.Has(foreign.ConditionProvisioned) || b.hasOrdered(g.GangReference)
		queue = append(queue, t)
		delete(members, g.GangReference)
	}
	for gang, pods := range members {
		queue = append(queue, b.turnsOf(gang, pods)...)
	}
	slices.SortFunc(queue, compareTurns)
	return queue
}

func (b *Book) hasOrdered(gang ccv1.GangReference) bool {
	return lo.SomeBy(lo.Values(b.cluster.Requests), func(request *ccv1.NodeRequest) bool {
		return lo.FromPtr(request.Spec.Gang).GangReference == gang && !request.Ending()
	})
}

// turnsOf gives each member beyond a gang's minimum a turn of its own. A part of the minimum would hold room that it cannot use.
func (b *Book) turnsOf(reference ccv1.GangReference, members []*corev1.Pod) []turn {
	turns := lo.Map(members, func(pod *corev1.Pod, _ int) turn { return newTurn(pod) })
	slices.SortFunc(turns, compareTurns)
	gang := b.cluster.Standing(reference)
	need := gang.Minimum - len(gang.Running) - gang.Others
	if reference.Kind == ccv1.GangProvisioningRequest {
		need = len(members)
	}
	if need <= 1 {
		return turns
	}
	count := min(need, len(turns))
	together := newTurn(lo.Map(turns[:count], func(t turn, _ int) *corev1.Pod { return t.pods[0] })...)
	// The members of one that has started may have ended.
	if len(gang.Running) == 0 {
		together.missing = need - count
	}
	return append(turns[count:], together)
}
