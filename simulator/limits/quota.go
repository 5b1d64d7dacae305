package limits

import (
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/computeclass/computeclass/admission"
	"github.com/computeclass/computeclass/simulator/internal/clock"
	"github.com/computeclass/computeclass/simulator/podinfo"
	"github.com/computeclass/computeclass/simulator/reason"
	"github.com/computeclass/computeclass/simulator/state"
)

// OverQuota returns the waiting pods of one namespace that the API server would not make, or not make the claims
// of. It takes that namespace's quotas, and those of its pods that the snapshot has as untried.
func OverQuota(cluster *state.Cluster, quotas []*corev1.ResourceQuota, untried []*corev1.Pod, clock *clock.Clock) map[*corev1.Pod]*reason.Refusal {
	quotas = slices.SortedFunc(slices.Values(quotas), func(a, b *corev1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) })
	pods := slices.Concat(cluster.PodsIn(quotas[0].Namespace), untried)
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil {
			clock.Watch(pod.DeletionTimestamp.Add(time.Duration(lo.FromPtr(pod.DeletionGracePeriodSeconds)) * time.Second))
		}
	}
	b := books{cluster: cluster}
	for _, q := range quotas {
		b.accounts = append(b.accounts, b.open(q))
	}
	admitted, candidates := lo.FilterReject(pods, func(pod *corev1.Pod, _ int) bool { return isAdmitted(pod) })
	gpus := cluster.Admission().OpenAccounts(quotas, admitted, candidates, clock.Now())

	over := map[*corev1.Pod]*reason.Refusal{}
	waiting := lo.Filter(pods, func(pod *corev1.Pod, _ int) bool { return podinfo.IsWaiting(pod) })
	slices.SortFunc(waiting, podinfo.Compare)
	for _, pod := range waiting {
		why := b.charge(pod)
		if why == nil && !isAdmitted(pod) {
			if err := gpus.Charge(pod); err != nil {
				why = reason.OverQuota{Charge: reason.ChargeGPUs, Excess: err}
			}
		}
		switch told := podinfo.ClaimsDueAt(pod); {
		case why == nil:
		case cluster.Untried[podinfo.Key(pod)] == pod && clock.Before(told):
			clock.WakeAt(told)
		default:
			over[pod] = reason.Refuse(why)
		}
	}
	return over
}

// exists is false for a waiting pod that is only in the files. It has yet to meet the API server and the webhook.
func exists(pod *corev1.Pod) bool { return pod.UID != "" || !podinfo.IsWaiting(pod) }

func isAdmitted(pod *corev1.Pod) bool { return exists(pod) && !admission.AwaitsQuota(pod) }

// books are a namespace's quotas as Kubernetes keeps them.
type books struct {
	cluster  *state.Cluster
	accounts []*account
}

// account is a ResourceQuota, with what the plan has charged to it.
type account struct {
	*corev1.ResourceQuota
	used corev1.ResourceList
}

// open charges a quota that is only a manifest with what the files have.
func (b *books) open(q *corev1.ResourceQuota) *account {
	a := &account{ResourceQuota: q, used: q.Status.Used}
	if a.used != nil {
		return a
	}
	for _, claim := range b.cluster.ClaimsIn(q.Namespace) {
		if !a.scoped() {
			a.used = quota.Add(a.used, b.claimUsage(&claim.Spec))
		}
	}
	for _, pod := range b.cluster.PodsIn(q.Namespace) {
		if podinfo.Finished(pod) || !exists(pod) {
			continue
		}
		a.used = quota.Add(a.used, a.podUsage(pod))
		if pod.Spec.NodeName != "" && !a.scoped() {
			a.used = quota.Add(a.used, b.missingClaimsUsage(pod))
		}
	}
	return a
}

// charge adds what is yet to be made of a pod to the quotas, unless one has no room for it.
func (b *books) charge(pod *corev1.Pod) reason.Cause {
	if pod.UID == "" {
		if err := chargeAll(b.accounts, func(a *account) corev1.ResourceList { return a.podUsage(pod) }); err != nil {
			return reason.OverQuota{Charge: reason.ChargePod, Excess: err}
		}
	}
	claims := b.missingClaimsUsage(pod)
	if len(claims) == 0 {
		return nil
	}
	// A quota with scopes counts only pods.
	unscoped := lo.Reject(b.accounts, func(a *account, _ int) bool { return a.scoped() })
	if err := chargeAll(unscoped, func(*account) corev1.ResourceList { return claims }); err != nil {
		return reason.OverQuota{Charge: reason.ChargeClaim, Excess: err}
	}
	return nil
}

func chargeAll(accounts []*account, usage func(*account) corev1.ResourceList) error {
	for _, a := range accounts {
		if err := admission.CheckQuota(a.ResourceQuota, a.used, usage(a)); err != nil {
			return err
		}
	}
	for _, a := range accounts {
		a.used = quota.Add(a.used, usage(a))
	}
	return nil
}

func (a *account) scoped() bool { return admission.IsScoped(a.ResourceQuota) }

// podUsage is nil for a pod outside the quota's scopes.
func (a *account) podUsage(pod *corev1.Pod) corev1.ResourceList {
	if !admission.InScope(a.ResourceQuota, pod) {
		return nil
	}
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
	usage := corev1.ResourceList{corev1.ResourcePods: *quantityOf(int64(1)), "count/pods": *quantityOf(int64(1))}
	for name, amount := range requests {
		usage[name] = amount
		usage[corev1.DefaultResourceRequestsPrefix+name] = amount
	}
	for name, amount := range limits {
		if !strings.Contains(string(name), "/") {
			usage["limits."+name] = amount
		}
	}
	return usage
}

// missingClaimsUsage adds up the claims that are yet to be generated for a pod.
func (b *books) missingClaimsUsage(pod *corev1.Pod) (usage corev1.ResourceList) {
	for _, entry := range pod.Spec.ResourceClaims {
		if object, spec := b.cluster.FindClaim(pod, entry); object == nil && spec != nil {
			usage = quota.Add(usage, b.claimUsage(spec))
		}
	}
	return usage
}

func (b *books) claimUsage(spec *resourcev1.ResourceClaimSpec) corev1.ResourceList {
	usage := corev1.ResourceList{"count/resourceclaims.resource.k8s.io": *quantityOf(int64(1))}
	for class, count := range admission.DevicesByClass(spec.Devices) {
		usage[corev1.ResourceName(class+corev1.ResourceClaimsPerClass)] = *quantityOf(count)
		if name := lo.FromPtr(b.cluster.DeviceClasses[class]).Spec.ExtendedResourceName; name != nil {
			usage = quota.Add(usage, corev1.ResourceList{corev1.ResourceName(corev1.DefaultResourceRequestsPrefix + *name): *quantityOf(count)})
		}
	}
	return usage
}
