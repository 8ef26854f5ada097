import type { Terminal } from "@xterm/xterm";

import { call, EVENTS, events, isRefusal, messageOf, type models, path, request } from "../api";
import { fill, h } from "../dom";
import { bytesFromBase64, mebibytes } from "../format";
import { notice } from "../widgets/blocks";
import { button } from "../widgets/button";
import { confirm } from "../widgets/dialog";
import { forgetShell, rememberShell, shellsOf, statusOf, takeShell } from "./shells";

const SHELL = ["sh", "-c", "if command -v bash >/dev/null; then exec bash -l; else exec sh -l; fi"];
const SIGHUP = 1;
/** Not a literal in the import, which would be bundled. */
const LIBRARY = new URL("xterm.js", location.href).href;
/** A guest can make its terminal answer it without end. */
const PENDING_MAX = 1 << 20;

/** A browser has six connections to a host for all its tabs, and each shell holds one. */
const SHELLS_MAX = 4;

function endingOf({ exitCode, outOfMemory, memoryLimitMib }: Partial<models.Exit>): string {
  const limit = memoryLimitMib ? ` All commands together have ${mebibytes(memoryLimitMib)}.` : "";
  const why = outOfMemory ? ` The sandbox ran out of memory.${limit}` : "";
  return `The shell exited with ${exitCode}.${why}`;
}

async function withConnection(use: () => Promise<string>): Promise<string> {
  const { held = [] } = await navigator.locks.query();
  if (held.filter(({ name }) => name === "shell").length >= SHELLS_MAX)
    throw new Error(`${SHELLS_MAX} terminals are open already; close one.`);
  return navigator.locks.request("shell", { mode: "shared" }, use) as Promise<string>;
}

/** Sends keys in order: those that are typed during one request go in the next. */
function keyboard(shell: string, signal: AbortSignal): (keys: string) => void {
  let pending = "";
  let isSending = false;

  async function drain(): Promise<void> {
    for (isSending = true; pending && !signal.aborted; ) {
      const keys = new Blob([pending]);
      pending = "";
      // The output's stream says why.
      await call("POST", `${shell}/stdin?close=false`, keys).catch(() => undefined);
    }
    isSending = false;
  }
  return (keys) => {
    if (pending.length < PENDING_MAX) pending += keys;
    if (!isSending) void drain();
  };
}

/** One stream of a shell's output, and the keys that go back. Its end leaves the shell running. */
class Connection {
  shell?: string;
  readonly #ending = new AbortController();
  readonly #signal: AbortSignal;
  /** The terminal must not answer queries in old output: a shell would take that for keys. */
  #isReplaying = false;

  constructor(
    private readonly terminal: Terminal,
    private readonly sandboxId: string,
    leaving: AbortSignal,
  ) {
    this.#signal = AbortSignal.any([leaving, this.#ending.signal]);
  }

  /** Gives how the shell ended. */
  async run(): Promise<string> {
    try {
      for (const shell of shellsOf(this.sandboxId)) {
        const ending = (await takeShell(shell, this.#signal)) && (await this.#goOnWith(shell));
        if (ending) return ending;
      }
      const body = { argv: SHELL, terminal: this.#size() };
      return await this.#follow("POST", path`/v1/sandboxes/${this.sandboxId}/exec`, 0, body);
    } finally {
      this.shell = undefined;
      this.#ending.abort();
    }
  }

  #size(): object {
    return { columns: this.terminal.cols, rows: this.terminal.rows };
  }

  async #goOnWith(shell: string): Promise<string | false> {
    const status = await statusOf(shell);
    const written = typeof status === "string" ? 0 : status.stdoutBytes;
    try {
      return await this.#follow("GET", `${shell}/output`, written);
    } catch (error) {
      if (!isRefusal(error, "not_found")) throw error;
      forgetShell(shell);
      return false;
    }
  }

  async #follow(method: string, target: string, written: number, body?: object): Promise<string> {
    const response = await request(method, target, body, { headers: EVENTS, signal: this.#signal });
    let wake: (() => void) | undefined;

    this.#signal.addEventListener("abort", () => wake?.()); // a terminal that is gone draws nothing
    for await (const event of events(response)) {
      if (event.type === "started") {
        await this.#connect(event.commandId as string, method === "POST");
      } else if (event.type === "stdout") {
        // Waiting is what holds back a guest that writes faster than this can draw.
        const data = bytesFromBase64(event.data as string);
        this.#signal.throwIfAborted();
        this.#isReplaying = (event.offset as number) < written;
        await new Promise<void>((drawn) => this.terminal.write(data, (wake = drawn)));
        this.#isReplaying = false;
      } else if (event.type === "exit") {
        forgetShell(this.shell ?? "");
        return endingOf(event);
      }
    }
    throw new Error("The connection was lost.");
  }

  async #connect(commandId: string, isNew: boolean): Promise<void> {
    const shell = path`/v1/sandboxes/${this.sandboxId}/commands/${commandId}`;
    const type = keyboard(shell, this.#signal);
    const resize = () => void call("POST", `${shell}/resize`, this.#size()).catch(() => undefined);
    const listeners = [
      this.terminal.onData((keys) => this.#isReplaying || type(keys)),
      this.terminal.onResize(resize),
    ];

    this.shell = shell;
    this.#signal.addEventListener("abort", () => listeners.forEach((one) => one.dispose()));
    if (!isNew) return resize();
    rememberShell(shell);
    await takeShell(shell, this.#signal);
  }
}

export function terminalTab(signal: AbortSignal, id: string): HTMLElement {
  const status = h("div", { class: "failure" });
  const screen = h("div");
  let terminal: Terminal | undefined;
  let connection: Connection | undefined;

  async function start(): Promise<void> {
    const offer = (why: string, text: string) =>
      fill(
        status,
        notice(
          "warn",
          why,
          button(text, () => void start()),
        ),
      );

    fill(status);
    try {
      const { openTerminal } = (await import(LIBRARY)) as typeof import("../xterm");
      if (signal.aborted) return;
      terminal ??= openTerminal(screen, signal);
      terminal.reset();
      terminal.focus();
      const opened = (connection = new Connection(terminal, id, signal));
      offer(await withConnection(() => opened.run()), "New shell");
    } catch (error) {
      offer(messageOf(error), "Connect");
    }
  }

  function end(): Promise<void> {
    const shell = connection?.shell;
    if (!shell) throw new Error("No shell is connected.");
    const hangUp = () => call("POST", `${shell}/signal`, { signal: SIGHUP });
    return confirm("End the shell?", () => "The jobs that run in it end too.", "End it", hangUp);
  }

  void start();
  const hint =
    "Shift+Tab leaves the terminal. The shell and its jobs go on when you leave this page, and keep the sandbox awake.";
  const bar = h("div", { class: "toolbar" }, h("small", {}, hint), button("End the shell", end));
  return h("div", { class: "stack" }, status, h("div", { class: "terminal-frame" }, screen), bar);
}
