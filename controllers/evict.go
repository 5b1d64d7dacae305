package controllers

import (
	"context"
	"errors"

	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// evictTrespassers frees devices that the agent would never give to their pods. None of those has started.
func (d *decider) evictTrespassers(ctx context.Context, plan *simulator.Plan) (err error) {
	for _, pod := range plan.Trespassers {
		failure := d.evict(ctx, pod)
		if failure == nil {
			d.event(pod, corev1.EventTypeWarning, ccv1.ReasonNamespaceNotAllowed, "Evict", "its namespace may not use this node's class, and another pod needs the room")
		}
		err = errors.Join(err, failure)
	}
	return err
}

// evictMisprepared has waiting replicas made again whose claims are for another driver, as when their class was missing for a while.
func (d *decider) evictMisprepared(ctx context.Context, snapshot *simulator.Snapshot) (err error) {
	cluster := snapshot.Admission()
	for _, pod := range snapshot.Pods {
		if !simulator.IsWaiting(pod) || !simulator.Replicated(pod) || !admission.Misprepared(pod, cluster) {
			continue
		}
		failure := d.evictWaiting(ctx, pod)
		if failure == nil {
			d.event(pod, corev1.EventTypeNormal, ccv1.ReasonWrongDriver, "Evict", "its claims are for another driver than its class has, so it is made again")
		}
		err = errors.Join(err, failure)
	}
	return err
}

// evict goes through the eviction API, which answers TooManyRequests when a disruption budget says no.
func (e *env) evict(ctx context.Context, pod *corev1.Pod, options ...client.SubResourceCreateOption) error {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID}}}
	return client.IgnoreNotFound(e.client.SubResource("eviction").Create(ctx, pod.DeepCopy(), eviction, options...))
}

// evictWaiting fails if the pod has changed since it was read, since it may have been bound.
func (e *env) evictWaiting(ctx context.Context, pod *corev1.Pod) error {
	eviction := &policyv1.Eviction{DeleteOptions: &metav1.DeleteOptions{Preconditions: &metav1.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion}}}
	return client.IgnoreNotFound(e.client.SubResource("eviction").Create(ctx, pod.DeepCopy(), eviction))
}
