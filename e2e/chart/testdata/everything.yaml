# Every option that adds to what is rendered.
image: {tag: v9.9.9, digest: "sha256:0000000000000000000000000000000000000000000000000000000000000000"}
imagePullSecrets: [{name: registry}]
controller:
  <<: &pod
    logLevel: 4
    extraEnv: [{name: HTTPS_PROXY, value: "http://proxy:3128"}]
    extraVolumes: [{name: extra, emptyDir: {}}]
    extraVolumeMounts: [{name: extra, mountPath: /extra}]
    nodeSelector: {role: system}
    tolerations: [{key: CriticalAddonsOnly, operator: Exists}]
    podAnnotations: {note: "a: {{ b }}"}
    podLabels: {team: gpus, app.kubernetes.io/component: mine}
  extraArgs: [--cooldown=1m]
  hostNetwork: true
  ports: {webhook: 10260}
  serviceAccount:
    annotations: {eks.amazonaws.com/role-arn: "arn:aws:iam::111122223333:role/computeclass"}
agent:
  <<: *pod
  extraArgs: [--check-interval=10s]
  kubeletDir: /data/my kubelet/
  driverRoot: /run/nvidia/driver
  maxUnavailable: 2
autoscaler:
  <<: *pod
  enabled: true
  extraArgs: [--scan-interval=5s]
webhook: {gkeSelector: true, excludeNamespaces: [istio-system, kube-system]}
clusterAPI: {enabled: true, kubeconfigSecret: {name: management}}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  alerts: {enabled: true}
  dashboard: {enabled: true}
viewers: {groups: ["system:authenticated"]}
