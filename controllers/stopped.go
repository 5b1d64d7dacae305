package controllers

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// stoppedReconciler has a replica made again once the webhook has kept it off a node. The scheduler does not
// know why, so it would choose that node again and again. The successor is refused, or has an affinity that tells it.
type stoppedReconciler struct{ *env }

func (r stoppedReconciler) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("stopped").
		For(&corev1.Pod{}, builder.WithPredicates(predicate.NewPredicateFuncs(func(object client.Object) bool {
			pod, _ := object.(*corev1.Pod)
			return stoppedFor(pod) != ""
		}))).
		Complete(r)
}

// stoppedFor is "" unless a rule stands against a waiting replica. A missing class is none: it may be back in a moment.
func stoppedFor(pod *corev1.Pod) ccv1.Reason {
	if !simulator.IsWaiting(pod) || !simulator.Replicated(pod) {
		return ""
	}
	for _, reason := range []ccv1.Reason{ccv1.ReasonNamespaceNotAllowed, ccv1.ReasonNamespaceConflict, ccv1.ReasonNoClass} {
		if strings.Contains(simulator.VerdictOn(pod).Message, ccv1.Group+`" denied the request: `+string(reason)) {
			return reason
		}
	}
	return ""
}

func (r stoppedReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	pod := &corev1.Pod{}
	if err := r.client.Get(ctx, key.NamespacedName, pod); err != nil || stoppedFor(pod) == "" {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	err := r.evictWaiting(ctx, pod)
	if err == nil {
		r.event(pod, corev1.EventTypeNormal, stoppedFor(pod), "Evict", "the scheduler chose a node that is not for it, so it is made again")
	}
	return ctrl.Result{}, err
}
