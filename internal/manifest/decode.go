package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/samber/lo"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	drav1beta1 "k8s.io/dynamic-resource-allocation/api/v1beta1"
	drav1beta2 "k8s.io/dynamic-resource-allocation/api/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	strictjson "sigs.k8s.io/json"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/internal/document"
	"github.com/computeclass/computeclass/internal/kube"
	"github.com/computeclass/computeclass/internal/suggest"
)

var scheme = func() *runtime.Scheme {
	s := kube.Scheme()
	utilruntime.Must(drav1beta1.AddToScheme(s))
	utilruntime.Must(drav1beta2.AddToScheme(s))
	return s
}()

// relevant are the kinds that bear on a plan, with the version that we read.
var relevant = func() map[string]schema.GroupVersion {
	kinds := map[string]schema.GroupVersion{}
	for version, names := range map[schema.GroupVersion]string{
		ccv1.GroupVersion:                           "ComputeClass ComputePool NodeRequest PhysicalGPU",
		resourcev1.SchemeGroupVersion:               "DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate ResourceSlice",
		{Version: "v1"}:                             "LimitRange Namespace Node PersistentVolume PersistentVolumeClaim Pod ReplicationController ResourceQuota",
		{Group: "apps", Version: "v1"}:              "DaemonSet Deployment ReplicaSet StatefulSet",
		{Group: "batch", Version: "v1"}:             "CronJob Job",
		{Group: "storage.k8s.io", Version: "v1"}:    "CSIDriver CSINode StorageClass",
		{Group: "scheduling.k8s.io", Version: "v1"}: "PriorityClass",
		{Group: "node.k8s.io", Version: "v1"}:       "RuntimeClass",
	} {
		for name := range strings.FieldsSeq(names) {
			kinds[name] = version
		}
	}
	return kinds
}()

const gkeGroup = "cloud.google.com"

// item is an object and where it was written.
type item struct {
	client.Object
	// origin is `file:line: Kind "name"`.
	origin string
}

// header is what every object has, read without regard to its kind.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        struct {
		Name    json.RawMessage `json:"name"`
		UID     json.RawMessage `json:"uid"`
		Created json.RawMessage `json:"creationTimestamp"`
	} `json:"metadata"`
	Items []json.RawMessage `json:"items"`
}

func (h *header) stored() bool {
	return len(h.Metadata.UID) > len(`""`) && bytes.HasPrefix(h.Metadata.Created, []byte(`"`))
}

func (h *header) describe() string {
	return strings.TrimSpace(cmp.Or(h.Kind, "object") + " " + string(h.Metadata.Name))
}

// decode adds a document's objects. The defaults are those of a typed list's items.
func (l *loader) decode(d document.Document, defaults metav1.TypeMeta) {
	h := header{TypeMeta: defaults}
	if !bytes.HasPrefix(d.JSON, []byte("{")) {
		l.fail(d.Place, errors.New("the document is not a Kubernetes object: it has no apiVersion and kind"))
		return
	}
	if err := strictjson.UnmarshalCaseSensitivePreserveInts(d.JSON, &h); err != nil && (h.Kind == "" || isList(h.Kind)) {
		l.fail(d.Place, fmt.Errorf("the document is not a Kubernetes object: %w", err))
		return
	}
	origin := d.Place + ": " + h.describe()
	if h.Kind == "List" || isList(h.Kind) && isRead(h.APIVersion, strings.TrimSuffix(h.Kind, "List")) {
		l.decodeList(origin, d, h)
		return
	}
	gvk, wanted, err := classify(h.TypeMeta, d.JSON)
	switch {
	case err != nil:
		l.fail(origin, err)
	case wanted && d.Repeated != nil:
		l.fail(origin, d.Repeated)
	case wanted:
		l.add(origin, gvk, d.JSON, h.stored())
	case slices.Contains(evidence, gvk):
		l.addEvidence(origin, gvk, d.JSON)
	default:
		l.passOver(origin, h, d.JSON)
	}
}

func (l *loader) decodeList(origin string, d document.Document, h header) {
	l.fail(origin, append(badFields(d.JSON, reflect.TypeFor[metav1.List](), ""), lo.Compact([]error{d.Repeated})...)...)
	kind := strings.TrimSuffix(h.Kind, "List")
	for i, raw := range h.Items {
		item := document.Document{Place: fmt.Sprintf("%s, items[%d]", d.Place, i), JSON: raw}
		l.decode(item, metav1.TypeMeta{APIVersion: lo.Ternary(kind == "", "", h.APIVersion), Kind: kind})
	}
}

func (l *loader) add(origin string, gvk schema.GroupVersionKind, data []byte, dumped bool) {
	// A cluster that is newer or older than this program has fields that it does not know.
	object, unknown, problems := decodeObject(gvk, data, dumped && gvk.Group != ccv1.Group)
	if l.fail(origin, problems...); len(problems) == 0 {
		l.items = append(l.items, item{object, origin})
	}
	for _, field := range unknown {
		if key := gvk.Kind + listIndex.ReplaceAllString(field.Error(), ""); !l.unknown[key] {
			l.unknown[key] = true
			l.warn(origin, field.Error()+" is passed over, here and in the rest of the dump")
		}
	}
}

var (
	listIndex = regexp.MustCompile(`\[\d+\]`)
	// makesPods matches keys only, since a quote inside a string has a backslash before it.
	makesPods = regexp.MustCompile(`"(containers|` + regexp.QuoteMeta(ccv1.LabelClass) + `)"\s*:`)
)

func (l *loader) passOver(origin string, h header, data []byte) {
	switch {
	case relevant[h.Kind] == ccv1.GroupVersion:
		l.warn(origin, fmt.Sprintf("passed over: it is of %s, not of %s; computeclass import converts it", h.APIVersion, ccv1.GroupVersion))
	case h.Kind != "CustomResourceDefinition" && makesPods.Match(data):
		l.warn(origin, "passed over: it holds a pod template, but its pods cannot be told from here")
	}
}

func isList(kind string) bool { return strings.HasSuffix(kind, "List") }

func isRead(apiVersion, kind string) bool {
	return lo.HasKey(relevant, kind) || slices.Contains(evidence, schema.FromAPIVersionAndKind(apiVersion, kind))
}

// classify tells a kind that does not concern us from a misspelling of one that does.
func classify(t metav1.TypeMeta, data []byte) (gvk schema.GroupVersionKind, wanted bool, err error) {
	if t.APIVersion == "" || t.Kind == "" {
		return gvk, false, missingField(lo.Ternary(t.Kind == "", "kind", "apiVersion"), data)
	}
	version, err := schema.ParseGroupVersion(t.APIVersion)
	if err != nil {
		return gvk, false, fmt.Errorf("apiVersion: %w", err)
	}
	gvk = version.WithKind(t.Kind)
	home, isRelevant := relevant[t.Kind]
	switch {
	case isRelevant && (version == home || version.Group == resourcev1.GroupName && scheme.Recognizes(gvk)):
		return gvk, true, nil
	case isRelevant && !isForeign(version, home):
		return gvk, false, fmt.Errorf("apiVersion: there is no %s in %q (did you mean %q?)", t.Kind, t.APIVersion, home)
	case isRelevant || scheme.Recognizes(gvk):
		return gvk, false, nil
	case scheme.IsVersionRegistered(version) || strings.Contains(t.APIVersion, "computeclass"):
		return gvk, false, unknownKind(gvk)
	}
	return gvk, false, nil
}

func missingField(name string, data []byte) error {
	if near, ok := suggest.Nearest(name, lo.Without(slices.Sorted(maps.Keys(fieldsOf(data))), name)); ok {
		return fmt.Errorf("%s: unknown field (did you mean %q?)", near, name)
	}
	return fmt.Errorf("%s: required", name)
}

// isForeign reports whether a group is some other project's, which may have kinds named
// like Kubernetes' own. Of ours, only GKE is known to have a namesake.
func isForeign(version, home schema.GroupVersion) bool {
	if home == ccv1.GroupVersion {
		return version.Group == gkeGroup
	}
	if !strings.Contains(version.Group, ".") || scheme.IsGroupRegistered(version.Group) {
		return false
	}
	return levenshtein.ComputeDistance(version.Group[:min(len(version.Group), 256)], home.Group) > 2
}

func unknownKind(gvk schema.GroupVersionKind) error {
	if strings.Contains(gvk.GroupVersion().String(), "computeclass") {
		ours := slices.Sorted(slices.Values(lo.Keys(lo.PickByValues(relevant, []schema.GroupVersion{ccv1.GroupVersion}))))
		return fmt.Errorf("kind: unknown kind %q%s", gvk.Kind, suggest.Choices(gvk.Kind, ours))
	}
	return fmt.Errorf("kind: unknown kind %q in %s%s", gvk.Kind, gvk.GroupVersion(), suggest.Among(gvk.Kind, scheme.KnownTypes(gvk.GroupVersion())))
}

// Check returns why the API server would refuse to create one of our objects.
func Check(object client.Object) []error {
	data, err := json.Marshal(object)
	if err != nil {
		return []error{err}
	}
	return append(admitCustom(object.GetObjectKind().GroupVersionKind(), data, object.DeepCopyObject()), asErrors(validateMetadata(object))...)
}

// decodeObject returns unknown fields apart from the problems if it is lenient.
func decodeObject(gvk schema.GroupVersionKind, data []byte, lenient bool) (typed client.Object, unknown, problems []error) {
	// It has no conversions, as its versions are alike.
	if gvk.Kind == "DeviceTaintRule" {
		gvk.Version = relevant[gvk.Kind].Version
	}
	object, err := scheme.New(gvk)
	if err != nil {
		return nil, nil, []error{err}
	}
	if hugeExponent.Match(data) {
		if problems := badFields(data, reflect.TypeOf(object), ""); slices.ContainsFunc(problems, isHuge) {
			return nil, nil, problems
		}
	}
	unknown, err = strictjson.UnmarshalStrict(data, object)
	if err != nil || len(unknown) > 0 && !lenient {
		return nil, nil, lo.CoalesceSliceOrEmpty(badFields(data, reflect.TypeOf(object), ""), []error{errors.Join(append(unknown, err)...)})
	}
	if gvk.Group == ccv1.Group {
		if problems := admitCustom(gvk, data, object); len(problems) > 0 {
			return nil, nil, problems
		}
	}
	if home := relevant[gvk.Kind]; gvk.GroupVersion() != home {
		current := lo.Must(scheme.New(home.WithKind(gvk.Kind)))
		if err := scheme.Convert(object, current, nil); err != nil {
			return nil, nil, []error{fmt.Errorf("apiVersion: cannot be converted to %s: %w", home, err)}
		}
		object = current
	}
	object.GetObjectKind().SetGroupVersionKind(relevant[gvk.Kind].WithKind(gvk.Kind))
	typed, _ = object.(client.Object)
	return typed, unknown, nil
}
