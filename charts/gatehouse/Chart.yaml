apiVersion: v2
name: gatehouse
description: Runs `gatehouse serve` in a cluster
type: application
version: 0.1.0
appVersion: 0.1.0
