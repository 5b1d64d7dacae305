package admission

import (
	"strconv"
	"strings"

	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

const (
	exactCount = resourcev1.DeviceAllocationModeExactCount
	wholeCard  = `device.attributes["` + ccv1.DriverName + `"].type == "gpu" && device.attributes["` + ccv1.DriverName + `"].sharing == ""`

	// The DeviceClasses that NVIDIA's DRA driver installs.
	nvidiaCards     = "gpu.nvidia.com"
	nvidiaInstances = "mig.nvidia.com"
)

// templateFamily is how nvidia.com/gpu is claimed from one driver.
type templateFamily struct {
	prefix string
	// one asks for one device, whatever the class's priority makes of that.
	one resourcev1.DeviceRequest
	// whole, given a count, asks for whole cards.
	whole resourcev1.ExactDeviceRequest
}

// templateFamilies lacks the drivers whose pods keep the resource.
var templateFamilies = map[ccv1.Driver]templateFamily{
	ccv1.DriverBuiltin: {
		prefix: "computeclass-",
		one:    resourcev1.DeviceRequest{Exactly: &resourcev1.ExactDeviceRequest{DeviceClassName: ccv1.DriverName, AllocationMode: exactCount, Count: 1}},
		whole: resourcev1.ExactDeviceRequest{
			DeviceClassName: ccv1.DriverName, AllocationMode: exactCount,
			Selectors: []resourcev1.DeviceSelector{{CEL: &resourcev1.CELDeviceSelector{Expression: wholeCard}}},
		},
	},
	ccv1.DriverNVIDIA: {
		prefix: "computeclass-nvidia-",
		// Under dynamic MIG this driver offers the whole card too, so the instance goes first.
		one: resourcev1.DeviceRequest{FirstAvailable: []resourcev1.DeviceSubRequest{
			{Name: "instance", DeviceClassName: nvidiaInstances, AllocationMode: exactCount, Count: 1},
			{Name: "card", DeviceClassName: nvidiaCards, AllocationMode: exactCount, Count: 1},
		}},
		whole: resourcev1.ExactDeviceRequest{DeviceClassName: nvidiaCards, AllocationMode: exactCount},
	},
}

func (f templateFamily) oneName() string { return f.prefix + "gpu" }

func (f templateFamily) wholeName(count int64) string {
	return f.prefix + "whole-gpu-" + strconv.FormatInt(count, 10)
}

// request returns nil for a name that is not of the family.
func (f templateFamily) request(name string) *resourcev1.DeviceRequest {
	if name == f.oneName() {
		return f.one.DeepCopy()
	}
	count, err := strconv.ParseInt(name[strings.LastIndex(name, "-")+1:], 10, 64)
	if err != nil || count < 1 || count > resourcev1.AllocationResultsMaxSize || name != f.wholeName(count) {
		return nil
	}
	request := &resourcev1.DeviceRequest{Exactly: f.whole.DeepCopy()}
	request.Exactly.Count = count
	return request
}

// ClaimTemplate returns the template that Mutate means by a name, and false for
// other names. The name says everything, so any process can make the template.
func ClaimTemplate(namespace, name string) (*resourcev1.ResourceClaimTemplate, bool) {
	for _, family := range templateFamilies {
		if request := family.request(name); request != nil {
			request.Name = "gpu"
			return &resourcev1.ResourceClaimTemplate{
				ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "computeclass"}},
				Spec: resourcev1.ResourceClaimTemplateSpec{Spec: resourcev1.ResourceClaimSpec{
					Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{*request}},
				}},
			}, true
		}
	}
	return nil, false
}
