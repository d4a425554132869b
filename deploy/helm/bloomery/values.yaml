# docs/kubernetes.md explains the choices. A key that is not here is refused.

image:
  # Required. Build it with deploy/compose/Dockerfile, and push it to your registry.
  repository: ""
  # By default the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# These are fixed for the cluster's life.
cluster:
  # Keeps clusters that share an etcd apart. By default NAMESPACE.RELEASE.
  name: ""
  replicas: 3
  # Have at least five for each node that you may ever run.
  shards: 64

# Where nodes and etcd's members may run.
#   zones     evenly in all zones, one on a machine; each node gets its machine's zone as --zone
#   machines  one on a machine, for a Kubernetes without zones
#   none      anywhere, to try it on one machine
spread: zones
# The label of a machine that names its zone.
zoneLabel: topology.kubernetes.io/zone
# How a node learns its zone.
#   machine  it reads its machine's label through the API, which takes a ClusterRole
#   pod      from the label that Kubernetes copies to each pod, if PodTopologyLabelsAdmission is on
zoneFrom: machine

# A Secret with the keys token, read-token, metrics-token and cluster-secret. By default the chart makes one.
existingSecret: ""

# For the ports of routers and nodes.
tls:
  enabled: false
  # A Secret with tls.crt, tls.key and ca.crt. By default the chart makes one, with an authority of its own.
  existingSecret: ""
  # More host names for the certificate that the chart makes.
  extraNames: []

log:
  level: info
  format: text

node:
  count: 3
  # --threads is the CPU limit, or else the request, rounded up.
  resources:
    requests: {cpu: 2, memory: 4Gi}
    limits: {memory: 4Gi}
  # --max-memory is this share of the memory limit. The rest is for the kernel and its cache of files.
  memoryPercent: 75
  storage:
    size: 20Gi
    # By default the cluster's default class.
    className: ""
  # Such as [--split-at=128MiB].
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

router:
  count: 2
  # A router holds up to 512 MiB of requests.
  resources:
    requests: {cpu: 1, memory: 256Mi}
    limits: {memory: 1Gi}
  # Also serve RedisBloom's commands, on port 6379.
  resp: false
  service:
    type: ClusterIP
    annotations: {}
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

# The chart's own etcd, which it runs unless externalEtcd.urls is set.
etcd:
  # Fixed for the cluster's life.
  count: 3
  # A whole reference to an image with `etcd` on its PATH. By default Bloomery's, which has one.
  image: ""
  # A Secret with tls.crt, tls.key and ca.crt, for its members and their clients. By default the chart makes one.
  existingSecret: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 1Gi}
  storage:
    size: 4Gi
    className: ""
  extraArgs: []
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

externalEtcd:
  # The client URLs of all its members.
  urls: []
  # A Secret with ca.crt. By default the system's authorities are trusted.
  caSecret: ""
  # A Secret with tls.crt and tls.key, for an etcd that wants client certificates.
  clientSecret: ""
  # For an etcd with users: a name, and a Secret with the key password.
  user: ""
  passwordSecret: ""

backup:
  # A PersistentVolumeClaim of yours. Naming one turns backups on.
  claim: ""
  # In UTC.
  schedule: "17 3 * * *"
  suspend: false
  # How many whole backups stay.
  keep: 7
  # A backup that takes longer is stopped, so that it does not hold up the next.
  deadlineSeconds: 21600
  # Such as [--prefix=seen:].
  extraArgs: []
  # What the restore job reads: CLUSTER/TIME, a folder in the claim. By default this cluster's newest.
  restoreFrom: ""
  # Such as [--only=users, --overwrite].
  restoreArgs: []
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

# Only this release's pods reach etcd and the nodes' own port.
networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the routers, Prometheus among them. By default all may.
  clients: []

# For the Prometheus Operator.
podMonitor:
  enabled: false
  labels: {}
  # A Secret with the key token, for the routers' metrics. By default the read token, which can also export filters.
  routerTokenSecret: ""

# The image's user. On OpenShift, set the three ids to null.
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 760
  runAsGroup: 760
  fsGroup: 760
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

clusterDomain: cluster.local
# Listen on IPv6, for pods that have no IPv4 address.
ipv6: false
