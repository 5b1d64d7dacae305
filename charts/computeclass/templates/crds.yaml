{{- /* They are templates, since Helm never upgrades what is in a chart's crds folder. */}}
{{- if .Values.crds.enabled }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $keep := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $_ := merge $crd.metadata (dict "annotations" $keep "labels" (include "computeclass.labels" $ | fromYaml)) }}
---
{{ toYaml $crd }}
{{- else }}
{{- fail "files/crds is empty. It is a link into the repository: use the chart from a whole checkout, or from a release." }}
{{- end }}
{{- end }}
