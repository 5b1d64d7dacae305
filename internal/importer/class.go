package importer

import (
	"slices"
	"time"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// Why a setting of GKE's is left out. Each says what the class may now buy.
const (
	groupSetting = "no equivalent: set it on the pools' cloud groups; pools without it match too"
	poolLabels   = "no equivalent: put them in the pools' machine.labels; pools without them match too"
	poolTaints   = "no equivalent: put them in the pools' machine.taints; pools without them match too"
	byPrice      = "no equivalent: within a tier the lowest hourlyPrice wins"
)

const annotationDescription = "kubernetes.io/description"

// classConverter makes our class of one of GKE's.
type classConverter struct {
	*ccv1.ComputeClass
	draft *draft
	spec  field
	// pools are those of the same import, by name.
	pools map[string]*nodePool
	// creates is true if GKE made pools for the class.
	creates  bool
	creation *autoCreation
	// hardware is the kinds that the priorities are known to ask for.
	hardware map[hardware]bool
}

type hardware int

const (
	cpuOnly hardware = iota
	gpus
	tpus
)

func convertClass(s *source, pools map[string]*nodePool, creation *autoCreation) {
	c := &classConverter{
		ComputeClass: &ccv1.ComputeClass{ObjectMeta: metadataOf(s)}, spec: s.root.get("spec"), pools: pools, creation: creation, hardware: map[hardware]bool{},
	}
	c.draft = s.draft(c.ComputeClass, "ComputeClass")
	if description := c.spec.get("description").text(); description != "" {
		c.Annotations[annotationDescription] = description
	}
	if c.Name == "default" {
		s.root.get("metadata").get("name").note("no class is a whole cluster's default: label namespaces with %s=default", ccv1.LabelDefaultClass)
	}
	c.poolSettings()
	c.priorities()
	c.driver()
	c.fallback()
	c.scaleDown()
	migration := c.spec.get("activeMigration")
	if migration.get("optimizeRulePriority").flag() {
		c.Spec.ActiveMigration = &ccv1.ActiveMigration{Enabled: true}
	}
	migration.get("ensureAllDaemonSetPodsRunning").drop("no equivalent: room for DaemonSets is left when a node is bought, and not made later")
	c.Spec.MinNodes = c.spec.get("minimumCapacity").get("targetNodeCount").count()
	if c.Spec.MinNodes > 0 && lo.EveryBy(c.Spec.Priorities, func(p ccv1.Priority) bool { return p.Sharing != nil }) {
		c.spec.get("minimumCapacity").note(sharedFloor)
	}
}

const sharedFloor = "minNodes keeps shared nodes only where each card has its own tenant, or the class sets allowCrossNamespaceSharing"

func (c *classConverter) poolSettings() {
	creation := c.spec.get("nodePoolAutoCreation")
	autopilot := c.spec.get("autopilot").get("enabled")
	for _, enabled := range []field{creation.get("enabled"), autopilot} {
		if enabled.flag() {
			c.creates = true
			enabled.note("becomes a ComputeProvider, which makes node pools for every class; any pool that matches a priority may serve")
		}
	}
	if c.creates {
		c.creation.ofClass(c)
	}
	for _, name := range []string{"dynamicMaxPodsPerNode", "dynamicBootDiskSize", "shieldedInstanceConfig"} {
		creation.get(name).drop(groupSetting)
	}
	config := c.spec.get("nodePoolConfig")
	config.get("nodeLabels").drop(poolLabels)
	config.get("taints").drop(poolTaints)
	config.get("tpu").drop("no equivalent: a pool's machine.allocatable or machine.resourceSlices says how its TPUs are published")
	for _, entry := range config.entries() {
		if !c.spec.source.taken[entry.Value.node] {
			entry.Value.drop(groupSetting)
		}
	}
	c.spec.get("nodePoolGroup").drop("no equivalent: pools are scaled one by one")
	c.spec.get("allocationStrategyDefaults").drop(byPrice)
}

func (c *classConverter) priorities() {
	list := c.spec.get("priorities")
	defaults := c.spec.get("priorityDefaults")
	defaults.get("nodeSystemConfig").drop(groupSetting)
	defaults.get("enableNestedVirtualization").drop(groupSetting)
	c.Spec.Priorities = []ccv1.Priority{}
	names := names{}
	for _, f := range list.list() {
		if !f.object().isSet() {
			f.fail("must be an object")
		}
		for _, priority := range c.convertPriority(f, defaults.get("location")) {
			priority.Name = names.unique(nameOf(priority))
			c.Spec.Priorities = append(c.Spec.Priorities, priority)
		}
	}
	if !lo.HasKey(c.spec.source.asked, defaults.get("location").node) {
		defaults.get("location").drop("left out, since no priority takes it")
	}
	if len(c.Spec.Priorities) == 0 {
		c.draft.mark("spec.priorities", "a class needs at least one")
	}
	if c.creates && slices.ContainsFunc(c.Spec.Priorities, func(p ccv1.Priority) bool { return lo.FromPtr(p.Accelerator).Type == ccv1.AcceleratorNone }) {
		list.note("machines without cards are bought only if the provider has limits.hourlyPrice, and has any family but n2 in machineFamilies")
	}
	if !c.creates && slices.ContainsFunc(c.Spec.Priorities, func(p ccv1.Priority) bool { return len(p.Pools) == 0 }) {
		list.note("GKE used only the pools labelled for this class, but here any pool that matches may serve; narrow them with pools or poolSelector")
	}
}

func (c *classConverter) driver() {
	switch {
	case c.hardware[tpus] && c.hardware[gpus]:
		c.draft.mark("spec.driver", "a class has one driver, and this one has GPUs and TPUs; move the TPU priorities to a class with the driver External")
	case c.hardware[tpus]:
		c.Spec.Driver = ccv1.DriverExternal
	}
}

func (c *classConverter) fallback() {
	f := c.spec.get("whenUnsatisfiable")
	c.Spec.WhenUnsatisfiable = ccv1.WhenUnsatisfiable(f.choice(string(ccv1.DoNotScaleUp), string(ccv1.ScaleUpAnyway)))
	if c.Spec.WhenUnsatisfiable != ccv1.ScaleUpAnyway {
		return
	}
	noCards := lo.EveryBy(c.Spec.Priorities, func(p ccv1.Priority) bool { return lo.FromPtr(p.Accelerator).Type == ccv1.AcceleratorNone })
	which := "at all, the dearest GPUs included"
	if noCards {
		which = "without accelerators"
	}
	f.note("ScaleUpAnyway ends on any pool %s, of any size, zone and capacity type, where GKE ended on its default machines", which)
}

func (c *classConverter) scaleDown() {
	policy := c.spec.get("autoscalingPolicy")
	if delay := policy.get("consolidationDelayMinutes"); delay.isSet() {
		const day = 24 * 60
		minutes := delay.count()
		if minutes > day {
			delay.fail("must be at most %d", day)
		}
		c.Spec.ScaleDown.After = &metav1.Duration{Duration: time.Duration(minutes) * time.Minute}
	}
	// GKE judges a node with accelerators by those alone, and ours is one threshold for all.
	used := policy.get("consolidationThreshold")
	other := policy.get("gpuConsolidationThreshold")
	if c.hardware[gpus] || c.hardware[tpus] || !c.hardware[cpuOnly] && other.isSet() {
		used, other = other, used
	}
	c.Spec.ScaleDown.UtilizationThreshold = used.optionalCount()
	other.drop("left out: a class has one threshold, and that for this one's nodes is %s", used.path)
}
