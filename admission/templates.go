package admission

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

const (
	exactCount = resourcev1.DeviceAllocationModeExactCount
	attribute  = `device.attributes["` + ccv1.DriverName + `"].`

	// The DeviceClasses that NVIDIA's DRA driver installs.
	nvidiaCards     = "gpu.nvidia.com"
	nvidiaInstances = "mig.nvidia.com"
)

// templateFamilies has the prefix of each driver's templates. It lacks the drivers whose pods keep the resources.
var templateFamilies = map[ccv1.Driver]string{ccv1.DriverBuiltin: "computeclass-", ccv1.DriverNVIDIA: "computeclass-nvidia-"}

// template is a claim that stands for an amount of a device plugin's resource. Its name says
// everything, so any process can make it, and tell from a pod's claims what the pod has asked for.
type template struct {
	driver   ccv1.Driver
	resource corev1.ResourceName
	count    int64
	// whole asks nvidia.com/gpu of whole cards. Otherwise it is one device, whatever the class's priority makes of that.
	whole bool
}

func (t template) name() string {
	prefix := templateFamilies[t.driver]
	switch {
	case t.resource != ResourceGPU:
		return fmt.Sprintf("%s%s-%d", prefix, strings.TrimPrefix(string(t.resource), vendor), t.count)
	case t.whole:
		return fmt.Sprintf("%swhole-gpu-%d", prefix, t.count)
	}
	return prefix + "gpu"
}

var templateName = regexp.MustCompile(`^computeclass-(nvidia-)?(whole-)?(.+?)(?:-(\d+))?$`)

func parseTemplate(claim corev1.PodResourceClaim) (t template, ok bool) {
	name := lo.FromPtr(claim.ResourceClaimTemplateName)
	match := templateName.FindStringSubmatch(name)
	if match == nil {
		return t, false
	}
	t = template{driver: ccv1.DriverBuiltin, resource: corev1.ResourceName(vendor + match[3]), count: 1, whole: match[2] != ""}
	if match[1] != "" {
		t.driver = ccv1.DriverNVIDIA
	}
	if count, err := strconv.ParseInt(match[4], 10, 64); err == nil {
		t.count = count
	}
	return t, t.name() == name && isGPU(t.resource) && t.count >= 1 && t.count <= resourcev1.AllocationResultsMaxSize && t.servable()
}

// servable is false for a share of NVIDIA's driver, which publishes none.
func (t template) servable() bool { return t.driver == ccv1.DriverBuiltin || !isShare(t.resource) }

func (t template) request() resourcev1.DeviceRequest {
	exactly := func(class string, conditions ...string) resourcev1.DeviceRequest {
		request := &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: exactCount, Count: t.count}
		if len(conditions) > 0 {
			request.Selectors = []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: strings.Join(conditions, " && ")}}}
		}
		return resourcev1.DeviceRequest{Name: "gpu", Exactly: request}
	}
	profile := profileOf(t.resource)
	switch {
	case t.driver == ccv1.DriverBuiltin:
		return exactly(ccv1.DriverName, t.conditions()...)
	case profile != "":
		return exactly(nvidiaInstances, fmt.Sprintf(`device.attributes[%q].profile == %q`, nvidiaCards, profile))
	case t.whole:
		return exactly(nvidiaCards)
	}
	// Under dynamic MIG this driver offers the whole card too, so the instance goes first.
	return resourcev1.DeviceRequest{Name: "gpu", FirstAvailable: []resourcev1.DeviceSubRequest{
		{Name: "instance", DeviceClassName: nvidiaInstances, AllocationMode: exactCount, Count: 1},
		{Name: "card", DeviceClassName: nvidiaCards, AllocationMode: exactCount, Count: 1},
	}}
}

// conditions select among the built-in driver's devices.
func (t template) conditions() (all []string) {
	if profile := profileOf(t.resource); profile != "" {
		all = append(all, fmt.Sprintf("%sprofile == %q", attribute, profile))
	}
	if t.whole {
		all = append(all, attribute+`type == "gpu"`)
	}
	if isShare(t.resource) {
		return append(all, attribute+`sharing != ""`)
	}
	if t.whole || t.count > 1 {
		return append(all, attribute+`sharing == ""`)
	}
	return all
}

// deviceClasses are those to whose quotas the claim is charged.
func (t template) deviceClasses() []string {
	request := t.request()
	if request.Exactly != nil {
		return []string{request.Exactly.DeviceClassName}
	}
	return lo.Map(request.FirstAvailable, func(r resourcev1.DeviceSubRequest, _ int) string { return r.DeviceClassName })
}

func templatesOf(spec *corev1.PodSpec) []template {
	return lo.FilterMap(spec.ResourceClaims, func(claim corev1.PodResourceClaim, _ int) (template, bool) { return parseTemplate(claim) })
}

func total(templates []template) corev1.ResourceList {
	return lo.MapValues(lo.GroupBy(templates, func(t template) corev1.ResourceName { return t.resource }), func(own []template, _ corev1.ResourceName) resource.Quantity {
		return countOf(lo.SumBy(own, func(t template) int64 { return t.count }))
	})
}

func countOf(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }

// Claimed returns the resources that a pod's claims stand for.
func Claimed(spec *corev1.PodSpec) corev1.ResourceList { return total(templatesOf(spec)) }

// Misprepared reports whether Mutate gave a pod the claims of another driver than its classes have now.
func Misprepared(pod *corev1.Pod, cluster Cluster) bool {
	drivers := lo.FilterMap(Classes(pod), func(name string, _ int) (ccv1.Driver, bool) {
		return cluster.DriverOf([]string{name}), lo.HasKey(cluster.Classes, name)
	})
	return len(drivers) > 0 && lo.HasKey(pod.Annotations, ccv1.AnnotationOriginalResources) &&
		slices.ContainsFunc(templatesOf(&pod.Spec), func(t template) bool { return !slices.Contains(drivers, t.driver) })
}

// ClaimTemplate returns the template that Mutate means by a name, and false for other names.
func ClaimTemplate(namespace, name string) (*resourcev1.ResourceClaimTemplate, bool) {
	t, ok := parseTemplate(corev1.PodResourceClaim{ResourceClaimTemplateName: &name})
	if !ok {
		return nil, false
	}
	return &resourcev1.ResourceClaimTemplate{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "computeclass"}},
		Spec: resourcev1.ResourceClaimTemplateSpec{Spec: resourcev1.ResourceClaimSpec{
			Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{t.request()}},
		}},
	}, true
}
