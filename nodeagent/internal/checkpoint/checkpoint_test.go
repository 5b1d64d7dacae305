package checkpoint

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// full sets every field of format version 1.
var full = State{
	BootID: "boot",
	Assignment: &Assignment{Request: "pool-1", RequestUID: "uid", Class: "gpu", Tenant: "red", Mode: ccv1.Mode{
		MIG: &ccv1.MIG{Profile: "1g.10gb"}, Sharing: &ccv1.Sharing{Strategy: ccv1.MPS},
	}},
	Cards: []Card{{UUID: "GPU-1", PCIBusID: "0000:18:00.0", MIG: true, ComputeMode: 3, Instances: []Placement{{"3g.40gb", 4}}}},
	Claims: map[string]Claim{"claim": {Namespace: "red", Name: "a", Phase: Prepared, Devices: []Device{
		{Name: "gpu-1-mig-1g10gb-6", GPU: 1, Placement: Placement{"1g.10gb", 6}, MemoryMiB: 1024, Shared: true, Admin: true},
	}}},
	Faults: []Fault{{GPU: 1, Placement: Placement{"1g.10gb", 6}, Message: "XID 94", Time: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}},
}

// The file is what a released agent wrote, and must never be changed.
func TestVersion1OpensWhole(t *testing.T) {
	state, err := Decode(lo.Must(os.ReadFile("testdata/v1.json")))
	require.NoError(t, err)
	assert.Equal(t, full, state)
}

func TestNoChangedByteGoesUnnoticed(t *testing.T) {
	good := lo.Must(Encode(full))
	for i := range good {
		bad := bytes.Clone(good)
		bad[i] ^= 1
		_, err := Decode(bad)
		require.ErrorIs(t, err, ErrDamaged, "%s", bad)
	}
}

func TestAFieldOfALaterReleaseIsNoDamage(t *testing.T) {
	later := []byte(`{"bootID":"boot","more":1}`)
	state, err := Decode(lo.Must(json.Marshal(envelope{Version: 1, SHA256: sum(later), State: later})))
	require.NoError(t, err)
	assert.Equal(t, State{BootID: "boot"}, state)
}

func TestStore(t *testing.T) {
	store := Store{Dir: t.TempDir()}
	require.NoError(t, store.Save(full))
	assert.Equal(t, full, lo.Must(store.Load()))
	require.NoError(t, store.Save(State{BootID: "boot"}))
	assert.Empty(t, lo.Must(os.ReadDir(store.Dir)))
	assert.Zero(t, lo.Must(store.Load()))
}
