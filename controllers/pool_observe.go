package controllers

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// learntLabels are those that all nodes of a pool share, and that nobody thinks to declare.
var learntLabels = []string{corev1.LabelOSStable, corev1.LabelArchStable, corev1.LabelTopologyRegion}

// observe keeps what the pool's nodes report in its status.
func (r poolReconciler) observe(ctx context.Context, pool *ccv1.ComputePool, requests []*ccv1.NodeRequest) error {
	machine := pool.Resolved().Spec.Machine
	hash := simulator.MachineHash(machine)
	var nodes []*corev1.Node
	var cards []ccv1.Card
	for _, request := range requests {
		if request.Status.NodeName == "" || request.Ending() || simulator.MachineHash(request.Spec.Machine) != hash {
			continue
		}
		// Cards are taken before the node is ready, so that a smaller one is known by
		// the time the planner finds that a pod does not fit on it.
		found, err := r.cards(ctx, request.Status.NodeName)
		if err != nil {
			return err
		}
		cards = append(cards, lo.Map(found, func(g ccv1.PhysicalGPU, _ int) ccv1.Card { return g.Status.Card })...)
		node, err := find[corev1.Node](ctx, r.client, request.Status.NodeName)
		if err != nil {
			return err
		}
		if node != nil && request.Has(ccv1.ConditionReady) {
			nodes = append(nodes, node)
		}
	}
	accelerator := string(lo.FromPtr(machine.Accelerator).Type)
	cards = lo.Filter(cards, func(c ccv1.Card, _ int) bool { return c.Accelerator == accelerator })
	pool.Status.Observed = observed(pool.Status.Observed, hash, nodes, cards)
	return nil
}

// judgePrediction forgets what other drivers published under an earlier machine, and sums up the rest.
func (r poolReconciler) judgePrediction(pool *ccv1.ComputePool) {
	status, hash := &pool.Status, simulator.MachineHash(pool.Resolved().Spec.Machine)
	status.Published = slices.DeleteFunc(status.Published, func(p ccv1.Publication) bool { return p.MachineHash != hash })
	if len(status.Published) == 0 {
		meta.RemoveStatusCondition(&status.Conditions, ccv1.ConditionDevicesAsPredicted)
		return
	}
	messages := lo.Compact(lo.FlatMap(status.Published, func(p ccv1.Publication, _ int) []string { return []string{p.Difference, lo.FromPtr(p.Suspect).Message} }))
	r.setVerdict(&status.Conditions, pool, ccv1.ConditionDevicesAsPredicted, lo.Map(messages, func(message string, _ int) *simulator.Refusal {
		return &simulator.Refusal{Reason: ccv1.ReasonDevicesDiffer, Message: message}
	}))
}

// observed returns the least of what there is now, and what was known before where there is nothing.
func observed(previous *ccv1.ObservedMachine, hash string, nodes []*corev1.Node, cards []ccv1.Card) *ccv1.ObservedMachine {
	result := &ccv1.ObservedMachine{MachineHash: hash}
	if previous != nil && previous.MachineHash == hash {
		result = previous.DeepCopy()
	} else if len(nodes)+len(cards) == 0 {
		return nil
	}
	// The cache's order is random, and status must not flap with it.
	if len(nodes) > 0 {
		result.Labels = lo.PickByKeys(lo.MinBy(nodes, func(a, b *corev1.Node) bool { return a.Name < b.Name }).Labels, learntLabels)
		least := simulator.Least(lo.Map(nodes, func(n *corev1.Node, _ int) corev1.ResourceList { return n.Status.Allocatable })...)
		// A plugin's resources dip when it restarts, and a dip remembered at zero nodes would last for ever.
		result.Allocatable = lo.OmitBy(least, func(name corev1.ResourceName, amount resource.Quantity) bool {
			return strings.Contains(string(name), "/") || amount.IsZero()
		})
	}
	if len(cards) > 0 {
		known := lo.FromPtr(result.Card).MIGProfiles
		result.Card = new(slices.MinFunc(cards, func(a, b ccv1.Card) int {
			return cmp.Or(cmp.Compare(a.MemoryMiB, b.MemoryMiB), cmp.Compare(len(b.MIGProfiles), len(a.MIGProfiles)),
				cmp.Compare(a.DriverVersion, b.DriverVersion), cmp.Compare(a.ProductName, b.ProductName))
		}))
		result.Card.MIGProfiles = lo.CoalesceSliceOrEmpty(result.Card.MIGProfiles, known)
	}
	return result
}
