package admission

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Default applies those of the API server's defaults that bear on scheduling, to a
// pod that was made from a template or read from a file.
func Default(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			c := &containers[i]
			for name, limit := range c.Resources.Limits {
				DefaultResource(&c.Resources.Requests, name, limit)
			}
			for j := range c.Ports {
				if pod.Spec.HostNetwork && c.Ports[j].HostPort == 0 {
					c.Ports[j].HostPort = c.Ports[j].ContainerPort
				}
			}
		}
	}
	if own := pod.Spec.Resources; own != nil {
		// A pod-level request defaults to the containers' sum if they have any, else to the limit.
		sum := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		for name, limit := range own.Limits {
			DefaultResource(&own.Requests, name, lo.ValueOr(sum, name, limit))
		}
	}
}

// DefaultResource sets a resource unless the list has it.
func DefaultResource(list *corev1.ResourceList, name corev1.ResourceName, amount resource.Quantity) {
	if !lo.HasKey(*list, name) {
		*list = lo.Assign(*list, corev1.ResourceList{name: amount.DeepCopy()})
	}
}
