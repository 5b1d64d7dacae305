apiVersion: v1
kind: ServiceAccount
metadata: {name: computeclass-agent, namespace: computeclass-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: computeclass-agent}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list, watch, create, update, delete]
- apiGroups: [computeclass.dev]
  resources: [noderequests]
  verbs: [list, watch]
- apiGroups: [computeclass.dev]
  resources: [physicalgpus]
  verbs: [get, create, update]
- apiGroups: [computeclass.dev]
  resources: [physicalgpus/status]
  verbs: [update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: computeclass-agent}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: computeclass-agent}
subjects:
- {kind: ServiceAccount, name: computeclass-agent, namespace: computeclass-system}
