package dra_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/internal/fixture"
)

func TestUsedFirstIsTheOrderThatTheAgentPublishes(t *testing.T) {
	card := lo.Must(dra.Lookup("nvidia-h100-80gb"))
	gpus := lo.Must(dra.Predict(card, 8, ccv1.Mode{}))
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		perCard := fixture.CardModes(card, true)
		random.Shuffle(len(perCard.Modes), func(i, j int) { perCard.Modes[i], perCard.Modes[j] = perCard.Modes[j], perCard.Modes[i] })
		patterns := func(busy map[int]string) []*resourcev1.ResourceSlice {
			cards := dra.Cards{PerCard: perCard, Tenants: []ccv1.Tenant{{Namespace: "red", Open: true}}, Busy: busy}
			return dra.Patterns(lo.Must(cards.Slices("node", gpus, dra.Features{})))
		}
		names := func(all []*resourcev1.ResourceSlice) []string {
			return lo.FlatMap(all, func(slice *resourcev1.ResourceSlice, _ int) []string {
				return lo.Map(slice.Spec.Devices, func(d resourcev1.Device, _ int) string { return d.Name })
			})
		}
		busy := lo.SliceToMap(random.Perm(8)[:random.IntN(9)], func(index int) (int, string) { return index, "" })
		held := lo.MapToSlice(busy, func(index int, _ string) resourcev1.DeviceRequestAllocationResult {
			return resourcev1.DeviceRequestAllocationResult{Driver: ccv1.DriverName, Device: fmt.Sprintf("gpu-%d-mig-1g10gb-0", index)}
		})
		idle := patterns(nil)
		assert.Equal(t, names(patterns(busy)), names(dra.UsedFirst(idle, dra.UsedCards(held))), "seed %d", seed)
		assert.Equal(t, names(patterns(nil)), names(idle), "the slices that were given are left as they are")
	}
}
