package demand

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/simulator/internal/devices"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/state"
)

// Claims are what a pod asks of devices.
type Claims struct {
	// Own are unallocated, and used by no other pod.
	Own []devices.Claim
	// Shared are those whose identity matters: named by the pod, or already allocated.
	Shared []*SharedClaim
	// Mapped are its requests that a DeviceClass can serve.
	Mapped []MappedRequest

	problem *reason.Refusal
}

// HasClaims is false if one of the pod's claims, or what that needs, is missing.
func (c *Claims) HasClaims() bool { return c.problem == nil }

// SharedClaim is a claim that is allocated once, and then ties its pods to those devices.
type SharedClaim struct {
	devices.Claim
	Name   types.NamespacedName
	Object *resourcev1.ResourceClaim
	// Allocated is false also for one that is about to lose its devices.
	Allocated bool
}

// IsReservedFor reports whether the scheduler has given the claim to a pod.
func (c *SharedClaim) IsReservedFor(pod *corev1.Pod) bool {
	return slices.ContainsFunc(c.Object.Status.ReservedFor, func(r resourcev1.ResourceClaimConsumerReference) bool { return r.Name == pod.Name })
}

// MappedRequest is a request for an extended resource, and the claim that the scheduler makes of
// it on a node where no device plugin gives that resource. The claim is nil once it has been made.
type MappedRequest struct {
	Resource corev1.ResourceName
	Claim    *devices.Claim
}

// ClaimsOf has only the mapped requests of a pod that cannot have one of its claims.
func (r *Resolver) ClaimsOf(info *podinfo.Pod) Claims {
	pod := info.Object
	var claims Claims
	extended := r.cluster.ExtendedClaim(pod)
	if extended != nil {
		claims.Shared = append(claims.Shared, r.sharedClaim(extended))
	}
	for _, entry := range pod.Spec.ResourceClaims {
		if problem := r.addClaim(&claims, pod, entry); problem != nil {
			claims = Claims{problem: problem}
			break
		}
	}
	for _, a := range info.Requests.Others {
		class := r.cluster.MappedClass(a.Name)
		switch {
		case class == "":
		case extended != nil:
			claims.Mapped = append(claims.Mapped, MappedRequest{Resource: a.Name})
		default:
			claims.Mapped = append(claims.Mapped, MappedRequest{Resource: a.Name, Claim: new(mappedClaim(a, class))})
		}
	}
	return claims
}

func mappedClaim(a podinfo.Amount, class string) devices.Claim {
	request := &resourcev1.ExactDeviceRequest{DeviceClassName: class, AllocationMode: resourcev1.DeviceAllocationModeExactCount, Count: a.Value}
	return devices.NewClaim(string(a.Name), &resourcev1.ResourceClaimSpec{
		Devices: resourcev1.DeviceClaim{Requests: []resourcev1.DeviceRequest{{Name: "devices", Exactly: request}}},
	})
}

func (r *Resolver) addClaim(claims *Claims, pod *corev1.Pod, entry corev1.PodResourceClaim) *reason.Refusal {
	object, spec := r.cluster.FindClaim(pod, entry)
	if spec == nil {
		return r.whyNoClaim(pod, entry)
	}
	var claim devices.Claim
	if object != nil && (entry.ResourceClaimName != nil || r.cluster.HoldsDevices(object)) {
		shared := r.sharedClaim(object)
		if !slices.Contains(claims.Shared, shared) {
			claims.Shared = append(claims.Shared, shared)
		}
		if shared.Allocated {
			return nil
		}
		claim = shared.Claim
	} else {
		claim = r.ownClaim(entry.Name, spec, object).For(TenantOf(pod))
		claims.Own = append(claims.Own, claim)
	}
	for _, class := range claim.DeviceClasses() {
		if !lo.HasKey(r.cluster.DeviceClasses, class) {
			return reason.Refuse(reason.DeviceClassNotFound{Claim: entry.Name, DeviceClass: class, Known: slices.Sorted(maps.Keys(r.cluster.DeviceClasses))})
		}
	}
	return nil
}

type ownClaim struct {
	name string
	spec *resourcev1.ResourceClaimSpec
}

// ownClaim takes no object for a claim that is yet to be made.
func (r *Resolver) ownClaim(name string, spec *resourcev1.ResourceClaimSpec, object *resourcev1.ResourceClaim) devices.Claim {
	claim, ok := r.own[ownClaim{name, spec}]
	if !ok {
		claim = devices.NewClaim(name, r.confined(spec, object))
		r.own[ownClaim{name, spec}] = claim
	}
	return claim
}

// confined returns a claim's spec as the webhook leaves it, but for any tenant. One that is in the cluster, and has not met the webhook, stays as it is.
func (r *Resolver) confined(spec *resourcev1.ResourceClaimSpec, object *resourcev1.ResourceClaim) *resourcev1.ResourceClaimSpec {
	if object != nil && object.UID != "" && !dra.IsConfined(&spec.Devices) {
		return spec
	}
	spec = spec.DeepCopy()
	dra.Confine(&spec.Devices, dra.AnyTenant, r.cluster.DeviceClasses)
	return spec
}

// TenantOf returns the dra.TenantID of a pod. Spare room for no namespace in particular has one of its own.
func TenantOf(pod metav1.Object) string {
	return dra.TenantID(cmp.Or(pod.GetNamespace(), dra.AnyTenant))
}

func (r *Resolver) sharedClaim(object *resourcev1.ResourceClaim) *SharedClaim {
	if r.shared[object] == nil {
		r.shared[object] = &SharedClaim{
			Claim:  devices.NewClaim(object.Name, r.confined(&object.Spec, object)).For(TenantOf(object)),
			Name:   types.NamespacedName{Namespace: object.Namespace, Name: object.Name},
			Object: object,
			// A claim on a node that is going will be allocated anew.
			Allocated: r.cluster.HoldsDevices(object) && !r.cluster.Doomed(state.PinnedNode(object.Status.Allocation.NodeSelector)),
		}
	}
	return r.shared[object]
}

func (r *Resolver) whyNoClaim(pod *corev1.Pod, entry corev1.PodResourceClaim) *reason.Refusal {
	name := types.NamespacedName{Namespace: pod.Namespace, Name: lo.FromPtr(cmp.Or(entry.ResourceClaimName, entry.ResourceClaimTemplateName))}
	switch {
	case entry.ResourceClaimName == nil:
		return r.missing(reason.KindClaimTemplate, name, maps.Keys(r.cluster.ClaimTemplates))
	case r.cluster.Claims[name] == nil:
		return r.missing(reason.KindClaim, name, maps.Keys(r.cluster.Claims))
	}
	return reason.Refuse(reason.ClaimDeleting{Claim: name})
}

type missing struct {
	kind string
	name types.NamespacedName
}

func (r *Resolver) missing(kind string, name types.NamespacedName, known iter.Seq[types.NamespacedName]) *reason.Refusal {
	key := missing{kind, name}
	if r.notFound[key] == nil {
		cause := reason.NotFound{Kind: kind, Name: name}
		for other := range known {
			if other.Namespace == name.Namespace && other != name {
				cause.Known = append(cause.Known, other.Name)
			}
		}
		slices.Sort(cause.Known)
		r.notFound[key] = reason.Refuse(cause)
	}
	return r.notFound[key]
}
