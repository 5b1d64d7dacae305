# Three groups of machines. "external: {name: sandbox}" leaves them to the sandbox's pretend cloud.
apiVersion: computeclass.dev/v1
kind: ComputePool
metadata:
  name: h100-spot
spec:
  capacityType: Spot
  zones: [us-east-1a]
  maxNodes: 10
  hourlyPrice: "2.40"
  machine:
    type: p5.4xlarge
    allocatable: {cpu: "15", memory: 240Gi}
    accelerator: {type: nvidia-h100-80gb, count: 1}
  backend:
    external: {name: sandbox}
---
apiVersion: computeclass.dev/v1
kind: ComputePool
metadata:
  name: h100
spec:
  capacityType: OnDemand
  zones: [us-east-1a]
  maxNodes: 4
  hourlyPrice: "6.90"
  machine:
    type: p5.4xlarge
    allocatable: {cpu: "15", memory: 240Gi}
    accelerator: {type: nvidia-h100-80gb, count: 1}
  backend:
    external: {name: sandbox}
---
apiVersion: computeclass.dev/v1
kind: ComputePool
metadata:
  name: l4
spec:
  capacityType: OnDemand
  zones: [us-east-1a]
  maxNodes: 20
  hourlyPrice: "1.00"
  machine:
    type: g6.2xlarge
    allocatable: {cpu: "7", memory: 28Gi}
    accelerator: {type: nvidia-l4, count: 1}
  backend:
    external: {name: sandbox}
