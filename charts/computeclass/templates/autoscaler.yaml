{{- $values := .Values.autoscaler }}
{{- if include "computeclass.autoscaler" . }}
apiVersion: apps/v1
kind: Deployment
{{ include "computeclass.namespacedMetadata" (list . "computeclass-autoscaler") }}
spec:
  # It takes no lease.
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "computeclass.selector" "autoscaler" | nindent 6 }}
  template:
    {{- include "computeclass.podMetadata" (list "autoscaler" $values) | nindent 4 }}
    spec:
      serviceAccountName: computeclass-autoscaler
      {{- include "computeclass.placement" (list . $values) | nindent 6 }}
      initContainers:
      - name: feed
        restartPolicy: Always
        {{- include "computeclass.image" (list . .Values.image) | nindent 8 }}
        command: [/usr/local/bin/computeclass-feed]
        args:
        - -v={{ $values.feed.logLevel }}
        # It listens on loopback, where the kubelet cannot ask it.
        startupProbe:
          exec:
            command: [/usr/local/bin/computeclass-feed, ready]
          periodSeconds: 2
          timeoutSeconds: 5
          failureThreshold: 150
        resources:
          {{- toYaml $values.feed.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        {{- include "computeclass.unprivileged" . | nindent 8 }}
        volumeMounts:
        - {name: feed, mountPath: /run/computeclass}
      containers:
      - name: cluster-autoscaler
        {{- include "computeclass.image" (list . $values.image) | nindent 8 }}
        command: [/cluster-autoscaler]
        args:
        - --kubeconfig=/run/computeclass/kubeconfig
        - --cloud-provider=externalgrpc
        - --cloud-config=/run/computeclass/cloud-config.yaml
        - --expander=grpc
        - --grpc-expander-url=127.0.0.1:8087
        - --grpc-expander-cert=/run/computeclass/feed.crt
        - --scale-from-unschedulable
        - --force-ds
        - --ok-total-unready-count=10000
        - --ignore-mirror-pods-utilization
        - --scale-down-delay-after-add=0s
        - --scale-down-delay-after-failure=0s
        - --expendable-pods-priority-cutoff=-2147483648
        - --max-bulk-soft-taint-count=0
        - --namespace={{ .Release.Namespace }}
        - --leader-elect=false
        - --kube-client-qps=50
        - --kube-client-burst=100
        - --v={{ $values.logLevel }}
        {{- range $values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        {{- with $values.extraEnv }}
        env:
        {{- toYaml . | nindent 8 }}
        {{- end }}
        ports:
        - {name: metrics, containerPort: 8085}
        livenessProbe:
          httpGet: {path: /health-check, port: metrics}
          timeoutSeconds: 5
          failureThreshold: 6
        resources:
          {{- toYaml $values.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        {{- include "computeclass.unprivileged" . | nindent 8 }}
        volumeMounts:
        - {name: feed, mountPath: /run/computeclass, readOnly: true}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      - {name: feed, emptyDir: {}}
      {{- with $values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
