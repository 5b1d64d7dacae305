package fake

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// MPSDaemon is a running nvidia-cuda-mps-control.
type MPSDaemon struct {
	// Devices are the UUIDs that it serves, and keeps in use.
	Devices          []string
	ThreadPercentage string
	// MemoryLimits are by UUID.
	MemoryLimits map[string]string
}

// MPSDaemons returns the running daemons, by their pipe folder.
func (m *Machine) MPSDaemons() map[string]MPSDaemon {
	m.mu.Lock()
	defer m.mu.Unlock()
	return lo.MapValues(m.daemons, func(d *MPSDaemon, _ string) MPSDaemon {
		return MPSDaemon{d.Devices, d.ThreadPercentage, maps.Clone(d.MemoryLimits)}
	})
}

// Run stands in for running a command on the machine.
func (m *Machine) Run(_ context.Context, env []string, input string, command ...string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	variables := lo.SliceToMap(env, func(entry string) (string, string) {
		name, value, _ := strings.Cut(entry, "=")
		return name, value
	})
	pipes := variables["CUDA_MPS_PIPE_DIRECTORY"]
	switch strings.Join(command, " ") {
	case "nvidia-cuda-mps-control -d":
		return m.startMPS(pipes, strings.Split(variables["CUDA_VISIBLE_DEVICES"], ","))
	case "nvidia-cuda-mps-control":
		return m.tellMPS(pipes, strings.Fields(input))
	}
	return fmt.Errorf("%q: command not found", command)
}

func (m *Machine) startMPS(pipes string, devices []string) error {
	if _, err := os.Stat(pipes); err != nil {
		return err
	}
	if m.daemons[pipes] != nil {
		return errors.New("an instance of this daemon is already running")
	}
	if unknown, ok := lo.Find(devices, func(uuid string) bool { return m.usersOf(uuid) == nil }); ok {
		return fmt.Errorf("no device %q", unknown)
	}
	for _, uuid := range devices {
		*m.usersOf(uuid)++
	}
	m.daemons[pipes] = &MPSDaemon{Devices: devices, MemoryLimits: map[string]string{}}
	return nil
}

func (m *Machine) tellMPS(pipes string, words []string) error {
	daemon := m.daemons[pipes]
	switch command := fmt.Sprint(lo.FirstOrEmpty(words), "/", len(words)-1); {
	case daemon == nil:
		return errors.New("cannot find MPS control daemon process")
	case command == "get_server_list/0":
	case command == "set_default_active_thread_percentage/1":
		daemon.ThreadPercentage = words[1]
	case command == "set_default_device_pinned_mem_limit/2" && slices.Contains(daemon.Devices, words[1]):
		daemon.MemoryLimits[words[1]] = words[2]
	case command == "quit/0":
		for _, uuid := range daemon.Devices {
			*m.usersOf(uuid)--
		}
		delete(m.daemons, pipes)
	default:
		return fmt.Errorf("invalid command %q", words)
	}
	return nil
}
