{{/* A cluster has one installation, and the programs know each other by name, so no name has the release's in it. */}}

{{- define "computeclass.selector" -}}
app.kubernetes.io/name: computeclass
app.kubernetes.io/component: {{ . }}
{{- end }}

{{- define "computeclass.labels" -}}
app.kubernetes.io/name: computeclass
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | trunc 63 | quote }}
{{- end }}

{{/* The metadata of a cluster's object, and of one in our namespace. Each takes the root and a name, and the second any more labels. */}}
{{- define "computeclass.metadata" -}}
metadata:
  name: {{ index . 1 }}
  labels:
    {{- include "computeclass.labels" (first .) | nindent 4 }}
{{- end }}

{{- define "computeclass.namespacedMetadata" -}}
metadata:
  name: {{ index . 1 }}
  namespace: {{ (first .).Release.Namespace | quote }}
  labels:
    {{- merge (include "computeclass.labels" (first .) | fromYaml) (slice . 2 | first | default dict) | toYaml | nindent 4 }}
{{- end }}

{{/* Takes the root, Role or ClusterRole, its name, and an account's. */}}
{{- define "computeclass.binding" -}}
{{- $kind := index . 1 -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
{{ include (eq $kind "Role" | ternary "computeclass.namespacedMetadata" "computeclass.metadata") (list (first .) (index . 2)) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ index . 2 }}}
subjects:
- {kind: ServiceAccount, name: {{ index . 3 }}, namespace: {{ (first .).Release.Namespace | quote }}}
{{- end }}

{{/* Takes the root and an image's values. */}}
{{- define "computeclass.image" -}}
{{- $image := index . 1 -}}
image: {{ printf "%s:%s%s" $image.repository ($image.tag | default (first .).Chart.AppVersion) (empty $image.digest | ternary "" (print "@" $image.digest)) | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
{{- end }}

{{/* Takes a component's name and values. It has no version, so that only a real change replaces the pods. */}}
{{- define "computeclass.podMetadata" -}}
{{- $values := index . 1 -}}
metadata:
  labels:
    {{- merge (include "computeclass.selector" (first .) | fromYaml) $values.podLabels | toYaml | nindent 4 }}
  {{- with $values.podAnnotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Takes the root and a component's values. */}}
{{- define "computeclass.placement" -}}
{{- $values := index . 1 -}}
nodeSelector:
  {{- merge (dict "kubernetes.io/os" "linux") $values.nodeSelector | toYaml | nindent 2 }}
{{- range $key, $value := merge (pick $values "priorityClassName" "tolerations" "affinity") (pick (first .).Values "imagePullSecrets") }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "computeclass.unprivileged" -}}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  readOnlyRootFilesystem: true
  allowPrivilegeEscalation: false
  capabilities: {drop: [ALL]}
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{/* Not empty if cluster-autoscaler runs. */}}
{{- define "computeclass.autoscaler" -}}
{{- if and .Values.autoscaler.enabled (not .Values.observeOnly) }}true{{ end }}
{{- end }}

{{/* The start of a webhook, up to its namespaceSelector's expressions. */}}
{{- define "computeclass.webhook" }}
- name: {{ .name }}.computeclass.dev
  admissionReviewVersions: [v1]
  sideEffects: None
  reinvocationPolicy: IfNeeded
  failurePolicy: {{ .failure }}
  timeoutSeconds: {{ .timeout }}
  clientConfig:
    service: {name: computeclass-controller, namespace: {{ quote .namespace }}, path: {{ .path }}, port: 443}
  namespaceSelector:
    matchExpressions:
    - {key: kubernetes.io/metadata.name, operator: NotIn, values: {{ toJson .excluded }}}
{{- end }}
