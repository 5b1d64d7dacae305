package simulator

import (
	"context"
	"slices"
	"sync"

	"github.com/samber/lo"

	"github.com/computeclass/computeclass/simulator/allowance"
	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/provision"
	"github.com/computeclass/computeclass/simulator/state"
)

// Planner plans a cluster again and again, and does again only what a change or the time bears on.
// Its plans are those that NewPlan would make.
type Planner struct {
	cluster *state.Cluster
	ties    map[*state.Partition]*ties
	holds   holds
	// kept are the last plan's results, by the first class of their scope.
	kept map[string]*kept
}

// kept is a scope's result, and what that was made from.
type kept struct {
	*provision.Result
	basis basis
}

type basis struct {
	classes, unavailable []string
	// version is that of the last change which bore on the scope.
	version uint64
	// coupled is part of it since the change that ends a coupling may touch none of the scope's classes.
	coupled bool
}

func (b basis) equal(other basis) bool {
	return b.version == other.version && b.coupled == other.coupled && slices.Equal(b.classes, other.classes) && slices.Equal(b.unavailable, other.unavailable)
}

// NewPlanner returns one that has planned nothing yet. The cluster may be changed between plans.
func NewPlanner(cluster *state.Cluster) *Planner { return &Planner{cluster: cluster} }

// Plan fails only if the context ends. The plan's lists and maps are the caller's, but not what is in them.
func (p *Planner) Plan(ctx context.Context, options Options) (*Plan, error) {
	p.cluster.Refresh()
	resolver := sync.OnceValue(func() *demand.Resolver { return demand.NewResolver(p.cluster) })
	allowances := allowance.Open(p.cluster, resolver, options.Now)
	rejudged := p.holds.refresh(p.cluster, allowances, options.Now)
	previous := p.kept
	// Nothing is kept of a plan that fails, since the holds have moved on.
	p.kept = nil
	next := map[string]*kept{}
	var results []*provision.Result
	for _, s := range p.scopes() {
		b := p.basisOf(s, options)
		k := previous[b.classes[0]]
		if k == nil || !k.basis.equal(b) || !k.Clock.HoldsAt(options.Now) || rejudged.HasAny(b.classes...) {
			in := provision.Input{Resolver: resolver(), Scope: s.Scope, Options: options, Held: p.holds.over, Allowances: allowances}
			k = &kept{basis: b, Result: provision.Solve(ctx, in)}
			p.cluster.Solver().Settle()
		}
		if err := ctx.Err(); err != nil {
			return nil, err
		}
		next[b.classes[0]] = k
		results = append(results, k.Result)
	}
	p.kept = next
	plan := merge(append(results, p.holds.result(p.cluster, allowances, options.Now)))
	plan.WithinLimit = allowances.Passed
	if len(plan.Placed)+len(plan.Unplaced)+len(plan.Candidates)+len(plan.SpareOn) == 0 {
		p.cluster.Solver().Forget()
	}
	return plan, ctx.Err()
}

func (p *Planner) basisOf(s scope, options Options) basis {
	versions := &p.cluster.Versions
	b := basis{version: versions.Settings, coupled: s.coupled}
	for _, partition := range s.Partitions {
		b.classes = append(b.classes, partition.Class)
		b.version = max(b.version, partition.Version)
	}
	if s.coupled {
		b.version = versions.Any
	}
	b.unavailable = lo.Filter(s.Pools, func(pool string, _ int) bool { return slices.Contains(options.Unavailable, pool) })
	return b
}
