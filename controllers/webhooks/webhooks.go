package webhooks

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	webhookadmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/controllers/internal/base"
	"github.com/computeclass/computeclass/simulator/state"
)

// Handlers answer the API server.
type Handlers struct{ *base.Env }

// Register has the manager serve them.
func (w Handlers) Register(ctx context.Context, mgr ctrl.Manager) error {
	server := mgr.GetWebhookServer()
	server.Register("/mutate-pod", mutating(w.createPod))
	server.Register("/update-pod", mutating(w.updatePod))
	server.Register("/bind-pod", mutating(w.bindPod))
	server.Register("/mutate-claim", mutating(w.mutateClaim))
	server.Register("/reserve-claim", mutating(w.reserveClaim))
	server.Register("/register-node", mutating(w.registerNode))
	server.Register("/mutate-workload", mutating(countWorkload))
	server.Register("/mutate-pod-template", mutating(restoreClaims))
	// A replica that does not lead would fill these caches only when a pod is waiting for its answer.
	for _, object := range []client.Object{&corev1.Namespace{}, &ccv1.ComputeClass{}, &ccv1.ComputePool{}, &ccv1.ComputeProvider{}, &resourcev1.DeviceClass{}, &resourcev1.ResourceClaimTemplate{}} {
		if _, err := mgr.GetCache().GetInformer(ctx, object); err != nil {
			return fmt.Errorf("watching %T: %w", object, err)
		}
	}
	return nil
}

// ErrUnread marks an error that is no verdict on the object.
var ErrUnread = errors.New("reading the cluster")

// mutating serves a function that changes an object, or refuses it with an error.
func mutating[T any](change func(context.Context, webhook.AdmissionRequest, *T) (warnings []string, err error)) *webhook.Admission {
	return &webhook.Admission{Handler: webhookadmission.HandlerFunc(func(ctx context.Context, request webhook.AdmissionRequest) webhook.AdmissionResponse {
		object := new(T)
		if err := json.Unmarshal(request.Object.Raw, object); err != nil {
			return webhookadmission.Errored(http.StatusBadRequest, err)
		}
		// The patch is between two encodings of our own, so that it leaves alone the fields
		// of a newer Kubernetes, which decoding dropped.
		before := lo.Must(json.Marshal(object))
		warnings, err := change(ctx, request, object)
		switch {
		case errors.Is(err, ErrUnread):
			return webhookadmission.Errored(http.StatusInternalServerError, err)
		case err != nil:
			return webhookadmission.Denied(err.Error())
		}
		return webhookadmission.PatchResponseFromRaw(before, lo.Must(json.Marshal(object))).WithWarnings(warnings...)
	})}
}

func (w Handlers) createPod(ctx context.Context, request webhook.AdmissionRequest, pod *corev1.Pod) ([]string, error) {
	pod.Namespace = cmp.Or(pod.Namespace, request.Namespace)
	s, err := w.surround(ctx, pod, pod.Spec.NodeName, w.Live)
	if err == nil && mayUseGPUs(pod) {
		err = w.readPolicies(ctx, s)
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnread, err)
	}
	cluster := s.cluster(w.Env)
	warnings, err := admission.Mutate(pod, s.namespace, cluster)
	if err != nil {
		return nil, err
	}
	admission.TolerateClouds(pod, s.providers.Items, s.Pools)
	// A saved pod has lost its node.
	if pod.Spec.NodeName == "" {
		cluster.Node = nil
	}
	if err := admission.Permit(pod, s.namespace, cluster); err != nil {
		return nil, err
	}
	if err := admission.KeepLimits(pod, s.namespace, cluster); err != nil {
		return nil, err
	}
	accounts := s.GPUAccounts(cluster, func(other *corev1.Pod) bool { return other != pod }, w.Clock.Now(), pod)
	return warnings, admission.KeepQuotas(pod, accounts[pod.Namespace])
}

func mayUseGPUs(pod *corev1.Pod) bool {
	return admission.WantsGPUs(pod) || len(pod.Spec.ResourceClaims) > 0
}

func (w Handlers) updatePod(_ context.Context, request webhook.AdmissionRequest, pod *corev1.Pod) ([]string, error) {
	stored := &corev1.Pod{}
	if err := json.Unmarshal(request.OldObject.Raw, stored); err != nil {
		return nil, err
	}
	admission.KeepCloudTolerations(pod, stored)
	admission.Update(pod, stored, w.GKESelector)
	return nil, nil
}

// bindPod stops a pod that is older than a rule, or was made while the webhook was away.
func (w Handlers) bindPod(ctx context.Context, request webhook.AdmissionRequest, binding *corev1.Binding) ([]string, error) {
	return nil, w.PermitOn(ctx, client.ObjectKey{Namespace: request.Namespace, Name: binding.Name}, binding.Target.Name)
}

// reserveClaim stops such a pod a step earlier. Its claim would stay allocated after a refused binding, and hold the devices.
func (w Handlers) reserveClaim(ctx context.Context, request webhook.AdmissionRequest, claim *resourcev1.ResourceClaim) ([]string, error) {
	// The scheduler adds a pod at the end.
	user, _ := lo.Last(claim.Status.ReservedFor)
	if user.APIGroup != "" || user.Resource != "pods" {
		return nil, nil
	}
	return nil, w.PermitOn(ctx, client.ObjectKey{Namespace: request.Namespace, Name: user.Name}, state.NodeOfClaim(claim))
}

// PermitOn returns why a pod may not run on a node, or an ErrUnread, or nil.
func (w Handlers) PermitOn(ctx context.Context, key client.ObjectKey, nodeName string) error {
	if node, _ := w.ourNode(ctx, nodeName); node == nil {
		return nil
	}
	permit := func(reader client.Reader) error {
		pod := &corev1.Pod{}
		if err := reader.Get(ctx, key, pod); err != nil {
			return fmt.Errorf("%w: %w", ErrUnread, err)
		}
		s, err := w.surround(ctx, pod, nodeName, reader)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrUnread, err)
		}
		return admission.Permit(pod, s.namespace, s.cluster(w.Env))
	}
	// The cache may lag, and lacks some of a pod's fields.
	if permit(w.Client) == nil {
		return nil
	}
	return permit(w.Live)
}

// kueueWorkload has what we change of Kueue's Workload. Its own type would tie us to Kueue's dependencies.
type kueueWorkload struct {
	Spec struct {
		PodSets []struct {
			Template struct {
				// Metadata is nil where it is absent, since a patch cannot add to what is not there.
				Metadata *metav1.ObjectMeta `json:"metadata,omitempty"`
				Spec     corev1.PodSpec     `json:"spec"`
			} `json:"template"`
		} `json:"podSets"`
	} `json:"spec"`
}

func restoreClaims(_ context.Context, _ webhook.AdmissionRequest, template *corev1.PodTemplate) ([]string, error) {
	return nil, admission.RestoreClaims(&template.Template)
}

func countWorkload(_ context.Context, _ webhook.AdmissionRequest, workload *kueueWorkload) ([]string, error) {
	for i := range workload.Spec.PodSets {
		written := &workload.Spec.PodSets[i].Template
		counted := corev1.PodTemplateSpec{ObjectMeta: lo.FromPtr(written.Metadata), Spec: written.Spec}
		admission.CountInWorkload(&counted)
		written.Spec = counted.Spec
		if len(counted.Annotations) > 0 {
			written.Metadata = &counted.ObjectMeta
		}
	}
	return nil, nil
}
