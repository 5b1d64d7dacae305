# The claim is just "one device": the class decides what that is.
apiVersion: resource.k8s.io/v1
kind: ResourceClaimTemplate
metadata:
  name: one-gpu
spec:
  spec:
    devices:
      requests:
      - name: gpu
        exactly: {deviceClassName: gpu.computeclass.dev}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: embedder
spec:
  replicas: 10
  selector:
    matchLabels: {app: embedder}
  template:
    metadata:
      labels: {app: embedder}
    spec:
      nodeSelector:
        computeclass.dev/class: inference
      resourceClaims:
      - {name: gpu, resourceClaimTemplateName: one-gpu}
      containers:
      - name: server
        image: busybox:1.37
        command: [sleep, "86400"]
        resources:
          requests: {cpu: "1", memory: 8Gi}
          claims:
          - name: gpu
