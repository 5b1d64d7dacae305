package state

import (
	"maps"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/api/foreign"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/reason"
)

// Snapshot is the world as the planner sees it. The planner changes none of the
// objects, so they may belong to a cache. They must have the API server's defaults.
type Snapshot struct {
	// Live is true if no node is left out, so that a pod on any other has lost its own,
	// and no pod either, other than the waiting ones in Aside, which get no place.
	Live  bool
	Aside map[types.UID]bool
	// Untried are those of them that have a class. They get a reason if a quota or a limit is what holds them up.
	Untried map[types.NamespacedName]*corev1.Pod

	Classes         map[string]*ccv1.ComputeClass
	Pools           map[string]*ccv1.ComputePool
	Requests        map[string]*ccv1.NodeRequest
	Nodes           map[string]*corev1.Node
	Namespaces      map[string]*corev1.Namespace
	DeviceClasses   map[string]*resourcev1.DeviceClass
	Slices          map[string]*resourcev1.ResourceSlice
	TaintRules      map[string]*resourcev1.DeviceTaintRule
	Volumes         map[string]*corev1.PersistentVolume
	Storage         map[string]*storagev1.StorageClass
	CSIDrivers      map[string]*storagev1.CSIDriver
	CSINodes        map[string]*storagev1.CSINode
	PriorityClasses map[string]*schedulingv1.PriorityClass

	Pods           map[types.NamespacedName]*corev1.Pod
	DaemonSets     map[types.NamespacedName]*appsv1.DaemonSet
	Claims         map[types.NamespacedName]*resourcev1.ResourceClaim
	ClaimTemplates map[types.NamespacedName]*resourcev1.ResourceClaimTemplate
	VolumeClaims   map[types.NamespacedName]*corev1.PersistentVolumeClaim
	Quotas         map[types.NamespacedName]*corev1.ResourceQuota
	Budgets        map[types.NamespacedName]*policyv1.PodDisruptionBudget

	PodGroups map[ccv1.GangReference]GangPolicy
	// Bookings are the ProvisioningRequests of our class.
	Bookings     map[types.NamespacedName]*foreign.ProvisioningRequest
	PodTemplates map[types.NamespacedName]*corev1.PodTemplate
}

// Add puts objects into the snapshot, and passes over kinds that the planner does not read.
// Pools are kept with what their backends discovered filled in, and requests as their successors will leave them.
func (s *Snapshot) Add(objects ...runtime.Object) {
	for _, object := range objects {
		s.set(object, true)
	}
}

// Remove takes out the object of the same kind and name.
func (s *Snapshot) Remove(object runtime.Object) { s.set(object, false) }

func (s *Snapshot) set(object runtime.Object, exists bool) { //nolint:cyclop // One flat case for each kind.
	switch o := object.(type) {
	case *ccv1.ComputeClass:
		store(&s.Classes, o.Name, o, exists)
	case *ccv1.ComputePool:
		store(&s.Pools, o.Name, o.Resolved(), exists)
	case *ccv1.NodeRequest:
		store(&s.Requests, o.Name, o.Next(), exists)
	case *corev1.Node:
		store(&s.Nodes, o.Name, o, exists)
	case *corev1.Namespace:
		store(&s.Namespaces, o.Name, o, exists)
	case *resourcev1.DeviceClass:
		store(&s.DeviceClasses, o.Name, o, exists)
	case *resourcev1.ResourceSlice:
		store(&s.Slices, o.Name, o, exists)
	case *resourcev1.DeviceTaintRule:
		store(&s.TaintRules, o.Name, o, exists)
	case *corev1.PersistentVolume:
		store(&s.Volumes, o.Name, o, exists)
	case *storagev1.StorageClass:
		store(&s.Storage, o.Name, o, exists)
	case *storagev1.CSIDriver:
		store(&s.CSIDrivers, o.Name, o, exists)
	case *storagev1.CSINode:
		store(&s.CSINodes, o.Name, o, exists)
	case *schedulingv1.PriorityClass:
		store(&s.PriorityClasses, o.Name, o, exists)
	case *corev1.ResourceQuota:
		store(&s.Quotas, named(o.Namespace, o.Name), o, exists)
	case *policyv1.PodDisruptionBudget:
		store(&s.Budgets, named(o.Namespace, o.Name), o, exists)
	case *corev1.Pod:
		store(&s.Pods, named(o.Namespace, o.Name), o, exists)
	case *appsv1.DaemonSet:
		store(&s.DaemonSets, named(o.Namespace, o.Name), o, exists)
	case *resourcev1.ResourceClaim:
		store(&s.Claims, named(o.Namespace, o.Name), o, exists)
	case *resourcev1.ResourceClaimTemplate:
		store(&s.ClaimTemplates, named(o.Namespace, o.Name), o, exists)
	case *corev1.PersistentVolumeClaim:
		store(&s.VolumeClaims, named(o.Namespace, o.Name), o, exists)
	default:
		s.setForGangs(object, exists)
	}
}

// Doomed reports whether a node is interrupted, or gone.
func (s *Snapshot) Doomed(name string) bool {
	if node, ok := s.Nodes[name]; ok {
		return Interrupted(node)
	}
	return s.Live && name != ""
}

// PriorityOf also works for a DaemonSet's template, which admission has not seen. It is nil for an unknown class.
func (s *Snapshot) PriorityOf(pod *corev1.Pod) *int32 {
	if pod.Spec.Priority != nil {
		return pod.Spec.Priority
	}
	if name := pod.Spec.PriorityClassName; name != "" {
		if class, ok := s.PriorityClasses[name]; ok {
			return &class.Value
		}
		return nil
	}
	defaults := lo.FilterMapToSlice(s.PriorityClasses, func(_ string, class *schedulingv1.PriorityClass) (int32, bool) {
		return class.Value, class.GlobalDefault
	})
	return new(lo.Min(defaults))
}

// Forbids applies a class's namespaceSelector. Spare room may be for no namespace in particular.
func (s *Snapshot) Forbids(className, namespace string) reason.Cause {
	class := s.Classes[className]
	if class == nil || class.Spec.NamespaceSelector == nil || namespace == "" || admission.Allows(class, s.Namespace(namespace)) {
		return nil
	}
	return reason.NamespaceNotAllowed{Class: class, Namespace: namespace}
}

// Namespace returns a namespace, or one with only its name label if the snapshot lacks it.
func (s *Snapshot) Namespace(name string) *corev1.Namespace {
	if namespace, ok := s.Namespaces[name]; ok {
		return namespace
	}
	namespace := &corev1.Namespace{}
	namespace.Name = name
	namespace.Labels = map[string]string{corev1.LabelMetadataName: name}
	return namespace
}

func store[K comparable, V any](m *map[K]V, key K, value V, exists bool) {
	if !exists {
		delete(*m, key)
		return
	}
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

// sortedValues makes a map's order that of its keys, so that plans are repeatable.
func sortedValues[V metav1.Object](m map[string]V) []V {
	return lo.Map(slices.Sorted(maps.Keys(m)), func(key string, _ int) V { return m[key] })
}

func named(namespace, name string) types.NamespacedName {
	return types.NamespacedName{Namespace: namespace, Name: name}
}
