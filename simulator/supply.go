package simulator

import (
	"fmt"
	"slices"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

// promisedSupply is what other drivers should give an order's node, by its description alone.
func promisedSupply(order *ccv1.NodeRequestSpec, pool *ccv1.ComputePool) (ccv1.Supply, error) {
	machine := order.Machine
	supply := ccv1.Supply{ResourceSlices: lo.Filter(machine.ResourceSlices, func(t ccv1.SliceTemplate, _ int) bool {
		// Under any other driver, a template of the cards would count them twice.
		return t.Driver != dra.NVIDIADriverName || order.Driver == ccv1.DriverExternal
	})}
	if !order.Driver.IsBuiltin() {
		supply.Allocatable = ExtendedResources(DeclaredAllocatable(order))
	}
	switch {
	case machine.Accelerator == nil:
	case order.Driver == ccv1.DriverDevicePlugin:
		admission.DefaultResource(&supply.Allocatable, admission.ResourceGPU, *resource.NewQuantity(int64(cardCount(machine)), resource.DecimalSI))
	case order.Driver == ccv1.DriverNVIDIA:
		card, err := predictCard(machine.Accelerator, observation(machine, pool))
		if err != nil {
			return supply, err
		}
		cards, err := dra.PredictNVIDIA(card, cardCount(machine), order.Mode)
		supply.ResourceSlices = append(supply.ResourceSlices, cards)
		return supply, err
	}
	return supply, nil
}

// DeclaredAllocatable is the machine's, without the device plugin's resource where a DRA driver has the cards.
func DeclaredAllocatable(order *ccv1.NodeRequestSpec) corev1.ResourceList {
	if order.Machine.Accelerator != nil && (order.Driver.IsBuiltin() || order.Driver == ccv1.DriverNVIDIA) {
		return lo.OmitByKeys(order.Machine.Allocatable, []corev1.ResourceName{admission.ResourceGPU})
	}
	return order.Machine.Allocatable
}

// corrected puts what real nodes had in the place of a promise. More of a resource on one node says nothing of the next.
func corrected(promised ccv1.Supply, remembered *ccv1.Supply) ccv1.Supply {
	if remembered == nil {
		return promised
	}
	return ccv1.Supply{ResourceSlices: remembered.ResourceSlices, Allocatable: Least(promised.Allocatable, amountsOf(remembered.Allocatable, promised.Allocatable))}
}

// amountsOf returns what a list has of each resource of another, which may be zero.
func amountsOf(list, names corev1.ResourceList) corev1.ResourceList {
	return lo.MapValues(names, func(_ resource.Quantity, name corev1.ResourceName) resource.Quantity { return list[name].DeepCopy() })
}

// Remembered returns what a pool, which may be nil, has learnt of the nodes of an order's kind. It may be empty.
func Remembered(order *ccv1.NodeRequestSpec, pool *ccv1.ComputePool) ccv1.Publication {
	blank := ccv1.Publication{
		MachineHash: MachineHash(order.Machine), Driver: lo.CoalesceOrEmpty(order.Driver, ccv1.DriverBuiltin),
		Mode: lo.Ternary(order.Driver == ccv1.DriverNVIDIA, order.Mode.String(), ""),
	}
	if pool == nil {
		return blank
	}
	return lo.FindOrElse(pool.Status.Published, blank, sameKind(blank))
}

func sameKind(a ccv1.Publication) func(ccv1.Publication) bool {
	return func(b ccv1.Publication) bool {
		return a.MachineHash == b.MachineHash && a.Driver == b.Driver && a.Mode == b.Mode
	}
}

// checkDriver returns why a pool's nodes would get no devices from an order's driver, or nil.
func checkDriver(pool *ccv1.ComputePool, order *ccv1.NodeRequestSpec) *Refusal {
	if obstacle, ok := lo.Find(pool.Status.DriverObstacles, func(o ccv1.DriverObstacle) bool { return o.Driver == order.Driver }); ok {
		return refusef(ccv1.ReasonPoolUnavailable, "pool %s: %s", pool.Name, obstacle.Message)
	}
	// The hash is dear, and this is asked for every node of a plan.
	if !slices.ContainsFunc(pool.Status.Published, func(p ccv1.Publication) bool { return p.Unusable }) {
		return nil
	}
	if remembered := Remembered(order, pool); remembered.Unusable {
		return refusef(ccv1.ReasonPoolUnavailable, "pool %s is not tried for this again, since %s", pool.Name, remembered.Difference)
	}
	return nil
}

// MIGConfig returns the configuration that NVIDIA's MIG manager must apply to an order's node, or "".
// A static node has none: its cards were divided by its owner, and stay so.
func MIGConfig(order *ccv1.NodeRequestSpec) (string, error) {
	if order.Driver != ccv1.DriverNVIDIA || order.Machine.Accelerator == nil {
		return "", nil
	}
	card, err := dra.Describe(order.Machine.Accelerator)
	if err != nil {
		return "", err
	}
	static := order.Backend.Static
	if static == nil {
		return dra.MIGConfig(card, order.Mode, string(order.Machine.Labels[dra.LabelMIGConfig]))
	}
	fixed := string(static.NodeSelector[dra.LabelMIGConfig])
	if fixed == "" && order.Mode.MIG != nil && !order.Mode.DynamicMIG() {
		return "", fmt.Errorf("static nodes are not partitioned anew for NVIDIA's driver; select those that have %s by their label %s", order.Mode, dra.LabelMIGConfig)
	}
	_, err = dra.MIGConfig(card, order.Mode, fixed)
	return "", err
}
