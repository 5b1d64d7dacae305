package simulator

import (
	"cmp"
	"slices"

	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/computeclass/computeclass/dra"
)

// Holding is a published device, and the claims that it is allocated to.
type Holding struct {
	*resourcev1.Device
	Claims []*resourcev1.ResourceClaim
}

// Card identifies the card that the device is part of. It is empty for other drivers' devices.
func (h Holding) Card() string { return lo.FromPtr(h.Attributes[dra.AttrParentUUID].StringValue) }

// Holdings returns each node's own devices, in the order of publication.
func (s *Snapshot) Holdings() map[string][]Holding {
	type poolID struct{ driver, name string }
	type deviceID struct {
		poolID
		name string
	}
	claims := map[deviceID][]*resourcev1.ResourceClaim{}
	for _, claim := range s.Claims {
		for _, result := range lo.FromPtr(claim.Status.Allocation).Devices.Results {
			if id := (deviceID{poolID{result.Driver, result.Pool}, result.Device}); !lo.FromPtr(result.AdminAccess) {
				claims[id] = append(claims[id], claim)
			}
		}
	}
	newest := map[poolID]int64{}
	for _, slice := range s.Slices {
		pool := poolID{slice.Spec.Driver, slice.Spec.Pool.Name}
		newest[pool] = max(newest[pool], slice.Spec.Pool.Generation)
	}
	holdings := map[string][]Holding{}
	for _, slice := range sortedValues(s.Slices) {
		node, pool := lo.FromPtr(slice.Spec.NodeName), poolID{slice.Spec.Driver, slice.Spec.Pool.Name}
		if node == "" || slice.Spec.Pool.Generation < newest[pool] {
			continue
		}
		for i := range slice.Spec.Devices {
			held := claims[deviceID{pool, slice.Spec.Devices[i].Name}]
			slices.SortFunc(held, func(a, b *resourcev1.ResourceClaim) int {
				return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
			})
			holdings[node] = append(holdings[node], Holding{&slice.Spec.Devices[i], held})
		}
	}
	return holdings
}

// BusyCards counts the cards of which any part is allocated.
func BusyCards(holdings []Holding) int {
	return len(lo.Uniq(lo.FilterMap(holdings, func(h Holding, _ int) (string, bool) { return h.Card(), h.Card() != "" && len(h.Claims) > 0 })))
}
