// Package allowance holds each namespace to its limits in the classes.
//
// Where a pod lands is the scheduler's choice, and may be a fallback. So a waiting pod is charged
// the most that it could take, and only once it has its node what it does take.
package allowance
