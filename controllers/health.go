package controllers

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// healthReconciler tells pods of their cards' faults. The agent cannot: no policy
// could keep its events to the pods of its own node.
type healthReconciler struct {
	*env
	// told is, by card, the fault that each pod was last told of. Losing it only repeats an event.
	told map[string]map[corev1.ObjectReference]string
}

func (r *healthReconciler) register(mgr ctrl.Manager) error {
	return ctrl.NewControllerManagedBy(mgr).Named("health").For(&ccv1.PhysicalGPU{}).Complete(r)
}

func (r *healthReconciler) Reconcile(ctx context.Context, key ctrl.Request) (ctrl.Result, error) {
	card, err := find[ccv1.PhysicalGPU](ctx, r.client, key.Name)
	if err != nil {
		return ctrl.Result{}, err
	}
	status := lo.FromPtr(card).Status
	healthy := lo.FromPtr(meta.FindStatusCondition(status.Conditions, ccv1.ConditionHealthy))
	node := lo.FromPtr(card).Spec.NodeName
	pods, err := r.podsOf(ctx, node, lo.FromPtr(status.Holder).UnhealthyClaims)
	if err != nil {
		return ctrl.Result{}, err
	}
	before, now := r.told[key.Name], map[corev1.ObjectReference]string{}
	for _, pod := range pods {
		if now[pod] = healthy.Message; before[pod] != healthy.Message {
			r.tell(pod, corev1.EventTypeWarning, ccv1.Reason(healthy.Reason), fmt.Sprintf("on node %s, %s", node, healthy.Message))
		}
	}
	// A pod that has ended is told nothing.
	remaining, err := r.podsOf(ctx, node, lo.Ternary(len(before) > 0, lo.FromPtr(status.Holder).Claims, nil))
	for _, pod := range remaining {
		if lo.HasKey(before, pod) && !lo.HasKey(now, pod) && healthy.Status != metav1.ConditionUnknown {
			r.tell(pod, corev1.EventTypeNormal, ccv1.ConditionHealthy, "the device has recovered from: "+before[pod])
		}
	}
	r.told = lo.Assign(r.told, map[string]map[corev1.ObjectReference]string{key.Name: now})
	maps.DeleteFunc(r.told, func(_ string, told map[corev1.ObjectReference]string) bool { return len(told) == 0 })
	return ctrl.Result{}, err
}

func (r *healthReconciler) tell(pod corev1.ObjectReference, kind string, reason ccv1.Reason, note string) {
	r.event(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}, kind, reason, "CheckHealth", note)
}

// podsOf takes claims as namespace/name. It passes over those of other nodes, which an agent has no business naming.
func (r *healthReconciler) podsOf(ctx context.Context, node string, claims []string) ([]corev1.ObjectReference, error) {
	var pods []corev1.ObjectReference
	for _, key := range claims {
		namespace, name, _ := strings.Cut(key, "/")
		claim := &resourcev1.ResourceClaim{}
		if err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, claim); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		for _, consumer := range claim.Status.ReservedFor {
			if consumer.Resource == "pods" && simulator.NodeOfClaim(claim) == node {
				pods = append(pods, corev1.ObjectReference{Namespace: namespace, Name: consumer.Name, UID: consumer.UID})
			}
		}
	}
	return lo.Uniq(pods), nil
}
