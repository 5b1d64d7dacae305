package simulator

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// shape is waiting pods that the scheduler cannot tell apart.
type shape struct {
	footprint
	podClaims
	podTopology
	// pod stands for them all.
	pod     *corev1.Pod
	waiting []*corev1.Pod
	classes []string
	// blocked is a reason that no node would lift.
	blocked  *Refusal
	affinity nodeaffinity.RequiredNodeAffinity
	volumes  []volume

	// since is when the oldest of the pods was made.
	since time.Time
	// displaced pods stand for the successors of running ones. If they are moving, from is their node.
	displaced bool
	from      *node

	// offers are those whose empty node suits the shape, best first.
	offers []*offer
	// deviceMemory is what a pod takes on the first of them: its size, for packing.
	deviceMemory int64
}

func (p *planner) newShape(pod *corev1.Pod, f footprint, claims podClaims, volumes []volume) *shape {
	return &shape{
		footprint: f, podClaims: claims, podTopology: p.topologyOf(pod), pod: pod, volumes: volumes,
		classes: admission.Classes(pod), affinity: nodeaffinity.GetRequiredNodeAffinity(pod),
	}
}

func (s *shape) selects(node *corev1.Node) bool {
	// An invalid term matches nothing, as in the scheduler.
	matches, _ := s.affinity.Match(node)
	return matches
}

func (p *planner) loadShapes(waiting []*corev1.Pod) {
	byKey := map[[sha256.Size]byte]*shape{}
	for _, pod := range waiting {
		f, claims := p.footprintOf(pod), p.resolveClaims(pod)
		volumes, volumeProblem := p.resolveVolumes(pod)
		blocked := cmp.Or(gated(pod), claims.problem, volumeProblem)
		if blocked == nil && p.placeNominated(pod, f, claims) {
			continue
		}
		key := shapeKey(p.read.strip(pod), f, claims, volumes, blocked)
		s, ok := byKey[key]
		if !ok {
			s = p.newShape(pod, f, claims, volumes)
			s.blocked, s.since = blocked, pod.CreationTimestamp.Time
			for _, claim := range claims.shared {
				claim.shapes = append(claim.shapes, s)
			}
			byKey[key], p.shapes = s, append(p.shapes, s)
		}
		s.waiting, s.since = append(s.waiting, pod), lo.Earliest(s.since, pod.CreationTimestamp.Time)
	}
}

// placeNominated leaves a pod on the node where the scheduler is making room for it.
func (p *planner) placeNominated(pod *corev1.Pod, f footprint, claims podClaims) bool {
	n := p.byName[pod.Status.NominatedNodeName]
	if n == nil || n.closed {
		return false
	}
	s := p.newShape(pod, f, claims, nil)
	// Preemption frees CPU and memory, but never a claim's devices.
	answer, why := p.hasDevices(s, n)
	if why != nil {
		return false
	}
	p.place(s, n, answer)
	p.plan.Placed = append(p.plan.Placed, Placement{Pod: pod, Stage: n.stage, Node: n.name, Order: n.order})
	return true
}

func gated(pod *corev1.Pod) *Refusal {
	if len(pod.Spec.SchedulingGates) == 0 {
		return nil
	}
	names := lo.Map(pod.Spec.SchedulingGates, func(g corev1.PodSchedulingGate, _ int) string { return g.Name })
	return refusef(ccv1.ReasonSchedulingGated, "the pod waits for its scheduling gates: %s", strings.Join(names, ", "))
}

func shapeKey(pod *corev1.Pod, f footprint, claims podClaims, volumes []volume, blocked *Refusal) [sha256.Size]byte {
	essence := corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Labels: pod.Labels},
		Spec: corev1.PodSpec{
			NodeSelector: pod.Spec.NodeSelector, Affinity: pod.Spec.Affinity, Tolerations: pod.Spec.Tolerations,
			TopologySpreadConstraints: pod.Spec.TopologySpreadConstraints, Priority: pod.Spec.Priority,
			Containers: []corev1.Container{{Ports: f.ports, Resources: corev1.ResourceRequirements{Requests: f.requests}}},
		},
	}
	// Generated protobuf code cannot fail here, and it sorts maps.
	key := lo.Must(essence.Marshal())
	for _, claim := range claims.own {
		key = append(key, claim.Key()...)
	}
	for _, claim := range claims.shared {
		key = fmt.Appendf(key, "|claim %s", claim.name)
	}
	for _, v := range volumes {
		key = fmt.Appendf(key, "|volume %s", v.name)
	}
	return sha256.Sum256(fmt.Appendf(key, "|%v", lo.FromPtr(blocked)))
}
