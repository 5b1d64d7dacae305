package provision

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/guard"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/sim"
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
	// Unprompted are those of them that cluster-autoscaler would not ask for: for minNodes, for
	// displaced pods, and for pods whose place rests on something that its simulation lacks.
	Unprompted []*ccv1.NodeRequestSpec
	Reuses     []Reuse
	Placed     []Placement
	Unplaced   []Unplaced
	// WithinLimit are the pods whose gate computeclass.dev/limit is to be lifted.
	WithinLimit []*corev1.Pod
	// Displaced are the places of running pods whose nodes are interrupted, gone or moving.
	Displaced []Placement
	// Moves have begun. Candidates could, each class's most urgent first. Any one of them can begin without the others.
	Moves, Candidates []Move
	// Reservations make room for pods by evicting others.
	Reservations []*Reservation
	// Spare is, by class, what its status should say of its spare room.
	Spare map[string][]ccv1.SpareStatus
	// SpareOn says, by node, for how many pods it keeps spare room.
	SpareOn map[string]int
	// SparePlaces are where those pods would go.
	SparePlaces []Placement
	// Trespassers are pods that will never start, and hold room that the plan gives to others.
	Trespassers []*corev1.Pod
	// Ranks says, by ready request, how many better tiers of its class have ready nodes.
	Ranks map[string]int
	// Fill says, by ready request, how soon the scheduler should fill its node.
	Fill map[string]Fill
	// Tenants says, by request, what its status should have. It lacks those that need have none.
	Tenants map[string][]ccv1.Tenant
	// Idle are the ready requests whose nodes run no workload, await none, and are
	// not kept by a minNodes.
	Idle []*ccv1.NodeRequest
	// Unwanted are the requests whose nodes have not joined yet, and are no longer needed.
	Unwanted []*ccv1.NodeRequest
	// Unusable says, by ready request, why its node does not count toward minNodes.
	Unusable map[string]*reason.Refusal
	// CardsIdle names the ready requests whose nodes are kept only by pods that ask for no device.
	CardsIdle map[string]bool
	// Underused and Faulty name those that are at or under their class's threshold, and those that need repair.
	Underused, Faulty map[string]bool
	Guard             Guard
	Gangs             Gangs
	// Expires is when the plan may change though the snapshot does not. It may be zero.
	Expires time.Time
}

// Guard is what a plan has found out about earlier purchases.
type Guard struct {
	// Misses and Refusals are, by class, what its status should have.
	Misses   map[string][]ccv1.Miss
	Refusals map[string][]ccv1.SchedulerRefusal
	// Outcomes are to be added to requests' status, after the misses.
	Outcomes []Outcome
	// Fits are the pods that the scheduler should be about to bind.
	Fits []guard.Fit
}

// Outcome is what has become of the demands that a node was ordered for.
type Outcome struct {
	Request        *ccv1.NodeRequest
	Served, Missed []ccv1.Shape
}

// Placement is a pod that has room.
type Placement struct {
	Pod   *corev1.Pod
	Stage sim.Stage
	// Node is the node's name or, before it has registered, its request's. For a
	// new node it is made up.
	Node string
	// Order is what the node was or will be ordered as; nil for nodes that are not ours.
	Order *ccv1.NodeRequestSpec
	// Devices are what its own claims are expected to get, claim by claim.
	Devices []resourcev1.AllocationResult
	// AwaitsLabels is true if the node is ready, but has yet to get a label that the pod needs. The stage is then Starting.
	AwaitsLabels bool
	// AwaitsRoom is true if the room is that of pods which are ending, or the node is closed while some are evicted.
	AwaitsRoom bool
	// AwaitsOpening is true if the node is ready, but has yet to publish the devices for the pod's namespace.
	AwaitsOpening bool
}

// Reason says what the pod waits for.
func (p *Placement) Reason() ccv1.Reason {
	if p.AwaitsRoom {
		return ccv1.ReasonMakingRoom
	}
	if p.AwaitsOpening {
		return ccv1.ReasonOpeningNode
	}
	return p.Stage.Reason()
}

// Unplaced is a pod that has no room, and for which none can be bought.
type Unplaced struct {
	Pod *corev1.Pod
	// Refusal is the headline: that of the attempt which came closest.
	reason.Refusal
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
	reason.Refusal
}

// Move takes the pods of one node elsewhere.
type Move struct {
	Request *ccv1.NodeRequest
	Reason  ccv1.DisruptionReason
	// Cause says what it is about the node that calls for the move.
	Cause *reason.Refusal
	// Refusal is nil if every pod may go, and has a place.
	Refusal *reason.Refusal
	// Wait is what keeps a candidate that could be made from beginning now, or nil.
	Wait *reason.Refusal
	// Pods are those left to evict. Empty is true once they have all ended, too.
	Pods  []*corev1.Pod
	Empty bool
	// Ready is true if all their places are on nodes that are ready.
	Ready bool
	// Next are those of the pods that the scheduler is being steered to a place for.
	Next []*corev1.Pod
	// Vacate is true if the node goes because its cards are idle.
	Vacate bool

	// Group is as in the request's status.move. The first move of a group has its Orders and its Saving.
	Group string
	// Orders are the nodes that a candidate would buy.
	Orders []*ccv1.NodeRequestSpec
	// Saving is by how many millionths the hourly bill falls, which may be negative. It is nil if a price is not known.
	Saving *int64
	// ByAutoscaler is true of a candidate that is for cluster-autoscaler to make.
	ByAutoscaler bool
}

// Steered reports whether the move's pods are sent to their places one node at a time. Tiers do that for a migration.
func (m *Move) Steered() bool { return m.Reason != ccv1.DisruptionMigration }

// Reservation evicts some of a node's pods, and holds the room for others.
type Reservation struct {
	Request *ccv1.NodeRequest
	Reason  ccv1.DisruptionReason
	// Pods are those that still wait for the room, and Victims those that still have it.
	Pods, Victims []*corev1.Pod
	// Next are, unless they are preempted, the victims that the scheduler is being steered to a place for.
	Next []*corev1.Pod
	// Along are the other members of preempted victims' gangs, which go with them.
	Along []*corev1.Pod
	// Begun is true if it is on record.
	Begun bool
	// Refusal is why one that has begun cannot go on, or nil.
	Refusal *reason.Refusal
}

// Fill is how soon a node should be filled.
type Fill struct {
	// Level is the value of its label fill-order. At ccv1.FillLevels it has none.
	Level int
	// Taints is how many fill-later taints it has.
	Taints int
}

// Reuse gives an idle node another purpose, in place of buying one.
type Reuse struct {
	Request *ccv1.NodeRequest
	Order   *ccv1.NodeRequestSpec
}
