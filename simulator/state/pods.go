package state

import (
	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/simulator/podinfo"
)

// podIndexes have the pods that wait, and those that are bound and have not ended.
type podIndexes struct {
	reader  podinfo.Reader
	waiting map[*corev1.Pod]*podinfo.Pod
	// waitingIn counts by namespace, with the untried ones.
	waitingIn map[string]int
	// bound and homeless are by the name of the node.
	bound, homeless map[string][]*podinfo.Pod
	unprepared      sets.Set[*corev1.Pod]
	// aside are the UIDs of Snapshot.Aside.
	aside map[types.NamespacedName]types.UID

	byTag         index[podinfo.Tag, *podinfo.Pod]
	byVolumeClaim index[types.NamespacedName, *podinfo.Pod]
	// These have all of the snapshot's.
	byNamespace index[string, *corev1.Pod]
	byDaemonSet index[types.NamespacedName, *corev1.Pod]
	byClaim     index[claimRef, *corev1.Pod]
}

func (c *Cluster) makePodIndexes() {
	bound := func(yield func(*podinfo.Pod) bool) {
		for _, pods := range c.pods.bound {
			for _, pod := range pods {
				if !yield(pod) {
					return
				}
			}
		}
	}
	all := valuesOf(&c.Pods)
	c.pods = podIndexes{
		waiting:       map[*corev1.Pod]*podinfo.Pod{},
		waitingIn:     map[string]int{},
		bound:         make(map[string][]*podinfo.Pod, len(c.Nodes)),
		homeless:      map[string][]*podinfo.Pod{},
		unprepared:    sets.New[*corev1.Pod](),
		aside:         map[types.NamespacedName]types.UID{},
		byTag:         index[podinfo.Tag, *podinfo.Pod]{all: bound, keys: (*podinfo.Pod).Tags},
		byVolumeClaim: index[types.NamespacedName, *podinfo.Pod]{all: bound, keys: volumeClaimNames},
		byNamespace:   index[string, *corev1.Pod]{all: all, keys: func(pod *corev1.Pod) []string { return []string{pod.Namespace} }},
		byDaemonSet:   index[types.NamespacedName, *corev1.Pod]{all: all, keys: daemonSetKeys, entries: map[types.NamespacedName][]*corev1.Pod{}},
		byClaim:       index[claimRef, *corev1.Pod]{all: all, keys: claimRefsOf},
	}
}

func (c *Cluster) changePod(pod *corev1.Pod, exists bool) {
	key := podinfo.Key(pod)
	defer c.touchNamespace(pod.Namespace)
	c.touchReservations(key)
	if old := c.Pods[key]; old != nil {
		c.removePod(old)
		c.Remove(old)
	}
	if uid, ok := c.pods.aside[key]; ok {
		delete(c.pods.aside, key)
		delete(c.Aside, uid)
	}
	if old := c.Untried[key]; old != nil {
		c.touchLimitsOf(old)
		delete(c.Untried, key)
		c.countWaiting(pod.Namespace, -1)
	}
	if exists && !c.setAside(pod) {
		c.Add(pod)
		c.addPod(pod)
	}
}

// setAside reports whether a pod is to get no place.
func (c *Cluster) setAside(pod *corev1.Pod) bool {
	if !c.setsAside || !podinfo.IsWaiting(pod) {
		return false
	}
	hasClass := ClassOf(pod) != ""
	if hasClass && podinfo.Unschedulable(pod) {
		return false
	}
	if hasClass {
		store(&c.Untried, podinfo.Key(pod), pod, true)
		c.countWaiting(pod.Namespace, 1)
		c.touchLimitsOf(pod)
	}
	c.pods.aside[podinfo.Key(pod)] = pod.UID
	c.Aside[pod.UID] = true
	return true
}

// touchLimitsOf is for an untried pod. What it is promised bears on which of its namespace's others could be moved.
func (c *Cluster) touchLimitsOf(pod *corev1.Pod) {
	for _, name := range admission.Classes(pod) {
		if class := c.Classes[name]; class != nil && len(class.Spec.NamespaceLimits) > 0 {
			c.touchClass(name)
		}
	}
}

func (c *Cluster) countWaiting(namespace string, delta int) {
	if c.pods.waitingIn[namespace] += delta; c.pods.waitingIn[namespace] == 0 {
		delete(c.pods.waitingIn, namespace)
	}
}

func isBound(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" && !podinfo.Finished(pod) }

func (c *Cluster) addPod(pod *corev1.Pod) {
	x := &c.pods
	x.byNamespace.add(pod)
	x.byClaim.add(pod)
	if admission.IsDaemon(pod) {
		x.byDaemonSet.add(pod)
		c.stale.daemons = true
	}
	switch {
	case isBound(pod):
		info := x.reader.Read(pod)
		x.bound[pod.Spec.NodeName] = append(x.bound[pod.Spec.NodeName], info)
		x.byTag.add(info)
		x.byVolumeClaim.add(info)
		if podinfo.Unprepared(pod) {
			x.unprepared.Insert(pod)
		}
		c.countRules(info, 1)
		c.touchNode(pod.Spec.NodeName)
	case podinfo.IsWaiting(pod):
		info := x.reader.Read(pod)
		x.waiting[pod] = info
		c.countWaiting(pod.Namespace, 1)
		c.countRules(info, 1)
		c.touchClassOf(pod).waiting.add(info)
	}
}

func (c *Cluster) removePod(pod *corev1.Pod) {
	x := &c.pods
	x.byNamespace.remove(pod)
	x.byClaim.remove(pod)
	if admission.IsDaemon(pod) {
		x.byDaemonSet.remove(pod)
		c.stale.daemons = true
	}
	if info := x.waiting[pod]; info != nil {
		delete(x.waiting, pod)
		c.countWaiting(pod.Namespace, -1)
		c.countRules(info, -1)
		c.touchClassOf(pod).waiting.remove(info)
	}
	if info, ok := lo.Find(x.bound[pod.Spec.NodeName], func(info *podinfo.Pod) bool { return info.Object == pod }); ok {
		removeFrom(x.bound, pod.Spec.NodeName, info)
		x.byTag.remove(info)
		x.byVolumeClaim.remove(info)
		x.unprepared.Delete(pod)
		c.countRules(info, -1)
		c.touchNode(pod.Spec.NodeName)
	}
}

// touchPod is for a change in something that a pod depends on.
func (c *Cluster) touchPod(pod *corev1.Pod) {
	c.touchPlaceOf(pod)
	c.touchReservations(podinfo.Key(pod))
}

func (c *Cluster) touchPlaceOf(pod *corev1.Pod) {
	c.touchNode(pod.Spec.NodeName)
	if c.pods.waiting[pod] != nil {
		c.touchClassOf(pod)
	}
}

// refreshHomeless takes the name of a node that may be gone.
func (c *Cluster) refreshHomeless(name string) {
	for _, pod := range c.pods.homeless[name] {
		c.touchClassOf(pod.Object).homeless.remove(pod)
	}
	delete(c.pods.homeless, name)
	if c.Nodes[name] != nil || !c.Doomed(name) {
		return
	}
	for _, pod := range c.pods.bound[name] {
		c.pods.homeless[name] = append(c.pods.homeless[name], pod)
		c.touchClassOf(pod.Object).homeless.add(pod)
	}
}

// HasWaiting reports whether any pod of a namespace waits, tried or not.
func (c *Cluster) HasWaiting(namespace string) bool { return c.pods.waitingIn[namespace] > 0 }

// PodsIn returns the snapshot's pods of a namespace. As with all the cluster's indexes, the list has no order and must not be changed.
func (c *Cluster) PodsIn(namespace string) []*corev1.Pod { return c.pods.byNamespace.get(namespace) }

// Tagged returns the bound pods that have a tag.
func (c *Cluster) Tagged(tag podinfo.Tag) []*podinfo.Pod { return c.pods.byTag.get(tag) }
