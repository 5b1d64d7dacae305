{{- $values := .Values.monitoring }}
{{- if $values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "computeclass.namespacedMetadata" (list . "computeclass-controller" $values.serviceMonitor.labels) }}
spec:
  selector:
    matchLabels:
      {{- include "computeclass.selector" "controller" | nindent 6 }}
  endpoints:
  - {port: metrics, interval: {{ $values.serviceMonitor.interval }}}
{{- end }}
{{- if $values.alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "computeclass.namespacedMetadata" (list . "computeclass" $values.alerts.labels) }}
spec:
  {{- .Files.Get "files/alerts.yaml" | fromYaml | toYaml | nindent 2 }}
{{- end }}
{{- if $values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
{{ include "computeclass.namespacedMetadata" (list . "computeclass-dashboard" $values.dashboard.labels) }}
data:
  computeclass.json: |
    {{- .Files.Get "files/dashboard.json" | trim | nindent 4 }}
{{- end }}
