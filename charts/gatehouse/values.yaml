image:
  # Required. No image is published: build the Dockerfile, and push it to a registry of yours.
  repository: ''
  # By default the chart's appVersion.
  tag: ''
  pullSecrets: []

# Required. The text of gatehouse.yaml: --set-file config=gatehouse.yaml
config: ''

# Run only these clusters of a fleet that shares the table.
clusters: []

# A Secret whose keys become environment variables, for {env: NAME}.
envSecret: ''
# A Secret whose keys become files, for {file: secrets/NAME}.
fileSecret: ''

# By default the one that `gatehouse manifests` makes if a cluster has `inCluster`, and otherwise none.
serviceAccountName: ''

# More than one needs `state.table`.
replicas: 1

# The embedded store's volume. With `state.table` there is none.
persistence:
  size: 2Gi
  storageClassName: ''
  existingClaim: ''

# Longer than `timeouts.pass` and twice `timeouts.call`, so that running passes can finish.
terminationGracePeriodSeconds: 100

resources:
  requests: { cpu: 100m, memory: 512Mi }
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}
