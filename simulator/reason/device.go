package reason

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/units"
)

// DeviceKind is what tells devices apart for a reader.
type DeviceKind struct {
	// Model is a MIG profile, an accelerator or a driver.
	Model, Sharing string
	// Memory is nil if the device has no such capacity.
	Memory *resource.Quantity
}

// Devices print as "7 x 1g.10gb (9.62Gi), 1 x nvidia-l4 (22.49Gi)".
type Devices []DeviceKind

func (d Devices) String() string {
	kinds := lo.Map(d, func(kind DeviceKind, _ int) string {
		text := kind.Model
		if kind.Sharing != "" {
			text += " under " + kind.Sharing
		}
		if kind.Memory != nil {
			text += " (" + units.Quantity(*kind.Memory) + ")"
		}
		return text
	})
	counts := lo.CountValues(kinds)
	return strings.Join(lo.Map(lo.Uniq(kinds), func(kind string, _ int) string { return fmt.Sprintf("%d x %s", counts[kind], kind) }), ", ")
}

// Capacity is what a request asks of one device.
type Capacity map[resourcev1.QualifiedName]resource.Quantity

func (c Capacity) String() string {
	return strings.Join(lo.Map(slices.Sorted(maps.Keys(c)), func(name resourcev1.QualifiedName, _ int) string {
		return fmt.Sprintf("%s of %s", units.Quantity(c[name]), name)
	}), " and ")
}

// Unserved is a request, with the cause for each of its alternatives.
type Unserved struct {
	Alternatives []Cause
}

func (c Unserved) explain() (ccv1.Reason, string) {
	code := ccv1.ReasonNoMatchingDevice
	var texts []string
	for _, alternative := range c.Alternatives {
		own, text := alternative.explain()
		if own == ccv1.ReasonNotEnoughDevices {
			code = own
		}
		texts = append(texts, text)
	}
	return code, strings.Join(texts, "; ")
}

func (c Unserved) inner() []Cause { return c.Alternatives }

// OfRequest names the request that the following causes are about.
type OfRequest struct {
	Claim, Request string
	Cause          Cause
}

func (c OfRequest) explain() (ccv1.Reason, string) {
	return surround(fmt.Sprintf("claim %q, request %q ", c.Claim, c.Request), c.Cause, "")
}

func (c OfRequest) inner() []Cause { return []Cause{c.Cause} }

// NoDevices is a node without any.
type NoDevices struct{}

func (NoDevices) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoMatchingDevice, "needs a device; the node has none"
}

// NoDeviceOfClass is a node whose devices are of other DeviceClasses.
type NoDeviceOfClass struct {
	DeviceClass string
	Has         Devices
}

func (c NoDeviceOfClass) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoMatchingDevice, fmt.Sprintf("needs a device of class %s; the node has %s", c.DeviceClass, c.Has)
}

// ExcludedByClause is the clause at which a request's selectors lose their last device.
type ExcludedByClause struct {
	Clause string
	// Words are the names that the clause mentions.
	Words []string
	// Left are the devices that it was put to. Narrowed is true if earlier clauses took some away.
	Left     Devices
	Narrowed bool
	// Values are what they have for Attribute, if the clause reads just one.
	Attribute resourcev1.QualifiedName
	Values    []string
}

func (c ExcludedByClause) explain() (ccv1.Reason, string) {
	source := "the node has"
	if c.Narrowed {
		source = "the clauses before it leave"
	}
	text := fmt.Sprintf("needs %s; %s %s", c.Clause, source, c.Left)
	if len(c.Values) > 0 && len(c.Values) <= 4 {
		quoted := lo.Map(c.Values, func(value string, _ int) string { return fmt.Sprintf("%q", value) })
		text += fmt.Sprintf(", whose %s is %s", c.Attribute, strings.Join(quoted, " or "))
	}
	return ccv1.ReasonNoMatchingDevice, text
}

// ExcludedBySelectors is for selectors of which no single clause is to blame.
type ExcludedBySelectors struct {
	Has Devices
}

func (c ExcludedBySelectors) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoMatchingDevice, fmt.Sprintf("has selectors that no device passes; the node has %s", c.Has)
}

// DevicesTooSmall are devices that lack the capacity even when free.
type DevicesTooSmall struct {
	Needs Capacity
	Has   Devices
}

func (c DevicesTooSmall) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoMatchingDevice, fmt.Sprintf("needs %s; the node has %s", c.Needs, c.Has)
}

// TooFewDevices is a node that has too few even when they are free.
type TooFewDevices struct {
	Needs int
	Has   Devices
}

func (c TooFewDevices) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNotEnoughDevices, fmt.Sprintf("needs %d devices; the node has %s", c.Needs, c.Has)
}

// DevicesOverlap are free devices that draw on the same counters.
type DevicesOverlap struct {
	Needs, Free int
}

func (c DevicesOverlap) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNotEnoughDevices, fmt.Sprintf("needs %d devices; the %d free ones overlap, and cannot be that many at once", c.Needs, c.Free)
}

// DevicesTaken sorts the devices that suit a request by what keeps it from having them.
type DevicesTaken struct {
	Needs                           int
	Capacity                        Capacity
	Suitable                        Devices
	Free, Held, Overlapped, Tainted int
	Taint                           string
	// Fragmented is true if a card has enough left for a device, but not where that lies.
	Fragmented bool
}

func (c DevicesTaken) explain() (ccv1.Reason, string) {
	wanted := fmt.Sprintf("%d free", c.Needs)
	if len(c.Capacity) > 0 {
		wanted += " with " + c.Capacity.String()
	}
	var losses []string
	if c.Held > 0 {
		losses = append(losses, fmt.Sprintf("%d held", c.Held))
	}
	if c.Overlapped > 0 {
		overlap := fmt.Sprintf("%d overlapping what is held", c.Overlapped)
		if c.Fragmented {
			overlap += ", though the card has enough left in other places"
		}
		losses = append(losses, overlap)
	}
	if c.Tainted > 0 {
		losses = append(losses, fmt.Sprintf("%d with the taint %s", c.Tainted, c.Taint))
	}
	text := fmt.Sprintf("needs %s; of %s, %d can be had", wanted, c.Suitable, c.Free)
	if len(losses) > 0 {
		text += " (" + strings.Join(losses, ", ") + ")"
	}
	return ccv1.ReasonNotEnoughDevices, text
}

// RequestsConflict is for requests that could each be served, but not together.
type RequestsConflict struct {
	Needs int
	Free  Devices
}

func (c RequestsConflict) explain() (ccv1.Reason, string) {
	// A request for all that match counts as one.
	if c.Needs <= 1 {
		return ccv1.ReasonNotEnoughDevices, fmt.Sprintf("the devices that the pod needs at once cannot all be had from %s", c.Free)
	}
	return ccv1.ReasonNotEnoughDevices, fmt.Sprintf("the pod needs %d devices at once, which cannot all be had from %s", c.Needs, c.Free)
}

// IncompletePool is a pool of devices that the allocator passes over.
type IncompletePool struct {
	Driver, Pool      string
	Published, Slices int
}

func (c IncompletePool) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNotEnoughDevices, fmt.Sprintf("driver %s has published %d of the %d ResourceSlices of pool %s, and none counts until all are there",
		c.Driver, c.Published, c.Slices, c.Pool)
}

// NoSuchAttribute is a claim's constraint on something that the devices lack.
type NoSuchAttribute struct {
	Claim     string
	Attribute resourcev1.FullyQualifiedName
}

func (c NoSuchAttribute) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNoMatchingDevice, fmt.Sprintf("claim %q is constrained by %s, which no matching device has", c.Claim, c.Attribute)
}

// TooFewDistinct is a distinctAttribute constraint that cannot be met.
type TooFewDistinct struct {
	Claim         string
	Attribute     resourcev1.FullyQualifiedName
	Needs, Values int
}

func (c TooFewDistinct) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNotEnoughDevices, fmt.Sprintf("claim %q needs %d devices that differ in %s; the free ones have %d values",
		c.Claim, c.Needs, c.Attribute, c.Values)
}

// TooFewAlike is a matchAttribute constraint that cannot be met.
type TooFewAlike struct {
	Claim          string
	Attribute      resourcev1.FullyQualifiedName
	Needs, Largest int
}

func (c TooFewAlike) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNotEnoughDevices, fmt.Sprintf("claim %q needs %d devices with the same %s; the largest such group has %d free, which cannot serve them all",
		c.Claim, c.Needs, c.Attribute, c.Largest)
}

// SearchTimedOut is a search that has used up its steps.
type SearchTimedOut struct {
	Devices, Steps int
}

func (c SearchTimedOut) explain() (ccv1.Reason, string) {
	return ccv1.ReasonSearchTimedOut, fmt.Sprintf(
		"the search among %d devices was given up after %d steps; list the largest request first, or split the claim", c.Devices, c.Steps)
}

// AllocatorFailed is an error of Kubernetes' allocator, in its words.
type AllocatorFailed struct {
	Reason ccv1.Reason
	Err    error
	// MissingKey is the attribute that a selector read in vain, if that is what failed.
	MissingKey string
}

func (c AllocatorFailed) explain() (ccv1.Reason, string) {
	return c.Reason, c.Err.Error()
}

// NoFreeDevice is a refusal of which no more is known.
type NoFreeDevice struct{}

func (NoFreeDevice) explain() (ccv1.Reason, string) {
	return ccv1.ReasonNotEnoughDevices, "no device can be had"
}
