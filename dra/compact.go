package dra

import (
	"maps"
	"reflect"
	"slices"

	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/utils/ptr"
)

// Compact has a slice's devices share the maps that are equal, which are most of its size.
// They must not be changed afterwards, other than in a deep copy.
func Compact(slice *resourcev1.ResourceSlice) {
	var (
		attributes distinct[resourcev1.QualifiedName, resourcev1.DeviceAttribute]
		capacities distinct[resourcev1.QualifiedName, resourcev1.DeviceCapacity]
		counters   distinct[string, resourcev1.Counter]
	)
	for i := range slice.Spec.Devices {
		d := &slice.Spec.Devices[i]
		attributes.replace(&d.Attributes, sameAttribute)
		capacities.replace(&d.Capacity, sameCapacity)
		for j := range d.ConsumesCounters {
			counters.replace(&d.ConsumesCounters[j].Counters, func(a, b resourcev1.Counter) bool { return a == b })
		}
	}
}

func sameAttribute(a, b resourcev1.DeviceAttribute) bool {
	return ptr.Equal(a.StringValue, b.StringValue) && ptr.Equal(a.VersionValue, b.VersionValue) && ptr.Equal(a.IntValue, b.IntValue) && ptr.Equal(a.BoolValue, b.BoolValue) &&
		slices.Equal(a.StringValues, b.StringValues) && slices.Equal(a.VersionValues, b.VersionValues) && slices.Equal(a.IntValues, b.IntValues) && slices.Equal(a.BoolValues, b.BoolValues)
}

func sameCapacity(a, b resourcev1.DeviceCapacity) bool {
	return a.Value == b.Value && reflect.DeepEqual(a.RequestPolicy, b.RequestPolicy)
}

// distinct is searched from end to end, since a slice has at most 128 devices.
type distinct[K comparable, V any] []map[K]V

func (s *distinct[K, V]) replace(m *map[K]V, same func(a, b V) bool) {
	for _, known := range *s {
		if !maps.EqualFunc(known, *m, same) {
			continue
		}
		// A cache may hand over a slice again, while others read it.
		if reflect.ValueOf(known).Pointer() != reflect.ValueOf(*m).Pointer() {
			*m = known
		}
		return
	}
	*s = append(*s, *m)
}
