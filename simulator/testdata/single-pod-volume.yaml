# Only one pod can ever use a ReadWriteOncePod volume, so one node is bought, not three.
# expect: {"nodes": {"gpu/l4/l4": 1}, "placed": 1, "unplaced": {"default/app-1": "VolumeInUse", "default/app-2": "VolumeInUse"}}
apiVersion: computeclass.dev/v1
kind: ComputePool
metadata: {name: l4}
spec:
  machine:
    allocatable: {cpu: '30', memory: 200Gi}
    accelerator: {type: nvidia-l4, count: 1}
  backend:
    external: {name: sandbox}
---
apiVersion: computeclass.dev/v1
kind: ComputeClass
metadata: {name: gpu}
spec:
  priorities:
  - name: l4
    pools: [l4]
---
apiVersion: v1
kind: PersistentVolume
metadata: {name: data}
spec:
  accessModes: [ReadWriteOncePod]
  capacity: {storage: 1Gi}
  csi: {driver: disk.example.com, volumeHandle: data}
  claimRef: {namespace: default, name: data}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: data}
spec:
  accessModes: [ReadWriteOncePod]
  storageClassName: ''
  resources:
    requests: {storage: 1Gi}
  volumeName: data
status: {phase: Bound}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app}
spec:
  replicas: 3
  selector:
    matchLabels: {app: app}
  template:
    metadata:
      labels: {app: app}
    spec:
      nodeSelector: {computeclass.dev/class: gpu}
      volumes:
      - name: data
        persistentVolumeClaim: {claimName: data}
      containers:
      - name: main
        image: busybox
        resources:
          requests: {cpu: 500m}
          limits: {nvidia.com/gpu: 1}
