# The bodies that the E2B front takes, as schemas that api/model/schema.c checks. Every object is
# closed, so that nothing is accepted and ignored. The operations check the values further.
parts:
  - &closed { type: object, additionalProperties: false }
  - &text { type: string }
  - &flag { type: boolean }
  - &count { type: integer, minimum: 0, maximum: 4294967294 }
  - &seconds { type: integer, minimum: 0, maximum: 315360000 }
  - &texts { type: array, maxItems: 256, items: *text }
  - &map { type: object, maxProperties: 65536, additionalProperties: *text }
  - &noRetention
    oneOf: []
    x-rule: "be left out: Sandboxer has one rule for the whole account, 'sbx data-retention delete-stopped'"
  - &fixedSize
    oneOf: []
    x-rule: "be left out: in Sandboxer a sandbox keeps the size that it was created with"
  - &egress
    allowOut: *texts
    denyOut: *texts
    dnsServers:
      oneOf: [{ type: array, maxItems: 0 }]
      x-rule: "be left out: in Sandboxer the node answers a sandbox's DNS queries"
    egressProxy:
      oneOf: []
      x-rule: "be left out: Sandboxer has one proxy for the whole node, 'sbx up --upstream-proxy'"
    rules:
      type: object
      maxProperties: 100
      additionalProperties:
        type: array
        maxItems: 100
        items: { <<: *closed, properties: { transform: { <<: *closed, properties: { headers: *map } } } }
  - &selector
    <<: *closed
    required: [pid]
    properties:
      pid: *count
      tag: &noTag { oneOf: [], x-rule: "be left out: Sandboxer knows a process by its pid alone" }
  - &terminal
    <<: *closed
    required: [size]
    properties: { size: { <<: *closed, properties: { cols: *count, rows: *count } } }
  - &input { <<: *closed, properties: { stdin: *text, pty: *text } }
  - &tags { type: array, maxItems: 100, items: { type: string, x-maxBytes: 260 } }

nothing: { <<: *closed, properties: {} }

create:
  <<: *closed
  required: [templateID]
  properties:
    templateID: { type: string, minLength: 1, x-maxBytes: 255 }
    timeout: *seconds
    cpuCount: *count
    memoryMB: *count
    metadata: *map
    envVars: *map
    secure: *flag # every sandbox is
    autoPause: *flag
    autoPauseMemory: *flag
    autoResume: { <<: *closed, properties: { enabled: *flag } }
    pausedRetentionSeconds: *noRetention
    allow_internet_access: *flag
    volumeMounts:
      type: array
      maxItems: 8
      items: { <<: *closed, required: [name, path], properties: { name: *text, path: *text } }
    mcp: { oneOf: [], x-rule: "be left out: Sandboxer does not have E2B's MCP gateway" }
    iam: { oneOf: [], x-rule: "be left out: Sandboxer gives sandboxes no identity tokens" }
    network:
      <<: *closed
      properties:
        <<: *egress
        allowPublicTraffic: *flag
        maskRequestHost:
          type: string
          pattern: "^[A-Za-z0-9._:${}-]{1,200}$"
          x-rule: be a host's name, with any port or ${PORT}
        exposeLocalhostPorts:
          oneOf: [{ const: true }]
          x-rule: "be left out: Sandboxer reaches every port on the sandbox's loopback"
        httpsPorts:
          oneOf: [{ type: array, maxItems: 0 }]
          x-rule: "be left out: Sandboxer speaks plain HTTP to a sandbox's servers"
connect:
  <<: *closed
  properties: { timeout: *seconds, memory: *flag, memoryMB: *fixedSize, cpuCount: *fixedSize }
pause:
  <<: *closed
  properties:
    memory: *flag
    requireHealthyGuest:
      oneOf: [{ const: false }]
      x-rule: "be left out: Sandboxer pauses a sandbox whether or not its guest answers"
fork: { <<: *closed, properties: { timeout: *seconds, count: *count } }
timeout: { <<: *closed, required: [timeout], properties: { timeout: *seconds } }
retention: { <<: *closed, properties: { pausedRetentionSeconds: *noRetention } }
networkChange: { <<: *closed, properties: { <<: *egress, allow_internet_access: *flag } }
snapshot:
  <<: *closed
  properties:
    name:
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,53}$"
      x-rule: have up to 54 letters, digits, '.', '_' and '-'
    memory:
      oneOf: [{ const: true }]
      x-rule: "be left out: in Sandboxer a snapshot has the memory, and 'sbx image commit' keeps the files alone"

addTags: { <<: *closed, required: [target, tags], properties: { target: *text, tags: *tags } }
removeTags: { <<: *closed, required: [name, tags], properties: { name: *text, tags: *tags } }
planBuild:
  <<: *closed
  properties:
    name: *text
    alias: *text
    tags: *tags
    cpuCount: { type: integer, minimum: 1, maximum: 32 }
    memoryMB: { type: integer, minimum: 128, maximum: 1048576 }
    minFreeDiskMb: { type: integer, minimum: 0, maximum: 1048576 }
    maxCpuCount: *fixedSize
    maxMemoryMB: *fixedSize
startBuild:
  <<: *closed
  properties:
    fromImage:
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._/:@-]{0,254}$"
      x-rule: be an image's name
    fromTemplate: { type: string, x-maxBytes: 255 }
    fromImageRegistry:
      x-rule: "be a registry's or Google's login: for AWS, give the password of 'aws ecr get-login-password'"
      oneOf:
        - { <<: *closed, properties: { type: { const: registry }, username: *text, password: *text } }
        - { <<: *closed, properties: { type: { const: gcp }, serviceAccountJson: *text } }
    force: *flag
    startCmd: *text
    readyCmd: *text
    steps:
      type: array
      maxItems: 500
      items:
        <<: *closed
        required: [type, args]
        properties:
          type: { enum: [RUN, COPY, ENV, WORKDIR, USER] }
          args: { type: array, minItems: 1, maxItems: 1024, items: *text }
          filesHash: *text
          force: *flag
          forceUpload: *flag # the client has seen to these three
          resolveSymlinks: *flag
          gzip: *flag

secret:
  <<: *closed
  required: [value]
  properties: &secret
    value:
      type: string
      x-maxBytes: 8192
      x-not: "[[:cntrl:]]"
      x-rule: hold no line end or control character, since it is sent in a header
    metadata: { type: object, maxProperties: 64, propertyNames: { x-maxBytes: 128 }, additionalProperties: { type: string, x-maxBytes: 1024 } }
newSecret:
  <<: *closed
  required: [name, value]
  properties:
    <<: *secret
    name: *text
    randomizedPlaceholder:
      oneOf: [{ const: false }]
      x-rule: "be left out: in Sandboxer, 'sbx env set --only-to' gives sandboxes such a placeholder"
volume: { <<: *closed, required: [name], properties: { name: *text } }
ownership: { <<: *closed, properties: { uid: *count, gid: *count, mode: *count } }

start:
  <<: *closed
  required: [process]
  properties:
    process:
      <<: *closed
      required: [cmd]
      properties: { cmd: *text, args: { type: array, maxItems: 65536, items: *text }, envs: *map, cwd: *text }
    pty: *terminal
    stdin: *flag
    tag: *noTag
process: { <<: *closed, required: [process], properties: { process: *selector } }
resize: { <<: *closed, required: [process, pty], properties: { process: *selector, pty: *terminal } }
signal:
  <<: *closed
  required: [process, signal]
  properties: { process: *selector, signal: { enum: [SIGNAL_SIGKILL, SIGNAL_SIGTERM] } }
input: { <<: *closed, required: [process, input], properties: { process: *selector, input: *input } }
firstInput:
  <<: *closed
  required: [start]
  properties: { start: { <<: *closed, required: [process], properties: { process: *selector } } }
furtherInput:
  <<: *closed
  properties: { data: { <<: *closed, properties: { input: *input } }, keepalive: { type: object } }

path: { <<: *closed, properties: { path: *text } }
move: { <<: *closed, required: [source, destination], properties: { source: *text, destination: *text } }
listFolder: { <<: *closed, properties: { path: *text, depth: *count } }
watch:
  <<: *closed
  properties: { path: *text, recursive: *flag, includeEntry: *flag, allowNetworkMounts: *flag }
watcher: { <<: *closed, required: [watcherId], properties: { watcherId: *text } }

execute:
  <<: *closed
  required: [code]
  properties: { code: *text, context_id: *text, language: *text, env_vars: *map }
context: { <<: *closed, properties: { language: *text, cwd: *text } }
