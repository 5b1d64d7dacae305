---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: computepools.computeclass.dev
spec:
  group: computeclass.dev
  names:
    categories:
    - computeclass-all
    kind: ComputePool
    listKind: ComputePoolList
    plural: computepools
    shortNames:
    - cpool
    singular: computepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.summary.accelerator
      name: Accelerator
      type: string
    - jsonPath: .status.summary.cards
      name: Cards
      type: integer
    - jsonPath: .status.summary.capacityType
      name: Capacity
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - jsonPath: .status.summary.maxNodes
      name: Max
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.hourlyPrice
      name: Price
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          ComputePool is one scalable group of identical machines. It belongs to no class:
          the mode is applied after boot, so one pool serves whole-card, MIG and shared classes.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: spec describes the machines and where they come from.
            properties:
              adopt:
                description: |-
                  adopt lets the pool take over a group that already has machines. Those that run
                  pods are left alone until they are idle. Idle ones serve requests, or are removed.
                type: boolean
              backend:
                description: backend is where the machines come from.
                properties:
                  aws:
                    description: aws names an EC2 Auto Scaling group.
                    properties:
                      autoScalingGroup:
                        description: autoScalingGroup is the group's name.
                        maxLength: 255
                        minLength: 1
                        type: string
                      nodeGroup:
                        description: nodeGroup is an EKS managed node group.
                        properties:
                          cluster:
                            description: cluster is the EKS cluster's name.
                            maxLength: 100
                            minLength: 1
                            type: string
                          name:
                            description: name is the node group's name.
                            maxLength: 63
                            minLength: 1
                            type: string
                        required:
                        - cluster
                        - name
                        type: object
                      region:
                        description: region is the group's region. Unset is the controller's
                          AWS_REGION.
                        maxLength: 63
                        pattern: ^[a-z]+(-[a-z]+)+-[0-9]+$
                        type: string
                    type: object
                    x-kubernetes-validations:
                    - message: set exactly one of autoScalingGroup and nodeGroup
                      rule: has(self.autoScalingGroup) != has(self.nodeGroup)
                  clusterAPI:
                    description: clusterAPI names a Cluster API MachineDeployment.
                    properties:
                      machineDeployment:
                        description: machineDeployment is its name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: namespace is the MachineDeployment's namespace.
                        maxLength: 63
                        minLength: 1
                        type: string
                    required:
                    - machineDeployment
                    - namespace
                    type: object
                  external:
                    description: external leaves the NodeRequests to another program.
                    properties:
                      name:
                        description: name tells a provider which requests are its
                          own.
                        maxLength: 63
                        minLength: 1
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                    required:
                    - name
                    type: object
                  static:
                    description: static selects machines that are already in the cluster.
                    properties:
                      nodeSelector:
                        additionalProperties:
                          description: LabelValue is a string that can be the value
                            of a label.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        description: nodeSelector holds the labels that those nodes
                          have.
                        maxProperties: 64
                        minProperties: 1
                        type: object
                    required:
                    - nodeSelector
                    type: object
                type: object
                x-kubernetes-validations:
                - message: set exactly one of aws, clusterAPI, static and external
                  rule: '[has(self.aws), has(self.clusterAPI), has(self.static), has(self.external)].exists_one(x,
                    x)'
              capacityType:
                description: capacityType is how the machines are paid for. Unset
                  counts as OnDemand.
                enum:
                - Reserved
                - OnDemand
                - Spot
                type: string
              deletionPolicy:
                default: Delete
                description: |-
                  deletionPolicy is Delete, under which deleting the pool releases each machine
                  once it is idle, or Orphan, which leaves the machines running.
                enum:
                - Delete
                - Orphan
                type: string
              hourlyPrice:
                description: hourlyPrice is the price of one node, in the same currency
                  as other pools'.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be a decimal number in quotes, such as "4.10"
                  rule: self.matches('^[0-9]{1,9}([.][0-9]{1,6})?$')
              machine:
                description: |-
                  machine describes one node. A group of mixed types counts as its smallest. What
                  the backend finds out may be left out, here and in the fields above.
                properties:
                  accelerator:
                    description: accelerator describes a node's cards. Omit it for
                      CPU-only machines.
                    properties:
                      count:
                        default: 1
                        description: count is the number of cards.
                        format: int32
                        maximum: 64
                        minimum: 1
                        type: integer
                      cudaDriverVersion:
                        description: cudaDriverVersion is the CUDA version of that
                          driver, such as "13.0".
                        pattern: ^[0-9]{1,6}([.][0-9]{1,6}){0,2}$
                        type: string
                      driverVersion:
                        description: |-
                          driverVersion is the NVIDIA driver in the machine's image, such as 580.105.08.
                          It lets claims that select on it scale from zero before any node has reported it.
                        pattern: ^[0-9]{1,6}([.][0-9]{1,6}){0,2}$
                        type: string
                      model:
                        description: |-
                          model describes a card that the catalogue lacks, or corrects one that it has. The
                          type is then any name that you choose. computeclass-agent inspect prints it on a node.
                        properties:
                          architecture:
                            description: architecture is the chip's generation, such
                              as Hopper.
                            maxLength: 64
                            type: string
                          brand:
                            description: brand is the product line, such as Nvidia
                              or Tesla.
                            maxLength: 64
                            type: string
                          computeCapability:
                            description: computeCapability is the CUDA compute capability,
                              such as "9.0".
                            maxLength: 16
                            pattern: ^[0-9]+[.][0-9]+$
                            type: string
                          memoryMiB:
                            description: memoryMiB is the card's total memory.
                            format: int64
                            maximum: 1073741824
                            minimum: 0
                            type: integer
                          migProfiles:
                            description: |-
                              migProfiles are the instances that the card can make. Some drivers list them
                              only while MIG is on.
                            items:
                              description: ProfileInfo describes one MIG profile of
                                a card.
                              properties:
                                maxInstances:
                                  description: maxInstances is how many a card holds.
                                  format: int32
                                  maximum: 16
                                  minimum: 1
                                  type: integer
                                memoryMiB:
                                  description: memoryMiB is an instance's memory.
                                  format: int64
                                  maximum: 1073741824
                                  minimum: 1
                                  type: integer
                                multiprocessors:
                                  description: multiprocessors is its number of streaming
                                    multiprocessors.
                                  format: int32
                                  minimum: 0
                                  type: integer
                                name:
                                  description: name is the profile's name, such as
                                    1g.10gb.
                                  maxLength: 32
                                  pattern: ^[0-9]+g[.][0-9]+gb([+-][a-z.]*[a-z])?$
                                  type: string
                                size:
                                  description: size is how many of the card's memory
                                    slices an instance takes.
                                  format: int32
                                  maximum: 16
                                  minimum: 1
                                  type: integer
                                starts:
                                  description: starts are the memory slices at which
                                    an instance may begin.
                                  items:
                                    format: int32
                                    maximum: 14
                                    minimum: 0
                                    type: integer
                                  maxItems: 16
                                  minItems: 1
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - maxInstances
                              - memoryMiB
                              - multiprocessors
                              - name
                              - size
                              - starts
                              type: object
                            maxItems: 32
                            type: array
                            x-kubernetes-list-type: atomic
                          productName:
                            description: productName is the driver's name for it,
                              such as NVIDIA L4.
                            maxLength: 64
                            minLength: 1
                            type: string
                        required:
                        - architecture
                        - brand
                        - computeCapability
                        - memoryMiB
                        - productName
                        type: object
                      type:
                        description: type is the card's model, such as nvidia-l4 or
                          nvidia-h100-80gb.
                        maxLength: 63
                        minLength: 1
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                    required:
                    - type
                    type: object
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: |-
                      allocatable is what a node offers to pods, DaemonSets' included. Give at least
                      cpu and memory. Until a real node says otherwise, pods is 110 and ephemeral
                      storage suffices.
                    type: object
                  labels:
                    additionalProperties:
                      description: LabelValue is a string that can be the value of
                        a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    description: labels are what the nodes register with.
                    maxProperties: 64
                    type: object
                    x-kubernetes-validations:
                    - message: keys must be valid label names
                      rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                    - message: computeclass.dev/ labels are set by the controller
                      rule: self.all(k, !k.startsWith('computeclass.dev/'))
                  startupTaints:
                    description: |-
                      startupTaints are other programs' taints that go away by themselves. Pods need
                      not tolerate them.
                    items:
                      description: Taint is a node taint.
                      properties:
                        effect:
                          description: effect is NoSchedule, PreferNoSchedule or NoExecute.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: key is the taint's key.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a valid taint key
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        value:
                          description: value is the taint's value.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  taints:
                    description: |-
                      taints are what the nodes keep. Pods must tolerate them. A node with a taint
                      that the pool does not declare is never counted as ready.
                    items:
                      description: Taint is a node taint.
                      properties:
                        effect:
                          description: effect is NoSchedule, PreferNoSchedule or NoExecute.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: key is the taint's key.
                          maxLength: 317
                          type: string
                          x-kubernetes-validations:
                          - message: must be a valid taint key
                            rule: '!format.qualifiedName().validate(self).hasValue()'
                        value:
                          description: value is the taint's value.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                      required:
                      - effect
                      - key
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                  type:
                    description: |-
                      type is the cloud's name for the machine, such as p5.4xlarge. It is the nodes'
                      node.kubernetes.io/instance-type label.
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                    type: string
                type: object
              maxNodes:
                description: maxNodes caps the pool, over all classes. Unset means
                  no cap.
                format: int32
                minimum: 0
                type: integer
              paused:
                description: paused stops the pool from buying and releasing nodes.
                type: boolean
              zones:
                description: |-
                  zones are where the machines start. With several, a new node's zone cannot be
                  promised, so the pool serves only pods that could run in each of them.
                items:
                  description: LabelValue is a string that can be the value of a label.
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                  type: string
                maxItems: 64
                type: array
                x-kubernetes-list-type: set
            required:
            - backend
            type: object
          status:
            description: status is what was learnt from ordering them.
            properties:
              conditions:
                description: |-
                  conditions has Ready, which says whether the pool takes orders, or why not. It is
                  false while any of BackendReady, SoleAutoscaler and TaintsTolerated is.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              cooldown:
                description: cooldown is the latest failure. It is cleared when a
                  later order succeeds.
                properties:
                  failures:
                    description: failures counts the cooldowns in a row. Each is twice
                      as long as the last, up to a cap.
                    format: int32
                    type: integer
                  message:
                    description: message is the failure in the backend's own words.
                    type: string
                  noNode:
                    description: noNode is true if the failure was that no node came.
                      The pool's idle nodes may then still be reused.
                    type: boolean
                  reason:
                    description: reason is the kind of failure.
                    type: string
                  slowFailureTime:
                    description: |-
                      slowFailureTime is when the pool failed, if it took long to. Pods that were waiting
                      by then try the pool again only after all others, so that they reach the end of their list.
                    format: date-time
                    type: string
                  until:
                    description: until is when the pool is tried again.
                    format: date-time
                    type: string
                required:
                - failures
                - reason
                - until
                type: object
              decider:
                description: |-
                  decider is who orders and releases the pool's nodes. It is the controller's
                  --decider flag, which cluster-autoscaler's feed reads here.
                enum:
                - Builtin
                - ClusterAutoscaler
                type: string
              discovered:
                description: discovered is what the backend found out. It stands in
                  for what the spec leaves out.
                properties:
                  capacityType:
                    description: capacityType is how the machines are paid for.
                    enum:
                    - Reserved
                    - OnDemand
                    - Spot
                    type: string
                  limit:
                    description: limit says why it can have no more.
                    type: string
                  machine:
                    description: machine describes one node.
                    properties:
                      accelerator:
                        description: accelerator describes a node's cards. Omit it
                          for CPU-only machines.
                        properties:
                          count:
                            default: 1
                            description: count is the number of cards.
                            format: int32
                            maximum: 64
                            minimum: 1
                            type: integer
                          cudaDriverVersion:
                            description: cudaDriverVersion is the CUDA version of
                              that driver, such as "13.0".
                            pattern: ^[0-9]{1,6}([.][0-9]{1,6}){0,2}$
                            type: string
                          driverVersion:
                            description: |-
                              driverVersion is the NVIDIA driver in the machine's image, such as 580.105.08.
                              It lets claims that select on it scale from zero before any node has reported it.
                            pattern: ^[0-9]{1,6}([.][0-9]{1,6}){0,2}$
                            type: string
                          model:
                            description: |-
                              model describes a card that the catalogue lacks, or corrects one that it has. The
                              type is then any name that you choose. computeclass-agent inspect prints it on a node.
                            properties:
                              architecture:
                                description: architecture is the chip's generation,
                                  such as Hopper.
                                maxLength: 64
                                type: string
                              brand:
                                description: brand is the product line, such as Nvidia
                                  or Tesla.
                                maxLength: 64
                                type: string
                              computeCapability:
                                description: computeCapability is the CUDA compute
                                  capability, such as "9.0".
                                maxLength: 16
                                pattern: ^[0-9]+[.][0-9]+$
                                type: string
                              memoryMiB:
                                description: memoryMiB is the card's total memory.
                                format: int64
                                maximum: 1073741824
                                minimum: 0
                                type: integer
                              migProfiles:
                                description: |-
                                  migProfiles are the instances that the card can make. Some drivers list them
                                  only while MIG is on.
                                items:
                                  description: ProfileInfo describes one MIG profile
                                    of a card.
                                  properties:
                                    maxInstances:
                                      description: maxInstances is how many a card
                                        holds.
                                      format: int32
                                      maximum: 16
                                      minimum: 1
                                      type: integer
                                    memoryMiB:
                                      description: memoryMiB is an instance's memory.
                                      format: int64
                                      maximum: 1073741824
                                      minimum: 1
                                      type: integer
                                    multiprocessors:
                                      description: multiprocessors is its number of
                                        streaming multiprocessors.
                                      format: int32
                                      minimum: 0
                                      type: integer
                                    name:
                                      description: name is the profile's name, such
                                        as 1g.10gb.
                                      maxLength: 32
                                      pattern: ^[0-9]+g[.][0-9]+gb([+-][a-z.]*[a-z])?$
                                      type: string
                                    size:
                                      description: size is how many of the card's
                                        memory slices an instance takes.
                                      format: int32
                                      maximum: 16
                                      minimum: 1
                                      type: integer
                                    starts:
                                      description: starts are the memory slices at
                                        which an instance may begin.
                                      items:
                                        format: int32
                                        maximum: 14
                                        minimum: 0
                                        type: integer
                                      maxItems: 16
                                      minItems: 1
                                      type: array
                                      x-kubernetes-list-type: atomic
                                  required:
                                  - maxInstances
                                  - memoryMiB
                                  - multiprocessors
                                  - name
                                  - size
                                  - starts
                                  type: object
                                maxItems: 32
                                type: array
                                x-kubernetes-list-type: atomic
                              productName:
                                description: productName is the driver's name for
                                  it, such as NVIDIA L4.
                                maxLength: 64
                                minLength: 1
                                type: string
                            required:
                            - architecture
                            - brand
                            - computeCapability
                            - memoryMiB
                            - productName
                            type: object
                          type:
                            description: type is the card's model, such as nvidia-l4
                              or nvidia-h100-80gb.
                            maxLength: 63
                            minLength: 1
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                            type: string
                        required:
                        - type
                        type: object
                      allocatable:
                        additionalProperties:
                          anyOf:
                          - type: integer
                          - type: string
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        description: |-
                          allocatable is what a node offers to pods, DaemonSets' included. Give at least
                          cpu and memory. Until a real node says otherwise, pods is 110 and ephemeral
                          storage suffices.
                        type: object
                      labels:
                        additionalProperties:
                          description: LabelValue is a string that can be the value
                            of a label.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                        description: labels are what the nodes register with.
                        maxProperties: 64
                        type: object
                        x-kubernetes-validations:
                        - message: keys must be valid label names
                          rule: self.all(k, !format.qualifiedName().validate(k).hasValue())
                        - message: computeclass.dev/ labels are set by the controller
                          rule: self.all(k, !k.startsWith('computeclass.dev/'))
                      startupTaints:
                        description: |-
                          startupTaints are other programs' taints that go away by themselves. Pods need
                          not tolerate them.
                        items:
                          description: Taint is a node taint.
                          properties:
                            effect:
                              description: effect is NoSchedule, PreferNoSchedule
                                or NoExecute.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: key is the taint's key.
                              maxLength: 317
                              type: string
                              x-kubernetes-validations:
                              - message: must be a valid taint key
                                rule: '!format.qualifiedName().validate(self).hasValue()'
                            value:
                              description: value is the taint's value.
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      taints:
                        description: |-
                          taints are what the nodes keep. Pods must tolerate them. A node with a taint
                          that the pool does not declare is never counted as ready.
                        items:
                          description: Taint is a node taint.
                          properties:
                            effect:
                              description: effect is NoSchedule, PreferNoSchedule
                                or NoExecute.
                              enum:
                              - NoSchedule
                              - PreferNoSchedule
                              - NoExecute
                              type: string
                            key:
                              description: key is the taint's key.
                              maxLength: 317
                              type: string
                              x-kubernetes-validations:
                              - message: must be a valid taint key
                                rule: '!format.qualifiedName().validate(self).hasValue()'
                            value:
                              description: value is the taint's value.
                              maxLength: 63
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                          required:
                          - effect
                          - key
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      type:
                        description: |-
                          type is the cloud's name for the machine, such as p5.4xlarge. It is the nodes'
                          node.kubernetes.io/instance-type label.
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                    type: object
                  maxNodes:
                    description: maxNodes is the most that the group can have. The
                      spec can only lower it.
                    format: int32
                    type: integer
                  zones:
                    description: zones are where the machines start.
                    items:
                      description: LabelValue is a string that can be the value of
                        a label.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    maxItems: 64
                    type: array
                    x-kubernetes-list-type: set
                type: object
              groups:
                description: |-
                  groups are those that the pool owns: the one in the spec, and earlier ones until
                  they are empty.
                items:
                  description: OwnedGroup records that a pool owns a group. It is
                    written before the group is changed.
                  properties:
                    backend:
                      description: backend names the group.
                      properties:
                        aws:
                          description: aws names an EC2 Auto Scaling group.
                          properties:
                            autoScalingGroup:
                              description: autoScalingGroup is the group's name.
                              maxLength: 255
                              minLength: 1
                              type: string
                            nodeGroup:
                              description: nodeGroup is an EKS managed node group.
                              properties:
                                cluster:
                                  description: cluster is the EKS cluster's name.
                                  maxLength: 100
                                  minLength: 1
                                  type: string
                                name:
                                  description: name is the node group's name.
                                  maxLength: 63
                                  minLength: 1
                                  type: string
                              required:
                              - cluster
                              - name
                              type: object
                            region:
                              description: region is the group's region. Unset is
                                the controller's AWS_REGION.
                              maxLength: 63
                              pattern: ^[a-z]+(-[a-z]+)+-[0-9]+$
                              type: string
                          type: object
                          x-kubernetes-validations:
                          - message: set exactly one of autoScalingGroup and nodeGroup
                            rule: has(self.autoScalingGroup) != has(self.nodeGroup)
                        clusterAPI:
                          description: clusterAPI names a Cluster API MachineDeployment.
                          properties:
                            machineDeployment:
                              description: machineDeployment is its name.
                              maxLength: 253
                              minLength: 1
                              type: string
                            namespace:
                              description: namespace is the MachineDeployment's namespace.
                              maxLength: 63
                              minLength: 1
                              type: string
                          required:
                          - machineDeployment
                          - namespace
                          type: object
                        external:
                          description: external leaves the NodeRequests to another
                            program.
                          properties:
                            name:
                              description: name tells a provider which requests are
                                its own.
                              maxLength: 63
                              minLength: 1
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                              type: string
                          required:
                          - name
                          type: object
                        static:
                          description: static selects machines that are already in
                            the cluster.
                          properties:
                            nodeSelector:
                              additionalProperties:
                                description: LabelValue is a string that can be the
                                  value of a label.
                                maxLength: 63
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                                type: string
                              description: nodeSelector holds the labels that those
                                nodes have.
                              maxProperties: 64
                              minProperties: 1
                              type: object
                          required:
                          - nodeSelector
                          type: object
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of aws, clusterAPI, static and external
                        rule: '[has(self.aws), has(self.clusterAPI), has(self.static),
                          has(self.external)].exists_one(x, x)'
                    error:
                      description: error is why the group could not be read or resized,
                        while that lasts.
                      type: string
                    id:
                      description: id is the cloud's identifier for it, however a
                        pool names it.
                      type: string
                    observedSize:
                      description: |-
                        observedSize is the size that it saw just before. A size outside these two is
                        someone else's doing.
                      format: int32
                      type: integer
                    replacing:
                      description: replacing is true while the cloud swaps the machines,
                        and may change the size for that.
                      type: boolean
                    resizedByOthers:
                      description: resizedByOthers is when that last happened.
                      format: date-time
                      type: string
                    size:
                      description: size is the size that the controller last asked
                        for.
                      format: int32
                      type: integer
                    surplus:
                      description: surplus names some of the machines that no request
                        has.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - backend
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              nodes:
                description: nodes counts the pool's nodes, including those starting
                  or being released.
                format: int32
                type: integer
              observed:
                description: |-
                  observed is what the pool's real nodes reported. It corrects the next
                  prediction, and outlives the nodes.
                properties:
                  allocatable:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: allocatable is the smallest amount of each resource.
                    type: object
                  card:
                    description: card is the card with the least memory.
                    properties:
                      accelerator:
                        description: accelerator is the model's name in pools and
                          classes, such as nvidia-l4.
                        type: string
                      architecture:
                        description: architecture is the chip's generation, such as
                          Hopper.
                        maxLength: 64
                        type: string
                      brand:
                        description: brand is the product line, such as Nvidia or
                          Tesla.
                        maxLength: 64
                        type: string
                      computeCapability:
                        description: computeCapability is the CUDA compute capability,
                          such as "9.0".
                        maxLength: 16
                        pattern: ^[0-9]+[.][0-9]+$
                        type: string
                      cudaDriverVersion:
                        description: cudaDriverVersion is the newest CUDA version
                          that the driver supports.
                        type: string
                      driverVersion:
                        description: driverVersion is the NVIDIA driver's version.
                        type: string
                      memoryMiB:
                        description: memoryMiB is the card's total memory.
                        format: int64
                        maximum: 1073741824
                        minimum: 0
                        type: integer
                      migProfiles:
                        description: |-
                          migProfiles are the instances that the card can make. Some drivers list them
                          only while MIG is on.
                        items:
                          description: ProfileInfo describes one MIG profile of a
                            card.
                          properties:
                            maxInstances:
                              description: maxInstances is how many a card holds.
                              format: int32
                              maximum: 16
                              minimum: 1
                              type: integer
                            memoryMiB:
                              description: memoryMiB is an instance's memory.
                              format: int64
                              maximum: 1073741824
                              minimum: 1
                              type: integer
                            multiprocessors:
                              description: multiprocessors is its number of streaming
                                multiprocessors.
                              format: int32
                              minimum: 0
                              type: integer
                            name:
                              description: name is the profile's name, such as 1g.10gb.
                              maxLength: 32
                              pattern: ^[0-9]+g[.][0-9]+gb([+-][a-z.]*[a-z])?$
                              type: string
                            size:
                              description: size is how many of the card's memory slices
                                an instance takes.
                              format: int32
                              maximum: 16
                              minimum: 1
                              type: integer
                            starts:
                              description: starts are the memory slices at which an
                                instance may begin.
                              items:
                                format: int32
                                maximum: 14
                                minimum: 0
                                type: integer
                              maxItems: 16
                              minItems: 1
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - maxInstances
                          - memoryMiB
                          - multiprocessors
                          - name
                          - size
                          - starts
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-type: atomic
                      productName:
                        description: productName is the driver's name for it, such
                          as NVIDIA L4.
                        maxLength: 64
                        minLength: 1
                        type: string
                    required:
                    - accelerator
                    - architecture
                    - brand
                    - computeCapability
                    - memoryMiB
                    - productName
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    description: labels are the nodes' operating system, architecture
                      and region.
                    type: object
                  machineHash:
                    description: |-
                      machineHash identifies the spec.machine that these nodes were ordered under.
                      The observation is ignored once that changes.
                    type: string
                required:
                - machineHash
                type: object
              summary:
                description: summary is the spec, completed by what was discovered,
                  for kubectl to print.
                properties:
                  accelerator:
                    description: accelerator is the type of the cards.
                    maxLength: 63
                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                    type: string
                  capacityType:
                    description: capacityType is how the machines are paid for.
                    enum:
                    - Reserved
                    - OnDemand
                    - Spot
                    type: string
                  cards:
                    description: cards is how many a node has.
                    format: int32
                    type: integer
                  maxNodes:
                    description: maxNodes is the cap in force.
                    format: int32
                    type: integer
                type: object
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: metadata.name is used as a label value, so it must have at most
            63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
