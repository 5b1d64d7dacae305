package controllers

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/units"
	"github.com/computeclass/computeclass/simulator"
)

// moveLedger is one class's moves during one pass. It keeps status.moved, which outlives
// the nodes: an emptied one is released at once, while its turn lasts until its pods are Ready.
type moveLedger struct {
	*decider
	snapshot *simulator.Snapshot
	// class is a copy.
	class *ccv1.ComputeClass
	// started is true once this pass has started a move.
	started bool
	// ready and turns are worked out when first needed.
	ready map[workload]int32
	turns []string
}

type workload struct{ kind, namespace, name string }

func workloadOf(pod *corev1.Pod) workload {
	owner := lo.FromPtr(metav1.GetControllerOfNoCopy(pod))
	return workload{owner.Kind, pod.Namespace, owner.Name}
}

func movedWorkload(m ccv1.MovedWorkload) workload { return workload{m.Kind, m.Namespace, m.Name} }

func isReady(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
}

func (l *moveLedger) readyPods(w workload) int32 {
	if l.ready == nil {
		l.ready = map[workload]int32{}
		for _, pod := range l.snapshot.Pods {
			if simulator.Replicated(pod) && isReady(pod) && !l.mover.evicted[pod.UID] && !simulator.CameBack(pod, l.snapshot.Nodes[pod.Spec.NodeName]) {
				l.ready[workloadOf(pod)]++
			}
		}
	}
	return l.ready[w]
}

func (l *moveLedger) save(ctx context.Context, moved []ccv1.MovedWorkload) error {
	changed := l.class.DeepCopy()
	changed.Status.Moved = moved
	err := l.patchStatus(ctx, l.class, changed)
	if err == nil {
		l.class = changed
	}
	return err
}

// record notes how many pods each workload has Ready, before its first is evicted.
func (l *moveLedger) record(ctx context.Context, move simulator.Move) error {
	moved := slices.Clone(l.class.Status.Moved)
	for _, pod := range move.Pods {
		w := workloadOf(pod)
		same := lo.Filter(moved, func(m ccv1.MovedWorkload, _ int) bool { return movedWorkload(m) == w })
		if simulator.Replicated(pod) && !slices.ContainsFunc(same, func(m ccv1.MovedWorkload) bool { return m.Request == move.Request.Name }) {
			// Another move may have one of its pods on the way.
			ready := max(l.readyPods(w), lo.FirstOrEmpty(same).Ready)
			moved = append(moved, ccv1.MovedWorkload{Request: move.Request.Name, Kind: w.kind, Namespace: w.namespace, Name: w.name, Ready: ready})
		}
	}
	return l.save(ctx, moved)
}

// awaited says why a pod's workload can spare no pod now, or returns nil.
func (l *moveLedger) awaited(ctx context.Context, pod *corev1.Pod) (*simulator.Refusal, error) {
	w := workloadOf(pod)
	for _, m := range l.class.Status.Moved {
		if movedWorkload(m) != w {
			continue
		}
		if whole, err := l.whole(ctx, m); err != nil || !whole {
			return lo.Ternary(err == nil, describeMoved(m), nil), err
		}
	}
	return nil, nil
}

// tryEvict evicts a pod, or says why not.
func (l *moveLedger) tryEvict(ctx context.Context, pod *corev1.Pod) (*simulator.Refusal, error) {
	if refusal, err := l.awaited(ctx, pod); refusal != nil || err != nil {
		return refusal, err
	}
	if err := l.evict(ctx, pod); err != nil {
		refusal := evictionRefusal(pod, err)
		return refusal, lo.Ternary(refusal == nil, err, nil)
	}
	l.mover.evicted, l.ready = lo.Assign(l.mover.evicted, map[types.UID]bool{pod.UID: true}), nil
	l.event(pod, corev1.EventTypeNormal, ccv1.ConditionMigrating, "Evict", "a node that suits it better is ready for it")
	return nil, nil
}

func describeMoved(m ccv1.MovedWorkload) *simulator.Refusal {
	return &simulator.Refusal{Reason: ccv1.ReasonWaitingForPods, Message: fmt.Sprintf("waiting for %s %s/%s to have %s Ready again", m.Kind, m.Namespace, m.Name, units.Count(int(m.Ready), "pod"))}
}

// whole reports whether a workload has as many pods Ready as before, or as it now wants.
func (l *moveLedger) whole(ctx context.Context, m ccv1.MovedWorkload) (bool, error) {
	ready := l.readyPods(movedWorkload(m))
	if ready >= m.Ready {
		return true, nil
	}
	// One that was deleted wants none.
	key, replicaSet, statefulSet := client.ObjectKey{Namespace: m.Namespace, Name: m.Name}, &appsv1.ReplicaSet{}, &appsv1.StatefulSet{}
	err := client.IgnoreNotFound(l.live.Get(ctx, key, lo.Ternary[client.Object](m.Kind == "ReplicaSet", replicaSet, statefulSet)))
	return err == nil && ready >= lo.FromPtr(replicaSet.Spec.Replicas)+lo.FromPtr(statefulSet.Spec.Replicas), err
}

// settle forgets the workloads that are whole again, unless their node has more of their pods to evict.
func (l *moveLedger) settle(ctx context.Context) error {
	var left []ccv1.MovedWorkload
	for _, m := range l.class.Status.Moved {
		whole, err := l.whole(ctx, m)
		if err != nil {
			return err
		}
		request := l.snapshot.Requests[m.Request]
		// Without active migration, a workload that never recovers must not keep the class's only turn.
		awaited := !whole && lo.FromPtr(l.class.Spec.ActiveMigration).Enabled
		if awaited || request != nil && evicting(request) && !request.Ending() {
			left = append(left, m)
		}
	}
	return l.save(ctx, left)
}

// occupied names the requests that count toward maxConcurrent.
func (l *moveLedger) occupied() []string {
	if l.turns == nil {
		l.turns = lo.Union(lo.Map(l.class.Status.Moved, func(m ccv1.MovedWorkload, _ int) string { return m.Request }),
			lo.FilterMap(lo.Values(l.snapshot.Requests), func(r *ccv1.NodeRequest, _ int) (string, bool) {
				return r.Name, string(r.Spec.Class) == l.class.Name && r.Has(ccv1.ConditionMigrating) && !r.Ending()
			}))
	}
	return l.turns
}

// noTurn returns nil if another move may start.
func (l *moveLedger) noTurn() *simulator.Refusal {
	most := max(int(lo.FromPtr(l.class.Spec.ActiveMigration).MaxConcurrent), 1)
	if len(l.occupied()) < most {
		return nil
	}
	refusal := &simulator.Refusal{Reason: ccv1.ReasonWaitingForTurn, Message: fmt.Sprintf("maxConcurrent is %d", most)}
	for _, m := range l.class.Status.Moved {
		if request := l.snapshot.Requests[m.Request]; request == nil || !evicting(request) || request.Ending() {
			refusal.Message += "; " + describeMoved(m).Message
			break
		}
	}
	return refusal
}
