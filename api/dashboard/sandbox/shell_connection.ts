// One stream of a shell's output, and the keys that go back. Its end leaves the shell running.
import type { Terminal } from "@xterm/xterm";

import { call, EVENTS, events, isRefusal, messageOf, type models, path, request } from "../api";
import { bytesFromBase64, mebibytes } from "../format";
import { forgetShell, hangUp, rememberShell, SHELL_ARGV, statusOf, takeShell } from "./shells";

/** A guest can make its terminal answer it without end. */
const PENDING_MAX = 1 << 20;
/** Keys that take longer than this to arrive are worth a word. */
const STALL_MS = 3000;
const LINE_FEED = 10;

type State = "connected" | "not answering";

function endingOf({ exitCode, outOfMemory, memoryLimitMib }: Partial<models.Exit>): string {
  const limit = memoryLimitMib ? ` All commands together have ${mebibytes(memoryLimitMib)}.` : "";
  const why = outOfMemory ? ` The sandbox ran out of memory.${limit}` : "";
  return `The shell exited with ${exitCode}.${why}`;
}

export class Connection {
  /** Known once it has been reached. */
  shell?: string;
  readonly #ending = new AbortController();
  /** Keys that wait for the shell, or for the request before them. */
  #pending = "";
  #isSending = false;
  /** The terminal must not answer queries in old output: a shell would take that for keys. */
  #isReplaying = false;
  /** It was started here, has had no key and has shown only its prompt. */
  #isUnused = false;
  #isStarting = false;
  #isClosing = false;

  constructor(
    private readonly terminal: Terminal,
    private readonly sandboxId: string,
    private readonly onState: (state: State) => void,
  ) {}

  /** A shell that is on its way is waited for, since nobody else would know of it. */
  close = (): void => {
    if (this.#isStarting) this.#isClosing = true;
    else this.#leave();
  };

  /** Goes on with the first of those shells that is free. Gives how it ended, if there is one. */
  async resume(shells: string[]): Promise<string | undefined> {
    for (const shell of shells) {
      if (!(await takeShell(shell, this.#ending.signal))) continue;
      const status = await statusOf(shell);
      const written = typeof status === "string" ? 0 : status.stdoutBytes;
      try {
        return await this.#follow("GET", `${shell}/output`, written);
      } catch (error) {
        if (!isRefusal(error, "not_found")) throw error;
        forgetShell(shell);
      }
    }
  }

  /** Gives how the new shell ended. */
  begin(): Promise<string> {
    const target = path`/v1/sandboxes/${this.sandboxId}/exec`;
    const body = { argv: SHELL_ARGV, terminal: this.#size() };

    this.#isUnused = !this.#pending;
    this.#isStarting = true;
    return this.#follow("POST", target, 0, body).finally(() => (this.#isStarting = false));
  }

  type(keys: string): void {
    const mayBeAnswer = keys.startsWith("\x1b");

    if ((mayBeAnswer && this.#isReplaying) || this.#pending.length >= PENDING_MAX) return;
    this.#isUnused &&= mayBeAnswer;
    this.#pending += keys;
    void this.#send();
  }

  resize(): void {
    if (this.shell) void call("POST", `${this.shell}/resize`, this.#size()).catch(() => undefined);
  }

  /** An unused shell would only keep its sandbox awake. */
  #leave(): void {
    if (this.shell && this.#isUnused && !this.#ending.signal.aborted) {
      forgetShell(this.shell);
      void hangUp(this.shell).catch(() => undefined);
    }
    this.#ending.abort();
  }

  #size(): object {
    return { columns: this.terminal.cols, rows: this.terminal.rows };
  }

  /** In order: keys that are typed during one request go in the next. */
  async #send(): Promise<void> {
    const { signal } = this.#ending;
    if (this.#isSending || !this.shell) return;

    for (this.#isSending = true; this.#pending && !signal.aborted; ) {
      const keys = new Blob([this.#pending]);
      const stall = setTimeout(() => signal.aborted || this.onState("not answering"), STALL_MS);

      this.#pending = "";
      await call("POST", `${this.shell}/stdin?close=false`, keys).catch((error: unknown) =>
        this.#ending.abort(new Error(`Your last keys may not have arrived. ${messageOf(error)}`)),
      );
      clearTimeout(stall);
      if (!signal.aborted) this.onState("connected");
    }
    this.#isSending = false;
  }

  async #follow(method: string, target: string, written: number, body?: object): Promise<string> {
    const { signal } = this.#ending;
    const response = await request(method, target, body, { headers: EVENTS, signal });
    let wake: (() => void) | undefined;

    signal.addEventListener("abort", () => wake?.()); // a terminal that is gone draws nothing
    try {
      for await (const event of events(response)) {
        if (event.type === "started") {
          await this.#connect(event.commandId as string, method === "POST");
        } else if (event.type === "stdout") {
          // Waiting is what holds back a guest that writes faster than this can draw.
          const data = bytesFromBase64(event.data as string);
          signal.throwIfAborted();
          this.#isUnused &&= !data.includes(LINE_FEED);
          this.#isReplaying = (event.offset as number) < written;
          await new Promise<void>((drawn) => this.terminal.write(data, (wake = drawn)));
          this.#isReplaying = false;
        } else if (event.type === "exit") {
          forgetShell(this.shell ?? "");
          return endingOf(event);
        }
      }
    } catch (error) {
      signal.throwIfAborted();
      if (!(error instanceof TypeError)) throw error; // a stream that broke
    } finally {
      this.#ending.abort();
    }
    throw new Error("The connection was lost.");
  }

  async #connect(commandId: string, isNew: boolean): Promise<void> {
    this.shell = path`/v1/sandboxes/${this.sandboxId}/commands/${commandId}`;
    this.#isStarting = false;
    rememberShell(this.shell, isNew);
    if (this.#isClosing) return this.#leave();

    this.terminal.reset();
    if (isNew) await takeShell(this.shell, this.#ending.signal);
    else this.resize();
    this.onState("connected");
    void this.#send();
  }
}
