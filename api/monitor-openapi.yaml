openapi: 3.1.0
info:
  title: sbx-vmm
  version: 0.1.0
  description: |
    The control socket of one monitor, in Firecracker's dialect; docs/reference/firecracker.md
    compares the two. Our additions have `x-addition`. A body is at most 256 KiB. Unknown fields are
    refused, null counts as absent, and answers may gain fields. `x-phase` says whether an operation
    works only before the VM has started, or only after.

    **Descriptors.** The process that runs the VM opens no paths. With `--api-sock` a front process
    opens them for it. A client can instead attach up to 48 descriptors to a request's first byte
    with SCM_RIGHTS, and name them in order in `Sbx-Descriptors`; with `--api-fd` it has to. A path
    beside a descriptor is only a label. `x-descriptors` lists the names that an operation takes.

    **The jail** is built in, and up before the first request is read. `GET /jail` lists its walls.
servers:
  - url: http://localhost
    description: Over the Unix socket of `--api-sock` or `--api-fd`.

x-changed: &changed
  "204": { description: Done. }
  "400": &refused
    description: Refused. Nothing has changed.
    content: { application/json: { schema: { $ref: "#/components/schemas/Fault" } } }
x-headers: &descriptors
  name: Sbx-Descriptors
  in: header
  description: The names of the attached descriptors, in order, with commas between.
  schema: { type: string }

paths:
  /:
    get:
      operationId: describeInstance
      responses:
        "200":
          description: The instance.
          content: { application/json: { schema: { $ref: "#/components/schemas/Instance" } } }
  /version:
    get:
      operationId: getVersion
      responses:
        "200":
          description: The version of the dialect, and ours.
          content: { application/json: { schema: { $ref: "#/components/schemas/Version" } } }
  /machine-config:
    get:
      operationId: getMachine
      responses:
        "200":
          description: The machine's size.
          content: { application/json: { schema: { $ref: "#/components/schemas/Machine" } } }
    put:
      operationId: putMachine
      x-phase: before
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/Machine", required: [vcpu_count, mem_size_mib] }
      responses: *changed
    patch:
      operationId: patchMachine
      x-phase: before
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Machine" } } }
      responses: *changed
  /boot-source:
    put:
      operationId: putBootSource
      x-phase: before
      x-descriptors: { kernel: A readable file., initrd: A readable file. }
      parameters: [*descriptors]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/BootSource" } } }
      responses: *changed
  /drives/{drive_id}:
    parameters:
      - { name: drive_id, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }
      - *descriptors
    put:
      operationId: putDrive
      x-phase: before
      x-descriptors: &disk
        drive:ID: A file or block device, open for writing unless the drive is read-only.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Drive" } } }
      responses: *changed
    patch:
      operationId: patchDrive
      description: Changes the limiter or the disk. Requests in flight finish on the old disk.
      x-phase: after
      x-descriptors: *disk
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/DriveChange" } } }
      responses: *changed
  /network-interfaces/{iface_id}:
    parameters:
      - { name: iface_id, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }
    put:
      operationId: putInterface
      x-phase: before
      x-descriptors:
        net:ID: A TAP opened with IFF_TAP, IFF_NO_PI and IFF_VNET_HDR.
      parameters: [*descriptors]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Interface" } } }
      responses: *changed
    patch:
      operationId: patchInterface
      x-phase: after
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/InterfaceChange" } } }
      responses: *changed
  /vsock:
    parameters: [*descriptors]
    put:
      operationId: putVsock
      x-phase: before
      x-descriptors:
        vsock: A listening Unix stream socket.
        vsock-dialer: &dialer |
          A SOCK_SEQPACKET socket. For each connection that the guest makes, the monitor sends the
          host's and the guest's port (two 32-bit numbers). Send the same back, with a connected
          non-blocking socket, or with none to refuse.
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Vsock" } } }
      responses: *changed
    patch:
      operationId: replaceVsockDialer
      x-addition: true
      x-phase: after
      x-descriptors: { vsock-dialer: *dialer }
      requestBody:
        content: { application/json: { schema: { type: object, additionalProperties: false } } }
      responses: *changed
  /entropy:
    put:
      operationId: putEntropy
      x-phase: before
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Entropy" } } }
      responses: *changed
  /balloon:
    get:
      operationId: getBalloon
      responses:
        "200":
          description: The balloon's settings.
          content: { application/json: { schema: { $ref: "#/components/schemas/Balloon" } } }
        "400": *refused
    put:
      operationId: putBalloon
      x-phase: before
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Balloon" } } }
      responses: *changed
    patch:
      operationId: patchBalloon
      description: Asks the guest for that much memory. A hostile one need not give it.
      x-phase: after
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [amount_mib]
              properties: { amount_mib: { type: integer, minimum: 0 } }
      responses: *changed
  /balloon/statistics:
    get:
      operationId: getBalloonStatistics
      x-phase: after
      responses:
        "200":
          description: What the guest last reported.
          content:
            application/json: { schema: { $ref: "#/components/schemas/BalloonStatistics" } }
        "400": *refused
    patch:
      operationId: patchBalloonStatistics
      description: Changes the interval. Statistics cannot be turned on or off after the start.
      x-phase: after
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [stats_polling_interval_s]
              properties:
                stats_polling_interval_s: { type: integer, minimum: 1, maximum: 65535 }
      responses: *changed
  /logger:
    put:
      operationId: putLogger
      x-phase: before
      x-descriptors: { log: A file or pipe that is open for writing. }
      parameters: [*descriptors]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Logger" } } }
      responses: *changed
  /metrics:
    put:
      operationId: putMetrics
      x-phase: before
      x-descriptors: { metrics: A file or pipe that is open for writing. }
      parameters: [*descriptors]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/Metrics" } } }
      responses: *changed
  /serial:
    put:
      operationId: putSerial
      x-phase: before
      x-descriptors: { serial: A file or pipe that is open for writing. }
      parameters: [*descriptors]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: { serial_out_path: { $ref: "#/components/schemas/Path" } }
      responses: *changed
  /actions:
    put:
      operationId: act
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [action_type]
              properties: { action_type: { enum: [InstanceStart, FlushMetrics, SendCtrlAltDel] } }
      responses: *changed
  /vm:
    patch:
      operationId: patchVm
      x-phase: after
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [state]
              properties: { state: { enum: [Paused, Resumed] } }
      responses: *changed
  /vm/config:
    get:
      operationId: getConfig
      responses:
        "200":
          description: The configuration, in the form that `--config-file` takes.
          content: { application/json: { schema: { $ref: "#/components/schemas/Config" } } }
  /drives/{drive_id}/changes:
    put:
      operationId: takeDriveChanges
      description: What the guest has changed since the last such request; for the first, everything.
      x-addition: true
      x-phase: after
      parameters: [{ name: drive_id, in: path, required: true, schema: { $ref: "#/components/schemas/Id" } }]
      responses:
        "200":
          description: A map of the drive.
          content:
            application/json:
              schema:
                type: object
                required: [piece_size, changed]
                properties:
                  piece_size: { type: integer, description: In bytes. }
                  changed: { type: string, description: "In base64, a bit for each piece, lowest first." }
        "400": *refused
  /snapshot/draft:
    put:
      operationId: draftSnapshot
      description: Writes most of a snapshot's memory while the VM runs.
      x-addition: true
      x-phase: after
      x-descriptors: { memory: An empty file that is open for reading and writing. }
      parameters: [*descriptors]
      responses: *changed
  /snapshot/create:
    put:
      operationId: createSnapshot
      description: The VM must be paused. See docs/reference/monitor-snapshots.md.
      x-phase: after
      x-descriptors: { snapshot: An empty file., memory: "An empty file, or the latest draft." }
      parameters: [*descriptors]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/SnapshotCreate" } } }
      responses: *changed
  /snapshot/load:
    put:
      operationId: loadSnapshot
      description: Only in a monitor that has no configuration yet.
      x-phase: before
      x-descriptors:
        snapshot: The state file.
        memory: The memory file, or a memfd with its content. It is mapped privately.
        memory:N: Its layers, from 1.
        working-set: A readable file.
        read-log: A regular file that is open for writing.
        drive:ID: As for PUT /drives.
        net:ID: As for PUT /network-interfaces.
        vsock: As for PUT /vsock.
        vsock-dialer: *dialer
      parameters: [*descriptors]
      requestBody:
        content: { application/json: { schema: { $ref: "#/components/schemas/SnapshotLoad" } } }
      responses: *changed
  /snapshot/working-set:
    put:
      operationId: saveWorkingSet
      description: Lists the pages that were touched since a load with `record_working_set`.
      x-addition: true
      x-phase: after
      x-descriptors: { working-set: An empty file. }
      parameters: [*descriptors]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties: { working_set_path: { $ref: "#/components/schemas/Path" } }
      responses: *changed
  /events:
    get:
      operationId: followEvents
      x-addition: true
      responses:
        "200":
          description: |
            One event to a line, beginning with the latest. The stream ends with the monitor; if
            that was before `exited`, the monitor was killed.
          content: { application/x-ndjson: { schema: { $ref: "#/components/schemas/Event" } } }
  /jail:
    get:
      operationId: getJail
      x-addition: true
      responses:
        "200":
          description: The walls that are up. See docs/operate/security.md.
          content:
            application/json:
              schema:
                type: object
                required: [walls]
                properties:
                  walls:
                    type: array
                    items: { enum: [seccomp, uid, namespaces, cgroup, landlock, limits] }
  /counters:
    get:
      operationId: getCounters
      x-addition: true
      x-phase: after
      responses:
        "200":
          description: Totals since the start or the load.
          content: { application/json: { schema: { $ref: "#/components/schemas/Counters" } } }
        "400": *refused
  /kvm-stats:
    get:
      operationId: getKvmStatistics
      description: The vCPUs leave the guest for a moment.
      x-addition: true
      x-phase: after
      responses:
        "200":
          description: KVM's statistics by name.
          content:
            application/json:
              schema:
                type: object
                required: [vm, vcpus]
                properties: { vm: { type: object }, vcpus: { type: array, items: { type: object } } }
        "400": *refused
  /trace:
    put:
      operationId: putTrace
      description: Records each exit to the monitor. See docs/internals/research.md.
      x-addition: true
      x-phase: before
      x-descriptors: { trace: A regular file that is open for writing. }
      parameters: [*descriptors]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                trace_path: { $ref: "#/components/schemas/Path" }
                limit_bytes: { type: integer, minimum: 1, default: 67108864 }
      responses: *changed
  /affinity:
    put:
      operationId: putAffinity
      x-addition: true
      x-phase: before
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [vcpus]
              properties:
                vcpus:
                  description: Host CPUs, taken in turn for each vCPU.
                  type: array
                  maxItems: 32
                  items: { type: integer, minimum: 0 }
      responses: *changed

components:
  schemas:
    Id: { type: string, pattern: "^[A-Za-z0-9_-]{1,64}$" }
    Path: { type: [string, "null"], maxLength: 4096 }
    Fault:
      type: object
      required: [fault_message]
      properties:
        fault_message: { type: string }
        errno:
          type: integer
          description: Linux's number for the cause, where a system call failed.
    Instance:
      type: object
      required: [id, state, vmm_version, app_name]
      properties:
        id: { $ref: "#/components/schemas/Id" }
        state: { enum: [Not started, Running, Paused] }
        vmm_version: { type: string }
        app_name: { const: sbx-vmm }
    Version:
      type: object
      required: [firecracker_version, sandboxer_version]
      properties:
        firecracker_version: { type: string }
        sandboxer_version: { type: string, x-addition: true }
    Machine:
      type: object
      additionalProperties: false
      properties:
        vcpu_count: { type: integer, minimum: 1, maximum: 32 }
        mem_size_mib: { type: integer, minimum: 1, maximum: 1048576 }
        smt: { type: boolean, default: false }
        track_dirty_pages:
          description: Makes a diff hold only what has changed since the last snapshot.
          type: boolean
          default: false
        vmgenid:
          description: A VM generation ID, whose change at each restore makes Linux reseed its generator.
          type: boolean
          default: true
          x-addition: true
        cpu_baseline:
          description: Holds an x86-64 guest to the features of that level, so that it can be restored on other CPU models.
          enum: [host, x86-64-v2, x86-64-v3, x86-64-v4]
          default: host
          x-addition: true
        cpu_template: { const: None }
        huge_pages: { const: None }
    BootSource:
      type: object
      additionalProperties: false
      properties:
        kernel_image_path: { $ref: "#/components/schemas/Path" }
        initrd_path: { $ref: "#/components/schemas/Path" }
        boot_args: { type: [string, "null"], maxLength: 1900 }
    Bucket:
      type: [object, "null"]
      additionalProperties: false
      required: [size, refill_time]
      properties:
        size: { type: integer, minimum: 0, description: 0 lifts the limit. }
        refill_time: { type: integer, minimum: 0, description: In milliseconds. }
        one_time_burst: { type: [integer, "null"], minimum: 0 }
    Limiter:
      type: [object, "null"]
      additionalProperties: false
      properties:
        bandwidth: { $ref: "#/components/schemas/Bucket" }
        ops: { $ref: "#/components/schemas/Bucket" }
    Drive:
      type: object
      additionalProperties: false
      required: [drive_id, is_root_device]
      properties:
        drive_id: { $ref: "#/components/schemas/Id" }
        path_on_host: { $ref: "#/components/schemas/Path" }
        is_root_device: { type: boolean }
        is_read_only: { type: boolean, default: false }
        partuuid: { type: [string, "null"] }
        cache_type: { enum: [Unsafe, Writeback], default: Writeback }
        io_engine: { enum: [Sync, Async], description: io_uring serves both. }
        rate_limiter: { $ref: "#/components/schemas/Limiter" }
        direct: { type: boolean, x-addition: true, description: Uses O_DIRECT. }
        num_queues: { type: [integer, "null"], minimum: 1, maximum: 16, x-addition: true }
        wait_for_space:
          description: A write that finds the host's disk full is tried again instead of failing.
          type: boolean
          x-addition: true
    DriveChange:
      type: object
      additionalProperties: false
      required: [drive_id]
      properties:
        drive_id: { $ref: "#/components/schemas/Id" }
        path_on_host: { $ref: "#/components/schemas/Path" }
        rate_limiter: { $ref: "#/components/schemas/Limiter" }
    Interface:
      type: object
      additionalProperties: false
      required: [iface_id]
      properties:
        iface_id: { $ref: "#/components/schemas/Id" }
        host_dev_name: { type: [string, "null"], maxLength: 15 }
        guest_mac: { type: [string, "null"] }
        mtu: { type: [integer, "null"], minimum: 68, maximum: 65535 }
        rx_rate_limiter: { $ref: "#/components/schemas/Limiter" }
        tx_rate_limiter: { $ref: "#/components/schemas/Limiter" }
    InterfaceChange:
      type: object
      additionalProperties: false
      required: [iface_id]
      properties:
        iface_id: { $ref: "#/components/schemas/Id" }
        rx_rate_limiter: { $ref: "#/components/schemas/Limiter" }
        tx_rate_limiter: { $ref: "#/components/schemas/Limiter" }
    Vsock:
      type: object
      additionalProperties: false
      required: [guest_cid]
      properties:
        guest_cid: { type: integer, minimum: 3, maximum: 4294967294 }
        uds_path: { $ref: "#/components/schemas/Path" }
        vsock_id: { type: string, deprecated: true }
        limited_port:
          description: Connections to this port of the guest draw on the limiters of `limited_by`.
          type: integer
          minimum: 1
          x-addition: true
        limited_by: { $ref: "#/components/schemas/Id", x-addition: true }
    Entropy:
      type: object
      additionalProperties: false
      properties: { rate_limiter: { $ref: "#/components/schemas/Limiter" } }
    Balloon:
      type: object
      additionalProperties: false
      required: [amount_mib]
      properties:
        amount_mib: { type: integer, minimum: 0 }
        deflate_on_oom: { type: boolean, default: false }
        stats_polling_interval_s: { type: integer, minimum: 0, maximum: 65535, default: 0 }
        free_page_reporting: { type: boolean, default: false }
        free_page_hinting: { const: false }
    BalloonStatistics:
      description: The further fields are the guest's, such as `free_memory` in bytes.
      type: object
      required: [target_pages, actual_pages, target_mib, actual_mib]
      additionalProperties: { type: integer, minimum: 0 }
    Logger:
      type: object
      additionalProperties: false
      properties:
        log_path: { $ref: "#/components/schemas/Path" }
        level: { type: string, description: "Off, Error, Warning, Info, Debug or Trace, in any case." }
        module: { enum: ["", api, vm] }
        show_level: { type: boolean }
        show_log_origin: { type: boolean }
    Metrics:
      type: object
      additionalProperties: false
      properties:
        metrics_path: { $ref: "#/components/schemas/Path" }
        emit_id: { type: boolean, description: Puts the instance's id in each line. }
        properties: { type: object, description: Copied into each line. }
    Config:
      type: object
      properties:
        machine-config: { $ref: "#/components/schemas/Machine" }
        boot-source: { oneOf: [{ $ref: "#/components/schemas/BootSource" }, { type: "null" }] }
        drives: { type: array, maxItems: 16, items: { $ref: "#/components/schemas/Drive" } }
        network-interfaces:
          { type: array, maxItems: 8, items: { $ref: "#/components/schemas/Interface" } }
        vsock: { oneOf: [{ $ref: "#/components/schemas/Vsock" }, { type: "null" }] }
        entropy: { oneOf: [{ $ref: "#/components/schemas/Entropy" }, { type: "null" }] }
        balloon: { oneOf: [{ $ref: "#/components/schemas/Balloon" }, { type: "null" }] }
    SnapshotCreate:
      type: object
      additionalProperties: false
      properties:
        snapshot_path: { $ref: "#/components/schemas/Path" }
        mem_file_path: { $ref: "#/components/schemas/Path" }
        snapshot_type: { enum: [Full, Diff, Layer], default: Full, description: Layer is ours. }
        sync: { type: boolean, default: true, x-addition: true }
    SnapshotLoad:
      type: object
      additionalProperties: false
      properties:
        snapshot_path: { $ref: "#/components/schemas/Path" }
        mem_file_path: { $ref: "#/components/schemas/Path" }
        mem_backend:
          type: object
          additionalProperties: false
          required: [backend_type]
          properties:
            backend_type: { const: File }
            backend_path: { $ref: "#/components/schemas/Path" }
        resume_vm: { type: boolean, default: false }
        track_dirty_pages: { type: boolean, default: false }
        enable_diff_snapshots: { type: boolean, deprecated: true }
        clock_realtime: { const: false }
        huge_pages: { enum: [Snapshot, None] }
        network_overrides:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [iface_id, host_dev_name]
            properties: { iface_id: { type: string }, host_dev_name: { type: string } }
        vsock_override:
          type: object
          additionalProperties: false
          required: [uds_path]
          properties: { uds_path: { type: string } }
        drive_overrides:
          type: array
          x-addition: true
          items:
            type: object
            additionalProperties: false
            required: [drive_id, path_on_host]
            properties: { drive_id: { type: string }, path_on_host: { type: string } }
        mem_layers: { type: array, maxItems: 8, items: { type: string }, x-addition: true }
        working_set_path: { $ref: "#/components/schemas/Path", x-addition: true }
        record_working_set: { type: boolean, x-addition: true }
        read_log_path: { $ref: "#/components/schemas/Path", x-addition: true }
    Event:
      type: object
      required: [event, time_ms]
      properties:
        event:
          description: Skip those that you do not know.
          enum: [started, paused, resumed, panicked, exited]
        time_ms: { type: integer, description: Since 1970. }
        exit_status: { type: integer, description: With `exited`; the monitor's own. }
    Counters:
      type: object
      required: [devices, serial, vcpus, loop_turns]
      properties:
        devices:
          type: array
          items:
            description: The further fields are counts, which depend on the type.
            type: object
            required: [type]
            properties: { type: { type: string }, id: { type: string } }
        serial: { type: object, additionalProperties: { type: integer } }
        vcpus: { type: array, items: { type: object, description: Exits by reason. } }
        loop_turns: { type: integer }
