package autoscaler

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// kind is one kind of node: an offering for one tenant, as it is or as it once was. The
// autoscaler sees it as two groups. The order group has the template and the requests
// in flight, and is the one that grows. The running group has the ready nodes that may
// go, and is the one that shrinks. So the autoscaler never takes a real node, perhaps
// with a failed card, for the template.
type kind struct {
	order *ccv1.NodeRequestSpec
	// class is nil once it is deleted.
	class *ccv1.ComputeClass
	// tier is the worst possible once no priority offers the kind.
	tier int
	// headroom is how many more could be bought. Kinds that share a limit each have all of it.
	headroom int
	// template is nil while nothing is on its way and nothing can be bought, because to
	// the autoscaler it would be an empty domain to spread over.
	template *simulator.Template

	starting, running []*ccv1.NodeRequest
	// others counts the requests that are ending or must stay. They are in neither
	// group, but keep the running one listed.
	others int
}

// The roles of a kind's groups.
const (
	roleOrder   = "order"
	roleRunning = "running"
)

// idOf has a hash of the mode and the machine, as the autoscaler remembers templates by ID.
func idOf(role string, order *ccv1.NodeRequestSpec) string {
	return path.Join(role, string(order.Class), string(order.Priority), string(order.Pool), string(order.Tenant), simulator.KindOf(order)[:8])
}

// ours reports whether the controller leaves a pool to the autoscaler.
func ours(snapshot *simulator.Snapshot, pool ccv1.LabelValue) bool {
	return lo.FromPtr(snapshot.Pools[string(pool)]).Status.Decider == ccv1.DeciderClusterAutoscaler
}

// kindsOf returns the kinds by the ID of their order group.
//
// The autoscaler lists nodes before it calls Refresh, so a node that turns ready in
// between would count neither as upcoming nor as usable. Requests that were starting at
// the last Refresh therefore stay in the order group for one more loop.
func kindsOf(snapshot *simulator.Snapshot, wasStarting map[types.UID]struct{}, receiving map[string]bool, now time.Time) map[string]*kind {
	kinds := map[string]*kind{}
	kindOf := func(order *ccv1.NodeRequestSpec) *kind {
		id := idOf(roleOrder, order)
		if kinds[id] == nil {
			kinds[id] = &kind{order: order, tier: math.MaxInt, class: snapshot.Classes[string(order.Class)]}
		}
		return kinds[id]
	}
	requests := slices.SortedFunc(maps.Values(snapshot.Requests), func(a, b *ccv1.NodeRequest) int { return cmp.Compare(a.Spec.Sequence, b.Spec.Sequence) })
	var ledger simulator.Ledger
	for _, request := range requests {
		ledger.Add(&request.Spec)
	}
	tenants := tenantsByClass(snapshot)
	for offering, tier := range offerings(snapshot) {
		for _, tenant := range lo.Ternary(offering.Tenanted(), tenants[offering.Class.Name], []string{""}) {
			k := kindOf(offering.Order(tenant))
			k.tier, k.headroom = tier, ledger.Headroom(offering.Class, offering.Pool, k.order, now)
		}
	}
	requests = lo.Filter(requests, func(r *ccv1.NodeRequest, _ int) bool { return ours(snapshot, r.Spec.Pool) })
	ready := lo.Reject(requests, func(r *ccv1.NodeRequest, _ int) bool { return r.Ending() || r.Starting() })
	kindByRequest := lo.SliceToMap(requests, func(r *ccv1.NodeRequest) (*ccv1.NodeRequest, *kind) { return r, kindOf(&r.Spec) })
	mayGo := removable(snapshot, ready, lo.Assign(receiving, snapshot.Awaited()), func(r *ccv1.NodeRequest) int { return kindByRequest[r].tier }, now)
	for _, request := range requests {
		switch k := kindByRequest[request]; {
		case request.Starting() || !request.Ending() && lo.HasKey(wasStarting, request.UID):
			k.starting = append(k.starting, request)
		case mayGo[request]:
			k.running = append(k.running, request)
		default:
			k.others++
		}
	}
	zoneKeys := snapshot.ZoneKeys()
	for id, k := range kinds {
		if k.headroom+len(k.starting) > 0 {
			k.template = templateOf(id, k.order, snapshot.Pools[string(k.order.Pool)], zoneKeys)
		}
	}
	return kinds
}

// offerings returns each offering's tier.
func offerings(snapshot *simulator.Snapshot) map[simulator.Offering]int {
	tiers := map[simulator.Offering]int{}
	for _, class := range snapshot.Classes {
		for _, rung := range simulator.Ladder(class, snapshot.Pools) {
			for _, offering := range rung.Offerings {
				if ours(snapshot, ccv1.LabelValue(offering.Pool.Name)) {
					tiers[offering] = rung.Tier
				}
			}
		}
	}
	return tiers
}

// tenantsByClass returns the namespaces that have pods waiting for each class, or nodes of it.
func tenantsByClass(snapshot *simulator.Snapshot) map[string][]string {
	tenants := map[string][]string{}
	for _, pod := range snapshot.Pods {
		if simulator.IsWaiting(pod) {
			for _, class := range admission.Classes(pod) {
				tenants[class] = append(tenants[class], pod.Namespace)
			}
		}
	}
	for _, request := range snapshot.Requests {
		class := string(request.Spec.Class)
		tenants[class] = append(tenants[class], string(request.Spec.Tenant))
	}
	return lo.MapValues(tenants, func(namespaces []string, _ string) []string { return lo.Compact(lo.Uniq(namespaces)) })
}

func (k *kind) scaleDown() ccv1.ScaleDown { return lo.FromPtr(k.class).Spec.ScaleDown }

func (k *kind) String() string {
	return fmt.Sprintf("class %s, priority %s, pool %s: %s", k.order.Class, k.order.Priority, k.order.Pool, k.order.Mode)
}
