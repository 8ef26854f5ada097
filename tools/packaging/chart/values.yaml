# What "make image" has built, in a registry of yours.
image: ""
imagePullSecrets: []

# A Secret with the keys "database" and "bucket", each of which holds a URL.
secretName: sandboxer

# The API is api.DOMAIN, and hosted ports get names under it.
domain: sbx.localhost
# A TLS Secret for *.DOMAIN. Without one, the cluster's own CA issues the certificate.
tlsSecretName: ""

# Only these machines get a daemon.
nodeSelector:
  sandboxer/kvm: "true"
tolerations: []
priorityClassName: ""
# For the daemon itself. Sandboxes are outside the pod's limits, and "overcommit" bounds them.
resources:
  requests:
    cpu: 500m
    memory: 512Mi

# The state folder on each machine. XFS or Btrfs is best.
hostPath: /var/lib/sandboxer

# More lines for sandboxer.conf, such as {overcommit: 1, block: 203.0.113.0/24}.
settings: {}

# How long a pod may take to move its sandboxes away. It then saves the rest where they are.
drainSeconds: 600

service:
  type: ClusterIP
  annotations: {}
  # How many sandboxes get a port for SSH, from 22000 up.
  sshPorts: 0
