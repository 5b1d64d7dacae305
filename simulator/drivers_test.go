package simulator_test

import (
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/clustertest"
	"github.com/computeclass/computeclass/simulator/offering"
)

const nvidiaDriver = "gpu.nvidia.com"

var (
	tpuPool = Pool("p", "tpu-v5-lite-podslice:4", Chips(4))
	h100s   = Pool("p", "nvidia-h100-80gb:1")
)

func TestOtherDrivers(t *testing.T) {
	onP := func(count int) nodes { return nodes{"gpu/any/p": count} }
	cpuPools := Join(Pool("cheap-gpu", "nvidia-l4:1", "hourlyPrice: '0.1'"), Pool("p", "", "hourlyPrice: '1'"))
	for name, s := range map[string]Scenario{
		"NVIDIA's whole cards": {
			Manifests: Join(Pool("p", "nvidia-l4:2"), Driven("NVIDIA", ""), Claiming("app", 3, RequestsOf(nvidiaDriver, nvidiaDriver, "")), Pods("old", 1, GPUs(1))),
			Nodes:     onP(2), Placed: 4,
		},
		"NVIDIA's static MIG": {
			Manifests: Join(h100s, Driven("NVIDIA", "mig: {profile: 1g.10gb}"), MIGPods("app", 8, "1g.10gb")), Nodes: onP(2), Placed: 8,
		},
		"NVIDIA's dynamic MIG, a card's worth for each pod": {
			Manifests: Join(Pool("p", "nvidia-tesla-a100:1"), Driven("NVIDIA", "mig: {dynamic: [1g.5gb, 2g.10gb, 3g.20gb]}"), MIGPods("app", 4, "1g.5gb", "1g.5gb", "2g.10gb", "3g.20gb")),
			Nodes:     onP(4), Placed: 4,
		},
		"a card has one set of media engines": {
			Manifests: Join(h100s, Driven("NVIDIA", "mig: {dynamic: [1g.10gb]}"), MIGPods("app", 2, "1g.10gb+me")), Nodes: onP(2), Placed: 2,
		},
		"also where its engines are not known": {
			Manifests: Join(Pool("p", "nvidia-rtx-pro-6000:1"), Driven("NVIDIA", "mig: {dynamic: [1g.24gb]}"), MIGPods("app", 2, "1g.24gb+me")), Nodes: onP(2), Placed: 2,
		},
		"Ampere under dynamic MIG has no whole card": {
			Manifests: Join(Pool("p", "nvidia-a30:1"), Driven("NVIDIA", "mig: {dynamic: [1g.6gb]}"), Claiming("app", 1, RequestsOf(nvidiaDriver, nvidiaDriver, ""))),
			Unplaced:  reasons{ccv1.ReasonNoMatchingDevice: 1},
		},
		"our DeviceClass finds nothing of NVIDIA's": {
			Manifests: Join(h100s, Driven("NVIDIA", ""), Claiming("app", 1, Requests(""))), Unplaced: reasons{ccv1.ReasonNoMatchingDevice: 1},
		},
		"a device plugin": {
			Manifests: Join(Pool("p", "nvidia-l4:2"), Driven("DevicePlugin", ""), Pods("app", 3, GPUs(1)), Pods("big", 1, GPUs(3))),
			Nodes:     onP(2), Placed: 3, Unplaced: reasons{ccv1.ReasonInsufficientResources: 1},
		},
		"a device plugin with replicas": {
			Manifests: Join(Pool("p", "nvidia-l4:1", "machine: {allocatable: {nvidia.com/gpu: 4}}"), Driven("DevicePlugin", ""), Pods("app", 4, GPUs(1))), Nodes: onP(1), Placed: 4,
		},
		"slice templates": {
			Manifests: Join(tpuPool, Driven("External", "accelerator: {type: tpu-v5-lite-podslice, minMemory: 16Gi}"), ChipPods("app", 3, 2), ChipPods("big", 1, 5)),
			Nodes:     onP(2), Placed: 3, Unplaced: reasons{ccv1.ReasonNotEnoughDevices: 1},
		},
		"another plugin's resource": {
			Manifests: Join(Pool("p", "tpu-v6e-slice:4", "machine: {allocatable: {google.com/tpu: 4}}"), Driven("External", ""), Pods("app", 2, Needs("google.com/tpu: 4"))),
			Nodes:     onP(2), Placed: 2,
		},
		"templates beside our agent's cards": {
			Manifests: Join(Pool("p", "nvidia-l4:1", Chips(1)), Class(), ChipPods("nic", 1, 1), Pods("app", 1, GPUs(1))), Nodes: onP(1), Placed: 2,
		},
		"no accelerator, though a card is cheaper": {
			Manifests: Join(cpuPools, Mode("accelerator: {type: none}"), Pods("app", 1)), Nodes: onP(1), Placed: 1,
		},
		"nor as the last resort": {
			Manifests: Join(cpuPools, Driven("Builtin", "accelerator: {type: none}, capacityType: Spot", "whenUnsatisfiable: ScaleUpAnyway"), Pods("app", 1)),
			Nodes:     nodes{"gpu/scale-up-anyway/p": 1}, Placed: 1,
		},
	} {
		t.Run(name, func(t *testing.T) { check(t, s) })
	}
}

func TestWhatADriverCannotGiveIsAProblemOfTheClass(t *testing.T) {
	static := func(selector string) string {
		return Pool("p", "nvidia-h100-80gb:1", "backend: {external: null, static: {nodeSelector: {"+selector+"}}}")
	}
	device := func(fields string) string {
		return Pool("p", "", "machine: {resourceSlices: [{driver: a.example, devices: [{name: d, "+fields+"}]}]}")
	}
	for want, manifests := range map[string]string{
		"the driver NVIDIA cannot give TimeSlicing x2":       Join(h100s, Driven("NVIDIA", "sharing: {strategy: TimeSlicing, maxClients: 2}")),
		"the driver DevicePlugin cannot give MIG 1g.10gb":    Join(h100s, Driven("DevicePlugin", "mig: {profile: 1g.10gb}")),
		"the driver External cannot give MPS by memory":      Join(tpuPool, Driven("External", "sharing: {strategy: MPS}")),
		"MIG manager has no configuration for MIG [4g.40gb ": Join(h100s, Driven("NVIDIA", "mig: {layout: [4g.40gb, 3g.40gb]}")),
		"static nodes are not partitioned anew":              Join(static("rack: a"), Driven("NVIDIA", "mig: {profile: 1g.10gb}")),
		"all-1g.10gb, which does not give whole cards":       Join(static("nvidia.com/mig.config: all-1g.10gb"), Driven("NVIDIA", "")),
		"its devices are unknown":                            Join(h100s, Driven("External", "")),
		"or use a class with the driver External":            Join(tpuPool, Class()),
		"p has cards of 16Gi":                                Join(tpuPool, Driven("External", "accelerator: {minMemory: 17Gi}")),
		"devices[0].attributes[a]: set exactly one":          Join(device("attributes: {a: {}}"), Driven("External", "")),
		`"1.2" is not a semantic version`:                    Join(device("attributes: {a: {version: '1.2'}}"), Driven("External", "")),
		`no set "s" with the counter "c"`:                    Join(device("consumesCounters: [{counterSet: s, counters: {c: {value: 1}}}]"), Driven("External", "")),
		"gives free devices to any pod that gets past":       Join(h100s, Driven("DevicePlugin", "", "namespaceSelector: {matchLabels: {team: ml}}")),
	} {
		t.Run(want, func(t *testing.T) {
			snapshot := load(t, manifests)
			class := snapshot.Classes["gpu"]
			problems := offering.Problems(class, offering.Ladder(class, snapshot.Pools))
			require.Len(t, problems, 1)
			assert.Contains(t, problems[0].Message, want)
		})
	}
	assert.Nil(t, offering.CheckPool(load(t, tpuPool).Pools["p"]))
}

func TestAnIdleNodeKeepsItsDriverAndThatDriversMode(t *testing.T) {
	const mig = "mig: {profile: 1g.10gb}"
	for name, c := range map[string]struct {
		old, wanted string
		reused      bool
	}{
		"the same driver and mode": {Driven("NVIDIA", mig), "driver: NVIDIA, priorities: [{name: b, " + mig + "}]", true},
		"another mode":             {Driven("NVIDIA", mig), "driver: NVIDIA, priorities: [{name: b}]", false},
		"from NVIDIA's to ours":    {Driven("NVIDIA", ""), "priorities: [{name: b}]", false},
		"from ours to a plugin":    {Class(), "driver: DevicePlugin, priorities: [{name: b}]", false},
	} {
		t.Run(name, func(t *testing.T) {
			snapshot := load(t, h100s, c.old, Object("computeclass.dev/v1", "ComputeClass", "other", "spec: {"+c.wanted+"}"),
				Pods("app", 1, GPUs(1), "nodeSelector: {computeclass.dev/class: other}"))
			running(t, snapshot, "any", "")
			got := plan(t, snapshot)
			reuses := 0
			if c.reused {
				reuses = 1
			}
			assert.Len(t, got.Reuses, reuses)
			assert.Len(t, got.Orders, 1-reuses)
		})
	}
}

func TestPodsStayWhenTheirClassGetsAnotherDriver(t *testing.T) {
	snapshot := load(t, h100s, Driven("DevicePlugin", "", "activeMigration: {enabled: true}"), Pods("app", 1, GPUs(1)))
	node := running(t, snapshot, "any", "")
	lo.Values(snapshot.Pods)[0].Spec.NodeName = node.Name
	lo.Values(snapshot.Pods)[0].Annotations = map[string]string{ccv1.AnnotationSafeToEvict: "true"}
	assert.Empty(t, plan(t, snapshot).Candidates)

	snapshot.Classes["gpu"].Spec.Driver = ccv1.DriverBuiltin
	candidates := plan(t, snapshot).Candidates
	require.Len(t, candidates, 1, "the node is out of date")
	assert.Nil(t, candidates[0].Refusal, "while our DeviceClass stands for nvidia.com/gpu")

	snapshot.DeviceClasses[ccv1.DriverName].Spec.ExtendedResourceName = nil
	candidates = plan(t, snapshot).Candidates
	assert.Equal(t, ccv1.ReasonInsufficientResources, lo.FromPtr(candidates[0].Refusal).Reason, "otherwise a copy of its pod would find no nvidia.com/gpu")
}

func TestBusyCardsOfOtherDrivers(t *testing.T) {
	for driver, c := range map[string]struct{ pool, name, device string }{
		"NVIDIA":       {Pool("p", "nvidia-l4:4"), nvidiaDriver, "gpu-2"},
		"External":     {tpuPool, TPUDriver, "chip-0"},
		"DevicePlugin": {pool: Pool("p", "nvidia-l4:4")},
	} {
		t.Run(driver, func(t *testing.T) {
			snapshot := load(t, c.pool, Driven(driver, ""), Pods("app", 1, GPUs(1)))
			node := running(t, snapshot, "any", "")
			assert.Equal(t, map[string]int{"p-1": 0}, snapshot.BusyCards(snapshot.Holdings()))
			lo.Values(snapshot.Pods)[0].Spec.NodeName = node.Name
			clustertest.Hold(snapshot, "team/holder", node.Name, c.device)
			lo.Values(snapshot.Claims)[0].Status.Allocation.Devices.Results[0].Driver = c.name
			assert.Equal(t, map[string]int{"p-1": 1}, snapshot.BusyCards(snapshot.Holdings()))
		})
	}
}
