package autoscaler

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/autoscaler/internal/providerpb"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/simulator"
)

// feed is what the provider and the expander share. It keeps nothing that it could not lose.
type feed struct {
	client client.Client
	kinds  []cluster.Kind
	clock  clock.PassiveClock
	show   func([]*corev1.Node, []*resourcev1.ResourceSlice)

	// groups is the state as of the last Refresh, with our own changes since. It holds
	// still during a loop of the autoscaler, whose many questions take no lock.
	groups atomic.Pointer[groups]

	// mu serialises everything that plans or writes.
	mu sync.Mutex
	// starting are the requests that were so at the last Refresh.
	starting map[types.UID]struct{}
	// wanted is what this loop's plan wants, or nil if there is none or we have since changed something.
	// It only guides the expander: an order is checked against a fresh plan.
	wanted wishes
	// served is the turn at which the expander last chose each class, and each tenant of it.
	served map[customer]int
	turn   int
	// reminded is when it last chose each group although nothing was missing there.
	reminded map[string]time.Time
	// failed is when an order for each group last could not be written.
	failed map[string]time.Time
}

func newFeed(c client.Client, kinds []cluster.Kind, clock clock.PassiveClock, show func([]*corev1.Node, []*resourcev1.ResourceSlice)) *feed {
	return &feed{client: c, kinds: kinds, clock: clock, show: show, served: map[customer]int{}, reminded: map[string]time.Time{}, failed: map[string]time.Time{}}
}

// group is one of a kind's two, as the autoscaler sees it.
type group struct {
	*kind
	role      string
	api       *providerpb.Group
	instances []*providerpb.Instance
	// requests are by provider ID.
	requests map[string]*ccv1.NodeRequest
}

type groups struct {
	kinds              map[string]*kind
	byID, byProviderID map[string]*group
}

func groupsOf(kinds map[string]*kind) *groups {
	all := &groups{kinds: kinds, byID: map[string]*group{}, byProviderID: map[string]*group{}}
	add := func(k *kind, role string, requests map[string]*ccv1.NodeRequest, least, room int) {
		size := int32(len(requests))
		g := &group{kind: k, role: role, requests: requests, api: &providerpb.Group{
			Id: idOf(role, k.order), Min: int32(least), Max: size + int32(room), Description: k.String(),
		}}
		for _, id := range slices.Sorted(maps.Keys(requests)) {
			state := lo.Ternary(role == roleOrder && requests[id] != nil, providerpb.Instance_STATE_CREATING, providerpb.Instance_STATE_RUNNING)
			g.instances = append(g.instances, &providerpb.Instance{ProviderId: id, Status: &providerpb.Instance_Status{State: state}})
			all.byProviderID[id] = g
		}
		all.byID[g.api.GetId()] = g
	}
	for id, k := range kinds {
		if k.template != nil {
			// The template counts as a node of the group, and can never go.
			members := lo.KeyBy(k.starting, startingProviderID)
			members[templateProviderID(id)] = nil
			add(k, roleOrder, members, 1, k.headroom)
		}
		if len(k.running)+k.others > 0 {
			add(k, roleRunning, lo.KeyBy(k.running, func(r *ccv1.NodeRequest) string { return r.Status.ProviderID }), 0, 0)
		}
	}
	return all
}

func (f *feed) snapshot(ctx context.Context) (*simulator.Snapshot, error) {
	return cluster.SnapshotToDecide(ctx, f.client, f.kinds)
}

func (f *feed) plan(ctx context.Context, snapshot *simulator.Snapshot) (*simulator.Plan, error) {
	theirs := lo.Reject(lo.Keys(snapshot.Pools), func(name string, _ int) bool { return ours(snapshot, ccv1.LabelValue(name)) })
	return simulator.NewPlan(ctx, snapshot, simulator.Options{Now: f.clock.Now(), Unavailable: theirs})
}

// refresh begins a loop. The autoscaler sees the templates that it shows in the next one.
func (f *feed) refresh(ctx context.Context) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.wanted = nil
	snapshot, err := f.snapshot(ctx)
	if err != nil {
		return err
	}
	// What cannot be bought must not stop the autoscaler's loop.
	receiving, err := f.actUnprompted(ctx, snapshot)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot get the nodes that no pod asks for")
	}
	kinds := kindsOf(snapshot, f.starting, receiving, f.clock.Now())
	f.starting = lo.Keyify(lo.FilterMap(lo.Values(snapshot.Requests), func(r *ccv1.NodeRequest, _ int) (types.UID, bool) { return r.UID, r.Starting() }))
	f.groups.Store(groupsOf(kinds))
	var nodes []*corev1.Node
	var published []*resourcev1.ResourceSlice
	for _, k := range kinds {
		if k.template != nil {
			nodes, published = append(nodes, k.template.Node), append(published, k.template.Slices...)
		}
	}
	f.show(nodes, published)
	return nil
}

// actUnprompted does what the autoscaler would never ask for: it reuses idle nodes, and places the
// plan's unprompted orders. It returns the nodes that are needed by pods which the autoscaler does not see there.
func (f *feed) actUnprompted(ctx context.Context, snapshot *simulator.Snapshot) (map[string]bool, error) {
	if atRest(snapshot) {
		return nil, nil
	}
	plan, err := f.plan(ctx, snapshot)
	if err != nil {
		return nil, err
	}
	if len(plan.Reuses)+len(plan.Unprompted) == 0 {
		f.wanted = wishesOf(plan)
	}
	awaitingLabels := lo.Filter(plan.Placed, func(p simulator.Placement, _ int) bool { return p.AwaitsLabels })
	receiving := lo.SliceToMap(slices.Concat(plan.Displaced, awaitingLabels), func(p simulator.Placement) (string, bool) { return p.Node, true })
	reuses := lo.Filter(plan.Reuses, func(r simulator.Reuse, _ int) bool { return ours(snapshot, r.Order.Pool) })
	return receiving, errors.Join(cluster.Reassign(ctx, f.client, snapshot, reuses), cluster.Order(ctx, f.client, snapshot, plan.Unprompted, f.clock.Now()))
}

// atRest spares most loops a plan.
func atRest(snapshot *simulator.Snapshot) bool {
	return lo.NoneBy(lo.Values(snapshot.Classes), func(class *ccv1.ComputeClass) bool {
		return class.Spec.MinNodes > 0 || slices.ContainsFunc(class.Spec.Priorities, func(p ccv1.Priority) bool { return p.MinNodes > 0 })
	}) && lo.NoneBy(lo.Values(snapshot.Requests), func(r *ccv1.NodeRequest) bool {
		return r.Has(ccv1.ConditionMigrating)
	}) && lo.NoneBy(lo.Values(snapshot.Pods), func(pod *corev1.Pod) bool {
		return simulator.IsWaiting(pod) || snapshot.Doomed(pod.Spec.NodeName)
	})
}

// amend changes one kind until the next Refresh, so that sizes show what we just did.
func (f *feed) amend(order *ccv1.NodeRequestSpec, change func(*kind)) {
	f.wanted = nil
	kinds, id := maps.Clone(f.groups.Load().kinds), idOf(roleOrder, order)
	if current, ok := kinds[id]; ok {
		changed := *current
		change(&changed)
		kinds[id] = &changed
		f.groups.Store(groupsOf(kinds))
	}
}
