# Every card, MIG instance and share that the agent publishes. Which of those a
# claim gets is up to the pod's ComputeClass. The controller adds extendedResourceName.
apiVersion: resource.k8s.io/v1
kind: DeviceClass
metadata: {name: gpu.computeclass.dev}
spec:
  selectors:
  - cel: {expression: 'device.driver == "gpu.computeclass.dev"'}
