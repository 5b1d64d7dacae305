package controllers

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/simulator"
)

const (
	// movePoll is how often moved pods and disruption budgets are looked at. Neither causes a plan.
	movePoll = 5 * time.Second
	// budgetRetry is how soon a budget that has kept a move from starting is asked again.
	budgetRetry = time.Minute
	// movePatience is how long a move may evict nothing before it is given up, and then how long its node is left alone.
	movePatience = 30 * time.Minute
)

// mover is what migration keeps in memory. Losing it only has a question asked again sooner.
type mover struct {
	// resting is, by request, a refusal that is not worth testing yet.
	resting map[types.UID]pause
	// evicted are pods that the cache may still show as Ready.
	evicted map[types.UID]bool
}

type pause struct {
	simulator.Refusal
	until time.Time
}

func migrating(request *ccv1.NodeRequest) metav1.Condition {
	return lo.FromPtr(meta.FindStatusCondition(request.Status.Conditions, ccv1.ConditionMigrating))
}

func evicting(request *ccv1.NodeRequest) bool {
	return request.Has(ccv1.ConditionMigrating) && migrating(request).Reason == string(ccv1.ReasonEvicting)
}

// migrate takes each move a step further, and starts new ones. The condition is all that
// it changes until a move's places are ready: the plan then has the nodes bought.
// unsteered are the classes of which some node's taints may not have reached the scheduler.
func (d *decider) migrate(ctx context.Context, snapshot *simulator.Snapshot, plan *simulator.Plan, unsteered map[ccv1.LabelValue]bool) (wake time.Time, err error) {
	now := d.clock.Now()
	d.mover.resting = lo.OmitBy(d.mover.resting, func(_ types.UID, p pause) bool { return !now.Before(p.until) })
	ledgers := map[ccv1.LabelValue]*moveLedger{}
	moving := lo.Keyify(lo.Map(slices.Concat(plan.Moves, plan.Candidates), func(m simulator.Move, _ int) string { return string(m.Request.Spec.Class) }))
	for _, class := range snapshot.Classes {
		if lo.HasKey(moving, class.Name) || len(class.Status.Moved) > 0 {
			ledgers[ccv1.LabelValue(class.Name)] = &moveLedger{decider: d, snapshot: snapshot, class: class.DeepCopy()}
		}
	}
	d.forgetEvicted(snapshot)
	considered := map[string]bool{}
	for _, move := range plan.Moves {
		considered[move.Request.Name] = true
		err = cmp.Or(d.continueMove(ctx, ledgers[move.Request.Spec.Class], move, !unsteered[move.Request.Spec.Class]), err)
	}
	for _, ledger := range ledgers {
		err = cmp.Or(ledger.settle(ctx), err)
		if len(ledger.occupied()) > 0 {
			wake = now.Add(movePoll)
		}
	}
	for _, move := range plan.Candidates {
		considered[move.Request.Name] = true
		due, failure := d.considerMove(ctx, ledgers[move.Request.Spec.Class], move)
		wake, err = earliest(wake, due), cmp.Or(failure, err)
	}
	for _, request := range snapshot.Requests {
		if !considered[request.Name] && migrating(request).Type != "" && !request.Ending() {
			err = cmp.Or(d.setMigrating(ctx, request, nil, false), err)
		}
	}
	return wake, err
}

func (d *decider) forgetEvicted(snapshot *simulator.Snapshot) {
	if len(d.mover.evicted) > 0 {
		running := lo.SliceToMap(lo.Values(snapshot.Pods), func(pod *corev1.Pod) (types.UID, bool) { return pod.UID, pod.DeletionTimestamp == nil })
		maps.DeleteFunc(d.mover.evicted, func(uid types.UID, _ bool) bool { return !running[uid] })
	}
}

// considerMove starts a move, or says what blocks it and returns when that may end by itself.
func (d *decider) considerMove(ctx context.Context, ledger *moveLedger, move simulator.Move) (due time.Time, err error) {
	request := move.Request
	ripe := ripeAt(move, ledger.class, d.clock.Now())
	rest, resting := d.mover.resting[request.UID]
	refusal := cmp.Or(move.Refusal, ledger.noTurn())
	switch {
	case move.Refusal == nil && d.clock.Now().Before(ripe):
		refusal, due = &simulator.Refusal{Reason: ccv1.ReasonTooNew, Message: "the node is not moved before " + ripe.UTC().Format(time.RFC3339)}, ripe
	case move.Refusal == nil && resting:
		refusal, due = &rest.Refusal, rest.until
	case refusal == nil && ledger.started:
		// Each candidate was tried alone, so the next waits for a plan that has this one in it.
		return due, nil
	case refusal == nil:
		if refusal, err = d.askBudgets(ctx, move, budgetRetry); err != nil {
			return due, err
		}
		due = d.mover.resting[request.UID].until
	}
	if refusal != nil {
		return due, d.setMigrating(ctx, request, refusal, false)
	}
	ledger.started = true
	return due, d.setMigrating(ctx, request, &simulator.Refusal{Reason: ccv1.ReasonReplacing, Message: "waiting for better nodes to be ready"}, true)
}

// ripeAt is when a move may start: once the cards have been idle, or the node has served, for long enough.
func ripeAt(move simulator.Move, class *ccv1.ComputeClass, now time.Time) time.Time {
	if !move.Vacate {
		return move.Request.ReadyAt().Add(lo.FromPtr(class.Spec.ActiveMigration).Delay())
	}
	// The time must be on record before the move begins, and saving it brings us back.
	since := lo.FromPtrOr(move.Request.Status.CardsIdleSince, metav1.NewTime(now.Add(time.Second)))
	return since.Add(class.Spec.ScaleDown.Delay())
}

// askBudgets tries each eviction as a dry run, so that no node is bought for pods that may not leave.
func (d *decider) askBudgets(ctx context.Context, move simulator.Move, rest time.Duration) (*simulator.Refusal, error) {
	for _, pod := range move.Pods {
		err := d.evict(ctx, pod, client.DryRunAll)
		if refusal := evictionRefusal(pod, err); refusal != nil {
			d.mover.resting[move.Request.UID] = pause{*refusal, d.clock.Now().Add(rest)}
			return refusal, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// evictionRefusal also covers a pod under two budgets, and a webhook's no.
func evictionRefusal(pod *corev1.Pod, err error) *simulator.Refusal {
	if !apierrors.IsTooManyRequests(err) && !apierrors.IsInternalError(err) && !apierrors.IsForbidden(err) {
		return nil
	}
	// The cause names the budget.
	cause, _ := apierrors.StatusCause(err, policyv1.DisruptionBudgetCause)
	return &simulator.Refusal{Reason: ccv1.ReasonDisruptionBudget, Message: fmt.Sprintf("pod %s/%s may not be evicted: %s", pod.Namespace, pod.Name, cmp.Or(cause.Message, err.Error()))}
}

func (d *decider) continueMove(ctx context.Context, ledger *moveLedger, move simulator.Move, steered bool) error {
	request := move.Request
	switch {
	case move.Refusal != nil:
		return d.setMigrating(ctx, request, move.Refusal, false)
	case !move.Ready:
		return nil
	case !evicting(request):
		refusal, err := d.askBudgets(ctx, move, movePatience)
		if err != nil {
			return err
		}
		return d.setMigrating(ctx, request, cmp.Or(refusal, &simulator.Refusal{Reason: ccv1.ReasonEvicting, Message: "the better nodes are ready"}), refusal == nil)
	case !steered:
		return nil
	case move.Empty:
		if err := cluster.Release(ctx, d.client, request); err != nil {
			return err
		}
		d.metrics.Migrated(request)
		d.event(request, corev1.EventTypeNormal, ccv1.ConditionMigrating, "Migrate", "its pods have moved")
		return nil
	}
	return d.evictNext(ctx, ledger, move)
}

// evictNext evicts one pod of each workload that is whole. All of a workload's replicas may be on this node.
func (d *decider) evictNext(ctx context.Context, ledger *moveLedger, move simulator.Move) error {
	request := move.Request
	if err := ledger.record(ctx, move); err != nil {
		return err
	}
	var evicted *corev1.Pod
	var obstacle *simulator.Refusal
	for _, pod := range lo.Reject(move.Pods, func(pod *corev1.Pod, _ int) bool { return d.mover.evicted[pod.UID] }) {
		refusal, err := ledger.tryEvict(ctx, pod)
		if err != nil {
			return err
		}
		evicted, obstacle = lo.Ternary(refusal == nil, pod, evicted), cmp.Or(obstacle, refusal)
	}
	obstacle = cmp.Or(obstacle, &simulator.Refusal{Reason: ccv1.ReasonWaitingForPods, Message: "waiting for the evicted pods to end"})
	if evicted != nil {
		// The condition's time is that of the last progress.
		changed := request.DeepCopy()
		meta.RemoveStatusCondition(&changed.Status.Conditions, ccv1.ConditionMigrating)
		d.setCondition(&changed.Status.Conditions, changed, ccv1.ConditionMigrating, metav1.ConditionTrue, ccv1.ReasonEvicting, fmt.Sprintf("evicted pod %s/%s", evicted.Namespace, evicted.Name))
		return d.patchStatus(ctx, request, changed)
	}
	if d.clock.Since(migrating(request).LastTransitionTime.Time) >= movePatience {
		d.mover.resting[request.UID] = pause{*obstacle, d.clock.Now().Add(movePatience)}
		return d.setMigrating(ctx, request, obstacle, false)
	}
	return d.setMigrating(ctx, request, &simulator.Refusal{Reason: ccv1.ReasonEvicting, Message: obstacle.Message}, true)
}

// setMigrating removes the condition if there is nothing to say. Its time starts again with each stage.
func (d *decider) setMigrating(ctx context.Context, request *ccv1.NodeRequest, news *simulator.Refusal, moving bool) error {
	changed := request.DeepCopy()
	if news == nil || moving && string(news.Reason) != migrating(request).Reason {
		meta.RemoveStatusCondition(&changed.Status.Conditions, ccv1.ConditionMigrating)
	}
	if news != nil {
		d.setCondition(&changed.Status.Conditions, changed, ccv1.ConditionMigrating, lo.Ternary(moving, metav1.ConditionTrue, metav1.ConditionFalse), news.Reason, news.Message)
	}
	return d.patchStatus(ctx, request, changed)
}
