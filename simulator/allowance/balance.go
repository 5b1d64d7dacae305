package allowance

import (
	"maps"
	"math"
	"slices"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator/reason"
)

// tolerance is far less than any device or price, and more than adding up fractions loses.
const tolerance = 1e-7

// account is how a namespace stands in one class.
type account struct {
	// index is that of its entry in the class's namespaceLimits.
	index int
	limit amount
	// held is what its pods have, and promised the most that those may take which have yet to get their nodes.
	held, promised amount
}

func newAccount(class *ccv1.ComputeClass, index int) account {
	limit := class.Spec.NamespaceLimits[index]
	cards := math.Inf(1)
	if limit.Accelerators != nil {
		cards = float64(*limit.Accelerators)
	}
	return account{index: index, limit: amount{cards, priceOr(limit.HourlyPrice, math.Inf(1))}}
}

// bill is what some pods that start together could take, by class.
type bill struct {
	charges map[string]charge
	pods    int
}

func (b *bill) add(other bill, times int) {
	if b.charges == nil {
		b.charges = map[string]charge{}
	}
	b.pods += times * other.pods
	for class, c := range other.charges {
		sum := b.charges[class]
		sum.amount = sum.amount.plus(c.amount, float64(times))
		for i, pool := range c.pools {
			sum.pools[i] = lo.CoalesceOrEmpty(pool, sum.pools[i])
		}
		b.charges[class] = sum
	}
}

// balance has a namespace's accounts in the classes that limit it.
type balance struct {
	namespace string
	accounts  map[string]account
}

func (b balance) clone() balance { return balance{b.namespace, maps.Clone(b.accounts)} }

// hold adds what pods have, or with -1 takes it away.
func (b balance) hold(h holding, times float64) {
	if a, ok := b.accounts[h.class]; ok {
		a.held = a.held.plus(h.amount, times)
		b.accounts[h.class] = a
	}
}

// promise adds a bill, unless an account has no room for it.
func (b balance) promise(owed bill) reason.Cause {
	for _, class := range slices.Sorted(maps.Keys(owed.charges)) {
		a := b.accounts[class]
		c := owed.charges[class]
		for i, field := range fields {
			if c.amount[i] > 0 && a.held[i]+a.promised[i]+c.amount[i] > a.limit[i]+tolerance {
				return reason.OverNamespaceLimit{
					Class: class, Namespace: b.namespace, Index: a.index, Field: field,
					Held: max(a.held[i], 0), Promised: a.promised[i], Limit: a.limit[i], Need: c.amount[i], Pods: owed.pods, Pool: c.pools[i],
				}
			}
		}
	}
	for class, c := range owed.charges {
		a := b.accounts[class]
		a.promised = a.promised.plus(c.amount, 1)
		b.accounts[class] = a
	}
	return nil
}
