package cluster

import (
	"bytes"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/simulator"
)

// shrink takes from a cached object what no decision depends on, and what it has twice.
// So a cached pod or node may be patched, but never updated.
func shrink(object any) (any, error) {
	switch o := object.(type) {
	case *resourcev1.ResourceSlice:
		dra.Compact(o)
	case *corev1.Pod:
		shrinkPod(o)
	case *corev1.Node:
		o.Status.Images = nil
	}
	return cache.TransformStripManagedFields()(object)
}

func shrinkPod(pod *corev1.Pod) {
	delete(pod.Annotations, corev1.LastAppliedConfigAnnotation)
	dateVerdict(pod)
	pod.Spec.Volumes = append([]corev1.Volume(nil), lo.Filter(pod.Spec.Volumes, func(v corev1.Volume, _ int) bool {
		return v.PersistentVolumeClaim != nil || v.Ephemeral != nil || simulator.IsLocalStorage(v)
	})...)
	var lists []corev1.ResourceList
	share := func(list *corev1.ResourceList) {
		if known, ok := lo.Find(lists, func(known corev1.ResourceList) bool { return maps.Equal(known, *list) }); ok {
			*list = known
		} else if len(*list) > 0 {
			lists = append(lists, *list)
		}
	}
	for _, c := range slices.Concat(lo.ToSlicePtr(pod.Spec.InitContainers), lo.ToSlicePtr(pod.Spec.Containers)) {
		c.Command, c.Args, c.Env, c.EnvFrom, c.VolumeMounts = nil, nil, nil, nil, nil
		c.LivenessProbe, c.ReadinessProbe, c.StartupProbe, c.Lifecycle, c.SecurityContext = nil, nil, nil, nil, nil
		share(&c.Resources.Requests)
		share(&c.Resources.Limits)
	}
	for _, s := range slices.Concat(lo.ToSlicePtr(pod.Status.InitContainerStatuses), lo.ToSlicePtr(pod.Status.ContainerStatuses)) {
		s.Image, s.ImageID, s.ContainerID, s.VolumeMounts, s.User = "", "", "", nil, nil
		share(&s.AllocatedResources)
		if s.Resources != nil {
			share(&s.Resources.Requests)
			share(&s.Resources.Limits)
		}
	}
}

// dateVerdict keeps when the scheduler last changed what it says of a waiting pod. It leaves the
// condition's own times as they are when only the message changes, so the managed fields alone tell.
func dateVerdict(pod *corev1.Pod) {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
	if i < 0 || pod.Spec.NodeName != "" {
		return
	}
	verdict := &pod.Status.Conditions[i]
	for _, entry := range pod.ManagedFields {
		if entry.Time != nil && entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(corev1.PodScheduled)) {
			verdict.LastProbeTime.Time = lo.Latest(verdict.LastProbeTime.Time, entry.Time.Time)
		}
	}
}
