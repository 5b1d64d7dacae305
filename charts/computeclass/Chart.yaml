apiVersion: v2
name: computeclass
description: GKE-style compute classes for GPUs on any Kubernetes cluster, built on Dynamic Resource Allocation
type: application
# make dist stamps both versions.
version: 0.0.0-dev
appVersion: v0.0.0-dev
kubeVersion: ">=1.34.0-0"
home: https://github.com/computeclass/computeclass
sources: [https://github.com/computeclass/computeclass]
keywords: [gpu, dra, mig, autoscaling]
annotations:
  artifacthub.io/license: Apache-2.0
