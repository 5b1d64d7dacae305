package v1

// Conditions that a class has from the way in which the controller is installed.
const (
	// ConditionQuotasCounted is false while a namespace that may use the class has a quota on
	// requests.nvidia.com/gpu which does not count the class's pods.
	ConditionQuotasCounted = "QuotasCounted"
	// ConditionObserveOnly is true while the controller only reports what it would do, and absent otherwise.
	ConditionObserveOnly = "ObserveOnly"
)

// Their reasons, which pods' events have too.
const (
	ReasonQuotaBypassed Reason = "QuotaBypassed"
	ReasonObserveOnly   Reason = "ObserveOnly"
)
