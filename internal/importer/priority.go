package importer

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/internal/suggest"
)

// labelFlexStart is GKE's label for such nodes. Here it is a pool's.
const labelFlexStart = gkeGroup + "/gke-flex-start"

var priorityLosses = []lo.Entry[string, string]{
	{Key: "nodeLabels", Value: poolLabels},
	{Key: "taints", Value: poolTaints},
	{Key: "allocationStrategy", Value: byPrice},
	{Key: "podFamily", Value: "no equivalent: whole nodes are bought, of any architecture, and pods are not billed"},
	{Key: "maxRunDurationSeconds", Value: "no equivalent for one priority: a node is kept as long as it has pods, unless the class sets expireAfter"},
	{Key: "maxPodsPerNode", Value: "no equivalent: set pods in the pools' machine.allocatable; pools without it match too"},
}

var prioritySettings = strings.Fields(`storage nodeSystemConfig placement minCpuPlatform acceleratorNetworkProfile
	gpuDirect instanceMetadata enableNestedVirtualization`)

// convertPriority returns two priorities for one of GKE's that falls back within itself.
func (c *classConverter) convertPriority(f, defaultLocation field) []ccv1.Priority {
	p := ccv1.Priority{
		Score: f.get("priorityScore").optionalCount(), Pools: labelValues(f.get("nodepools").texts()),
		MachineType: ccv1.LabelValue(f.get("machineType").text()), MachineFamily: ccv1.LabelValue(f.get("machineFamily").text()),
		MinNodes: f.get("minimumCapacity").get("targetNodeCount").count(),
	}
	location := f.get("location")
	if len(p.Pools) > 0 {
		c.inheritMode(f.get("nodepools"), &p)
	} else if !location.isSet() {
		// A default is taken whole, or not at all.
		location = defaultLocation
	}
	p.Zones = labelValues(location.get("zones").texts())
	location.get("locationPolicy").drop("no equivalent: a pool's cloud group picks among its zones")
	location.get("zoneTypes").drop("no equivalent: pools in zones of any type match; list the zones")

	c.accelerator(f, &p)
	size(f, &p)
	waiting(f, &p)
	if p.MinNodes > 0 && p.Sharing != nil {
		f.get("minimumCapacity").note(sharedFloor)
	}
	for _, loss := range priorityLosses {
		f.get(loss.Key).drop("%s", loss.Value)
	}
	for _, name := range prioritySettings {
		f.get(name).drop(groupSetting)
	}
	return c.capacity(f, p)
}

// inheritMode moves MIG and sharing from the pools, where GKE has them, to the priority.
func (c *classConverter) inheritMode(f field, p *ccv1.Priority) {
	pools := lo.FilterMap(p.Pools, func(name ccv1.LabelValue, _ int) (*nodePool, bool) {
		return c.pools[string(name)], lo.HasKey(c.pools, string(name))
	})
	for _, pool := range pools {
		c.hardware[pool.hardware()] = true
	}
	switch {
	case len(pools) < len(p.Pools):
		f.note("write a ComputePool of each name; if GKE's pool has MIG or sharing, set that on the priority")
	case lo.EveryBy(pools, func(pool *nodePool) bool { return equality.Semantic.DeepEqual(pool.mode, pools[0].mode) }):
		p.Mode = pools[0].mode
	default:
		f.note("these pools differ in MIG or sharing, which a priority has one of, so it gives whole cards; split it")
	}
}

func (c *classConverter) accelerator(f field, p *ccv1.Priority) {
	gpu := f.get("gpu")
	tpu := f.get("tpu")
	family := cmp.Or(string(p.MachineFamily), familyOf(string(p.MachineType)))
	switch {
	case gpu.isSet() && tpu.isSet():
		f.fail("has both gpu and tpu")
	case gpu.isSet():
		c.hardware[gpus] = true
		convertGPU(gpu, p)
	case tpu.isSet():
		c.hardware[tpus] = true
		p.Accelerator = &ccv1.AcceleratorFilter{Type: ccv1.LabelValue(tpu.get("type").text()), Count: tpu.get("count").count()}
		noteTopology(tpu.get("topology"), p.Accelerator.Count)
	case gpuFamily.MatchString(family):
		c.hardware[gpus] = true
	case tpuFamily.MatchString(family):
		c.hardware[tpus] = true
	case len(p.Pools) == 0:
		// Otherwise a pod that wants a core could buy a node of GPUs.
		c.hardware[cpuOnly] = true
		p.Accelerator = &ccv1.AcceleratorFilter{Type: ccv1.AcceleratorNone}
		if family == "" {
			f.note("names no machine or accelerator: it matches pools of any family that have no accelerator")
		}
	}
}

func convertGPU(gpu field, p *ccv1.Priority) {
	name := gpu.get("type")
	sharing := gpu.get("gpuSharing")
	p.Accelerator = &ccv1.AcceleratorFilter{Type: cardType(name), Count: gpu.get("count").count()}
	if name.text() == megaCard {
		p.MachineType = cmp.Or(p.MachineType, megaMachine)
	}
	implied, _ := lookUpMachine(string(p.MachineType))
	card := cmp.Or(p.Accelerator.Type, implied.accelerator)
	switch {
	case card == "" && p.MachineType == "" && p.MachineFamily == "":
		gpu.note("names no type or machine: it matches pools with any accelerator")
	case card != "" && !isCatalogued(card):
		name.note("%s is not in the catalogue%s: describe it in its pools' machine.accelerator.model", card, suggest.DidYouMean(string(card), dra.Accelerators()))
	}
	p.Mode = modeOf(card, sharing.get("gpuPartitionSize"), sharing.get("sharingStrategy"), sharing.get("maxSharedClientsPerGPU"))
	gpu.get("driverVersion").drop("no equivalent: the driver comes with the pools' image or the GPU Operator; pools with any version match")
	gpu.get("topology").drop("no equivalent in a class: a gang's pods keep to one NVLink domain, and others may be in any")
}

// size turns the least machine into the least that it leaves to pods. Carried over as
// they are, 8 cores would bar the machines of 8, and buy those of 16.
func size(f field, p *ccv1.Priority) {
	const advice = "is a machine's size, but %s is what pods can have of it, so it is written as %s; a slightly smaller machine may match"
	if cores := f.get("minCores"); cores.count() > 0 {
		const step = 100
		p.MinCPU = resource.NewMilliQuantity(allocatableCPU(float64(cores.count()), mostPods).MilliValue()/step*step, resource.DecimalSI)
		cores.note(advice, "minCPU", p.MinCPU)
	}
	if memory := f.get("minMemoryGb"); memory.count() > 0 {
		// Images differ in what they keep back, and streaming them takes more.
		const margin = 0.95
		p.MinMemory = dra.MiB(int64(margin * allocatableMiB(float64(memory.count()))))
		memory.note(advice, "minMemory", p.MinMemory)
	}
}

func waiting(f field, p *ccv1.Priority) {
	flex := f.get("flexStart")
	if enabled := flex.get("enabled"); enabled.flag() {
		// As plain on-demand, it would pay full price for what was meant to be cheap.
		p.PoolSelector = &metav1.LabelSelector{MatchLabels: map[string]string{labelFlexStart: "true"}}
		enabled.note("no equivalent: nothing is queued for; the priority matches only pools that you label %s=true", labelFlexStart)
	}
	flex.get("nodeRecycling").drop("no equivalent for one priority: the class's expireAfter replaces nodes by their age")
	if wait := f.get("capacityCheckWaitTimeSeconds"); wait.isSet() {
		if timeout := time.Duration(wait.count()) * time.Second; timeout >= ccv1.DefaultProvisioningTimeout {
			p.ProvisioningTimeout = &metav1.Duration{Duration: timeout}
		} else {
			wait.note("provisioningTimeout also covers a node's start, so it is left at its default of %s", ccv1.DefaultProvisioningTimeout)
		}
	}
}

func (c *classConverter) capacity(f field, p ccv1.Priority) []ccv1.Priority {
	const anyReserved = "matches every Reserved pool, whoever's reservation it draws on; list the right ones under pools"
	spot := f.get("spot")
	reservations := f.get("reservations")
	affinity := reservations.get("affinity")
	specific := reservations.get("specific")
	kind := affinity.choice("Specific", "AnyBestEffort", "AnyThenFail", "None")
	switch {
	case spot.flag():
		p.CapacityType = ccv1.Spot
		if kind != "None" {
			reservations.drop("left out: a pool is Spot or Reserved, so every Spot pool matches")
		}
	case kind == "Specific" || kind == "AnyThenFail" || specific.isSet():
		p.CapacityType = ccv1.Reserved
		c.nameReservations(specific)
		p.Zones = lo.CoalesceSliceOrEmpty(reservedZones(specific), p.Zones)
		affinity.note(anyReserved)
	case kind == "AnyBestEffort":
		first := p
		second := p
		first.CapacityType = ccv1.Reserved
		second.CapacityType = ccv1.OnDemand
		second.MinNodes = 0
		var order string
		if p.Score != nil {
			order = " of the same score, of which the cheaper goes first"
		}
		affinity.note("becomes a Reserved priority, with any minimum, and an OnDemand one%s; the first "+anyReserved, order)
		return []ccv1.Priority{first, second}
	case len(p.Pools) == 0 || spot.isSet():
		p.CapacityType = ccv1.OnDemand
		if !spot.isSet() && !c.creates {
			spot.note("unset, it is written as OnDemand; GKE would also have used Spot pools that exist")
		}
	}
	return []ccv1.Priority{p}
}

func (c *classConverter) nameReservations(specific field) {
	for _, reservation := range specific.list() {
		for _, name := range []string{"name", "project", "reservationBlock"} {
			if name == "name" && c.creates {
				c.creation.reserve(reservation.get(name))
			} else {
				reservation.get(name).drop("no equivalent: a pool's cloud group names its reservation")
			}
		}
	}
}

// reservedZones returns none if any reservation may be used anywhere.
func reservedZones(specific field) []ccv1.LabelValue {
	each := lo.Map(specific.list(), func(reservation field, _ int) []string {
		return reservation.get("zones").texts()
	})
	if slices.ContainsFunc(each, func(zones []string) bool { return len(zones) == 0 }) {
		if len(lo.Flatten(each)) > 0 {
			specific.note("their zones are left out, since one of them has none: pools in other zones match too")
		}
		return nil
	}
	return labelValues(lo.Uniq(lo.Flatten(each)))
}

var notInAName = regexp.MustCompile(`[^a-z0-9]+`)

// nameOf describes a priority, as GKE's have no names. Unlike an index, that stays true when the list is edited.
func nameOf(p ccv1.Priority) string {
	var card string
	if a := lo.FromPtr(p.Accelerator); a.Type != ccv1.AcceleratorNone {
		card = strings.NewReplacer("nvidia-", "", "tesla-", "").Replace(string(a.Type))
		if a.Count > 1 {
			card += fmt.Sprintf("-x%d", a.Count)
		}
	}
	hardware := cmp.Or(string(lo.FirstOrEmpty(p.Pools)), string(p.MachineType), card, string(p.MachineFamily))
	hardware = strings.Trim(lo.Substring(notInAName.ReplaceAllString(strings.ToLower(hardware), "-"), 0, 32), "-")
	capacity := map[ccv1.CapacityType]string{ccv1.Reserved: "reserved", ccv1.OnDemand: "on-demand", ccv1.Spot: "spot"}[p.CapacityType]
	if p.PoolSelector != nil {
		capacity = "flex-start"
	}
	parts := []string{cmp.Or(hardware, "any")}
	if p.MIG != nil {
		parts = append(parts, "mig")
	}
	if p.Sharing != nil {
		parts = append(parts, "shared")
	}
	return strings.Join(lo.Compact(append(parts, capacity)), "-")
}

// names holds the last number that was given to each name.
type names map[string]int

func (n names) unique(name string) string {
	free := name
	for n[free] > 0 || free == ccv1.PriorityScaleUpAnyway {
		n[name] = max(n[name], 1) + 1
		free = fmt.Sprintf("%s-%d", name, n[name])
	}
	n[free] = 1
	return free
}
