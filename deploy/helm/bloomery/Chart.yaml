apiVersion: v2
name: bloomery
description: A sharded, replicated Bloom filter service
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
