package simulator

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/computeclass/computeclass/simulator/allowance"
	"github.com/computeclass/computeclass/simulator/internal/clock"
	"github.com/computeclass/computeclass/simulator/limits"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/provision"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/state"
)

// holds has the pods that ResourceQuotas and namespaces' limits hold up. A namespace's quotas are counted again only once it has changed.
type holds struct {
	byNamespace map[string]*verdicts
	over        map[*corev1.Pod]*reason.Refusal
}

type verdicts struct {
	over    map[*corev1.Pod]*reason.Refusal
	version uint64
	clock   *clock.Clock
}

// refresh returns the classes of the pods whose verdicts have changed.
func (h *holds) refresh(cluster *state.Cluster, allowances *allowance.Book, now time.Time) sets.Set[string] {
	untried := sync.OnceValue(func() map[string][]*corev1.Pod {
		return lo.GroupBy(lo.Values(cluster.Untried), (*corev1.Pod).GetNamespace)
	})
	next := map[string]*verdicts{}
	over := maps.Clone(allowances.Refused)
	for namespace, own := range lo.GroupBy(lo.Values(cluster.Quotas), (*corev1.ResourceQuota).GetNamespace) {
		if !cluster.HasWaiting(namespace) {
			continue
		}
		version := max(cluster.Versions.Settings, cluster.Versions.Namespace(namespace))
		v := h.byNamespace[namespace]
		if v == nil || v.version != version || !v.clock.HoldsAt(now) {
			v = &verdicts{version: version, clock: clock.At(now)}
			v.over = limits.OverQuota(cluster, own, untried()[namespace], v.clock)
		}
		next[namespace] = v
		maps.Copy(over, v.over)
	}
	changed := sets.New[string]()
	for pod := range lo.Assign(h.over, over) {
		if h.over[pod] == nil || over[pod] == nil || !h.over[pod].Equal(*over[pod]) {
			changed.Insert(state.ClassOf(pod))
		}
	}
	h.byNamespace = next
	h.over = over
	return changed
}

// result has the pods that are in no scope, since the scheduler has not tried them.
func (h *holds) result(cluster *state.Cluster, allowances *allowance.Book, now time.Time) *provision.Result {
	result := &provision.Result{}
	for pod, refusal := range h.over {
		if cluster.Untried[podinfo.Key(pod)] == pod {
			result.Unplaced = append(result.Unplaced, Unplaced{Pod: pod, Refusal: *refusal})
		}
	}
	slices.SortFunc(result.Unplaced, compareUnplaced)
	wake := clock.At(now)
	wake.WakeAt(allowances.Expires())
	for _, v := range h.byNamespace {
		wake.WakeAt(v.clock.Wake())
	}
	result.Expires = wake.Wake()
	return result
}
