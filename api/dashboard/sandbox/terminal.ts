// The Terminal tab: which shell it shows, and what it does when the connection breaks.
import type { Terminal } from "@xterm/xterm";

import { get, isRefusal, messageOf, path } from "../api";
import { fill, h } from "../dom";
import { badge, notice, row } from "../widgets/blocks";
import { button } from "../widgets/button";
import { sleep } from "../widgets/live";
import type { Box } from "./box";
import { offerToEnd, otherShells } from "./other_shells";
import { Connection } from "./shell_connection";
import { shellsOf } from "./shells";

/** Not a literal in the import, which would be bundled. */
const LIBRARY = new URL("xterm.js", location.href).href;
/** A browser has six connections to a host for all its tabs, and each shell holds one. */
const SHELLS_MAX = 4;
const RETRY_MS = 2000;
const TONES = {
  connecting: "warn",
  connected: "good",
  "not answering": "warn",
  disconnected: "bad",
} as const;
const GONE = "The shell is in another tab now, or the sandbox has booted anew and it is gone.";
const HINT =
  "Shift+Tab leaves the terminal. Once you have used it, the shell and its jobs go on when you leave this page, and keep the sandbox awake.";

async function withConnection(use: () => Promise<string>): Promise<string> {
  const { held = [] } = await navigator.locks.query();
  if (held.filter(({ name }) => name === "shell").length >= SHELLS_MAX)
    throw new Error(`${SHELLS_MAX} terminals are open already; close one.`);
  return navigator.locks.request("shell", { mode: "shared" }, use) as Promise<string>;
}

/** It does not wake the sandbox. */
async function untilRunning(id: string, signal: AbortSignal): Promise<void> {
  for (await sleep(RETRY_MS); !signal.aborted; await sleep(RETRY_MS)) {
    const box = await get<Box>(path`/v1/sandboxes/${id}`).catch((error: unknown) => {
      if (isRefusal(error, "not_found") || isRefusal(error, "forbidden")) throw error;
    });
    if (box?.state === "running") return;
  }
}

class TerminalTab {
  readonly #notice = h("div", { class: "failure" });
  readonly #badge = h("span", { role: "status", "aria-label": "Connection" });
  readonly #screen = h("div");
  readonly #others;
  #state: keyof typeof TONES = "connecting";
  #terminal?: Terminal;
  #connection?: Connection;
  /** It ends when the user asks for another shell. */
  #turn = new AbortController();

  constructor(
    private readonly leaving: AbortSignal,
    private readonly id: string,
  ) {
    const isConnected = () => this.#state === "connected";
    const close = () => this.#connection?.close();

    this.#others = otherShells(leaving, id, isConnected, (shell) => this.#start(shell));
    addEventListener("pagehide", close, { signal: leaving });
    leaving.addEventListener("abort", close);
    this.#start();
  }

  #show(state: keyof typeof TONES): void {
    const isNew = state !== this.#state;

    this.#state = state;
    this.#screen.classList.toggle("disconnected", state === "disconnected");
    if (this.#terminal) this.#terminal.options.disableStdin = state === "disconnected";
    if (!isNew && this.#badge.firstChild) return;
    fill(this.#badge, badge(state, TONES[state]));
    if (state !== "disconnected") fill(this.#notice);
    if (state === "connected") void this.#others.refresh();
  }

  #showEnd(why: string, verb: string, action: () => void): void {
    this.#show("disconnected");
    fill(this.#notice, notice("warn", why, button(verb, action)));
  }

  /** With no shell named, one that this browser has left here, or else a new one. */
  #start(shell?: string, shells = shellsOf(this.id)): void {
    this.#turn.abort();
    this.#connection?.close();
    this.#turn = new AbortController();

    const signal = AbortSignal.any([this.leaving, this.#turn.signal]);
    this.#show("connecting");
    this.#stay(shell, shells, signal).catch((error: unknown) => {
      if (!signal.aborted) this.#showEnd(messageOf(error), "Connect", () => this.#start(shell));
    });
  }

  async #open(): Promise<Terminal> {
    const { openTerminal } = (await import(LIBRARY)) as typeof import("../xterm");

    this.leaving.throwIfAborted();
    if (!this.#terminal) {
      this.#terminal = openTerminal(this.#screen, this.leaving);
      this.#terminal.onData((keys) => this.#connection?.type(keys));
      this.#terminal.onResize(() => this.#connection?.resize());
    }
    this.#terminal.focus();
    return this.#terminal;
  }

  /** Connects, and does so again each time the connection breaks, until the shell ends. */
  async #stay(shell: string | undefined, shells: string[], signal: AbortSignal): Promise<void> {
    const terminal = await this.#open();

    while (!signal.aborted) {
      const connection = new Connection(terminal, this.id, (state) => this.#show(state));
      const run = async () =>
        shell
          ? ((await connection.resume([shell])) ?? GONE)
          : ((await connection.resume(shells)) ?? connection.begin());

      this.#connection = connection;
      try {
        const ending = await withConnection(run).finally(connection.close);
        if (!signal.aborted) this.#showEnd(ending, "New shell", () => this.#start(undefined, []));
        return;
      } catch (error) {
        shell ??= connection.shell;
        if (!shell || signal.aborted || isRefusal(error, "forbidden")) throw error;

        const why = `The terminal takes no keys until it has connected again. ${messageOf(error)}`;
        this.#showEnd(why, "Connect", () => this.#start(shell));
        await untilRunning(this.id, signal);
      }
    }
  }

  #end(): Promise<void> {
    const shell = this.#state !== "disconnected" && this.#connection?.shell;
    if (!shell) throw new Error("No shell is connected.");
    return offerToEnd(shell, () => undefined);
  }

  node(): HTMLElement {
    const tools = row(
      this.#badge,
      button("End the shell", () => this.#end()),
    );
    return h(
      "div",
      { class: "stack" },
      this.#notice,
      h("div", { class: "toolbar terminal-bar" }, h("small", {}, HINT), tools),
      h("div", { class: "terminal-frame" }, this.#screen),
      this.#others.node,
    );
  }
}

export function terminalTab(signal: AbortSignal, id: string): HTMLElement {
  return new TerminalTab(signal, id).node();
}
