package controllers

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// driverName matches the DaemonSets without which a node never gets its devices: the GPU
// Operator's driver and toolkit, GKE's installer, and our agent.
var driverName = regexp.MustCompile(`nvidia-(gpu-|vgpu-)?driver|nvidia-container-toolkit|computeclass-agent`)

func isDriver(set *appsv1.DaemonSet) bool { return driverName.MatchString(set.Name) }

// checkDrivers finds a driver that would be kept off a resolved pool's nodes. Each of them
// would be paid for until its deadline, and then given back.
func (e *env) checkDrivers(ctx context.Context, pool *ccv1.ComputePool) ([]*simulator.Refusal, error) {
	if pool.Spec.Machine.Accelerator == nil {
		return nil, nil
	}
	var sets appsv1.DaemonSetList
	if err := e.client.List(ctx, &sets, client.UnsafeDisableDeepCopy); err != nil {
		return nil, err
	}
	// No class is named: a toleration must hold for all.
	order := &ccv1.NodeRequestSpec{Pool: ccv1.LabelValue(pool.Name), Machine: pool.Spec.Machine, CapacityType: pool.Spec.Capacity(), Zones: pool.Spec.Zones}
	var refusals []*simulator.Refusal
	for _, set := range lo.ToSlicePtr(sets.Items) {
		if !isDriver(set) || set.DeletionTimestamp != nil || !wouldSelect(set, order) {
			continue
		}
		if missing := untolerated(set, append(simulator.NodeTaints(order), startupTaint)); len(missing) > 0 {
			refusals = append(refusals, &simulator.Refusal{Reason: ccv1.ReasonTaintNotTolerated, Message: fmt.Sprintf(
				"DaemonSet %s/%s needs a toleration with operator Exists for %s", set.Namespace, set.Name, strings.Join(missing, " and "))})
		}
	}
	slices.SortFunc(refusals, func(a, b *simulator.Refusal) int { return strings.Compare(a.Message, b.Message) })
	return refusals, nil
}

// wouldSelect assumes the labels that the GPU Operator and feature discovery add after
// boot, unless the pool declares them otherwise.
func wouldSelect(set *appsv1.DaemonSet, order *ccv1.NodeRequestSpec) bool {
	spec := set.Spec.Template.Spec
	later := lo.PickBy(spec.NodeSelector, func(key, _ string) bool {
		return strings.HasPrefix(key, "nvidia.com/") || strings.HasPrefix(key, "feature.node.kubernetes.io/")
	})
	labels := lo.Assign(map[string]string{corev1.LabelOSStable: "linux"}, later, simulator.NodeLabels(order))
	selected, err := nodeaffinity.NewRequiredNodeAffinity(spec.NodeSelector, spec.Affinity).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Labels: labels}})
	return selected && err == nil
}

func untolerated(set *appsv1.DaemonSet, taints []corev1.Taint) []string {
	return lo.FilterMap(taints, func(taint corev1.Taint, _ int) (string, bool) {
		if taint.Key == ccv1.LabelClass {
			taint.Value = "*"
		}
		tolerated := corev1helpers.TolerationsTolerateTaint(logr.Discard(), set.Spec.Template.Spec.Tolerations, &taint, false)
		return taint.Key, !tolerated && taint.Effect != corev1.TaintEffectPreferNoSchedule
	})
}
