package reason

import (
	"fmt"
	"math"
	"strconv"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// LimitField names one of the caps of a namespace's limit.
type LimitField string

// The caps.
const (
	LimitAccelerators LimitField = "accelerators"
	LimitHourlyPrice  LimitField = "hourlyPrice"
)

// OverNamespaceLimit is a pod, or a gang, for which its namespace's limit in a class has no room.
type OverNamespaceLimit struct {
	Class, Namespace string
	// Index is that of the entry in the class's namespaceLimits.
	Index int
	Field LimitField
	// Held is what the namespace's pods have, and Promised the most that those may take which have yet to get their nodes.
	Held, Promised, Limit float64
	// Need is what Pods pods would take on Pool, which is the dearest. It is infinite if that has no price.
	Need float64
	Pods int
	Pool string
}

func (c OverNamespaceLimit) explain() (ccv1.Reason, string) {
	if math.IsInf(c.Need, 1) {
		return ccv1.ReasonNamespaceLimitReached, fmt.Sprintf("class %s limits what namespace %s spends, and the pod could get a node of pool %s, which has no hourlyPrice",
			c.Class, c.Namespace, c.Pool)
	}
	text := fmt.Sprintf("namespace %s is at %s of its %s of %s in class %s", c.Namespace, c.Field.Format(c.Held), c.Field, c.Field.Format(c.Limit), c.Class)
	if c.Promised > 0 {
		text += fmt.Sprintf(", pods that have yet to start may add %s", c.Field.Format(c.Promised))
	}
	subject := "the pod"
	if c.Pods > 1 {
		subject = fmt.Sprintf("its gang's %d pods", c.Pods)
	}
	return ccv1.ReasonNamespaceLimitReached, fmt.Sprintf("%s, and %s could take %s on pool %s", text, subject, c.Field.Format(c.Need), c.Pool)
}

// Format gives a price to the cent, and cards to the thousandth.
func (f LimitField) Format(amount float64) string {
	if f == LimitHourlyPrice {
		return strconv.FormatFloat(amount, 'f', 2, 64)
	}
	return strconv.FormatFloat(math.Round(amount*1000)/1000, 'f', -1, 64)
}

// Uncharged is a pod that stays at the gate of its namespace's limit, since it is not known what it would take.
type Uncharged struct{}

func (Uncharged) explain() (ccv1.Reason, string) {
	return ccv1.ReasonSchedulingGated, "it cannot be charged to its namespace's limit, since it lacks a claim, or fits no node of its class; computeclass why says more"
}
