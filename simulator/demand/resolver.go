package demand

import (
	"cmp"
	"encoding/binary"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/internal/devices"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/state"
)

// Resolver makes groups from the pods of a cluster, for as long as that does not change.
type Resolver struct {
	cluster *state.Cluster
	reader  podinfo.Reader

	constraints map[string]*Constraints
	own         map[ownClaim]devices.Claim
	shared      map[*resourcev1.ResourceClaim]*SharedClaim
	notFound    map[missing]*reason.Refusal
	daemons     []Daemon
}

// NewResolver takes a cluster that has been refreshed.
func NewResolver(cluster *state.Cluster) *Resolver {
	r := &Resolver{
		cluster:     cluster,
		constraints: map[string]*Constraints{},
		own:         map[ownClaim]devices.Claim{},
		shared:      map[*resourcev1.ResourceClaim]*SharedClaim{},
		notFound:    map[missing]*reason.Refusal{},
	}
	for _, d := range cluster.Daemons() {
		// Its volumes are its node's own.
		g := &Group{Pod: d.Pod, Constraints: r.constraintsOf(d.Pod), Claims: r.ClaimsOf(d.Pod), cluster: cluster}
		r.daemons = append(r.daemons, Daemon{Group: g, Set: d.Set, System: d.System})
	}
	return r
}

// Daemon is the pod that a DaemonSet puts on each node that suits it.
type Daemon struct {
	*Group
	Set types.NamespacedName
	// System daemons also run on the nodes of a class that is not for their namespace.
	System bool
}

// Cluster returns the one that it was made for.
func (r *Resolver) Cluster() *state.Cluster { return r.cluster }

// Daemons are in the order of their sets' names.
func (r *Resolver) Daemons() []Daemon { return r.daemons }

// Read is for a pod that the cluster does not have.
func (r *Resolver) Read(pod *corev1.Pod) *podinfo.Pod { return r.reader.Read(pod) }

// Groups sorts pods into groups, in the order of their first. Held has reasons of the caller's why some get no node.
func (r *Resolver) Groups(pods []*podinfo.Pod, held map[*corev1.Pod]*reason.Refusal) []*Group {
	return r.NewGrouper(held).AddAll(pods)
}

// Grouper sorts pods into groups one by one.
type Grouper struct {
	resolver *Resolver
	held     map[*corev1.Pod]*reason.Refusal
	byKey    map[string]*Group
	groups   []*Group
	// last spares its siblings the lookup of their constraints.
	last *Group
	key  []byte
}

// NewGrouper takes what Groups does.
func (r *Resolver) NewGrouper(held map[*corev1.Pod]*reason.Refusal) *Grouper {
	return &Grouper{resolver: r, held: held, byKey: map[string]*Group{}}
}

// AddAll returns all the groups so far.
func (x *Grouper) AddAll(pods []*podinfo.Pod) []*Group {
	for _, pod := range pods {
		x.Add(pod)
	}
	return x.groups
}

// Add returns the group that it has put a pod in.
func (x *Grouper) Add(pod *podinfo.Pod) *Group {
	r := x.resolver
	volumes, volumeProblem := r.volumesOf(pod.Object)
	candidate := Group{Pod: pod, Claims: r.ClaimsOf(pod), Volumes: volumes, cluster: r.cluster}
	candidate.Blocked = cmp.Or(x.held[pod.Object], r.gated(pod.Object), candidate.problem, volumeProblem)
	if x.last != nil && sameConstraints(x.last.Pod, pod) {
		candidate.Constraints = x.last.Constraints
	} else {
		candidate.Constraints = r.constraintsOf(pod)
	}
	var selecting []*podinfo.Term
	selecting, candidate.RepelledBy = r.cluster.RulesAbout(pod)

	x.key = candidate.appendKey(x.key[:0], selecting)
	g := x.byKey[string(x.key)]
	made := pod.Object.CreationTimestamp.Time
	if g == nil {
		g = new(candidate)
		g.Oldest = made
		g.setKeys()
		x.byKey[string(x.key)] = g
		x.groups = append(x.groups, g)
	}
	g.Pods = append(g.Pods, pod.Object)
	g.Oldest = lo.Earliest(g.Oldest, made)
	g.Newest = lo.Latest(g.Newest, made)
	x.last = g
	return g
}

func (r *Resolver) gated(pod *corev1.Pod) *reason.Refusal {
	gates := admission.OtherGates(pod)
	// Unless its limit refuses the pod, that gate is about to be lifted, or stays for a cause which planning will show.
	if !r.cluster.Live {
		gates = lo.Without(gates, ccv1.SchedulingGateLimit)
	}
	if len(gates) == 0 {
		return nil
	}
	return reason.Refuse(reason.SchedulingGated{Gates: gates})
}

// appendKey leaves the labels out. Pods differ by those only if a rule tells them apart, and not for a Job's name or a replica's index.
func (g *Group) appendKey(key []byte, selecting []*podinfo.Term) []byte {
	key = binary.AppendUvarint(key, uint64(g.id))
	key = appendAmounts(key, g.Requests.Amounts)
	for _, claim := range g.Own {
		key = appendField(key, 'o', claim.Key())
	}
	for _, claim := range g.Shared {
		key = appendField(key, 's', claim.Name.Name)
	}
	for _, v := range g.Volumes {
		key = appendField(key, 'v', v.identity)
	}
	for _, term := range selecting {
		key = appendField(key, 't', term.ID)
	}
	// The cluster does not know the rules of a pod that it does not have.
	for _, term := range g.Terms() {
		if term.Selects(g.Object, g.cluster) {
			key = appendField(key, 'm', term.ID)
		}
	}
	if g.Blocked != nil {
		key = appendField(key, 'b', g.Blocked.Message)
	}
	return key
}

func appendField(key []byte, kind byte, value string) []byte {
	key = binary.AppendUvarint(append(key, kind), uint64(len(value)))
	return append(key, value...)
}

func appendAmounts(key []byte, amounts []podinfo.Amount) []byte {
	for _, a := range amounts {
		key = binary.AppendVarint(appendField(key, 'a', string(a.Name)), a.Value)
	}
	return key
}

func (g *Group) setKeys() {
	key := appendAmounts(nil, g.Requests.Others)
	for _, claim := range g.Own {
		key = appendField(key, 'o', claim.SpecKey())
	}
	// Once the scheduler has made its claim, a pod needs no free device for them.
	for _, m := range g.Mapped {
		if m.Claim == nil {
			key = appendField(key, 'm', string(m.Resource))
		}
	}
	// Who may preempt a daemon gets its ports and resources.
	if len(g.Ports)+len(g.Requests.Others) > 0 {
		key = fmt.Append(key, g.Ports, g.Priority == nil, lo.FromPtr(g.Priority), lo.FromPtr(g.Object.Spec.PreemptionPolicy))
	}
	g.DeviceKey = string(key)

	key = binary.AppendUvarint(key[:0], uint64(g.id))
	for _, v := range g.Volumes {
		for _, where := range v.Where {
			key = appendField(key, 'w', string(lo.Must(where.Marshal())))
		}
	}
	g.NodeKey = string(key)

	key = key[:0]
	for _, term := range g.AntiAffinity {
		key = appendField(key, 'o', term.ID)
	}
	for _, term := range g.RepelledBy {
		key = appendField(key, 'r', term.ID)
	}
	g.PeerKey = string(key)
}
