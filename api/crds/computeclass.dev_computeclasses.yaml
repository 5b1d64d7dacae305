---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: computeclasses.computeclass.dev
spec:
  group: computeclass.dev
  names:
    categories:
    - computeclass-all
    kind: ComputeClass
    listKind: ComputeClassList
    plural: computeclasses
    shortNames:
    - cclass
    singular: computeclass
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].status
      name: Valid
      type: string
    - description: The best priority that can be bought now
      jsonPath: .status.nextPriority
      name: Next
      type: string
    - jsonPath: .status.nodes
      name: Nodes
      type: integer
    - description: What its nodes cost an hour
      jsonPath: .status.hourlyPrice
      name: Price
      type: string
    - description: When the next cooldown ends
      jsonPath: .status.retryAt
      name: Retry
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.summary
      name: Priorities
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Valid")].message
      name: Problem
      priority: 1
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: |-
          ComputeClass lists the hardware that a team would like, best first. Pods name
          it with the nodeSelector computeclass.dev/class.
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
            description: spec is what the team wants.
            properties:
              activeMigration:
                description: |-
                  activeMigration moves pods when a better priority can be had, and off nodes that an
                  edit of the class has left out of date. The new node is ready before any pod is evicted.
                properties:
                  after:
                    default: 5m
                    description: after is how long a node must have served before
                      its pods are moved.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s')
                  enabled:
                    description: enabled turns migration on.
                    type: boolean
                  maxConcurrent:
                    default: 1
                    description: maxConcurrent is how many nodes may move at once.
                    format: int32
                    minimum: 1
                    type: integer
                type: object
              allowCrossNamespaceSharing:
                description: |-
                  allowCrossNamespaceSharing lets namespaces share time-sliced and MPS cards,
                  where they can starve and crash one another.
                type: boolean
              disruption:
                description: disruption bounds how many nodes lose pods at once, and
                  when.
                properties:
                  budgets:
                    description: |-
                      budgets cap how many nodes lose pods at once. All that are in force hold. Consolidation, Drift, Expiry
                      and Repair share a budget of 10% for as long as none in force covers them.
                    items:
                      description: DisruptionBudget caps the nodes that are being
                        disrupted for some reasons.
                      properties:
                        nodes:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            nodes is a number, or a percentage of the class's nodes, which is rounded up. Zero
                            also stops the disruptions that have begun.
                          maxLength: 9
                          x-kubernetes-int-or-string: true
                          x-kubernetes-validations:
                          - message: must be a number, or a percentage such as 10%
                            rule: 'type(self) == int ? self >= 0 : self.matches(''^((100|[0-9]{1,2})%|[0-9]{1,9})$'')'
                        reasons:
                          description: reasons are those that it covers. Unset means
                            all.
                          items:
                            description: DisruptionReason is why pods are evicted
                              from a node.
                            enum:
                            - Consolidation
                            - Migration
                            - Drift
                            - Expiry
                            - Repair
                            - Preemption
                            type: string
                          maxItems: 6
                          type: array
                          x-kubernetes-list-type: set
                        windows:
                          description: windows are when it is in force. Unset means
                            always.
                          items:
                            description: Window is a time that recurs each week.
                            properties:
                              days:
                                description: days are those on which it starts. Unset
                                  means every day.
                                items:
                                  description: Weekday is a day of the week.
                                  enum:
                                  - Mon
                                  - Tue
                                  - Wed
                                  - Thu
                                  - Fri
                                  - Sat
                                  - Sun
                                  type: string
                                maxItems: 7
                                type: array
                                x-kubernetes-list-type: set
                              end:
                                description: 'end is when it closes: on the next day,
                                  unless it is after start. Unset is midnight.'
                                pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                                type: string
                              start:
                                description: start is when it opens. Unset is midnight.
                                pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                                type: string
                              timeZone:
                                description: timeZone is a name such as Europe/Berlin.
                                  Unset is UTC.
                                maxLength: 64
                                type: string
                            type: object
                          maxItems: 16
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - nodes
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              driver:
                default: Builtin
                description: |-
                  driver says who publishes the devices: Builtin, the computeclass node agent;
                  NVIDIA, NVIDIA's DRA driver; DevicePlugin, NVIDIA's device plugin; or External,
                  whichever drivers publish the pools' resourceSlices and extended resources.
                enum:
                - Builtin
                - NVIDIA
                - DevicePlugin
                - External
                type: string
              expireAfter:
                description: expireAfter is the age at which a node is replaced, once
                  its pods can move. Unset means never.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a positive duration such as 720h
                  rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                    > duration('0s')
              limits:
                description: |-
                  limits caps what the class's nodes add up to, counting those that are starting
                  or being released.
                properties:
                  accelerators:
                    description: accelerators caps the number of physical cards.
                    format: int32
                    minimum: 0
                    type: integer
                  cpu:
                    anyOf:
                    - type: integer
                    - type: string
                    description: cpu caps the nodes' allocatable CPU.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  hourlyPrice:
                    description: hourlyPrice caps the nodes' total price. It bars
                      pools that have no price.
                    maxLength: 16
                    type: string
                    x-kubernetes-validations:
                    - message: must be a decimal number in quotes, such as "4.10"
                      rule: self.matches('^[0-9]{1,9}([.][0-9]{1,6})?$')
                  memory:
                    anyOf:
                    - type: integer
                    - type: string
                    description: memory caps the nodes' allocatable memory.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  nodes:
                    description: nodes caps the number of nodes.
                    format: int32
                    minimum: 0
                    type: integer
                type: object
              minNodes:
                description: |-
                  minNodes is how many nodes the class keeps even with no pods. They come from
                  the best priority that can be had and whose nodes serve every namespace.
                format: int32
                maximum: 10000
                minimum: 0
                type: integer
              modeScope:
                description: |-
                  modeScope is Card, where each idle card can take any of the class's modes and serve any
                  namespace, or Node, where a node has one mode and, if shared, one tenant. Unset is
                  Card wherever the driver and the feature gates allow; the condition PerCard says.
                enum:
                - Card
                - Node
                type: string
              namespaceLimits:
                description: |-
                  namespaceLimits caps each namespace by the first entry that selects it. A pod waits
                  until that has room for it on the dearest node that it could get.
                items:
                  description: |-
                    NamespaceLimit caps what the pods of a namespace hold of a class. Each namespace
                    that it selects has that much to itself. Unset means no cap.
                  properties:
                    accelerators:
                      description: accelerators caps the cards. An instance or a share
                        counts as its part of one.
                      format: int32
                      minimum: 0
                      type: integer
                    hourlyPrice:
                      description: |-
                        hourlyPrice caps the namespace's part of the nodes' prices. It holds back the
                        pods that could get a node without a price.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: must be a decimal number in quotes, such as "4.10"
                        rule: self.matches('^[0-9]{1,9}([.][0-9]{1,6})?$')
                    namespaceSelector:
                      description: namespaceSelector says which namespaces it is for.
                        Unset means all.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              namespaceSelector:
                description: namespaceSelector says whose pods may get a device or
                  cause a purchase. Unset means everyone's.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              paused:
                description: paused stops the class from buying and releasing nodes.
                type: boolean
              priorities:
                description: |-
                  priorities are the alternatives, best first. Each is a tier of its own unless
                  all have a score. Within a tier the lowest price per placed pod wins, unpriced
                  pools last, and then the pool's name.
                items:
                  description: |-
                    Priority is one alternative of a class: filters that pick pools, and the mode
                    for their cards. A filter that is unset matches every pool.
                  properties:
                    accelerator:
                      description: accelerator picks pools by their cards.
                      properties:
                        count:
                          description: count is the exact number of cards in a node.
                          format: int32
                          minimum: 1
                          type: integer
                        minMemory:
                          anyOf:
                          - type: integer
                          - type: string
                          description: |-
                            minMemory is the least memory of a whole card, as the driver reports it. That
                            is often less than the name says: an H100 80GB has 81559Mi, under 80Gi.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                        type:
                          description: |-
                            type is the card's model, such as nvidia-l4 or nvidia-h100-80gb. The type none
                            picks the pools that have no accelerator.
                          maxLength: 63
                          pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: the type none takes no count or minMemory
                        rule: '!has(self.type) || self.type != ''none'' || !has(self.count)
                          && !has(self.minMemory)'
                    capacityType:
                      description: capacityType picks pools by how they are paid for.
                      enum:
                      - Reserved
                      - OnDemand
                      - Spot
                      type: string
                    machineFamily:
                      description: |-
                        machineFamily picks pools whose machine type is this followed by "." or "-":
                        p5 for p5.4xlarge, g2 for g2-standard-8. On Azure it is the size without its cores: NCads_A100_v4.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    machineType:
                      description: machineType picks pools of exactly this machine
                        type.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    mig:
                      description: mig partitions each card into instances with their
                        own memory and compute.
                      properties:
                        dynamic:
                          description: |-
                            dynamic offers every placement of these profiles, and makes an instance only
                            when a claim gets it. It needs the DRAPartitionableDevices feature gate.
                          items:
                            description: MIGProfile names a MIG profile as nvidia-smi
                              prints it, such as 1g.10gb or 1g.10gb+me.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a MIG profile such as 1g.10gb or 1g.10gb+me
                              rule: self.matches('^[0-9]+g[.][0-9]+gb([+-][a-z.]+)?$')
                          maxItems: 16
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: set
                        layout:
                          description: |-
                            layout makes exactly these instances on each card. Repeat a profile to get
                            several of it.
                          items:
                            description: MIGProfile names a MIG profile as nvidia-smi
                              prints it, such as 1g.10gb or 1g.10gb+me.
                            maxLength: 32
                            type: string
                            x-kubernetes-validations:
                            - message: must be a MIG profile such as 1g.10gb or 1g.10gb+me
                              rule: self.matches('^[0-9]+g[.][0-9]+gb([+-][a-z.]+)?$')
                          maxItems: 8
                          minItems: 1
                          type: array
                          x-kubernetes-list-type: atomic
                        profile:
                          description: profile fills each card with as many instances
                            of this profile as it holds.
                          maxLength: 32
                          type: string
                          x-kubernetes-validations:
                          - message: must be a MIG profile such as 1g.10gb or 1g.10gb+me
                            rule: self.matches('^[0-9]+g[.][0-9]+gb([+-][a-z.]+)?$')
                      type: object
                      x-kubernetes-validations:
                      - message: set exactly one of profile, layout and dynamic
                        rule: '[has(self.profile), has(self.layout), has(self.dynamic)].exists_one(x,
                          x)'
                    minCPU:
                      anyOf:
                      - type: integer
                      - type: string
                      description: minCPU picks pools whose nodes have at least this
                        much allocatable CPU.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    minMemory:
                      anyOf:
                      - type: integer
                      - type: string
                      description: minMemory picks pools whose nodes have at least
                        this much allocatable memory.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    minNodes:
                      description: |-
                        minNodes is how many nodes of this priority are kept even with no pods. They
                        count toward the class's minNodes.
                      format: int32
                      maximum: 10000
                      minimum: 0
                      type: integer
                    name:
                      description: name identifies the priority in status, and is
                        its nodes' computeclass.dev/priority label.
                      maxLength: 63
                      minLength: 1
                      pattern: ^[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: 'this name is reserved for whenUnsatisfiable: ScaleUpAnyway'
                        rule: self != 'scale-up-anyway'
                    poolSelector:
                      description: poolSelector picks pools by their own labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    pools:
                      description: pools picks pools by name.
                      items:
                        description: LabelValue is a string that can be the value
                          of a label.
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      maxItems: 128
                      type: array
                      x-kubernetes-list-type: set
                    provisioningTimeout:
                      default: 15m
                      description: |-
                        provisioningTimeout is how long a node may take from the order until its
                        devices are published. After that it is released and its pool cools down.
                      maxLength: 32
                      type: string
                      x-kubernetes-validations:
                      - message: must be a positive duration such as 90s or 15m
                        rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') &&
                          duration(self) > duration('0s')
                    score:
                      description: 'score overrides the list''s order: higher goes
                        first, and equal scores form one tier.'
                      format: int32
                      type: integer
                    sharing:
                      description: |-
                        sharing lets several claims use one card, or one static MIG instance. It
                        isolates nothing, so a shared card serves one namespace unless the
                        class sets allowCrossNamespaceSharing.
                      properties:
                        interval:
                          description: |-
                            interval is the length of a time slice on whole cards: Default, Short, Medium or
                            Long. Longer slices give more throughput, and shorter ones less delay.
                          enum:
                          - Default
                          - Short
                          - Medium
                          - Long
                          type: string
                        maxClients:
                          description: |-
                            maxClients publishes this many equal devices for each card or instance. Under
                            MPS each gets an equal part of the memory and threads. If unset, each card or
                            instance is one device whose memory claims consume, all of it unless they ask
                            for less; that needs the DRAConsumableCapacity feature gate.
                          format: int32
                          maximum: 128
                          minimum: 1
                          type: integer
                        strategy:
                          description: |-
                            strategy is TimeSlicing, where clients take turns and nothing limits their
                            memory, or MPS, where they run side by side within memory limits.
                          enum:
                          - TimeSlicing
                          - MPS
                          type: string
                      required:
                      - strategy
                      type: object
                      x-kubernetes-validations:
                      - message: MPS serves at most 48 clients
                        rule: self.strategy != 'MPS' || !has(self.maxClients) || self.maxClients
                          <= 48
                      - message: interval is for the strategy TimeSlicing
                        rule: self.strategy == 'TimeSlicing' || !has(self.interval)
                    zones:
                      description: zones picks pools whose zones are all among these,
                        so that a node is sure to be in one.
                      items:
                        description: LabelValue is a string that can be the value
                          of a label.
                        maxLength: 63
                        pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                        type: string
                      maxItems: 64
                      type: array
                      x-kubernetes-list-type: set
                  required:
                  - name
                  type: object
                  x-kubernetes-validations:
                  - message: sharing cannot be combined with mig.dynamic; use mig.profile
                      or mig.layout
                    rule: '!(has(self.sharing) && has(self.mig) && has(self.mig.dynamic))'
                  - message: sharing.interval cannot be set on MIG instances
                    rule: '!(has(self.mig) && has(self.sharing) && has(self.sharing.interval))'
                maxItems: 64
                minItems: 1
                type: array
                x-kubernetes-list-type: atomic
                x-kubernetes-validations:
                - message: duplicate priority name
                  messageExpression: '''duplicate priority name %s''.format([self.filter(p,
                    !self.exists_one(q, q.name == p.name))[0].name])'
                  rule: self.all(p, self.exists_one(q, q.name == p.name))
                - message: set score on every priority or on none
                  rule: self.all(p, has(p.score)) || self.all(p, !has(p.score))
              scaleDown:
                default: {}
                description: scaleDown says when nodes are released.
                properties:
                  after:
                    default: 10m
                    description: |-
                      after is how long a node runs nothing but DaemonSet and static pods before it is released. It
                      is also how long one stays underused, or has a failed card, before its pods are moved.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration such as 90s or 10m
                      rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self)
                        >= duration('0s')
                  utilizationThreshold:
                    description: |-
                      utilizationThreshold is the percentage of its cards, or without any of its CPU and memory,
                      up to which a node's pods are moved to other nodes' free room or to a cheaper node. Setting
                      it also lets pods be moved to free whole cards. If it is unset, no pod is moved for cost.
                    format: int32
                    maximum: 100
                    minimum: 0
                    type: integer
                type: object
              spare:
                description: |-
                  spare is room that is kept ready for pods that have yet to come. It counts
                  against the limits, and gives way to real pods.
                items:
                  description: Spare is room that is kept ready for more pods of one
                    shape.
                  properties:
                    name:
                      description: name identifies it in status.
                      maxLength: 63
                      minLength: 1
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    namespace:
                      description: namespace is that of the pods. Without one, no
                        room is kept on nodes that serve one namespace.
                      maxLength: 63
                      minLength: 1
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    pods:
                      description: pods is how many more such pods there is room for.
                      format: int32
                      maximum: 1000
                      minimum: 0
                      type: integer
                    resourceClaimTemplateName:
                      description: resourceClaimTemplateName gives each pod a claim
                        from that template of the namespace.
                      maxLength: 253
                      minLength: 1
                      type: string
                    resources:
                      additionalProperties:
                        anyOf:
                        - type: integer
                        - type: string
                        pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                        x-kubernetes-int-or-string: true
                      description: resources are what one pod asks for, such as nvidia.com/gpu,
                        nvidia.com/mig-1g.10gb, cpu and memory.
                      maxProperties: 16
                      type: object
                    windows:
                      description: windows are when the room is kept. Unset means
                        always. Open one early enough for nodes to start.
                      items:
                        description: Window is a time that recurs each week.
                        properties:
                          days:
                            description: days are those on which it starts. Unset
                              means every day.
                            items:
                              description: Weekday is a day of the week.
                              enum:
                              - Mon
                              - Tue
                              - Wed
                              - Thu
                              - Fri
                              - Sat
                              - Sun
                              type: string
                            maxItems: 7
                            type: array
                            x-kubernetes-list-type: set
                          end:
                            description: 'end is when it closes: on the next day,
                              unless it is after start. Unset is midnight.'
                            pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                            type: string
                          start:
                            description: start is when it opens. Unset is midnight.
                            pattern: ^([01][0-9]|2[0-3]):[0-5][0-9]$
                            type: string
                          timeZone:
                            description: timeZone is a name such as Europe/Berlin.
                              Unset is UTC.
                            maxLength: 64
                            type: string
                        type: object
                      maxItems: 16
                      type: array
                      x-kubernetes-list-type: atomic
                  required:
                  - name
                  - pods
                  type: object
                  x-kubernetes-validations:
                  - message: give resources or resourceClaimTemplateName
                    rule: has(self.resources) && size(self.resources) > 0 || has(self.resourceClaimTemplateName)
                  - message: resourceClaimTemplateName needs a namespace
                    rule: '!has(self.resourceClaimTemplateName) || has(self.__namespace__)'
                maxItems: 16
                type: array
                x-kubernetes-list-map-keys:
                - name
                x-kubernetes-list-type: map
              whenUnsatisfiable:
                default: DoNotScaleUp
                description: |-
                  whenUnsatisfiable is DoNotScaleUp, which leaves a pod pending when no priority
                  can serve it, or ScaleUpAnyway, which ends on whole cards from any pool.
                enum:
                - DoNotScaleUp
                - ScaleUpAnyway
                type: string
            required:
            - priorities
            type: object
          status:
            description: status is what can be had.
            properties:
              conditions:
                description: |-
                  conditions are Ready (a node could be bought now), Valid (every part of the spec
                  can be honoured), FeatureGatesReady (the cluster has what every mode needs),
                  PerCard (each card can have its own mode and tenant) and, with activeMigration, Migrating.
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
              disabledFeatureGates:
                description: |-
                  disabledFeatureGates are the gates that the class's modes need, and that are off in
                  the API server. Those priorities are passed over.
                items:
                  description: FeatureGate is one of Kubernetes' feature gates.
                  type: string
                type: array
                x-kubernetes-list-type: set
              hourlyPrice:
                description: hourlyPrice is the sum over those nodes that have a price.
                maxLength: 16
                type: string
                x-kubernetes-validations:
                - message: must be a decimal number in quotes, such as "4.10"
                  rule: self.matches('^[0-9]{1,9}([.][0-9]{1,6})?$')
              misses:
                description: |-
                  misses are the offerings whose nodes did not serve the pods that they were bought for.
                  Remove an entry to have its offering tried again at once.
                items:
                  description: Miss records that nodes of one offering did not serve
                    the pods that they were bought for.
                  properties:
                    cause:
                      description: cause is what the planner saw on the last node.
                      type: string
                    count:
                      description: count is how many purchases in a row have missed.
                        After one, a single node is tried.
                      format: int32
                      type: integer
                    message:
                      description: message is what the scheduler said.
                      type: string
                    offering:
                      description: offering is a hash of the machine, the mode and
                        the tenant. An edit of those starts afresh.
                      type: string
                    pod:
                      description: pod is one of the pods, as namespace/name.
                      type: string
                    pool:
                      description: pool is the pool of the nodes.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    retryAt:
                      description: retryAt is when a single node is tried again. It
                        is set from the second miss on.
                      format: date-time
                      type: string
                    shape:
                      description: shape identifies the pods. It is minNodes for a
                        floor's nodes, and * for all pods.
                      maxLength: 32
                      type: string
                    time:
                      description: time is when the last one did.
                      format: date-time
                      type: string
                  required:
                  - count
                  - offering
                  - pool
                  - shape
                  - time
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              moved:
                description: |-
                  moved are the workloads whose moved pods are awaited. Each node here counts
                  toward the budgets and activeMigration.maxConcurrent until they are Ready.
                items:
                  description: MovedWorkload is a ReplicaSet or StatefulSet that has
                    had pods evicted from a node.
                  properties:
                    firstEviction:
                      description: firstEviction is when the first was about to be
                        evicted.
                      format: date-time
                      type: string
                    kind:
                      description: kind is ReplicaSet or StatefulSet.
                      type: string
                    lastEviction:
                      description: lastEviction is when the last was evicted.
                      format: date-time
                      type: string
                    name:
                      description: name is the workload's.
                      type: string
                    namespace:
                      description: namespace is the workload's.
                      type: string
                    ready:
                      description: ready is how many of its pods were Ready before.
                      format: int32
                      type: integer
                    reason:
                      description: reason is what they were evicted for. Unset is
                        Migration.
                      enum:
                      - Consolidation
                      - Migration
                      - Drift
                      - Expiry
                      - Repair
                      - Preemption
                      type: string
                    request:
                      description: request is that node's NodeRequest, which may be
                        gone.
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - ready
                  - request
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              nextPriority:
                description: nextPriority is the best priority that can be bought
                  now.
                type: string
              nodes:
                description: nodes counts the class's nodes, including those starting
                  or being released.
                format: int32
                type: integer
              priorities:
                description: priorities has an entry for each priority, in the order
                  in which they are tried.
                items:
                  description: PriorityStatus is the state of one priority.
                  properties:
                    conditions:
                      description: conditions has Ready, which says whether a node
                        could be bought now, or why not.
                      items:
                        description: Condition contains details for one aspect of
                          the current state of this API Resource.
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
                            description: status of the condition, one of True, False,
                              Unknown.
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
                    hourlyPrice:
                      description: hourlyPrice is the sum over those nodes that have
                        a price.
                      maxLength: 16
                      type: string
                      x-kubernetes-validations:
                      - message: must be a decimal number in quotes, such as "4.10"
                        rule: self.matches('^[0-9]{1,9}([.][0-9]{1,6})?$')
                    name:
                      description: name is the priority's name.
                      type: string
                    nodes:
                      description: nodes counts its nodes, including those starting
                        or being released.
                      format: int32
                      type: integer
                    pools:
                      description: pools are the pools that serve it.
                      items:
                        type: string
                      type: array
                      x-kubernetes-list-type: atomic
                    retryAt:
                      description: retryAt is when the first cooldown among its pools
                        ends. It is unset while a node could be bought.
                      format: date-time
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 65
                type: array
                x-kubernetes-list-type: atomic
              refusals:
                description: refusals are the pods that the scheduler keeps off nodes
                  on which the planner finds room.
                items:
                  description: SchedulerRefusal records that the scheduler left pods
                    waiting beside nodes that seemed to have room.
                  properties:
                    message:
                      description: message is what the scheduler said.
                      type: string
                    pod:
                      description: pod is one of them, as namespace/name.
                      type: string
                    retryAt:
                      description: |-
                        retryAt is set while the scheduler has said nothing new since those nodes came. Another
                        node would not change that, so none is bought until it does, or until this time.
                      format: date-time
                      type: string
                    shape:
                      description: shape identifies the pods.
                      maxLength: 32
                      type: string
                    time:
                      description: time is the moment by which the nodes were ready
                        that are no room for these pods.
                      format: date-time
                      type: string
                  required:
                  - pod
                  - shape
                  - time
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              retryAt:
                description: retryAt is the earliest of the priorities'.
                format: date-time
                type: string
              settling:
                description: settling are the workloads whose moved pods are not consolidated
                  again yet.
                items:
                  description: SettlingWorkload is a workload that has had pods moved.
                  properties:
                    kind:
                      description: kind is that of the pods' controller.
                      type: string
                    name:
                      description: name is the workload's.
                      type: string
                    namespace:
                      description: namespace is the workload's.
                      type: string
                    since:
                      description: since is when the first was evicted. The pods that
                        are no older are left where they are.
                      format: date-time
                      type: string
                    until:
                      description: until is when that ends.
                      format: date-time
                      type: string
                  required:
                  - kind
                  - name
                  - namespace
                  - since
                  - until
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              spare:
                description: spare has an entry for each in the spec.
                items:
                  description: SpareStatus is how much of some spare room there is.
                  properties:
                    message:
                      description: message has the details.
                      type: string
                    name:
                      description: name is that of the entry in the spec.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$
                      type: string
                    ready:
                      description: ready is for how many pods there is room on nodes
                        that are ready.
                      format: int32
                      type: integer
                    reason:
                      description: reason says why the rest cannot be had.
                      type: string
                    starting:
                      description: starting is for how many more there will be, once
                        nodes have started.
                      format: int32
                      type: integer
                    wanted:
                      description: wanted is its pods, or zero outside its windows.
                      format: int32
                      type: integer
                  required:
                  - name
                  - ready
                  - wanted
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              summary:
                description: summary gives each priority's nodes and state on one
                  line, for kubectl get.
                type: string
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
