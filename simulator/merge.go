package simulator

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/guard"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/provision"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/state"
)

// merge makes one plan of those of several scopes, and changes none of them.
func merge(results []*provision.Result) *Plan {
	nodes := lo.SumBy(results, func(r *provision.Result) int { return len(r.Ranks) })
	plan := &Plan{
		Ranks:     make(map[string]int, nodes),
		Unusable:  map[string]*reason.Refusal{},
		CardsIdle: map[string]bool{},
		Underused: map[string]bool{},
		Faulty:    map[string]bool{},
		Fill:      make(map[string]Fill, nodes),
		Tenants:   map[string][]ccv1.Tenant{},
		Spare:     map[string][]ccv1.SpareStatus{},
		SpareOn:   map[string]int{},
		Guard:     provision.Guard{Misses: map[string][]ccv1.Miss{}, Refusals: map[string][]ccv1.SchedulerRefusal{}},
	}
	var placed [][]Placement
	var unplaced [][]Unplaced
	var abandoned []*ccv1.NodeRequest
	awaiting := sets.New[string]()
	for _, r := range results {
		placed = append(placed, r.Placed)
		unplaced = append(unplaced, r.Unplaced)
		plan.Unprompted = append(plan.Unprompted, r.Unprompted...)
		plan.Reuses = append(plan.Reuses, r.Reuses...)
		plan.Displaced = append(plan.Displaced, r.Displaced...)
		plan.SparePlaces = append(plan.SparePlaces, r.SparePlaces...)
		plan.Moves = append(plan.Moves, r.Moves...)
		plan.Candidates = append(plan.Candidates, r.Candidates...)
		plan.Reservations = append(plan.Reservations, r.Reservations...)
		plan.Trespassers = append(plan.Trespassers, r.Trespassers...)
		plan.Idle = append(plan.Idle, r.Idle...)
		plan.Unwanted = append(plan.Unwanted, r.Unwanted...)
		plan.Guard.Outcomes = append(plan.Guard.Outcomes, r.Guard.Outcomes...)
		maps.Copy(plan.Ranks, r.Ranks)
		maps.Copy(plan.Unusable, r.Unusable)
		maps.Copy(plan.CardsIdle, r.CardsIdle)
		maps.Copy(plan.Underused, r.Underused)
		maps.Copy(plan.Faulty, r.Faulty)
		maps.Copy(plan.Fill, r.Fill)
		maps.Copy(plan.Tenants, r.Tenants)
		maps.Copy(plan.Spare, r.Spare)
		maps.Copy(plan.SpareOn, r.SpareOn)
		maps.Copy(plan.Guard.Misses, r.Guard.Misses)
		maps.Copy(plan.Guard.Refusals, r.Guard.Refusals)
		maps.Copy(awaiting, r.Awaiting)
		abandoned = append(abandoned, r.Gangs.Abandoned...)
		// One scope has all the gangs that wait.
		if len(r.Gangs.Statuses)+len(r.Gangs.Releases) > 0 {
			plan.Gangs = r.Gangs
		}
		if !r.Expires.IsZero() && (plan.Expires.IsZero() || r.Expires.Before(plan.Expires)) {
			plan.Expires = r.Expires
		}
	}
	plan.Gangs.Abandoned = slices.SortedFunc(slices.Values(abandoned), state.CompareRequests)
	plan.Orders = mergeOrders(results)
	plan.Guard.Fits = mergeFits(results, awaiting)
	plan.Placed = mergeSorted(placed, func(a, b Placement) int { return podinfo.Compare(a.Pod, b.Pod) })
	plan.Unplaced = mergeSorted(unplaced, compareUnplaced)
	slices.SortFunc(plan.Trespassers, podinfo.Compare)
	slices.SortFunc(plan.Idle, state.CompareRequests)
	slices.SortFunc(plan.Unwanted, state.CompareRequests)
	return plan
}

func compareUnplaced(a, b Unplaced) int { return podinfo.Compare(a.Pod, b.Pod) }

// mergeOrders keeps each scope's order, and puts those for more urgent pods first: classes may share a quota at their cloud.
func mergeOrders(results []*provision.Result) (orders []*ccv1.NodeRequestSpec) {
	byUrgency := map[int64][]*ccv1.NodeRequestSpec{}
	for _, r := range results {
		for i, order := range r.Orders {
			byUrgency[r.Urgency[i]] = append(byUrgency[r.Urgency[i]], order)
		}
	}
	for _, urgency := range slices.Backward(slices.Sorted(maps.Keys(byUrgency))) {
		orders = append(orders, byUrgency[urgency]...)
	}
	return orders
}

// mergeFits takes the namespaces that await nodes. A gang, or pods that spread or keep together, may be held back until all those are there.
func mergeFits(results []*provision.Result, awaiting sets.Set[string]) []guard.Fit {
	fits := slices.Grow([]guard.Fit(nil), lo.SumBy(results, func(r *provision.Result) int { return len(r.Guard.Fits) }))
	for _, r := range results {
		for _, fit := range r.Guard.Fits {
			namespace, _, _ := strings.Cut(fit.Pod, "/")
			fit.Underway = fit.Underway || awaiting.Has(namespace)
			fits = append(fits, fit)
		}
	}
	return fits
}

// mergeSorted sorts only where lists overlap. Those of different teams mostly do not.
func mergeSorted[T any](lists [][]T, compare func(a, b T) int) []T {
	lists = lo.Filter(lists, func(list []T, _ int) bool { return len(list) > 0 })
	slices.SortFunc(lists, func(a, b []T) int { return compare(a[0], b[0]) })
	merged := slices.Grow([]T(nil), lo.SumBy(lists, func(list []T) int { return len(list) }))
	for len(lists) > 0 {
		last := lo.LastOrEmpty(lists[0])
		overlapping := 1
		for ; overlapping < len(lists) && compare(lists[overlapping][0], last) < 0; overlapping++ {
			if own := lo.LastOrEmpty(lists[overlapping]); compare(own, last) > 0 {
				last = own
			}
		}
		start := len(merged)
		for _, list := range lists[:overlapping] {
			merged = append(merged, list...)
		}
		if overlapping > 1 {
			slices.SortFunc(merged[start:], compare)
		}
		lists = lists[overlapping:]
	}
	return merged
}
