package reason

import (
	"time"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

var moveWordings = []wording{
	{DoNotDisrupt{}, "NotEvictable", "the node has the annotation karpenter.sh/do-not-disrupt"},
	{pinned(PinGang), "NotEvictable", "pod red/app is a member of a gang" + optIn},
	{Underused{50}, "Underused", "no more than 50% of it is used"},
	{CardsIdle{}, "CardsIdle", "its pods use none of its cards"},
	{LowerPriority{}, "OnLowerPriority", "its class has a better priority"},
	{Outdated{"p"}, "Drifted", "the cloud is upgrading the group of pool p, and waits for the node to go"},
	{Drifted{"p", "zones"}, "Drifted", "pool p has changed its zones since the node was ordered"},
	{Expired{time.Hour}, "Expired", "it is older than its class's expireAfter of 1h0m0s"},
	{CardsFailed{7, 8}, "CardLost", "7 of its 8 cards can be used"},
	{NotDue{After: time.Minute}, "TooNew", "the node is moved once that has lasted for 1m0s"},
	{NotDue{Until: noon.Time}, "TooNew", "the node is not moved before 2026-01-01T12:00:00Z"},
	{Settling{"red/app", noon.Time}, "TooNew", "pod red/app has been moved lately, and stays until 2026-01-01T12:00:00Z"},
	{
		Stalled{ccv1.MovedWorkload{Kind: "ReplicaSet", Namespace: "red", Name: "app", Ready: 2}},
		"WaitingForPods", "ReplicaSet red/app has not had 2 pods Ready since an earlier move",
	},
	{BudgetSpent{Class: "gpu", Nodes: 1}, "WaitingForTurn", "the default budget of class gpu allows 1 node at a time"},
	{BudgetSpent{Class: "gpu", Reason: ccv1.DisruptionDrift, Index: new(2)}, "WaitingForTurn", "disruption.budgets[2] of class gpu allows no Drift now"},
	{Superseded{}, "WaitingForTurn", "a rollout of its group is to replace it, and would launch a machine of its own besides ours"},
	{OthersFirst{}, "WaitingForTurn", "other nodes go first"},
	{PodBudget{Pod: "red/app", Budget: "a"}, "DisruptionBudget", "pod red/app may not be evicted: PodDisruptionBudget a allows no disruption"},
	{PodBudget{"red/app", "a", "b"}, "DisruptionBudget", "pod red/app may not be evicted: both PodDisruptionBudgets a and b select it"},
	{BackedOff{&ccv1.MigrationBackoff{Reason: "Paused", Message: "as it was said"}}, "Paused", "as it was said"},
	{NoRoomElsewhere{"red/app"}, "NoSaving", "pod red/app fits in no free room at its priority or a better one, and no cheaper node would do"},
	{NoSaving{}, "NoSaving", "its pods' new places would not cost less"},
	{NoReplacement{"red/app", notReady}, "NodeNotReady", "pod red/app has no other place: it is not Ready"},
	{RoomWanted{}, "NodeBusy", "its free room is needed for other pods"},
	{RoomLost{"red/app"}, "NodeBusy", "pod red/app no longer fits in the room that was being made for it"},
	{GivesWay{"gpu"}, "LimitReached", "pods wait for the limits of class gpu, and spare room gives way to them"},
	{SpareWithoutTenant{}, "NamespaceConflict", "its nodes serve one namespace, and the spare room names none"},
	{NotServing{}, "CannotPreempt", "the node is cordoned, going or not ours"},
	{GangPreemptor{}, "CannotPreempt", "pods are evicted for a gang only if all of its minimum then has places"},
	{TooFewVictims{}, "CannotPreempt", "evicting all that may be evicted there would not make room"},
}
