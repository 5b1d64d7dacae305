package reason

import (
	"fmt"
	"time"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/units"
)

// Underused is a node at or under its class's threshold. It leaves out the use itself, which changes with every pod.
type Underused struct {
	Threshold int32
}

func (c Underused) explain() (ccv1.Reason, string) {
	return ccv1.ReasonUnderused, fmt.Sprintf("no more than %d%% of it is used", c.Threshold)
}

// CardsIdle is a node that only pods without devices keep.
type CardsIdle struct{}

func (CardsIdle) explain() (ccv1.Reason, string) {
	return ccv1.ReasonCardsIdle, "its pods use none of its cards"
}

// LowerPriority is a node of a class that has better priorities.
type LowerPriority struct{}

func (LowerPriority) explain() (ccv1.Reason, string) {
	return ccv1.ReasonOnLowerPriority, "its class has a better priority"
}

// Outdated is a node that an upgrade of its group waits for.
type Outdated struct{ Pool string }

func (c Outdated) explain() (ccv1.Reason, string) {
	return ccv1.ReasonDrifted, fmt.Sprintf("the cloud is upgrading the group of pool %s, and waits for the node to go", c.Pool)
}

// Drifted is a node whose pool now gives others.
type Drifted struct {
	Pool, Field string
}

func (c Drifted) explain() (ccv1.Reason, string) {
	return ccv1.ReasonDrifted, fmt.Sprintf("pool %s has changed its %s since the node was ordered", c.Pool, c.Field)
}

// Expired is a node past its class's expireAfter.
type Expired struct {
	After time.Duration
}

func (c Expired) explain() (ccv1.Reason, string) {
	return ccv1.ReasonExpired, fmt.Sprintf("it is older than its class's expireAfter of %s", c.After)
}

// CardsFailed is a node that publishes fewer sound cards than it was bought with.
type CardsFailed struct {
	Working, Expected int
}

func (c CardsFailed) explain() (ccv1.Reason, string) {
	return ccv1.ReasonCardLost, fmt.Sprintf("%d of its %s can be used", c.Working, units.Count(c.Expected, "card"))
}

// NotDue is a move whose cause has not lasted long enough.
type NotDue struct {
	// Until is zero while the cause is not on record.
	Until time.Time
	After time.Duration
}

func (c NotDue) explain() (ccv1.Reason, string) {
	if c.Until.IsZero() {
		return ccv1.ReasonTooNew, fmt.Sprintf("the node is moved once that has lasted for %s", c.After)
	}
	return ccv1.ReasonTooNew, "the node is not moved before " + c.Until.UTC().Format(time.RFC3339)
}

// Settling is a pod that has been moved lately.
type Settling struct {
	Pod   string
	Until time.Time
}

func (c Settling) explain() (ccv1.Reason, string) {
	return ccv1.ReasonTooNew, fmt.Sprintf("pod %s has been moved lately, and stays until %s", c.Pod, c.Until.UTC().Format(time.RFC3339))
}

// Stalled is a workload that has not recovered from an earlier move.
type Stalled struct {
	Workload ccv1.MovedWorkload
}

func (c Stalled) explain() (ccv1.Reason, string) {
	w := c.Workload
	return ccv1.ReasonWaitingForPods, fmt.Sprintf("%s %s/%s has not had %s Ready since an earlier move", w.Kind, w.Namespace, w.Name, units.Count(int(w.Ready), "pod"))
}

// BudgetSpent is a class's budget that allows no more disruptions.
type BudgetSpent struct {
	Class  string
	Reason ccv1.DisruptionReason
	// Index is nil for the default budget.
	Index *int
	Nodes int
}

func (c BudgetSpent) explain() (ccv1.Reason, string) {
	which := "the default budget"
	if c.Index != nil {
		which = fmt.Sprintf("disruption.budgets[%d]", *c.Index)
	}
	if c.Nodes == 0 {
		return ccv1.ReasonWaitingForTurn, fmt.Sprintf("%s of class %s allows no %s now", which, c.Class, c.Reason)
	}
	return ccv1.ReasonWaitingForTurn, fmt.Sprintf("%s of class %s allows %s at a time", which, c.Class, units.Count(c.Nodes, "node"))
}

// Superseded is a node that a rollout of its group is to replace.
type Superseded struct{}

func (Superseded) explain() (ccv1.Reason, string) {
	return ccv1.ReasonWaitingForTurn, "a rollout of its group is to replace it, and would launch a machine of its own besides ours"
}

// OthersFirst is a node that a plan has not come to.
type OthersFirst struct{}

func (OthersFirst) explain() (ccv1.Reason, string) {
	return ccv1.ReasonWaitingForTurn, "other nodes go first"
}

// PodBudget is a pod whose eviction the API server would refuse. It does so too if an Other budget selects the pod.
type PodBudget struct {
	Pod, Budget, Other string
}

func (c PodBudget) explain() (ccv1.Reason, string) {
	if c.Other != "" {
		return ccv1.ReasonDisruptionBudget, fmt.Sprintf("pod %s may not be evicted: both PodDisruptionBudgets %s and %s select it", c.Pod, c.Budget, c.Other)
	}
	return ccv1.ReasonDisruptionBudget, fmt.Sprintf("pod %s may not be evicted: PodDisruptionBudget %s allows no disruption", c.Pod, c.Budget)
}

// BackedOff is a node that is left alone after a refusal.
type BackedOff struct {
	Backoff *ccv1.MigrationBackoff
}

func (c BackedOff) explain() (ccv1.Reason, string) { return c.Backoff.Reason, c.Backoff.Message }

// NoRoomElsewhere is a pod that keeps a node from being consolidated.
type NoRoomElsewhere struct {
	Pod string
}

func (c NoRoomElsewhere) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoSaving, fmt.Sprintf("pod %s fits in no free room at its priority or a better one, and no cheaper node would do", c.Pod)
}

// NoSaving is a replacement that costs about as much as the nodes that it replaces.
type NoSaving struct{}

func (NoSaving) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoSaving, "its pods' new places would not cost less"
}

// NoReplacement is a pod that keeps a node from being renewed or repaired.
type NoReplacement struct {
	Pod   string
	Cause Cause
}

func (c NoReplacement) explain() (ccv1.Reason, string) {
	return surround(fmt.Sprintf("pod %s has no other place: ", c.Pod), c.Cause, "")
}

func (c NoReplacement) inner() []Cause { return []Cause{c.Cause} }

// RoomWanted is a node whose free room the plan gives to other pods, or keeps as spare.
type RoomWanted struct{}

func (RoomWanted) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNodeBusy, "its free room is needed for other pods"
}

// RoomLost is a reservation whose victims no longer make enough room.
type RoomLost struct {
	Pod string
}

func (c RoomLost) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNodeBusy, fmt.Sprintf("pod %s no longer fits in the room that was being made for it", c.Pod)
}

// GivesWay is spare room that is not kept while real pods wait for its share of the limits.
type GivesWay struct {
	Class string
}

func (c GivesWay) explain() (ccv1.Reason, string) {
	return ccv1.ReasonLimitReached, fmt.Sprintf("pods wait for the limits of class %s, and spare room gives way to them", c.Class)
}

// SpareWithoutTenant is an offering whose nodes serve one namespace.
type SpareWithoutTenant struct{}

func (SpareWithoutTenant) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNamespaceConflict, "its nodes serve one namespace, and the spare room names none"
}

// NotServing is a node on which we evict nothing.
type NotServing struct{}

func (NotServing) explain() (ccv1.Reason, string) {
	return ccv1.ReasonCannotPreempt, "the node is cordoned, going or not ours"
}

// GangPreemptor is a pod whose own room would be of no use without the others'.
type GangPreemptor struct{}

func (GangPreemptor) explain() (ccv1.Reason, string) {
	return ccv1.ReasonCannotPreempt, "pods are evicted for a gang only if all of its minimum then has places"
}

// TooFewVictims is a node that would not take a pod even without all those that it may preempt.
type TooFewVictims struct{}

func (TooFewVictims) explain() (ccv1.Reason, string) {
	return ccv1.ReasonCannotPreempt, "evicting all that may be evicted there would not make room"
}
