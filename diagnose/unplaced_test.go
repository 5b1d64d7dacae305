package diagnose

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
)

func TestMistakesInThePod(t *testing.T)    { checkAll(t, podMistakes) }
func TestMistakesInTheClaim(t *testing.T)  { checkAll(t, claimMistakes) }
func TestTroubleWithTheClass(t *testing.T) { checkAll(t, classTrouble) }

const (
	withPort   = "containers: [{name: main, image: busybox, ports: [{containerPort: 80, hostPort: 9400}]}]"
	withVolume = "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	zone       = corev1.LabelTopologyZone
)

var podMistakes = map[string]situation{
	"no class": {
		manifests: Join(l4, Pods("app", 2, GPUs(1), "nodeSelector: null")), reason: ccv1.ReasonNoClass,
		fix: `kubectl patch deployment/app --namespace=default --type=json --patch '[{"op":"add","path":"/spec/template/spec/nodeSelector","value":{"computeclass.dev/class":"gpu"}}]'`,
	},
	"a class that is only preferred": {
		manifests: Join(l4, Pods("app", 1, "nodeSelector: null", `affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [
			{weight: 1, preference: {matchExpressions: [{key: computeclass.dev/class, operator: In, values: [gpu]}]}}]}}`)),
		reason: ccv1.ReasonNoClass, fix: "A preferred affinity buys no node",
	},
	"a misspelt class": {
		manifests: Join(l4, Pods("app", 1, "nodeSelector: {computeclass.dev/class: gpus}")),
		reason:    ccv1.ReasonClassNotFound, fix: `"/spec/template/spec/nodeSelector/computeclass.dev~1class","value":"gpu"`,
	},
	"a misspelt default class": {
		manifests: Join(l4, Object("v1", "Namespace", "default", "metadata: {labels: {computeclass.dev/default-class: gpus}}"), Pods("app", 1, GPUs(1), "nodeSelector: null")),
		reason:    ccv1.ReasonClassNotFound, fix: "--overwrite computeclass.dev/default-class=gpu\nkubectl delete pod/app-0 --namespace=default",
	},
	"no device, under a default class of cards": {
		manifests: Join(l4, Object("v1", "Namespace", "default", "metadata: {labels: {computeclass.dev/default-class: gpu}}"), Pods("app", 1, "nodeSelector: null")),
		reason:    ccv1.ReasonNoClass, fix: "only if that has a priority without accelerators",
	},
	"a forbidden class": {
		manifests: Join(Pool("p", ""), Class("namespaceSelector: {matchLabels: {team: ml}}"), Pods("app", 1)),
		reason:    ccv1.ReasonNamespaceNotAllowed, fix: "kubectl label namespace/default --overwrite team=ml",
	},
	"a gate": {
		manifests: Join(l4, Pods("app", 1, "schedulingGates: [{name: example.com/queue}]")),
		reason:    ccv1.ReasonSchedulingGated, fix: `"remove","path":"/spec/schedulingGates"`,
	},
	"Kueue's gate, which is not ours to lift": {
		manifests: Join(l4, Pods("app", 1, "schedulingGates: [{name: kueue.x-k8s.io/admission}]")),
		reason:    ccv1.ReasonSchedulingGated, fix: "kubectl get workloads",
	},
	"a selector against the class": {
		manifests: Join(l4, Pods("app", 1, "nodeSelector: {computeclass.dev/capacity-type: Spot}")),
		reason:    ccv1.ReasonSelectorConflict, fix: `"remove","path":"/spec/template/spec/nodeSelector/computeclass.dev~1capacity-type"`,
	},
	"another cloud's selector": {
		manifests: Join(l4, Pods("app", 1, "nodeSelector: {cloud.google.com/gke-spot: 'true'}")),
		reason:    ccv1.ReasonSelectorConflict, fix: "is another provisioner's",
	},
	"a pool's taint": {
		manifests: Join(Pool("p", "", "machine: {taints: [{key: team, value: ml, effect: NoSchedule}]}"), Class(), Pods("app", 1)),
		reason:    ccv1.ReasonTaintNotTolerated, fix: `"value":[{"key":"team","value":"ml","effect":"NoSchedule"}]`,
	},
	"a startup taint declared as lasting": {
		manifests: Join(Pool("p", "", "machine: {taints: [{key: node.cilium.io/agent-not-ready, effect: NoExecute}]}"), Class(), Pods("app", 1)),
		reason:    ccv1.ReasonTaintNotTolerated, fix: "to machine.startupTaints of pool p",
	},
	"the class's taint in the pool": {
		manifests: Join(Pool("p", "", "machine: {taints: [{key: computeclass.dev/class, value: old, effect: NoSchedule}]}"), Class(), Pods("app", 1)),
		reason:    ccv1.ReasonTaintNotTolerated, fix: "Remove computeclass.dev/class from machine.taints",
	},
	"a pod older than the webhook": {
		manifests: Join(l4, Object("v1", "Pod", "old", stored+", spec: {nodeSelector: {computeclass.dev/class: gpu}, "+GPUs(1)+"}")),
		reason:    ccv1.ReasonTaintNotTolerated, fix: "Make the pod again", notes: notes{ccv1.ReasonWebhookMissed: "made again, it would get a node"},
	},
	"too much CPU": {
		manifests: Join(l4, Daemons("d"), Pods("app", 1, Needs("cpu: 16"))),
		reason:    ccv1.ReasonInsufficientResources, message: "DaemonSets leave 15", fix: `/resources/limits/cpu","value":"15"`,
	},
	"too much CPU, with a larger pool at hand": {
		manifests: Join(Pool("p", ""), Pool("big", "", "hourlyPrice: '3', machine: {allocatable: {cpu: '64'}}"), Class("priorities: [{name: big, score: 5, pools: [p]}]"), Pods("app", 1, Needs("cpu: 20"))),
		reason:    ccv1.ReasonInsufficientResources, fix: `"/spec/priorities/-","value":{"name":"big-2","score":4,"pools":["big"]}`,
	},
	"a resource that no node has": {
		manifests: Join(l4, Pods("app", 1, Needs("example.com/nic: 1"))), reason: ccv1.ReasonInsufficientResources, fix: "Remove the request for example.com/nic",
	},
	"a DaemonSet's port": {manifests: Join(l4, Daemons("d", withPort), Pods("app", 1, withPort)), reason: ccv1.ReasonHostPortConflict, fix: "hostPort"},
	"an affinity to nothing": {
		manifests: Join(l4, Pods("app", 1, Affinity("podAffinity", "absent", corev1.LabelHostname))), reason: ccv1.ReasonPodAffinityConflict, fix: "preferred",
	},
	"spread without zones": {manifests: Join(l4, Pods("app", 1, Spread("app", zone, ""))), reason: ccv1.ReasonTopologySpread, fix: "ScheduleAnyway"},
	"a missing volume":     {manifests: Join(l4, Pods("app", 1, withVolume)), reason: ccv1.ReasonVolumeNotFound, fix: "claimName"},
	"an unbound volume": {
		manifests: Join(l4, Object("v1", "PersistentVolumeClaim", "data", "status: {phase: Pending}"), Pods("app", 1, withVolume)),
		reason:    ccv1.ReasonVolumeNotBound, fix: "WaitForFirstConsumer",
	},
	"a volume in another zone": {
		manifests: Join(Pool("p", "", "zones: [a]"), Class(), Pods("app", 1, withVolume), Object("v1", "PersistentVolumeClaim", "data", "spec: {volumeName: data}"),
			Object("v1", "PersistentVolume", "data", "metadata: {labels: {"+zone+": b}}")),
		reason: ccv1.ReasonVolumeZoneConflict, fix: "Add a pool in the volume's zone",
	},
}

var claimMistakes = map[string]situation{
	"a misspelt template": {
		manifests: Join(l4, Template("one-gpu", Requests("")), Pods("app", 1, Uses("one-gpus"))),
		reason:    ccv1.ReasonClaimNotFound, fix: `/resourceClaims/0/resourceClaimTemplateName","value":"one-gpu"`,
	},
	"a missing claim": {manifests: Join(l4, Pods("app", 1, Shares("model"))), reason: ccv1.ReasonClaimNotFound, fix: "Create the ResourceClaim model in namespace default"},
	"a claim that is being deleted": {
		manifests: Join(l4, Claim("model", Requests("")), Pods("app", 1, Shares("model"))),
		then:      func(w *World) { w.Claims[named("default", "model")].DeletionTimestamp = new(metav1.NewTime(now)) },
		reason:    ccv1.ReasonClaimUnavailable, fix: "a claim of its own",
	},
	"a DeviceClass that does not exist": {
		manifests: Join(l4, claiming("requests: [{name: gpu, exactly: {deviceClassName: gpu.example.com}}]")),
		reason:    ccv1.ReasonDeviceClassNotFound, fix: "deviceClassName to gpu.computeclass.dev",
	},
	"a misspelt attribute": {manifests: Join(l4, claiming(Requests(Where(`gpu.porfile == ""`)))), reason: ccv1.ReasonSelectorError, fix: "Change porfile to profile"},
	"the one clause that excludes every device": {
		manifests: Join(l4, claiming(Requests(Where(`(has(gpu.type) && gpu.architecture == "Hopper") && ["a"].all(x, x != "&&")`)))),
		reason:    ccv1.ReasonNoMatchingDevice, fix: "Change the claim",
		message: `needs device.attributes["gpu.computeclass.dev"].architecture == "Hopper"; the node has 1 x nvidia-l4 (22.49Gi), whose architecture is "Ada Lovelace"`,
	},
	"clauses that no one device passes": {
		manifests: Join(Pool("p", "nvidia-a100-80gb:1"), Mode("mig: {layout: [1g.10gb, 3g.40gb]}"),
			claiming(Requests(Where(`gpu.profile == "1g.10gb" && device.capacity[device.driver].memory.isGreaterThan(quantity("30Gi"))`)))),
		reason: ccv1.ReasonNoMatchingDevice, message: `isGreaterThan(quantity("30Gi")); the clauses before it leave 1 x 1g.10gb`, fix: "Change the claim",
	},
	"more memory than an instance has": {
		manifests: Join(Pool("p", "nvidia-h100-80gb:1"), Mode("mig: {profile: 1g.10gb}"), claiming(Requests("capacity: {requests: {memory: 30Gi}}"))),
		reason:    ccv1.ReasonNoMatchingDevice, message: "needs 30Gi of memory; the node has 7 x 1g.10gb (9.62Gi)", fix: "a last priority on pool p (1 x nvidia-h100-80gb)",
	},
	"a driver version that no node has reported": {
		manifests: Join(l4, claiming(Requests(Where(`gpu.driverVersion.isGreaterThan(semver("550.0.0"))`)))),
		reason:    ccv1.ReasonNoMatchingDevice, fix: "machine.accelerator.driverVersion",
	},
	"one card by its UUID":       {manifests: Join(l4, claiming(Requests(Where(`gpu.uuid == "GPU-1"`)))), reason: ccv1.ReasonNoMatchingDevice, fix: "not known before its node exists"},
	"more cards than a node has": {manifests: Join(l4, Pods("app", 1, GPUs(2))), reason: ccv1.ReasonNotEnoughDevices, message: "needs 2 devices", fix: "fewer devices"},
	"a search without end": {
		manifests: Join(Pool("p", "nvidia-h100-80gb:8"), Mode("mig: {dynamic: [1g.10gb, 4g.40gb]}"), claiming(Requests(Profile("1g.10gb", 8), Profile("4g.40gb", 8)))),
		reason:    ccv1.ReasonSearchTimedOut, fix: "largest request first",
	},
}

var (
	onlyNode = Join(Pool("p", "nvidia-l4:1", "maxNodes: 1"), Class(), oneGPU)
	wants3g  = Join(dynamicH1, claiming(Requests(Profile("3g.40gb", 1))))
)

var classTrouble = map[string]situation{
	"a mode whose feature gate is off": {
		manifests: Join(dynamicH1, oneGPU), reason: ccv1.ReasonFeatureGateOff, message: "DRAPartitionableDevices", fix: "Turn the feature gate on",
		then: func(w *World) {
			w.Classes["gpu"].Status.DisabledFeatureGates = []ccv1.FeatureGate{"DRAPartitionableDevices"}
		},
	},
	"a misspelt pool": {
		manifests: Join(Pool("spot", ""), Class("priorities: [{name: any, pools: [spto]}]"), Pods("app", 1)),
		reason:    ccv1.ReasonNoMatchingPool, fix: `"replace","path":"/spec/priorities/0/pools/0","value":"spot"`,
	},
	"no pools": {manifests: Join(Class(), Pods("app", 1)), reason: ccv1.ReasonNoMatchingPool, fix: "Create a ComputePool"},
	"an unknown card": {
		manifests: Join(l4, oneGPU), then: func(w *World) { w.Pools["p"].Spec.Machine.Accelerator.Type = "nvidia-z1" },
		reason: ccv1.ReasonUnknownAccelerator, fix: "accelerator.type",
	},
	"MIG on a card without": {manifests: Join(Pool("p", "nvidia-l4:1"), Mode("mig: {profile: 1g.10gb}"), oneGPU), reason: ccv1.ReasonInvalidMode, fix: "mig profile"},
	"a broken pool selector": {
		manifests: Join(Pool("p", ""), Mode("poolSelector: {matchExpressions: [{key: a, operator: Near}]}"), oneGPU), reason: ccv1.ReasonInvalidSelector, fix: "poolSelector",
	},
	"a machine of no size": {manifests: Join(Pool("p", "", "machine: {allocatable: null}"), Class(), oneGPU), reason: ccv1.ReasonMachineUnknown, fix: "machine.allocatable"},
	"an unknown driver": {
		manifests: Join(l4, oneGPU), then: func(w *World) { w.Classes["gpu"].Spec.Driver = "Other" }, reason: ccv1.ReasonUnsupported, fix: "valid choices",
	},
	"a class that is being deleted": {
		manifests: Join(l4, oneGPU), then: func(w *World) { w.Classes["gpu"].DeletionTimestamp = new(metav1.NewTime(now)) }, reason: ccv1.ReasonDeleting, fix: "create it again",
	},
	"a paused class and pool": {
		manifests: Join(Pool("p", "", "paused: true"), Class("paused: true"), Pods("app", 1)), reason: ccv1.ReasonPaused, fix: "false on computeclass/gpu and computepool/p",
	},
	"all the limits that bind": {
		manifests: Join(Pool("p", "nvidia-l4:2", "maxNodes: 0, hourlyPrice: '1.5'"), Class("limits: {nodes: 9, accelerators: 4, hourlyPrice: '2'}"), Pods("app", 5, GPUs(1))),
		reason:    ccv1.ReasonLimitReached,
		fix:       "raise maxNodes of pool p to 3 and limits.accelerators of class gpu to 6 and limits.hourlyPrice of class gpu to 4.50. That buys 3 nodes, for 4.50 an hour.",
	},
	"a price limit and no price": {
		manifests: Join(Pool("p", ""), Class("limits: {hourlyPrice: '2'}"), Pods("app", 1)), reason: ccv1.ReasonLimitReached, fix: "give each pool an hourlyPrice",
	},
	"a stockout": {
		manifests: Join(Pool("p", "nvidia-l4:1"), Pool("other", "nvidia-l4:1"), Mode("pools: [p]"), oneGPU), then: cooling("p", ccv1.ReasonStockout, "InsufficientInstanceCapacity"),
		reason: ccv1.ReasonPoolUnavailable, message: "Stockout", fix: "tried again in 3m. Against stockouts, give the class more zones, capacity types or cards. Or give class gpu a last priority on pool other",
	},
	"the cloud's quota": {
		manifests: Join(l4, oneGPU), then: cooling("p", ccv1.ReasonQuotaExceeded, "VcpuLimitExceeded"), reason: ccv1.ReasonPoolUnavailable, message: "QuotaExceeded", fix: "raise the quota",
	},
	"the cloud's refusal": {
		manifests: Join(l4, oneGPU), then: cooling("p", ccv1.ReasonConfigurationError, "no free addresses"), reason: ccv1.ReasonPoolUnavailable, message: "ConfigurationError", fix: "addresses",
	},
	"the wrong machine": {
		manifests: Join(l4, oneGPU), then: cooling("p", ccv1.ReasonNodeMismatch, "has a T4"), reason: ccv1.ReasonPoolUnavailable, message: "NodeMismatch", fix: "what its nodes really are",
	},
	"a node that timed out for want of a driver": {
		manifests: Join(l4, oneGPU, Daemons("nvidia-driver", "tolerations: null")), then: cooling("p", ccv1.ReasonTimedOut, "not ready after 15m0s"),
		reason: ccv1.ReasonPoolUnavailable, message: "TimedOut", fix: "kubectl patch daemonset/nvidia-driver",
	},
	"a pool closed for a reason newer than we are": {
		manifests: Join(l4, oneGPU), then: cooling("p", "Eclipse", "the sun is out"), reason: ccv1.ReasonPoolUnavailable, message: "Eclipse: the sun is out", fix: "Mend what the message names",
	},
	"a namespace at its limit": {
		manifests: Join(Pool("p", "nvidia-l4:1"), Class("namespaceLimits: [{accelerators: 0}]"), Pods("app", 2, GPUs(1))), reason: ccv1.ReasonNamespaceLimitReached,
		message: "namespace default is at 0 of its accelerators of 0 in class gpu", fix: `"/spec/namespaceLimits/0/accelerators","value":2`,
	},
	"a namespace that may spend too little": {
		manifests: Join(Pool("p", "nvidia-l4:2", `hourlyPrice: "2.10"`), Class(`namespaceLimits: [{hourlyPrice: "1"}]`), Pods("app", 3, GPUs(1))),
		reason:    ccv1.ReasonNamespaceLimitReached, message: "could take 1.05 on pool p", fix: `"/spec/namespaceLimits/0/hourlyPrice","value":"3.15"`,
	},
	"a limit on spending, and a pool without a price": {
		manifests: Join(Pool("p", "nvidia-l4:1"), Class(`namespaceLimits: [{hourlyPrice: "1"}]`), Pods("app", 1, GPUs(1))),
		reason:    ccv1.ReasonNamespaceLimitReached, fix: "Give pool p an hourlyPrice",
	},
	"a holder that is ending": {
		manifests: onlyNode, reason: ccv1.ReasonMakingRoom, message: "node p-1 once team/holder has ended", fix: "terminationGracePeriodSeconds",
		then: steps(holding("gpu-0"), func(w *World) { w.holder().DeletionTimestamp = new(metav1.NewTime(w.Now)) }),
	},
	"devices that others hold": {
		manifests: onlyNode, then: holding("gpu-0"), reason: ccv1.ReasonLimitReached, fix: `"/spec/maxNodes","value":2`,
		notes: notes{ccv1.ReasonDevicesHeld: "0 can be had (1 held); held by team/holder"},
	},
	"a high priority that is about to preempt": {
		manifests: onlyNode, then: steps(holding("gpu-0"), func(w *World) { w.app().Spec.Priority = new(int32(1000)) }), reason: ccv1.ReasonLimitReached, fix: "maxNodes",
		notes: notes{ccv1.ReasonDevicesHeld: "team/holder", ccv1.ReasonMakingRoom: "the room of team/holder on node p-1"},
	},
	"one that cannot": {
		manifests: onlyNode, reason: ccv1.ReasonLimitReached, fix: "maxNodes",
		then: steps(holding("gpu-0"), func(w *World) {
			w.app().Spec.Priority = new(int32(1000))
			w.holder().Annotations = map[string]string{ccv1.AnnotationSafeToEvict: "false"}
		}),
		notes: notes{ccv1.ReasonDevicesHeld: "team/holder", ccv1.ReasonCannotPreempt: "priority 1000, and team/holder on node p-1 only 0, but pod team/holder"},
	},
	"one that waits for its victim to end": {
		manifests: onlyNode, reason: ccv1.ReasonMakingRoom, message: "node p-1 once team/holder has left", fix: "terminationGracePeriodSeconds",
		then: steps(holding("gpu-0"), func(w *World) {
			w.Requests["p-1"].Status.Reservation = &ccv1.Reservation{
				Reason: ccv1.DisruptionPreemption, Pods: []ccv1.PodReference{{Namespace: "default", Name: "app-0"}}, Victims: []ccv1.PodReference{{Namespace: "team", Name: "holder"}},
			}
		}),
	},
	"a fragmented card": {
		manifests: wants3g, then: holding("gpu-0-mig-1g10gb-0", "gpu-0-mig-1g10gb-4"), reason: ccv1.ReasonLimitReached, fix: "maxNodes",
		notes: notes{ccv1.ReasonFragmented: "enough left in other places); held by team/holders, team/holder"},
	},
	"a card that is too full to be called fragmented": {
		manifests: wants3g, then: holding("gpu-0-mig-3g40gb-0", "gpu-0-mig-1g10gb-4"), reason: ccv1.ReasonLimitReached, fix: "maxNodes",
		notes: notes{ccv1.ReasonDevicesHeld: "(1 held, 1 overlapping what is held)"},
	},
	"a slice that is missing": {
		manifests: wants3g, reason: ccv1.ReasonLimitReached, fix: "maxNodes", notes: notes{ccv1.ReasonIncompletePool: "1 of the 2 ResourceSlices"},
		then: steps(holding(), func(w *World) { delete(w.Slices, "00000-gpu.computeclass.dev-p-1") }),
	},
	"an unhealthy card": {
		manifests: Join(onlyNode, failingCard(ccv1.ConditionHealthy, ccv1.ReasonXIDError)), reason: ccv1.ReasonLimitReached, fix: "maxNodes",
		then: steps(holding(), func(w *World) {
			w.Slices["00000-gpu.computeclass.dev-p-1"].Spec.Devices[0].Taints = []resourcev1.DeviceTaint{{Key: ccv1.TaintUnhealthy, Effect: resourcev1.DeviceTaintEffectNoSchedule}}
		}),
		notes: notes{ccv1.ReasonDeviceTainted: "1 with the taint computeclass.dev/unhealthy", ccv1.ReasonXIDError: "card 0 of node p-1: as the agent saw it"},
	},
	"a shared node of another namespace": {
		manifests: Join(Pool("p", "nvidia-l4:1", "maxNodes: 1"), Mode("sharing: {strategy: TimeSlicing, maxClients: 4}"), oneGPU,
			Object("v1", "Pod", "team/busy", "spec: {nodeName: p-1, "+Needs("cpu: 1")+"}, status: {phase: Running}")),
		then: func(w *World) {
			node := ready(w, "any")
			node.Labels[ccv1.LabelTenant] = "team"
			w.Requests[node.Name].Spec.Tenant = "team"
		},
		reason: ccv1.ReasonLimitReached, fix: "maxNodes", notes: notes{ccv1.ReasonNamespaceConflict: "serves namespace team"},
	},
	"an idle node of another namespace": {
		manifests: Join(Pool("p", "nvidia-l4:1", "maxNodes: 1"), Mode("sharing: {strategy: TimeSlicing, maxClients: 4}"), oneGPU),
		then: func(w *World) {
			node := ready(w, "any")
			node.Labels[ccv1.LabelTenant] = "team"
			w.Requests[node.Name].Spec.Tenant = "team"
		},
		reason: ccv1.ReasonNodeStarting, fix: "Wait", notes: notes{ccv1.ReasonReassigning: "being made over", ccv1.ReasonNamespaceConflict: "serves namespace team"},
	},
}
