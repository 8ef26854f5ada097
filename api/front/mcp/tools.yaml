# The MCP server's tools. One with an operation takes the fields that it names from that operation's
# input, with what is said here laid over them; a field that has a type here is the tool's own. A hint
# that is not listed is false. Gemini's clients refuse a field that lacks one plain type, and an object
# whose fields are not named.

search:
  title: Find API operations
  description: >
    Finds operations in Sandboxer's API by words such as "tls certificate" or "list files", and gives
    their input and output schemas and whether `execute` may call them. With no query it lists all
    that `execute` may call.
  hints: [readOnly, idempotent]
  takes:
    query: { type: string, maxLength: 1000 }
    limit: { type: integer, minimum: 1, maximum: 10, default: 3 }

execute:
  title: Run code that can call the API and inspect public services
  description: >
    Runs `code` as the body of an async JavaScript function, or a Python one, and gives what it returns
    and what it prints. Each call gets a fresh microVM with no network device and no secrets, and nothing
    survives it. Its only way out is `await api.call(operationId, input)`; `search` finds the
    operations, among them inspections of JWTs, DNS, mail records, HTTP headers, TLS, redirects and
    CORS. Inspections reach the internet, and are refused once the run has read anything else. A refused
    call throws an ApiError with a `code`. Limits: 30 s by default, 512 MiB of memory,
    100 calls, a value of 256 KiB and 64 KiB of logs.
  operation: executeCode
  hints: [readOnly, openWorld]
  takes: { code:, language:, timeoutMs: }
  required: [code]

create_sandbox:
  title: Create a sandbox
  description: >
    Creates a Linux microVM whose files and processes last between calls. It has no secrets, and stops
    after an hour unless `ttlMs` says otherwise. It starts from an `image`, or `from` a
    snapshot. The default image is busybox; `interpreter` has Node, Python and `run_code`. Delete it
    when you are done.
  operation: createSandbox
  hints: [openWorld]
  takes:
    name:
    image: { description: One that `list_images_and_snapshots` names. }
    from: { description: "A snapshot's name, id or share code. It excludes `image`, `cpus` and `memoryMib`." }
    cpus:
    memoryMib:
    network:
    allow:
    deny:
    ttlMs: { minimum: 1, maximum: 86400000, default: 3600000, description: It is stopped after this long. }
    environment: { description: "A set of secrets, by its name. Only if the operator allows that." }

list_sandboxes:
  title: List sandboxes
  description: Lists the sandboxes that these tools can reach, oldest first.
  operation: listSandboxes
  hints: [readOnly, idempotent]
  takes: { cursor: }

list_images_and_snapshots:
  title: List images and snapshots
  description: Lists the images and the snapshots that `create_sandbox` can start from.
  operation: listImages
  hints: [readOnly, idempotent]
  takes: {}

resume_sandbox:
  title: Resume a sandbox, or give it more time
  description: >
    Resumes a sandbox that is stopped or paused, and extends its lifetime. Use it too on one that is
    running, before its `expiresAt`.
  operation: resumeSandbox
  hints: [idempotent]
  takes:
    sandbox:
    ttlMs: { type: integer, minimum: 1, maximum: 86400000, default: 3600000, description: It runs for at least this long from now. }
  required: [sandbox]

run_command:
  title: Run a shell command
  description: >
    Runs a command with `sh -c` in a sandbox, and gives its exit code and up to 32 KiB of each of its
    outputs; `truncated` says whether some was cut. For a server or a long job, set `background`, and
    give the `commandId` that you get to `check_command`.
  operation: exec
  hints: [destructive, openWorld]
  takes:
    sandbox:
    command: { type: string, maxLength: 131071 }
    cwd: { description: The folder to run in. It must exist. }
    user:
    env: { type: array, maxItems: 256, items: { type: string, pattern: "^[^=]+=" }, description: "Variables, each as NAME=value." }
    input:
    background: { type: boolean, default: false, description: Answer at once and leave it running. }
    timeoutMs: { maximum: 3600000, description: "It is killed after this long: by default 60 s, or never in the background." }
  required: [sandbox, command]

check_command:
  title: Check on a background command, or kill it
  description: >
    Says whether a command that `run_command` has left in the background is still `running`, and gives its
    output so far, and its exit code once it has ended. To get only new output, pass the two offsets of
    the previous result.
  operation: getCommandOutput
  hints: [destructive]
  takes:
    sandbox:
    commandId: { type: string, minLength: 1 }
    stdoutOffset:
    stderrOffset:
    waitMs: { type: integer, minimum: 100, maximum: 3600000, default: 1000, description: How long to wait for it to end. }
    kill: { type: boolean, default: false, description: "Kill it first, with all that it has started." }
  required: [sandbox, commandId]

run_code:
  title: Run code in an interpreter that keeps its variables
  description: >
    Runs Python, JavaScript or bash as a notebook's cell, in a sandbox of the image `interpreter`, which
    has numpy, pandas and matplotlib. Variables last between calls. It gives what the code prints, the
    last expression's value and any error, and plots as images.
  operation: runCode
  hints: [destructive, openWorld]
  takes:
    sandbox:
    code:
    language:
    timeoutMs: { maximum: 3600000, default: 60000 }
  required: [sandbox, code]

read_file:
  title: Read a file
  description: >
    Reads up to 64 KiB of a file in a sandbox, as `text` or else as `base64`. If `truncated` is true, go
    on from `nextOffset`. A PNG, JPEG, GIF or WebP file comes as an image that you can look at.
  operation: readFile
  hints: [readOnly, idempotent]
  takes:
    sandbox:
    path: { description: A relative one starts where commands do. }
    offset:
    user:
  required: [sandbox, path]

write_file:
  title: Write a file
  description: Creates or replaces a file in a sandbox, with any directories that are missing.
  operation: writeFile
  hints: [destructive, idempotent]
  takes:
    sandbox:
    path: { description: A relative one starts where commands do. }
    content:
    contentBase64:
    mode:
    user:
  required: [sandbox, path]

edit_file:
  title: Edit part of a file
  description: >
    Replaces `oldText` with `newText` in a file of a sandbox. `oldText` must match exactly, and only once
    unless `replaceAll` is set. Otherwise nothing is changed.
  operation: writeFile
  hints: [destructive]
  takes:
    sandbox:
    path: { description: A relative one starts where commands do. }
    oldText: { type: string, minLength: 1 }
    newText: { type: string }
    replaceAll: { type: boolean, default: false }
    user:
  required: [sandbox, path, oldText, newText]

list_files:
  title: List a folder
  description: Lists the names, types and sizes in one folder of a sandbox. `search_files` looks through a whole tree.
  operation: listFiles
  hints: [readOnly, idempotent]
  takes:
    sandbox:
    path: { description: By default where commands start. }
    cursor:
    user:
  required: [sandbox]

search_files:
  title: Search files by name or content
  description: >
    Searches a folder of a sandbox and all below it, except `.git` and `node_modules`. With a `pattern` it
    gives the matching lines as path:number:text, and without one the files' paths.
  operation: exec
  hints: [readOnly, idempotent]
  takes:
    sandbox:
    path: { type: string, minLength: 1, description: By default where commands start. }
    name: { type: string, minLength: 1, description: "Only files whose name matches this glob, such as `*.py`." }
    pattern: { type: string, description: "A regular expression, as for `grep -E`." }
    user:
  required: [sandbox]

fork_sandbox:
  title: Fork a sandbox
  description: Copies a sandbox with its files, processes and memory, to try something and keep the original.
  operation: forkSandbox
  hints: [openWorld]
  takes:
    sandbox:
    name:
    count: { maximum: 16 }
  required: [sandbox]

save_snapshot:
  title: Save a snapshot
  description: Saves a sandbox's files and memory under a name. It outlives the sandbox, and `create_sandbox` can start `from` it.
  operation: saveSnapshot
  hints: []
  takes: { sandbox:, name: }
  required: [sandbox, name]

host_port:
  title: Host a port
  description: Gives a port of a sandbox an HTTPS URL. Visitors need the token, which `accessUrl` has in it.
  operation: hostPort
  hints: [idempotent, openWorld]
  takes:
    sandbox:
    port:
    public: { description: Ask visitors for no token. Only if the operator allows that. }
  required: [sandbox, port]

delete_sandbox:
  title: Delete a sandbox
  description: Deletes a sandbox with its files, for good.
  operation: deleteSandbox
  hints: [destructive, idempotent]
  takes: { sandbox: }
  required: [sandbox]
