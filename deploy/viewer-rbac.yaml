# What "computeclass why" needs beside a user's rights in their own namespace. Bind both
# roles to your users' group:
#
#   kubectl create clusterrolebinding computeclass-viewer --clusterrole=computeclass-viewer --group=GROUP
#   kubectl create rolebinding computeclass-viewer -n computeclass-system --role=computeclass-viewer --group=GROUP
#
# It shows no pod or pod template of other namespaces, since those hold environment values.
# Nor does it have nodes/proxy, through which a user could run commands in any pod.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: computeclass-viewer}
rules:
- apiGroups: [computeclass.dev]
  resources: [computeclasses, computepools, noderequests, physicalgpus]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [namespaces, nodes, persistentvolumes]
  verbs: [get, list]
- apiGroups: [storage.k8s.io]
  resources: [storageclasses]
  verbs: [get, list]
# Claims say which devices are taken, and by which pod.
- apiGroups: [resource.k8s.io]
  resources: [deviceclasses, devicetaintrules, resourceclaims, resourceclaimtemplates, resourceslices]
  verbs: [get, list]
---
# The heartbeats of the controller and of cluster-autoscaler.
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: computeclass-viewer, namespace: computeclass-system}
rules:
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [computeclass-controller]
  verbs: [get]
- apiGroups: [""]
  resources: [configmaps]
  resourceNames: [cluster-autoscaler-status]
  verbs: [get]
