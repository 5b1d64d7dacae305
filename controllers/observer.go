package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/backend/fleet"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/internal/units"
	"github.com/computeclass/computeclass/simulator"
)

// No one waits for an observer, so it looks at intervals.
const planInterval, surveyInterval = 10 * time.Second, 30 * time.Second

// observer stands in for the decider under ObserveOnly. It plans, and says what the plan is.
type observer struct {
	decider
	// logged is the last plan's nodes, by class, priority and pool.
	logged map[string]int
}

func (o *observer) register(mgr ctrl.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		wait.UntilWithContext(ctx, func(ctx context.Context) {
			if err := o.report(ctx); err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot plan")
			}
		}, planInterval)
		return nil
	}))
}

func (o *observer) report(ctx context.Context) error {
	snapshot, err := cluster.Snapshot(ctx, o.client, o.kinds)
	if err != nil {
		return err
	}
	snapshot.Live = true
	o.admit(snapshot)
	now := o.clock.Now()
	plan, err := simulator.NewPlan(ctx, snapshot, simulator.Options{Now: now})
	if err != nil {
		return err
	}
	o.metrics.Planned(snapshot, plan, now)
	// No node comes, so to its pods each one that would is the reason why they wait.
	news := &simulator.Plan{Unplaced: plan.Unplaced}
	for _, placed := range plan.Placed {
		if order := placed.Order; placed.Stage == simulator.StageNew {
			news.Unplaced = append(news.Unplaced, simulator.Unplaced{Pod: placed.Pod, Refusal: simulator.Refusal{Reason: ccv1.ReasonObserveOnly, Message: fmt.Sprintf(
				"a node of priority %s would be ordered from pool %s, but the controller only observes", order.Priority, order.Pool)}})
		}
	}
	o.tell(news, now)
	orders := lo.CountValuesBy(plan.Orders, func(order *ccv1.NodeRequestSpec) string {
		return fmt.Sprintf("%s/%s/%s", order.Class, order.Priority, order.Pool)
	})
	if !maps.Equal(orders, o.logged) {
		log.FromContext(ctx).Info("Would order "+units.Count(len(plan.Orders), "node"), "byClassPriorityAndPool", orders)
	}
	o.logged = orders
	return nil
}

// admit leaves the waiting pods that a decider would see, as the webhook would have left them.
func (o *observer) admit(snapshot *simulator.Snapshot) {
	admitting := snapshot.Admission()
	admitting.GKESelector = o.GKESelector
	for name, pod := range snapshot.Pods {
		if !simulator.IsWaiting(pod) {
			continue
		}
		if simulator.Unschedulable(pod) {
			admitted := pod.DeepCopy()
			_, err := admission.Mutate(admitted, snapshot.Namespace(pod.Namespace), admitting)
			if err == nil && len(admission.Classes(admitted)) > 0 {
				snapshot.Pods[name] = admitted
				continue
			}
		}
		delete(snapshot.Pods, name)
	}
}

// poolObserver stands in for the pool and fleet reconcilers under ObserveOnly. It writes only the pool's status.
type poolObserver struct {
	*env
	keeper *fleet.Keeper
}

func (r poolObserver) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("pool").
		WithOptions(controller.Options{MaxConcurrentReconciles: 16}).
		For(&ccv1.ComputePool{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Complete(r)
}

func (r poolObserver) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	// A backend's failure is in the pool's status, and the next survey is its retry.
	surveyErr := r.keeper.Survey(ctx, key.Name)
	pool, err := find[ccv1.ComputePool](ctx, r.client, key.Name)
	if pool == nil {
		return ctrl.Result{}, err
	}
	if surveyErr != nil && !errors.Is(surveyErr, context.Canceled) {
		log.FromContext(ctx).Error(surveyErr, "Cannot survey the pool's group")
	}
	before := pool.DeepCopy()
	_, err = poolReconciler{r.env}.setStatus(ctx, pool, nil)
	return r.result(r.clock.Now().Add(surveyInterval), cmp.Or(err, r.patchStatus(ctx, before, pool)))
}
