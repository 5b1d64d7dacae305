// Package fake is a machine with NVIDIA cards, below go-nvml's interface and the
// commands that the agent runs. Unlike go-nvml's own mocks it refuses what hardware
// refuses, and a method that it does not model panics.
package fake

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/NVIDIA/go-nvml/pkg/nvml"
	"github.com/google/uuid"

	"github.com/computeclass/computeclass/dra"
)

// What the fake driver calls itself.
const (
	DriverVersion     = "580.105.08"
	CUDADriverVersion = "13.0"
)

// Machine is the driver of one machine. It is safe for concurrent use.
type Machine struct {
	nvml.Interface

	mu      sync.Mutex
	opened  int
	cards   []*card
	daemons map[string]*MPSDaemon
}

// New returns a machine with the cards of a description such as "nvidia-l4:2". The
// same name always gives the same UUIDs.
func New(name, description string) (*Machine, error) {
	accelerator, number, _ := strings.Cut(description, ":")
	count, err := strconv.Atoi(number)
	if err != nil || count < 0 || count > 64 {
		return nil, fmt.Errorf("fake GPUs %q: want TYPE:COUNT, with a count from 0 to 64", description)
	}
	model, err := dra.Lookup(accelerator)
	if err != nil {
		return nil, err
	}
	m := &Machine{daemons: map[string]*MPSDaemon{}}
	for i := range count {
		m.cards = append(m.cards, &card{machine: m, model: model, index: i, uuid: makeUUID("GPU", fmt.Sprint(name, "/", i))})
	}
	return m, nil
}

func makeUUID(prefix, seed string) string {
	return prefix + "-" + uuid.NewSHA1(uuid.NameSpaceOID, []byte(seed)).String()
}

// call runs one NVML function, which needs the library to be initialised.
func call[T any](m *Machine, f func() (T, nvml.Return)) (T, nvml.Return) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.opened == 0 {
		var zero T
		return zero, nvml.ERROR_UNINITIALIZED
	}
	return f()
}

func answer[T any](m *Machine, value T) (T, nvml.Return) {
	return call(m, func() (T, nvml.Return) { return value, nvml.SUCCESS })
}

func act(m *Machine, f func() nvml.Return) nvml.Return {
	_, ret := call(m, func() (struct{}, nvml.Return) { return struct{}{}, f() })
	return ret
}

// Init implements nvml.Interface.
func (m *Machine) Init() nvml.Return {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.opened++
	return nvml.SUCCESS
}

// Shutdown implements nvml.Interface.
func (m *Machine) Shutdown() nvml.Return {
	return act(m, func() nvml.Return {
		m.opened--
		return nvml.SUCCESS
	})
}

// SystemGetDriverVersion implements nvml.Interface.
func (m *Machine) SystemGetDriverVersion() (string, nvml.Return) { return answer(m, DriverVersion) }

// SystemGetCudaDriverVersion implements nvml.Interface.
func (m *Machine) SystemGetCudaDriverVersion() (int, nvml.Return) { return answer(m, 13000) }

// DeviceGetCount implements nvml.Interface.
func (m *Machine) DeviceGetCount() (int, nvml.Return) { return answer(m, len(m.cards)) }

// DeviceGetHandleByIndex implements nvml.Interface.
func (m *Machine) DeviceGetHandleByIndex(index int) (nvml.Device, nvml.Return) {
	if index < 0 || index >= len(m.cards) {
		return nil, nvml.ERROR_INVALID_ARGUMENT
	}
	return answer[nvml.Device](m, m.cards[index])
}

// Use starts a process on the card or MIG instance with the given UUID, and returns
// the function that ends it.
func (m *Machine) Use(uuid string) (stop func(), err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	users := m.usersOf(uuid)
	if users == nil {
		return nil, fmt.Errorf("no device %s can run a process", uuid)
	}
	*users++
	return sync.OnceFunc(func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		*users--
	}), nil
}

func (m *Machine) usersOf(uuid string) *int {
	for _, c := range m.cards {
		if c.uuid == uuid && !c.mig {
			return &c.users
		}
		for _, i := range c.instances {
			if i.compute != nil && i.compute.uuid == uuid {
				return &i.compute.users
			}
		}
	}
	return nil
}

// State describes each card's settings, such as "mig 1g.10gb@6 3g.40gb@0" or "exclusive".
// An instance that cannot run anything is followed by "(empty)".
func (m *Machine) State() []string {
	m.mu.Lock()
	defer m.mu.Unlock()
	states := make([]string, len(m.cards))
	for i, c := range m.cards {
		states[i] = c.state()
	}
	return states
}
