apiVersion: v1
kind: Namespace
metadata: {name: computeclass-system}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: computeclass-controller, namespace: computeclass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: computeclass-controller}
rules:
# What the planner reads.
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumeclaims, persistentvolumes, pods]
  verbs: [get, list, watch]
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
  resources: [computeclasses, computepools, noderequests, physicalgpus]
  verbs: [get, list, watch]
# What the controllers change.
- apiGroups: [computeclass.dev]
  resources: [computeclasses, computeclasses/status, computepools, computepools/status, noderequests/status]
  verbs: [patch]
- apiGroups: [computeclass.dev]
  resources: [noderequests]
  verbs: [create, patch, delete]
- apiGroups: [""]
  resources: [nodes]
  verbs: [patch, delete]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaimtemplates]
  verbs: [create]
- apiGroups: [events.k8s.io]
  resources: [events]
  verbs: [create, patch]
# Active migration, and pods that hold a device which their namespace may not have.
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [apps]
  resources: [replicasets, statefulsets]
  verbs: [get]
# The clusterAPI backend, if this is the management cluster.
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments]
  verbs: [get]
- apiGroups: [cluster.x-k8s.io]
  resources: [machinedeployments/scale]
  verbs: [update]
- apiGroups: [cluster.x-k8s.io]
  resources: [machines]
  verbs: [list, patch, delete]
- apiGroups: [infrastructure.cluster.x-k8s.io]
  resources: ["*"]
  verbs: [get]
# The aws backend reads which groups a cluster-autoscaler has.
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-status]
  verbs: [get]
# A dry run shows which feature gates are on. The policy in slice-policy.yaml allows no more.
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: computeclass-controller}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: computeclass-controller}
subjects:
- {kind: ServiceAccount, name: computeclass-controller, namespace: computeclass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: computeclass-leader-election, namespace: computeclass-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, create, update]
- apiGroups: [""]
  resources: [events]
  verbs: [create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: computeclass-leader-election, namespace: computeclass-system}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: computeclass-leader-election}
subjects:
- {kind: ServiceAccount, name: computeclass-controller, namespace: computeclass-system}
---
# For an external provider. Bind it to the provider's own account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: computeclass-provider}
rules:
- apiGroups: [computeclass.dev]
  resources: [noderequests]
  verbs: [get, list, watch, patch]
- apiGroups: [computeclass.dev]
  resources: [noderequests/status]
  verbs: [patch]
