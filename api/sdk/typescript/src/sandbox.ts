/// <reference lib="esnext.disposable" preserve="true" />
import { checkContent, type Content, isStream, type OnceOptions, pathOf } from "./call.js";
import { Client } from "./client.js";
import { checkWaiting, Command, type Result, type WaitOptions } from "./command.js";
import { ConflictError, ConnectionFailedError, NotFoundError } from "./errors.js";
import { Files } from "./files.js";
import type * as models from "./generated/models.js";

const INLINE_INPUT_MAX = 256 << 10;

/** A line for sh, or a program and its arguments, which no shell sees. */
export type Argv = string | models.Bytes[];
export type CommandOptions = Omit<models.ExecOptions, "argv" | "input" | "encoding">;
export type ForkOptions = models.ForkSandboxOptions & OnceOptions;
export type RunInOptions = Omit<CommandOptions, "openStdin"> & WaitOptions & { input?: Content };

function argvOf(command: Argv): models.Bytes[] {
  return typeof command === "string" ? ["sh", "-c", command] : command;
}

/** A microVM. With `await using`, it is deleted at the end of the block. */
export class Sandbox {
  readonly id: string;
  readonly files: Files;

  constructor(
    /** As of the last call that gave it; see refresh. */
    public info: models.SandboxInfo,
    readonly client = new Client(),
  ) {
    this.id = info.id;
    this.files = new Files(client, info.id);
  }

  /** It can run commands when this resolves. */
  static async create(
    options: models.NewSandboxOptions & OnceOptions & { client?: Client } = {},
  ): Promise<Sandbox> {
    const { client = new Client(), idempotencyKey, onProgress, signal, ...settings } = options;
    const extras = { idempotencyKey, onProgress, signal };
    return new Sandbox(await client.createSandbox(settings, extras), client);
  }

  static async get(idOrName: string, { client = new Client() } = {}): Promise<Sandbox> {
    return new Sandbox(await client.getSandbox(idOrName), client);
  }

  delete(): Promise<void> {
    return this.client.deleteSandbox(this.id);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.delete().catch((error: unknown) => {
      if (!(error instanceof NotFoundError)) throw error;
    });
  }

  /** Runs a command to its end, whatever its exit code. An abort or an exception kills it. */
  async run(command: Argv, options: RunInOptions = {}): Promise<Result> {
    const { input = "", onStdout, onStderr, maxOutput, signal, ...settings } = options;
    checkWaiting(options);
    checkContent(input);
    const source = typeof input === "string" ? Buffer.from(input) : input;
    const isFed = isStream(source) || source.length > INLINE_INPUT_MAX;
    const inline = isFed || !source.length ? {} : { input: Buffer.from(source).toString("base64") };
    const body = { ...settings, ...inline, openStdin: isFed, encoding: "base64" } as const;
    signal?.throwIfAborted();
    const running = await this.#exec({ argv: argvOf(command), ...body });
    const feeding = new AbortController();
    const feed = async () => {
      try {
        if (isFed) await running.write(source, { close: true, signal: feeding.signal });
      } catch (error) {
        // After a conflict it has read all that it wanted.
        if (!(error instanceof ConflictError) && !feeding.signal.aborted) throw error;
      }
    };

    try {
      const waiting = running.wait({ onStdout, onStderr, maxOutput, signal });
      return await Promise.race([waiting, feed().then(() => waiting)]);
    } finally {
      feeding.abort();
      running.opened?.breaker.abort();
      if (!running.exit) await running.kill().catch(() => undefined);
    }
  }

  /** Starts a command that waits for its reader, so that no output is lost. Read it, or kill it. */
  stream(command: Argv, options: CommandOptions = {}): Promise<Command> {
    return this.#exec({ argv: argvOf(command), ...options });
  }

  async #exec(body: models.ExecOptions): Promise<Command> {
    const path = () => pathOf`/v1/sandboxes/${this.id}/exec`;
    const breaker = new AbortController();
    const { signal } = breaker;
    const events = this.client.transport.events({ method: "POST", path, body, signal });

    // Not for-await, which would close the stream on leaving.
    for (let next; !(next = await events.next()).done; )
      if (next.value.type === "started")
        return Object.assign(this.command(next.value.commandId as string), {
          opened: { events, breaker },
        });
    throw new ConnectionFailedError("the daemon's answer ended early");
  }

  /** Leaves it running. While nobody reads, the last 1 MiB of each stream is kept. */
  async start(command: Argv, options: CommandOptions = {}): Promise<Command> {
    const { id } = await this.client.startCommand(this.id, { argv: argvOf(command), ...options });
    return this.command(id);
  }

  /** One that was started earlier, perhaps by another program. */
  command(id: string, { stdoutOffset = 0, stderrOffset = 0 } = {}): Command {
    const offsets = { stdout: stdoutOffset, stderr: stderrOffset };
    return Object.assign(new Command(this.client, this.id, id), { offsets });
  }

  async commands(): Promise<models.CommandStatus[]> {
    return (await this.client.listCommands(this.id)).commands;
  }

  /** A copy, with the same processes and memory. */
  async fork(options: Omit<ForkOptions, "count"> = {}): Promise<Sandbox> {
    if ("count" in options) throw new TypeError("fork gives one copy; call forks for several");
    return (await this.forks(options))[0] as Sandbox;
  }

  /** count copies of the same moment: all of them, or none. */
  async forks(options: ForkOptions): Promise<Sandbox[]> {
    const { idempotencyKey, onProgress, signal, ...settings } = options;
    const extras = { idempotencyKey, onProgress, signal };
    const copies = await this.client.forkSandbox(this.id, settings, extras);
    return copies.map((info) => new Sandbox(info, this.client));
  }

  async refresh(): Promise<models.SandboxInfo> {
    return (this.info = await this.client.getSandbox(this.id));
  }

  async pause(): Promise<void> {
    this.info = await this.client.pauseSandbox(this.id);
  }

  /** Saves it to disk and frees its memory. */
  async stop(options?: models.StopSandboxOptions): Promise<void> {
    this.info = await this.client.stopSandbox(this.id, options);
  }

  async resume(): Promise<void> {
    this.info = await this.client.resumeSandbox(this.id);
  }

  async extend(byMs: number): Promise<void> {
    this.info = await this.client.extendSandbox(this.id, { byMs });
  }

  /** It outlives the sandbox. `create({ from: name })` starts from it. */
  snapshot(name: string): Promise<models.Snapshot> {
    return this.client.saveSnapshot(this.id, { name });
  }

  async rollBack(snapshot: string): Promise<void> {
    this.info = await this.client.rollBackSandbox(this.id, { snapshot });
  }

  async setNetwork(policy: models.SetSandboxNetworkOptions): Promise<void> {
    this.info = await this.client.setSandboxNetwork(this.id, policy);
  }

  /** What it has reached, and what it was refused. */
  networkLog(): Promise<models.NetworkRecord[]> {
    return this.client.getNetworkLog(this.id);
  }

  /** Gives a port an HTTPS URL. */
  host(port: number, options?: models.HostPortOptions): Promise<models.HostedPort> {
    return this.client.hostPort(this.id, port, options);
  }

  unhost(port: number): Promise<void> {
    return this.client.unhostPort(this.id, port);
  }

  /** A secret URL that shows its desktop in a browser. */
  async desktop(options?: models.CreateDesktopLinkOptions): Promise<string> {
    return (await this.client.createDesktopLink(this.id, options)).url;
  }

  /** Of its desktop, as a PNG. */
  screenshot(): Promise<Uint8Array> {
    return this.client.takeScreenshot(this.id);
  }

  mouse(options: models.UseMouseOptions): Promise<void> {
    return this.client.useMouse(this.id, options);
  }

  keyboard(options: models.UseKeyboardOptions): Promise<void> {
    return this.client.useKeyboard(this.id, options);
  }

  metrics(): Promise<models.Metrics> {
    return this.client.getMetrics(this.id);
  }
}
