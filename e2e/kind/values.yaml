# The chart's values on kind. hack/kind/run.sh makes the images.
image: {repository: localhost/controller, tag: kind, pullPolicy: Never}

webhook: {gkeSelector: true}

controller:
  tolerations: &control-plane
  - {key: node-role.kubernetes.io/control-plane, operator: Exists}

agent:
  image: {repository: localhost/agent, tag: kind, pullPolicy: Never}
  # The cloud has put the cards in place, so their description is not read.
  extraArgs: [--fake-gpus=installed, --check-interval=1s]
  installCDIHook: false
  # The scenarios fill their nodes to the last CPU.
  resources: {requests: null}
  maxUnavailable: 100%

autoscaler:
  tolerations: *control-plane
  extraArgs: [--scan-interval=2s, --unremovable-node-recheck-timeout=2s, --node-delete-delay-after-taint=1s]
