package controllers

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/yaml"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
)

func TestTheClassNamesTheQuotasThatItsPodsEscape(t *testing.T) {
	const (
		gpus    = "hard: {requests.nvidia.com/gpu: 1}"
		devices = "gpu.computeclass.dev.deviceclass.resource.k8s.io/devices"
		escaped = "ResourceQuota red/gpus does not count claims as requests.nvidia.com/gpu; use a quota "
	)
	for name, c := range map[string]struct {
		off, rival  bool
		class, want string
		quotas      map[string]string
	}{
		"counted":                     {quotas: map[string]string{"red/gpus": gpus}},
		"turned off":                  {off: true, quotas: map[string]string{"red/gpus": gpus}, want: escaped + "on " + devices},
		"the name is another's":       {rival: true, quotas: map[string]string{"red/gpus": gpus}, want: escaped + "on " + devices},
		"scoped":                      {quotas: map[string]string{"red/gpus": gpus + ", scopes: [NotTerminating]"}, want: escaped + "without scopes on " + devices},
		"replaced":                    {off: true, quotas: map[string]string{"red/gpus": gpus, "red/new": "hard: {" + devices + ": 1}"}},
		"replaced only elsewhere":     {off: true, quotas: map[string]string{"red/gpus": gpus, "blue/new": "hard: {" + devices + ": 1}"}, want: escaped + "on " + devices},
		"on other resources":          {off: true, quotas: map[string]string{"red/cpu": "hard: {cpu: 1}"}},
		"where the class is not used": {off: true, class: "namespaceSelector: {matchLabels: {team: blue}}", quotas: map[string]string{"red/gpus": gpus}},
		"under a device plugin":       {off: true, class: "driver: DevicePlugin", quotas: map[string]string{"red/gpus": gpus}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, Object("v1", "Namespace", "red", ""), Object("v1", "Namespace", "blue", "metadata: {labels: {team: blue}}"), Class(c.class))
			for name, spec := range c.quotas {
				quota := &corev1.ResourceQuota{}
				require.NoError(t, yaml.UnmarshalStrict([]byte(Object("v1", "ResourceQuota", name, "spec: {"+spec+"}")), quota))
				r.create(quota)
			}
			// It has declared the name, and must take that back.
			r.CountGPUQuota = true
			lo.Must(deviceClassReconciler{r.env}.Reconcile(t.Context(), ctrl.Request{}))
			if r.CountGPUQuota = !c.off; c.rival {
				r.create(&resourcev1.DeviceClass{ObjectMeta: metav1.ObjectMeta{Name: "gpu.nvidia.com"}, Spec: resourcev1.DeviceClassSpec{ExtendedResourceName: new("nvidia.com/gpu")}})
			}
			lo.Must(deviceClassReconciler{r.env}.Reconcile(t.Context(), ctrl.Request{}))
			r.settle(0)
			condition := meta.FindStatusCondition(r.class().Status.Conditions, ccv1.ConditionQuotasCounted)
			assert.Equal(t, c.want, condition.Message)
			assert.Equal(t, c.want == "", condition.Status == metav1.ConditionTrue)
		})
	}
}
