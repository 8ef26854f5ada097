import { isRefusal, messageOf } from "../api";
import { type Child, fill, h } from "../dom";
import { notice } from "./blocks";
import { button } from "./button";
import { redraw } from "./redraw";

export interface Live {
  node: HTMLElement;
  refresh: () => Promise<void>;
}

/** How soon a view that is out of date notices that it can be seen again. */
const TICK_MS = 250;
/** After a slow load it rests this many times as long, to spare the daemon. */
const REST_FACTOR = 4;

export function sleep(ms: number): Promise<void> {
  return new Promise((wake) => setTimeout(wake, ms));
}

/**
 * Shows what load gives, and keeps that up to date while it can be seen, unless everyMs is
 * Infinity. A failure shows above what was there.
 */
export function live<T>(
  signal: AbortSignal,
  load: () => Promise<T>,
  render: (value: T) => Child,
  everyMs = 3000,
): Live {
  const failure = h("div", { class: "failure" });
  const loading = h("p", { class: "loading", role: "status" }, "Loading…");
  const content = h("div", { class: "stack" }, loading);
  const node = h("div", { class: "stack" }, failure, content);
  let shown: string | undefined;
  let latest = 0;
  let dueAt = 0;

  function showFailure(error: unknown): void {
    // Each such refusal is a record in the audit log.
    if (isRefusal(error, "forbidden")) dueAt = Infinity;
    if (failure.querySelector("p")?.textContent === messageOf(error)) return;
    loading.remove();
    fill(failure, notice("bad", messageOf(error), button("Try again", refresh)));
  }

  async function update(isAsked: boolean): Promise<void> {
    const [turn, startedAt] = [++latest, performance.now()];
    const rest = () => Math.max(everyMs, (performance.now() - startedAt) * REST_FACTOR);

    dueAt = Infinity;
    try {
      const value = await load().finally(() => {
        if (turn === latest) dueAt = performance.now() + rest();
      });
      // New nodes under a pressed mouse button would lose the click or the drag.
      if (turn !== latest || signal.aborted || (!isAsked && content.matches(":active"))) return;
      const text = JSON.stringify(value);
      fill(failure);
      if (text !== shown) redraw(content, () => render(value));
      shown = text;
    } catch (error) {
      if (turn === latest) showFailure(error);
    }
  }

  function refresh(): Promise<void> {
    return update(true);
  }

  async function poll(): Promise<void> {
    for (await refresh(); !signal.aborted; await sleep(TICK_MS)) {
      const isSeen = !document.hidden && node.parentElement?.checkVisibility();
      if (isSeen && performance.now() >= dueAt) await update(false);
    }
  }

  void poll();
  return { node, refresh };
}
