package provision

import (
	"context"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/allowance"
	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/guard"
	"github.com/computeclass/computeclass/simulator/internal/clock"
	"github.com/computeclass/computeclass/simulator/offering"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
	"github.com/computeclass/computeclass/simulator/state"
)

// Scope is some classes that are planned together. No other class's plan may depend on theirs.
type Scope struct {
	Partitions []*state.Partition
	// Others are those whose nodes and pods the plan must see, and leaves as they are.
	Others []*state.Partition
	// Pools are all that the classes have nodes of, or could buy from.
	Pools []string
}

// Input is what a plan is made from.
type Input struct {
	Resolver *demand.Resolver
	Scope    Scope
	Options  Options
	// Held has the pods that a ResourceQuota or their namespace's limit holds up.
	Held map[*corev1.Pod]*reason.Refusal
	// Allowances may be nil.
	Allowances *allowance.Book
}

// Result is the plan of one scope.
type Result struct {
	Plan
	// Urgency is, for each order, the lowest priority of the pods for which it or an earlier one was made.
	Urgency []int64
	// Awaiting are the namespaces that have pods on nodes which are not ready.
	Awaiting sets.Set[string]
	// Clock tells for how long the plan holds.
	Clock *clock.Clock
}

// problem is what all the rounds of one plan share.
type problem struct {
	Input
	cluster *state.Cluster
	clock   *clock.Clock
	// waiting are in order, and groups has them all unless some are nominated.
	waiting []*podinfo.Pod
	groups  []*demand.Group
	// members are those of them that are planned with their gangs.
	members      sets.Set[*corev1.Pod]
	waitingGangs []*state.Gang
}

// lessons are what earlier rounds have found out.
type lessons struct {
	// missed are the misses that the cluster shows, and that are not on record yet.
	missed map[guard.Key]newMiss
	// plain are the spreads, by ID, that are left to the scheduler's own rule: no vacant domain counts.
	plain sets.Set[string]
	// excluded has the domains that are not to be opened.
	excluded sim.Forecast
	// reusable names, by pool, the nodes that may be given another purpose. Those that are yielding only keep spare room, and are for real pods alone.
	reusable map[string][]string
	yielding sets.Set[string]
	// crowded are the pods that free room is to be gathered for.
	crowded []*corev1.Pod
}

func newProblem(in Input) *problem {
	p := &problem{Input: in, cluster: in.Resolver.Cluster(), clock: clock.At(in.Options.Now)}
	for _, partition := range in.Scope.Partitions {
		p.waiting = append(p.waiting, partition.Waiting()...)
	}
	if len(in.Scope.Partitions) > 1 {
		slices.SortFunc(p.waiting, podinfo.CompareInfos)
	}
	p.addGangs()
	for _, name := range in.Scope.Pools {
		if pool := p.cluster.Pools[name]; pool != nil {
			for _, cooldown := range pool.Status.Cooldowns() {
				p.clock.Watch(cooldown.Until.Time)
			}
		}
	}
	return p
}

// Solve packs the waiting pods onto existing nodes, then nodes on their way, then idle or new ones by priority.
// A pod that cannot be planned is unplaced, with a reason. If the context ends, the result is of no use.
func Solve(ctx context.Context, in Input) *Result {
	p := newProblem(in)
	r := p.bestSpread(ctx, lessons{})
	if missed := r.findMisses(); len(missed) > 0 {
		r = p.bestSpread(ctx, lessons{missed: missed})
	}
	if known := r.withReusable(); len(known.reusable) > 0 {
		r = p.settle(ctx, known)
	}
	return p.defragmented(ctx, r).finish(ctx)
}

// classes returns those of the scope that exist, by name.
func (p *problem) classes() []*ccv1.ComputeClass {
	return lo.FilterMap(p.Scope.Partitions, func(partition *state.Partition, _ int) (*ccv1.ComputeClass, bool) {
		class := p.cluster.Classes[partition.Class]
		return class, class != nil
	})
}

func (p *problem) ladder(class string) []offering.Rung { return p.cluster.Catalog().Ladder(class) }
