package state

import (
	"cmp"
	"iter"
	"slices"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/simulator/internal/devices"
	"github.com/computeclass/computeclass/simulator/offering"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
)

// Node is a node, a request, or both. It never changes: a Refresh makes another.
type Node struct {
	// Name is the request's until a node has registered.
	Name string
	// Object is nil until then, and View is the object with the taints that pods will meet.
	Object, View *corev1.Node
	// Request is nil for a node that is not ours.
	Request *Request

	Allocatable podinfo.Resources
	Contents
	// Trespassers are pods that will never start. They are not among the contents.
	Trespassers []*corev1.Pod
	// Unallocated are pods of whose devices no allocation shows, as when files describe a busy node by its pods alone.
	Unallocated []*podinfo.Pod

	// Slices are as dra.Patterns leaves them.
	Slices  []*resourcev1.ResourceSlice
	Devices *devices.State
	// Claimed is true if anything but the node's own daemons holds a device.
	Claimed bool
	// Awaited is true if a claim is reserved here for a pod that is not bound yet.
	Awaited bool

	// Fault says what is broken of a ready request's node, or is nil.
	Fault reason.Cause

	// published are the slices without the taints of rules.
	published []*resourcev1.ResourceSlice
	// usedCards are those that claims have a part of, if each has its own mode.
	usedCards []string
}

// Contents are pods on one node, and their sum.
type Contents struct {
	// Pods are in the order of podinfo.Compare, as are the lists of some of them.
	Pods        []*podinfo.Pod
	Daemons     []*podinfo.Pod
	Terminating []*corev1.Pod
	Used        podinfo.Resources
	Ports       []corev1.ContainerPort
	// Holders counts the pods that keep the node, apart from the terminating ones.
	Holders int
	// UsesDevices is true if any of those asks for a device.
	UsesDevices bool
}

// ContentsOf adds up pods on a node.
func ContentsOf(pods []*podinfo.Pod, node *corev1.Node) Contents {
	c := Contents{Pods: slices.Clip(pods)}
	for _, pod := range pods {
		c.Used.Add(pod.Requests.Resources, 1)
		c.Ports = append(c.Ports, pod.Ports...)
		if admission.IsDaemon(pod.Object) {
			c.Daemons = append(c.Daemons, pod)
		}
		// The time matters only to a terminating pod.
		if pod.Object.DeletionTimestamp != nil {
			c.Terminating = append(c.Terminating, pod.Object)
		} else if podinfo.Holds(pod.Object, node, time.Time{}) {
			c.Holders++
			c.UsesDevices = c.UsesDevices || podinfo.AsksForDevices(pod.Object)
		}
	}
	return c
}

// Request is a NodeRequest, with the hashes of its order once they have been needed.
type Request struct {
	*ccv1.NodeRequest
	kind, offering string
}

// Kind is offering.KindOf its order.
func (r *Request) Kind() string {
	if r.kind == "" {
		r.kind = offering.KindOf(&r.Spec)
	}
	return r.kind
}

// Offering is offering.Of its order.
func (r *Request) Offering() string {
	if r.offering == "" {
		r.offering = offering.Of(&r.Spec)
	}
	return r.offering
}

// CompareRequests is oldest first. Packing starting nodes in the order in which they
// were planned repeats that plan, so that planning again finds nothing missing.
func CompareRequests(a, b *ccv1.NodeRequest) int {
	return cmp.Or(cmp.Compare(a.Spec.Sequence, b.Spec.Sequence), cmp.Compare(a.Name, b.Name))
}

// Starting reports whether the node is on its way.
func (n *Node) Starting() bool { return n.Request != nil && n.Request.Starting() }

// Class is the one whose pods the node takes, or will.
func (n *Node) Class() string {
	if n.Object == nil || n.Starting() {
		return string(n.Request.Spec.Class)
	}
	return n.Object.Labels[ccv1.LabelClass]
}

// Pools returns the pool of its request and that of its label, as far as it has them.
func (n *Node) Pools() (pools []string) {
	if n.Request != nil {
		pools = append(pools, string(n.Request.Spec.Pool))
	}
	if n.Object != nil {
		if pool := n.Object.Labels[ccv1.LabelPool]; pool != "" && !slices.Contains(pools, pool) {
			pools = append(pools, pool)
		}
	}
	return pools
}

// OrderOf returns what a node counts as toward limits, or nil.
func (c *Cluster) OrderOf(n *Node) *ccv1.NodeRequestSpec {
	if n.Request != nil {
		return &n.Request.Spec
	}
	// Files may describe a pool's nodes without their requests. One with the startup
	// taint may have registered before its request has learnt of it, which then counts for it.
	pool := c.Pools[n.Object.Labels[ccv1.LabelPool]]
	if pool == nil || hasTaint(n.Object, ccv1.TaintStartup) {
		return nil
	}
	return &ccv1.NodeRequestSpec{Class: ccv1.LabelValue(n.Class()), Pool: ccv1.LabelValue(pool.Name), Machine: pool.Spec.Machine, HourlyPrice: pool.Spec.HourlyPrice}
}

// Node returns the one that has registered under a name, or nil.
func (c *Cluster) Node(name string) *Node { return c.nodes[name] }

// AllNodes are in no order.
func (c *Cluster) AllNodes() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for _, nodes := range []map[string]*Node{c.nodes, c.unjoined} {
			for _, n := range nodes {
				if !yield(n) {
					return
				}
			}
		}
	}
}

// matchRequests pairs nodes with requests. A request knows its machine's provider ID before it knows the node's name.
func (c *Cluster) matchRequests() {
	byProviderID := make(map[string]string, len(c.Nodes))
	for name, node := range c.Nodes {
		if id := node.Spec.ProviderID; id != "" {
			byProviderID[id] = max(byProviderID[id], name)
		}
	}
	c.requestOf = make(map[string]*ccv1.NodeRequest, len(c.Requests))
	unjoined := map[string]*ccv1.NodeRequest{}
	for _, request := range c.Requests {
		name := cmp.Or(byProviderID[request.Status.ProviderID], request.Status.NodeName)
		switch rival := c.requestOf[name]; {
		case c.Nodes[name] == nil, rival != nil && CompareRequests(request, rival) < 0:
			unjoined[request.Name] = request
		case rival != nil:
			unjoined[rival.Name] = rival
			c.requestOf[name] = request
		default:
			c.requestOf[name] = request
		}
	}
	for name, n := range c.nodes {
		if lo.FromPtr(n.Request).NodeRequest != c.requestOf[name] {
			c.stale.nodes.Insert(name)
		}
	}
	c.refreshUnjoined(unjoined)
}

func (c *Cluster) refreshUnjoined(requests map[string]*ccv1.NodeRequest) {
	for name, n := range c.unjoined {
		if n.Request.NodeRequest != requests[name] {
			c.replace(c.unjoined, name, nil)
		}
	}
	for name, request := range requests {
		if c.unjoined[name] == nil {
			c.replace(c.unjoined, name, &Node{Name: name, Request: &Request{NodeRequest: request}})
		}
	}
}

// replace takes nil for a node that has gone.
func (c *Cluster) replace(nodes map[string]*Node, name string, n *Node) {
	if old := nodes[name]; old != nil {
		c.touchClass(old.Class()).nodes.remove(old)
		delete(nodes, name)
	}
	if n != nil {
		c.touchClass(n.Class()).nodes.add(n)
		nodes[name] = n
	}
}

func (c *Cluster) refreshNodes() {
	for name := range c.stale.nodes {
		var n *Node
		if object := c.Nodes[name]; object != nil {
			n = c.newNode(object, lo.FromPtr(c.nodes[name]))
		}
		c.replace(c.nodes, name, n)
		c.refreshHomeless(name)
	}
}

// newNode keeps of the node as it was what is dear to work out.
func (c *Cluster) newNode(object *corev1.Node, before Node) *Node {
	n := &Node{Name: object.Name, Object: object, View: schedulersView(object, c.requestOf[object.Name]), Allocatable: podinfo.ResourcesOf(object.Status.Allocatable)}
	if request := c.requestOf[n.Name]; request == lo.FromPtr(before.Request).NodeRequest {
		n.Request = before.Request
	} else if request != nil {
		n.Request = &Request{NodeRequest: request}
	}
	c.addPods(n)

	n.published = c.slicesOn(n.Name)
	held := c.holdingsOf(n.Name, n.published)
	n.Claimed = held.claimed
	n.Awaited = held.awaited
	if n.Request != nil && n.Request.Spec.PerCard != nil {
		n.usedCards = dra.UsedCards(held.results)
	}
	// Which of the network's devices a node can reach depends on its labels.
	if before.Devices != nil && !c.stale.everything && !c.Solver().HasNetwork() && n.hasSlicesOf(&before) {
		n.Slices = before.Slices
		n.Devices = before.Devices.Holding(held.results)
	} else {
		n.Slices = c.withTaintRules(c.plannedSlices(n))
		n.Devices = c.Solver().NewState(object, n.Slices, held.results)
	}
	n.Fault = before.Fault
	if before.Object != object || before.Request != n.Request || !slices.Equal(before.published, n.published) {
		n.Fault = faultOf(n)
	}
	return n
}

// hasSlicesOf reports whether plannedSlices is the same for a node as it was.
func (n *Node) hasSlicesOf(before *Node) bool {
	return slices.Equal(before.published, n.published) && slices.Equal(before.usedCards, n.usedCards) &&
		(before.Request == n.Request || !before.isRepublishing() && !n.isRepublishing())
}

func (c *Cluster) addPods(n *Node) {
	bound := c.pods.bound[n.Name]
	slices.SortFunc(bound, podinfo.CompareInfos)
	pods := make([]*podinfo.Pod, 0, len(bound))
	for _, pod := range bound {
		if c.trespasses(pod.Object) {
			n.Trespassers = append(n.Trespassers, pod.Object)
			continue
		}
		pods = append(pods, pod)
		if pod.Object.DeletionTimestamp == nil && !c.isAllocated(pod) {
			n.Unallocated = append(n.Unallocated, pod)
		}
	}
	n.Contents = ContentsOf(pods, n.View)
}

func (c *Cluster) isAllocated(pod *podinfo.Pod) bool {
	// The scheduler makes a claim of a real pod's extended resources.
	if pod.Object.UID == "" && slices.ContainsFunc(pod.Requests.Others, func(a podinfo.Amount) bool { return c.MappedClass(a.Name) != "" }) {
		return false
	}
	return lo.EveryBy(pod.Object.Spec.ResourceClaims, func(entry corev1.PodResourceClaim) bool {
		claim, _ := c.FindClaim(pod.Object, entry)
		return claim != nil && claim.Status.Allocation != nil
	})
}
