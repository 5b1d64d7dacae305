package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// maxRank bounds a node's fallback taints. Worse tiers than that are all alike to the scheduler.
const maxRank = 4

func isSteering(taint corev1.Taint) bool {
	return taint.Key == ccv1.TaintMigrating || strings.HasPrefix(taint.Key, ccv1.TaintFallback)
}

// steering returns the taints that send the scheduler to better nodes. They count for more
// in its score than a preferred affinity would, and work for pods that are already there.
func steering(request *ccv1.NodeRequest, node *corev1.Node, rank int, now time.Time) []corev1.Taint {
	taints := lo.Times(min(rank, maxRank), func(i int) corev1.Taint {
		return corev1.Taint{Key: fmt.Sprint(ccv1.TaintFallback, i+1), Effect: corev1.TaintEffectPreferNoSchedule}
	})
	if evicting(request) {
		closing := simulator.MigratingTaint
		closing.TimeAdded = new(metav1.NewTime(now.Truncate(time.Second)))
		taints = append(taints, lo.FindOrElse(node.Spec.Taints, closing, func(t corev1.Taint) bool { return t.MatchTaint(&closing) }))
	}
	return taints
}

// steer sets those taints, and returns the classes of which some node did not have them already.
func (d *decider) steer(ctx context.Context, snapshot *simulator.Snapshot, plan *simulator.Plan) (unsteered map[ccv1.LabelValue]bool, err error) {
	unsteered = map[ccv1.LabelValue]bool{}
	for name, rank := range plan.Ranks {
		request := snapshot.Requests[name]
		node := snapshot.Nodes[request.Status.NodeName]
		if node == nil || request.Starting() {
			continue
		}
		wanted := steering(request, node, rank, d.clock.Now())
		ours, others := lo.FilterReject(node.Spec.Taints, func(t corev1.Taint, _ int) bool { return isSteering(t) })
		if !slices.Equal(ours, wanted) {
			changed := node.DeepCopy()
			changed.Spec.Taints = slices.Concat(others, wanted)
			unsteered[request.Spec.Class] = true
			err = errors.Join(err, d.patch(ctx, node, changed))
		}
	}
	return unsteered, err
}
