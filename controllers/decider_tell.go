package controllers

import (
	"fmt"
	"time"

	"github.com/samber/lo"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

const (
	// A pod may have a few events in a row, and then one a minute.
	podBurst, podPause = 4, time.Minute
	// All pods together, so that a large queue does not flood the API server.
	allBurst, allPause = 200, 50 * time.Millisecond
	// repeatAfter keeps the event there: the API server forgets one after an hour.
	repeatAfter = 30 * time.Minute
	// catchUp is how soon a plan is made for events that were held back.
	catchUp = 10 * time.Second
)

// teller decides when a pod is told. Losing its memory only repeats an event.
type teller struct {
	all  *rate.Limiter
	pods map[types.UID]*told
}

type told struct {
	news    simulator.Refusal
	at      time.Time
	limiter *rate.Limiter
}

// due reports whether to tell a pod now, and when to ask again.
func (t *teller) due(pod types.UID, news simulator.Refusal, now time.Time) (bool, time.Time) {
	if t.all == nil {
		t.all, t.pods = rate.NewLimiter(rate.Every(allPause), allBurst), map[types.UID]*told{}
	}
	if t.pods[pod] == nil {
		t.pods[pod] = &told{limiter: rate.NewLimiter(rate.Every(podPause), podBurst)}
	}
	last := t.pods[pod]
	switch again := last.at.Add(repeatAfter); {
	case last.news == news && now.Before(again):
		return false, again
	case last.limiter.TokensAt(now) < 1 || !t.all.AllowN(now, 1):
		return false, now.Add(catchUp)
	}
	last.news, last.at = news, now
	return last.limiter.AllowN(now, 1), now.Add(repeatAfter)
}

// tell puts the planner's reason on each waiting pod, and returns when the next event is due.
func (d *decider) tell(plan *simulator.Plan, now time.Time) (wake time.Time) {
	var waiting []types.UID
	say := func(pod *corev1.Pod, kind string, news simulator.Refusal) {
		due, again := d.teller.due(pod.UID, news, now)
		if waiting, wake = append(waiting, pod.UID), earliest(wake, again); due {
			d.event(pod, kind, news.Reason, "Plan", news.Message)
		}
	}
	for _, unplaced := range plan.Unplaced {
		say(unplaced.Pod, corev1.EventTypeWarning, unplaced.Refusal)
	}
	for _, placed := range plan.Placed {
		if order := placed.Order; placed.Stage == simulator.StageStarting {
			message := fmt.Sprintf("a node of priority %s is on its way from pool %s", order.Priority, order.Pool)
			if placed.AwaitsLabels {
				message = fmt.Sprintf("node %s is ready, and has yet to get a label that the pod needs", placed.Node)
			}
			say(placed.Pod, corev1.EventTypeNormal, simulator.Refusal{Reason: ccv1.ReasonNodeStarting, Message: message})
		} else {
			// It is between two orders, and must not get a new allowance by that.
			waiting = append(waiting, placed.Pod.UID)
		}
	}
	d.teller.pods = lo.PickByKeys(d.teller.pods, waiting)
	return wake
}
