package admission

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// ResourceGPU is the device plugin's resource, which Mutate turns into claims.
const ResourceGPU corev1.ResourceName = "nvidia.com/gpu"

// gpuClaim is a claim in the making.
type gpuClaim struct {
	count int64
	whole bool
	users []*corev1.Container
}

// prepareGPUs leaves nvidia.com/gpu in the form that the class's driver serves.
func prepareGPUs(pod *corev1.Pod, classes []string, s *settings) (warnings []string, err error) {
	if !slices.ContainsFunc(slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers), wantsGPUs) {
		return nil, nil
	}
	driver, warnings, err := s.driverOf(classes)
	if err != nil {
		return nil, err
	}
	// The ExtendedResourceToleration plugin is off in many clusters, and knows no claims.
	tolerate(pod, corev1.Toleration{Key: string(ResourceGPU), Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	if family, ok := templateFamilies[driver]; ok {
		return warnings, convertGPUs(pod, family)
	}
	return warnings, nil
}

func wantsGPUs(c corev1.Container) bool {
	request, limit := c.Resources.Requests[ResourceGPU], c.Resources.Limits[ResourceGPU]
	return !request.IsZero() || !limit.IsZero()
}

// convertGPUs replaces nvidia.com/gpu with claims. As under the device plugin, each
// long-running container has devices of its own, and init containers reuse them.
func convertGPUs(pod *corev1.Pod, family templateFamily) error {
	original, err := takeGPUs(pod)
	if err != nil {
		return err
	}
	var claims []*gpuClaim
	own := func(c *corev1.Container) {
		if count := original[c.Name]; count > 0 {
			claims = append(claims, &gpuClaim{count: count, whole: count > 1, users: []*corev1.Container{c}})
		}
	}
	for i := range pod.Spec.Containers {
		own(&pod.Spec.Containers[i])
	}
	// Backwards, so that an init container meets only the sidecars that start after it has ended.
	for i := range slices.Backward(pod.Spec.InitContainers) {
		c := &pod.Spec.InitContainers[i]
		if lo.FromPtr(c.RestartPolicy) == corev1.ContainerRestartPolicyAlways {
			own(c)
		} else {
			claims = reuse(claims, c, original[c.Name])
		}
	}
	for _, claim := range claims {
		attach(pod, claim, family)
	}

	record, err := json.Marshal(lo.MapValues(original, func(count int64, _ string) map[corev1.ResourceName]int64 {
		return map[corev1.ResourceName]int64{ResourceGPU: count}
	}))
	if err != nil {
		return fmt.Errorf("recording the original resources: %w", err)
	}
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, ccv1.AnnotationOriginalResources, string(record))
	return nil
}

// reuse gives an init container the pod's claims until it has count devices, and
// a new claim for any that are still missing.
func reuse(claims []*gpuClaim, c *corev1.Container, count int64) []*gpuClaim {
	missing := count
	for _, claim := range claims {
		if missing > 0 {
			claim.users = append(claim.users, c)
			claim.whole = claim.whole || count > 1
			missing -= claim.count
		}
	}
	if missing > 0 {
		claims = append(claims, &gpuClaim{count: missing, whole: count > 1, users: []*corev1.Container{c}})
	}
	return claims
}

func attach(pod *corev1.Pod, claim *gpuClaim, family templateFamily) {
	name := "gpu"
	for i := 1; slices.ContainsFunc(pod.Spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == name }); i++ {
		name = "gpu-" + strconv.Itoa(i)
	}
	template := lo.Ternary(claim.whole, family.wholeName(claim.count), family.oneName())
	pod.Spec.ResourceClaims = append(pod.Spec.ResourceClaims, corev1.PodResourceClaim{Name: name, ResourceClaimTemplateName: &template})
	for _, c := range claim.users {
		c.Resources.Claims = append(c.Resources.Claims, corev1.ResourceClaim{Name: name})
	}
}

// takeGPUs removes the resource and returns the counts above zero, by container. The
// API server validates after webhooks, so what it would have refused is refused here.
func takeGPUs(pod *corev1.Pod) (map[string]int64, error) {
	counts := map[string]int64{}
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		request, requested := c.Resources.Requests[ResourceGPU]
		amount, limited := c.Resources.Limits[ResourceGPU]
		if !limited {
			amount = request
		}
		count := amount.Value()
		switch {
		case requested && !request.Equal(amount):
			return nil, fmt.Errorf("container %q: resources.requests[%s] is %s, and must equal the limit of %s", c.Name, ResourceGPU, &request, &amount)
		case amount.CmpInt64(count) != 0 || count < 0 || count > resourcev1.AllocationResultsMaxSize:
			return nil, fmt.Errorf("container %q: resources.limits[%s] is %s, and must be a whole number from 0 to %d", c.Name, ResourceGPU, &amount, resourcev1.AllocationResultsMaxSize)
		case count > 0:
			counts[c.Name] = count
			delete(c.Resources.Requests, ResourceGPU)
			delete(c.Resources.Limits, ResourceGPU)
		}
	}
	return counts, nil
}
