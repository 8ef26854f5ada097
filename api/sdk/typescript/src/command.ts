import { type CallOptions, type Content, type Event, isPassing, pathOf } from "./call.js";
import { callBack, checkCallback, type OnText } from "./callback.js";
import type { Client } from "./client.js";
import { type Cut, Ends, textOf } from "./ends.js";
import { CommandFailedError, ConnectionFailedError, WaitTimeoutError } from "./errors.js";
import type { CommandStatus, Exit } from "./generated/models.js";
import { isRecord, wrongType } from "./query.js";

export const KEPT_BYTES = 4 << 20;
const STEADY_MS = 10_000;
const STATUS_MS = 10_000;
const LONGEST_TIMER_MS = 2 ** 31 - 1;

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

export interface TimedWaitOptions extends WaitOptions {
  /** Then wait throws WaitTimeoutError, and the command runs on. */
  timeoutMs?: number;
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

/** One stream's output so far. It outlasts a wait. */
class Collector {
  readonly #ends: Ends;
  readonly #decoder = new TextDecoder("utf-8", { ignoreBOM: true });

  constructor(most: number) {
    this.#ends = new Ends(most);
  }

  add({ data, lost }: Output, onText?: OnText, signal?: AbortSignal): Promise<void> {
    this.#ends.add(data, lost);
    return this.#passOn(data, onText, signal);
  }

  async finish(onText?: OnText, signal?: AbortSignal): Promise<{ bytes: Uint8Array; cut?: Cut }> {
    await this.#passOn(undefined, onText, signal);
    return this.#ends.finish();
  }

  async #passOn(data?: Uint8Array, onText?: OnText, signal?: AbortSignal): Promise<void> {
    if (!onText) return;
    const text = this.#decoder.decode(data, { stream: Boolean(data) });
    if (text) await callBack(onText, text, signal);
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
  #gathered?: Record<Output["stream"], Collector>;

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

  /** Reads what is left of its output. The result includes what earlier waits have read. */
  async wait(options: TimedWaitOptions = {}): Promise<Result> {
    if (!isRecord(options as unknown) || "timeout" in options)
      throw new TypeError("wait takes its time limit as { timeoutMs }");
    const { onStdout, onStderr, maxOutput = KEPT_BYTES, timeoutMs = Infinity, signal } = options;
    checkWaiting(options);
    if (typeof timeoutMs !== "number" || Number.isNaN(timeoutMs))
      throw wrongType("timeoutMs", "a number", timeoutMs);

    const callbacks = { stdout: onStdout, stderr: onStderr };
    const gathered = (this.#gathered ??= {
      stdout: new Collector(maxOutput),
      stderr: new Collector(maxOutput),
    });
    const read = async (until?: AbortSignal) => {
      for await (const output of this.output({ signal: until }))
        await gathered[output.stream].add(output, callbacks[output.stream], signal);
    };

    if (timeoutMs <= LONGEST_TIMER_MS) await this.#readFor(Math.max(timeoutMs, 0), read, signal);
    await read(signal);
    const out = await gathered.stdout.finish(onStdout, signal);
    const err = await gathered.stderr.finish(onStderr, signal);
    const truncated = Boolean(out.cut ?? err.cut);
    return new Result(this.exit as Exit, out.bytes, err.bytes, truncated, out.cut, err.cut);
  }

  async #readFor(
    ms: number,
    read: (until: AbortSignal) => Promise<void>,
    signal?: AbortSignal,
  ): Promise<void> {
    const limit = new AbortController();
    const end = () => limit.abort();
    const timer = setTimeout(end, ms);

    try {
      signal?.throwIfAborted();
      signal?.addEventListener("abort", end);
      if (ms) await read(limit.signal);
    } catch (error) {
      signal?.throwIfAborted();
      if (!limit.signal.aborted || (error as Error).name !== "AbortError") throw error;
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", end);
    }
    if (this.exit) return;
    // One that has exited is not late, however much of its output is still to be read.
    const briefly = { signal: AbortSignal.timeout(STATUS_MS) };
    if ((await this.client.getCommand(this.sandboxId, this.id, briefly)).state === "running")
      throw new WaitTimeoutError(
        `the command is still running after ${ms} ms; wait again, or kill it`,
      );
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
