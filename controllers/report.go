package controllers

import (
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/simulator"
)

// maxMessage keeps a condition well within the API's limit, whatever a cloud says.
const maxMessage = 4096

func (e *env) setCondition(conditions *[]metav1.Condition, owner client.Object, kind string, status metav1.ConditionStatus, reason ccv1.Reason, message string) {
	meta.SetStatusCondition(conditions, metav1.Condition{
		Type: kind, Status: status, Reason: string(reason), Message: lo.Ellipsis(message, maxMessage),
		ObservedGeneration: owner.GetGeneration(), LastTransitionTime: metav1.NewTime(e.clock.Now()),
	})
}

// setVerdict makes a condition true, or false with the first reason and all the messages.
func (e *env) setVerdict(conditions *[]metav1.Condition, owner client.Object, kind string, against []*simulator.Refusal) {
	if len(against) == 0 {
		e.setCondition(conditions, owner, kind, metav1.ConditionTrue, ccv1.Reason(kind), "")
		return
	}
	messages := lo.Uniq(lo.Map(against, func(r *simulator.Refusal, _ int) string { return r.Message }))
	e.setCondition(conditions, owner, kind, metav1.ConditionFalse, against[0].Reason, strings.Join(messages, ". "))
}

func (e *env) event(object client.Object, kind string, reason ccv1.Reason, action, note string) {
	// The API refuses a note of over 1 KiB.
	e.events.Eventf(object, nil, kind, string(reason), action, "%s", strings.ToValidUTF8(note[:min(len(note), 1024)], ""))
}
