# A Prometheus rule file. The chart makes it the spec of a PrometheusRule.
groups:
- name: computeclass
  rules:
  - alert: ComputeClassNoLeader
    expr: absent(computeclass_last_plan_timestamp_seconds)
    for: 5m
    labels: {severity: critical}
    annotations:
      summary: No computeclass controller is planning, or none is scraped.
      description: No node is bought or released, and pods with a class may be refused. Run "computeclass status".
  - alert: ComputeClassPodsStuck
    # A team that queues at its limit is what the limit is for.
    expr: sum by (class, reason) (computeclass_pending_pods{reason!~"NodeStarting|ScaleUpPending|FitsNow|MakingRoom|OpeningNode|NamespaceLimitReached"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: '{{ $value }} pods of class "{{ $labels.class }}" wait with {{ $labels.reason }}.'
      description: No node can be bought for them. Run "computeclass why -A".
  - alert: ComputeClassPlanNotCarriedOut
    expr: sum by (class, reason) (computeclass_pending_pods{reason=~"ScaleUpPending|FitsNow|MakingRoom|OpeningNode"}) > 0
    for: 15m
    labels: {severity: warning}
    annotations:
      summary: Pods of class {{ $labels.class }} have room in the plan, but stay pending with {{ $labels.reason }}.
      description: The decider orders no node, or the scheduler refuses one that the planner accepts. Run "computeclass why -A".
  - alert: ComputeClassPoolFailing
    # Stockouts are left out, and so are lost nodes, as spot ones often are: falling back on them is what a class is for.
    expr: sum by (pool, reason) (increase(computeclass_refusals_total{reason=~"QuotaExceeded|ConfigurationError|TimedOut|NodeMismatch|XIDError|InvalidMode|RebootRequired"}[1h])) > 0
    labels: {severity: warning}
    annotations:
      summary: Orders from pool {{ $labels.pool }} fail with {{ $labels.reason }}.
      description: '"kubectl get computepools -o wide" has the cause in the words of the cloud.'
  - alert: ComputeClassCardsIdle
    expr: sum by (class) (computeclass_cards{state="idle"}) / sum by (class) (computeclass_cards) > 0.5
    for: 2h
    labels: {severity: info}
    annotations:
      summary: More than half of the cards of class {{ $labels.class }} are allocated to nobody.
      description: Run "computeclass why node/NAME" to see what keeps its nodes.
  - alert: ComputeClassReleaseStuck
    expr: sum by (pool) (computeclass_nodes{state="releasing"}) > 0
    for: 2h
    labels: {severity: warning}
    annotations:
      summary: Pool {{ $labels.pool }} has had nodes in release for two hours, and they are still paid for.
      description: '"kubectl get noderequests -o wide" says what each waits for.'
