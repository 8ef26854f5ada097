import { type CallOptions, type Content, type Event, isPassing, pathOf } from "./call.js";
import { callBack, checkCallback, type OnText } from "./callback.js";
import type { Client } from "./client.js";
import { type Cut, Ends, textOf } from "./ends.js";
import { CommandFailedError, ConnectionFailedError } from "./errors.js";
import type { CommandStatus, Exit } from "./generated/models.js";
import { wrongType } from "./query.js";

export const KEPT_BYTES = 4 << 20;
const STEADY_MS = 10_000;

/** A piece of output. It can end in the middle of a line or a character. */
export interface Output {
  stream: "stdout" | "stderr";
  data: Uint8Array;
  offset: number;
  /** This many bytes before it were no longer kept. */
  lost: number;
}

export interface WaitOptions extends CallOptions {
  onStdout?: OnText;
  onStderr?: OnText;
  /** A longer stream loses its middle in the result; by default 4 MiB. The callbacks get all. */
  maxOutput?: number;
}

export function checkWaiting({ onStdout, onStderr, maxOutput = 0 }: WaitOptions): void {
  [onStdout, onStderr].forEach(checkCallback);
  if (maxOutput !== Infinity && !(Number.isInteger(maxOutput) && maxOutput >= 0))
    throw wrongType("maxOutput", "a whole number of bytes", maxOutput);
}

export class Result {
  readonly exitCode: number;
  readonly signal: number | null;
  readonly timedOut: boolean;
  /** It was killed because the sandbox ran out of memory. */
  readonly outOfMemory: boolean;
  /** If so, how much of that all commands have together. */
  readonly memoryLimitMib: number | null;
  readonly stdout: string;
  readonly stderr: string;

  constructor(
    exit: Exit,
    readonly stdoutBytes: Uint8Array,
    readonly stderrBytes: Uint8Array,
    /** There was more than maxOutput, or the sandbox no longer kept some. */
    readonly truncated: boolean,
    /** The text has a line there that says so. */
    readonly stdoutCut?: Cut,
    readonly stderrCut?: Cut,
  ) {
    ({ exitCode: this.exitCode, signal: this.signal, timedOut: this.timedOut } = exit);
    ({ outOfMemory: this.outOfMemory, memoryLimitMib: this.memoryLimitMib } = exit);
    this.stdout = textOf(stdoutBytes, stdoutCut);
    this.stderr = textOf(stderrBytes, stderrCut);
  }

  /** Throws CommandFailedError unless the exit code is 0. */
  check(): this {
    if (!this.exitCode) return this;
    let ending = this.timedOut ? "timed out" : `exited with ${this.exitCode}`;
    if (this.outOfMemory)
      ending =
        `ran out of memory, of which commands have ${this.memoryLimitMib} MiB ` +
        "(give the sandbox more memoryMib)";
    // As a literal, so that a guest's escape sequences do not reach a terminal.
    const complaint = JSON.stringify(this.stderr.slice(-1000));
    throw new CommandFailedError(`the command ${ending}: ${complaint}`);
  }
}

class Collector {
  readonly #ends: Ends;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });

  constructor(
    most: number,
    private readonly onText?: OnText,
    private readonly signal?: AbortSignal,
  ) {
    this.#ends = new Ends(most);
  }

  add({ data, lost }: Output): Promise<void> {
    this.#ends.add(data, lost);
    return this.#passOn(data);
  }

  async finish(): Promise<{ bytes: Uint8Array; cut?: Cut }> {
    await this.#passOn();
    return this.#ends.finish();
  }

  async #passOn(data?: Uint8Array): Promise<void> {
    if (!this.onText) return;
    const text = this.#decoder.decode(data, { stream: Boolean(data) });
    if (text) await callBack(this.onText, text, this.signal);
  }
}

/**
 * A command in a sandbox. Iterating over it gives its output from the offsets until it exits.
 * If the connection breaks, as in a restart of the daemon, it goes on from the next byte.
 */
export class Command implements AsyncIterable<Output> {
  /** Of the next byte of each stream. */
  offsets = { stdout: 0, stderr: 0 };
  /** Set once all output has been read. */
  exit?: Exit;
  /** @internal The stream that it was started with, and what breaks that. */
  opened?: { events: AsyncGenerator<Event>; breaker: AbortController };
  /** @internal */
  mayReattach = true;

  constructor(
    private readonly client: Client,
    readonly sandboxId: string,
    readonly id: string,
  ) {}

  #attach(signal?: AbortSignal): AsyncGenerator<Event> {
    const path = () => pathOf`/v1/sandboxes/${this.sandboxId}/commands/${this.id}/output`;
    const query = { stdoutOffset: this.offsets.stdout, stderrOffset: this.offsets.stderr };
    return this.client.transport.events({ method: "GET", path, query, signal });
  }

  #take({ type, ...fields }: Event): Output | undefined {
    if (type === "exit") this.exit = fields as Exit;
    if (type !== "stdout" && type !== "stderr") return undefined;

    const [offset, data] = [fields.offset as number, Buffer.from(fields.data as string, "base64")];
    const lost = offset - this.offsets[type];
    this.offsets[type] = offset + data.length;
    return { stream: type, data, offset, lost };
  }

  async *output({ signal }: CallOptions = {}): AsyncGenerator<Output> {
    for (let breaks = 0; !this.exit; ) {
      const since = performance.now();
      const { events, breaker } = this.opened ?? { events: this.#attach(signal) };
      const onAbort = () => breaker?.abort(signal?.reason);
      let isAttached = Boolean(this.opened);

      signal?.throwIfAborted();
      signal?.addEventListener("abort", onAbort);
      this.opened = undefined;
      try {
        for await (const event of events) {
          const output = this.#take(event);
          isAttached = true;
          if (!output) continue;
          breaks = 0;
          yield output;
        }
        if (!this.exit) throw new ConnectionFailedError("the command's output ended early");
      } catch (error) {
        if (!this.mayReattach) throw error;
        breaks = performance.now() - since > STEADY_MS ? 1 : breaks + 1;
        // A failure to attach has had its retries already.
        if (!isPassing(error) || !isAttached || breaks > this.client.transport.retries) throw error;
      } finally {
        signal?.removeEventListener("abort", onAbort);
      }
    }
  }

  [Symbol.asyncIterator](): AsyncGenerator<Output> {
    return this.output();
  }

  /** Reads what is left of its output. */
  async wait({ maxOutput = KEPT_BYTES, ...options }: WaitOptions = {}): Promise<Result> {
    checkWaiting({ maxOutput, ...options });
    const stdout = new Collector(maxOutput, options.onStdout, options.signal);
    const stderr = new Collector(maxOutput, options.onStderr, options.signal);

    for await (const output of this.output(options))
      await { stdout, stderr }[output.stream].add(output);
    const [out, err] = [await stdout.finish(), await stderr.finish()];
    const truncated = Boolean(out.cut ?? err.cut);
    return new Result(this.exit as Exit, out.bytes, err.bytes, truncated, out.cut, err.cut);
  }

  /** To its standard input or its terminal. */
  write(content: Content, options: { close?: boolean } & CallOptions = {}): Promise<void> {
    const { close = false, signal } = options;
    return this.client.writeCommandInput(this.sandboxId, this.id, content, { close }, { signal });
  }

  closeStdin(): Promise<void> {
    return this.write("", { close: true });
  }

  /** Signals its process group. 9 reaches all its descendants. */
  kill(signal = 9): Promise<void> {
    return this.client.signalCommand(this.sandboxId, this.id, { signal });
  }

  resize(columns: number, rows: number): Promise<void> {
    return this.client.resizeTerminal(this.sandboxId, this.id, { columns, rows });
  }

  status(): Promise<CommandStatus> {
    return this.client.getCommand(this.sandboxId, this.id);
  }
}
