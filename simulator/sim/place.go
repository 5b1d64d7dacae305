package sim

import (
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/computeclass/computeclass/simulator/demand"
	"github.com/computeclass/computeclass/simulator/internal/devices"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
)

// Obstacle is the kind of thing that refuses a pod. It says which other pods the node would refuse too, for as long as none leaves.
type Obstacle int

// The obstacles.
const (
	// ObstacleOther says nothing of other pods, or of later.
	ObstacleOther Obstacle = iota
	// ObstacleSize is too little CPU, memory or storage, or too many pods.
	ObstacleSize
	// ObstacleDevices refuses all groups of one DeviceKey.
	ObstacleDevices
	// ObstacleAttachments refuses all pods that would add as many volumes.
	ObstacleAttachments
	// ObstaclePeers refuses all groups of one PeerKey.
	ObstaclePeers
)

// Verdict is a node's answer to a pod.
type Verdict struct {
	// Cause is nil if the pod fits.
	Cause    reason.Cause
	Obstacle Obstacle
}

// Fits reports whether nothing has refused the pod.
func (v Verdict) Fits() bool { return v.Cause == nil }

// Place puts one of a group's pods on a node that Matches it, if there is room and topology allows.
func (s *Sim) Place(g *demand.Group, n *Node, vacant Vacant) Verdict {
	answer, verdict := s.hasRoom(g, n)
	if verdict.Fits() {
		verdict = s.assumeTopology(g, n, vacant)
	}
	if verdict.Fits() {
		s.place(g, n, answer)
	}
	return verdict
}

// Share is some of a group's pods.
type Share struct {
	Group *demand.Group
	Pods  int
}

// PlaceAll places pods on one node until it refuses one.
func (s *Sim) PlaceAll(shares []Share, n *Node) Verdict {
	for _, share := range shares {
		for range share.Pods {
			if verdict := s.Place(share.Group, n, nil); !verdict.Fits() {
				return verdict
			}
		}
	}
	return Verdict{}
}

// Check returns why Place would fail, or nil.
func (s *Sim) Check(g *demand.Group, n *Node) reason.Cause {
	defer s.Fork().Discard()
	return s.Place(g, n, nil).Cause
}

// Nominate puts a pod on the node where the scheduler is making room for it, unless its devices cannot be had there.
// Preemption frees CPU and memory, but never a claim's devices.
func (s *Sim) Nominate(g *demand.Group, n *Node) bool {
	answer, verdict := s.hasDevices(g.Object, &g.Claims, n)
	if verdict.Fits() {
		s.place(g, n, answer)
	}
	return verdict.Fits()
}

// Room checks what other pods can use up. It returns the device memory that the pod would take.
func (s *Sim) Room(g *demand.Group, n *Node) (deviceMemory int64, why reason.Cause) {
	answer, verdict := s.hasRoom(g, n)
	if answer != nil {
		deviceMemory = answer.MemoryBytes
	}
	return deviceMemory, verdict.Cause
}

// Allocations is Room, but returns what the pod's claims would get.
func (s *Sim) Allocations(g *demand.Group, n *Node) ([]resourcev1.AllocationResult, reason.Cause) {
	answer, verdict := s.hasRoom(g, n)
	return lo.FromPtr(answer).Allocations, verdict.Cause
}

// hasRoom's answer is nil for a pod that needs no new devices.
func (s *Sim) hasRoom(g *demand.Group, n *Node) (*devices.Answer, Verdict) {
	if verdict := s.canMount(g, n); !verdict.Fits() {
		return nil, verdict
	}
	if verdict := s.hasResources(g, n); !verdict.Fits() {
		return nil, verdict
	}
	if why := s.lacksPorts(g, n); why != nil {
		return nil, Verdict{why, ObstacleDevices}
	}
	return s.hasDevices(g.Object, &g.Claims, n)
}

func (s *Sim) place(g *demand.Group, n *Node, answer *devices.Answer) {
	s.save(n)
	n.occupy(g.Pod)
	n.Workloads++
	n.Planned = append(n.Planned, Assignment{Group: g, devices: s.allocate(&g.Claims, n, answer), volumes: s.mount(g, n), NeedsOpening: n.needsOpening(answer)})
	s.topology.noteResident(n, g.Pod)
	s.countPod(n, g.Pod, 1)
}

// Remove takes a pod off a node, and frees all that it has. That is a bound pod, or else the last to be
// placed there of the group that the pod stands for. It reports whether there was one. It ends every Search.
func (s *Sim) Remove(n *Node, pod *podinfo.Pod) bool {
	isPod := func(other *podinfo.Pod) bool { return other == pod }
	isPlanned := func(a Assignment) bool { return a.Group.Pod == pod }
	planned, _, wasPlanned := lo.FindLastIndexOf(n.Planned, isPlanned)
	if !wasPlanned && !slices.Contains(n.Pods, pod) {
		return false
	}
	s.save(n)
	if wasPlanned {
		n.Planned = withoutOne(n.Planned, isPlanned)
		n.Workloads--
		s.release(&planned.Group.Claims, n, planned.devices)
		s.unmount(n, planned)
	} else {
		n.Pods = withoutOne(n.Pods, isPod)
		n.daemons = withoutOne(n.daemons, isPod)
		if podinfo.Holds(pod.Object, n.Object, s.clock.Now()) {
			n.Workloads--
		}
		s.releaseBound(n, pod)
		s.unmountBound(n, pod)
		n.Claimed = n.Claimed && len(n.devices.Held()) > 0
	}
	n.Free.Add(pod.Requests.Resources, 1)
	for _, port := range pod.Ports {
		n.ports = withoutOne(n.ports, func(used corev1.ContainerPort) bool { return used == port })
	}
	s.leave(n, pod)
	s.forgetBounds(n)
	return true
}
