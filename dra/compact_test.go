package dra

import (
	"reflect"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	resourcev1 "k8s.io/api/resource/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

func TestCompactChangesNothingButAddresses(t *testing.T) {
	mode := ccv1.Mode{MIG: &ccv1.MIG{Dynamic: []ccv1.MIGProfile{"1g.10gb", "3g.40gb"}}}
	slice := lo.Must(Slices("node", lo.Must(Predict(lo.Must(Lookup("nvidia-h100-80gb")), 2, mode)), mode))[1]
	before := slice.DeepCopy()
	Compact(slice)
	assert.Equal(t, before, slice)
	distinct := lo.UniqBy(slice.Spec.Devices, func(d resourcev1.Device) uintptr { return reflect.ValueOf(d.Attributes).Pointer() })
	assert.Len(t, distinct, 4, "one for each card and profile")
}
