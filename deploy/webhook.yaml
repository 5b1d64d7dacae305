# The webhook fails closed, so it is called only for pods that name a class or
# whose namespace has a default, and never for the control plane's or our own.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: computeclass}
webhooks:
- &webhook
  name: named-class.computeclass.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  timeoutSeconds: 5
  clientConfig:
    service: {name: computeclass-controller, namespace: computeclass-system, path: /mutate-pod}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  namespaceSelector:
    matchExpressions:
    - &not-system {key: kubernetes.io/metadata.name, operator: NotIn, values: [kube-system, computeclass-system]}
  matchConditions:
  - name: names-a-class
    expression: >-
      'computeclass.dev/class' in object.spec.?nodeSelector.orValue({}) ||
      'computeclass.dev/class' in object.metadata.?labels.orValue({}) ||
      object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([]).exists(
        term, term.?matchExpressions.orValue([]).exists(e, e.key == 'computeclass.dev/class' && e.operator == 'In'))
- <<: *webhook
  name: default-class.computeclass.dev
  namespaceSelector:
    matchExpressions:
    - *not-system
    - {key: computeclass.dev/default-class, operator: Exists}
  matchConditions:
  - name: takes-the-default
    expression: >-
      object.spec.?nodeName.orValue('') == '' &&
      !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet')
