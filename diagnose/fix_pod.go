package diagnose

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/suggest"
	"github.com/computeclass/computeclass/internal/units"
	"github.com/computeclass/computeclass/simulator/provision"
)

// remedy works out the fix for pods that the planner refuses.
type remedy struct {
	*group
	*provision.Case
	headline Note
	// closest is the step that gave the headline. It is zero if the pod came to none.
	closest provision.Step
}

// remedies return nothing where they know no better than the reason's general advice.
var remedies = map[ccv1.Reason]func(remedy) Fix{
	ccv1.ReasonNoClass:               remedy.nameClass,
	ccv1.ReasonClassNotFound:         remedy.correctClass,
	ccv1.ReasonNamespaceNotAllowed:   remedy.labelNamespace,
	ccv1.ReasonSchedulingGated:       remedy.liftGates,
	ccv1.ReasonClaimNotFound:         remedy.correctClaim,
	ccv1.ReasonDeviceClassNotFound:   remedy.installDriver,
	ccv1.ReasonSelectorConflict:      remedy.dropSelector,
	ccv1.ReasonTaintNotTolerated:     remedy.tolerate,
	ccv1.ReasonInsufficientResources: remedy.shrink,
	ccv1.ReasonSelectorError:         remedy.correctAttribute,
	ccv1.ReasonNoMatchingDevice:      remedy.findDevice,
	ccv1.ReasonNotEnoughDevices:      remedy.addPriority,
	ccv1.ReasonVolumeZoneConflict:    remedy.addPriority,
	ccv1.ReasonFeatureGateOff:        remedy.addPriority,
	ccv1.ReasonNoMatchingPool:        remedy.correctPool,
	ccv1.ReasonLimitReached:          remedy.raiseLimits,
	ccv1.ReasonPoolUnavailable:       remedy.reopenPool,
	ccv1.ReasonResourceQuotaExceeded: remedy.makeRoomInQuota,
	ccv1.ReasonNamespaceLimitReached: remedy.raiseNamespaceLimit,
	ccv1.ReasonSchedulerRefused:      remedy.fixSchedulerRefusal,
	ccv1.ReasonGangDoesNotFit:        remedy.fitGang,
	ccv1.ReasonPaused:                remedy.resume,
}

func (r remedy) fix() Fix {
	if specific, ok := remedies[r.headline.Reason]; ok {
		return specific(r)
	}
	return Fix{}
}

func (r remedy) selectClass(text, class string) Fix {
	return r.edit(text, func(spec *corev1.PodSpec) []operation {
		if len(spec.NodeSelector) == 0 {
			return []operation{set("/nodeSelector", map[string]string{ccv1.LabelClass: class})}
		}
		return []operation{set("/nodeSelector/"+escape(ccv1.LabelClass), class)}
	})
}

func (r remedy) nameClass() Fix {
	if admission.SelectsOnGKE(r.pod()) {
		return Fix{Text: "The pod names its class as on GKE. Rewrite the workload with computeclass import, or install computeclass with webhook.gkeSelector=true."}
	}
	if class := preferredClass(r.pod()); class != "" {
		return r.selectClass(fmt.Sprintf("A preferred affinity buys no node. Set nodeSelector %s to %s.", ccv1.LabelClass, class), class)
	}
	if class := r.Namespace(r.pod().Namespace).Labels[ccv1.LabelDefaultClass]; class != "" && !admission.WantsGPUs(r.pod()) && len(r.pod().Spec.ResourceClaims) == 0 {
		again := r.pod().DeepCopy()
		if _, err := admission.Mutate(again, r.Namespace(again.Namespace), r.Admission()); err == nil && len(admission.Classes(again)) == 0 {
			return Fix{Text: fmt.Sprintf("The pod asks for no device, so it takes the default class %s only if that has a priority without accelerators. "+
				"Add one and make the pod again, or give the cluster other nodes. If it should have a GPU node, set nodeSelector %s.", class, ccv1.LabelClass)}
		}
	}
	// Money is at stake, so only a class that would serve is offered, and only if it is the one.
	serving := lo.Filter(slices.Sorted(maps.Keys(r.Classes)), func(class string, _ int) bool {
		pod := r.pod().DeepCopy()
		pod.Spec.NodeSelector = lo.Assign(pod.Spec.NodeSelector, map[string]string{ccv1.LabelClass: class})
		_, err := admission.Mutate(pod, r.Namespace(pod.Namespace), r.Admission())
		return err == nil && r.inquiry.About(pod).Verdict() == nil
	})
	switch len(serving) {
	case 0:
		return Fix{}
	case 1:
		return r.selectClass(fmt.Sprintf("Set nodeSelector %s to %s, the one class that would serve it.", ccv1.LabelClass, serving[0]), serving[0])
	}
	return Fix{Text: fmt.Sprintf("Set nodeSelector %s to a class that would serve it: %s.", ccv1.LabelClass, some(serving))}
}

func (r remedy) correctClass() Fix {
	wrong := admission.Classes(r.pod())[0]
	namespace := r.Namespace(r.pod().Namespace)
	class, ok := suggest.Nearest(wrong, slices.Sorted(maps.Keys(r.Classes)))
	template := lo.FromPtrOr(r.template(), r.pod().Spec)
	switch {
	case !ok && len(r.Classes) > 0:
		return Fix{Text: fmt.Sprintf("Create the ComputeClass %s, or set %s to one that exists: %s.", wrong, ccv1.LabelClass, some(slices.Sorted(maps.Keys(r.Classes))))}
	case !ok:
		return Fix{}
	case namespace.Labels[ccv1.LabelDefaultClass] == wrong && (r.template() == nil || template.NodeSelector[ccv1.LabelClass] == ""):
		fix := r.recreate(fmt.Sprintf("Set the namespace's label %s to %s, and make the pods again.", ccv1.LabelDefaultClass, class))
		fix.Commands = append(r.labelCommand(namespace.Name, map[string]string{ccv1.LabelDefaultClass: class}), fix.Commands...)
		return fix
	case template.NodeSelector[ccv1.LabelClass] == "":
		return Fix{Text: fmt.Sprintf("Change %s to %s in the pod's label or node affinity.", wrong, class)}
	}
	return r.selectClass(fmt.Sprintf("Set nodeSelector %s to %s.", ccv1.LabelClass, class), class)
}

func (r remedy) liftGates() Fix {
	gates := admission.OtherGates(r.pod())
	if slices.ContainsFunc(gates, func(name string) bool { return strings.HasPrefix(name, "kueue.x-k8s.io/") }) {
		return Fix{"Kueue lifts the gate when the queue has quota; its Workload says what is lacking.", r.kubectl("get", "workloads.kueue.x-k8s.io", "--namespace="+r.pod().Namespace, "--output=wide")}
	}
	if admission.AwaitsQuota(r.pod()) {
		return Fix{Text: "The controller lifts the gate once the pod's claims exist, and the namespace's quotas have room for them."}
	}
	if admission.AwaitsLimit(r.pod()) {
		return Fix{Text: "Wait for whatever set the other gates to lift them. The controller then lifts its own, once the namespace's limit has room."}
	}
	fix := Fix{Text: fmt.Sprintf("Wait for whatever set %s to lift it. If that is gone, remove spec.schedulingGates from the pod.", strings.Join(gates, " and "))}
	if len(r.pods) <= maxNamed {
		fix.Commands = lo.FlatMap(r.pods, func(pod *corev1.Pod, _ int) []string { return r.patch(podRef(pod), remove("/spec/schedulingGates")) })
	}
	return fix
}

func (r remedy) correctClaim() Fix {
	namespace := r.pod().Namespace
	for _, entry := range r.pod().Spec.ResourceClaims {
		kind := "ResourceClaim"
		field := "resourceClaimName"
		name := lo.FromPtr(entry.ResourceClaimName)
		known := lo.Keys(r.Claims)
		if name == "" {
			kind = "ResourceClaimTemplate"
			field = "resourceClaimTemplateName"
			name = lo.FromPtr(entry.ResourceClaimTemplateName)
			known = lo.Keys(r.ClaimTemplates)
		}
		if _, implied := admission.ClaimTemplate(namespace, name); implied || slices.Contains(known, named(namespace, name)) {
			continue
		}
		neighbours := lo.FilterMap(known, func(n types.NamespacedName, _ int) (string, bool) { return n.Name, n.Namespace == namespace })
		right, ok := suggest.Nearest(name, slices.Sorted(slices.Values(neighbours)))
		if !ok {
			return Fix{Text: fmt.Sprintf("Create the %s %s in namespace %s. For one device of any kind, a limit of nvidia.com/gpu: 1 needs no claim.", kind, name, namespace)}
		}
		return r.edit(fmt.Sprintf("Set %s of claim %q to %s.", field, entry.Name, right), func(spec *corev1.PodSpec) []operation {
			i := slices.IndexFunc(spec.ResourceClaims, func(c corev1.PodResourceClaim) bool { return c.Name == entry.Name })
			if i < 0 {
				return nil
			}
			return []operation{set(fmt.Sprintf("/resourceClaims/%d/%s", i, field), right)}
		})
	}
	return Fix{}
}

var foreignLabel = regexp.MustCompile(`^([^/]*\.)?(cloud\.google\.com|gke\.io|amazonaws\.com|k8s\.aws|karpenter\.sh|azure\.com|nvidia\.com)/`)

func (r remedy) dropSelector() Fix {
	node := r.closest.Node()
	selector := r.pod().Spec.NodeSelector
	keys := lo.Filter(slices.Sorted(maps.Keys(selector)), func(key string, _ int) bool {
		value, ok := lo.FromPtr(node).Labels[key]
		return !ok || value != selector[key]
	})
	if node == nil || len(keys) == 0 {
		return r.addPriority()
	}
	text := fmt.Sprintf("Remove %s from nodeSelector, and let the class's priorities choose the hardware.", strings.Join(keys, " and "))
	if key, ok := lo.Find(keys, func(key string) bool { return !lo.HasKey(node.Labels, key) }); ok {
		if foreignLabel.MatchString(key) {
			text += " " + key + " is another provisioner's or operator's label."
		}
		text += fmt.Sprintf(" If the nodes do have it, declare it in machine.labels of pool %s.", r.closest.Pool)
	}
	return r.edit(text, func(spec *corev1.PodSpec) []operation {
		return lo.FilterMap(keys, func(key string, _ int) (operation, bool) {
			return remove("/nodeSelector/" + escape(key)), lo.HasKey(spec.NodeSelector, key)
		})
	})
}

// transientTaint matches taints that their owners remove once a node is set up.
var transientTaint = regexp.MustCompile(`not-ready|startup|uninitialized`)

func (r remedy) tolerate() Fix {
	taints := lo.Reject(lo.FromPtr(r.closest.Node()).Spec.Taints, func(t corev1.Taint, _ int) bool { return tolerates(r.pod().Spec.Tolerations, t) })
	if len(taints) == 0 {
		return Fix{}
	}
	first := taints[0]
	switch declared := slices.ContainsFunc(r.Pools[r.closest.Pool].Spec.Machine.Taints, func(t ccv1.Taint) bool { return t.Key == first.Key }); {
	case declared && slices.Contains(ourTaints, first.Key):
		return Fix{Text: fmt.Sprintf("Remove %s from machine.taints of pool %s: the controller sets that taint itself.", first.Key, r.closest.Pool)}
	case declared && transientTaint.MatchString(first.Key):
		return Fix{Text: fmt.Sprintf("If %s goes away by itself, move it from machine.taints to machine.startupTaints of pool %s.", first.Key, r.closest.Pool)}
	}
	names := lo.Map(taints, func(t corev1.Taint, _ int) string { return t.ToString() })
	tolerations := lo.Map(taints, func(t corev1.Taint, _ int) corev1.Toleration {
		return corev1.Toleration{Key: t.Key, Value: t.Value, Effect: t.Effect}
	})
	return r.edit(fmt.Sprintf("If pool %s is meant for this pod, add to its tolerations: %s.", r.closest.Pool, strings.Join(names, ", ")),
		func(spec *corev1.PodSpec) []operation {
			return appendTo("/tolerations", spec.Tolerations, tolerations...)
		})
}

func (r remedy) shrink() Fix {
	left := r.Excess(r.closest)
	names := slices.Sorted(maps.Keys(left))
	if len(names) == 0 {
		return Fix{}
	}
	if name, ok := lo.Find(names, func(name corev1.ResourceName) bool { return new(left[name]).IsZero() }); ok {
		return r.orPriority(Fix{Text: fmt.Sprintf("Remove the request for %s or, if the nodes have it, declare it in machine.allocatable of pool %s.", name, r.closest.Pool)})
	}
	amounts := lo.Map(names, func(name corev1.ResourceName, _ int) string { return units.Quantity(left[name]) + " " + string(name) })
	return r.orPriority(r.edit(fmt.Sprintf("If the pod can do with less, lower its requests to %s at most.", strings.Join(amounts, " and ")), func(spec *corev1.PodSpec) []operation {
		// With more than one container, whose share to cut takes judgement.
		if pod := r.pod().Spec; len(pod.Containers)+len(pod.InitContainers) > 1 || len(pod.Overhead) > 0 || pod.Resources != nil {
			return nil
		}
		return lo.FlatMap(names, func(name corev1.ResourceName, _ int) []operation {
			own := spec.Containers[0].Resources
			path := "/containers/0/resources/%s/" + escape(string(name))
			var changes []operation
			if lo.HasKey(own.Requests, name) {
				changes = append(changes, set(fmt.Sprintf(path, "requests"), left[name]))
			}
			// A limit alone is also the request. Any other stays, unless the two must be equal.
			if lo.HasKey(own.Limits, name) && (!lo.HasKey(own.Requests, name) || own.Limits[name].Equal(own.Requests[name])) {
				changes = append(changes, set(fmt.Sprintf(path, "limits"), left[name]))
			}
			return changes
		})
	}))
}
