package importer

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

const (
	defaultMachineType                     = "e2-medium"
	resourceTPU        corev1.ResourceName = "google.com/tpu"
	// oldestGroup is that of the provider which follows Google's API, and not Terraform's.
	oldestGroup = crossplaneGroups + "crossplane.io"
)

// nodePool is our pool for one of GKE's, with what of that belongs in a class.
type nodePool struct {
	*ccv1.ComputePool
	draft              *draft
	parameters, config field
	// cluster is nil if the input lacks it.
	cluster *managed

	mode     ccv1.Mode
	minNodes int32
	// gkeCard and gkeClass are the names that GKE has for its cards and its class.
	gkeCard, gkeClass string
}

func convertPool(owner *managed, name string, parameters field, cluster *managed) *nodePool {
	p := &nodePool{
		ComputePool: &ccv1.ComputePool{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: owner.Labels}},
		parameters:  parameters, config: parameters.get("nodeConfig", "config"), cluster: cluster,
	}
	p.draft = owner.draft(p.ComputePool, "ComputePool")
	if owner.orphans() {
		p.Spec.DeletionPolicy = ccv1.DeletionPolicyOrphan
	}
	zones, count := p.zones()
	p.Spec.Zones = labelValues(zones)
	p.bounds(count)
	p.capacity()
	p.labelsAndTaints()
	p.machine()
	p.draft.mark("spec.backend", "where its machines come from: aws, gke, aks, clusterAPI, static or external")
	p.kubelet()
	return p
}

func (p *nodePool) hardware() hardware {
	switch a := p.Spec.Machine.Accelerator; {
	case a == nil:
		return cpuOnly
	case isTPU(a.Type):
		return tpus
	}
	return gpus
}

func (p *nodePool) bounds(zones int32) {
	inAll := func(perZone field) int32 { return int32(min(int64(perZone.count())*int64(zones), math.MaxInt32)) }
	scaling := p.parameters.get("autoscaling")
	enabled := scaling.get("enabled")
	fixed := p.parameters.get("nodeCount", "initialNodeCount")
	most := scaling.get("maxNodeCount")
	total := scaling.get("totalMaxNodeCount")
	switch off := !enabled.flag() && (enabled.isSet() || p.parameters.source.group() == oldestGroup); {
	case !off && (most.isSet() || total.isSet()):
		// A dump has zeros in the pair that is not used.
		p.Spec.MaxNodes = new(cmp.Or(total.count(), inAll(most)))
		p.minNodes = cmp.Or(scaling.get("totalMinNodeCount").count(), inAll(scaling.get("minNodeCount")))
		fixed.drop("left out, since the pool is autoscaled")
	case fixed.isSet():
		p.minNodes = inAll(fixed)
		p.Spec.MaxNodes = new(p.minNodes)
		fixed.note("the pool is not autoscaled, so %d is both its maxNodes and its class's minNodes", p.minNodes)
	default:
		p.parameters.note("gives no size, so pool %q has no maxNodes, and may grow where GKE's did not", p.Name)
	}
}

func (p *nodePool) capacity() {
	affinity := p.config.get("reservationAffinity")
	consume := affinity.get("consumeReservationType")
	kind := consume.choice("UNSPECIFIED", "NO_RESERVATION", "ANY_RESERVATION", "SPECIFIC_RESERVATION", "ANY_RESERVATION_THEN_FAIL")
	reserved := kind == "SPECIFIC_RESERVATION" || kind == "ANY_RESERVATION_THEN_FAIL"
	spot := p.config.get("spot").flag()
	preemptible := p.config.get("preemptible").flag()
	switch {
	case spot || preemptible:
		p.Spec.CapacityType = ccv1.Spot
	case reserved:
		p.Spec.CapacityType = ccv1.Reserved
	default:
		p.Spec.CapacityType = ccv1.OnDemand
	}
	if kind == "ANY_RESERVATION" || reserved && p.Spec.CapacityType != ccv1.Reserved {
		consume.note("a pool has one capacity type, and this one counts as %s", p.Spec.CapacityType)
	}
	for _, name := range []string{"key", "values"} {
		affinity.get(name).drop("no equivalent: the pool's cloud group names its reservation")
	}
	if flex := p.config.get("flexStart"); flex.flag() {
		p.Labels = lo.Assign(p.Labels, map[string]string{labelFlexStart: "true"})
		flex.note("no equivalent: the pool is labelled %s=true, and OnDemand priorities match it too", labelFlexStart)
	}
}

var taintEffects = map[string]corev1.TaintEffect{
	"NO_SCHEDULE": corev1.TaintEffectNoSchedule, "PREFER_NO_SCHEDULE": corev1.TaintEffectPreferNoSchedule, "NO_EXECUTE": corev1.TaintEffectNoExecute,
}

func (p *nodePool) labelsAndTaints() {
	const ours = "left out: a pool belongs to no class, and each node gets the label and the taint of the class that bought it"
	machine := &p.Spec.Machine
	labels := p.config.get("labels")
	machine.Labels = lo.MapValues(labels.textMap(), func(value, _ string) ccv1.LabelValue { return ccv1.LabelValue(value) })
	p.gkeClass = string(machine.Labels[admission.GKESelector])
	delete(machine.Labels, admission.GKESelector)
	labels.get(admission.GKESelector).drop(ours)
	for _, f := range p.config.get("taint", "taints").list() {
		effect := taintEffects[f.get("effect").choice("NO_SCHEDULE", "PREFER_NO_SCHEDULE", "NO_EXECUTE")]
		taint := ccv1.Taint{Key: f.get("key").text(), Value: ccv1.LabelValue(f.get("value").text()), Effect: effect}
		if taint.Key == admission.GKESelector {
			f.drop(ours)
		} else {
			machine.Taints = append(machine.Taints, taint)
		}
	}
}

func (p *nodePool) machine() {
	m := &p.Spec.Machine
	name := cmp.Or(p.config.get("machineType").text(), defaultMachineType)
	m.Type = ccv1.LabelValue(name)
	if isArm(familyOf(name)) {
		m.Labels[corev1.LabelArchStable] = "arm64"
	}
	pods := p.maxPods()
	m.Allocatable = corev1.ResourceList{}
	if pods > 0 {
		m.Allocatable[corev1.ResourcePods] = *resource.NewQuantity(int64(pods), resource.DecimalSI)
	}
	shape, known := lookUpMachine(name)
	if known {
		m.Allocatable[corev1.ResourceCPU] = *allocatableCPU(shape.cpus, pods)
		m.Allocatable[corev1.ResourceMemory] = *dra.MiB(int64(allocatableMiB(shape.gib)))
	} else {
		p.draft.mark("spec.machine.allocatable", "the cpu and memory that pods can have of a %s, unless the backend finds them out", name)
	}
	if shape.cards > 0 {
		m.Accelerator = &ccv1.Accelerator{Type: shape.accelerator, Count: shape.cards}
		p.gkeCard = string(shape.accelerator)
		if strings.HasPrefix(name, megaMachine) {
			p.gkeCard = megaCard
		}
	}
	p.guestAccelerator()
	p.describeCards(familyOf(name), shape)
}

func (p *nodePool) maxPods() int32 {
	pods := cmp.Or(p.parameters.get("maxPodsPerNode").count(), p.parameters.get("maxPodsConstraint").get("maxPodsPerNode").count())
	if pods == 0 && p.cluster != nil {
		shared := p.cluster.parameters
		return cmp.Or(shared.get("defaultMaxPodsPerNode").count(), shared.get("defaultMaxPodsConstraint").get("maxPodsPerNode").count())
	}
	return pods
}

func (p *nodePool) guestAccelerator() {
	var seen bool
	for _, f := range p.config.get("guestAccelerator", "accelerators").list() {
		name := f.get("type", "acceleratorType")
		count := f.get("count", "acceleratorCount")
		switch {
		case count.isSet() && count.count() == 0:
			f.drop("left out, since its count is zero")
			continue
		case seen:
			f.fail("a node has one type of accelerator")
		}
		seen = true
		implied := lo.FromPtr(p.Spec.Machine.Accelerator)
		card := &ccv1.Accelerator{Type: cmp.Or(cardType(name), implied.Type), Count: cmp.Or(count.count(), implied.Count, 1)}
		p.Spec.Machine.Accelerator = card
		p.gkeCard = cmp.Or(name.text(), p.gkeCard)
		sharing := f.get("gpuSharingConfig")
		p.mode = modeOf(card.Type, f.get("gpuPartitionSize"), sharing.get("gpuSharingStrategy"), sharing.get("maxSharedClientsPerGpu"))
	}
}

func (p *nodePool) describeCards(family string, shape machine) {
	const model = "spec.machine.accelerator.model"
	// Smaller G4 machines have a part of a card, under the name of a whole one.
	const wholeG4 = 48
	switch a := p.Spec.Machine.Accelerator; {
	case a == nil && (gpuFamily.MatchString(family) || tpuFamily.MatchString(family)):
		p.draft.mark("spec.machine.accelerator", "the type and count of those that a %s comes with", p.Spec.Machine.Type)
	case a == nil:
	case isTPU(a.Type):
		p.Spec.Machine.Allocatable[resourceTPU] = *resource.NewQuantity(int64(a.Count), resource.DecimalSI)
		noteTopology(p.parameters.get("placementPolicy").get("tpuTopology"), a.Count)
	case !isCatalogued(a.Type):
		p.draft.mark(model, "%s is not in the catalogue; computeclass-agent inspect prints its model on a node", a.Type)
	case family == "g4" && shape.cpus < wholeG4:
		p.draft.mark(model, "a %s has only a part of a card; computeclass-agent inspect prints its model on a node", p.Spec.Machine.Type)
	}
}

// kubelet words the CPU settings as a KubeletConfiguration has them. Whoever makes the machines must apply them.
func (p *nodePool) kubelet() {
	config := p.config.get("kubeletConfig")
	var settings []string
	add := func(f field, name, value string) {
		if f.isSet() {
			settings = append(settings, name+": "+value)
			f.note("no pool configures its kubelets, so it is marked for the backend's machines")
		}
	}
	policy := config.get("cpuManagerPolicy")
	quota := config.get("cpuCfsQuota")
	period := config.get("cpuCfsQuotaPeriod")
	add(policy, "cpuManagerPolicy", cmp.Or(policy.choice("none", "static"), "none"))
	add(quota, "cpuCFSQuota", strconv.FormatBool(quota.flag()))
	add(period, "cpuCFSQuotaPeriod", cmp.Or(period.text(), "100ms"))
	if len(settings) > 0 {
		p.draft.mark("spec.backend", "its machines' KubeletConfiguration must have {%s}", strings.Join(settings, ", "))
	}
}

// addClass makes the class by which pods get the pool's nodes, unless one of the given classes of GKE's is that.
func (p *nodePool) addClass(gkeClasses map[string]struct{}) {
	s := p.parameters.source
	if lo.HasKey(gkeClasses, p.gkeClass) {
		var advice string
		if p.minNodes > 0 {
			advice = fmt.Sprintf("; set minNodes: %d there to keep its minimum", p.minNodes)
		}
		s.root.note("class %q uses pool %q, so no class is made for it; a priority gives it %s only if it says so or names the pool, and it gets no resource limits%s",
			p.gkeClass, p.Name, p.mode, advice)
		return
	}
	priority := ccv1.Priority{Pools: []ccv1.LabelValue{ccv1.LabelValue(p.Name)}, Mode: p.mode}
	priority.Name = names{}.unique(nameOf(priority))
	class := &ccv1.ComputeClass{
		ObjectMeta: metav1.ObjectMeta{Name: p.Name},
		Spec:       ccv1.ComputeClassSpec{Priorities: []ccv1.Priority{priority}, MinNodes: p.minNodes},
	}
	if lo.HasKey(gkeClasses, p.Name) {
		class.Name += "-pool"
	}
	if p.hardware() == tpus {
		class.Spec.Driver = ccv1.DriverExternal
	}
	if p.cluster != nil {
		class.Spec.Limits = p.cluster.limits(p.gkeCard)
	}
	if p.minNodes > 0 && p.mode.Sharing != nil {
		s.root.note(sharedFloor)
	}
	s.draft(class, "ComputeClass")
	s.root.note("pods get the nodes of pool %q by selecting %s: %s", p.Name, ccv1.LabelClass, class.Name)
}
