package diagnose

import (
	"fmt"
	"math"

	"github.com/computeclass/computeclass/simulator/reason"
)

// raiseNamespaceLimit makes room for all of a finding's pods at once.
func (r remedy) raiseNamespaceLimit() Fix {
	over, ok := reason.Find[reason.OverNamespaceLimit](r.headline.Cause)
	if !ok {
		return Fix{}
	}
	if math.IsInf(over.Need, 1) {
		return Fix{Text: fmt.Sprintf("Give pool %s an hourlyPrice, or keep it out of class %s.", over.Pool, over.Class)}
	}
	// The tolerance keeps a sum of fractions from being rounded up past its worth.
	needed := over.Held + over.Promised + over.Need*max(float64(len(r.pods))/float64(over.Pods), 1) - 1e-8
	path := fmt.Sprintf("/spec/namespaceLimits/%d/%s", over.Index, over.Field)
	value := over.Field.Format(math.Ceil(needed))
	change := set(path, int(math.Ceil(needed)))
	if over.Field == reason.LimitHourlyPrice {
		value = over.Field.Format(math.Ceil(needed*100) / 100)
		change = set(path, value)
	}
	return Fix{
		fmt.Sprintf("Wait for other pods of the namespace to start or end, or have the owner of class %s raise namespaceLimits[%d].%s to %s, for each namespace that it selects.",
			over.Class, over.Index, over.Field, value),
		r.patch(classRef(over.Class), change),
	}
}
