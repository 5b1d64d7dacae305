{{- $values := .Values.agent }}
{{- if $values.enabled }}
{{- $kubelet := clean $values.kubeletDir }}
apiVersion: apps/v1
kind: DaemonSet
{{ include "computeclass.namespacedMetadata" (list . "computeclass-agent") }}
spec:
  updateStrategy:
    # Two agents must never have one node.
    rollingUpdate: {maxUnavailable: {{ $values.maxUnavailable }}, maxSurge: 0}
  selector:
    matchLabels:
      {{- include "computeclass.selector" "agent" | nindent 6 }}
  template:
    {{- include "computeclass.podMetadata" (list "agent" $values) | nindent 4 }}
    spec:
      serviceAccountName: computeclass-agent
      {{- include "computeclass.placement" (list . $values) | nindent 6 }}
      # NVML names processes by the host's IDs, and the MPS daemons outlive the pod.
      hostPID: true
      containers:
      - name: agent
        {{- include "computeclass.image" (list . $values.image) | nindent 8 }}
        command: [/usr/local/bin/computeclass-agent]
        args:
        - --host-root=/host
        - {{ print "--kubelet-dir=" $kubelet | quote }}
        - {{ print "--cdi-dir=" $values.cdiDir | quote }}
        {{- with $values.driverRoot }}
        - {{ print "--driver-root=" . | quote }}
        {{- end }}
        {{- if $values.installCDIHook }}
        - --cdi-hook=/usr/local/bin/nvidia-cdi-hook
        {{- end }}
        - -v={{ $values.logLevel }}
        {{- range $values.extraArgs }}
        - {{ quote . }}
        {{- end }}
        env:
        - name: NODE_NAME
          valueFrom:
            fieldRef: {fieldPath: spec.nodeName}
        # NVIDIA's runtime, where it is the default, must not put a driver into this container.
        - {name: NVIDIA_VISIBLE_DEVICES, value: void}
        {{- with $values.extraEnv }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        resources:
          {{- toYaml $values.resources | nindent 10 }}
        terminationMessagePolicy: FallbackToLogsOnError
        securityContext: {privileged: true, runAsUser: 0, readOnlyRootFilesystem: true}
        volumeMounts:
        # A driver container mounts its files after we have started.
        - {name: host, mountPath: /host, mountPropagation: HostToContainer}
        - {name: plugin, mountPath: {{ print $kubelet "/plugins/gpu.computeclass.dev" | quote }}}
        - {name: registry, mountPath: {{ print $kubelet "/plugins_registry" | quote }}}
        - {name: device-plugins, mountPath: {{ print $kubelet "/device-plugins" | quote }}, readOnly: true}
        - {name: cdi, mountPath: {{ quote $values.cdiDir }}}
        - {name: tmp, mountPath: /tmp}
        {{- with $values.extraVolumeMounts }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      volumes:
      - {name: host, hostPath: {path: /, type: Directory}}
      - {name: plugin, hostPath: {path: {{ print $kubelet "/plugins/gpu.computeclass.dev" | quote }}, type: DirectoryOrCreate}}
      # It must exist, so that a wrong kubeletDir stops the pod instead of leaving it unheard.
      - {name: registry, hostPath: {path: {{ print $kubelet "/plugins_registry" | quote }}, type: Directory}}
      # The kubelet keeps this one here, whatever its root folder is.
      - {name: device-plugins, hostPath: {path: /var/lib/kubelet/device-plugins, type: DirectoryOrCreate}}
      - {name: cdi, hostPath: {path: {{ quote $values.cdiDir }}, type: DirectoryOrCreate}}
      - {name: tmp, emptyDir: {}}
      {{- with $values.extraVolumes }}
      {{- toYaml . | nindent 6 }}
      {{- end }}
{{- end }}
