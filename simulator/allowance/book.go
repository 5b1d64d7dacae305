package allowance

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/internal/clock"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// Book has the namespaces' accounts. It is valid until the cluster changes.
type Book struct {
	// Refused has the pods that wait or are booked, and for which a limit has no room.
	Refused map[*corev1.Pod]*reason.Refusal
	// Passed are those whose gates are to be lifted, each namespace's in their order.
	Passed []*corev1.Pod

	cluster  *state.Cluster
	clock    *clock.Clock
	resolver func() *demand.Resolver
	grouper  func() *demand.Grouper
	sim      func() *sim.Sim
	// limiting are the classes that have any limits.
	limiting []*ccv1.ComputeClass
	ledgers  map[string]*ledger
	owned    map[string][]option
	// bills are nil for pods that cannot be charged.
	bills map[*demand.Group]*bill
}

// ledger is one namespace's part.
type ledger struct {
	balance
	holdings []holding
	// refused are the bills that wait for room, in their order.
	refused []bill
}

// Open charges every waiting pod of a cluster that has been refreshed.
func Open(cluster *state.Cluster, resolver func() *demand.Resolver, now time.Time) *Book {
	b := &Book{
		Refused: map[*corev1.Pod]*reason.Refusal{}, cluster: cluster, clock: clock.At(now), resolver: resolver,
		limiting: lo.Filter(lo.Values(cluster.Classes), func(class *ccv1.ComputeClass, _ int) bool { return len(class.Spec.NamespaceLimits) > 0 }),
		ledgers:  map[string]*ledger{}, owned: map[string][]option{}, bills: map[*demand.Group]*bill{},
	}
	b.grouper = sync.OnceValue(func() *demand.Grouper { return resolver().NewGrouper(nil) })
	b.sim = sync.OnceValue(func() *sim.Sim { return sim.New(resolver(), nil, b.clock) })

	// A gated pod must be let go also once its limit is gone.
	waiting := lo.GroupBy(lo.FilterValues(cluster.Untried, func(_ types.NamespacedName, pod *corev1.Pod) bool {
		return len(b.limiting) > 0 || admission.AwaitsLimit(pod)
	}), (*corev1.Pod).GetNamespace)
	bookings := map[string][]*state.Gang{}
	if len(b.limiting) > 0 {
		b.addTried(waiting)
		bookings = lo.GroupBy(lo.Filter(cluster.Gangs(), func(g *state.Gang, _ int) bool { return g.Booking != nil && len(g.Expected) > 0 }),
			func(g *state.Gang) string { return g.Namespace })
	}
	for _, namespace := range sets.List(sets.KeySet(waiting).Union(sets.KeySet(bookings))) {
		b.charge(b.ledgerOf(namespace), waiting[namespace], bookings[namespace])
	}
	return b
}

func (b *Book) addTried(waiting map[string][]*corev1.Pod) {
	for _, class := range slices.Sorted(maps.Keys(b.cluster.Partitions())) {
		for _, pod := range b.cluster.Partitions()[class].Waiting() {
			waiting[pod.Object.Namespace] = append(waiting[pod.Object.Namespace], pod.Object)
		}
	}
}

func (b *Book) ledgerOf(namespace string) *ledger {
	if l := b.ledgers[namespace]; l != nil {
		return l
	}
	l := &ledger{balance: balance{namespace, map[string]account{}}}
	for _, class := range b.limiting {
		if index, capped := admission.LimitOf(class, b.cluster.Namespace(namespace)); capped {
			l.accounts[class.Name] = newAccount(class, index)
		}
	}
	if len(l.accounts) > 0 {
		l.holdings = b.holdingsOf(namespace)
	}
	for _, h := range l.holdings {
		l.hold(h, 1)
	}
	b.ledgers[namespace] = l
	return l
}

// charge goes on past a turn that is refused, since a smaller one may have room.
func (b *Book) charge(l *ledger, waiting []*corev1.Pod, bookings []*state.Gang) {
	if len(l.accounts) == 0 {
		waiting = lo.Filter(waiting, func(pod *corev1.Pod, _ int) bool { return admission.AwaitsLimit(pod) })
	}
	for _, t := range b.queueOf(waiting, bookings) {
		owed, known := b.billFor(l, t)
		gated := lo.Filter(t.pods, func(pod *corev1.Pod, _ int) bool { return admission.AwaitsLimit(pod) })
		if !known {
			b.refuseUncharged(gated)
			continue
		}
		refusal := reason.Refuse(l.promise(owed))
		if refusal == nil {
			b.Passed = append(b.Passed, gated...)
			continue
		}
		l.refused = append(l.refused, owed)
		for _, pod := range t.pods {
			b.Refused[pod] = refusal
		}
	}
}

// refuseUncharged is only for the pods that are in no plan. Of the others that tells the cause.
func (b *Book) refuseUncharged(pods []*corev1.Pod) {
	for _, pod := range pods {
		switch told := podinfo.ClaimsDueAt(pod); {
		case b.cluster.Untried[podinfo.Key(pod)] != pod:
		case b.clock.Before(told):
			b.clock.WakeAt(told)
		default:
			b.Refused[pod] = reason.Refuse(reason.Uncharged{})
		}
	}
}

// Expires is when the verdicts change though the cluster does not. It may be zero.
func (b *Book) Expires() time.Time { return b.clock.Wake() }

// billFor reports false if it is not known what a turn's pods would take.
func (b *Book) billFor(l *ledger, t turn) (sum bill, known bool) {
	for i, pod := range t.pods {
		own := b.billOf(l, pod)
		if own == nil {
			return bill{}, false
		}
		sum.add(*own, 1)
		if i == len(t.pods)-1 && t.missing > 0 {
			sum.add(*own, t.missing)
		}
	}
	return sum, true
}

// billOf returns nil for a pod that could not start as things are. It would go uncounted when that changes.
func (b *Book) billOf(l *ledger, pod *corev1.Pod) *bill {
	classes := admission.Classes(pod)
	limited := lo.Filter(classes, func(class string, _ int) bool { return lo.HasKey(l.accounts, class) })
	switch {
	case lo.NoneBy(classes, func(class string) bool { return lo.HasKey(b.cluster.Classes, class) }):
		return nil
	case len(limited) == 0:
		return &bill{pods: 1}
	// Its template could be replaced by a larger one.
	case admission.AwaitsLimit(pod) && !b.cluster.HasClaims(pod):
		return nil
	}
	g := b.groupOf(pod)
	own, ok := b.bills[g]
	if ok {
		return own
	}
	own = &bill{charges: map[string]charge{}, pods: 1}
	for _, class := range limited {
		if most, fits := b.chargeFor(g, class); fits {
			own.charges[class] = most
		}
	}
	if !g.HasClaims() || len(own.charges) == 0 && len(limited) == len(classes) {
		own = nil
	}
	b.bills[g] = own
	return own
}

// Successors returns which of the pods that would replace some running ones could not start. They come after all that wait already.
func (b *Book) Successors(leaving, successors []*corev1.Pod) map[*corev1.Pod]*reason.Refusal {
	if b == nil || len(b.limiting) == 0 {
		return nil
	}
	refused := map[*corev1.Pod]*reason.Refusal{}
	gone := sets.New(leaving...)
	for namespace, pods := range lo.GroupBy(successors, (*corev1.Pod).GetNamespace) {
		l := b.ledgerOf(namespace)
		if len(l.accounts) == 0 {
			continue
		}
		after := l.without(gone)
		for _, pod := range pods {
			if own := b.billOf(l, pod); own != nil {
				refused[pod] = reason.Refuse(after.promise(*own))
			}
		}
	}
	return refused
}

// without returns the balance once some pods, and those that are ending, have gone, and the queue has taken what it can.
func (l *ledger) without(gone sets.Set[*corev1.Pod]) balance {
	after := l.clone()
	for _, h := range l.holdings {
		if len(h.pods) > 0 && lo.EveryBy(h.pods, func(pod *corev1.Pod) bool { return gone.Has(pod) || pod.DeletionTimestamp != nil }) {
			after.hold(h, -1)
		}
	}
	for _, owed := range l.refused {
		// One that still has no room goes on waiting.
		_ = after.promise(owed)
	}
	return after
}
