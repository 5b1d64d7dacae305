{{- if .Values.agent.enabled }}
# A role cannot say "only its own node", so this policy does. The API server takes the node's
# name from the pod to which the agent's token is bound. It comes before the role that it narrows.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "computeclass.metadata" (list . "computeclass-agent") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: ["*"], operations: [UPDATE], resources: [nodes]}
    - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [resourceslices]}
    - {apiGroups: [computeclass.dev], apiVersions: ["*"], operations: [CREATE, UPDATE, DELETE], resources: [physicalgpus, physicalgpus/status]}
  matchConditions:
  - name: agent
    expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:computeclass-agent'
  variables:
  - name: node
    expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  - name: objects
    expression: "[dyn(object), dyn(oldObject)].filter(o, o != null)"
  - name: monitors
    expression: "['client', 'dcgm', 'dcgm-exporter', 'gpu-feature-discovery', 'nvsm'].map(name, 'nvidia.com/gpu.deploy.' + name)"
  validations:
  - reason: Forbidden
    message: the agent's token is not bound to a node
    expression: variables.node != ''
  # A pool is known by its name alone, so a slice here could spoil another node's.
  - reason: Forbidden
    message: the agent may write only its own node's ResourceSlices
    expression: >-
      request.resource.resource != 'resourceslices' || variables.objects.all(o,
        o.spec.?nodeName.orValue('') == variables.node && o.spec.pool.name == variables.node && o.spec.driver == 'gpu.computeclass.dev')
  - reason: Forbidden
    message: the agent may write only its own node's PhysicalGPUs
    expression: >-
      request.resource.resource != 'physicalgpus' || variables.objects.all(o,
        o.spec.nodeName == variables.node && o.metadata.name == variables.node + '-gpu-' + string(o.spec.index))
  - reason: Forbidden
    message: the agent may name no owner but its own node
    expression: >-
      request.resource.resource == 'nodes' || object == null ||
      object.metadata.?ownerReferences.orValue([]).all(owner, owner.kind == 'Node' && owner.name == variables.node)
  - reason: Forbidden
    message: the agent may only pause and resume the GPU monitors of its own node
    expression: >-
      request.resource.resource != 'nodes' || object.metadata.name == variables.node &&
      dyn(object).spec == dyn(oldObject).spec &&
      object.metadata.?annotations == oldObject.metadata.?annotations &&
      object.metadata.?finalizers == oldObject.metadata.?finalizers &&
      object.metadata.?ownerReferences == oldObject.metadata.?ownerReferences &&
      variables.objects.all(o, o.metadata.?labels.orValue({}).all(key,
        object.metadata.?labels[?key] == oldObject.metadata.?labels[?key] ||
        key in variables.monitors && variables.objects.all(p, p.metadata.?labels[?key].orValue('') in ['true', 'paused-for-computeclass'])))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "computeclass.metadata" (list . "computeclass-agent") }}
spec: {policyName: computeclass-agent, validationActions: [Deny]}
---
apiVersion: v1
kind: ServiceAccount
{{ include "computeclass.namespacedMetadata" (list . "computeclass-agent") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "computeclass.metadata" (list . "computeclass-agent") }}
rules:
- apiGroups: [""]
  resources: [nodes]
  verbs: [get, list, watch, patch]
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
# Under MPS, whether a claim's pod mounts a /dev/shm.
- apiGroups: [""]
  resources: [pods]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceclaims]
  verbs: [get]
- apiGroups: [resource.k8s.io]
  resources: [resourceslices]
  verbs: [list, watch, create, update, delete]
- apiGroups: [computeclass.dev]
  resources: [computeclasses]
  verbs: [get]
- apiGroups: [computeclass.dev]
  resources: [noderequests]
  verbs: [list, watch]
- apiGroups: [computeclass.dev]
  resources: [physicalgpus]
  verbs: [list, watch, create, update, delete]
- apiGroups: [computeclass.dev]
  resources: [physicalgpus/status]
  verbs: [update]
---
{{ include "computeclass.binding" (list . "ClusterRole" "computeclass-agent" "computeclass-agent") }}
{{- end }}
