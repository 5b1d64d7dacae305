package hardware

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
)

const mpsControl = "nvidia-cuda-mps-control"

// MPSPipes returns the folder through which clients reach a device's MPS daemon. One
// daemon serves all whole cards, as a container may hold several, and each MIG instance
// needs its own. The names are short because the folder holds sockets.
func (h *Host) MPSPipes(mode ccv1.Mode, device dra.Device) string {
	name := mpsPrefix(mode)
	if device.Placement.Profile != "" {
		name += fmt.Sprintf("-%d-%d", device.GPU, device.Placement.Start)
	}
	return filepath.Join(h.MPSDir, name, "pipe")
}

// mpsPrefix tells the daemons of one mode from those that another left behind.
func mpsPrefix(mode ccv1.Mode) string {
	return fmt.Sprintf("%.4x", sha256.Sum256([]byte(mode.String())))
}

// CheckMPS fails unless the daemon answers. A client that cannot reach it would not say so.
func (h *Host) CheckMPS(ctx context.Context, pipes string) error {
	return h.tellMPS(ctx, pipes, "get_server_list")
}

func (h *Host) tellMPS(ctx context.Context, pipes, command string) error {
	if err := h.Run(ctx, []string{"CUDA_MPS_PIPE_DIRECTORY=" + pipes}, command+"\n", mpsControl); err != nil {
		return fmt.Errorf("telling the MPS daemon %q: %w", command, err)
	}
	return nil
}

func (h *Host) startMPS(ctx context.Context, cards []*Card, mode ccv1.Mode) error {
	if mode.Strategy() != ccv1.MPS {
		return nil
	}
	devices, err := dra.Devices(GPUs(cards), mode)
	if err != nil {
		return err
	}
	for pipes, served := range lo.GroupBy(devices, func(d dra.Device) string { return h.MPSPipes(mode, d) }) {
		limits := lo.SliceToMap(served, func(d dra.Device) (string, int64) { return cards[d.GPU].UUIDOf(d.Placement), d.MemoryMiB })
		if err := h.startDaemon(ctx, pipes, limits, mode.Sharing.MaxClients); err != nil {
			return err
		}
	}
	return nil
}

// startDaemon takes each client's memory limit in MiB, by the UUID of the device.
func (h *Host) startDaemon(ctx context.Context, pipes string, limits map[string]int64, clients int32) error {
	uuids := slices.Sorted(maps.Keys(limits))
	if h.CheckMPS(ctx, pipes) != nil {
		logs := filepath.Join(filepath.Dir(pipes), "log")
		if err := errors.Join(os.MkdirAll(pipes, 0o755), os.MkdirAll(logs, 0o755)); err != nil {
			return err
		}
		env := []string{"CUDA_VISIBLE_DEVICES=" + strings.Join(uuids, ","), "CUDA_MPS_PIPE_DIRECTORY=" + pipes, "CUDA_MPS_LOG_DIRECTORY=" + logs}
		if err := h.Run(ctx, env, "", mpsControl, "-d"); err != nil {
			return fmt.Errorf("starting the MPS daemon: %w", err)
		}
	}
	if clients == 0 {
		return nil
	}
	for _, uuid := range uuids {
		if err := h.tellMPS(ctx, pipes, fmt.Sprintf("set_default_device_pinned_mem_limit %s %dM", uuid, limits[uuid])); err != nil {
			return err
		}
	}
	return h.tellMPS(ctx, pipes, fmt.Sprintf("set_default_active_thread_percentage %d", 100/clients))
}

func (h *Host) stopOtherMPS(ctx context.Context, mode ccv1.Mode) error {
	entries, err := os.ReadDir(h.MPSDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), mpsPrefix(mode)) {
			continue
		}
		dir := filepath.Join(h.MPSDir, entry.Name())
		if pipes := filepath.Join(dir, "pipe"); h.CheckMPS(ctx, pipes) == nil {
			if err := h.tellMPS(ctx, pipes, "quit"); err != nil {
				return err
			}
		}
		if err := os.RemoveAll(dir); err != nil {
			return err
		}
	}
	return nil
}

// UUIDOf returns the UUID of a static instance, or of the card for the zero placement.
func (c *Card) UUIDOf(placement dra.Placement) string {
	return lo.ValueOr(c.InstanceUUIDs, placement, c.UUID)
}
