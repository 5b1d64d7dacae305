{{- $values := .Values.controller }}
{{- $kubeconfig := .Values.clusterAPI.kubeconfigSecret }}
{{- if and .Values.observeOnly (.Capabilities.APIVersions.Has "computeclass.dev/v1") }}
{{- range $kind := list "NodeRequest" "ComputePool" "ComputeClass" }}
{{- range (lookup "computeclass.dev/v1" $kind "" "").items }}
{{- if has "computeclass.dev/release" (.metadata.finalizers | default list) }}
{{- fail (printf "%s %s is in use, and under observeOnly nothing would release it. To stop buying and releasing, set spec.paused on the pools." $kind .metadata.name) }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "computeclass.namespacedMetadata" (list . "computeclass-controller") }}
spec:
  replicas: {{ $values.replicas }}
  strategy:
    {{- if $values.hostNetwork }}
    # A new pod may need the ports of the one that it replaces.
    rollingUpdate: {maxUnavailable: 1, maxSurge: 0}
    {{- else }}
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
    {{- end }}
  selector:
    matchLabels:
      {{- include "computeclass.selector" "controller" | nindent 6 }}
  template:
    {{- include "computeclass.podMetadata" (list "controller" $values) | nindent 4 }}
    spec:
      serviceAccountName: computeclass-controller
      {{- include "computeclass.placement" (list . $values) | nindent 6 }}
      {{- if $values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      terminationGracePeriodSeconds: 40
      topologySpreadConstraints:
      {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
      - topologyKey: {{ . }}
        maxSkew: 1
        whenUnsatisfiable: ScheduleAnyway
        matchLabelKeys: [pod-template-hash]
        labelSelector:
          matchLabels:
            {{- include "computeclass.selector" "controller" | nindent 12 }}
      {{- end }}
      containers:
      - name: controller
        {{- include "computeclass.image" (list . .Values.image) | nindent 8 }}
        command: [/usr/local/bin/computeclass-controller]
        args:
        - --leader-election-namespace={{ .Release.Namespace }}
        - --health-address=:{{ $values.ports.health }}
        - --metrics-address=:{{ $values.ports.metrics }}
        {{- if .Values.observeOnly }}
        - --observe-only
        {{- else }}
        - --webhook-port={{ $values.ports.webhook }}
        - --webhook-secret={{ .Release.Namespace }}/computeclass-webhook
        - --count-gpu-quota={{ .Values.countGPUQuota }}
        {{- end }}
        {{- if .Values.webhook.gkeSelector }}
        - --gke-selector
        {{- end }}
        {{- if include "computeclass.autoscaler" . }}
        - --decider=ClusterAutoscaler
        {{- end }}
        {{- if $kubeconfig.name }}
        - --cluster-api-kubeconfig=/etc/computeclass/cluster-api/kubeconfig
        {{- end }}
        - -v={{ $values.logLevel }}
        {{- range $values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- with $values.extraEnv }}
        env:
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        {{- range $name, $port := $values.ports }}
        - {name: {{ $name }}, containerPort: {{ $port }}}
        {{- end }}
        startupProbe:
          httpGet: {path: /healthz, port: health}
          periodSeconds: 2
          failureThreshold: 60
        livenessProbe:
          httpGet: {path: /healthz, port: health}
          timeoutSeconds: 5
          failureThreshold: 6
        readinessProbe:
          httpGet: {path: /readyz, port: health}
          periodSeconds: 5
          timeoutSeconds: 5
        lifecycle:
          # The webhook fails closed, so it serves until the Service has stopped sending to it.
          preStop:
            sleep: {seconds: 5}
        resources:
          {{- toYaml $values.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        {{- include "computeclass.unprivileged" . | nindent 8 }}
        {{- if or $kubeconfig.name $values.extraVolumeMounts }}
        volumeMounts:
        {{- if $kubeconfig.name }}
        - {name: cluster-api, mountPath: /etc/computeclass/cluster-api, readOnly: true}
        {{- end }}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- end }}
      {{- if or $kubeconfig.name $values.extraVolumes }}
      volumes:
      {{- if $kubeconfig.name }}
      - name: cluster-api
        secret:
          secretName: {{ quote $kubeconfig.name }}
          items: [{key: {{ quote $kubeconfig.key }}, path: kubeconfig}]
      {{- end }}
      {{- with $values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
      {{- end }}
---
apiVersion: v1
kind: Service
{{ include "computeclass.namespacedMetadata" (list . "computeclass-controller" (dict "app.kubernetes.io/component" "controller")) }}
spec:
  selector:
    {{- include "computeclass.selector" "controller" | nindent 4 }}
  ports:
  - {name: webhook, port: 443, targetPort: webhook}
  - {name: metrics, port: 8080, targetPort: metrics}
{{- if $values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "computeclass.namespacedMetadata" (list . "computeclass-controller") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "computeclass.selector" "controller" | nindent 6 }}
{{- end }}
