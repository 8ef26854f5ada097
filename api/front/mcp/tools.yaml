# The MCP server's tools. One with an operation takes the fields that it names from that operation's
# input, with what is said here laid over them. A hint that is not listed is false.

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
    after an hour unless `ttlMs` says otherwise. The default image is busybox; `interpreter` has Node,
    Python and `run_code`. Delete it when you are done.
  operation: createSandbox
  hints: [openWorld]
  takes:
    name:
    image:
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

run_command:
  title: Run a shell command
  description: >
    Runs a command with `sh -c` in a sandbox, and gives its exit code and up to 32 KiB of each of its
    outputs; `truncated` says whether some was cut. Start a server in the background, with `&`.
  operation: exec
  hints: [destructive, openWorld]
  takes:
    sandbox:
    command: { type: string, maxLength: 131071 }
    cwd:
    input:
    timeoutMs: { maximum: 3600000, default: 60000 }
  required: [sandbox, command]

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
    on from `nextOffset`.
  operation: readFile
  hints: [readOnly, idempotent]
  takes:
    sandbox:
    path: { description: A relative one starts where commands do. }
    offset:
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
  required: [sandbox, path]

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
