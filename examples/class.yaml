# A seventh of an H100 if it can be had, spot first, and otherwise half of an L4.
apiVersion: computeclass.dev/v1
kind: ComputeClass
metadata:
  name: inference
spec:
  priorities:
  - name: h100-mig-spot
    accelerator: {type: nvidia-h100-80gb}
    capacityType: Spot
    mig: {profile: 1g.10gb}
  - name: h100-mig
    accelerator: {type: nvidia-h100-80gb}
    capacityType: OnDemand
    mig: {profile: 1g.10gb}
  - name: l4-shared
    accelerator: {type: nvidia-l4}
    sharing: {strategy: TimeSlicing, maxClients: 2}
  limits: {hourlyPrice: "40"}
  # Both delays are short, for the demo. They default to 5m and 10m.
  activeMigration: {enabled: true, after: 10s}
  scaleDown: {after: 5s}
