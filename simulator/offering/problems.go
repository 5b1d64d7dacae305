package offering

import (
	"fmt"

	"github.com/samber/lo"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/dra/driver"
	"github.com/computeclass/computeclass/simulator/internal/window"
	"github.com/computeclass/computeclass/simulator/reason"
)

// CheckClass finds what makes a whole class unusable.
func CheckClass(class *ccv1.ComputeClass) reason.Cause {
	// A dump may come from a later version.
	if err := driver.Check(class.Spec.Driver); err != nil {
		return reason.Invalid{Reason: ccv1.ReasonUnsupported, Err: err}
	}
	if _, err := metav1.LabelSelectorAsSelector(class.Spec.NamespaceSelector); err != nil {
		return reason.Invalid{Reason: ccv1.ReasonInvalidSelector, Field: "namespaceSelector", Err: err}
	}
	for i, limit := range class.Spec.NamespaceLimits {
		if _, err := metav1.LabelSelectorAsSelector(limit.NamespaceSelector); err != nil {
			return reason.Invalid{Reason: ccv1.ReasonInvalidSelector, Field: fmt.Sprintf("namespaceLimits[%d].namespaceSelector", i), Err: err}
		}
	}
	return nil
}

// checkPriority finds the mistakes that are so whichever pools match.
func (c *Catalog) checkPriority(d driver.Driver, priority *ccv1.Priority) reason.Cause {
	if _, err := metav1.LabelSelectorAsSelector(priority.PoolSelector); err != nil {
		return reason.Invalid{Reason: ccv1.ReasonInvalidSelector, Field: "poolSelector", Err: err}
	}
	if err := d.CheckMode(priority.Mode); err != nil {
		return reason.Invalid{Reason: ccv1.ReasonUnsupported, Err: err}
	}
	accelerator := lo.FromPtr(priority.Accelerator).Type
	// A card that a pool describes is checked with that pool.
	if accelerator == "" || accelerator == ccv1.AcceleratorNone || !d.UsesCatalogue() || c.described[accelerator] {
		return nil
	}
	card, err := dra.Lookup(string(accelerator))
	if err != nil {
		return reason.Invalid{Reason: ccv1.ReasonUnknownAccelerator, Err: err}
	}
	return checkMode(card, priority.Mode)
}

func checkMIGManager(o Offering) reason.Cause {
	pool := &o.Pool.Spec
	order := &ccv1.NodeRequestSpec{Driver: o.Class.Spec.Driver, Mode: o.Priority.Mode, Machine: pool.Machine, Backend: pool.Backend}
	if _, err := driver.For(order.Driver).MIGConfig(order); err != nil {
		return reason.Invalid{Reason: ccv1.ReasonUnsupported, Err: err}
	}
	return nil
}

func checkGates(class *ccv1.ComputeClass, priority *ccv1.Priority) reason.Cause {
	if err := (dra.Features{Disabled: class.Status.DisabledFeatureGates}).Check(priority.Mode); err != nil {
		return reason.Invalid{Reason: ccv1.ReasonFeatureGateOff, Err: err}
	}
	return nil
}

func checkMode(card ccv1.Card, mode ccv1.Mode) reason.Cause {
	if _, err := dra.Placements(card, mode); err != nil {
		return reason.Invalid{Reason: ccv1.ReasonInvalidMode, Err: err}
	}
	return nil
}

// CheckPool finds what keeps a pool's nodes from being predicted.
func CheckPool(pool *ccv1.ComputePool) *reason.Refusal {
	return reason.Refuse(describePool(pool, !DescribesDevices(pool.Spec.Machine)).problem)
}

// Problems returns the parts of a class's spec that cannot be honoured.
func Problems(class *ccv1.ComputeClass, ladder []Rung) []*reason.Refusal {
	if problem := CheckClass(class); problem != nil {
		return []*reason.Refusal{reason.Refuse(problem)}
	}
	var problems []*reason.Refusal
	add := func(cause reason.Cause) { problems = append(problems, reason.Refuse(cause)) }
	for _, rung := range ladder {
		if rung.Problem != nil {
			add(reason.AtPriority{Priority: rung.Priority.Name, Cause: rung.Problem})
		} else if rung.Priority.MinNodes > 0 && isTenanted(class, rung) {
			add(reason.AtPriority{Priority: rung.Priority.Name, Cause: reason.FloorWithoutTenant{}})
		}
	}
	if class.Spec.MinNodes > 0 && lo.EveryBy(ladder, func(r Rung) bool { return isTenanted(class, r) }) {
		add(reason.FloorWithoutTenant{})
	}
	if class.Spec.NamespaceSelector != nil && !driver.For(class.Spec.Driver).EnforcesNamespaces() {
		add(reason.SelectorNotEnforced{Driver: class.Spec.Driver})
	}
	for i, budget := range class.Spec.Disruption.Budgets {
		if err := window.Check(budget.Windows); err != nil {
			add(reason.Invalid{Reason: ccv1.ReasonInvalidWindow, Field: fmt.Sprintf("disruption.budgets[%d].windows", i), Err: err})
		}
	}
	for i, spare := range class.Spec.Spare {
		if err := window.Check(spare.Windows); err != nil {
			add(reason.Invalid{Reason: ccv1.ReasonInvalidWindow, Field: fmt.Sprintf("spare[%d].windows", i), Err: err})
		}
	}
	return problems
}

// isTenanted reports whether each node of a rung would serve one namespace.
func isTenanted(class *ccv1.ComputeClass, rung Rung) bool {
	return Offering{Class: class, Priority: rung.Priority}.Tenanted() && (!isPerCard(class) || !dra.TakesTurns(rung.Priority.Mode))
}
