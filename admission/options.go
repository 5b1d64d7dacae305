package admission

import (
	"cmp"
	"fmt"

	"github.com/samber/lo"

	ccv1 "github.com/computeclass/computeclass/api/v1"
)

// Option tells Mutate something about the cluster.
type Option func(*settings)

type settings struct {
	// class returns nil for a class that does not exist.
	class       func(name string) (*ccv1.ComputeClass, error)
	gkeSelector bool
}

// WithClassLookup lets Mutate follow a class's driver. It is asked only about pods that
// want nvidia.com/gpu, and answers nil for a class that does not exist, which counts as Builtin.
func WithClassLookup(lookup func(name string) (*ccv1.ComputeClass, error)) Option {
	return func(s *settings) { s.class = lookup }
}

// WithClasses is WithClassLookup for classes that are at hand, by name.
func WithClasses(classes map[string]*ccv1.ComputeClass) Option {
	return WithClassLookup(func(name string) (*ccv1.ComputeClass, error) { return classes[name], nil })
}

// WithGKESelector says whether GKESelector names a class, as our own key does.
func WithGKESelector(honor bool) Option {
	return func(s *settings) { s.gkeSelector = honor }
}

// driverOf returns the driver of the first class that exists. A pod can be rewritten
// in one way only, so it is warned of its classes that have another.
func (s *settings) driverOf(classes []string) (driver ccv1.Driver, warnings []string, err error) {
	for _, name := range lo.Ternary(s.class == nil, nil, classes) {
		class, err := s.class(name)
		if err != nil {
			return "", nil, fmt.Errorf("reading class %s: %w", name, err)
		}
		if class == nil {
			continue
		}
		own := cmp.Or(class.Spec.Driver, ccv1.DriverBuiltin)
		if driver = cmp.Or(driver, own); own != driver {
			warnings = append(warnings, fmt.Sprintf("%s is prepared for the driver %s, but class %s has %s", ResourceGPU, driver, name, own))
		}
	}
	return cmp.Or(driver, ccv1.DriverBuiltin), warnings, nil
}
