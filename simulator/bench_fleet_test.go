package simulator_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	ccv1 "github.com/computeclass/computeclass/api/v1"
	"github.com/computeclass/computeclass/dra"
	. "github.com/computeclass/computeclass/internal/fixture"
	"github.com/computeclass/computeclass/internal/fixture/provision"
	"github.com/computeclass/computeclass/simulator"
)

// fleetModes are taken by the classes in turn. Each has the claims of four shapes of pod, and how many pods a busy node has at most.
var fleetModes = []struct {
	mode     string
	requests [4]string
	busy     int
}{
	{"", [4]string{"", "", "count: 2", "count: 4"}, 8},
	{"sharing: {strategy: TimeSlicing, maxClients: 12}", [4]string{}, 60},
	{"mig: {dynamic: [1g.10gb, 1g.20gb, 2g.20gb, 3g.40gb, 4g.40gb, 7g.80gb]}", [4]string{Profile("1g.10gb", 1), Profile("2g.20gb", 1), Profile("3g.40gb", 1), Profile("7g.80gb", 1)}, 24},
}

// busyFleet has two pools of eight-card nodes for each class, 100 busy nodes, and 1,000 waiting pods of four shapes.
func busyFleet(tb testing.TB, classes int) *simulator.Snapshot {
	tb.Helper()
	var documents []string
	for i := range classes {
		name, m := fmt.Sprint("team", i), fleetModes[i%len(fleetModes)]
		const machine = "machine: {allocatable: {cpu: '192', memory: 2Ti}}"
		documents = append(documents,
			Pool(name+"-spot", "nvidia-h100-80gb:8", machine, "maxNodes: 120, hourlyPrice: '20'"), Pool(name, "nvidia-h100-80gb:8", machine, "hourlyPrice: '55'"),
			Object("computeclass.dev/v1", "ComputeClass", name, fmt.Sprintf("spec: {priorities: [{name: spot, pools: [%s-spot], %s}, {name: next, pools: [%[1]s], %s}]}", name, m.mode)))
		for j, request := range m.requests {
			app := fmt.Sprint(name, "/app", j)
			documents = append(documents, Template(app, Requests(request)), Pods(app, 250, "nodeSelector: {computeclass.dev/class: "+name+"}",
				strings.Replace(Uses(fmt.Sprint("app", j)), "cpu: 1", fmt.Sprintf("cpu: 1, memory: %dGi", 4+j), 1)))
		}
	}
	snapshot := load(tb, append(documents, Daemons("agent"), Daemons("logs"))...)
	random := rand.New(rand.NewPCG(1, 0))
	for i := range classes {
		name := fmt.Sprint("team", i)
		order := simulator.Ladder(snapshot.Classes[name], snapshot.Pools)[0].Offerings[0].Order(name)
		for _, r := range request(snapshot, slices.Repeat([]*ccv1.NodeRequestSpec{order}, 100)...) {
			addBusyNode(snapshot, r, snapshot.Pods[types.NamespacedName{Namespace: name, Name: "app0-0"}], fleetModes[i%len(fleetModes)].busy, random)
		}
	}
	return snapshot
}

// addBusyNode adds a node as the controller's cache would hold it, with cards of its own and pods on devices picked at random.
func addBusyNode(snapshot *simulator.Snapshot, r *ccv1.NodeRequest, like *corev1.Pod, most int, random *rand.Rand) {
	node := provision.Deliver(snapshot, r)
	gpus := lo.Must(dra.Predict(lo.Must(dra.Lookup("nvidia-h100-80gb")), 8, r.Spec.Mode))
	for i := range gpus {
		gpus[i].UUID = fmt.Sprint("GPU-", node.Name, "-", i)
	}
	for _, slice := range lo.Must(dra.Slices(node.Name, gpus, r.Spec.Mode)) {
		dra.Compact(slice)
		snapshot.Add(slice)
	}
	devices, used, left := lo.Must(dra.Devices(gpus, r.Spec.Mode)), [8]uint{}, most/2+random.IntN(most/2+1)
	for _, i := range random.Perm(len(devices)) {
		d := devices[i]
		slots := slotsOf(gpus[0].Card, d)
		if left == 0 || used[d.GPU]&slots != 0 {
			continue
		}
		used[d.GPU], left = used[d.GPU]|slots, left-1
		name := types.NamespacedName{Namespace: like.Namespace, Name: node.Name + "-" + d.Name}
		pod := provision.Hold(snapshot, name.String(), node.Name, d.Name)
		pod.Spec.Containers, pod.Labels = like.Spec.Containers, like.Labels
		snapshot.Claims[name].Status.Allocation.NodeSelector = &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
			MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node.Name}}},
		}}}
	}
}

func BenchmarkFleet(b *testing.B) {
	for _, classes := range []int{5, 50} {
		b.Run(fmt.Sprintf("%d pods beside %d nodes", classes*1000, classes*100), func(b *testing.B) {
			snapshot := busyFleet(b, classes)
			for b.Loop() {
				require.Len(b, plan(b, snapshot).Placed, classes*1000)
			}
			b.ReportMetric(float64(len(snapshot.Claims)), "running")
			b.ReportMetric(float64(lo.SumBy(lo.Values(snapshot.Slices), func(s *resourcev1.ResourceSlice) int { return len(s.Spec.Devices) })), "devices")
		})
	}
}
