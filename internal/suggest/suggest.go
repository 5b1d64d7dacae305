// Package suggest words the help that follows a misspelt name.
package suggest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the valid name closest to a wrong one, if any is close enough
// to be what was meant.
func Nearest(wrong string, valid []string) (string, bool) {
	// No valid name is this long, and the distance costs the product of the lengths.
	if wrong == "" || len(wrong) > 256 {
		return "", false
	}
	lower := strings.ToLower(wrong)
	best, bestDistance, bestContains := "", 0, false
	for _, name := range slices.Sorted(slices.Values(valid)) {
		candidate := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(lower, candidate)
		// An abbreviation is a likelier slip than a changed letter: nvidia-h100 means
		// nvidia-h100-80gb, though nvidia-a10 is fewer edits away.
		contains := len(lower) >= 2 && strings.Contains(candidate, lower)
		if !contains && distance > max(2, len(lower)/3) {
			continue
		}
		better := contains && !bestContains || contains == bestContains && distance < bestDistance
		if best == "" || better {
			best, bestDistance, bestContains = name, distance, contains
		}
	}
	return best, best != ""
}

// DidYouMean returns ` (did you mean "name"?)`, or nothing if no name is close.
func DidYouMean(wrong string, valid []string) string {
	if name, ok := Nearest(wrong, valid); ok {
		return fmt.Sprintf(" (did you mean %q?)", name)
	}
	return ""
}

// Choices returns DidYouMean followed by all the valid names.
func Choices(wrong string, valid []string) string {
	return DidYouMean(wrong, valid) + "; valid choices: " + strings.Join(valid, ", ")
}
