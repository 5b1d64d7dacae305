{{- if not .Values.observeOnly }}
{{- $excluded := concat (list "kube-system" "computeclass-system" .Release.Namespace) .Values.webhook.excludeNamespaces | uniq }}
{{- $terms := "object.spec.?affinity.?nodeAffinity.?requiredDuringSchedulingIgnoredDuringExecution.?nodeSelectorTerms.orValue([])" }}
{{- $daemon := "object.metadata.?ownerReferences.orValue([]).exists(owner, owner.kind == 'DaemonSet' && owner.?controller.orValue(false))" }}
{{- $static := "'kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({})" }}
{{- $closed := dict "namespace" .Release.Namespace "excluded" $excluded "path" "/mutate-pod" "failure" "Fail" "timeout" .Values.webhook.timeoutSeconds }}
{{- $open := merge (dict "failure" "Ignore" "timeout" (min 3 .Values.webhook.timeoutSeconds)) $closed }}
{{- $claims := `[{apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [CREATE, UPDATE], resources: [resourceclaims], scope: Namespaced}]` }}
{{- $newClaim := "oldObject == null || object.spec != oldObject.spec" }}
{{- $ourClaim := "object.spec.?devices.?requests.orValue([]).exists(r, r.?exactly.?deviceClassName.orValue('') == 'gpu.computeclass.dev' || r.?firstAvailable.orValue([]).exists(s, s.deviceClassName == 'gpu.computeclass.dev'))" }}
{{- $creation := `[{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced}]` }}
# The controller fills in the certificate here and its caBundle below, so rendering again changes neither.
apiVersion: v1
kind: Secret
{{ include "computeclass.namespacedMetadata" (list . "computeclass-webhook") }}
---
# None is called for the control plane's pods or our own. Those that fail closed are called only for pods that name a class or may take
# their namespace's default, for Kueue's Workloads of such pods, for claims of our DeviceClass, and for nodes that ask for it by a label.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
{{ include "computeclass.metadata" (list . "computeclass") }}
webhooks:
{{- include "computeclass.webhook" (merge (dict "name" "named-class") $closed) }}
  rules: {{ $creation }}
  matchConditions:
  - name: is-not-static
    expression: "!({{ $static }})"
  - name: names-a-class
    expression: >-
      'computeclass.dev/class' in object.metadata.?labels.orValue({}) ||
      'computeclass.dev/class' in object.spec.?nodeSelector.orValue({}) ||
      {{- if .Values.webhook.gkeSelector }}
      'cloud.google.com/compute-class' in object.spec.?nodeSelector.orValue({}) ||
      {{- end }}
      {{ $terms }}.exists(
        term, term.?matchExpressions.orValue([]).exists(e,
          {{- if .Values.webhook.gkeSelector }}
          e.key == 'cloud.google.com/compute-class' ||
          {{- end }}
          e.key == 'computeclass.dev/class' && e.operator == 'In'))
{{- include "computeclass.webhook" (merge (dict "name" "default-class") $closed) }}
    - {key: computeclass.dev/default-class, operator: Exists}
  rules: {{ $creation }}
  matchConditions:
  - name: takes-the-default
    expression: >-
      object.spec.?nodeName.orValue('') == '' && !{{ $daemon }}
  - name: has-not-opted-out
    expression: >-
      !{{ $terms }}.exists(
        term, term.?matchExpressions.orValue([]).exists(e, e.key == 'computeclass.dev/class'))
# A pod without a class may still reach our nodes, or share a quota with our pods.
{{- include "computeclass.webhook" (merge (dict "name" "no-class") $open) }}
  rules: {{ $creation }}
  matchConditions:
  - name: has-no-class
    expression: >-
      !('computeclass.dev/class' in object.spec.?nodeSelector.orValue({})) && !({{ $static }}) &&
      !({{ $daemon }} && object.spec.?priorityClassName.orValue('').startsWith('system-'))
  - name: concerns-us
    expression: >-
      object.spec.?nodeName.orValue('') != '' ||
      object.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'computeclass.dev/class']) ||
      (object.spec.containers + object.spec.?initContainers.orValue([])).exists(
        c, c.?resources.?limits.orValue({}).exists(name, name.startsWith('nvidia.com/')))
{{- include "computeclass.webhook" (merge (dict "name" "update" "path" "/update-pod") $open) }}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods, pods/ephemeralcontainers], scope: Namespaced}]
  matchConditions:
  - name: changes-the-spec
    expression: object.spec != oldObject.spec
  - name: was-changed-by-us
    expression: >-
      oldObject.spec.?tolerations.orValue([]).exists(t, t.?key.orValue('') in ['', 'computeclass.dev/class']) ||
      oldObject.spec.containers.exists(c, c.?env.orValue([]).exists(e, e.name == 'NVIDIA_VISIBLE_DEVICES'))
# On AKS a taint that an agent pool sets can never be lifted. The kubelet registers again until this answers.
{{- include "computeclass.webhook" (merge (dict "name" "startup-taint" "path" "/register-node") $closed) }}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [nodes], scope: Cluster}]
  objectSelector:
    matchLabels: {computeclass.dev/startup-taint: "true"}
{{- include "computeclass.webhook" (merge (dict "name" "binding" "path" "/bind-pod") $open) }}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/binding, bindings], scope: Namespaced}]
{{- include "computeclass.webhook" (merge (dict "name" "claim" "path" "/mutate-claim") $closed) }}
  rules: {{ $claims }}
  matchConditions:
  - name: has-a-new-spec
    expression: {{ quote $newClaim }}
  - name: names-our-class
    expression: {{ quote $ourClaim }}
# Another DeviceClass may select our devices, and a monitor with admin access may run in any namespace.
{{- include "computeclass.webhook" (merge (dict "name" "any-claim" "path" "/mutate-claim" "excluded" (list .Release.Namespace)) $open) }}
  rules: {{ $claims }}
  matchConditions:
  - name: has-a-new-spec
    expression: {{ quote $newClaim }}
  - name: is-left-over
    expression: {{ printf "request.namespace in %s || !(%s)" (toJson $excluded) $ourClaim | quote }}
{{- include "computeclass.webhook" (merge (dict "name" "reservation" "path" "/reserve-claim") $open) }}
  rules: [{apiGroups: [resource.k8s.io], apiVersions: [v1], operations: [UPDATE], resources: [resourceclaims/status], scope: Namespaced}]
  matchConditions:
  - name: gains-a-user
    expression: size(object.?status.?reservedFor.orValue([])) > size(oldObject.?status.?reservedFor.orValue([]))
{{- include "computeclass.webhook" (merge (dict "name" "kueue" "path" "/mutate-workload") $closed) }}
  rules: [{apiGroups: [kueue.x-k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE], resources: [workloads], scope: Namespaced}]
  matchConditions:
  - name: has-our-claims
    expression: >-
      object.spec.podSets.exists(set, set.template.spec.?resourceClaims.orValue([]).exists(
        claim, claim.?resourceClaimTemplateName.orValue('').startsWith('computeclass-')))
  - name: has-new-pod-sets
    expression: oldObject == null || object.spec.podSets != oldObject.spec.podSets
{{- include "computeclass.webhook" (merge (dict "name" "kueue-template" "path" "/mutate-pod-template") $closed) }}
  rules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [podtemplates], scope: Namespaced}]
  matchConditions:
  - name: lacks-our-claims
    expression: "'computeclass.dev/workload-claims' in object.template.?metadata.?annotations.orValue({})"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "computeclass.metadata" (list . "computeclass-quota") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  variables:
  - name: lifts
    expression: >-
      oldObject.spec.?schedulingGates.orValue([]).exists(gate,
        gate.name in ['computeclass.dev/quota', 'computeclass.dev/limit'] && !(gate in object.spec.?schedulingGates.orValue([])))
  - name: ungates
    expression: >-
      oldObject.spec.?schedulingGates.orValue([]).exists(gate, gate.name == 'computeclass.dev/gang') &&
      object.spec.?schedulingGates.orValue([]) == oldObject.spec.schedulingGates.filter(gate, gate.name != 'computeclass.dev/gang')
  - name: admits
    expression: >-
      object.spec.?nodeName.orValue('') == '' && (variables.ungates || object.spec.?schedulingGates == oldObject.spec.?schedulingGates) &&
      object.spec.?tolerations.orValue([]).all(t, t.?key.orValue('') == 'computeclass.dev/reserved' || t in oldObject.spec.?tolerations.orValue([]))
  - name: fields
    expression: "variables.lifts ? ['schedulingGates'] : variables.ungates ? ['schedulingGates', 'nodeSelector', 'tolerations'] : ['tolerations']"
  - name: keepsAnnotations
    expression: >-
      [[object, oldObject], [oldObject, object]].all(pair, pair[0].metadata.?annotations.orValue({}).all(key,
        variables.ungates && key == 'computeclass.dev/gang-pinned' || pair[0].metadata.annotations[?key] == pair[1].metadata.?annotations[?key]))
  validations:
  - reason: Forbidden
    message: only those who may order nodes may lift the gates computeclass.dev/quota and computeclass.dev/limit
    expression: "!variables.lifts || authorizer.group('computeclass.dev').resource('noderequests').check('create').allowed()"
  - reason: Forbidden
    message: the controller may only lift its gates from a pod, keep it with its gang, or let it tolerate computeclass.dev/reserved
    expression: >-
      request.userInfo.username != 'system:serviceaccount:{{ .Release.Namespace }}:computeclass-controller' || (variables.lifts || variables.admits) &&
      dyn(object).spec.all(field, field in variables.fields || field in dyn(oldObject).spec && dyn(object).spec[field] == dyn(oldObject).spec[field]) &&
      variables.keepsAnnotations && ['labels', 'finalizers', 'ownerReferences'].all(field, dyn(object).metadata[?field] == dyn(oldObject).metadata[?field])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "computeclass.metadata" (list . "computeclass-quota") }}
spec: {policyName: computeclass-quota, validationActions: [Deny]}
{{- end }}
