package suite

import (
	"flag"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/samber/lo"

	"github.com/computeclass/computeclass/internal/fixture"
)

// kindNodes is how many nodes a test may have on kind, where two cores must be enough.
const kindNodes = 3

// sandboxOnly has the reason why kind cannot run each test, by the start of its name.
var sandboxOnly = map[string]string{
	"TestAControllerCrashWhileNodesBoot":           "it kills the controller's process",
	"TestAPodIsPlacedAgainWhenItsCardFailsItsMode": "it breaks a mode of the fake cards",
	"TestAStaticNodeIsBorrowedAndHandedBack":       "it plays a kubelet",
	"TestAgentCanChangeNothingAboutAnotherNode":    "it swaps the administrator's token, and on kind that is a certificate",
	"TestAgentRebootsANewNodeToSwitchMIG":          "it reboots a node",
	"TestAgentReportsFaults":                       "it calls the agent's socket",
	"TestAgentRestartsAndReboots":                  "it reboots a node",
	"TestAutoscaler":                               "it taps the calls between cluster-autoscaler and the feed",
	"TestClusterAPI":                               "it plays Cluster API and the kubelets",
	"TestDriver":                                   "it plays another driver",
	"TestRealNodesDiffer":                          "it needs too many nodes, and the pretended ones' late labels",
	"TestEachSuggestedFix":                         "it needs too many nodes",
	"TestMetricsFollowAFallback":                   "it reads the controller's metrics on loopback",
	"TestPoolsThatFailInSilenceAreEachTriedOnce":   "it leaves a node 4 seconds to join",
	"TestPublishedEqualsPredicted":                 "it needs too many nodes",
	"TestView":                                     "it calls the feed on loopback",
}

// skipWhatKindCannotRun adds to the -skip flag, and says why.
func skipWhatKindCannotRun() error {
	scenarios, err := fixture.Scenarios(root)
	if err != nil {
		return err
	}
	flag.Parse()
	skip := flag.Lookup("test.skip").Value
	patterns := lo.Compact([]string{skip.String()})
	for _, name := range slices.Sorted(maps.Keys(sandboxOnly)) {
		fmt.Printf("SKIP on kind: %s: %s\n", name, sandboxOnly[name])
		patterns = append(patterns, "^"+name)
	}
	for _, s := range scenarios {
		if count := lo.Sum(lo.Values(s.Nodes)); count > kindNodes {
			fmt.Printf("SKIP on kind: TestScenarios/%s: it needs %d nodes\n", s.Name, count)
			patterns = append(patterns, "^TestScenarios$/^"+regexp.QuoteMeta(strings.ReplaceAll(s.Name, " ", "_"))+"$")
		}
	}
	return skip.Set(strings.Join(patterns, "|"))
}
