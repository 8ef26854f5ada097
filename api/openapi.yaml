openapi: 3.1.0
info:
  title: Sandboxer
  version: 0.1.0
  description: |
    The API of sbxd. A JSON body is at most 2 MiB; unknown and repeated fields are refused, and null
    counts as absent. Answers may gain fields, and streams may gain types of event: skip those that
    you do not know.

    Operations that can stream do so for `Accept: application/x-ndjson`, with one event to a line.
    Once a stream has begun, a failure comes as an `error` event. A stream that ends without
    `exit`, `created`, `imported` or `error` was cut off. A file or an archive that fails half way
    ends without its last HTTP chunk.

    A key needs all of an operation's `x-scopes`, which docs/guides/keys.md explains. Without them, or
    beyond a quota, it gets 403. Too many requests get 429, with `Retry-After`. What is another
    account's gets 404.

    The daemon checks each request against this file. `x-maxBytes` is a length in bytes, and `x-not` a
    pattern that must not match. docs/internals/daemon.md explains the other keys that start with `x-`.
servers:
  - url: http://127.0.0.1:{port}
    description: The local daemon's URL is in the file `endpoint` in its state folder.
    variables:
      port: { default: "7900" }
security:
  - key: []

paths:
  /v1/status:
    get:
      operationId: getStatus
      summary: Describe the daemon
      x-scopes: [read]
      x-traits: [forCode]
      responses:
        "200":
          description: Its version and how it runs.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Status" }
        default: { $ref: "#/components/responses/Error" }

  /v1/shutdown:
    post:
      operationId: shutDown
      summary: Save every sandbox and stop the daemon
      x-scopes: [operator]
      x-traits: [wholeAccount, whileStopping]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                keepRunning:
                  type: boolean
                  default: false
                  description: Leave sandboxes running, for the next daemon to take over.
      responses:
        "204": { description: It has begun to stop. The sandboxes go on at its next start. }
        default: { $ref: "#/components/responses/Error" }

  /v1/run:
    post:
      operationId: run
      summary: Run a command in a new sandbox
      x-scopes: [create, exec]
      x-traits: [allSandboxes, forOwnOnly, placed]
      description: |
        The sandbox is deleted when the command exits or the client disconnects. With no `argv`, the
        image's entrypoint and command are run.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{ $ref: "#/components/schemas/Command" }]
              properties:
                sandbox: { $ref: "#/components/schemas/NewSandbox" }
              unevaluatedProperties: false
      responses:
        "200": &commandOutput
          description: The command's result, or its events.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Result" }
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        default: { $ref: "#/components/responses/Error" }

  /v1/execute:
    post:
      operationId: executeCode
      summary: Run the body of an async function in a fresh microVM with no network device
      x-scopes: [create, exec]
      x-traits: [wholeAccount, neverForCode, forOwnOnly, placed, describesClient]
      description: |
        It needs the image `code`, or answers 409. The code's only way out is
        `await api.call(operationId, input)`, for operations on the node's allow-list.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [code]
              properties:
                code: { type: string, maxLength: 262144, description: What it returns must be JSON. }
                language: { enum: [javascript, python], default: javascript }
                timeoutMs: { type: integer, minimum: 1, maximum: 300000, default: 30000 }
      responses:
        "200":
          description: The code has ended, well or not, and its VM is deleted.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Execution" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes:
    post:
      operationId: createSandbox
      summary: Create a sandbox
      x-scopes: [create]
      x-traits: [allSandboxes, forOwnOnly, placed]
      description: |
        It answers once the sandbox can run commands. The first of each image and size waits for a template
        to boot. If a client with no idempotency key disconnects before the answer, the sandbox is
        deleted. A host that has promised all of its memory, or whose disk is full, answers 503.
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        content:
          application/json:
            schema: { $ref: "#/components/schemas/NewSandbox" }
      responses:
        "200": &createdEvents
          description: Any `progress` events, and then `created` for each new sandbox.
          content:
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        "201":
          description: The new sandbox.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Sandbox" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listSandboxes
      summary: List sandboxes, oldest first
      x-scopes: [read]
      x-traits: [forCode]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - name: label
          in: query
          description: Only those with this label, given as `NAME` or `NAME=VALUE`. If it is repeated, all must match.
          x-repeatable: 64
          schema:
            type: string
            pattern: "^[A-Za-z0-9._/-]{1,128}(=|$)"
            x-rule: be NAME or NAME=VALUE, with the name of a label
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes, nextCursor]
                properties:
                  sandboxes: { type: array, items: { $ref: "#/components/schemas/Sandbox" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteSandboxesOfRequest
      summary: Delete what a create or a fork has made, or is still making
      x-scopes: [create]
      x-traits: [allSandboxes, forOwnOnly]
      description: |
        It is for a client that has given up on a request, and so never learnt the ids. It needs the
        scope `create`, and `lifecycle` too unless the key starts with `sbx-auto-`.
      parameters:
        - { name: idempotencyKey, in: query, required: true, description: That request's., schema: { type: string } }
      responses:
        "204": { description: There is no such sandbox any more. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: getSandbox
      summary: Describe a sandbox
      x-scopes: [read]
      x-traits: [fromInside, forCode]
      responses:
        "200": &sandbox
          description: The sandbox.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Sandbox" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteSandbox
      summary: Delete a sandbox, with its disk and its automatic snapshots
      x-scopes: [lifecycle]
      responses:
        "204": { description: It is gone and its name is free. Its space comes back shortly. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/fork:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: forkSandbox
      summary: Copy a sandbox, with its processes and memory
      x-scopes: [create]
      x-traits: [allSandboxes, forOwnOnly]
      description: |
        All of the copies are made, or none. They run, whatever the state of the original, and
        inherit what the request does not give.
      parameters:
        - $ref: "#/components/parameters/idempotencyKey"
      requestBody:
        content:
          application/json:
            schema:
              allOf: [{ $ref: "#/components/schemas/Settings" }]
              properties:
                count: { type: integer, minimum: 1, maximum: 100, default: 1 }
              unevaluatedProperties: false
      responses:
        "200": *createdEvents
        "201":
          description: The copies.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes]
                properties:
                  sandboxes: { type: array, items: { $ref: "#/components/schemas/Sandbox" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/pause:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: pauseSandbox
      summary: Halt a sandbox, which keeps its memory
      x-scopes: [lifecycle]
      x-traits: [fromInside]
      description: |
        Repeating it is harmless. A sandbox that is not running or paused answers 409.
      responses:
        "200": *sandbox
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/stop:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: stopSandbox
      summary: Save a sandbox to disk and free its memory
      x-scopes: [lifecycle]
      x-traits: [fromInside]
      description: |
        Streams break, and commands can be followed again after a resume. If it cannot be saved, it
        goes on as it was. Repeating it is harmless.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                keepMemory:
                  type: boolean
                  default: true
                  description: With false only the disk is kept, also of one that has stopped already.
      responses:
        "200": *sandbox
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/resume:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: resumeSandbox
      summary: Go on with a sandbox that is paused, stopped or crashed
      x-scopes: [lifecycle]
      description: |
        Without usable memory it boots from its disk, and `stateReason` says why. A lifetime that has
        ended starts anew. Repeating it is harmless.
      responses:
        "200": *sandbox
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/extend:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: extendSandbox
      summary: Add to a sandbox's lifetime
      x-scopes: [lifecycle]
      description: |
        It counts from the end of the lifetime, or from now if that is past or there is none.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [byMs]
              properties:
                byMs: { type: integer, minimum: 1, maximum: 315360000000 }
      responses:
        "200": *sandbox
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/rollback:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: rollBackSandbox
      summary: Take a sandbox back to one of its snapshots
      x-scopes: [lifecycle]
      description: |
        Its disk and memory are replaced. One that was running runs on from there, and any other is
        left stopped.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [snapshot]
              properties:
                snapshot: { type: string, description: An id or a name. }
      responses:
        "200": *sandbox
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/snapshots:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: saveSnapshot
      summary: Keep a sandbox's disk and memory under a name
      x-scopes: [snapshots]
      description: |
        The snapshot outlives the sandbox. A name that is taken answers 409.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/Name" }
      responses:
        "201":
          description: The snapshot, which is on disk by now.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Snapshot" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/log:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: getLog
      summary: Read up to 256 KiB of a sandbox's console log or trace
      x-scopes: [read]
      x-traits: [monitors, forCode]
      description: Both start afresh with each monitor, and stay once the guest has stopped.
      parameters:
        - { name: log, in: query, schema: { enum: [console, trace], default: console } }
        - { name: offset, in: query, schema: { type: integer, minimum: 0, default: 0 } }
      responses:
        "200":
          description: One piece.
          content:
            application/json:
              schema:
                type: object
                required: [data, nextOffset, more]
                properties:
                  data: { type: string, contentEncoding: base64 }
                  nextOffset: { type: integer }
                  more: { type: boolean, description: False once the end has been reached. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/exec:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: exec
      summary: Run a command
      x-scopes: [exec]
      description: The command goes on if the client disconnects.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{ $ref: "#/components/schemas/Command" }]
              required: [argv]
              unevaluatedProperties: false
      responses:
        "200": *commandOutput
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/commands:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: startCommand
      summary: Start a command and leave it running
      x-scopes: [exec]
      description: A program that cannot be run shows in the command's exit code and output.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{ $ref: "#/components/schemas/Command" }]
              required: [argv]
              unevaluatedProperties: false
      responses:
        "201":
          description: It has been started.
          content:
            application/json:
              schema: { type: object, required: [id], properties: { id: { type: string } } }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listCommands
      summary: List running and recently finished commands, oldest first
      x-scopes: [exec]
      x-traits: [monitors, forCode]
      responses:
        "200":
          description: All that the sandbox still knows.
          content:
            application/json:
              schema:
                type: object
                required: [commands, truncated]
                properties:
                  commands: { type: array, items: { $ref: "#/components/schemas/CommandStatus" } }
                  truncated: { type: boolean, description: There are more than one answer holds. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/commands/{command}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/command"
    get:
      operationId: getCommand
      summary: Describe a command, without waiting for it
      x-scopes: [exec]
      x-traits: [monitors, forCode]
      responses:
        "200":
          description: The command.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/CommandStatus" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/commands/{command}/output:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/command"
    get:
      operationId: getCommandOutput
      summary: Follow a command from an offset until it exits
      x-scopes: [exec]
      x-traits: [audited]
      description: |
        The last 1 MiB of each stream is kept. Where older output is asked for, a `gap` event says
        how much is missing, or the result is `truncated`.
      parameters:
        - { name: stdoutOffset, in: query, schema: { type: integer, minimum: 0, default: 0 } }
        - { name: stderrOffset, in: query, schema: { type: integer, minimum: 0, default: 0 } }
        - { name: encoding, in: query, schema: { $ref: "#/components/schemas/Encoding" } }
      responses:
        "200": *commandOutput
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/commands/{command}/stdin:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/command"
    post:
      operationId: writeCommandInput
      summary: Write to a command that was started with openStdin
      x-scopes: [exec]
      x-traits: [unaudited]
      description: |
        The body streams and has no limit. It is 409 once the input is closed. Closing a terminal's
        input types Ctrl-D, so send keys with `close=false`.
      parameters:
        - name: close
          in: query
          description: Whether the input ends with this body.
          schema: { type: boolean, default: true }
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "204": { description: The sandbox has taken all of it. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/commands/{command}/signal:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/command"
    post:
      operationId: signalCommand
      summary: Signal a command's process group, or with 9 kill all its descendants
      x-scopes: [exec]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [signal]
              additionalProperties: false
              properties:
                signal: { type: integer, minimum: 1, maximum: 64 }
      responses:
        "204": { description: It was sent. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/commands/{command}/resize:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/command"
    post:
      operationId: resizeTerminal
      summary: Change the size of a command's terminal
      x-scopes: [exec]
      x-traits: [unaudited]
      description: It is 409 if the command has no terminal, or has exited.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{ $ref: "#/components/schemas/TerminalSize" }]
              required: [columns, rows]
      responses:
        "204": { description: It has the new size. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: listFiles
      summary: List a directory, in the order of the names' bytes
      x-scopes: [files]
      x-traits: [forCode]
      parameters:
        - name: limit
          in: query
          description: A page may be shorter and still have a `nextCursor`.
          schema: { type: integer, minimum: 1, maximum: 1000, default: 1000 }
        - name: cursor
          in: query
          description: The previous page's `nextCursor`.
          schema: { type: string, pattern: "^([0-9a-f]{2}){0,255}$", x-rule: be the "nextCursor" of an earlier page }
      responses:
        "200":
          description: One page. Links in it are not followed.
          content:
            application/json:
              schema:
                type: object
                required: [entries, nextCursor]
                properties:
                  entries: { type: array, items: { $ref: "#/components/schemas/FileEntry" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: removeFile
      summary: Remove a file, a link or a directory
      x-scopes: [files]
      parameters:
        - name: recursive
          in: query
          description: Also what is in a directory. Neither links nor mounts are entered.
          schema: { type: boolean, default: false }
      responses:
        "204": { description: It is gone. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files/stat:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: statFile
      summary: Describe a file, a link or a directory
      x-scopes: [files]
      x-traits: [forCode]
      parameters:
        - name: follow
          in: query
          description: Describe a link's target instead of the link.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: Its entry.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/FileEntry" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files/move:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: moveFile
      summary: Rename a file, a link or a directory, atomically and within one filesystem
      x-scopes: [files]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [from, to]
              additionalProperties: false
              properties:
                from: { $ref: "#/components/schemas/Bytes" }
                to: { $ref: "#/components/schemas/Bytes" }
                overwrite: { type: boolean, default: false }
                user: { $ref: "#/components/schemas/User" }
      responses:
        "204": { description: It has the new name. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files/mkdir:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: makeDirectory
      summary: Make a directory, and any that are missing above it
      x-scopes: [files]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              additionalProperties: false
              properties:
                path: { $ref: "#/components/schemas/Bytes" }
                mode: { $ref: "#/components/schemas/Mode", default: "0755" }
                user: { $ref: "#/components/schemas/User" }
      responses:
        "204": { description: It exists. One that was there already is unchanged. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files/content:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: readFile
      summary: Read a regular file
      x-scopes: [files]
      x-traits: [audited, forCode]
      parameters:
        - { name: offset, in: query, schema: { type: integer, minimum: 0, default: 0 } }
        - name: length
          in: query
          description: The most to read. The default is all.
          schema: { type: integer, minimum: 1 }
      responses:
        "200":
          description: Its bytes, streamed.
          content:
            application/octet-stream: {}
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: writeFile
      summary: Create or replace a regular file, atomically
      x-scopes: [files]
      description: |
        The body streams and has no limit. Missing directories are made, a link is followed, and a
        file that is replaced keeps its owner. What cannot be replaced, such as `/etc/hosts` or a
        file in `/proc`, is written in place.
      parameters:
        - name: mode
          in: query
          description: The default is that of the file it replaces, or 0644.
          schema: { $ref: "#/components/schemas/Mode" }
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "204": { description: It is written. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files/archive:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: getArchive
      summary: Read a directory's content as a tar archive
      x-scopes: [files]
      x-traits: [audited]
      description: |
        Names are relative, sorted and unique, and none lies behind a link. Sockets, FIFOs, devices,
        owners and set-ID bits are left out. If it breaks off between files, the last header is a
        global pax header with the reason in `SANDBOXER.error`.
      parameters:
        - $ref: "#/components/parameters/exclude"
        - name: hardLinks
          in: query
          description: |
            Keep hard links instead of repeating the bytes. A link's target may then lead through a
            symbolic link, so the extractor must not follow those.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: A GNU tar archive, streamed.
          content:
            application/x-tar: {}
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: putArchive
      summary: Unpack a tar archive into a directory, which is made if it is missing
      x-scopes: [files]
      description: |
        The body is uncompressed ustar, GNU or pax, and has no limit. Each file appears atomically,
        but a failure leaves those before it. No link below `path` is followed. FIFOs, devices,
        owners and set-ID bits are left out.
      requestBody:
        required: true
        content:
          application/x-tar: {}
      responses:
        "204": { description: It is unpacked. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/code:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: runCode
      summary: Run code in an interpreter that keeps its variables
      x-function: interpret
      x-scopes: [exec]
      description: |
        It needs the image `interpreter`, or one that is built from it. A context runs one piece of
        code at a time, and the others wait. The code is interrupted if the client disconnects.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [code]
              properties:
                code: { type: string, x-maxBytes: 1048576 }
                language: { $ref: "#/components/schemas/CodeLanguage" }
                context: { $ref: "#/components/schemas/ContextId", description: "By default, the language's own." }
                env: { $ref: "#/components/schemas/Env", description: For this piece of code alone. }
                timeoutMs: { type: integer, minimum: 1, maximum: 315360000000, description: It is interrupted after this long. }
      responses:
        "200":
          description: What it has printed and shown. As events, those are `printed`, `result` and then `finished`.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/CodeRun" }
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/code/contexts:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: createCodeContext
      summary: Start another interpreter, with variables of its own
      x-function: interpret
      x-scopes: [exec]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                language: { $ref: "#/components/schemas/CodeLanguage" }
                cwd: { type: string, minLength: 1, x-maxBytes: 4095, default: /home/user }
      responses:
        "201":
          description: The context.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/CodeContext" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listCodeContexts
      summary: List a sandbox's interpreters
      x-function: interpret
      x-scopes: [exec]
      responses:
        "200":
          description: First each language's own, whose id is that language.
          content:
            application/json:
              schema:
                type: object
                required: [contexts]
                properties:
                  contexts: { type: array, items: { $ref: "#/components/schemas/CodeContext" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/code/contexts/{context}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/context"
    delete:
      operationId: deleteCodeContext
      summary: End an interpreter
      x-function: interpret
      x-scopes: [exec]
      description: A language's own starts afresh at its next use.
      responses:
        "204": { description: It has ended. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/code/contexts/{context}/restart:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/context"
    post:
      operationId: restartCodeContext
      summary: Start an interpreter afresh, without its variables
      x-function: interpret
      x-scopes: [exec]
      responses:
        "204": { description: It has started. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/code/contexts/{context}/interrupt:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/context"
    post:
      operationId: interruptCode
      summary: Interrupt the code that an interpreter is running
      x-function: interpret
      x-scopes: [exec]
      description: It keeps its variables, unless the code goes on for 10 seconds more. Then it is restarted.
      responses:
        "204": { description: "The code, if there is any, has been told." }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files/tree:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: listTree
      summary: List all that is below a directory, depth first
      x-scopes: [files]
      parameters:
        - $ref: "#/components/parameters/exclude"
      responses:
        "200":
          description: For each an `entry` event, whose name is its path from the directory, and then `end`.
          content:
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/files/watch:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - $ref: "#/components/parameters/path"
      - $ref: "#/components/parameters/user"
    get:
      operationId: watchFiles
      summary: Follow the changes in a directory
      x-scopes: [files]
      description: A rename is a removal and a creation. What is written through a memory mapping is not seen.
      parameters:
        - { name: recursive, in: query, description: Also below it., schema: { type: boolean, default: false } }
        - $ref: "#/components/parameters/exclude"
      responses:
        "200":
          description: First `watching`, then `change` events, and `end` if the directory is removed or moved.
          content:
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/metrics:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: getMetrics
      summary: Read a sandbox's use of CPU, memory, disk and network
      x-scopes: [read]
      x-traits: [passive, fromInside, monitors, forCode]
      responses:
        "200":
          description: What the guest reports.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Metrics" }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/processes:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: listProcesses
      summary: List a sandbox's processes, without the kernel's threads
      x-scopes: [exec]
      x-traits: [passive, monitors, forCode]
      responses:
        "200":
          description: Up to 4,096, as the guest reports them.
          content:
            application/json:
              schema:
                type: object
                required: [processes, truncated]
                properties:
                  processes: { type: array, items: { $ref: "#/components/schemas/Process" } }
                  truncated: { type: boolean, description: There are more than one answer holds. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/network:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: getSandboxNetwork
      summary: A sandbox's policy, its addresses, and what was blocked since it last started
      x-scopes: [read]
      x-traits: [fromInside, forCode]
      responses:
        "200":
          description: Its network.
          content:
            application/json:
              schema:
                type: object
                required: [network, allow, deny, bandwidthMbit, ipv4Address, ipv6Address, blockedPackets,
                           forgedPackets, blockedQueries]
                properties:
                  network: { $ref: "#/components/schemas/NetworkMode" }
                  allow: { $ref: "#/components/schemas/AllowList" }
                  deny: { $ref: "#/components/schemas/DenyList" }
                  bandwidthMbit: { $ref: "#/components/schemas/Bandwidth" }
                  bandwidthMbitInForce:
                    { type: number, description: "That, or its present share of the account's ceiling if that is lower." }
                  ipv4Address: { type: [string, "null"] }
                  ipv6Address: { type: [string, "null"] }
                  blockedPackets: { type: integer }
                  forgedPackets: { type: integer }
                  blockedQueries: { type: integer, description: "DNS queries that were refused, or had addresses withheld." }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: setSandboxNetwork
      summary: Change a sandbox's policy or bandwidth
      x-scopes: [network]
      x-traits: [fromInside]
      description: >
        It is in force with the answer, for open connections too. `allow` and `deny` each replace their
        list. A change of `network` alone keeps what is denied.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                network: { $ref: "#/components/schemas/NetworkMode" }
                allow: { $ref: "#/components/schemas/AllowList" }
                deny: { $ref: "#/components/schemas/DenyList" }
                bandwidthMbit: { $ref: "#/components/schemas/Bandwidth" }
      responses:
        "200": *sandbox
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/network/log:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: getNetworkLog
      summary: What a sandbox with rules has reached, and what it was refused
      description: >
        The latest 1,000 records, oldest first. It has no queries, headers or bodies. With monitoring
        off there is none, and the answer is 409.
      x-scopes: [read]
      x-traits: [fromInside, forCode]
      responses:
        "200":
          description: The records.
          content:
            application/json:
              schema:
                type: object
                required: [records]
                properties:
                  records: { type: array, items: { $ref: "#/components/schemas/NetworkRecord" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/ports:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: listHostedPorts
      summary: A sandbox's hosted ports, of which there are at most 64
      x-scopes: [network]
      responses:
        "200":
          description: In ascending order.
          content:
            application/json:
              schema:
                type: object
                required: [ports]
                properties:
                  ports: { type: array, items: { $ref: "#/components/schemas/HostedPort" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/ports/{port}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - { name: port, in: path, required: true, schema: { type: integer, minimum: 1, maximum: 65535 } }
    put:
      operationId: hostPort
      summary: Give a port an HTTPS URL
      x-scopes: [network]
      x-traits: [fromInside]
      description: Repeating it keeps the URL and the token.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                public: { type: boolean, default: false, description: Ask visitors for no token. }
                wake: { type: boolean, default: true, description: A request resumes the sandbox. }
                localhost:
                  type: boolean
                  default: false
                  description: |
                    The server sees `localhost` as the host. Otherwise it does so only behind a token,
                    and only if it refuses the URL's own name.
      responses:
        "200":
          description: It is hosted.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/HostedPort" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: unhostPort
      summary: Revoke a port's URL and token, and cut its connections
      x-scopes: [network]
      responses:
        "204": { description: It is revoked. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/ports/{port}/stream:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - { name: port, in: path, required: true, schema: { type: integer, minimum: 1, maximum: 65535 } }
    get:
      operationId: connectToPort
      summary: Open a TCP connection to a port on the sandbox's loopback
      x-scopes: [exec]
      x-traits: [audited, neverForCode]
      description: |
        Send `Connection: Upgrade` and `Upgrade: sandboxer-tcp`. The port need not be hosted. A sandbox
        takes 128 such connections at once.
      responses:
        "101": { description: "From here on the connection carries plain bytes, and either side may close its half." }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/ssh-keys:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: installSshKey
      summary: Add a key to a user's authorized_keys
      x-scopes: [exec]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [publicKey]
              properties:
                publicKey: { type: string, x-maxBytes: 16384, description: The line in a .pub file. }
                user: { $ref: "#/components/schemas/User" }
      responses:
        "204": { description: It is there. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/desktop/links:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: createDesktopLink
      summary: Make a secret URL that shows a sandbox's desktop in a browser
      x-scopes: [exec]
      x-traits: [describesClient]
      description: |
        Whoever has it can use the desktop. It ends with the key that made it. This and the other
        desktop operations start the desktop if need be, and answer 409 if the image has none.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                expiresInMs: { type: integer, minimum: 1, maximum: 2592000000, default: 3600000 }
      responses:
        "201":
          description: The link.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/DesktopLink" }]
                required: [url]
                properties:
                  url: { type: string, format: password, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listDesktopLinks
      summary: List a sandbox's desktop links that have not expired, oldest first
      x-scopes: [exec]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [links, nextCursor]
                properties:
                  links: { type: array, items: { $ref: "#/components/schemas/DesktopLink" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/desktop/links/{link}:
    parameters:
      - $ref: "#/components/parameters/sandbox"
      - { name: link, in: path, required: true, description: An id., schema: { type: string } }
    delete:
      operationId: revokeDesktopLink
      summary: Revoke a desktop link
      x-scopes: [exec]
      responses:
        "204": { description: Those who watch by it are disconnected. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/desktop/screenshot:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    get:
      operationId: takeScreenshot
      summary: Take a picture of a sandbox's desktop
      x-scopes: [exec]
      x-traits: [audited]
      responses:
        "200":
          description: Up to 32 MiB. The guest makes it, so decode it as you would any stranger's file.
          content:
            image/png: {}
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/desktop/mouse:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: useMouse
      summary: Move the desktop's pointer, and click or scroll there
      x-scopes: [exec]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [x, "y"]
              properties:
                x: { type: integer, minimum: 0, maximum: 32767, description: Pixels from the left. }
                "y": { type: integer, minimum: 0, maximum: 32767, description: Pixels from the top. }
                action:
                  { enum: [click, move, down, up], default: click, description: A drag is `down` and then `up`. }
                button:
                  enum: [left, middle, right, scrollUp, scrollDown, scrollLeft, scrollRight]
                  default: left
                count: { type: integer, minimum: 1, maximum: 100, default: 1, description: Of clicks. }
      responses:
        "204": { description: It is done. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/desktop/keyboard:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: useKeyboard
      summary: Type text on the desktop, or press keys
      x-scopes: [exec]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                text: { type: string, x-maxBytes: 4096, description: Up to 4 KiB. Give this or `keys`. }
                keys:
                  description: Pressed one after another, by X's names, such as `Return` or `ctrl+c`.
                  type: array
                  maxItems: 64
                  items: { type: string, pattern: "^[A-Za-z0-9+_]{1,64}$", x-rule: be a key's name like Return or ctrl+c }
      responses:
        "204": { description: It is done. }
        default: { $ref: "#/components/responses/Error" }

  /v1/network:
    get:
      operationId: getNetwork
      summary: The node's network settings, and the firewall chains that are in its way
      x-scopes: [operator]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: The settings.
          content:
            application/json:
              schema:
                type: object
                required: [offline, subnet, ipv6Prefix, ipv6OnLink, blocked, domain, httpsPort, localCa,
                           obstacles]
                properties:
                  offline: { type: boolean }
                  subnet: { type: string }
                  ipv6Prefix: { type: [string, "null"] }
                  ipv6OnLink: { type: boolean }
                  blocked: { type: array, items: { type: string }, description: The operator's ranges. }
                  domain: { type: string }
                  httpsPort: { type: integer }
                  localCa: { type: boolean }
                  obstacles:
                    description: Chains of other nftables tables that drop sandboxes' packets.
                    type: array
                    items:
                      type: object
                      required: [hook, family, table, chain]
                      additionalProperties: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /v1/network/services:
    get:
      operationId: listServices
      summary: List the internal services that this account's sandboxes may ask for in `allow`
      x-scopes: [read]
      x-traits: [forCode]
      responses:
        "200":
          description: One for each target. Several may have one name.
          content:
            application/json:
              schema:
                type: object
                required: [services]
                properties:
                  services: { type: array, items: { $ref: "#/components/schemas/Service" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/snapshots:
    get:
      operationId: listSnapshots
      summary: List snapshots, oldest first
      x-scopes: [read]
      x-traits: [forCode]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - { name: sandboxId, in: query, schema: { type: string, pattern: "^[0-9a-f]{16}$", x-rule: be a sandbox's id } }
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [snapshots, nextCursor]
                properties:
                  snapshots: { type: array, items: { $ref: "#/components/schemas/Snapshot" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/snapshots/{snapshot}:
    parameters:
      - name: snapshot
        in: path
        required: true
        description: An id or a name.
        schema: { type: string }
    get:
      operationId: getSnapshot
      summary: Describe a snapshot
      x-scopes: [read]
      x-traits: [forCode]
      responses:
        "200":
          description: The snapshot.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Snapshot" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteSnapshot
      summary: Delete a snapshot
      x-scopes: [snapshots]
      responses:
        "204": { description: It is gone. Sandboxes that were made from it are unharmed. }
        default: { $ref: "#/components/responses/Error" }

  /v1/images:
    get:
      operationId: listImages
      summary: List imported images, oldest first
      x-scopes: [read]
      x-traits: [allSandboxes, forCode, forOwnOnly]
      description: The built-in image `base` is not among them.
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [images, nextCursor]
                properties:
                  images: { type: array, items: { $ref: "#/components/schemas/Image" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }
    post:
      operationId: pullImage
      summary: Pull an image from a registry
      x-scopes: [images]
      x-traits: [wholeAccount]
      description: It replaces an image of the same name, and is broken off if the client leaves.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [reference]
              properties:
                reference: { type: string, x-maxBytes: 1024, description: "[HOST[:PORT]/]REPOSITORY[:TAG][@DIGEST]" }
                name: { $ref: "#/components/schemas/ImageName", description: By default the reference. }
                username: { type: string, x-maxBytes: 1024 }
                password: { type: string, x-maxBytes: 8192, description: It is not stored. }
                plainHttp: { type: boolean, default: false }
                start: { $ref: "#/components/schemas/StartCommand" }
                ready: { $ref: "#/components/schemas/ReadyCommand" }
      responses: &imported
        "200":
          description: Any `progress` events, and then `imported`.
          content:
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        "201":
          description: The image.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Image" }
        default: { $ref: "#/components/responses/Error" }

  /v1/images/{image}:
    parameters:
      - $ref: "#/components/parameters/image"
    get:
      operationId: getImage
      summary: Describe an image
      x-scopes: [read]
      x-traits: [allSandboxes, forCode, forOwnOnly]
      responses:
        "200":
          description: The image.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Image" }
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: importImage
      summary: Import or replace an image
      x-scopes: [images]
      x-traits: [wholeAccount]
      description: |
        The body is a tar of an OCI layout, a `docker save` archive, a root tarball or a raw ext4
        file, of up to 64 GiB. It may be compressed with gzip, zstd or xz.
      parameters:
        - $ref: "#/components/parameters/start"
        - $ref: "#/components/parameters/ready"
        - name: env
          in: query
          description: A variable to add to the image's, as `NAME=VALUE`.
          x-repeatable: 64
          schema: { $ref: "#/components/schemas/Assignment" }
      requestBody:
        required: true
        content:
          application/octet-stream: {}
      responses: *imported
    delete:
      operationId: deleteImage
      summary: Delete an image, with its templates
      x-scopes: [images]
      x-traits: [wholeAccount]
      responses:
        "204": { description: It is gone. Sandboxes that were made from it are unharmed. }
        default: { $ref: "#/components/responses/Error" }

  /v1/images/{image}/build:
    parameters:
      - $ref: "#/components/parameters/image"
    post:
      operationId: buildImage
      summary: Build an image from a Dockerfile
      x-scopes: [images, create, exec]
      x-traits: [wholeAccount, neverForCode, placed]
      description: |
        The body is an uncompressed tar of the context, of up to 8 GiB. It may have a folder
        `.sandboxer-build`, which the build does not see, with `Dockerfile`, `dockerignore` and
        `secrets/ID`. The build runs in a sandbox of the account's image `sandboxer/builder`, and is
        broken off if the client leaves. `FROM` finds the account's own images first.
      parameters:
        - name: dockerfile
          in: query
          description: Its path in the context.
          schema: { type: string, minLength: 1, x-maxBytes: 4095, default: Dockerfile }
        - name: buildArg
          in: query
          description: As `NAME=VALUE`.
          x-repeatable: 128
          schema: { $ref: "#/components/schemas/Assignment" }
        - { name: target, in: query, description: The stage to end with., schema: { type: string, minLength: 1, x-maxBytes: 255 } }
        - { name: noCache, in: query, description: Run every step anew., schema: { type: boolean, default: false } }
        - $ref: "#/components/parameters/start"
        - $ref: "#/components/parameters/ready"
        - { name: cpus, in: query, schema: { type: integer, minimum: 1, maximum: 32, default: 1 } }
        - { name: memoryMib, in: query, schema: { type: integer, minimum: 256, maximum: 1048576, default: 2048 } }
        - name: diskMib
          in: query
          description: For the layers, and so for the cache. By default 16384, or what the cache has.
          schema: { type: integer, minimum: 128, maximum: 2097152 }
        - { name: timeoutMs, in: query, schema: { type: integer, minimum: 1, maximum: 86400000, default: 3600000 } }
        - { name: network, in: query, schema: { $ref: "#/components/schemas/NetworkMode" } }
        - { name: allow, in: query, description: As for a sandbox., x-repeatable: 128, schema: { type: string, x-maxBytes: 1024 } }
        - { name: deny, in: query, description: Likewise., x-repeatable: 128, schema: { type: string, x-maxBytes: 1024 } }
      requestBody:
        required: true
        content:
          application/x-tar: {}
      responses: *imported

  /v1/images/{image}/archive:
    parameters:
      - $ref: "#/components/parameters/image"
    get:
      operationId: exportImage
      summary: Read an image as an OCI archive
      x-scopes: [images]
      x-traits: [wholeAccount, audited]
      description: It has one layer, and the tag `latest`.
      responses:
        "200":
          description: A tar of an OCI layout, streamed.
          content:
            application/x-tar: {}
        default: { $ref: "#/components/responses/Error" }

  /v1/sandboxes/{sandbox}/commit:
    parameters:
      - $ref: "#/components/parameters/sandbox"
    post:
      operationId: commitSandbox
      summary: Make an image of a sandbox's disk
      x-scopes: [images, snapshots]
      x-traits: [wholeAccount]
      description: |
        The image has the settings of the sandbox's own image, and none of its variables, secrets or
        volumes. If a file holds one of the account's secrets, it answers 409 and names the `paths`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/ImageName" }
                start: { $ref: "#/components/schemas/StartCommand" }
                ready: { $ref: "#/components/schemas/ReadyCommand" }
                leaveOut: { $ref: "#/components/schemas/SharedPaths", description: Files and folders to leave out. }
                keep: { $ref: "#/components/schemas/SharedPaths", description: Those to keep although they hold a secret. }
      responses: *imported

  /v1/volumes:
    post:
      operationId: createVolume
      summary: Create a volume, empty or as a copy of another
      x-scopes: [volumes]
      x-traits: [wholeAccount]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/Name" }
                sizeMib:
                  type: integer
                  minimum: 1
                  maximum: 2097152
                  description: It is rounded up to 128. By default 4096, or for a copy its original's, which is also the least.
                from: { type: string, minLength: 1, description: The id or name of a volume to copy. }
      responses:
        "201":
          description: The volume.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Volume" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listVolumes
      summary: List volumes, oldest first
      x-scopes: [read]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [volumes, nextCursor]
                properties:
                  volumes: { type: array, items: { $ref: "#/components/schemas/Volume" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}:
    parameters:
      - $ref: "#/components/parameters/volume"
    get:
      operationId: getVolume
      summary: Describe a volume
      x-scopes: [read]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: The volume.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Volume" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteVolume
      summary: Delete a volume, with its files
      x-scopes: [volumes]
      x-traits: [wholeAccount]
      description: While a sandbox has it, even a stopped one, it answers 409.
      responses:
        "204": { description: It is gone. }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}/files:
    parameters:
      - $ref: "#/components/parameters/volume"
      - $ref: "#/components/parameters/path"
    get:
      operationId: listVolumeFiles
      summary: As listFiles, in a volume
      x-function: listFiles
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      parameters:
        - name: limit
          in: query
          description: A page may be shorter and still have a `nextCursor`.
          schema: { type: integer, minimum: 1, maximum: 1000, default: 1000 }
        - name: cursor
          in: query
          description: The previous page's `nextCursor`.
          schema: { type: string, pattern: "^([0-9a-f]{2}){0,255}$", x-rule: be the "nextCursor" of an earlier page }
      responses:
        "200":
          description: One page. Links in it are not followed.
          content:
            application/json:
              schema:
                type: object
                required: [entries, nextCursor]
                properties:
                  entries: { type: array, items: { $ref: "#/components/schemas/FileEntry" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: removeVolumeFile
      summary: As removeFile, in a volume
      x-function: removeFile
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      parameters:
        - name: recursive
          in: query
          description: Also what is in a directory. Neither links nor mounts are entered.
          schema: { type: boolean, default: false }
      responses:
        "204": { description: It is gone. }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}/files/stat:
    parameters:
      - $ref: "#/components/parameters/volume"
      - $ref: "#/components/parameters/path"
    get:
      operationId: statVolumeFile
      summary: As statFile, in a volume
      x-function: statFile
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      parameters:
        - name: follow
          in: query
          description: Describe a link's target instead of the link.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: Its entry.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/FileEntry" }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}/files/move:
    parameters:
      - $ref: "#/components/parameters/volume"
    post:
      operationId: moveVolumeFile
      summary: As moveFile, in a volume
      x-function: moveFile
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [from, to]
              additionalProperties: false
              properties:
                from: { $ref: "#/components/schemas/Bytes" }
                to: { $ref: "#/components/schemas/Bytes" }
                overwrite: { type: boolean, default: false }
      responses:
        "204": { description: It has the new name. }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}/files/mkdir:
    parameters:
      - $ref: "#/components/parameters/volume"
    post:
      operationId: makeVolumeDirectory
      summary: As makeDirectory, in a volume
      x-function: makeDirectory
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [path]
              additionalProperties: false
              properties:
                path: { $ref: "#/components/schemas/Bytes" }
                mode: { $ref: "#/components/schemas/Mode", default: "0755" }
      responses:
        "204": { description: It exists. One that was there already is unchanged. }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}/files/content:
    parameters:
      - $ref: "#/components/parameters/volume"
      - $ref: "#/components/parameters/path"
    get:
      operationId: readVolumeFile
      summary: As readFile, in a volume
      x-function: readFile
      x-scopes: [volumes]
      x-traits: [wholeAccount, audited, placed]
      parameters:
        - { name: offset, in: query, schema: { type: integer, minimum: 0, default: 0 } }
        - name: length
          in: query
          description: The most to read. The default is all.
          schema: { type: integer, minimum: 1 }
      responses:
        "200":
          description: Its bytes, streamed.
          content:
            application/octet-stream: {}
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: writeVolumeFile
      summary: As writeFile, in a volume
      x-function: writeFile
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      parameters:
        - name: mode
          in: query
          description: The default is that of the file it replaces, or 0644.
          schema: { $ref: "#/components/schemas/Mode" }
      requestBody:
        content:
          application/octet-stream: {}
      responses:
        "204": { description: It is written. }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}/files/archive:
    parameters:
      - $ref: "#/components/parameters/volume"
      - $ref: "#/components/parameters/path"
    get:
      operationId: getVolumeArchive
      summary: As getArchive, in a volume
      x-function: getArchive
      x-scopes: [volumes]
      x-traits: [wholeAccount, audited, placed]
      parameters:
        - $ref: "#/components/parameters/exclude"
        - name: hardLinks
          in: query
          description: |
            Keep hard links instead of repeating the bytes. A link's target may then lead through a
            symbolic link, so the extractor must not follow those.
          schema: { type: boolean, default: false }
      responses:
        "200":
          description: A GNU tar archive, streamed.
          content:
            application/x-tar: {}
        default: { $ref: "#/components/responses/Error" }
    put:
      operationId: putVolumeArchive
      summary: As putArchive, in a volume
      x-function: putArchive
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      requestBody:
        required: true
        content:
          application/x-tar: {}
      responses:
        "204": { description: It is unpacked. }
        default: { $ref: "#/components/responses/Error" }

  /v1/volumes/{volume}/files/tree:
    parameters:
      - $ref: "#/components/parameters/volume"
      - $ref: "#/components/parameters/path"
    get:
      operationId: listVolumeTree
      summary: As listTree, in a volume
      x-function: listTree
      x-scopes: [volumes]
      x-traits: [wholeAccount, placed]
      parameters:
        - $ref: "#/components/parameters/exclude"
      responses:
        "200":
          description: For each an `entry` event, whose name is its path from the directory, and then `end`.
          content:
            application/x-ndjson:
              schema: { $ref: "#/components/schemas/Event" }
        default: { $ref: "#/components/responses/Error" }

  /v1/storage:
    get:
      operationId: getStorage
      summary: Show what takes the account's space
      x-scopes: [read]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: All that it keeps.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Storage" }
        default: { $ref: "#/components/responses/Error" }

  /v1/storage/prune:
    post:
      operationId: prune
      summary: Delete stopped and crashed sandboxes
      x-scopes: [lifecycle]
      x-traits: [wholeAccount]
      description: Those that are only idle, and wake when they are used, stay.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                dryRun: { type: boolean, default: false, description: Only say what would be deleted. }
                stoppedForMs: { type: integer, minimum: 0, maximum: 315360000000, description: Only those that stopped this long ago. }
                buildCache: { type: boolean, default: false, description: The cache of image builds too. It needs the scope `images`. }
      responses:
        "200":
          description: What was deleted, or would be.
          content:
            application/json:
              schema:
                type: object
                required: [items]
                properties:
                  items: { type: array, items: { $ref: "#/components/schemas/StoredItem" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/kernels:
    get:
      operationId: listKernels
      summary: List the operator's own guest kernels
      x-scopes: [read]
      responses:
        "200":
          description: All of them.
          content:
            application/json:
              schema:
                type: object
                required: [kernels]
                properties:
                  kernels:
                    type: array
                    items: { type: object, required: [name], properties: { name: { type: string } } }
        default: { $ref: "#/components/responses/Error" }

  /v1/kernels/{kernel}:
    parameters:
      - name: kernel
        in: path
        required: true
        schema: { $ref: "#/components/schemas/Name" }
    put:
      operationId: putKernel
      summary: Store or replace a kernel
      x-scopes: [operator]
      x-traits: [wholeAccount]
      description: An ELF file or a bzImage, of up to 1 GiB. It is checked when a sandbox boots it.
      requestBody:
        required: true
        content:
          application/octet-stream: {}
      responses:
        "204": { description: It is stored. }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteKernel
      summary: Remove a kernel
      x-scopes: [operator]
      x-traits: [wholeAccount]
      responses:
        "204": { description: It is gone. Sandboxes that use it keep a copy. }
        default: { $ref: "#/components/responses/Error" }

  /v1/nodes:
    get:
      operationId: listNodes
      summary: List a cluster's nodes
      x-scopes: [operator]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: All of them. A machine that stands alone has none.
          content:
            application/json:
              schema:
                type: object
                required: [nodes]
                properties:
                  nodes: { type: array, items: { $ref: "#/components/schemas/Node" } }
        default: { $ref: "#/components/responses/Error" }

  /v1/nodes/{node}:
    parameters:
      - { name: node, in: path, required: true, description: "An id, a name, or `self` for the one that is asked.", schema: { type: string } }
    get:
      operationId: getNode
      summary: Describe a node
      x-scopes: [operator]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: The node.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Node" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: removeNode
      summary: Say that a lost node is gone for good
      x-scopes: [operator]
      x-traits: [wholeAccount]
      description: |
        Its sandboxes go back to their last upload, and those with none are lost. Make sure that
        the machine is off: until it reaches the database again, its guests would go on running.
      responses:
        "204": { description: It is removed. }
        default: { $ref: "#/components/responses/Error" }

  /v1/nodes/{node}/drain:
    parameters:
      - { name: node, in: path, required: true, description: "An id, a name, or `self` for the one that is asked.", schema: { type: string } }
    post:
      operationId: drainNode
      summary: Move a node's sandboxes to the others
      x-scopes: [operator]
      x-traits: [wholeAccount]
      description: It gets no new ones. Its `state` is `drained` when nothing is left that only it has.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                untilRestart: { type: boolean, default: false, description: Its next daemon takes sandboxes again. }
      responses:
        "200":
          description: It has begun.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Node" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: undrainNode
      summary: Let a node take sandboxes again
      x-scopes: [operator]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: The node.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Node" }
        default: { $ref: "#/components/responses/Error" }

  /v1/health:
    get:
      operationId: getHealth
      summary: Check that the daemon serves
      security: []
      responses:
        "200":
          description: It does. While it stops, the answer is 503.
          content:
            application/json:
              schema:
                type: object
                required: [status]
                properties:
                  status: { const: ok }
        default: { $ref: "#/components/responses/Error" }

  /.well-known/security.txt:
    get:
      operationId: getSecurityContact
      summary: Get the operator's contact
      security: []
      responses:
        "200":
          description: As in RFC 9116. It is 404 if there is none.
          content:
            text/plain:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /v1/metrics:
    get:
      operationId: getNodeMetrics
      summary: Get the node's metrics
      x-scopes: [metrics]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: In Prometheus' text format.
          content:
            text/plain:
              schema: { type: string }
        default: { $ref: "#/components/responses/Error" }

  /v1/snapshots/{snapshot}/share:
    parameters:
      - { name: snapshot, in: path, required: true, description: An id or a name., schema: { type: string } }
    post:
      operationId: shareSnapshot
      summary: Let other accounts start from a named snapshot
      x-scopes: [snapshots, files]
      description: |
        It answers once a copy of the disk has been scrubbed of credentials. An earlier code ends. If a
        file holds one of the account's secrets or a private key, the answer is 409, and its `paths` name
        each such file.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                leaveOut: { $ref: "#/components/schemas/SharedPaths", description: Paths that the copy goes without. }
                keep: { $ref: "#/components/schemas/SharedPaths", description: Files to share whatever they hold. }
      responses:
        "201":
          description: The code, for `from`. It is shown only here.
          content:
            application/json:
              schema:
                type: object
                required: [code]
                properties:
                  code: { type: string }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: unshareSnapshot
      summary: Revoke a snapshot's share code
      x-scopes: [snapshots]
      responses:
        "204": { description: Sandboxes that were made from it stay. }
        default: { $ref: "#/components/responses/Error" }

  /v1/environments:
    post:
      operationId: createEnvironment
      summary: Create an environment
      x-scopes: [environments]
      x-traits: [wholeAccount]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{ $ref: "#/components/schemas/EnvironmentContent" }]
              required: [name]
              unevaluatedProperties: false
              properties:
                name: { $ref: "#/components/schemas/Name" }
                thirdParty: { type: boolean, default: false, description: Pass only variables that are not secret. }
      responses:
        "201":
          description: Its first version.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Environment" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listEnvironments
      summary: List environments, oldest first
      x-scopes: [read]
      x-traits: [allSandboxes]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [environments, nextCursor]
                properties:
                  environments: { type: array, items: { $ref: "#/components/schemas/Environment" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/environments/{environment}:
    parameters:
      - { name: environment, in: path, required: true, description: An id or a name., schema: { type: string } }
    get:
      operationId: getEnvironment
      summary: Describe an environment, without its values
      x-scopes: [read]
      x-traits: [allSandboxes]
      responses:
        "200":
          description: The environment.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Environment" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: changeEnvironment
      summary: Make an environment's next version
      x-scopes: [environments]
      x-traits: [allSandboxes]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              allOf: [{ $ref: "#/components/schemas/EnvironmentContent" }]
              unevaluatedProperties: false
      responses:
        "200":
          description: That version. Sandboxes keep theirs until an upgrade.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Environment" }
        default: { $ref: "#/components/responses/Error" }
    delete:
      operationId: deleteEnvironment
      summary: Delete an environment
      x-scopes: [environments]
      x-traits: [allSandboxes]
      responses:
        "204": { description: It is gone. While a sandbox has it the answer is 409. }
        default: { $ref: "#/components/responses/Error" }

  /v1/environments/{environment}/upgrade:
    parameters:
      - { name: environment, in: path, required: true, description: An id or a name., schema: { type: string } }
    post:
      operationId: upgradeEnvironment
      summary: Bring an environment's sandboxes to its latest version
      x-scopes: [environments]
      x-traits: [allSandboxes]
      description: |
        Saved memory that held a removed secret is discarded. A sandbox that was running on such memory
        boots again from its disk.
      responses:
        "200":
          description: All of them have it.
          content:
            application/json:
              schema:
                type: object
                required: [sandboxes, snapshotsHoldingRemovedSecrets]
                properties:
                  sandboxes:
                    type: array
                    items:
                      type: object
                      required: [id, name, stateReason]
                      properties:
                        id: { type: string }
                        name: { type: [string, "null"] }
                        stateReason: { type: [string, "null"] }
                  snapshotsHoldingRemovedSecrets:
                    type: array
                    items:
                      type: object
                      required: [id, name]
                      properties:
                        id: { type: string }
                        name: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/jwt-decode:
    post:
      operationId: decodeJwt
      summary: Decode a JWT's header, claims and times, without checking its signature
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive for a well-formed token, also one that has expired.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [token]
              properties:
                token: { type: string, maxLength: 262144 }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/JwtInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/jwt-verify:
    post:
      operationId: verifyJwt
      summary: Check whether a key verifies a JWT's signature
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: HS, RS, PS, ES and EdDSA are known. `none` and a key of the wrong kind are negative.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [token]
              properties:
                token: { type: string, maxLength: 262144 }
                key:
                  type: string
                  maxLength: 262144
                  description: A public key or a certificate in PEM, or the text of a JWK or a JWK set.
                secret: { type: string, maxLength: 65536, description: Or the shared secret for HS. }
                algorithm: { type: string, maxLength: 32, description: Accept only this one. }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/JwtInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/dns:
    post:
      operationId: inspectDns
      summary: Look up a name's DNS records
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive if there is a record of that type. Internal addresses are withheld.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [name]
              properties:
                name: { $ref: "#/components/schemas/DnsName" }
                type: { enum: [A, AAAA, CAA, CNAME, MX, NS, PTR, SOA, SRV, TXT], default: A }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DnsInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/spf:
    post:
      operationId: inspectSpf
      summary: Check a mail domain's SPF record, with those that it includes
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive if all are well-formed, need at most 10 look-ups, and do not let everybody send.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [domain]
              properties:
                domain: { $ref: "#/components/schemas/DnsName" }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/SpfInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/dmarc:
    post:
      operationId: inspectDmarc
      summary: Find and parse the DMARC record that applies to a mail domain
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive for one well-formed record, its own or its organizational domain's, whatever its policy.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [domain]
              properties:
                domain: { $ref: "#/components/schemas/DnsName" }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DmarcInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/dkim:
    post:
      operationId: inspectDkim
      summary: Parse a mail domain's DKIM record, with its key's type and size
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive for a key that receivers can use.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [domain, selector]
              properties:
                domain: { $ref: "#/components/schemas/DnsName" }
                selector: { $ref: "#/components/schemas/DnsName" }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DkimInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/headers:
    post:
      operationId: inspectHeaders
      summary: Fetch a site's HTTP status and security headers
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive for a status below 400 with none `missing`. No redirect is followed.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [url]
              properties:
                url: { $ref: "#/components/schemas/InspectedUrl" }
                method: { enum: [GET, HEAD], default: GET }
                ca: { $ref: "#/components/schemas/Issuers" }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/HeadersInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/tls:
    post:
      operationId: inspectTls
      summary: Check a site's TLS version, cipher and certificate chain, with its names and expiry
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive for TLS 1.2 or later with a certificate that is valid for the host.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [url]
              properties:
                url: { $ref: "#/components/schemas/InspectedUrl" }
                ca: { $ref: "#/components/schemas/Issuers" }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/TlsInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/redirects:
    post:
      operationId: traceRedirects
      summary: Follow a URL's HTTP redirects, hop by hop
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive if they end below the status 400, with no step from https to http.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [url]
              properties:
                url: { $ref: "#/components/schemas/InspectedUrl" }
                method: { enum: [GET, HEAD], default: GET }
                ca: { $ref: "#/components/schemas/Issuers" }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/RedirectInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/cors:
    post:
      operationId: inspectCors
      summary: Judge a cross-origin request by CORS as a browser would, with a preflight if it needs one
      x-scopes: [inspect]
      x-traits: [forCode]
      x-function: inspect
      description: It is positive if the preflight allows the request, or if it needs none and the page may read its answer.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [url, origin]
              properties:
                url: { $ref: "#/components/schemas/InspectedUrl" }
                origin:
                  type: string
                  maxLength: 300
                  pattern: "^(null|[a-z][a-z0-9+.-]*://[!-.0-~]+)$"
                  description: Of the page, like `https://app.example.com`, with no path.
                method: { type: string, pattern: "^[A-Za-z-]{1,32}$", default: GET, description: To ask about. }
                headers:
                  description: "That the page sets, as `Name` or `Name: value`. `Content-Type` alone stands for JSON."
                  type: array
                  maxItems: 64
                  items: { type: string, pattern: "^[A-Za-z0-9_.-]{1,100}(:[ -~]*)?$", maxLength: 1024 }
                credentials: { type: boolean, default: false, description: The page would send cookies. }
                ca: { $ref: "#/components/schemas/Issuers" }
                timeoutMs: { $ref: "#/components/schemas/ProbeTimeout" }
      responses:
        "200":
          description: What was found.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/CorsInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/inspect/caller:
    get:
      operationId: inspectCaller
      summary: Give the IP address and the headers that this request came with
      x-scopes: [inspect]
      x-traits: [forCode]
      description: For executed code, those of the request that started it.
      responses:
        "200":
          description: What was seen.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/CallerInspection" }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys:
    post:
      operationId: createKey
      summary: Make an API key
      x-scopes: [keys]
      x-traits: [neverForCode]
      description: |
        It can be no wider than the key that asks, whose limits it has by default.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              additionalProperties: false
              properties:
                name: { $ref: "#/components/schemas/Name" }
                scopes:
                  description: By default, those from `read` to `images`, with `volumes` and `inspect`.
                  type: array
                  minItems: 1
                  items: { $ref: "#/components/schemas/Scope" }
                sandboxes: { type: array, maxItems: 32, items: { type: string }, description: Ids or names. }
                environments: { type: array, maxItems: 32, items: { type: string }, description: Ids or names. }
                ownOnly:
                  type: boolean
                  description: |
                    It reaches only the sandboxes and snapshots that it makes, and nothing that concerns the
                    whole account. The default is false, unless the key that asks has it.
                expiresInMs: { type: integer, minimum: 0, maximum: 315360000000, description: By default 90 days. 0 is never. }
      responses:
        "201":
          description: The key.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Key" }]
                required: [secret]
                properties:
                  secret: { type: string, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listKeys
      summary: List keys, oldest first
      x-scopes: [keys]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [keys, nextCursor]
                properties:
                  keys: { type: array, items: { $ref: "#/components/schemas/Key" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys/{key}:
    parameters:
      - { name: key, in: path, required: true, description: An id or a name., schema: { type: string } }
    delete:
      operationId: revokeKey
      summary: Revoke a key, with all the access that it has given out
      x-scopes: [keys]
      responses:
        "200":
          description: What has ended with it. Its requests in progress are cut too.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/KeyAccess" }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys/{key}/access:
    parameters:
      - { name: key, in: path, required: true, description: An id or a name., schema: { type: string } }
    get:
      operationId: listKeyAccess
      summary: List what would end with a key
      x-scopes: [keys]
      responses:
        "200":
          description: What it has made, and what the keys that it has made have.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/KeyAccess" }
        default: { $ref: "#/components/responses/Error" }

  /v1/keys/{key}/replace:
    parameters:
      - { name: key, in: path, required: true, description: An id or a name., schema: { type: string } }
    post:
      operationId: replaceKey
      summary: Give a key a new secret, and keep all that it has made
      x-scopes: [keys]
      x-traits: [neverForCode]
      description: |
        This is for a planned change. Revoke a key that somebody else may have used.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                overlapMs:
                  { type: integer, minimum: 0, maximum: 315360000000, default: 0, description: The old secret works for this long. }
                expiresInMs:
                  { type: integer, minimum: 0, maximum: 315360000000, description: By default as long as the key was given before. 0 is never. }
      responses:
        "200":
          description: The key.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Key" }]
                required: [secret]
                properties:
                  secret: { type: string, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }

  /v1/sign-ins:
    post:
      operationId: createSignIn
      summary: Make a link that signs one browser in to the dashboard
      x-scopes: [read]
      x-traits: [neverForCode]
      description: |
        The link works once, within 10 minutes. That browser then acts as the key that asked, until the
        sign-in or the key expires or is revoked.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                expiresInMs: { type: integer, minimum: 1, maximum: 2592000000, default: 43200000 }
      responses:
        "201":
          description: The sign-in.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/SignIn" }]
                required: [url]
                properties:
                  url: { type: string, format: password, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listSignIns
      summary: List this key's sign-ins that have not expired, oldest first
      x-scopes: [read]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [signIns, nextCursor]
                properties:
                  signIns: { type: array, items: { $ref: "#/components/schemas/SignIn" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/sign-ins/{id}:
    parameters:
      - { name: id, in: path, required: true, schema: { type: string } }
    delete:
      operationId: revokeSignIn
      summary: Revoke one of this key's sign-ins
      x-scopes: [read]
      responses:
        "204": { description: Its requests in progress and its terminals end too. }
        default: { $ref: "#/components/responses/Error" }

  /v1/webhooks:
    post:
      operationId: createWebhook
      summary: Have events sent to a URL
      x-scopes: [webhooks]
      x-traits: [wholeAccount]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [url]
              additionalProperties: false
              properties:
                url:
                  type: string
                  maxLength: 2048
                  pattern: "^https?://[!-~]+$"
                  x-not: '["<>\^`{|}]'
                  x-rule: be like https://example.com/hook, in ASCII
                  description: http or https, and no internal address.
                events: { type: array, minItems: 1, items: { $ref: "#/components/schemas/EventType" }, description: By default all. }
      responses:
        "201":
          description: The webhook.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Webhook" }]
                required: [secret]
                properties:
                  secret: { type: string, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listWebhooks
      summary: List webhooks, oldest first
      x-scopes: [webhooks]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [webhooks, nextCursor]
                properties:
                  webhooks: { type: array, items: { $ref: "#/components/schemas/Webhook" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/webhooks/{webhook}:
    parameters:
      - { name: webhook, in: path, required: true, description: An id., schema: { type: string } }
    delete:
      operationId: deleteWebhook
      summary: Delete a webhook
      x-scopes: [webhooks]
      x-traits: [wholeAccount]
      responses:
        "204": { description: Its log and its pending events go with it. }
        default: { $ref: "#/components/responses/Error" }

  /v1/webhooks/{webhook}/enable:
    parameters:
      - { name: webhook, in: path, required: true, description: An id., schema: { type: string } }
    post:
      operationId: enableWebhook
      summary: Deliver to a webhook again, after it was given up on
      x-scopes: [webhooks]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: The webhook.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Webhook" }
        default: { $ref: "#/components/responses/Error" }

  /v1/webhooks/{webhook}/rotate:
    parameters:
      - { name: webhook, in: path, required: true, description: An id., schema: { type: string } }
    post:
      operationId: rotateWebhookSecret
      summary: Give a webhook a new secret
      x-scopes: [webhooks]
      x-traits: [wholeAccount]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                overlapMs:
                  { type: integer, minimum: 0, maximum: 315360000000, default: 86400000, description: "The old one signs too for this long, whatever rotations follow." }
      responses:
        "200":
          description: The webhook.
          content:
            application/json:
              schema:
                allOf: [{ $ref: "#/components/schemas/Webhook" }]
                required: [secret]
                properties:
                  secret: { type: string, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }

  /v1/webhooks/{webhook}/deliveries:
    parameters:
      - { name: webhook, in: path, required: true, description: An id., schema: { type: string } }
    get:
      operationId: listDeliveries
      summary: List a webhook's deliveries, oldest first
      x-scopes: [webhooks]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page, of those pending and the last 1000.
          content:
            application/json:
              schema:
                type: object
                required: [deliveries, nextCursor]
                properties:
                  deliveries: { type: array, items: { $ref: "#/components/schemas/Delivery" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/audit:
    get:
      operationId: listAuditRecords
      summary: Read the audit log, oldest first
      x-scopes: [audit]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/account"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [records, nextCursor]
                properties:
                  records: { type: array, items: { $ref: "#/components/schemas/AuditRecord" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/usage:
    get:
      operationId: getUsage
      summary: Add up what sandboxes were given
      x-scopes: [audit]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/account"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses:
        "200":
          description: The totals, up to now.
          content:
            application/json:
              schema:
                type: object
                required: [vcpuSeconds, memoryMibSeconds, diskMibSeconds]
                properties:
                  vcpuSeconds: { type: number }
                  memoryMibSeconds: { type: number }
                  diskMibSeconds: { type: number }
        default: { $ref: "#/components/responses/Error" }

  /v1/usage/records:
    get:
      operationId: listUsageRecords
      summary: List usage records, oldest first
      x-scopes: [audit]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
        - $ref: "#/components/parameters/account"
        - $ref: "#/components/parameters/from"
        - $ref: "#/components/parameters/to"
      responses:
        "200":
          description: One page. A sandbox gets a record each time it leaves a state.
          content:
            application/json:
              schema:
                type: object
                required: [records, nextCursor]
                properties:
                  records: { type: array, items: { $ref: "#/components/schemas/UsageRecord" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/data-retention:
    get:
      operationId: getDataRetention
      summary: Describe the account's data retention
      x-scopes: [read]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: Its settings.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DataRetention" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: setDataRetention
      summary: Change the account's data retention
      x-scopes: [account]
      x-traits: [wholeAccount]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                zeroDataRetention:
                  { type: boolean, description: "Delete stopped sandboxes and named snapshots, now and from now on." }
                snapshots: { type: boolean, description: Turning it off deletes the account's snapshots. }
                monitoring: { type: boolean, description: Turning it off deletes its sandboxes' logs and histories. }
                deleteStoppedAfterMs:
                  type: integer
                  minimum: 0
                  maximum: 315360000000
                  description: Delete sandboxes that have been stopped or crashed for this long. 0 keeps them.
                confirm:
                  { type: boolean, description: "Must be true to turn on zero data retention, or if the change deletes something now." }
      responses:
        "200":
          description: Its settings.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/DataRetention" }
        default: { $ref: "#/components/responses/Error" }

  /v1/account:
    get:
      operationId: getOwnAccount
      summary: Describe the key's account
      x-scopes: [read]
      x-traits: [wholeAccount]
      x-function: getAccount
      responses:
        "200":
          description: The account.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Account" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: changeOwnAccount
      summary: Change the key's account
      x-scopes: [account]
      x-traits: [wholeAccount]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                defaultEnvironment: { type: string, description: An id or a name; empty for none. }
      responses:
        "200":
          description: The account.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Account" }
        default: { $ref: "#/components/responses/Error" }

  /v1/account/close:
    post:
      operationId: closeOwnAccount
      summary: Close the key's account
      x-scopes: [account]
      x-traits: [wholeAccount, neverForCode]
      x-function: closeAccount
      description: |
        Its sandboxes are stopped. Its keys, share codes, hosted ports and SSH forwards end at once.
        After 30 days it is erased. The last operator answers 409.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [confirm]
              additionalProperties: false
              properties:
                confirm: { type: string, description: The account's name or id. }
      responses:
        "200":
          description: It is closed.
          content:
            application/json:
              schema:
                type: object
                required: [account, recoveryCode]
                properties:
                  account: { $ref: "#/components/schemas/Account" }
                  recoveryCode: { type: string, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }

  /v1/account/reopen:
    post:
      operationId: reopenByCode
      summary: Reopen a closed account with its recovery code
      x-traits: [neverForCode]
      security: []
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [recoveryCode]
              additionalProperties: false
              properties:
                recoveryCode: { type: string }
      responses:
        "200":
          description: It is open, with a new key.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/AccountWithKey" }
        default: { $ref: "#/components/responses/Error" }

  /v1/account/erase:
    post:
      operationId: eraseOwnAccount
      summary: Erase the key's account
      x-scopes: [account]
      x-traits: [wholeAccount]
      x-function: eraseAccount
      description: |
        Its sandboxes, snapshots, images, environments, webhooks and name are deleted, for good. Its usage
        and audit records stay.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [confirm]
              additionalProperties: false
              properties:
                confirm: { type: string, description: The account's name or id. }
      responses:
        "204": { description: It is gone. Its files follow within seconds. }
        default: { $ref: "#/components/responses/Error" }

  /v1/accounts:
    post:
      operationId: createAccount
      summary: Create an account
      x-scopes: [operator]
      x-traits: [wholeAccount, neverForCode]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [name]
              additionalProperties: false
              properties:
                name: { $ref: "#/components/schemas/Name" }
                operator: { type: boolean, default: false }
                quotas: { $ref: "#/components/schemas/Quotas" }
      responses:
        "201":
          description: The account, with a key that has every scope.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/AccountWithKey" }
        default: { $ref: "#/components/responses/Error" }
    get:
      operationId: listAccounts
      summary: List accounts, oldest first
      x-scopes: [operator]
      x-traits: [wholeAccount]
      parameters:
        - $ref: "#/components/parameters/limit"
        - $ref: "#/components/parameters/cursor"
      responses:
        "200":
          description: One page.
          content:
            application/json:
              schema:
                type: object
                required: [accounts, nextCursor]
                properties:
                  accounts: { type: array, items: { $ref: "#/components/schemas/Account" } }
                  nextCursor: { type: [string, "null"] }
        default: { $ref: "#/components/responses/Error" }

  /v1/accounts/{account}:
    parameters:
      - { name: account, in: path, required: true, description: An id or a name., schema: { type: string } }
    get:
      operationId: getAccount
      summary: Describe an account
      x-scopes: [operator]
      x-traits: [wholeAccount]
      responses:
        "200":
          description: The account.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Account" }
        default: { $ref: "#/components/responses/Error" }
    patch:
      operationId: changeAccount
      summary: Change an account's quotas
      x-scopes: [operator]
      x-traits: [wholeAccount]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                quotas: { $ref: "#/components/schemas/Quotas" }
      responses:
        "200":
          description: The account.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/Account" }
        default: { $ref: "#/components/responses/Error" }

  /v1/accounts/{account}/key:
    parameters:
      - { name: account, in: path, required: true, description: An id or a name., schema: { type: string } }
    post:
      operationId: replaceFirstKey
      summary: Revoke an account's key named first, with all that it has given out, and make a new one
      x-scopes: [operator]
      x-traits: [wholeAccount, neverForCode]
      responses:
        "200":
          description: The account, with that key.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/AccountWithKey" }
        default: { $ref: "#/components/responses/Error" }

  /v1/accounts/{account}/close:
    parameters:
      - { name: account, in: path, required: true, description: An id or a name., schema: { type: string } }
    post:
      operationId: closeAccount
      summary: Close an account
      x-scopes: [operator]
      x-traits: [wholeAccount, neverForCode]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [confirm]
              additionalProperties: false
              properties:
                confirm: { type: string, description: The account's name or id. }
      responses:
        "200":
          description: It is closed, as by closeOwnAccount.
          content:
            application/json:
              schema:
                type: object
                required: [account, recoveryCode]
                properties:
                  account: { $ref: "#/components/schemas/Account" }
                  recoveryCode: { type: string, description: It is shown only here. }
        default: { $ref: "#/components/responses/Error" }

  /v1/accounts/{account}/reopen:
    parameters:
      - { name: account, in: path, required: true, description: An id or a name., schema: { type: string } }
    post:
      operationId: reopenAccount
      summary: Reopen a closed account
      x-scopes: [operator]
      x-traits: [wholeAccount, neverForCode]
      responses:
        "200":
          description: It is open, with a new key.
          content:
            application/json:
              schema: { $ref: "#/components/schemas/AccountWithKey" }
        default: { $ref: "#/components/responses/Error" }

  /v1/accounts/{account}/erase:
    parameters:
      - { name: account, in: path, required: true, description: An id or a name., schema: { type: string } }
    post:
      operationId: eraseAccount
      summary: Erase an account
      x-scopes: [operator]
      x-traits: [wholeAccount]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [confirm]
              additionalProperties: false
              properties:
                confirm: { type: string, description: The account's name or id. }
      responses:
        "204": { description: It is gone as by eraseOwnAccount. }
        default: { $ref: "#/components/responses/Error" }

components:
  securitySchemes:
    key:
      type: http
      scheme: bearer
      description: The owner's key is in the file `owner.key` in the state folder.

  parameters:
    sandbox:
      { name: sandbox, in: path, required: true, description: An id or a name., schema: { type: string } }
    volume:
      { name: volume, in: path, required: true, description: An id or a name., schema: { type: string } }
    image:
      name: image
      in: path
      required: true
      description: Its name, with each `/` written as `%2F`.
      schema: { $ref: "#/components/schemas/ImageName" }
    context: { name: context, in: path, required: true, schema: { $ref: "#/components/schemas/ContextId" } }
    start: { name: start, in: query, schema: { $ref: "#/components/schemas/StartCommand" } }
    ready: { name: ready, in: query, schema: { $ref: "#/components/schemas/ReadyCommand" } }
    exclude:
      name: exclude
      in: query
      description: What to leave out, as a line of .gitignore with no `!`, such as `*.o` or `/build/`.
      x-repeatable: 128
      schema: { type: string, minLength: 1, x-maxBytes: 4095 }
    command:
      name: command
      in: path
      required: true
      schema: { type: string, pattern: "^[A-Za-z0-9_-]{1,64}$", x-rule: be the id of a command }
    path:
      name: path
      in: query
      required: true
      description: Up to 4,095 bytes, percent-encoded. A relative one starts where commands do.
      schema: { type: string, minLength: 1 }
    limit: { name: limit, in: query, schema: { type: integer, minimum: 1, maximum: 1000, default: 100 } }
    cursor:
      name: cursor
      in: query
      description: The previous page's `nextCursor`.
      schema: { type: string, pattern: "^[0-9]{1,18}$", x-rule: be the "nextCursor" of an earlier page }
    idempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        For as long as the sandboxes that a request made exist, repeating it with this key gives
        those again. While the first is in progress that answers 409, and another request 400. A key that
        starts with `sbx-auto-` serves only a client's own retries: what it is making is deleted if the
        client leaves before the answer.
      schema:
        type: string
        pattern: "^[A-Za-z0-9._:/+=-]{1,255}$"
        x-rule: have up to 255 letters, digits and any of ._:/+=-
    account: { name: account, in: query, description: "Another one, for an operator.", schema: { type: string } }
    from: { name: from, in: query, description: "A date, or a time as in RFC 3339.", schema: { type: string } }
    to: { name: to, in: query, description: "Likewise, and not included.", schema: { type: string } }
    user: { name: user, in: query, schema: { $ref: "#/components/schemas/User" } }

  responses:
    Error:
      description: What went wrong, and what to do about it.
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error: { $ref: "#/components/schemas/Error" }

  schemas:
    Error:
      type: object
      required: [code, message]
      properties:
        code:
          description: In order, statuses 400, 401, 403, 404, 405, 409, 413 or 431, 429, 500, 502 and 503.
          enum: [invalid_request, unauthorized, forbidden, not_found, method_not_allowed, conflict,
                 too_large, rate_limited, internal, sandbox_failed, unavailable]
        message: { type: string }
        field: { type: string, description: "The field or parameter that is at fault, if one is. The message then starts with it, in quotes." }
        errno:
          type: string
          description: Where the guest refused a file request, such as ENOENT, EACCES or ENOSPC.
        paths: { type: array, items: { type: string }, description: The files for which a share or a commit was refused. }

    Status:
      type: object
      required: [version, guestKernel, storage, emulated, memoryLimitMib, templateLimitMib, walls, ready, offline]
      properties:
        offline: { type: boolean, description: "Neither sandboxes nor pulls reach other machines." }
        version: { type: string }
        guestKernel: { type: string }
        cpuBaseline:
          enum: [host, x86-64-v2, x86-64-v3, x86-64-v4]
          description: The CPU features that new guests get, as set by `sbx up --cpu-baseline`.
        storage: { enum: [reflink, copy], description: How a sandbox gets its disk. }
        emulated: { type: boolean }
        memoryLimitMib: { type: integer, description: For all running and paused sandboxes together. }
        templateLimitMib: { type: integer }
        allowedInternal: { type: array, items: { type: string }, description: The ranges of `sbx up --allow-internal`. }
        ready:
          description: What has been made ahead of requests.
          type: object
          required: [monitors, sandboxes]
          properties:
            monitors: { type: integer, description: "Jailed, and with no guest." }
            sandboxes: { type: integer, description: "Started, in the pool of `sbx up --pool`." }
        walls: { $ref: "#/components/schemas/Walls" }

    Walls:
      description: The protections of the jail that are in force, for new sandboxes or for one.
      type: array
      items: { enum: [seccomp, uid, namespaces, cgroup, landlock, limits] }

    Env:
      type: object
      description: At most 128 KiB in one variable, and 256 KiB in all.
      propertyNames: { pattern: "^[^=]+$", x-rule: have a name that is not empty and has no '=' }
      additionalProperties: { type: string }

    Name:
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$"
      description: It serves as an id, and so must not be 16 hexadecimal digits.
      x-not: "^[0-9a-f]{16}$"
      x-rule: have up to 63 letters, digits, '.', '_' and '-', start with a letter or a digit, and not look like an id

    ImageName:
      type: string
      pattern: "^[A-Za-z0-9][A-Za-z0-9._/:@-]{0,254}$"
      x-rule: have up to 255 letters, digits and any of ._/:@-, and start with a letter or a digit

    StartCommand:
      type: string
      x-maxBytes: 8192
      description: A shell command that starts a server, which every sandbox then begins with. It needs `ready`.

    ReadyCommand:
      type: string
      x-maxBytes: 8192
      description: A shell command that succeeds once that server is ready. It is tried for 5 minutes.

    CodeLanguage:
      type: string
      minLength: 1
      maxLength: 64
      default: python
      description: "`python`, `javascript`, `typescript`, `bash`, or that of another Jupyter kernel in the image."

    ContextId: { type: string, minLength: 1, maxLength: 64 }

    CodeContext:
      type: object
      required: [id, language, cwd]
      properties:
        id: { type: string }
        language: { type: string }
        cwd: { type: string, description: Where it has started. }

    CodeResult:
      description: A value or a picture, in each of the forms that it has.
      type: object
      additionalProperties: false
      required: [main]
      properties:
        main: { type: boolean, description: "It is the value of the last expression, and not something that was shown on the way." }
        text: { type: string }
        html: { type: string }
        markdown: { type: string }
        latex: { type: string }
        javascript: { type: string }
        svg: { type: string }
        png: { type: string, contentEncoding: base64 }
        jpeg: { type: string, contentEncoding: base64 }
        pdf: { type: string, contentEncoding: base64 }
        json: { description: Any JSON value. }
        data: { type: object, description: A table's columns by their names. }
        chart: { type: object, description: "A plot's `type`, `title`, axes and `elements`." }
        extra: { type: object, description: Other forms by their media types. }

    CodeEnding:
      type: object
      required: [executionCount, timedOut, truncated]
      properties:
        error:
          description: What the code has raised, or null.
          type: [object, "null"]
          additionalProperties: false
          required: [name, value, traceback]
          properties:
            name: { type: string }
            value: { type: string }
            traceback: { type: string, description: With the code's own line numbers. }
        executionCount: { type: integer, description: How many pieces of code its context has run. }
        timedOut: { type: boolean }
        truncated: { type: boolean, description: "Some was left out: a result of over 16 MiB, or in one answer more than 4 MiB of a stream or 16 MiB of results." }

    CodeRun:
      allOf: [{ $ref: "#/components/schemas/CodeEnding" }]
      required: [stdout, stderr, results]
      properties:
        stdout: { type: string }
        stderr: { type: string }
        results: { type: array, items: { $ref: "#/components/schemas/CodeResult" } }

    Assignment:
      type: string
      x-maxBytes: 32768
      pattern: "^[^=]+="
      x-rule: be NAME=VALUE

    Volume:
      type: object
      required: [id, name, sizeMib, createdAt, usedBy, inBucket]
      properties:
        inBucket: { $ref: "#/components/schemas/InBucket" }
        id: { type: string }
        name: { type: string }
        sizeMib: { type: integer }
        createdAt: { type: string, format: date-time }
        usedBy:
          description: The sandboxes that have it, which are one writer or any number of readers.
          type: array
          items:
            type: object
            required: [sandboxId, sandboxName, state, path, readOnly]
            properties:
              sandboxId: { type: string }
              sandboxName: { type: [string, "null"] }
              state: { type: string }
              path: { type: string }
              readOnly: { type: boolean }

    StoredItem:
      type: object
      required: [kind, id, name, state, quotaMib]
      properties:
        kind: { enum: [sandbox, snapshot, share, image, volume, buildCache] }
        id: { type: string }
        name: { type: [string, "null"] }
        state: { type: [string, "null"], description: Of a sandbox. }
        quotaMib: { type: integer, description: What it counts for in the account's quota of disk. }
        bytes: { type: integer, description: "What its files take, with what they share. Only in `getStorage`." }
        ownBytes: { type: integer, description: What deleting it alone would free. Likewise. }

    Storage:
      type: object
      required: [items, templateBytes, usedMib, quotaMib, freeBytes]
      properties:
        items: { type: array, items: { $ref: "#/components/schemas/StoredItem" } }
        templateBytes: { type: integer, description: "Of its templates, which are a cache and count for no quota." }
        usedMib: { type: integer, description: Of its quota. }
        quotaMib: { type: [integer, "null"] }
        freeBytes: { type: [integer, "null"], description: On the node. Only an operator's account is told. }

    SharedPaths:
      type: array
      maxItems: 10000
      items: { type: string, x-maxBytes: 4095, pattern: "^/", x-rule: be a path that starts with / }

    Labels:
      type: object
      maxProperties: 64
      propertyNames:
        pattern: "^[A-Za-z0-9._/-]{1,128}$"
        x-rule: have a name of up to 128 letters, digits, '.', '_', '/' and '-'
      additionalProperties: { type: string, x-maxBytes: 1024 }

    NetworkMode:
      description: Public addresses, nothing, or what `allow` lists. Internal addresses stay blocked in all, but for services.
      enum: [internet, none, allowList]
      default: internet

    AllowList:
      description: >
        A name such as `*.example.com` opens ports 80 and 443 for that name alone, and `db.example.com:5432`
        another port. `GET|HEAD example.com/docs` allows only those requests. An entry may also be an
        address, a CIDR, or the name of a service. Giving it implies `allowList`, and with `internet` it
        takes only services. An entry that could open nothing is refused.
      type: array
      maxItems: 256
      items: { type: string }

    DenyList:
      description: Entries like those of `allow`, which win over them and over `internet`.
      type: array
      maxItems: 256
      items: { type: string }

    Service:
      type: object
      required: [name, target]
      properties:
        name: { type: string }
        target: { type: string, description: "A name, an address or a range, with its ports." }

    NetworkRecord:
      description: Events that are alike in all but their times and their bytes.
      type: object
      required: [kind, verdict, name, address, port, method, path, status, reason, secrets, count,
                 bytesSent, bytesReceived, firstAt, lastAt]
      properties:
        kind: { enum: [dns, tcp, tls, http], description: "A lookup, a connection that was passed through, or a request." }
        verdict: { enum: [allowed, refused, failed] }
        name: { type: [string, "null"], description: That the sandbox asked for. }
        address: { type: [string, "null"], description: "That was reached, or else the one that it asked for." }
        port: { type: [integer, "null"] }
        method: { type: [string, "null"] }
        path: { type: [string, "null"], description: Without its query. }
        status: { type: [integer, "null"] }
        reason: { type: [string, "null"], description: "The rule that refused it, or what went wrong." }
        secrets: { type: array, items: { type: string }, description: The names of those that were put in. }
        count: { type: integer }
        bytesSent: { type: integer }
        bytesReceived: { type: integer }
        firstAt: { type: string, format: date-time }
        lastAt: { type: string, format: date-time }

    Bandwidth:
      description: Each way, for the interface, hosted ports and SSH together. 0 leaves only the account's ceiling.
      type: integer
      minimum: 0
      maximum: 1000000
      default: 1000

    HostedPort:
      type: object
      required: [port, url, token, accessUrl, public, wake, localhost, createdAt]
      properties:
        port: { type: integer }
        url: { type: string }
        token: { type: [string, "null"], description: For the header `X-Sandboxer-Token`. Null if public. }
        accessUrl: { type: string, description: The URL with the token in it. }
        public: { type: boolean }
        wake: { type: boolean }
        localhost: { type: boolean }
        createdAt: { type: string, format: date-time }

    Settings:
      description: |
        What a copy can have other than its original. `env` and `labels` add to the original's, and
        0 lifts a limit.
      type: object
      properties:
        name: { $ref: "#/components/schemas/Name", description: Also its host name. For one sandbox only. }
        env: { $ref: "#/components/schemas/Env" }
        labels: { $ref: "#/components/schemas/Labels" }
        ttlMs: { type: integer, minimum: 0, maximum: 315360000000, description: It is stopped after this long. Up to 10 years. }
        onExpiry: { enum: [stop, halt, delete], default: stop, description: "What the end of its lifetime does. `halt` stops it, and keeps no memory." }
        idleMs:
          type: integer
          minimum: 0
          maximum: 315360000000
          description: It is stopped after this long with no command, connection or CPU use, and wakes when it is used.
        diskBytesPerSecond: { type: integer, minimum: 0, maximum: 1099511627776 }
        diskOpsPerSecond: { type: integer, minimum: 0, maximum: 1099511627776 }
        network: { $ref: "#/components/schemas/NetworkMode" }
        allow: { $ref: "#/components/schemas/AllowList" }
        deny: { $ref: "#/components/schemas/DenyList" }
        bandwidthMbit: { $ref: "#/components/schemas/Bandwidth" }
        autoSnapshotMs:
          { type: integer, minimum: 0, maximum: 315360000000, description: Keep a snapshot of its disk this often; 1000 or more. }
        autoSnapshotsKept: { type: integer, minimum: 1, maximum: 100, default: 3 }
        pinCpus:
          description: A host CPU for each vCPU in turn, starting over if there are fewer.
          type: array
          maxItems: 32
          items: { type: integer, minimum: 0, maximum: 1023 }
        trace:
          { type: boolean, default: false, description: Log up to 64 MiB of exits and requests. }
        environment:
          type: string
          description: An id or a name. A copy can have another only if its original has held no secret.
        noEnv: { type: boolean, description: "No environment, not even the default one, and no token." }
        snapshots: { type: boolean, description: "With false none is kept, of its copies either." }
        monitoring: { type: boolean, description: "With false no output, log or history is kept. Likewise." }

    NewSandbox:
      allOf: [{ $ref: "#/components/schemas/Settings" }]
      unevaluatedProperties: false
      properties:
        volumes:
          type: array
          maxItems: 8
          description: It has them until it is deleted. They need the scope `volumes`.
          items:
            type: object
            additionalProperties: false
            required: [name, path]
            properties:
              name: { type: string, minLength: 1, x-maxBytes: 63, description: The volume's name or id. }
              path: { type: string, x-maxBytes: 1024, pattern: "^/", x-rule: "start with /", description: Where it is mounted. }
              readOnly: { type: boolean, default: false }
        from:
          type: string
          description: The id, name or share code of a snapshot to copy. It excludes the fields below.
        image: { type: string, x-maxBytes: 255, default: base }
        cpus: { type: integer, minimum: 1, maximum: 32, default: 1 }
        memoryMib:
          { type: integer, minimum: 128, maximum: 1048576, default: 512, description: At most the host's memory. }
        diskMib:
          type: integer
          minimum: 1
          maximum: 2097152
          description: At least the image's size. By default 4096, or 2 GiB more than a large image.
        init: { type: boolean, default: false, description: Run the image's /sbin/init as PID 1. }
        main:
          type: boolean
          default: false
          description: Start the image's entrypoint and command at each boot, as the command `main`.
        cold:
          type: boolean
          default: false
          description: Boot a kernel of its own instead of restoring a template.
        kernel: { $ref: "#/components/schemas/Name", description: The name of a stored kernel. It implies `cold`. }
        bootArgs:
          { type: string, x-maxBytes: 1023, description: Added to our own. It implies `cold`. }

    Sandbox:
      type: object
      required: [id, name, state, stateReason, image, cpus, memoryMib, diskMib, cold, init, labels,
                 ttlMs, diskBytesPerSecond, diskOpsPerSecond, autoSnapshotMs, autoSnapshotsKept,
                 kernel, bootArgs, pinCpus, trace, parentId, snapshotId, createdAt, expiresAt, walls,
                 network, allow, deny, bandwidthMbit, ipv4Address, ipv6Address, sshEndpoint, sshHostKey,
                 environment, environmentVersion, noEnv, snapshots, monitoring, onExpiry, idleMs, main,
                 volumes, node, inBucket, uploadedAt]
      properties:
        id: { type: string, pattern: "^[0-9a-f]{16}$" }
        name: { type: [string, "null"] }
        state: { enum: [starting, running, pausing, paused, stopping, stopped, crashed, lost] }
        node: { type: [string, "null"], description: "In a cluster, the name of the one that has it." }
        inBucket: { $ref: "#/components/schemas/InBucket" }
        uploadedAt: { type: [string, "null"], format: date-time, description: When the bucket last got it whole. }
        stateReason:
          type: [string, "null"]
          description: Why it stopped unasked or lost its memory. It can quote the guest's console.
        image: { type: string }
        cpus: { type: integer }
        memoryMib: { type: integer }
        diskMib: { type: integer }
        cold: { type: boolean }
        init: { type: boolean }
        labels: { $ref: "#/components/schemas/Labels" }
        ttlMs: { type: [integer, "null"] }
        onExpiry: { enum: [stop, halt, delete] }
        idleMs: { type: [integer, "null"] }
        main: { type: boolean }
        volumes:
          type: array
          items:
            type: object
            required: [id, name, path, readOnly]
            properties:
              id: { type: string }
              name: { type: string }
              path: { type: string }
              readOnly: { type: boolean }
              owner: { type: string, description: Who gets a new volume in place of root. E2B's SDKs set it. }
        diskBytesPerSecond: { type: [integer, "null"] }
        diskOpsPerSecond: { type: [integer, "null"] }
        autoSnapshotMs: { type: [integer, "null"] }
        autoSnapshotsKept: { type: integer }
        kernel: { type: [string, "null"] }
        bootArgs: { type: [string, "null"] }
        pinCpus: { type: array, items: { type: integer } }
        trace: { type: boolean }
        environment: { type: [string, "null"] }
        environmentVersion: { type: [integer, "null"] }
        noEnv: { type: boolean }
        snapshots: { type: boolean }
        monitoring: { type: boolean }
        network: { $ref: "#/components/schemas/NetworkMode" }
        allow: { $ref: "#/components/schemas/AllowList" }
        deny: { $ref: "#/components/schemas/DenyList" }
        bandwidthMbit: { $ref: "#/components/schemas/Bandwidth" }
        ipv4Address: { type: [string, "null"], description: Behind NAT. It can change at each start. }
        ipv6Address: { type: [string, "null"], description: Null unless the node has a prefix. }
        sshEndpoint:
          type: [string, "null"]
          description: HOST:PORT. Null for a sandbox of `/v1/run`, and once the node's ports have run out.
        sshHostKey: { type: [string, "null"], description: As in known_hosts after the host's name. }
        parentId: { type: [string, "null"], description: The sandbox that it is a fork of. }
        snapshotId: { type: [string, "null"], description: The snapshot that it was made from. }
        createdAt: { type: string, format: date-time }
        expiresAt: { type: [string, "null"], format: date-time }
        walls: { $ref: "#/components/schemas/Walls" }

    Node:
      type: object
      required: [id, name, address, version, state, self, sandboxes, uploading, memoryUsedMib,
                 memoryLimitMib, seenAt]
      properties:
        id: { type: string }
        name: { type: string }
        address: { type: string, description: Where the other nodes reach it. }
        version: { type: string }
        state:
          enum: [ready, draining, drained, silent, lost]
          description: It is `silent` after 3 seconds without a report, and `lost` after 20.
        self: { type: boolean, description: It is the one that has answered. }
        sandboxes: { type: integer, description: Those that are running or paused. }
        uploading: { type: integer, description: How many of its things the bucket lacks. }
        memoryUsedMib: { type: integer }
        memoryLimitMib: { type: integer }
        seenAt: { type: string, format: date-time }

    InBucket:
      type: [boolean, "null"]
      description: Whether a cluster's bucket has it as it is now. Null on a machine that stands alone.

    Snapshot:
      type: object
      required: [id, name, sandboxId, automatic, hasMemory, image, cpus, memoryMib, diskMib, createdAt,
                 shared, holdsRemovedSecrets, inBucket]
      properties:
        inBucket: { $ref: "#/components/schemas/InBucket" }
        id: { type: string }
        name: { type: [string, "null"], description: An automatic one has none. }
        sandboxId: { type: string }
        automatic: { type: boolean }
        shared: { type: boolean }
        holdsRemovedSecrets: { type: boolean, description: "It has held one. Its memory is deleted; its disk is kept." }
        hasMemory: { type: boolean, description: "Without, a sandbox boots from its disk." }
        image: { type: string }
        cpus: { type: integer }
        memoryMib: { type: integer }
        diskMib: { type: integer }
        createdAt: { type: string, format: date-time }

    Image:
      type: object
      required: [name, kind, digest, diskMib, env, user, workingDir, entrypoint, cmd, start, ready, createdAt]
      properties:
        name: { type: string }
        kind: { enum: [oci, docker, rootfs, ext4, builtin] }
        digest: { type: [string, "null"] }
        diskMib: { type: integer, description: The smallest disk that it fits on. }
        env: { type: [array, "null"], items: { type: string } }
        user: { type: [string, "null"] }
        workingDir: { type: [string, "null"] }
        entrypoint: { type: [array, "null"], items: { type: string } }
        cmd: { type: [array, "null"], items: { type: string } }
        start: { type: [string, "null"], description: The server that every sandbox begins with. }
        ready: { type: [string, "null"] }
        createdAt: { type: [string, "null"], format: date-time }

    Encoding:
      description: Of `input`, and of a result's output. As utf8, invalid bytes become U+FFFD.
      enum: [utf8, base64]
      default: utf8

    Bytes:
      x-rule: 'be a string with no NUL, or {"base64": ...} for bytes'
      oneOf:
        - type: string
        - description: An argument or a path that is not UTF-8.
          type: object
          required: [base64]
          additionalProperties: false
          properties:
            base64: { type: string }

    User:
      { type: string, x-maxBytes: 255, description: "USER or USER:GROUP, as names or numbers. By default the image's." }

    Mode:
      { type: string, pattern: "^[0-7]{3,4}$", x-rule: be octal digits like 0644, description: Permission bits in octal. }

    FileEntry:
      type: object
      required: [name, type, size, mode, uid, gid, modifiedAt, target]
      properties:
        name: { type: string, description: Bytes that are not UTF-8 become U+FFFD. }
        nameBase64: { type: string, description: "The exact name, only if it is not UTF-8." }
        type: { enum: [file, directory, symlink, fifo, socket, device, other] }
        size: { type: integer }
        mode: { $ref: "#/components/schemas/Mode" }
        uid: { type: integer }
        gid: { type: integer }
        modifiedAt: { type: string, format: date-time }
        target: { type: [string, "null"], description: Of a symbolic link. }
        targetBase64: { type: string, description: "The exact target, only if it is not UTF-8." }

    Metrics:
      description: |
        Times and transfers are counted from the guest's boot, so a rate is the difference between
        two answers divided by that of `uptimeMs`. A guest can lie about all of it.
      type: object
      required: [uptimeMs, cpu, memory, disk, network]
      properties:
        uptimeMs: { type: integer }
        cpu:
          type: object
          required: [count, busyMs]
          properties:
            count: { type: integer }
            busyMs: { type: integer, description: Summed over all vCPUs. }
        memory:
          type: object
          required: [totalBytes, usedBytes]
          properties:
            totalBytes: { type: integer }
            usedBytes: { type: integer, description: Without caches that can be dropped. }
            cacheBytes: { type: integer, description: Of files. }
        disk:
          description: The root disk.
          type: object
          required: [totalBytes, usedBytes, readBytes, writtenBytes]
          properties:
            totalBytes: { type: integer }
            usedBytes: { type: integer }
            readBytes: { type: integer }
            writtenBytes: { type: integer }
        network:
          description: Without loopback.
          type: object
          required: [receivedBytes, sentBytes]
          properties:
            receivedBytes: { type: integer }
            sentBytes: { type: integer }

    Process:
      type: object
      required: [pid, parentPid, name, argv, state, uid, user, threads, cpuMs, memoryBytes]
      properties:
        pid: { type: integer }
        parentPid: { type: integer }
        name: { type: string }
        argv: { type: array, items: { type: string }, description: The first 1 KiB. }
        state: { enum: [running, sleeping, blocked, stopped, zombie] }
        uid: { type: integer }
        user: { type: [string, "null"] }
        threads: { type: integer }
        cpuMs: { type: integer, description: Since it started. }
        memoryBytes: { type: integer, description: Resident. }

    TerminalSize:
      type: object
      additionalProperties: false
      properties:
        columns: { type: integer, minimum: 1, maximum: 65535, default: 80 }
        rows: { type: integer, minimum: 1, maximum: 65535, default: 24 }

    CommandStatus:
      type: object
      required: [id, argv, state, pid, startedAt, terminal, stdinOpen, stdoutBytes, stderrBytes, exit]
      properties:
        id: { type: string }
        argv: { type: array, items: { type: string }, description: The first 1 KiB. }
        state: { enum: [running, exited] }
        pid: { type: [integer, "null"], description: "In the guest, while it runs." }
        startedAt: { type: string, format: date-time }
        terminal: { type: boolean }
        stdinOpen: { type: boolean }
        stdoutBytes: { type: integer, description: "Written so far, and so the next offset." }
        stderrBytes: { type: integer }
        exit: { oneOf: [{ $ref: "#/components/schemas/Exit" }, { type: "null" }] }

    Command:
      type: object
      properties:
        argv:
          description: The program and its arguments. No shell is involved.
          type: array
          minItems: 1
          maxItems: 16384
          items: { $ref: "#/components/schemas/Bytes" }
        env: { $ref: "#/components/schemas/Env" }
        cwd: { type: string, x-maxBytes: 4095, description: The default is the user's home. }
        user: { $ref: "#/components/schemas/User" }
        timeoutMs: { type: integer, minimum: 1, maximum: 2592000000 }
        input: { type: string, x-maxBytes: 1048576, description: Standard input; at most 1 MiB as written here. }
        maxOutputBytes:
          description: Of each stream in a JSON result. More output loses its middle.
          type: integer
          minimum: 2
          maximum: 4194304
          default: 4194304
        openStdin:
          type: boolean
          description: |
            Leave standard input open for writeCommandInput. It needs events, or startCommand. The
            default is true where those are used with `terminal`, and otherwise false.
        terminal:
          description: Run it on a terminal of this size. All its output is then `stdout`.
          $ref: "#/components/schemas/TerminalSize"
        encoding: { $ref: "#/components/schemas/Encoding" }

    Exit:
      type: object
      required: [exitCode, signal, timedOut, outOfMemory, memoryLimitMib]
      properties:
        exitCode:
          type: integer
          description: |
            128+N after signal N; 124 after the timeout; 126 and 127
            as in a shell.
        signal: { type: [integer, "null"] }
        timedOut: { type: boolean }
        outOfMemory: { type: boolean, description: It was killed because the sandbox ran out of memory. }
        memoryLimitMib: { type: [integer, "null"], description: "If so, how much of that all commands have together." }

    Result:
      allOf: [{ $ref: "#/components/schemas/Exit" }]
      required: [commandId, stdout, stderr, truncated]
      properties:
        commandId: { type: string }
        stdout: { type: string }
        stderr: { type: string }
        truncated: { type: boolean, description: "Output is missing. Beyond 4 MiB, a stream loses its middle." }

    Event:
      type: object
      required: [type]
      oneOf:
        - required: [message]
          properties:
            type: { const: progress }
            message: { type: string }
        - required: [sandbox]
          properties:
            type: { const: created }
            sandbox: { $ref: "#/components/schemas/Sandbox" }
        - required: [image]
          properties:
            type: { const: imported }
            image: { $ref: "#/components/schemas/Image" }
        - required: [text]
          description: A piece of a build's output.
          properties:
            type: { const: log }
            text: { type: string }
        - required: [entry]
          properties:
            type: { const: entry }
            entry: { $ref: "#/components/schemas/FileEntry" }
        - required: [change, path, directory]
          properties:
            type: { const: change }
            change:
              enum: [created, modified, removed, attributes, lost]
              description: After `lost`, whose path is empty, changes are missing because they came too fast.
            path: { type: string, description: From the watched directory. }
            pathBase64: { type: string, description: "Its bytes, only if they are not UTF-8." }
            directory: { type: boolean }
        - properties:
            type: { enum: [watching, end] }
        - required: [sandboxId, commandId]
          properties:
            type: { const: started }
            sandboxId: { type: string }
            commandId: { type: string }
            pid: { type: [integer, "null"] }
        - required: [stream, text]
          properties:
            type: { const: printed }
            stream: { enum: [stdout, stderr] }
            text: { type: string }
        - required: [result]
          properties:
            type: { const: result }
            result: { $ref: "#/components/schemas/CodeResult" }
        - allOf: [{ $ref: "#/components/schemas/CodeEnding" }]
          properties:
            type: { const: finished }
        - required: [offset, data]
          properties:
            type: { enum: [stdout, stderr] }
            offset: { type: integer }
            data: { type: string, contentEncoding: base64 }
        - required: [stream, offset, length]
          description: These bytes are no longer kept.
          properties:
            type: { const: gap }
            stream: { enum: [stdout, stderr] }
            offset: { type: integer }
            length: { type: integer }
        - allOf: [{ $ref: "#/components/schemas/Exit" }]
          properties:
            type: { const: exit }
        - required: [error]
          properties:
            type: { const: error }
            error: { $ref: "#/components/schemas/Error" }

    Execution:
      type: object
      required: [value, error, logs, logsTruncated, calls]
      properties:
        value: { description: What the code returned. Null after an error. }
        error:
          type: [object, "null"]
          required: [code, message]
          properties:
            code:
              enum: [exception, time_limit, memory_limit, call_limit, input_limit, result_limit, bad_value,
                     bad_frame, exited]
            message: { type: string }
        logs: { type: string, description: The first 64 KiB that it printed. }
        logsTruncated: { type: boolean }
        calls: { type: integer, description: Of `api.call`. }

    DnsName:
      type: string
      maxLength: 254
      pattern: "^([A-Za-z0-9_-]{1,63}[.])*[A-Za-z0-9_-]{1,63}[.]?$"
      description: In ASCII, so an international name is given as `xn--`.

    InspectedUrl:
      type: string
      maxLength: 8192
      pattern: "^https?://[!-~]+$"
      description: Of a public site, or of one of your hosted ports.

    Issuers: { type: string, maxLength: 262144, description: "Trust these certificates, in PEM, and not the node's." }

    ProbeTimeout: { type: integer, minimum: 1, maximum: 60000, default: 10000 }

    Inspection:
      description: An inspection's other fields are there as far as it got.
      type: object
      required: [outcome, reason, observedAt, observedFrom, limits]
      properties:
        outcome:
          enum: [positive, negative, probe_failed]
          description: A timeout, a SERVFAIL, a refused address or a status of 429 or 503 is `probe_failed`, and shows nothing.
        reason: { type: string }
        observedAt: { type: string, format: date-time }
        observedFrom: { type: string }
        limits: { type: array, items: { type: string }, description: What it does not show. }

    JwtInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        header: { type: object }
        claims: { type: object }
        issuedAt: { type: string, format: date-time }
        notBefore: { type: string, format: date-time }
        expiresAt: { type: string, format: date-time }
        expired: { type: boolean }
        notYetValid: { type: boolean }
        keyType: { type: string, description: Of the key that was tried. }

    DnsInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        records:
          description: With the aliases that lead to them.
          type: array
          items:
            type: object
            required: [name, type, ttl, value]
            properties:
              name: { type: string }
              type: { type: string }
              ttl: { type: integer }
              value: { type: string, description: "The address, the name or the text." }
              priority: { type: integer, description: Of MX and SRV. }
              weight: { type: integer, description: Of SRV. }
              port: { type: integer, description: Of SRV. }
              flags: { type: integer, description: Of CAA. }
              tag: { type: string, description: Of CAA. }
              mailbox: { type: string, description: "Of SOA, like the rest." }
              serial: { type: integer }
              refresh: { type: integer }
              retry: { type: integer }
              expire: { type: integer }
              minimum: { type: integer }

    MailInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        name: { type: string, description: That was looked up. }
        record: { type: string }

    SpfInspection:
      allOf: [{ $ref: "#/components/schemas/MailInspection" }]
      properties:
        terms:
          type: array
          items:
            type: object
            required: [name]
            properties:
              qualifier: { enum: [pass, fail, softfail, neutral], description: A modifier has none. }
              name: { type: string }
              value: { type: string }
        lookups: { type: integer, description: "With those of the records that it includes. The count stops at 11." }
        followed:
          description: The records that `include` and `redirect` lead to.
          type: array
          items:
            type: object
            required: [name, record]
            properties:
              name: { type: string }
              record: { type: string }
        otherSenders: { enum: [pass, fail, softfail, neutral], description: Absent if a redirect that depends on the sender decides. }

    DmarcInspection:
      allOf: [{ $ref: "#/components/schemas/MailInspection" }]
      properties:
        tags: { type: object, additionalProperties: { type: string } }
        policy: { enum: [none, quarantine, reject], description: For the domain that was asked about. }
        subdomainPolicy: { enum: [none, quarantine, reject] }
        percent: { type: integer }

    DkimInspection:
      allOf: [{ $ref: "#/components/schemas/MailInspection" }]
      properties:
        tags: { type: object, additionalProperties: { type: string } }
        keyType: { enum: [rsa, ed25519] }
        keyBits: { type: integer }

    HeadersInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        status: { type: integer }
        securityHeaders: { type: object, additionalProperties: { type: string } }
        missing:
          description: |
            Which of HSTS, Content-Security-Policy, `nosniff`, protection against frames and
            Referrer-Policy are absent or without effect.
          type: array
          items: { type: string }
        headers: { type: object, additionalProperties: { type: string }, description: Cookies are hidden. }

    TlsInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        version: { type: string }
        cipher: { type: string }
        valid: { type: boolean, description: "The chain is trusted, in date, strong enough, and for this host." }
        names: { type: array, items: { type: string } }
        expiresAt: { type: string, format: date-time }
        daysLeft: { type: integer }
        chain:
          description: As the server sent it.
          type: array
          items:
            type: object
            required: [subject, issuer, keyType, keyBits, signature, sha256]
            properties:
              subject: { type: string }
              issuer: { type: string }
              notBefore: { type: string, format: date-time }
              notAfter: { type: string, format: date-time }
              keyType: { type: string }
              keyBits: { type: integer }
              signature: { type: string }
              sha256: { type: string }

    RedirectInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        hops:
          description: Those that answered.
          type: array
          items:
            type: object
            required: [url, status]
            properties:
              url: { type: string }
              status: { type: integer }
              location: { type: string }

    CorsInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        preflight: { type: boolean, description: Whether a browser sends one. }
        status: { type: integer }
        headers: { type: object, additionalProperties: { type: string }, description: Those that concern CORS. }

    CallerInspection:
      allOf: [{ $ref: "#/components/schemas/Inspection" }]
      properties:
        address: { type: string }
        tls: { type: boolean }
        headers:
          description: A value is hidden unless its header is known to hold no credential.
          type: array
          items:
            type: object
            required: [name, value]
            properties:
              name: { type: string }
              value: { type: string }

    Scope:
      enum: [read, create, exec, files, lifecycle, network, snapshots, images, environments, webhooks,
             audit, keys, account, metrics, operator, inspect, volumes]

    Key:
      type: object
      required: [id, name, scopes, sandboxes, environments, ownOnly, createdBy, createdAt, expiresAt]
      properties:
        id: { type: string }
        name: { type: string }
        scopes: { type: array, items: { $ref: "#/components/schemas/Scope" } }
        sandboxes: { type: [array, "null"], items: { type: string }, description: Ids; null is all. }
        environments: { type: [array, "null"], items: { type: string }, description: Likewise. }
        ownOnly: { type: boolean, description: It reaches only the sandboxes and snapshots that it has made. }
        createdBy: { type: [string, "null"], description: The id of a key. }
        createdAt: { type: string, format: date-time }
        expiresAt: { type: [string, "null"], format: date-time }

    KeyAccess:
      type: object
      required: [access]
      properties:
        access: { type: array, items: { $ref: "#/components/schemas/Access" } }

    Access:
      type: object
      required: [kind, id, name, sandboxId]
      properties:
        kind: { enum: [key, signIn, desktopLink, shell, sshKey, hostedPort, shareCode, webhook, recoveryCode] }
        id: { type: string, description: "Its own; a hosted port's number, or a shared snapshot's id." }
        name: { type: [string, "null"], description: "Of the key, the snapshot or the sandbox." }
        sandboxId: { type: [string, "null"] }

    SignIn:
      type: object
      required: [id, opened, address, createdAt, expiresAt]
      properties:
        id: { type: string }
        opened: { type: boolean, description: A browser has used its link. }
        address: { type: [string, "null"], description: Of that browser. }
        createdAt: { type: string, format: date-time }
        expiresAt: { type: string, format: date-time }

    DesktopLink:
      type: object
      required: [id, createdAt, expiresAt]
      properties:
        id: { type: string }
        createdAt: { type: string, format: date-time }
        expiresAt: { type: string, format: date-time }

    Quotas:
      description: |
        No limit is given as 0, and shown as null. The account's running sandboxes share the last three.
      type: object
      additionalProperties: false
      properties:
        sandboxes: &quota { type: [integer, "null"], minimum: 0, maximum: 1000000000 }
        cpus: *quota
        memoryMib: *quota
        diskMib: *quota
        requestsPerMinute: *quota
        bandwidthMbit: *quota
        diskBytesPerSecond: { type: [integer, "null"], minimum: 0, maximum: 1099511627776 }
        diskOpsPerSecond: *quota

    Account:
      type: object
      required: [id, name, operator, state, quotas, inUse, zeroDataRetention, defaultEnvironment, createdAt, erasedAfter]
      properties:
        id: { type: string }
        name: { type: [string, "null"], description: Null once it is erased. }
        operator: { type: boolean }
        state: { enum: [open, closed, erased] }
        quotas: { $ref: "#/components/schemas/Quotas" }
        inUse: { $ref: "#/components/schemas/Quotas" }
        zeroDataRetention: { type: boolean, description: Closing the account then deletes its sandboxes. }
        defaultEnvironment: { type: [string, "null"] }
        createdAt: { type: string, format: date-time }
        erasedAfter: { type: [string, "null"], format: date-time, description: While it is closed. }

    AccountWithKey:
      type: object
      required: [account, secret]
      properties:
        account: { $ref: "#/components/schemas/Account" }
        secret: { type: string, description: Of its key named first. It is shown only here. }

    DataRetention:
      type: object
      required: [zeroDataRetention, snapshots, monitoring, archivedSandboxes, liveSandboxes, monitoredSandboxes,
                 namedSnapshots, automaticSnapshots, deleting, deleteStoppedAfterMs]
      properties:
        deleteStoppedAfterMs: { type: [integer, "null"] }
        zeroDataRetention: { type: boolean }
        snapshots: { type: boolean }
        monitoring: { type: boolean }
        archivedSandboxes: { type: integer, description: Those that are stopped or have crashed. }
        liveSandboxes: { type: integer, description: Those that are running or paused. }
        monitoredSandboxes: { type: integer, description: Those that have monitoring on. }
        namedSnapshots: { type: integer }
        automaticSnapshots: { type: integer }
        deleting: { type: boolean, description: The node has yet to finish some deletion. }

    EnvironmentContent:
      description: Each entry is added or replaced, and null removes it. At most 1 MiB in all.
      type: object
      properties:
        variables:
          type: object
          maxProperties: 2048
          propertyNames:
            pattern: "^[A-Za-z_.-][A-Za-z0-9_.-]{0,254}$"
            x-not: "^SANDBOXER_"
            x-rule: have a name of letters, digits, '_', '.' and '-' that starts with no digit, and not with SANDBOXER_
          additionalProperties:
            x-rule: 'be a string of up to 120 KiB, or {"value": that, "secret": a boolean, "onlyTo": up to 32 hosts, "headers": up to 32 names, "keepPrefix": a string}'
            oneOf:
              - { type: [string, "null"], x-maxBytes: 122880, description: A string is secret. }
              - type: object
                required: [value]
                additionalProperties: false
                properties:
                  value: { type: string, x-maxBytes: 122880 }
                  secret: { type: boolean, default: true }
                  onlyTo:
                    description: >
                      Guests get a placeholder, and these hosts get the value. Leaving it out keeps the
                      hosts that the variable has, and an empty list hands the value to guests.
                    type: array
                    maxItems: 32
                    items: { type: string, x-maxBytes: 300 }
                  headers:
                    description: The only ones that the value is put in. By default, `Authorization` and the usual ones for keys.
                    type: array
                    maxItems: 32
                    items: { type: string, x-maxBytes: 64 }
                  keepPrefix: { type: string, x-maxBytes: 64, description: "The start of the value, which placeholders then have too." }
        files:
          description: By their paths, which start with `/` or `~/`.
          type: object
          maxProperties: 2048
          propertyNames: { x-maxBytes: 1024 }
          additionalProperties: { type: [string, "null"], contentEncoding: base64 }
        repositories:
          description: Logins for git over HTTPS, by host.
          type: object
          maxProperties: 2048
          propertyNames:
            pattern: "^[A-Za-z0-9._:-]{1,253}$"
            x-rule: have a host name, like git.example.com or git.example.com:8443
          additionalProperties:
            type: [object, "null"]
            required: [username, password]
            additionalProperties: false
            properties:
              username: { type: string, x-maxBytes: 8192 }
              password: { type: string, x-maxBytes: 8192 }
              inGuest: { type: boolean, default: false, description: "Hand guests the password itself, and not a placeholder." }
        sshKeys:
          description: Private keys, by their names in `~/.ssh`.
          type: object
          maxProperties: 2048
          propertyNames: { pattern: "^[A-Za-z0-9_-][A-Za-z0-9._-]{0,62}$", x-rule: have a file name like id_ed25519 }
          additionalProperties: { type: [string, "null"] }

    Environment:
      type: object
      required: [id, name, version, thirdParty, variables, files, repositories, repositoriesInGuest, sshKeys,
                 createdAt, updatedAt]
      properties:
        id: { type: string }
        name: { type: string }
        version: { type: integer }
        thirdParty: { type: boolean }
        variables:
          type: array
          items:
            type: object
            required: [name, secret, onlyTo, headers]
            properties:
              name: { type: string }
              secret: { type: boolean }
              onlyTo: { type: array, items: { type: string }, description: Empty if guests get the value. }
              headers: { type: array, items: { type: string }, description: Empty for the usual ones. }
        files: { type: array, items: { type: string } }
        repositories: { type: array, items: { type: string } }
        repositoriesInGuest: { type: array, items: { type: string }, description: Those whose passwords guests get. }
        sshKeys: { type: array, items: { type: string } }
        createdAt: { type: string, format: date-time }
        updatedAt: { type: string, format: date-time }

    EventType:
      enum: [sandbox.created, sandbox.ready, sandbox.paused, sandbox.stopped, sandbox.resumed,
             sandbox.forked, sandbox.expired, sandbox.crashed, sandbox.lost, sandbox.deleted,
             snapshot.saved]

    Webhook:
      type: object
      required: [id, url, events, createdAt, disabledReason]
      properties:
        id: { type: string }
        url: { type: string }
        events: { type: array, items: { $ref: "#/components/schemas/EventType" } }
        createdAt: { type: string, format: date-time }
        disabledReason: { type: [string, "null"], description: Why nothing is delivered to it any more. }

    Delivery:
      type: object
      required: [id, type, data, createdAt, state, attempts, nextAttemptAt, status, error]
      properties:
        id: { type: string, description: As in the header `webhook-id`. }
        type: { $ref: "#/components/schemas/EventType" }
        data: { type: object }
        createdAt: { type: string, format: date-time }
        state: { enum: [pending, delivered, failed] }
        attempts: { type: integer }
        nextAttemptAt: { type: [string, "null"], format: date-time }
        status: { type: [integer, "null"], description: Of the last answer. }
        error: { type: [string, "null"] }

    AuditRecord:
      type: object
      required: [time, keyId, keyName, by, fromSandbox, address, action, subject, subjectName, status, repeats]
      properties:
        time: { type: string, format: date-time }
        keyId: { type: [string, "null"] }
        keyName: { type: [string, "null"], description: At the time. }
        by: { type: [string, "null"], description: "`retention` or `operator NAME`, if it was not the account's own act." }
        fromSandbox: { type: [string, "null"], description: For a request from inside one. }
        address: { type: [string, "null"] }
        action: { type: string, description: "The method and the route, like `POST /v1/keys`." }
        subject: { type: [string, "null"], description: The id of what it acted on. }
        subjectName: { type: [string, "null"], description: Its name at the time. }
        repeats: { type: integer, description: How many later requests of this kind it stands for too. }
        status: { type: [integer, "null"], description: Null if there has been no answer. }

    UsageRecord:
      type: object
      required: [sandboxId, cpus, memoryMib, diskMib, startedAt, endedAt]
      properties:
        sandboxId: { type: string }
        cpus: { type: integer, description: 0 unless it was running. }
        memoryMib: { type: integer, description: 0 unless it was running or paused. }
        diskMib: { type: integer }
        startedAt: { type: string, format: date-time }
        endedAt: { type: string, format: date-time }
