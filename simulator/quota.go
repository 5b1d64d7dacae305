package simulator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	quota "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// claimDelay is how long a pod's claims may take to show. A quota may count one a moment before we see it.
const claimDelay = 3 * time.Second

// account is a ResourceQuota, with what the plan has charged to it.
type account struct {
	*corev1.ResourceQuota
	used corev1.ResourceList
}

// checkQuotas finds the waiting pods that the API server would not make, or not make the claims of.
func (p *planner) checkQuotas(waiting []*corev1.Pod) {
	p.overQuota = map[*corev1.Pod]*Refusal{}
	if len(p.Quotas) == 0 {
		return
	}
	accounts := p.openAccounts()
	untried := lo.Keyify(p.Untried)
	for _, pod := range slices.SortedFunc(slices.Values(slices.Concat(waiting, p.Untried)), comparePods) {
		refusal := p.charge(accounts[pod.Namespace], pod)
		switch told := pod.CreationTimestamp.Add(claimDelay); {
		case refusal == nil:
		case !lo.HasKey(untried, pod):
			p.overQuota[pod] = refusal
		case p.options.Now.Before(told):
			p.expiresAt(told)
		default:
			p.plan.Unplaced = append(p.plan.Unplaced, Unplaced{Pod: pod, Refusal: *refusal})
		}
	}
}

// openAccounts returns them by namespace. A quota that is only a manifest is charged with what the files have.
func (p *planner) openAccounts() map[string][]*account {
	accounts := map[string][]*account{}
	for _, q := range slices.SortedFunc(maps.Values(p.Quotas), func(a, b *corev1.ResourceQuota) int { return strings.Compare(a.Name, b.Name) }) {
		a := &account{ResourceQuota: q, used: q.Status.Used}
		accounts[q.Namespace] = append(accounts[q.Namespace], a)
		if a.used != nil {
			continue
		}
		for _, claim := range p.Claims {
			if claim.Namespace == q.Namespace && !a.scoped() {
				a.used = quota.Add(a.used, p.claimUsage(&claim.Spec))
			}
		}
		for _, pod := range p.Pods {
			if pod.Namespace == q.Namespace && !finished(pod) && (pod.UID != "" || !IsWaiting(pod)) {
				a.used = quota.Add(a.used, a.podUsage(pod))
			}
			if pod.Namespace == q.Namespace && !finished(pod) && pod.Spec.NodeName != "" && !a.scoped() {
				a.used = quota.Add(a.used, p.missingClaimsUsage(pod))
			}
		}
	}
	return accounts
}

// charge adds what is yet to be made of a pod to its namespace's quotas, unless one has no room for it.
func (p *planner) charge(accounts []*account, pod *corev1.Pod) *Refusal {
	if len(accounts) == 0 {
		return nil
	}
	if pod.UID == "" {
		if refusal := chargeAll(accounts, "the pod", func(a *account) corev1.ResourceList { return a.podUsage(pod) }); refusal != nil {
			return refusal
		}
	}
	claims := p.missingClaimsUsage(pod)
	// A quota with scopes counts only pods.
	unscoped := lo.Reject(accounts, func(a *account, _ int) bool { return a.scoped() })
	return chargeAll(unscoped, "its claim", func(*account) corev1.ResourceList { return claims })
}

// chargeAll words its refusal as the API server does.
func chargeAll(accounts []*account, what string, usage func(*account) corev1.ResourceList) *Refusal {
	for _, a := range accounts {
		requested := quota.RemoveZeros(quota.Mask(usage(a), quota.ResourceNames(a.Spec.Hard)))
		after := quota.Mask(quota.Add(a.used, requested), quota.ResourceNames(requested))
		if within, exceeded := quota.LessThanOrEqual(after, a.Spec.Hard); !within {
			return refusef(ccv1.ReasonResourceQuotaExceeded, "%s cannot be made: exceeded quota: %s, requested: %s, used: %s, limited: %s",
				what, a.Name, listAmounts(requested, exceeded), listAmounts(a.used, exceeded), listAmounts(a.Spec.Hard, exceeded))
		}
	}
	for _, a := range accounts {
		a.used = quota.Add(a.used, usage(a))
	}
	return nil
}

func listAmounts(list corev1.ResourceList, names []corev1.ResourceName) string {
	return strings.Join(lo.Map(slices.Sorted(slices.Values(names)), func(name corev1.ResourceName, _ int) string {
		return fmt.Sprintf("%s=%s", name, new(list[name]))
	}), ",")
}

func (a *account) scoped() bool { return len(a.Spec.Scopes) > 0 || a.Spec.ScopeSelector != nil }

// podUsage is nil for a pod outside the quota's scopes.
func (a *account) podUsage(pod *corev1.Pod) corev1.ResourceList {
	requests := resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{})
	limits := resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{})
	bestEffort := requests.Cpu().IsZero() && requests.Memory().IsZero() && limits.Cpu().IsZero() && limits.Memory().IsZero()
	scopes := slices.Clone(lo.FromPtr(a.Spec.ScopeSelector).MatchExpressions)
	for _, name := range a.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: name, Operator: corev1.ScopeSelectorOpExists})
	}
	if !lo.EveryBy(scopes, func(scope corev1.ScopedResourceSelectorRequirement) bool { return inScope(pod, bestEffort, scope) }) {
		return nil
	}
	usage := corev1.ResourceList{corev1.ResourcePods: countOf(1), "count/pods": countOf(1)}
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

func inScope(pod *corev1.Pod, bestEffort bool, scope corev1.ScopedResourceSelectorRequirement) bool {
	switch scope.ScopeName {
	case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
		return (pod.Spec.ActiveDeadlineSeconds != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
	case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
		return bestEffort == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort)
	case corev1.ResourceQuotaScopePriorityClass:
		name := pod.Spec.PriorityClassName
		has := name != "" && (len(scope.Values) == 0 || slices.Contains(scope.Values, name))
		return has == (scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpExists)
	}
	return false
}

// missingClaimsUsage adds up the claims that are yet to be generated for a pod.
func (p *planner) missingClaimsUsage(pod *corev1.Pod) (usage corev1.ResourceList) {
	for _, entry := range pod.Spec.ResourceClaims {
		if object, spec, _ := p.findClaim(pod, entry); object == nil && spec != nil {
			usage = quota.Add(usage, p.claimUsage(spec))
		}
	}
	return usage
}

func (p *planner) claimUsage(spec *resourcev1.ResourceClaimSpec) corev1.ResourceList {
	usage := corev1.ResourceList{"count/resourceclaims.resource.k8s.io": countOf(1)}
	for _, request := range spec.Devices.Requests {
		alternatives := request.FirstAvailable
		if e := request.Exactly; e != nil {
			alternatives = []resourcev1.DeviceSubRequest{{DeviceClassName: e.DeviceClassName, AllocationMode: e.AllocationMode, Count: e.Count}}
		}
		// Each class is charged the most that any alternative asks of it.
		var most corev1.ResourceList
		for _, alternative := range alternatives {
			devices := countOf(max(alternative.Count, 1))
			if alternative.AllocationMode == resourcev1.DeviceAllocationModeAll {
				devices = countOf(resourcev1.AllocationResultsMaxSize)
			}
			own := corev1.ResourceList{corev1.ResourceName(alternative.DeviceClassName + corev1.ResourceClaimsPerClass): devices}
			if name := lo.FromPtr(p.DeviceClasses[alternative.DeviceClassName]).Spec.ExtendedResourceName; name != nil {
				own[corev1.ResourceName(corev1.DefaultResourceRequestsPrefix+*name)] = devices
			}
			most = quota.Max(most, own)
		}
		usage = quota.Add(usage, most)
	}
	return usage
}

func countOf(n int64) resource.Quantity { return *resource.NewQuantity(n, resource.DecimalSI) }
