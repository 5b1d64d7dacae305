package simulator_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/provision"
)

func BenchmarkDynamicMIGFromZero(b *testing.B) {
	for _, pods := range []int{1000, 4000} {
		b.Run(fmt.Sprint(pods), func(b *testing.B) {
			snapshot := load(b, Pool("p", "nvidia-h100-80gb:2"), Mode("mig: {dynamic: [1g.10gb, 3g.40gb, 7g.80gb]}"),
				Template("small", Requests(Profile("1g.10gb", 1))), Pods("app", pods, Uses("small")))
			for b.Loop() {
				require.Len(b, plan(b, snapshot).Orders, (pods+13)/14)
			}
		})
	}
}

// BenchmarkSlowSearch is the cost of a search that uses its whole budget.
func BenchmarkSlowSearch(b *testing.B) {
	snapshot := load(b, slow)
	for b.Loop() {
		require.Len(b, plan(b, snapshot).Unplaced, 3)
	}
}

func BenchmarkFleet(b *testing.B) {
	for _, classes := range []int{5, 50} {
		b.Run(fmt.Sprintf("%d pods beside %d nodes", classes*1000, classes*100), func(b *testing.B) {
			snapshot := provision.Crowded(classes).Snapshot()
			for b.Loop() {
				require.Len(b, plan(b, snapshot).Placed, classes*1000)
			}
			b.ReportMetric(float64(len(snapshot.Claims)), "running")
		})
	}
}
