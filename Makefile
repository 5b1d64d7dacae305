SHELL := bash
.DEFAULT_GOAL := help
.NOTPARALLEL:

BIN := $(CURDIR)/bin
MODULES := . e2e
# More flags for go test, such as -race or -run.
TESTFLAGS ?=
SEED ?= 1
# The releases of Debian whose NVIDIA drivers e2e-counterparts tests: 535 and 550.
DEBIAN_SUITES ?= bookworm trixie

# A cluster-autoscaler binary makes it the decider in demo, sandbox and e2e.
override CLUSTER_AUTOSCALER := $(abspath $(CLUSTER_AUTOSCALER))
export CLUSTER_AUTOSCALER
# A folder with ready binaries of another Kubernetes, and more flags for them, such as --feature-gates.
override KUBERNETES_BIN := $(abspath $(KUBERNETES_BIN))
export KUBERNETES_BIN KUBERNETES_FLAGS

# What dist and images build, and where images go.
VERSION ?= v0.0.0-dev
CLI_PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64
ARCHS ?= amd64 arm64
REGISTRY ?= ghcr.io/computeclass
ENGINE ?= docker
HELM ?= helm
export VERSION CLI_PLATFORMS ARCHS REGISTRY ENGINE HELM

# go-nvml binds functions that NVIDIA's header marks as deprecated.
export CGO_CFLAGS ?= -O2 -g -Wno-deprecated-declarations

.PHONY: help
help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "  make %-10s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

.PHONY: build
build: ## Build the CLI, the controller, the feed, the agent and its fake build into bin/
	@go mod download
	@hack/build.sh . $(BIN)/ ./cmd/...

.PHONY: demo
demo: demo-programs ## Watch pods get a GPU node from zero, on a real control plane
	@CONTROLLER=$(BIN)/nocloud/computeclass-controller bin/sandbox demo

.PHONY: sandbox
sandbox: demo-programs ## Keep that cluster up for your own kubectl, until Ctrl-C
	@CONTROLLER=$(BIN)/nocloud/computeclass-controller exec bin/sandbox up

.PHONY: test
test: first-build-notice unit e2e e2e-oldest ## Run all tests

.PHONY: unit
unit: ## Run the tests that need no control plane
	go test $(TESTFLAGS) ./...

.PHONY: e2e
e2e: sandbox-programs $(BIN)/kubectl ## Run the tests in the sandbox
	@test -n "$$CLUSTER_AUTOSCALER" || echo "SKIP: the TestAutoscaler tests, which need CLUSTER_AUTOSCALER=<path to a binary>"
	cd e2e && go test -count=1 -p=1 -timeout=45m $(TESTFLAGS) ./...

.PHONY: e2e-oldest
e2e-oldest: sandbox-programs ## Run the tests that depend on feature gates, with the control plane acting as 1.34
	cd e2e && KUBERNETES_FLAGS=--emulated-version=1.34 go test -count=1 -p=1 -run='FeatureGate|TestAgent|EveryVariant' $(TESTFLAGS) ./install ./suite

.PHONY: e2e-counterparts
e2e-counterparts: e2e-counterparts-nvidia e2e-counterparts-cluster-api e2e-counterparts-kueue ## Run the tests against other projects' real programs

# A process can load only one driver's library, so each has a run of its own.
.PHONY: e2e-counterparts-nvidia
e2e-counterparts-nvidia: $(DEBIAN_SUITES:%=$(BIN)/nvidia/%)
	@for driver in $^; do NVIDIA_DRIVER=$$driver go test -count=1 -v $(TESTFLAGS) ./nodeagent/internal/counterparts || exit; done

$(BIN)/nvidia/%:
	@hack/debian-nvidia.sh $* $@

# Cluster API's controllers wait a second between looks at an object, so many tests run at once.
.PHONY: e2e-counterparts-cluster-api
e2e-counterparts-cluster-api: sandbox-programs $(BIN)/cluster-api $(BIN)/kubectl
	cd e2e && CLUSTER_API_SOURCE=$(call source_of,cluster-api,sigs.k8s.io/cluster-api) \
	  go test -count=1 -timeout=45m -parallel=8 $(TESTFLAGS) ./counterparts/clusterapi

source_of = $$(cd ../tools/$(1) && go mod download $(2) && go list -m -f '{{.Dir}}' $(2))

.PHONY: e2e-counterparts-kueue
e2e-counterparts-kueue: sandbox-programs $(BIN)/kueue
	cd e2e && KUEUE_SOURCE=$(call source_of,kueue,sigs.k8s.io/kueue) AUTOSCALER_APIS_SOURCE=$(call source_of,kueue,k8s.io/autoscaler/cluster-autoscaler/apis) \
	  go test -count=1 $(TESTFLAGS) ./counterparts/kueue

.PHONY: soak
soak: sandbox-programs ## Run the tests of random worlds and faults at length, which takes over an hour
	go test -count=1 -timeout=0 -run='RandomWorlds|KeptUp' ./simulator -seeds=3000
	cd e2e && go test -count=1 -timeout=0 -v $(TESTFLAGS) ./soak -seed=$(SEED) -worlds=50 -faults=1000

.PHONY: bench
bench: sandbox-programs ## Run the benchmarks, which takes up to an hour
	go test -run='^$$' -bench=. -benchmem -p=1 $(TESTFLAGS) ./simulator ./autoscaler ./nodeagent ./diagnose ./internal/manifest
	cd e2e && go test -run='^$$' -bench=. -benchtime=1x -timeout=0 $(TESTFLAGS) ./bench

.PHONY: generate
generate: $(BIN)/controller-gen $(BIN)/buf ## Write the CRDs, the deep-copy and gRPC code, and the references
	rm -f api/crds/*.yaml
	$(BIN)/controller-gen object crd paths=./api/v1 output:crd:dir=api/crds
	$(BIN)/controller-gen object paths=./api/foreign
	cd autoscaler && PATH="$(BIN):$$PATH" buf generate
	$(MAKE) build
	go run ./hack/reference $(BIN) docs

.PHONY: verify
verify: vet lint verify-generated ## Run go vet, golangci-lint and the check of generated files

.PHONY: vet
vet:
	@for module in $(MODULES); do echo "go vet in $$module"; (cd $$module && go vet ./...) || exit; done

.PHONY: lint
lint: $(BIN)/golangci-lint
	@for module in $(MODULES); do echo "golangci-lint in $$module"; (cd $$module && $(BIN)/golangci-lint run ./...) || exit; done

.PHONY: verify-generated
verify-generated: build $(BIN)/controller-gen $(BIN)/buf
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && \
	  $(BIN)/controller-gen object crd paths=./api/v1 output:crd:dir=$$fresh/crds output:object:dir=$$fresh && \
	  diff -u api/v1/zz_generated.deepcopy.go $$fresh/zz_generated.deepcopy.go && diff -ru -x '*.go' api/crds $$fresh/crds && \
	  $(BIN)/controller-gen object paths=./api/foreign output:object:stdout | diff -u api/foreign/zz_generated.deepcopy.go - && \
	  go run ./hack/reference $(BIN) $$fresh && diff -u docs/api.md $$fresh/api.md && diff -u docs/commands.md $$fresh/commands.md && \
	  (cd autoscaler && PATH="$(BIN):$$PATH" buf generate --output $$fresh && for dir in internal/*pb; do diff -ru -x '*.proto' $$dir $$fresh/$$dir || exit; done) || \
	  { echo "Generated files are out of date: run make generate." >&2; exit 1; }
	@for module in $(MODULES); do (cd $$module && go mod tidy -diff) || exit; done
	@echo "Generated files and go.mod files are current."

.PHONY: dist
dist: ## Write the CLI's archives, the chart's and their checksums into dist/release/
	hack/release.sh dist

.PHONY: images
images: ## Build the two images for each of ARCHS, with ENGINE
	hack/release.sh images

.PHONY: push
push: ## Push what images and dist have built to REGISTRY
	hack/release.sh push

-include hack/kind.mk

.PHONY: clean
clean: ## Remove bin/ and dist/
	rm -rf $(BIN) dist

.PHONY: first-build-notice
first-build-notice:
	@test -x $(BIN)/controlplane || echo "The first run builds etcd and Kubernetes from source. That takes about 10 minutes on 2 cores; later runs start in seconds."

.PHONY: sandbox-programs
sandbox-programs: first-build-notice build cluster-programs

# The clouds' SDKs take minutes to compile, so the demo's controller has none.
.PHONY: demo-programs
demo-programs: first-build-notice cluster-programs
	@hack/build.sh . $(BIN)/ $(filter-out %-controller,$(wildcard ./cmd/*))
	@GOFLAGS="$$(go env GOFLAGS) -tags=nocloud" hack/build.sh . $(BIN)/nocloud/ ./cmd/computeclass-controller

# Kubernetes reads its own version from what the linker gives it.
.PHONY: cluster-programs
cluster-programs:
	@LDFLAGS="-s -w -X k8s.io/component-base/version.gitVersion=$$(cd e2e && go list -m -f '{{.Version}}' k8s.io/kubernetes)" \
	  hack/build.sh e2e $(BIN)/ ./cmd/...

# Each tool is pinned in a module of its own, so that none changes another's dependencies.
$(BIN)/buf $(BIN)/controller-gen $(BIN)/golangci-lint: $(BIN)/%: tools/%/go.mod
	@hack/build.sh tools/$* $(BIN)/ tool
	@touch $@

$(BIN)/cluster-api $(BIN)/kueue: $(BIN)/%: tools/%/go.mod
	@hack/build.sh tools/$* $@ tool
	@touch $@

$(BIN)/kubectl: e2e/go.mod
	@hack/build.sh e2e $@ k8s.io/kubernetes/cmd/kubectl
	@touch $@
