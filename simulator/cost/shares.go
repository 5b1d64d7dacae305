package cost

import (
	"cmp"
	"maps"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
	"github.com/computeclass/computeclass/simulator/internal/devices"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/state"
)

// node is what is on one.
type node struct {
	allocatable corev1.ResourceList
	slices      []*resourcev1.ResourceSlice
	// used and spare are what is held, and what would be.
	used, spare []stake
}

// stake is devices or requests, which its holders have in equal parts.
type stake struct {
	holders  []Holder
	devices  []devices.Result
	requests corev1.ResourceList
}

func nodesOf(snapshot *simulator.Snapshot, spare []simulator.Placement) map[string]*node {
	nodes := map[string]*node{}
	on := func(name string) *node {
		if nodes[name] == nil {
			nodes[name] = &node{allocatable: lo.FromPtr(snapshot.Nodes[name]).Status.Allocatable}
		}
		return nodes[name]
	}
	nodeOfPool := map[[2]string]*node{}
	for _, slice := range snapshot.NodesSlices() {
		n := on(*slice.Spec.NodeName)
		n.slices = append(n.slices, slice)
		nodeOfPool[[2]string{slice.Spec.Driver, slice.Spec.Pool.Name}] = n
	}
	for _, claim := range inOrder(snapshot.Claims) {
		results := lo.FromPtr(claim.Status.Allocation).Devices.Results
		for n, own := range lo.GroupBy(results, func(r devices.Result) *node { return nodeOfPool[[2]string{r.Driver, r.Pool}] }) {
			if n != nil {
				n.used = append(n.used, stake{holders: holdersOf(snapshot, claim), devices: own})
			}
		}
	}
	for _, pod := range inOrder(snapshot.Pods) {
		if pod.Spec.NodeName != "" && !podinfo.Finished(pod) {
			n := on(pod.Spec.NodeName)
			n.used = append(n.used, stake{holders: []Holder{holderOf(pod)}, requests: requestsOf(pod)})
		}
	}
	for _, place := range spare {
		n := on(place.Node)
		n.spare = append(n.spare, stake{holders: []Holder{{Use: Spare}}, devices: state.AsPatterns(place.Devices...), requests: requestsOf(place.Pod)})
	}
	return nodes
}

func inOrder[T *corev1.Pod | *resourcev1.ResourceClaim](objects map[types.NamespacedName]T) []T {
	keys := slices.SortedFunc(maps.Keys(objects), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return lo.Map(keys, func(key types.NamespacedName, _ int) T { return objects[key] })
}

func holderOf(pod *corev1.Pod) Holder { return Holder{Use: Used, Namespace: pod.Namespace, Pod: pod} }

func holdersOf(snapshot *simulator.Snapshot, claim *resourcev1.ResourceClaim) []Holder {
	var holders []Holder
	for _, user := range claim.Status.ReservedFor {
		if pod := snapshot.Pods[types.NamespacedName{Namespace: claim.Namespace, Name: user.Name}]; pod != nil && user.Resource == "pods" {
			holders = append(holders, holderOf(pod))
		}
	}
	return lo.CoalesceSliceOrEmpty(holders, []Holder{{Use: Used, Namespace: claim.Namespace, Claim: claim.Name}})
}

func requestsOf(pod *corev1.Pod) corev1.ResourceList {
	return resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
}

// shares weighs each stake by itself, and scales them to what they take together. The two differ where
// holders are short of different things, such as one of CPU and one of memory.
func (n node) shares(order *ccv1.NodeRequestSpec) (shares []share) {
	var taken float64
	var counted []stake
	for _, stakes := range [][]stake{n.used, n.spare} {
		counted = append(counted, stakes...)
		together := n.fractionOf(order, counted...) - taken
		taken += together
		alone := lo.Map(stakes, func(s stake, _ int) float64 { return n.fractionOf(order, s) })
		scale := together / max(lo.Sum(alone), negligible)
		for i, s := range stakes {
			for _, holder := range s.holders {
				shares = append(shares, share{holder, alone[i] * scale / float64(len(s.holders))})
			}
		}
	}
	return shares
}

func (n node) fractionOf(order *ccv1.NodeRequestSpec, stakes ...stake) float64 {
	meter := state.Meter{Order: order, Allocatable: n.allocatable, Slices: n.slices}
	return meter.Fraction(lo.FlatMap(stakes, func(s stake, _ int) []devices.Result { return s.devices }), func(name corev1.ResourceName) int64 {
		return lo.SumBy(stakes, func(s stake) int64 { return podinfo.AmountOf(name, s.requests[name]) })
	})
}
