{{- if not .Values.observeOnly }}
{{- $excluded := concat (list "kube-system" "computeclass-system" .Release.Namespace) .Values.webhook.excludeNamespaces | uniq }}
{{- $terms := "object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])" }}
# The controller fills in the certificate here and its caBundle below, so rendering again changes neither.
apiVersion: v1
kind: Secret
{{ include "computeclass.namespacedMetadata" (list . "computeclass-webhook") }}
---
# The webhook fails closed, so it is called only for pods that name a class or
# would take their namespace's default, and never for the control plane's or our own.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "computeclass.metadata" (list . "computeclass") }}
webhooks:
{{- range $name := list "named-class" "default-class" }}
- name: {{ $name }}.computeclass.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  failurePolicy: Fail
  reinvocationPolicy: IfNeeded
  timeoutSeconds: {{ $.Values.webhook.timeoutSeconds }}
  clientConfig:
    service: {name: computeclass-controller, namespace: {{ quote $.Release.Namespace }}, path: /mutate-pod, port: 443}
  rules:
  - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson $excluded }}}
    {{- if eq $name "default-class" }}
    - {key: computeclass.dev/default-class, operator: Exists}
    {{- end }}
  matchConditions:
  {{- if eq $name "named-class" }}
  - name: is-not-static
    expression: "!('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))"
  - name: names-a-class
    expression: >-
      'computeclass.dev/class' in object.metadata.?labels.orValue({}) ||
      'computeclass.dev/class' in object.spec.?nodeSelector.orValue({}) ||
      {{- if $.Values.webhook.gkeSelector }}
      'cloud.google.com/compute-class' in object.spec.?nodeSelector.orValue({}) ||
      {{- end }}
      {{ $terms }}.exists(
        term, term.?matchExpressions.orValue([]).exists(e,
          {{- if $.Values.webhook.gkeSelector }}
          e.key == 'cloud.google.com/compute-class' ||
          {{- end }}
          e.key == 'computeclass.dev/class' && e.operator == 'In'))
  {{- else }}
  - name: takes-the-default
    expression: >-
      object.spec.?nodeName.orValue('') == '' &&
      !object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet' && owner.?controller.orValue(false))
  - name: has-not-opted-out
    expression: >-
      !{{ $terms }}.exists(
        term, term.?matchExpressions.orValue([]).exists(e, e.key == 'computeclass.dev/class'))
  {{- end }}
{{- end }}
{{- end }}
