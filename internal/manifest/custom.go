package manifest

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structuralschema "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"

	"github.com/computeclass/computeclass/api/crds"
	"github.com/computeclass/computeclass/internal/suggest"
)

// customSchema is a CRD in the forms that the API server's own code takes.
type customSchema struct {
	structural *structuralschema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

// schemas compiles each kind when it is first met. The CRDs are part of the program,
// and the tests load them, so a failure here is a broken build.
var schemas = sync.OnceValue(func() map[string]func() customSchema {
	return lo.SliceToMap(lo.Must(crds.All()), func(crd *apiextensionsv1.CustomResourceDefinition) (string, func() customSchema) {
		return crd.Spec.Names.Kind, sync.OnceValue(func() customSchema {
			var props apiextensions.JSONSchemaProps
			lo.Must0(apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(crd.Spec.Versions[0].Schema.OpenAPIV3Schema, &props, nil))
			structural := lo.Must(structuralschema.NewStructural(&props))
			openAPI, _ := lo.Must2(validation.NewSchemaValidator(&props))
			return customSchema{structural, openAPI, cel.NewValidator(structural, true, celconfig.PerCallLimit)}
		})
	})
})

// admitCustom defaults and validates one of our objects with the API server's code,
// which works on untyped content, and decodes the result into the object.
func admitCustom(gvk schema.GroupVersionKind, data []byte, into runtime.Object) []error {
	var raw unstructured.Unstructured
	if err := utiljson.Unmarshal(data, &raw.Object); err != nil {
		return []error{err}
	}
	raw.SetGroupVersionKind(gvk)
	if raw.GetName() == "" {
		return []error{field.Required(field.NewPath("metadata", "name"), "")}
	}
	s := schemas()[gvk.Kind]()
	defaulting.PruneNonNullableNullsWithoutDefaults(raw.Object, s.structural)
	defaulting.Default(raw.Object, s.structural)
	problems := slices.Concat(
		validation.ValidateCustomResource(nil, raw.Object, s.openAPI),
		listtype.ValidateListSetsAndMaps(nil, s.structural, raw.Object),
	)
	// The rules assume a valid structure.
	if len(problems) == 0 {
		problems, _ = s.rules.Validate(context.Background(), nil, s.structural, raw.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	if len(problems) > 0 {
		return asErrors(problems)
	}
	defaulted, err := json.Marshal(raw.Object)
	if err == nil {
		err = json.Unmarshal(defaulted, into)
	}
	return lo.Compact([]error{err})
}

// asErrors sorts field errors, and adds the nearest valid value to those that list some.
func asErrors(problems field.ErrorList) []error {
	slices.SortStableFunc(problems, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return lo.Map(problems, func(problem *field.Error, _ int) error {
		if problem.Field == "<nil>" {
			return errors.New(problem.Detail)
		}
		value, isText := problem.BadValue.(string)
		if problem.Type != field.ErrorTypeNotSupported || !isText {
			return problem
		}
		quoted := lo.Filter(strings.Split(problem.Detail, `"`), func(_ string, i int) bool { return i%2 == 1 })
		return fmt.Errorf("%w%s", problem, suggest.DidYouMean(value, quoted))
	})
}
