package suite

import (
	"context"
	"encoding/json"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/samber/lo"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/computeclass/computeclass/admission"
	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/e2e/kind"
	"github.com/computeclass/computeclass/e2e/sandbox"
	"github.com/computeclass/computeclass/internal/fixture"
)

type nodes = map[string]int

// world is what one test has put into the cluster.
type world struct {
	t       *testing.T
	objects []*unstructured.Unstructured
	// before is how many machines earlier tests started.
	before int
	// asksBefore is how often cluster-autoscaler had asked for nodes by then.
	asksBefore int
	// cloud holds the pretend cloud's settings by pool, for pools yet to be applied.
	cloud map[string]map[string]string
	// anyGates keeps the test from being skipped where a class's mode needs a feature gate that is off.
	anyGates bool
}

func newWorld(t *testing.T) *world {
	t.Helper()
	w := &world{t: t, before: len(box.Cloud.Launched()), cloud: map[string]map[string]string{}}
	if box.Autoscaler != nil {
		w.asksBefore = len(box.Autoscaler.Asks())
	}
	t.Cleanup(w.clear)
	return w
}

func (w *world) set(pool, annotation, value string) *world {
	w.cloud[pool] = lo.Assign(w.cloud[pool], map[string]string{annotation: value})
	return w
}

func (w *world) apply(documents ...string) *world {
	w.t.Helper()
	objects, err := sandbox.Decode([]byte(fixture.Join(documents...)))
	require.NoError(w.t, err)
	for _, object := range objects {
		if object.GetKind() == "ComputeClass" && !w.anyGates {
			w.skipWithoutGates(object)
		}
		if object.GetKind() == "ComputePool" {
			object.SetAnnotations(lo.Assign(map[string]string{sandbox.AnnotationBootDelay: "0s"}, w.cloud[object.GetName()]))
		}
		if onKind != nil {
			require.NoError(w.t, kind.StandIn(object))
		}
		require.NoError(w.t, box.Create(w.t.Context(), []*unstructured.Unstructured{object}))
		w.objects = append(w.objects, object)
	}
	return w
}

func (w *world) skipWithoutGates(object *unstructured.Unstructured) {
	class := &ccv1.ComputeClass{}
	require.NoError(w.t, box.Client.Scheme().Convert(object, class, nil))
	for _, priority := range class.Spec.Priorities {
		if err := box.Features.Check(priority.Mode); err != nil {
			w.t.Skip(err)
		}
	}
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	if onKind != nil {
		require.EventuallyWithT(t, check, 4*time.Minute, 500*time.Millisecond)
		return
	}
	require.EventuallyWithT(t, check, 90*time.Second, 100*time.Millisecond)
}

// list leaves out the node and the pods that a kind cluster has for itself.
func list[L client.ObjectList](t require.TestingT, into L, options ...client.ListOption) L {
	require.NoError(t, box.Client.List(box.Context(), into, options...))
	switch l := client.ObjectList(into).(type) {
	case *corev1.NodeList:
		l.Items = slices.DeleteFunc(l.Items, func(node corev1.Node) bool { return node.Name == kind.ControlPlane })
	case *corev1.PodList:
		l.Items = slices.DeleteFunc(l.Items, func(pod corev1.Pod) bool { return onKind != nil && kind.IsSystem(pod.Namespace) })
	}
	return into
}

func get[T client.Object](t require.TestingT, name string, into T) T {
	require.NoError(t, box.Client.Get(box.Context(), client.ObjectKey{Namespace: metav1.NamespaceDefault, Name: name}, into))
	return into
}

func workloads(t require.TestingT) []corev1.Pod {
	return lo.Reject(list(t, &corev1.PodList{}).Items, func(pod corev1.Pod, _ int) bool { return admission.IsDaemon(&pod) || pod.DeletionTimestamp != nil })
}

// expectRunning waits for so many pods to run, and returns them.
func (w *world) expectRunning(count int) (running []corev1.Pod) {
	w.t.Helper()
	eventually(w.t, func(c *assert.CollectT) {
		running = lo.Filter(workloads(c), func(pod corev1.Pod, _ int) bool { return pod.Status.Phase == corev1.PodRunning })
		assert.Equal(c, count, len(running), "running pods") //nolint:testifylint // Len would print the pods.
	})
	for i := range running {
		if onKind != nil && len(running[i].Spec.ResourceClaims) > 0 {
			eventually(w.t, func(c *assert.CollectT) { assert.NoError(c, onKind.Annotate(w.t.Context(), &running[i])) })
		}
	}
	return running
}

// launched counts every machine that was started for the test, also those released since.
func (w *world) launched() nodes { return fixture.Count(box.Cloud.Launched()[w.before:]) }

func (w *world) asks() []sandbox.Ask { return box.Autoscaler.Asks()[w.asksBefore:] }

// asked adds up what cluster-autoscaler itself asked for, by "class/priority/pool".
func (w *world) asked() nodes {
	sums := nodes{}
	for _, ask := range w.asks() {
		sums[strings.Join(strings.Split(ask.Group, "/")[1:4], "/")] += ask.Nodes
	}
	return sums
}

// releaseAtOnce removes the workloads, and waits for the decider to release every node.
func (w *world) releaseAtOnce() {
	w.t.Helper()
	for _, class := range list(w.t, &ccv1.ComputeClassList{}).Items {
		edit(w.t, &class, func(c *ccv1.ComputeClass) { c.Spec.ScaleDown.After = &metav1.Duration{} })
	}
	w.remove("Deployment", "Pod")
	expectZero(w.t)
}

func edit[T client.Object](t *testing.T, object T, change func(T)) {
	t.Helper()
	before, _ := object.DeepCopyObject().(client.Object)
	change(object)
	require.NoError(t, box.Client.Patch(t.Context(), object, client.MergeFrom(before)))
}

func expectZero(t *testing.T) {
	t.Helper()
	eventually(t, func(c *assert.CollectT) {
		assert.Zero(c, box.Cloud.Running(), "machines")
		for _, l := range []client.ObjectList{&corev1.NodeList{}, &ccv1.NodeRequestList{}, &resourcev1.ResourceSliceList{}, &ccv1.PhysicalGPUList{}} {
			assert.Zero(c, meta.LenList(list(c, l)), "%T", l)
		}
	})
}

// remove deletes the test's objects of the given kinds, or of all kinds.
func (w *world) remove(kinds ...string) {
	for _, object := range slices.Backward(w.objects) {
		if len(kinds) == 0 || slices.Contains(kinds, object.GetKind()) {
			require.NoError(w.t, client.IgnoreNotFound(box.Client.Delete(box.Context(), object, client.PropagationPolicy(metav1.DeletePropagationBackground))))
		}
	}
}

func (w *world) clear() {
	if w.t.Failed() {
		for _, request := range list(w.t, &ccv1.NodeRequestList{}).Items {
			w.t.Log(request.Name, meta.FindStatusCondition(request.Status.Conditions, ccv1.ConditionReady))
		}
		for _, pod := range workloads(w.t) {
			w.t.Log(pod.Name, pod.Spec.NodeName, pod.Status.Phase, lo.Map(pod.Status.Conditions, func(c corev1.PodCondition, _ int) string { return c.Message }))
		}
	}
	w.remove()
	expectZero(w.t)
	eventually(w.t, func(c *assert.CollectT) {
		pods := list(c, &corev1.PodList{}).Items
		for _, pod := range pods {
			// It has ended, but its kubelet went before it could remove the object. Kubernetes would take a minute to.
			if pod.DeletionTimestamp != nil && onKind != nil {
				require.NoError(c, client.IgnoreNotFound(box.Client.Delete(box.Context(), &pod, client.GracePeriodSeconds(0))))
			}
		}
		assert.Zero(c, len(pods), "pods") //nolint:testifylint // Empty would print the pods.
		for _, object := range w.objects {
			assert.Error(c, box.Client.Get(box.Context(), client.ObjectKeyFromObject(object), object.DeepCopy()), "%s is still there", object.GetName())
		}
	})
}

// livePlan is what the CLI makes of the cluster.
type livePlan struct {
	Nodes    []struct{ Count int }
	Placed   int
	Unplaced []struct{ Reason ccv1.Reason }
}

func planLive(ctx context.Context, t require.TestingT) (plan livePlan) {
	cmd := exec.CommandContext(ctx, filepath.Join(root, "bin", "computeclass"), "plan", "-o", "json", "--kubeconfig", box.Kubeconfig)
	cmd.Env = []string{}
	output, err := cmd.Output()
	require.NoError(t, json.Unmarshal(output, &plan), "%v", err)
	assert.Equal(t, min(len(plan.Unplaced), 1), cmd.ProcessState.ExitCode())
	return plan
}
