# For an external provider. Bind it to the provider's own account.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "computeclass.metadata" (list . "computeclass-provider") }}
rules:
- apiGroups: [computeclass.dev]
  resources: [noderequests]
  verbs: [get, list, watch, patch]
- apiGroups: [computeclass.dev]
  resources: [noderequests/status]
  verbs: [patch]
