package state

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/api/foreign"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/hash"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
)

// Gang is one that needs places. It never changes.
type Gang struct {
	ccv1.GangReference
	GangPolicy
	// Plain is true of pods that only need their gates lifted, since their minimum is one or is not known.
	Plain bool
	// Undefined is true if the PodGroup that they name does not exist.
	Undefined bool
	// Waiting are the members that need a node and have a class, tried by the scheduler or not.
	Waiting []*podinfo.Pod
	// Expected are members that are yet to be made.
	Expected []*corev1.Pod
	// Running are bound to nodes that stay, and Leaving are ending on such nodes.
	Running, Leaving []*corev1.Pod
	// Others counts the other members that count toward the minimum: those that have succeeded, have no class, or are losing their nodes.
	Others int
	// Booking is the ProvisioningRequest that the expected members are from, or nil. Problem says why they cannot be told.
	Booking *foreign.ProvisioningRequest
	Problem reason.Cause
	// Classes are those that the waiting and the expected members name.
	Classes []string
	// Oldest and Newest are when the first and the last of those members were made, or asked for.
	Oldest, Newest time.Time
}

// gangIndex has every pod that names a gang or has the gate, also those that the snapshot sets aside.
type gangIndex struct {
	members map[ccv1.GangReference]map[types.NamespacedName]*corev1.Pod
	gangOf  map[types.NamespacedName]ccv1.GangReference
	// waiting counts by gang.
	waiting map[ccv1.GangReference]int
	// found is the answer of Gangs as of a version, or nil.
	found   []*Gang
	version uint64
}

func (x *gangIndex) change(pod *corev1.Pod, exists bool) {
	key := podinfo.Key(pod)
	if gang, ok := x.gangOf[key]; ok {
		x.count(gang, x.members[gang][key], -1)
		delete(x.gangOf, key)
		if delete(x.members[gang], key); len(x.members[gang]) == 0 {
			delete(x.members, gang)
		}
	}
	gang, ok := admission.GangOf(pod)
	if !exists || !ok && !admission.AwaitsGang(pod) {
		return
	}
	store(&x.gangOf, key, gang, true)
	members := x.members[gang]
	store(&members, key, pod, true)
	store(&x.members, gang, members, true)
	x.count(gang, pod, 1)
}

func (x *gangIndex) count(gang ccv1.GangReference, pod *corev1.Pod, delta int) {
	if podinfo.IsWaiting(pod) {
		store(&x.waiting, gang, x.waiting[gang]+delta, x.waiting[gang]+delta > 0)
	}
}

func (c *Cluster) membersOf(gang ccv1.GangReference) []*corev1.Pod {
	return slices.SortedFunc(maps.Values(c.gangs.members[gang]), podinfo.Compare)
}

// Fellows returns the running members of a bound pod's gang but for itself, and the gang's policy. It reports false for a pod that runs as well alone.
func (c *Cluster) Fellows(pod *corev1.Pod) ([]*corev1.Pod, GangPolicy, bool) {
	reference, ok := admission.GangOf(pod)
	if !ok {
		return nil, GangPolicy{}, false
	}
	g := c.Standing(reference)
	return lo.Without(g.Running, pod), g.GangPolicy, !g.Plain
}

// Gangs returns them by namespace and name.
func (c *Cluster) Gangs() []*Gang {
	x := &c.gangs
	if x.found != nil && x.version == c.Versions.Any {
		return x.found
	}
	held := map[ccv1.GangReference]bool{}
	for _, request := range c.Requests {
		for _, gang := range request.HeldFor() {
			held[gang] = true
		}
	}
	x.found = []*Gang{}
	x.version = c.Versions.Any
	for _, reference := range lo.Union(lo.Keys(x.waiting), lo.Keys(held), lo.Map(lo.Keys(c.Bookings), bookingReference)) {
		if g := c.newGang(reference, held[reference]); g != nil {
			x.found = append(x.found, g)
		}
	}
	slices.SortFunc(x.found, func(a, b *Gang) int { return CompareGangs(a.GangReference, b.GangReference) })
	return x.found
}

// CompareGangs is by namespace and name.
func CompareGangs(a, b ccv1.GangReference) int {
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Kind, b.Kind))
}

// HoldValue is the value of the taint on a node that is held for some gangs.
func HoldValue(gangs []ccv1.GangReference) string { return hash.Of(gangs) }

// ReservationValue is that of the same taint on a node where room is being made for some pods.
func ReservationValue(request *ccv1.NodeRequest) string { return hash.Of(request.Name) }

// newGang returns nil for one that needs nothing of us now.
func (c *Cluster) newGang(reference ccv1.GangReference, holdsNodes bool) *Gang {
	g := c.Standing(reference)
	var reader podinfo.Reader
	for _, pod := range c.membersOf(reference) {
		if podinfo.IsWaiting(pod) && (ClassOf(pod) != "" || g.Plain) {
			g.Waiting = append(g.Waiting, lo.ValueOr(c.pods.waiting, pod, reader.Read(pod)))
		}
	}
	if g.Plain {
		g.Waiting = lo.Filter(g.Waiting, func(pod *podinfo.Pod, _ int) bool { return admission.AwaitsGang(pod.Object) })
	} else {
		c.expect(g)
	}
	due := slices.ContainsFunc(g.Waiting, func(pod *podinfo.Pod) bool { return c.isDue(pod.Object) })
	if !due && g.Booking == nil && (!holdsNodes || len(g.Waiting)+len(g.Expected) == 0) {
		return nil
	}
	g.Oldest = lo.FromPtr(g.Booking).CreationTimestamp.Time
	for _, pod := range g.Waiting {
		g.Classes = append(g.Classes, admission.Classes(pod.Object)...)
		g.Oldest = lo.Earliest(lo.Compact([]time.Time{g.Oldest, pod.Object.CreationTimestamp.Time})...)
		g.Newest = lo.Latest(g.Newest, pod.Object.CreationTimestamp.Time)
	}
	g.Classes = lo.CoalesceSliceOrEmpty(lo.Union(g.Classes, lo.FlatMap(g.Expected, func(pod *corev1.Pod, _ int) []string { return admission.Classes(pod) })), []string{""})
	return g
}

// isDue reports whether a waiting member's turn has come: only our gate holds it, or did, or the scheduler has failed to place it.
// A gang's scheduler may say that of only one member.
func (c *Cluster) isDue(pod *corev1.Pod) bool {
	return len(admission.OtherGates(pod)) == 0 && (c.pods.waiting[pod] != nil || admission.AwaitsGang(pod) || len(admission.Pins(pod)) > 0)
}

// Standing returns a gang with its policy, and with the members that do not wait for a node of ours.
func (c *Cluster) Standing(reference ccv1.GangReference) *Gang {
	g := &Gang{GangReference: reference}
	members := c.membersOf(reference)
	for _, pod := range members {
		switch {
		case pod.Status.Phase == corev1.PodSucceeded, podinfo.IsWaiting(pod) && ClassOf(pod) == "", isBound(pod) && c.Doomed(pod.Spec.NodeName):
			g.Others++
		case isBound(pod) && pod.DeletionTimestamp == nil:
			g.Running = append(g.Running, pod)
		case isBound(pod):
			g.Leaving = append(g.Leaving, pod)
		}
	}
	switch reference.Kind {
	case ccv1.GangKueue:
		g.Minimum = largestCount(members, admission.AnnotationKueueCount)
	case ccv1.GangLeaderWorkerSet:
		g.Minimum = largestCount(members, admission.AnnotationLWSSize)
	case ccv1.GangProvisioningRequest, "":
	default:
		g.GangPolicy = c.PodGroups[reference]
		g.Undefined = !lo.HasKey(c.PodGroups, reference)
	}
	g.Plain = g.Minimum <= 1 && reference.Kind != ccv1.GangProvisioningRequest
	return g
}

// largestCount passes over a value that is no number. Whoever defines the annotation refuses such a pod.
func largestCount(members []*corev1.Pod, annotation string) (largest int) {
	for _, pod := range members {
		if count, err := strconv.ParseInt(pod.Annotations[annotation], 10, 32); err == nil {
			largest = max(largest, int(count))
		}
	}
	return largest
}
