package controllers

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	. "github.com/computeclass/computeclass/internal/fixture"
)

func TestClassStatusHasCostAndRetryTime(t *testing.T) {
	r := newRig(t, Pool("spot", ""), Pool("p", "", "hourlyPrice: '1.25'"),
		Class("priorities: [{name: spot, pools: [spot]}, {name: next, pools: [p]}]"), Pods("app", 2, Needs("cpu: 10")))
	until := r.time.Now().Add(time.Minute)
	edit(r, r.pool("spot"), func(p *ccv1.ComputePool) {
		p.Status.Cooldown = &ccv1.Cooldown{Reason: ccv1.ReasonStockout, Until: metav1.NewTime(until)}
	})
	r.settle(0)
	status := r.class().Status
	assert.Equal(t, "spot=0 (PoolUnavailable), next=2 (Ready)", status.Summary)
	assert.Equal(t, []ccv1.Price{"2.50", "", "2.50"}, []ccv1.Price{status.HourlyPrice, status.Priorities[0].HourlyPrice, status.Priorities[1].HourlyPrice})
	require.NotNil(t, status.RetryAt)
	assert.Equal(t, until, status.RetryAt.UTC())

	r.settle(time.Minute)
	assert.Nil(t, r.class().Status.RetryAt)
}
