apiVersion: v2
name: sandboxer
description: Runs sbxd on each machine with KVM, as the nodes of one cluster
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.25.0-0"
