package controllers

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	"github.com/computeclass/computeclass/internal/kube"
)

// probeInterval is how soon a change of the API server's feature gates is noticed.
const probeInterval = 5 * time.Minute

// featureCache is the API server's last answer.
type featureCache struct {
	mu       sync.Mutex
	answer   dra.Features
	probedAt time.Time
}

// disabledGates returns those of the modes' gates that are off.
func (e *env) disabledGates(ctx context.Context, modes ...ccv1.Mode) ([]ccv1.FeatureGate, error) {
	needed := lo.Compact(lo.Map(modes, func(mode ccv1.Mode, _ int) ccv1.FeatureGate { return dra.GateOf(mode) }))
	if len(needed) == 0 {
		return nil, nil
	}
	features, err := e.features(ctx)
	return lo.Filter(features.Disabled, func(gate ccv1.FeatureGate, _ int) bool { return slices.Contains(needed, gate) }), err
}

func (e *env) features(ctx context.Context) (dra.Features, error) {
	cache := &e.featureCache
	cache.mu.Lock()
	defer cache.mu.Unlock()
	if e.clock.Since(cache.probedAt) < probeInterval {
		return cache.answer, nil
	}
	answer, err := kube.ProbeFeatures(ctx, e.client, "feature-probe")
	if err == nil {
		cache.answer, cache.probedAt = answer, e.clock.Now()
	}
	return answer, err
}
