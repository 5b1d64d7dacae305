package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/ephemeral"
	volumehelpers "k8s.io/component-helpers/storage/volume"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// volume is a volume claim that only some nodes can use.
type volume struct {
	name string
	// where is what a node must match.
	where *corev1.NodeSelector
}

// reaches reports whether a node can use the volume. A CSI driver labels a node with
// a zone key of its own, such as topology.ebs.csi.aws.com/zone, only once it runs
// there, so for a predicted node the standard label stands in.
func (v volume) reaches(node *corev1.Node, stage Stage) bool {
	if zone, ok := node.Labels[corev1.LabelTopologyZone]; ok {
		aliases := map[string]string{corev1.LabelFailureDomainBetaZone: zone}
		for _, term := range v.where.NodeSelectorTerms {
			for _, r := range term.MatchExpressions {
				if stage != StageExisting && isZoneKey(r.Key) {
					aliases[r.Key] = zone
				}
			}
		}
		node = withLabels(node, lo.Assign(aliases, node.Labels))
	}
	return matchesNode(v.where, node)
}

func isZoneKey(key string) bool {
	return strings.HasPrefix(key, "topology.") && strings.HasSuffix(key, "/zone")
}

// ZoneKeys returns the labels by which the snapshot's volumes and storage classes name a zone.
func (s *Snapshot) ZoneKeys() []string {
	keys := map[string]bool{corev1.LabelTopologyZone: true}
	selectors := append(
		lo.MapToSlice(s.Volumes, func(_ string, pv *corev1.PersistentVolume) *corev1.NodeSelector {
			return lo.FromPtr(pv.Spec.NodeAffinity).Required
		}),
		lo.MapToSlice(s.Storage, func(_ string, class *storagev1.StorageClass) *corev1.NodeSelector { return allowedTopologies(class) })...)
	for _, selector := range lo.Compact(selectors) {
		for _, term := range selector.NodeSelectorTerms {
			for _, r := range term.MatchExpressions {
				keys[r.Key] = true
			}
		}
	}
	return lo.Filter(slices.Sorted(maps.Keys(keys)), func(key string, _ int) bool { return isZoneKey(key) })
}

func (v volume) describe() string {
	return "needs " + strings.Join(lo.Map(v.where.NodeSelectorTerms, func(term corev1.NodeSelectorTerm, _ int) string {
		return strings.Join(lo.Map(slices.Concat(term.MatchExpressions, term.MatchFields), func(r corev1.NodeSelectorRequirement, _ int) string {
			return fmt.Sprintf("%s %s %v", r.Key, r.Operator, r.Values)
		}), " and ")
	}), ", or ")
}

func (p *planner) resolveVolumes(pod *corev1.Pod) ([]volume, *Refusal) {
	var volumes []volume
	for i := range pod.Spec.Volumes {
		var claim *corev1.PersistentVolumeClaim
		switch v := &pod.Spec.Volumes[i]; {
		case v.PersistentVolumeClaim != nil:
			name := v.PersistentVolumeClaim.ClaimName
			if claim = p.VolumeClaims[named(pod.Namespace, name)]; claim == nil || claim.DeletionTimestamp != nil {
				others := lo.Without(lo.Keys(p.VolumeClaims), named(pod.Namespace, name))
				return nil, notFound(ccv1.ReasonVolumeNotFound, "PersistentVolumeClaim", pod.Namespace, name, others)
			}
		case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
			name := ephemeral.VolumeClaimName(pod, v)
			if claim = p.VolumeClaims[named(pod.Namespace, name)]; claim == nil {
				claim = &corev1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: name}, Spec: v.Ephemeral.VolumeClaimTemplate.Spec}
			}
		default:
			continue
		}
		selectors, problem := p.locate(claim)
		if problem != nil {
			return nil, problem
		}
		for _, where := range lo.Compact(selectors) {
			volumes = append(volumes, volume{name: claim.Name, where: where})
		}
	}
	return volumes, nil
}

// locate returns the selectors that a node must match to use a claim. A claim with no
// phase has never been in a cluster, so what the files do not say of it restricts nothing.
func (p *planner) locate(claim *corev1.PersistentVolumeClaim) ([]*corev1.NodeSelector, *Refusal) {
	live := claim.Status.Phase != ""
	if name := claim.Spec.VolumeName; name != "" {
		if pv, ok := p.Volumes[name]; ok {
			return append(zoneLabelSelectors(pv), lo.FromPtr(pv.Spec.NodeAffinity).Required), nil
		}
		return nil, lo.Ternary(live, refusef(ccv1.ReasonVolumeNotFound, "volume claim %s is bound to PersistentVolume %s, which does not exist", claim.Name, name), nil)
	}
	class := p.storageClassOf(claim)
	if class == nil || lo.FromPtr(class.VolumeBindingMode) != storagev1.VolumeBindingWaitForFirstConsumer {
		if live {
			return nil, refusef(ccv1.ReasonVolumeNotBound, "volume claim %s is not bound yet, and no node would change that", claim.Name)
		}
		return []*corev1.NodeSelector{allowedTopologies(class)}, nil
	}
	if node, ok := claim.Annotations[volumehelpers.AnnSelectedNode]; ok {
		named := corev1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}
		return []*corev1.NodeSelector{{NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{named}}}}}, nil
	}
	if class.Provisioner == volumehelpers.NotSupportedProvisioner {
		return p.locateStatic(claim)
	}
	return []*corev1.NodeSelector{allowedTopologies(class)}, nil
}

func (p *planner) storageClassOf(claim *corev1.PersistentVolumeClaim) *storagev1.StorageClass {
	if volumehelpers.PersistentVolumeClaimHasClass(claim) {
		return p.Storage[volumehelpers.GetPersistentVolumeClaimClass(claim)]
	}
	class, _ := lo.Find(sortedValues(p.Storage), func(c *storagev1.StorageClass) bool {
		return c.Annotations["storageclass.kubernetes.io/is-default-class"] == "true"
	})
	return class
}

// locateStatic is for a class that provisions nothing: the node must reach a free volume.
// Which one is the scheduler's choice; one is set aside only so that they run out.
func (p *planner) locateStatic(claim *corev1.PersistentVolumeClaim) ([]*corev1.NodeSelector, *Refusal) {
	suitable := lo.Filter(sortedValues(p.Volumes), func(pv *corev1.PersistentVolume, _ int) bool {
		anywhere := *pv
		anywhere.Spec.NodeAffinity = nil
		match, _ := volumehelpers.FindMatchingVolume(claim, []*corev1.PersistentVolume{&anywhere}, &corev1.Node{}, nil, true, true)
		return match != nil
	})
	name := named(claim.Namespace, claim.Name)
	own, ok := lo.Find(suitable, func(pv *corev1.PersistentVolume) bool { return lo.ValueOr(p.volumeUsers, pv.Name, name) == name })
	if !ok {
		return nil, refusef(ccv1.ReasonVolumeNotBound, "no free PersistentVolume is left for volume claim %s, and its class provisions none", claim.Name)
	}
	p.volumeUsers[own.Name] = name
	where := &corev1.NodeSelector{}
	for _, pv := range suitable {
		required := lo.FromPtr(pv.Spec.NodeAffinity).Required
		if required == nil {
			return nil, nil
		}
		where.NodeSelectorTerms = append(where.NodeSelectorTerms, required.NodeSelectorTerms...)
	}
	return []*corev1.NodeSelector{where}, nil
}

func allowedTopologies(class *storagev1.StorageClass) *corev1.NodeSelector {
	if class == nil || len(class.AllowedTopologies) == 0 {
		return nil
	}
	return &corev1.NodeSelector{NodeSelectorTerms: lo.Map(class.AllowedTopologies, func(term corev1.TopologySelectorTerm, _ int) corev1.NodeSelectorTerm {
		return corev1.NodeSelectorTerm{MatchExpressions: lo.Map(term.MatchLabelExpressions, func(r corev1.TopologySelectorLabelRequirement, _ int) corev1.NodeSelectorRequirement {
			return corev1.NodeSelectorRequirement{Key: r.Key, Operator: corev1.NodeSelectorOpIn, Values: r.Values}
		})}
	})}
}

// zoneLabelSelectors covers volumes that state their zones in a label, joined by "__".
// The scheduler lets a node without a zone use them.
func zoneLabelSelectors(pv *corev1.PersistentVolume) []*corev1.NodeSelector {
	zones := lo.CoalesceOrEmpty(pv.Labels[corev1.LabelTopologyZone], pv.Labels[corev1.LabelFailureDomainBetaZone])
	if zones == "" {
		return nil
	}
	return []*corev1.NodeSelector{{NodeSelectorTerms: []corev1.NodeSelectorTerm{
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpIn, Values: strings.Split(zones, "__")}}},
		{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: corev1.LabelTopologyZone, Operator: corev1.NodeSelectorOpDoesNotExist}}},
	}}}
}
