/// <reference lib="esnext.disposable" preserve="true" />
import {
  type CallOptions,
  type Content,
  type OnceOptions,
  pathOf,
  type ProgressOptions,
} from "./call.js";
import { checkCallback } from "./callback.js";
import { Client } from "./client.js";
import { Command, type Result, type WaitOptions } from "./command.js";
import { InvalidRequestError, NotFoundError } from "./errors.js";
import { Files } from "./files.js";
import { Forward } from "./forward.js";
import type * as models from "./generated/models.js";
import { type CodeExecution, type CodeOptions, Contexts, execute } from "./interpreter.js";
import { Batch, type Work } from "./mapping.js";
import { isRecord, wrongType } from "./query.js";
import { begin, runToEnd, type Stdin } from "./running.js";
import { COMMAND_NAMES, renaming } from "./spelling.js";
import { type Mounts, mountsOf } from "./volumes.js";

/** A line for sh, or a program and its arguments, which no shell sees. */
export type Argv = string | models.Bytes[];
export type CommandOptions = Omit<models.ExecOptions, "argv" | "input" | "encoding">;
export type ForkOptions = models.ForkSandboxOptions & OnceOptions;
export type RunInOptions = Omit<CommandOptions, "openStdin"> & WaitOptions & { input?: Content };
export type RunOnceOptions = Omit<CreateOptions, "idempotencyKey"> &
  RunInOptions & { command?: Argv };

export interface CreateOptions extends Omit<models.NewSandboxOptions, "volumes">, OnceOptions {
  client?: Client;
  volumes?: Mounts;
  /** Whether a missing image is got first, as it is by default. */
  pull?: boolean;
}

export interface ListOptions extends Pick<models.ListSandboxesOptions, "label">, CallOptions {
  client?: Client;
}

export interface MapOptions extends Omit<CreateOptions, "name" | "idempotencyKey"> {
  /** The most sandboxes that exist at a time. By default 4. */
  concurrency?: number;
}

function settingsOf({ volumes, ...others }: CreateOptions): models.NewSandboxOptions {
  return { ...others, volumes: volumes && mountsOf(volumes) };
}

/** A string or an array would be spread into options named 0, 1 and so on. */
function checkOptions(options: unknown, example: string): void {
  if (!isRecord(options)) throw wrongType("options", `an object, as in ${example}`, options);
}

function checkPort(name: string, port: number, least: number): void {
  if (!Number.isInteger(port) || port < least || port > 65535)
    throw new InvalidRequestError(`${name} must be from ${least} to 65535, not ${port}`);
}

function argvOf(command: Argv): models.Bytes[] {
  return typeof command === "string" ? ["sh", "-c", command] : command;
}

/** A microVM. With `await using`, it is deleted at the end of the block. */
export class Sandbox {
  readonly id: string;
  readonly files: Files;
  readonly contexts: Contexts;

  constructor(
    /** As of the last call that gave it; see refresh. */
    public info: models.SandboxInfo,
    readonly client = new Client(),
  ) {
    this.id = info.id;
    this.files = new Files(client, info.id);
    this.contexts = new Contexts(client, info.id);
  }

  /** It can run commands when this resolves. */
  static async create(options: CreateOptions = {}): Promise<Sandbox> {
    checkOptions(options, 'create({ image: "debian" })');
    const { client = new Client(), pull = true, ...rest } = options;
    const { idempotencyKey, onProgress, signal, ...settings } = rest;
    const extras = { idempotencyKey, onProgress, signal };
    const create = () => client.createSandbox(settingsOf(settings), extras);
    const info = await client.images.providing(pull ? settings.image : undefined, create, extras);
    return new Sandbox(info, client);
  }

  /** Runs a command, or else the image's entrypoint, in a sandbox that ends with it. */
  static async runOnce(options: RunOnceOptions = {}): Promise<Result> {
    checkOptions(options, 'runOnce({ command: "ls" })');
    const { client = new Client(), pull = true, onProgress, signal, ...rest } = options;
    const { input = "", onStdout, onStderr, maxOutput, ...fields } = rest;
    const { command, cwd, user, timeoutMs, terminal, ...settings } = fields;
    const argv = command === undefined ? undefined : argvOf(command);
    const request = { argv, cwd, user, timeoutMs, terminal, sandbox: settingsOf(settings) };
    const start = async (stdin: Stdin) => {
      const body = { ...request, ...stdin };
      const call = { method: "POST", path: () => "/v1/run", body, onProgress, signal };
      const image = pull ? settings.image : undefined;
      const running = await client.images.providing(image, () => begin(client, call), call);
      running.mayReattach = false; // the sandbox ends with the connection
      return running;
    };

    checkCallback(onProgress);
    return runToEnd(start, input, { onStdout, onStderr, maxOutput, signal });
  }

  static async get(idOrName: string, { client = new Client() } = {}): Promise<Sandbox> {
    return new Sandbox(await client.getSandbox(idOrName), client);
  }

  /** The account's sandboxes, or those that have all of the labels. */
  static async list(options: ListOptions = {}): Promise<Sandbox[]> {
    const { client = new Client(), signal, ...filter } = options;
    const found = [];
    for await (const info of client.listSandboxes(filter, { signal }))
      found.push(new Sandbox(info, client));
    return found;
  }

  /**
   * Gives work(box, input) for each input, in order. Each has a new sandbox to itself.
   * An exception, an abort or Ctrl-C deletes those that exist.
   */
  static async map<T, R>(
    inputs: Iterable<T> | AsyncIterable<T>,
    work: Work<T, R>,
    options: MapOptions = {},
  ): Promise<R[]> {
    const { client = new Client(), concurrency = 4, signal, ...settings } = options;
    const create = (stop: AbortSignal) => Sandbox.create({ ...settings, client, signal: stop });
    const unique = ["name", "idempotencyKey"].find((name) => name in settings);

    if (typeof work !== "function")
      throw new TypeError("map takes the inputs, and then a function of a sandbox and an input");
    if (!Number.isInteger(concurrency) || concurrency < 1)
      throw wrongType("concurrency", "a whole number from 1", concurrency);
    if (unique)
      throw new TypeError(`map makes many sandboxes, so it takes no ${unique}; use labels`);
    return new Batch(create, work, inputs).run(concurrency, signal);
  }

  /** Its info, since its client cannot be written as JSON. */
  toJSON(): models.SandboxInfo {
    return this.info;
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
    checkOptions(options, 'run(["ls", "-l"], { cwd: "/" })');
    const { input = "", onStdout, onStderr, maxOutput, signal, ...settings } = options;
    const start = (stdin: Stdin) => this.#exec({ argv: argvOf(command), ...settings, ...stdin });
    return runToEnd(start, input, { onStdout, onStderr, maxOutput, signal });
  }

  /** Starts a command that waits for its reader, so that no output is lost. Read it, or kill it. */
  async stream(command: Argv, options: CommandOptions = {}): Promise<Command> {
    checkOptions(options, 'stream(["ls", "-l"], { cwd: "/" })');
    return this.#exec({ argv: argvOf(command), ...options });
  }

  #exec(body: models.ExecOptions): Promise<Command> {
    const path = () => pathOf`/v1/sandboxes/${this.id}/exec`;
    return begin(this.client, { method: "POST", path, body });
  }

  /** Leaves it running. While nobody reads, the last 1 MiB of each stream is kept. */
  async start(command: Argv, options: CommandOptions = {}): Promise<Command> {
    checkOptions(options, 'start(["ls", "-l"], { cwd: "/" })');
    const starting = this.client.startCommand(this.id, { argv: argvOf(command), ...options });
    return this.command((await renaming(COMMAND_NAMES, starting)).id);
  }

  /** One that was started earlier, perhaps by another program. */
  command(id: string, { stdoutOffset = 0, stderrOffset = 0 } = {}): Command {
    const offsets = { stdout: stdoutOffset, stderr: stderrOffset };
    return Object.assign(new Command(this.client, this.id, id), { offsets });
  }

  async commands(): Promise<models.CommandStatus[]> {
    return (await this.client.listCommands(this.id)).commands;
  }

  /** Runs code, by default Python, in the image `interpreter`. An abort interrupts it. */
  runCode(code: string, options: CodeOptions = {}): Promise<CodeExecution> {
    return execute(this.client, this.id, code, options);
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

  /** Makes an image of its disk, without its variables, secrets and volumes. */
  commit(
    name: string,
    options: Omit<models.CommitSandboxOptions, "name"> & ProgressOptions = {},
  ): Promise<models.ImageInfo> {
    const { onProgress, signal, ...settings } = options;
    return this.client.commitSandbox(this.id, { name, ...settings }, { onProgress, signal });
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

  /** Carries TCP connections from a port of 127.0.0.1, by default any free one, to port. */
  async forward(port: number, { localPort = 0 } = {}): Promise<Forward> {
    checkPort("port", port, 1);
    checkPort("localPort", localPort, 0);
    return Forward.listen(
      (signal) => this.client.connectToPort(this.id, port, { signal }),
      localPort,
    );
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
