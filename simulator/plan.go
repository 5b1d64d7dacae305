package simulator

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// Options are what a plan depends on besides the snapshot.
type Options struct {
	// Now decides which cooldowns still hold.
	Now time.Time
	// Unavailable names pools to treat as sold out.
	Unavailable []string
}

// Plan says what to buy, where the waiting pods go, and why some go nowhere.
// DaemonSets' pods are not among the waiting.
type Plan struct {
	// Orders are the nodes to buy, in the order in which they were filled.
	Orders []*ccv1.NodeRequestSpec
	// Unprompted are those of them for which no pod waits: for minNodes, or for displaced pods.
	Unprompted []*ccv1.NodeRequestSpec
	Reuses     []Reuse
	Placed     []Placement
	Unplaced   []Unplaced
	// Displaced are the places of running pods whose nodes are interrupted, gone or moving.
	Displaced []Placement
	// Moves have begun. Candidates could, the most urgent first, and were each tried alone.
	Moves, Candidates []Move
	// Trespassers are pods that will never start, and hold room that the plan gives to others.
	Trespassers []*corev1.Pod
	// Ranks says, by ready request, how many better tiers of its class have ready nodes.
	Ranks map[string]int
	// Idle are the ready requests whose nodes run no workload, await none, and are
	// not kept by a minNodes.
	Idle []*ccv1.NodeRequest
}

// Stage is how real a node is.
type Stage string

// The stages, in the order in which pods are packed.
const (
	StageExisting Stage = "Existing"
	StageStarting Stage = "Starting"
	StageNew      Stage = "New"
)

// Placement is a pod that has room.
type Placement struct {
	Pod   *corev1.Pod
	Stage Stage
	// Node is the node's name or, before it has registered, its request's. For a
	// new node it is made up.
	Node string
	// Order is what the node was or will be ordered as; nil for nodes that are not ours.
	Order *ccv1.NodeRequestSpec
}

// Unplaced is a pod that has no room, and for which none can be bought.
type Unplaced struct {
	Pod *corev1.Pod
	// Refusal is the headline: that of the attempt which came closest.
	Refusal
	// Attempts has an entry for each priority and pool. It is empty if the pod was
	// stopped before its class's priorities mattered.
	Attempts []Attempt
}

// Attempt is what stopped a pod at one priority.
type Attempt struct {
	Class    string `json:"class"`
	Priority string `json:"priority"`
	// Pool is empty if the priority has none.
	Pool string `json:"pool,omitempty"`
	Refusal
}

// NewPlan packs the waiting pods onto existing nodes, then nodes on their way, then
// idle or new ones by priority. The same snapshot always gives the same plan. It fails only
// if the context ends: a pod that cannot be planned is unplaced, with a reason.
func NewPlan(ctx context.Context, snapshot *Snapshot, options Options) (*Plan, error) {
	run := func(modest map[string]bool, spare map[string][]string) *planner {
		learnt := foresight{}
		for {
			p := newPlanner(ctx, snapshot, options)
			p.modest, p.spare, p.topology.foresight = modest, spare, learnt
			known := len(p.nodes)
			p.run()
			if !p.foresee(p.nodes[:known]) {
				return p
			}
		}
	}
	p := run(nil, nil)
	if stranded := p.stranded(); len(stranded) > 0 {
		if second := run(stranded, nil); len(second.plan.Placed) > len(p.plan.Placed) {
			p = second
		}
	}
	if spare := p.spares(); len(spare) > 0 {
		p = run(p.modest, spare)
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	return &p.plan, nil
}
