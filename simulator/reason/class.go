package reason

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/suggest"
	"github.com/computeclass/computeclass/internal/units"
)

// Invalid is a part of a class or a pool that a library has refused, in that library's words. Field may be "".
type Invalid struct {
	Reason ccv1.Reason
	Field  string
	Err    error
}

func (c Invalid) explain() (ccv1.Reason, string) {
	if c.Field == "" {
		return c.Reason, c.Err.Error()
	}
	return c.Reason, fmt.Sprintf("%s: %v", c.Field, c.Err)
}

// InvalidTemplate is a pool's resourceSlices. The error begins with the field.
type InvalidTemplate struct {
	Err error
}

func (c InvalidTemplate) explain() (ccv1.Reason, string) {
	return ccv1.ReasonInvalidTemplate, fmt.Sprintf("spec.machine.%v", c.Err)
}

// UnknownCard is a pool's accelerator that the catalogue lacks.
type UnknownCard struct {
	Err              error
	DescribesDevices bool
}

func (c UnknownCard) explain() (ccv1.Reason, string) {
	text := fmt.Sprintf("%v; describe any other card in spec.machine.accelerator.model", c.Err)
	if c.DescribesDevices {
		text += ", or use a class with the driver External"
	}
	return ccv1.ReasonUnknownAccelerator, text
}

// DevicesUnknown is a pool whose driver we cannot predict.
type DevicesUnknown struct{}

func (DevicesUnknown) explain() (ccv1.Reason, string) {
	return ccv1.ReasonMachineUnknown, "its devices are unknown; set spec.machine.resourceSlices, which computeclass template --from-node writes"
}

// SizeUnknown is a pool that has neither been described nor had a node.
type SizeUnknown struct{}

func (SizeUnknown) explain() (ccv1.Reason, string) {
	return ccv1.ReasonMachineUnknown, "the machine's size is unknown; set cpu and memory in spec.machine.allocatable"
}

// OfPool names the pool that has a problem.
type OfPool struct {
	Pool  string
	Cause Cause
}

func (c OfPool) explain() (ccv1.Reason, string) {
	return surround(fmt.Sprintf("pool %s: ", c.Pool), c.Cause, "")
}

func (c OfPool) inner() []Cause { return []Cause{c.Cause} }

// NoPriorities is a class that offers nothing.
type NoPriorities struct {
	Class string
}

func (c NoPriorities) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoMatchingPool, fmt.Sprintf("class %s has no priorities", c.Class)
}

// FloorWithoutTenant is a minNodes whose nodes would each need a namespace.
type FloorWithoutTenant struct{}

func (FloorWithoutTenant) explain() (ccv1.Reason, string) {
	return ccv1.ReasonUnsupported, "minNodes buys nothing, since a node with sharing is bought for one namespace"
}

// SelectorNotEnforced is a namespaceSelector under a driver that does not check it.
type SelectorNotEnforced struct {
	Driver ccv1.Driver
}

func (c SelectorNotEnforced) explain() (ccv1.Reason, string) {
	return ccv1.ReasonUnsupported, fmt.Sprintf(
		"only the webhook keeps namespaceSelector: the driver %s gives free devices to any pod that gets past that", c.Driver)
}

// Filter is one of those by which a priority picks its pools.
type Filter int

// The filters, after None.
const (
	FilterNone Filter = iota
	FilterPools
	FilterPoolSelector
	FilterAccelerator
	FilterCardMemory
	FilterCapacityType
	FilterZones
	FilterMachineType
	FilterCPU
	FilterMemory
)

// Mismatch is the first filter that a pool does not pass.
type Mismatch struct {
	Pool   *ccv1.ComputePool
	Filter Filter
	// Has is the amount that a filter on one has found.
	Has resource.Quantity
}

func (m Mismatch) has() string {
	spec := &m.Pool.Spec
	switch m.Filter {
	case FilterPools:
		return "is not in pools"
	case FilterPoolSelector:
		return fmt.Sprintf("has labels {%s}", labels.Set(m.Pool.Labels))
	case FilterAccelerator:
		if accelerator := spec.Machine.Accelerator; accelerator != nil {
			return fmt.Sprintf("has %d x %s", max(accelerator.Count, 1), accelerator.Type)
		}
		return "has no accelerator"
	case FilterCardMemory:
		return "has cards of " + units.Quantity(m.Has)
	case FilterCapacityType:
		return "is " + string(spec.Capacity())
	case FilterZones:
		if len(spec.Zones) == 0 {
			return "names no zones"
		}
		return fmt.Sprint("may start a node in any of ", spec.Zones)
	case FilterMachineType:
		return fmt.Sprintf("has machine type %q", spec.Machine.Type)
	case FilterCPU:
		return fmt.Sprintf("has %s cpu", units.Quantity(m.Has))
	}
	return fmt.Sprintf("has %s memory", units.Quantity(m.Has))
}

// NoMatchingPool has a mismatch for every pool. Unknown are those that the priority names in vain.
type NoMatchingPool struct {
	Mismatches []Mismatch
	Unknown    []string
}

func (c NoMatchingPool) explain() (ccv1.Reason, string) {
	if len(c.Mismatches) == 0 {
		return ccv1.ReasonNoMatchingPool, "no pool matches: there are no ComputePools"
	}
	var names, texts []string
	for _, m := range c.Mismatches {
		names = append(names, m.Pool.Name)
		texts = append(texts, m.Pool.Name+" "+m.has())
	}
	var unknown strings.Builder
	for _, name := range c.Unknown {
		fmt.Fprintf(&unknown, "there is no pool %q%s; ", name, suggest.DidYouMean(name, names))
	}
	return ccv1.ReasonNoMatchingPool, "no pool matches: " + unknown.String() + abridge(texts)
}
