package controllers

import (
	"fmt"
	"strings"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// summarize adds costs and retry times to a class's status, whose priorities are already set.
func summarize(class *ccv1.ComputeClass, pools map[string]*ccv1.ComputePool, requests []*ccv1.NodeRequest, now time.Time) {
	own := lo.Filter(requests, func(r *ccv1.NodeRequest, _ int) bool { return string(r.Spec.Class) == class.Name })
	var retry time.Time
	var states []string
	for _, priority := range lo.ToSlicePtr(class.Status.Priorities) {
		priority.HourlyPrice = priceOf(lo.Filter(own, func(r *ccv1.NodeRequest, _ int) bool { return string(r.Spec.Priority) == priority.Name }))
		ready := lo.FromPtr(meta.FindStatusCondition(priority.Conditions, ccv1.ConditionReady))
		var reopens time.Time
		for _, name := range priority.Pools {
			if until := lo.FromPtr(pools[name].Status.Cooldown).Until.Time; ready.Status != metav1.ConditionTrue && now.Before(until) {
				reopens = earliest(reopens, until)
			}
		}
		priority.RetryAt, retry = lo.EmptyableToPtr(metav1.NewTime(reopens)), earliest(retry, reopens)
		states = append(states, fmt.Sprintf("%s=%d (%s)", priority.Name, priority.Nodes, ready.Reason))
	}
	class.Status.HourlyPrice, class.Status.RetryAt, class.Status.Summary = priceOf(own), lo.EmptyableToPtr(metav1.NewTime(retry)), strings.Join(states, ", ")
}

// priceOf is unset if no request has a price.
func priceOf(requests []*ccv1.NodeRequest) ccv1.Price {
	prices := lo.FilterMap(requests, func(r *ccv1.NodeRequest, _ int) (int64, bool) { return r.Spec.HourlyPrice.Micros() })
	return lo.Ternary(len(prices) == 0, "", ccv1.PriceFromMicros(lo.Sum(prices)))
}
