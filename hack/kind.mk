# kind, with real kubelets and fake GPUs. docs/kind.md says what these variables do.
export DECIDER KIND_IMAGES KIND_NODE_IMAGE DEBIAN_MIRROR

# go test has compiled and linked by the time that it runs the script, so the cluster waits for no build.
.PHONY: e2e-kind
e2e-kind: sandbox-programs ## Run the tests on kind, with real kubelets and the chart
	cd e2e && go test -count=1 -v -timeout=90m -exec $(CURDIR)/hack/kind/run.sh $(TESTFLAGS) ./suite

.PHONY: kind-up
kind-up: sandbox-programs ## Keep a kind cluster up for your own kubectl, until Ctrl-C
	@exec hack/kind/run.sh bin/sandbox kind
