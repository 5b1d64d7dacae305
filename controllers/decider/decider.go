package decider

import (
	"context"
	"errors"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/controllers/disruption"
	"github.com/computeclass/computeclass/controllers/gangs"
	"github.com/computeclass/computeclass/controllers/internal/base"
	"github.com/computeclass/computeclass/internal/cluster"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/disrupt"
	"github.com/computeclass/computeclass/simulator/podinfo"
)

// discoveryWait is the longest that orders wait for a new pool's backend to describe it.
const discoveryWait = 10 * time.Second

// Reconciler is the built-in decider.
type Reconciler struct {
	*base.Env
	mirror   *cluster.Mirror
	reporter *podReporter
	guard    *guardRecorder
	executor *disruption.Executor
}

// New returns a decider that remembers nothing, as after a restart.
func New(env *base.Env, sources []cluster.Source) *Reconciler {
	return &Reconciler{Env: env, mirror: cluster.NewMirror(sources), reporter: newPodReporter(env), guard: &guardRecorder{Env: env}, executor: disruption.NewExecutor(env)}
}

// Reconcile makes one plan, and acts on it.
func (d *Reconciler) Reconcile(ctx context.Context, _ ctrl.Request) (ctrl.Result, error) {
	in, err := d.plan(ctx)
	if err != nil {
		return ctrl.Result{}, err
	}
	d.Metrics.Planned(in.Snapshot, in.Plan, in.Now)
	nextEvent := d.reporter.report(podEvents(in.Plan), in.Now)
	discovery := discoveryEnd(in.Snapshot, in.Now)
	in.Autoscaler = autoscalerDecides(d.Decider, in.Snapshot)
	in.Discovering = !discovery.IsZero()
	in.Buying = !in.Autoscaler && !in.Discovering

	// None waits on another: a request that cannot be made must not keep idle machines.
	nextRefusal, guardErr := d.guard.record(ctx, in.Snapshot, in.Plan)
	var orderErr error
	if in.Buying {
		orderErr = cluster.Order(ctx, d.Client, in.Snapshot, in.Plan.Gangs.Due(in.Plan.Orders), in.Now)
	}
	nextStep, disruptErr := d.executor.Run(ctx, in)
	nextAnswer, gangErr := gangs.Run(ctx, d.Env, in.Plan, in.Now)
	gateErr := d.liftGates(ctx, in.Plan.WithinLimit)
	terminating, listErr := d.PodsBy(ctx, base.ByPodState, base.PodTerminating)
	wake := base.Earliest(nextEvent, nextRefusal, nextStep, nextAnswer, discovery, in.Plan.Expires, nextChange(in.Snapshot, terminating, in.Now))
	return d.Result(wake, errors.Join(guardErr, orderErr, disruptErr, gangErr, gateErr, listErr))
}

// plan returns a snapshot, its plan and their time.
func (d *Reconciler) plan(ctx context.Context) (disrupt.Input, error) {
	if _, err := d.mirror.Sync(ctx); err != nil {
		return disrupt.Input{}, err
	}
	now := d.Clock.Now()
	plan, err := d.mirror.Plan(ctx, simulator.Options{Now: now})
	return disrupt.Input{Snapshot: d.mirror.Snapshot(), Plan: plan, Now: now}, err
}

// autoscalerDecides stays true until every pool's status has told the feed to stop, so that the two never act together.
func autoscalerDecides(configured ccv1.Decider, snapshot *simulator.Snapshot) bool {
	return configured != ccv1.DeciderBuiltin ||
		lo.SomeBy(lo.Values(snapshot.Pools), func(p *ccv1.ComputePool) bool { return p.Status.Decider == ccv1.DeciderClusterAutoscaler })
}

// nextChange is when the plan may change though no event says so.
func nextChange(snapshot *simulator.Snapshot, terminating []*corev1.Pod, now time.Time) (wake time.Time) {
	for _, pool := range snapshot.Pools {
		for _, cooldown := range pool.Status.Cooldowns() {
			if now.Before(cooldown.Until.Time) {
				wake = base.Earliest(wake, cooldown.Until.Time)
			}
		}
	}
	// A pod on a dead node stops holding it.
	if lo.SomeBy(terminating, func(pod *corev1.Pod) bool { return podinfo.IsWorkload(pod, now) }) {
		wake = base.Earliest(wake, now.Add(base.StuckPodPoll))
	}
	return wake
}

// discoveryEnd is when orders stop waiting for a new pool's backend to describe it, or zero.
// Until then the pool matches no priority, and its pods would fall to a worse one.
// They wait as long for a new class's status to tell which feature gates are on.
func discoveryEnd(snapshot *simulator.Snapshot, now time.Time) (end time.Time) {
	for _, pool := range snapshot.Pools {
		asked := pool.Spec.Backend.External != nil || meta.FindStatusCondition(pool.Status.Conditions, ccv1.ConditionBackendReady) != nil
		if until := pool.CreationTimestamp.Add(discoveryWait); !asked && now.Before(until) {
			end = base.Earliest(end, until)
		}
	}
	for _, class := range snapshot.Classes {
		probed := meta.FindStatusCondition(class.Status.Conditions, ccv1.ConditionPerCard) != nil
		if until := class.CreationTimestamp.Add(discoveryWait); !probed && now.Before(until) {
			end = base.Earliest(end, until)
		}
	}
	return end
}
