package manifest

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/workload"
)

// maxPods is several times what Kubernetes supports in a cluster.
const maxPods = 500_000

// podMaker does what the workload controllers and the admission chain would.
type podMaker struct {
	*loader
	limitRanges map[string][]*corev1.LimitRange
	priorities  []*schedulingv1.PriorityClass
	runtimes    []*nodev1.RuntimeClass
	// written are the pods that the files spell out, by namespace.
	written map[string][]*corev1.Pod
}

func itemsOf[T client.Object](items []item) []T {
	return lo.FilterMap(items, func(i item, _ int) (T, bool) {
		object, ok := i.Object.(T)
		return object, ok
	})
}

func (l *loader) makePods() {
	m := podMaker{
		loader:      l,
		limitRanges: lo.GroupBy(itemsOf[*corev1.LimitRange](l.items), (*corev1.LimitRange).GetNamespace),
		priorities:  itemsOf[*schedulingv1.PriorityClass](l.items),
		runtimes:    itemsOf[*nodev1.RuntimeClass](l.items),
		written:     lo.GroupBy(itemsOf[*corev1.Pod](l.items), (*corev1.Pod).GetNamespace),
	}
	for _, i := range l.items {
		switch o := i.Object.(type) {
		case *corev1.Pod:
			if !stored(o) {
				m.admitWritten(i.origin, o)
			}
		case *appsv1.DaemonSet:
			// Its controller picks nodes by the template, so only resources may change.
			pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: o.Namespace}, Spec: o.Spec.Template.Spec}
			m.applyDefaults(pod)
			o.Spec.Template.Spec.Overhead = pod.Spec.Overhead
		default:
			if w, ok := workload.Of(o); ok && !m.managed(o) && (!m.source.AsFound || !stored(o)) {
				m.expand(i.origin, w)
			}
		}
	}
}

// managed reports whether a ReplicaSet's Deployment is in the files, and speaks for it.
func (m *podMaker) managed(object client.Object) bool {
	owner := metav1.GetControllerOf(object)
	return owner != nil && owner.Kind == "Deployment" && lo.HasKey(m.seen, identity{owner.Kind, object.GetNamespace(), owner.Name})
}

// expand adds the pods that a workload lacks.
func (m *podMaker) expand(origin string, w workload.Workload) {
	missing := int(w.Replicas) - lo.CountBy(m.written[w.GetNamespace()], w.Owns)
	if missing <= 0 {
		return
	}
	if len(m.snapshot.Pods)+missing > maxPods {
		m.fail(origin, fmt.Errorf("%s: %d would make more than %d pods in all", w.SpecPath.Child(w.CountField), w.Replicas, maxPods))
		return
	}
	model := &corev1.Pod{ObjectMeta: *w.Template.ObjectMeta.DeepCopy(), Spec: *w.Template.Spec.DeepCopy()}
	model.Namespace, model.OwnerReferences = w.GetNamespace(), []metav1.OwnerReference{{Kind: w.Kind, Name: w.GetName(), Controller: new(true)}}
	m.admit(origin, model)
	set, _ := w.Object.(*appsv1.StatefulSet)
	for ordinal := int(lo.FromPtr(lo.FromPtr(set).Spec.Ordinals).Start); missing > 0; ordinal++ {
		pod := *model
		pod.Name = w.GetName() + "-" + strconv.Itoa(ordinal)
		if lo.HasKey(m.snapshot.Pods, client.ObjectKeyFromObject(&pod)) {
			continue
		}
		if set != nil {
			pod.Labels = lo.Assign(pod.Labels, map[string]string{appsv1.StatefulSetPodNameLabel: pod.Name, appsv1.PodIndexLabel: strconv.Itoa(ordinal)})
			m.addVolumeClaims(&pod, set)
		}
		m.snapshot.Add(&pod)
		missing--
	}
}

func (m *podMaker) addVolumeClaims(pod *corev1.Pod, set *appsv1.StatefulSet) {
	for _, template := range set.Spec.VolumeClaimTemplates {
		name := template.Name + "-" + pod.Name
		if !lo.HasKey(m.snapshot.VolumeClaims, types.NamespacedName{Namespace: pod.Namespace, Name: name}) {
			m.snapshot.Add(&corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: template.Spec})
		}
		pod.Spec.Volumes = append(slices.Clip(pod.Spec.Volumes), corev1.Volume{
			Name: template.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: name}},
		})
	}
}

// admitWritten takes a pod that is written as bound to one of our nodes to have come
// in as any other, and to have been scheduled since.
func (m *podMaker) admitWritten(origin string, pod *corev1.Pod) {
	name := pod.Spec.NodeName
	if node := m.snapshot.Nodes[name]; node != nil && !lo.HasKey(node.Status.Allocatable, admission.ResourceGPU) && node.Labels[ccv1.LabelClass] != "" {
		pod.Spec.NodeName, pod.Spec.NodeSelector = "", lo.Assign(pod.Spec.NodeSelector, lo.PickByKeys(node.Labels, []string{ccv1.LabelClass}))
	}
	m.admit(origin, pod)
	pod.Spec.NodeName = name
}

func (m *podMaker) admit(origin string, pod *corev1.Pod) {
	m.applyDefaults(pod)
	cluster := m.snapshot.Admission()
	cluster.LimitRanges = m.limitRanges[pod.Namespace]
	cluster.GKESelector = m.source.GKESelector
	warnings, err := admission.Mutate(pod, m.snapshot.Namespace(pod.Namespace), cluster)
	if admission.SelectsOnGKE(pod) && !m.source.GKESelector {
		warnings = append(warnings, admission.GKESelector+" names no class of ours: convert it with computeclass import, or give --gke-selector if the webhook has it")
	}
	for _, warning := range warnings {
		m.warn(origin, warning)
	}
	if err != nil {
		m.fail(origin, err)
	}
}

// applyDefaults covers the API server's defaults and its LimitRanger, Priority and
// RuntimeClass plugins. A class that the files lack is taken to add nothing.
func (m *podMaker) applyDefaults(pod *corev1.Pod) {
	admission.Default(pod)
	for _, limitRange := range m.limitRanges[pod.Namespace] {
		for _, limit := range limitRange.Spec.Limits {
			if limit.Type == corev1.LimitTypeContainer {
				defaultRequests(pod, lo.Assign(limit.Min, limit.Max, limit.Default, limit.DefaultRequest))
			}
		}
	}
	priority, ok := lo.Find(m.priorities, func(c *schedulingv1.PriorityClass) bool {
		return c.Name == pod.Spec.PriorityClassName || pod.Spec.PriorityClassName == "" && c.GlobalDefault
	})
	if ok {
		pod.Spec.Priority = &priority.Value
		pod.Spec.PriorityClassName = priority.Name
		pod.Spec.PreemptionPolicy = lo.CoalesceOrEmpty(priority.PreemptionPolicy, pod.Spec.PreemptionPolicy)
	}
	if runtime, ok := lo.Find(m.runtimes, func(c *nodev1.RuntimeClass) bool { return c.Name == lo.FromPtr(pod.Spec.RuntimeClassName) }); ok {
		scheduling := lo.FromPtr(runtime.Scheduling)
		pod.Spec.Overhead = lo.FromPtr(runtime.Overhead).PodFixed
		pod.Spec.NodeSelector = lo.Assign(scheduling.NodeSelector, pod.Spec.NodeSelector)
		pod.Spec.Tolerations = slices.Concat(pod.Spec.Tolerations, scheduling.Tolerations)
	}
}

func defaultRequests(pod *corev1.Pod, defaults corev1.ResourceList) {
	for _, c := range slices.Concat(lo.ToSlicePtr(pod.Spec.InitContainers), lo.ToSlicePtr(pod.Spec.Containers)) {
		for name, amount := range defaults {
			admission.DefaultResource(&c.Resources.Requests, name, amount)
		}
	}
}
