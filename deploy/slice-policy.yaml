# The controller finds out which feature gates are on by creating a ResourceSlice in a dry
# run. A role cannot tell that from the real thing.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: computeclass-controller}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - {apiGroups: [resource.k8s.io], apiVersions: ["*"], operations: [CREATE], resources: [resourceslices]}
  matchConditions:
  - name: controller
    expression: request.userInfo.username == 'system:serviceaccount:computeclass-system:computeclass-controller'
  validations:
  - reason: Forbidden
    message: the controller may create a ResourceSlice only in a dry run
    expression: request.?dryRun.orValue(false)
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: computeclass-controller}
spec: {policyName: computeclass-controller, validationActions: [Deny]}
