package dra

import (
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// FuzzProfiles checks that any list of names is either refused, or placed as it was asked for, with no overlap.
func FuzzProfiles(f *testing.F) {
	for i := range Accelerators() {
		card := lo.Must(Lookup(Accelerators()[i]))
		for _, profile := range card.MIGProfiles {
			f.Add(uint8(i), uint8(profile.Size), profile.Name+","+card.MIGProfiles[0].Name)
		}
	}
	f.Fuzz(func(t *testing.T, model, form uint8, text string) {
		card := lo.Must(Lookup(Accelerators()[int(model)%len(Accelerators())]))
		// The schema takes no empty name, and no more than eight.
		names := lo.Map(lo.Compact(strings.SplitN(text, ",", 8)), func(name string, _ int) ccv1.MIGProfile { return ccv1.MIGProfile(name) })
		if len(names) == 0 {
			return
		}
		mig := []ccv1.MIG{{Profile: names[0]}, {Layout: names}, {Dynamic: lo.Uniq(names)}}[form%3]
		mode := ccv1.Mode{MIG: &mig}
		placements, err := Placements(card, mode)
		if err != nil {
			return
		}
		placed := lo.Map(placements, func(p Placement, _ int) ccv1.MIGProfile { return ccv1.MIGProfile(p.Profile) })
		assert.Subset(t, names, placed)
		if mig.Layout != nil {
			assert.ElementsMatch(t, names, placed)
		}
		for i, a := range placements {
			for _, b := range placements[:i] {
				assert.True(t, mode.DynamicMIG() || !Overlap(card, a, b), "%s and %s", a, b)
			}
		}
		gpus, err := Predict(card, 1, mode)
		require.NoError(t, err)
		_, err = Slices("node", gpus, mode)
		require.NoError(t, err)
	})
}
