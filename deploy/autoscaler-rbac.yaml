# Roles for the pod of cluster-autoscaler and its feed. A pod has one account, so bind
# computeclass-feed and computeclass-autoscaler both to that. They are two here to keep
# each program's needs apart.
apiVersion: v1
kind: ServiceAccount
metadata: {name: computeclass-feed, namespace: computeclass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: computeclass-feed}
rules:
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [list, watch]
- apiGroups: [apps]
  resources: [daemonsets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [list, watch]
- apiGroups: [computeclass.dev]
  resources: [computeclasses, computepools]
  verbs: [list, watch]
- apiGroups: [computeclass.dev]
  resources: [noderequests]
  verbs: [list, watch, create, delete]
- apiGroups: [computeclass.dev]
  resources: [noderequests/status]
  verbs: [patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: computeclass-feed}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: computeclass-feed}
subjects:
- {kind: ServiceAccount, name: computeclass-feed, namespace: computeclass-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: computeclass-autoscaler, namespace: computeclass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: computeclass-autoscaler}
rules:
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods, replicationcontrollers, services]
  verbs: [get, list, watch]
- apiGroups: [apps]
  resources: [daemonsets, replicasets, statefulsets]
  verbs: [list, watch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [list, watch]
- apiGroups: [storage.k8s.io]
  resources: [csidrivers, csinodes, csistoragecapacities, storageclasses, volumeattachments]
  verbs: [list, watch]
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, resourceclaims, resourceslices]
  verbs: [list, watch]
# It taints and drains the nodes that it removes.
- apiGroups: [""]
  resources: [nodes]
  verbs: [update]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: computeclass-autoscaler}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: computeclass-autoscaler}
subjects:
- {kind: ServiceAccount, name: computeclass-autoscaler, namespace: computeclass-system}
---
# For its status.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: computeclass-autoscaler, namespace: computeclass-system}
rules:
- apiGroups: [""]
  resources: [configmaps]
  verbs: [get, list, watch, create, update, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: computeclass-autoscaler, namespace: computeclass-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: computeclass-autoscaler}
subjects:
- {kind: ServiceAccount, name: computeclass-autoscaler, namespace: computeclass-system}
