package install

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/computeclass/computeclass/e2e/sandbox"
	. "github.com/computeclass/computeclass/internal/fixture"
)

func TestWhileTheWebhookIsAwayOnlyOurPodsAreRefused(t *testing.T) {
	create(t, Object("v1", "Namespace", "defaulted", "metadata: {labels: {computeclass.dev/default-class: gpu}}"))
	eventually(t, func(c *assert.CollectT) {
		pod, _, err := try("defaulted", "", "")
		require.NoError(c, err)
		assert.NotEmpty(c, pod.Spec.NodeSelector)
	})
	box.StopController()
	defer func() { require.NoError(t, box.StartController(t.Context())) }()

	const daemon = "ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: d, uid: d, controller: true}]"
	for name, c := range map[string]struct {
		namespace, metadata, spec string
		refused                   bool
	}{
		"a class by selector":       {"default", "", ofClass, true},
		"a class by label":          {"default", "labels: {computeclass.dev/class: gpu}", "", true},
		"a class by affinity":       {"default", "", NodeAffinity("computeclass.dev/class", "In", "gpu"), true},
		"a class by GKE's key":      {"default", "", "nodeSelector: {cloud.google.com/compute-class: gpu}", true},
		"the default":               {"defaulted", "", "", true},
		"another than the default":  {"defaulted", "", NodeAffinity("computeclass.dev/class", "In", "other"), true},
		"a GPU and no class":        {"default", "", "", false},
		"any taint and no class":    {"default", "", "tolerations: [{operator: Exists}]", false},
		"the control plane's":       {"kube-system", "", ofClass, false},
		"our own":                   {sandbox.Namespace, "", ofClass, false},
		"a static pod":              {"default", "annotations: {kubernetes.io/config.mirror: x}", ofClass + ", nodeName: node", false},
		"a DaemonSet's, by default": {"defaulted", daemon, "", false},
		"a bound one, by default":   {"defaulted", "", "nodeName: node", false},
		"one that opts out":         {"defaulted", "", NodeAffinity("computeclass.dev/class", "DoesNotExist", ""), false},
	} {
		t.Run(name, func(t *testing.T) {
			if _, _, err := try(c.namespace, c.metadata, c.spec); c.refused {
				assert.ErrorContains(t, err, "failed calling webhook")
			} else {
				assert.NoError(t, err)
			}
		})
	}
}

func TestALostCertificateOrBundleComesBack(t *testing.T) {
	secret := func(t require.TestingT) *corev1.Secret {
		return get(t, sandbox.Namespace, "computeclass-webhook", &corev1.Secret{})
	}
	config := func(t require.TestingT) *admissionregistrationv1.MutatingWebhookConfiguration {
		return get(t, "", "computeclass", &admissionregistrationv1.MutatingWebhookConfiguration{})
	}
	works := func(c *assert.CollectT) {
		certificate := secret(c).Data[corev1.TLSCertKey]
		require.NotEmpty(c, certificate)
		for _, webhook := range config(c).Webhooks {
			require.Equal(c, certificate, webhook.ClientConfig.CABundle)
		}
		pod, _, err := try("default", "", ofClass)
		require.NoError(c, err)
		assert.NotEmpty(c, pod.Spec.ResourceClaims)
	}
	first := secret(t)
	edit(t, config(t), func(c *admissionregistrationv1.MutatingWebhookConfiguration) {
		c.Webhooks[0].ClientConfig.CABundle = nil
	})
	eventually(t, works)
	assert.Equal(t, first.Data, secret(t).Data)

	edit(t, secret(t), func(s *corev1.Secret) { s.Data = nil })
	eventually(t, works)
	assert.NotEqual(t, first.Data, secret(t).Data)
}
