package sandbox

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"syscall"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/api/crds"
	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// Namespace is where the product's accounts and lease are.
const Namespace = "computeclass-system"

// install applies the CRDs and deploy/, and writes the controller's kubeconfig.
func (s *Sandbox) install(ctx context.Context) error {
	definitions, err := crds.All()
	if err != nil {
		return err
	}
	for _, crd := range definitions {
		if err := s.Client.Create(ctx, crd); err != nil {
			return err
		}
	}
	for _, crd := range definitions {
		if err := await(ctx, crd.Name, func(ctx context.Context) error {
			if err := s.Client.Get(ctx, client.ObjectKeyFromObject(crd), crd); err != nil || !apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established) {
				return errors.Join(err, errors.New("not established"))
			}
			_, err := s.Client.RESTMapper().RESTMapping(ccv1.GroupVersion.WithKind(crd.Spec.Names.Kind).GroupKind())
			return err
		}); err != nil {
			return err
		}
	}
	for _, file := range []string{"slice-policy.yaml", "rbac.yaml", "agent-rbac.yaml", "autoscaler-rbac.yaml", "deviceclass.yaml", "webhook.yaml"} {
		objects, err := DecodeFile(filepath.Join(s.root, "deploy", file))
		if err == nil {
			err = s.Create(ctx, objects)
		}
		if err != nil {
			return fmt.Errorf("deploy/%s: %w", file, err)
		}
	}
	return s.writeAccount(ctx, "controller")
}

func (s *Sandbox) writeAccount(ctx context.Context, program string) error {
	token, err := s.token(ctx, "computeclass-"+program)
	if err != nil {
		return err
	}
	return s.writeKubeconfig(s.path(program+".kubeconfig"), token)
}

func (s *Sandbox) token(ctx context.Context, account string) (string, error) {
	return s.boundToken(ctx, account, nil)
}

func (s *Sandbox) boundToken(ctx context.Context, account string, to *authenticationv1.BoundObjectReference) (string, error) {
	const year = 365 * 24 * 60 * 60
	request := &authenticationv1.TokenRequest{Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(year)), BoundObjectRef: to}}
	err := s.Client.SubResource("token").Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: Namespace, Name: account}}, request)
	return request.Status.Token, err
}

// StartController starts the controller with any more flags, and returns once its webhook is in effect.
func (s *Sandbox) StartController(ctx context.Context, more ...string) error {
	if s.webhookPort == 0 {
		if err := s.pointWebhookHere(ctx); err != nil {
			return err
		}
	}
	var err error
	s.controller, err = s.start("controller", s.program("computeclass-controller"), slices.Concat([]string{
		"--kubeconfig=" + s.path("controller.kubeconfig"), "--leader-election-namespace=" + Namespace, "--health-address=0", "--metrics-address=0",
		"--webhook-host=" + loopback, fmt.Sprint("--webhook-port=", s.webhookPort), "--webhook-cert-dir=" + s.dir,
	}, s.controllerArgs, more)...)
	if err != nil {
		return err
	}
	return await(ctx, "the webhook", func(ctx context.Context) error {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, GenerateName: "probe-", Labels: map[string]string{ccv1.LabelClass: "probe"}},
			Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "main", Image: "none"}}},
		}
		if err := s.Client.Create(ctx, pod, client.DryRunAll); err != nil || len(pod.Spec.NodeSelector) == 0 {
			return errors.Join(err, errors.New("a pod came back unchanged"))
		}
		return nil
	})
}

// KillController ends the controller without warning, as a crash would.
func (s *Sandbox) KillController() { s.controller.stop(syscall.SIGKILL) }

// StopController ends the controller in good order, so that its successor need not wait for the lease.
func (s *Sandbox) StopController() { s.controller.stop(syscall.SIGTERM) }

// pointWebhookHere replaces the Service, which needs a pod network, with a loopback address.
func (s *Sandbox) pointWebhookHere(ctx context.Context) (err error) {
	if s.webhookPort, err = freePort(ctx); err != nil {
		return err
	}
	config := &admissionregistrationv1.MutatingWebhookConfiguration{}
	if err := s.Client.Get(ctx, client.ObjectKey{Name: "computeclass"}, config); err != nil {
		return err
	}
	for i := range config.Webhooks {
		target := &config.Webhooks[i].ClientConfig
		url := fmt.Sprintf("https://%s:%d%s", loopback, s.webhookPort, *target.Service.Path)
		*target = admissionregistrationv1.WebhookClientConfig{URL: &url, CABundle: s.Config.CAData}
	}
	return s.Client.Update(ctx, config)
}
