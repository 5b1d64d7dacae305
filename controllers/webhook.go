package controllers

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	webhookadmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
)

const webhookPath = "/mutate-pod"

// podWebhook applies admission.Mutate to new pods. It writes nothing, and every replica serves it.
type podWebhook struct{ *env }

func (w podWebhook) Handle(ctx context.Context, request webhook.AdmissionRequest) webhook.AdmissionResponse {
	pod := &corev1.Pod{}
	if err := json.Unmarshal(request.Object.Raw, pod); err != nil {
		return webhookadmission.Errored(http.StatusBadRequest, err)
	}
	namespace := &corev1.Namespace{}
	namespace.Name = request.Namespace
	// Live, as for a class that the cache lacks and for quotas, since these and their first pods often come in one apply.
	if len(admission.Classes(pod)) == 0 {
		if err := w.live.Get(ctx, client.ObjectKeyFromObject(namespace), namespace); err != nil {
			return webhookadmission.Errored(http.StatusInternalServerError, fmt.Errorf("reading the namespace's default class: %w", err))
		}
	}
	// The patch is between two encodings of our own, so that it leaves alone the fields
	// of a newer Kubernetes, which decoding dropped.
	before, err := json.Marshal(pod)
	if err != nil {
		return webhookadmission.Errored(http.StatusInternalServerError, err)
	}
	warnings, err := admission.Mutate(pod, namespace, admission.WithGKESelector(w.GKESelector), admission.WithClassLookup(func(name string) (*ccv1.ComputeClass, error) {
		if class, _ := find[ccv1.ComputeClass](ctx, w.client, name); class != nil {
			return class, nil
		}
		return find[ccv1.ComputeClass](ctx, w.live, name)
	}))
	if err != nil {
		return webhookadmission.Denied(err.Error())
	}
	uncounted, err := w.quotaWarnings(ctx, w.live, request.Namespace, pod)
	if err != nil {
		uncounted = []string{"cannot tell whether the namespace's quotas count this pod's GPUs: " + err.Error()}
	}
	after, err := json.Marshal(pod)
	if err != nil {
		return webhookadmission.Errored(http.StatusInternalServerError, err)
	}
	return webhookadmission.PatchResponseFromRaw(before, after).WithWarnings(append(warnings, uncounted...)...)
}
