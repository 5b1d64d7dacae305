package reason

import (
	"errors"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"math"
	"path/filepath"
	"reflect"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	apitypes "k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

type wording struct {
	cause   Cause
	reason  ccv1.Reason
	message string
}

var (
	errBad   = errors.New("it is bad")
	noon     = metav1.NewTime(time.Date(2026, 1, 1, 13, 0, 0, 0, time.FixedZone("", 3600)))
	claim    = apitypes.NamespacedName{Namespace: "red", Name: "card"}
	notReady = NotReady{}
	twoL4s   = Devices{{Model: "nvidia-l4"}, {Model: "nvidia-l4"}}
	peers    = Peers{Selector: labels.SelectorFromSet(labels.Set{"app": "db"}), TopologyKey: "rack"}
	quantity = resource.MustParse
)

func mismatch(filter Filter, spec ccv1.ComputePoolSpec, has string) Cause {
	pool := &ccv1.ComputePool{ObjectMeta: metav1.ObjectMeta{Name: "p", Labels: map[string]string{"team": "ml"}}, Spec: spec}
	return NoMatchingPool{Mismatches: []Mismatch{{Pool: pool, Filter: filter, Has: quantity(has)}}}
}

func pinned(pin Pin) Cause {
	return Pinned{Pod: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: "red", Name: "app", Annotations: map[string]string{ccv1.AnnotationSafeToEvict: "false"}}}, Pin: pin}
}

var classWordings = []wording{
	{Invalid{Reason: ccv1.ReasonInvalidMode, Err: errBad}, "InvalidMode", "it is bad"},
	{Invalid{Reason: ccv1.ReasonInvalidSelector, Field: "poolSelector", Err: errBad}, "InvalidSelector", "poolSelector: it is bad"},
	{InvalidTemplate{errors.New("resourceSlices[0]: no driver")}, "InvalidTemplate", "spec.machine.resourceSlices[0]: no driver"},
	{UnknownCard{Err: errBad}, "UnknownAccelerator", "it is bad; describe any other card in spec.machine.accelerator.model"},
	{UnknownCard{errBad, true}, "UnknownAccelerator", "it is bad; describe any other card in spec.machine.accelerator.model, or use a class with the driver External"},
	{DevicesUnknown{}, "MachineUnknown", "its devices are unknown; set spec.machine.resourceSlices, which computeclass template --from-node writes"},
	{SizeUnknown{}, "MachineUnknown", "the machine's size is unknown; set cpu and memory in spec.machine.allocatable"},
	{OfPool{"p", notReady}, "NodeNotReady", "pool p: it is not Ready"},
	{NoPriorities{"gpu"}, "NoMatchingPool", "class gpu has no priorities"},
	{FloorWithoutTenant{}, "Unsupported", "minNodes buys nothing, since a node with sharing is bought for one namespace"},
	{SelectorNotEnforced{"External"}, "Unsupported",
		"only the webhook keeps namespaceSelector: the driver External gives free devices to any pod that gets past that"},
	{NoMatchingPool{}, "NoMatchingPool", "no pool matches: there are no ComputePools"},
	{NoMatchingPool{[]Mismatch{{Pool: &ccv1.ComputePool{ObjectMeta: metav1.ObjectMeta{Name: "spot"}}, Filter: FilterPools}}, []string{"spott"}}, "NoMatchingPool",
		`no pool matches: there is no pool "spott" (did you mean "spot"?); spot is not in pools`},
	{mismatch(FilterPoolSelector, ccv1.ComputePoolSpec{}, "0"), "NoMatchingPool", "no pool matches: p has labels {team=ml}"},
	{mismatch(FilterAccelerator, ccv1.ComputePoolSpec{}, "0"), "NoMatchingPool", "no pool matches: p has no accelerator"},
	{mismatch(FilterAccelerator, ccv1.ComputePoolSpec{Machine: ccv1.Machine{Accelerator: &ccv1.Accelerator{Type: "nvidia-l4"}}}, "0"), "NoMatchingPool", "no pool matches: p has 1 x nvidia-l4"},
	{mismatch(FilterCardMemory, ccv1.ComputePoolSpec{}, "24Gi"), "NoMatchingPool", "no pool matches: p has cards of 24Gi"},
	{mismatch(FilterCapacityType, ccv1.ComputePoolSpec{CapacityType: "Spot"}, "0"), "NoMatchingPool", "no pool matches: p is Spot"},
	{mismatch(FilterZones, ccv1.ComputePoolSpec{}, "0"), "NoMatchingPool", "no pool matches: p names no zones"},
	{mismatch(FilterZones, ccv1.ComputePoolSpec{Zones: []ccv1.LabelValue{"a", "b"}}, "0"), "NoMatchingPool", "no pool matches: p may start a node in any of [a b]"},
	{mismatch(FilterMachineType, ccv1.ComputePoolSpec{Machine: ccv1.Machine{Type: "g6.xlarge"}}, "0"), "NoMatchingPool", `no pool matches: p has machine type "g6.xlarge"`},
	{mismatch(FilterCPU, ccv1.ComputePoolSpec{}, "4"), "NoMatchingPool", "no pool matches: p has 4 cpu"},
	{mismatch(FilterMemory, ccv1.ComputePoolSpec{}, "16Gi"), "NoMatchingPool", "no pool matches: p has 16Gi memory"},
}

var limitWordings = []wording{
	{ClassDeleting{"gpu"}, "Deleting", "class gpu is being deleted"},
	{ClassPaused{"gpu"}, "Paused", "class gpu is paused"},
	{PoolDeleting{"p"}, "PoolUnavailable", "pool p is being deleted"},
	{PoolPaused{"p"}, "Paused", "pool p is paused"},
	{PoolBlocked{"p", "no such group"}, "PoolUnavailable", "pool p: no such group"},
	{PoolCoolingDown{"p", &ccv1.Cooldown{Reason: ccv1.ReasonTimedOut, Message: "no node came", Until: noon}}, "PoolUnavailable",
		"pool p is not tried until 2026-01-01T12:00:00Z, after TimedOut: no node came"},
	{PoolUnusable{"p", "its nodes had no card"}, "PoolUnavailable", "pool p is not tried for this again, since its nodes had no card"},
	{PoolExcluded{"p"}, "PoolUnavailable", "pool p is taken to be unavailable"},
	{PoolFull{Pool: "p", Nodes: 3, MaxNodes: 2}, "LimitReached", "pool p is at 3 of its maxNodes of 2"},
	{PoolFull{"p", 1, 1, new("its group takes no more")}, "LimitReached", "pool p has 1 node, and its group takes no more"},
	{OverLimit{"gpu", "cpu", quantity("48"), quantity("40")}, "LimitReached", "another node would bring class gpu to 48, over its limits.cpu of 40"},
	{OverPrice{"gpu", "10.5", "9"}, "LimitReached", "another node would bring class gpu to 10.5, over its limits.hourlyPrice of 9"},
	{OverProviderLimit{"prod", "accelerators", "9", "8"}, "LimitReached", "another node would bring provider prod to 9, over its limits.accelerators of 8"},
	{UnpricedByProvider{"prod", "p"}, "LimitReached", "provider prod has limits.hourlyPrice, and no price for pool p; see its condition PricesReady, or give one in its spec.prices"},
	{Unpriced{"gpu", "p"}, "LimitReached", "class gpu has limits.hourlyPrice, and pool p has no hourlyPrice"},
}

var podWordings = []wording{
	{SchedulingGated{[]string{"a", "b"}}, "SchedulingGated", "the pod waits for its scheduling gates: a, b"},
	{NoClass{}, "NoClass", "no existing node has room, and the pod names no class; add the nodeSelector computeclass.dev/class"},
	{ClassNotFound{"traininq", []string{"training"}}, "ClassNotFound", `there is no ComputeClass "traininq" (did you mean "training"?)`},
	{NamespaceNotAllowed{&ccv1.ComputeClass{
		ObjectMeta: metav1.ObjectMeta{Name: "gpu"}, Spec: ccv1.ComputeClassSpec{NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"team": "ml"}}},
	}, "red"}, "NamespaceNotAllowed", "class gpu is for namespaces with team=ml, and red is not one"},
	{DeviceClassNotFound{Claim: "card", DeviceClass: "tpu"}, "DeviceClassNotFound", `claim "card" asks for DeviceClass "tpu", which does not exist`},
	{NotFound{Kind: KindClaimTemplate, Name: claim}, "ClaimNotFound", `there is no ResourceClaimTemplate "card" in namespace red`},
	{NotFound{Kind: KindVolumeClaim, Name: claim}, "VolumeNotFound", `there is no PersistentVolumeClaim "card" in namespace red`},
	{ClaimDeleting{claim}, "ClaimUnavailable", "ResourceClaim red/card is being deleted"},
	{
		OverNamespaceLimit{Class: "gpu", Namespace: "red", Field: LimitAccelerators, Held: 10.0 / 7, Limit: 2, Need: 1, Pods: 1, Pool: "p"}, "NamespaceLimitReached",
		"namespace red is at 1.429 of its accelerators of 2 in class gpu, and the pod could take 1 on pool p",
	},
	{
		OverNamespaceLimit{Class: "gpu", Namespace: "red", Field: LimitHourlyPrice, Held: 3, Promised: 4.5, Limit: 10, Need: 9, Pods: 2, Pool: "p"}, "NamespaceLimitReached",
		"namespace red is at 3.00 of its hourlyPrice of 10.00 in class gpu, pods that have yet to start may add 4.50, and its gang's 2 pods could take 9.00 on pool p",
	},
	{
		OverNamespaceLimit{Class: "gpu", Namespace: "red", Field: LimitHourlyPrice, Need: math.Inf(1), Pool: "p"}, "NamespaceLimitReached",
		"class gpu limits what namespace red spends, and the pod could get a node of pool p, which has no hourlyPrice",
	},
	{
		Uncharged{}, "SchedulingGated",
		"it cannot be charged to its namespace's limit, since it lacks a claim, or fits no node of its class; computeclass why says more",
	},
	{OverQuota{ChargePod, errBad}, "ResourceQuotaExceeded", "the pod cannot be made: it is bad"},
	{OverQuota{ChargeClaim, errBad}, "ResourceQuotaExceeded", "its claim cannot be made: it is bad"},
	{OverQuota{ChargeGPUs, errBad}, "ResourceQuotaExceeded", "the pod's GPUs cannot be had: it is bad"},
	{AfterOtherPods{}, "NodeStarting", "it can be planned once the other waiting pods have their nodes"},
	{Available{}, "Available", "a node could be bought"},
	{AtPriority{"best", "", notReady}, "NodeNotReady", "priority best: it is not Ready"},
	{AtPriority{"best", "p", notReady}, "NodeNotReady", "priority best on pool p: it is not Ready"},
}

var nodeWordings = []wording{
	{OtherTenant{"blue"}, "NamespaceConflict", "the node serves namespace blue"},
	{LabelMismatch{Key: "rack", Selected: "7"}, "SelectorConflict", "the pod selects rack=7; the node has no such label"},
	{LabelMismatch{Key: "rack", Required: &corev1.NodeSelectorRequirement{Operator: "In", Values: []string{"7", "8"}}, NodeLabels: map[string]string{"rack": "9"}},
		"SelectorConflict", "the pod's node affinity requires rack In [7 8]; the node has rack=9"},
	{NoTermMatches{}, "SelectorConflict", "no term of the pod's node affinity matches the node"},
	{Untolerated{corev1.Taint{Key: "hot", Effect: "NoSchedule"}}, "TaintNotTolerated", "the pod does not tolerate the taint hot:NoSchedule"},
	{Untolerated{corev1.Taint{Key: ccv1.LabelClass, Value: "gpu", Effect: "NoSchedule"}}, "TaintNotTolerated",
		"the pod does not tolerate the taint computeclass.dev/class=gpu:NoSchedule; the webhook adds that toleration, so recreate the pod"},
	{HostPortTaken{80}, "HostPortConflict", "host port 80 is taken by another pod on the node"},
	{Insufficient{"cpu", quantity("9"), quantity("8"), nil, false}, "InsufficientResources", "the pod needs 9 cpu; the node has 8"},
	{Insufficient{"cpu", quantity("8"), quantity("8"), new(quantity("7")), true}, "InsufficientResources", "the pod needs 8 cpu; the node has 8, of which DaemonSets leave 7"},
	{Insufficient{"cpu", quantity("8"), quantity("8"), new(quantity("7")), false}, "InsufficientResources", "the pod needs 8 cpu; the node has 8, of which other pods leave 7"},
	{ClaimFull{claim, 256}, "ClaimUnavailable", "claim red/card has 256 pods, the most that one claim can have"},
	{ClaimOutOfReach{claim}, "ClaimUnavailable", "claim red/card is allocated to devices that this node cannot reach"},
	{TiedByClaim{claim, "n1", notReady}, "NodeNotReady", "claim red/card ties the pod to node n1, where it is not Ready"},
	{OnIdleNode{"n1", notReady}, "NodeNotReady", "on idle node n1, which is of this kind, it is not Ready"},
	{OnNode{"n1", notReady}, "NodeNotReady", "on node n1, it is not Ready"},
	{UnsureZone{[]string{"a", "b"}, notReady}, "NodeNotReady", "it is not Ready (the pool spans a, b, so a node's zone cannot be promised; use a pool for each zone)"},
}

var deviceWordings = []wording{
	{Unserved{[]Cause{NoDevices{}}}, "NoMatchingDevice", "needs a device; the node has none"},
	{Unserved{[]Cause{NoFreeDevice{}, NoDevices{}}}, "NotEnoughDevices", "no device can be had; needs a device; the node has none"},
	{OfRequest{"card", "r0", NoDevices{}}, "NoMatchingDevice", `claim "card", request "r0" needs a device; the node has none`},
	{NoDevices{}, "NoMatchingDevice", "needs a device; the node has none"},
	{NoDeviceOfClass{"tpu", append(Devices{{"1g.10gb", "MPS", new(quantity("9Gi"))}}, twoL4s...)}, "NoMatchingDevice",
		"needs a device of class tpu; the node has 1 x 1g.10gb under MPS (9Gi), 2 x nvidia-l4"},
	{ExcludedByClause{Clause: "x == 1", Left: twoL4s, Attribute: "x", Values: []string{"2", "3"}}, "NoMatchingDevice", `needs x == 1; the node has 2 x nvidia-l4, whose x is "2" or "3"`},
	{ExcludedByClause{Clause: "x == 1", Left: twoL4s, Narrowed: true, Values: make([]string, 5)}, "NoMatchingDevice", "needs x == 1; the clauses before it leave 2 x nvidia-l4"},
	{ExcludedBySelectors{twoL4s}, "NoMatchingDevice", "has selectors that no device passes; the node has 2 x nvidia-l4"},
	{DevicesTooSmall{Capacity{"memory": quantity("30Gi"), "cores": quantity("2")}, twoL4s}, "NoMatchingDevice", "needs 2 of cores and 30Gi of memory; the node has 2 x nvidia-l4"},
	{TooFewDevices{3, twoL4s}, "NotEnoughDevices", "needs 3 devices; the node has 2 x nvidia-l4"},
	{DevicesOverlap{3, 4}, "NotEnoughDevices", "needs 3 devices; the 4 free ones overlap, and cannot be that many at once"},
	{DevicesTaken{Needs: 1, Suitable: twoL4s, Capacity: Capacity{"memory": quantity("5Gi")}}, "NotEnoughDevices", "needs 1 free with 5Gi of memory; of 2 x nvidia-l4, 0 can be had"},
	{DevicesTaken{Needs: 5, Suitable: twoL4s, Free: 4, Held: 1, Overlapped: 2, Fragmented: true, Tainted: 3, Taint: "hot"}, "NotEnoughDevices",
		"needs 5 free; of 2 x nvidia-l4, 4 can be had (1 held, 2 overlapping what is held, though the card has enough left in other places, 3 with the taint hot)"},
	{RequestsConflict{3, twoL4s}, "NotEnoughDevices", "the pod needs 3 devices at once, which cannot all be had from 2 x nvidia-l4"},
	{IncompletePool{"d", "n1", 1, 2}, "NotEnoughDevices", "driver d has published 1 of the 2 ResourceSlices of pool n1, and none counts until all are there"},
	{NoSuchAttribute{"card", "d/x"}, "NoMatchingDevice", `claim "card" is constrained by d/x, which no matching device has`},
	{TooFewDistinct{"card", "d/x", 3, 2}, "NotEnoughDevices", `claim "card" needs 3 devices that differ in d/x; the free ones have 2 values`},
	{TooFewAlike{"card", "d/x", 3, 2}, "NotEnoughDevices", `claim "card" needs 3 devices with the same d/x; the largest such group has 2 free, which cannot serve them all`},
	{SearchTimedOut{56, 900}, "SearchTimedOut", "the search among 56 devices was given up after 900 steps; list the largest request first, or split the claim"},
	{AllocatorFailed{Reason: ccv1.ReasonSelectorError, Err: errBad}, "SelectorError", "it is bad"},
	{NoFreeDevice{}, "NotEnoughDevices", "no device can be had"},
}

var (
	inZoneA = corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "zone", Operator: "In", Values: []string{"a"}}}}
	local   = LocalVolume{"data", []string{"n1"}}
)

var volumeWordings = []wording{
	{VolumeMissing{"data", "pv"}, "VolumeNotFound", "volume claim data is bound to PersistentVolume pv, which does not exist"},
	{VolumeNotBound{"data"}, "VolumeNotBound", "volume claim data is not bound yet, and no node would change that"},
	{NoFreeVolume{"data"}, "VolumeNotBound", "no free PersistentVolume is left for volume claim data, and its class provisions none"},
	{VolumeLimit{"ebs", 2, 1}, "VolumeLimitReached", "the node can attach 2 volumes of ebs and has 1, which is too few for the pod's"},
	{VolumeOnOtherNode{Claim: "data"}, "VolumeInUse", "volume claim data is ReadWriteOnce, and so can be used only on the node that is bought for other pods"},
	{VolumeOnOtherNode{"data", "n1", notReady}, "VolumeInUse", "volume claim data is ReadWriteOnce, and so can be used only on node n1, where it is not Ready"},
	{VolumeOfOtherPod{"data", ""}, "VolumeInUse", "volume claim data is ReadWriteOncePod, and another waiting pod gets it"},
	{VolumeOfOtherPod{"data", "red/db"}, "VolumeInUse", "volume claim data is ReadWriteOncePod, and pod red/db has it"},
	{LocalVolume{"data", lo.ChunkString("abcdefghijklmn", 1)}, "VolumeNodeConflict", "volume claim data can be used only on a; b; c; d; e; f; g; h; i; j; k; l; and 2 more"},
	{TiedByVolume{Volume: local}, "VolumeNodeConflict", "volume claim data can be used only on n1; no such node is there to take it"},
	{TiedByVolume{local, notReady}, "VolumeNodeConflict", "volume claim data can be used only on n1; it is not Ready"},
	{VolumeOutOfZone{Claim: "data", Needs: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{inZoneA}}}, "VolumeZoneConflict",
		"volume claim data needs zone In [a]; the node is in no known zone"},
	{VolumeOutOfZone{"data", &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{inZoneA, inZoneA}}, []string{"b", "c"}, "r"}, "VolumeZoneConflict",
		"volume claim data needs zone In [a], or zone In [a]; the node is in b or c of region r"},
}

var topologyWordings = []wording{
	{AntiAffinity{peers, true}, "PodAffinityConflict", "the pod's anti-affinity forbids a pod with {app=db} in the same rack"},
	{AntiAffinity{peers, false}, "PodAffinityConflict", "another pod's anti-affinity forbids a pod with {app=db} in the same rack"},
	{Affinity{peers}, "PodAffinityConflict", "the pod's affinity requires a pod with {app=db} in the same rack, and this node would have none"},
	{NoDomain{"rack"}, ccv1.ReasonTopologySpread, "the pod spreads over rack, and the node is in none"},
	{DomainExcluded{"rack", "7", 1}, ccv1.ReasonTopologySpread, "a node in rack=7 would put the pods that are planned elsewhere over the maxSkew of 1"},
	{Skew{"rack", "7", 4, 2, 1}, ccv1.ReasonTopologySpread, "rack=7 would have 4 of the pods and the emptiest domain 2, over the maxSkew of 1"},
	{Skew{corev1.LabelHostname, "new-p-1", 4, 2, 1}, ccv1.ReasonTopologySpread, "the node would have 4 of the pods and the emptiest domain 2, over the maxSkew of 1"},
	{NoTopologyLabel{"rack", notReady}, "NodeNotReady", "it is not Ready (it has no label rack; declare it in the pool)"},
}

var guardWordings = []wording{
	{NotScheduled{}, "SchedulerRefused", "there may be room, but the scheduler does not put the pod there"},
	{SchedulerSilent{noon.Time}, "SchedulerRefused",
		"a node had room, and the scheduler neither used it nor said anything new; none is bought until it does, or until 2026-01-01T12:00:00Z"},
	{Missed{ccv1.Miss{Count: 2, RetryAt: &noon, Cause: "too small"}}, "SchedulerRefused",
		"such nodes were bought for such pods 2 times and did not serve them, so none is until 2026-01-01T12:00:00Z; too small"},
	{OnProbation{ccv1.Miss{Cause: "too small"}}, "NodeStarting", "the last such node did not serve such pods, so one is tried before more are bought; too small"},
	{Quoted{"no", notReady}, "NodeNotReady", "it is not Ready; the scheduler said: no"},
	{Refusal{Reason: "Kept", Message: "as it was", Cause: notReady}, "Kept", "as it was"},
	{Lazy(func() Cause { return notReady }), "NodeNotReady", "it is not Ready"},
}

const optIn = "; to move it, give it the annotation " + ccv1.AnnotationSafeToEvict + "=true"

var disruptionWordings = []wording{
	{ClassGone{"gpu"}, "ClassNotFound", "its class gpu does not exist, so it takes no new pod"},
	{Cordoned{}, "NodeCordoned", "someone has cordoned it, so it is neither used nor released"},
	{NotReady{}, "NodeNotReady", "it is not Ready"},
	{ForeignTaint{corev1.Taint{Key: "hot", Effect: "NoSchedule"}}, "NodeTainted", "it has the taint hot:NoSchedule, which its pool does not declare"},
	{DevicesLost{Driver: "d", Usable: 1, Expected: 2}, "CardLost", "only 1 of its 2 devices of d can be used"},
	{DevicesLost{Resource: "nvidia.com/gpu", Usable: 1, Expected: 2}, "CardLost", "only 1 of its 2 nvidia.com/gpu can be used"},
	{NodePaused{}, "Paused", "its class or pool is paused"},
	{ScaleDownDisabled{}, "NotEvictable", "the node has the annotation " + ccv1.AnnotationScaleDownDisabled},
	{PriorityUnusable{"best", notReady}, "NodeNotReady", "its priority best is unusable: it is not Ready"},
	{MinNodes{Class: "gpu", MinNodes: 2}, "MinNodes", "class gpu has minNodes: 2"},
	{MinNodes{Priority: "best", MinNodes: 2}, "MinNodes", "priority best has minNodes: 2"},
	{NoBetterFloor{}, "MinNodes", "a minNodes needs it, and no better node can be had"},
	{pinned(PinNotSafeToEvict), "NotEvictable", "pod red/app has the annotation " + ccv1.AnnotationSafeToEvict + "=false"},
	{pinned(PinDoNotDisrupt), "NotEvictable", "pod red/app has the annotation " + ccv1.AnnotationDoNotDisrupt},
	{pinned(PinLocalStorage), "NotEvictable", "pod red/app would lose its local storage" + optIn},
	{pinned(PinNamedClaim), "NotEvictable", "pod red/app names a ResourceClaim, which ties its successor to this node too"},
	{pinned(PinToleratesMigrating), "NotEvictable", "pod red/app tolerates the taint " + ccv1.TaintMigrating + ", so its successor could land here again"},
	{pinned(PinNotReplicated), "NotEvictable", "pod red/app is not a Deployment's, ReplicaSet's or StatefulSet's" + optIn},
	{NoBetter{}, "NoMatchingPool", "its nodes are no better"},
	{NoCheaper{}, "NoMatchingPool", "its nodes are no cheaper"},
	{OtherClass{}, "NoClass", "it does not name the node's class"},
	{NoBetterPlace{"red/app", notReady}, "NodeNotReady", "pod red/app has no better place: it is not Ready"},
	{NoOtherPlace{"red/app"}, "NodeBusy", "pod red/app has no other place: no node that stays has room, and no cheaper one without cards can be bought"},
}

var wordings = lo.Flatten([][]wording{
	classWordings, limitWordings, podWordings, nodeWordings, deviceWordings, volumeWordings, topologyWordings, guardWordings, disruptionWordings, moveWordings, gangWordings,
})

func TestWords(t *testing.T) {
	for _, w := range wordings {
		refusal := Refuse(w.cause)
		assert.Equal(t, w.reason, refusal.Reason, "%T", w.cause)
		assert.Equal(t, w.message, refusal.Message)
	}
}

func TestEveryCauseHasItsWordsTested(t *testing.T) {
	tested := lo.Map(wordings, func(w wording, _ int) string { return reflect.TypeOf(w.cause).Name() })
	var causes []string
	for _, path := range lo.Must(filepath.Glob("*.go")) {
		for _, declaration := range lo.Must(parser.ParseFile(token.NewFileSet(), path, nil, 0)).Decls {
			if method, ok := declaration.(*ast.FuncDecl); ok && method.Name.Name == "explain" {
				causes = append(causes, types.ExprString(method.Recv.List[0].Type))
			}
		}
	}
	assert.ElementsMatch(t, causes, lo.Uniq(tested))
}

func TestFindLooksIntoEveryCauseThatHasAnother(t *testing.T) {
	for _, w := range wordings {
		value := reflect.ValueOf(w.cause)
		if value.Kind() != reflect.Struct {
			continue
		}
		for i := range value.NumField() {
			if field := value.Field(i); field.Type() == reflect.TypeFor[Cause]() && !field.IsNil() {
				_, isNotReady := Find[NotReady](w.cause)
				_, hasNoDevices := Find[NoDevices](w.cause)
				assert.True(t, isNotReady || hasNoDevices, "%T", w.cause)
			}
		}
	}
}
