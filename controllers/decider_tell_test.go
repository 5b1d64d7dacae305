package controllers

import (
	"strconv"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"k8s.io/apimachinery/pkg/types"

	"github.com/computeclass/computeclass/simulator"
)

func TestEventsAreRationed(t *testing.T) {
	start := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	var teller teller
	due := func(pod, news int, after time.Duration) bool {
		return lo.T2(teller.due(types.UID(strconv.Itoa(pod)), simulator.Refusal{Message: strconv.Itoa(news)}, start.Add(after))).A
	}
	assert.Equal(t, podBurst, lo.Count(lo.Times(10, func(news int) bool { return due(0, news, 0) }), true), "news that keeps changing")
	assert.True(t, due(0, 9, podPause), "the latest was held back, not lost")
	assert.False(t, due(0, 9, 10*podPause), "no news")
	assert.True(t, due(0, 9, podPause+repeatAfter), "before the event expires")

	crowd := func(after time.Duration) int {
		return lo.Count(lo.Times(allBurst+50, func(pod int) bool { return due(pod+1, 0, after) }), true)
	}
	assert.Equal(t, allBurst, crowd(time.Hour))
	assert.Equal(t, 50, crowd(time.Hour+catchUp))
}
