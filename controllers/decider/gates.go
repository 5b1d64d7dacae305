package decider

import (
	"context"
	"errors"
	"fmt"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/simulator/podinfo"
)

// maxLifted keeps a long queue from holding up the next plan. Each write brings that about.
const maxLifted = 200

// liftGates lets pods past their namespaces' limits. The next plan sees these writes, so it passes no pod in their place.
func (d *Reconciler) liftGates(ctx context.Context, pods []*corev1.Pod) error {
	var errs []error
	for _, pod := range lo.Slice(pods, 0, maxLifted) {
		lifted := pod.DeepCopy()
		lifted.Spec.SchedulingGates = lo.Without(lifted.Spec.SchedulingGates, admission.LimitGate)
		if err := d.Patch(ctx, pod, lifted); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("lifting the gate of pod %s: %w", podinfo.Name(pod), err))
		}
	}
	return errors.Join(errs...)
}
