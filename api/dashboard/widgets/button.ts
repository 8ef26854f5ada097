import { messageOf } from "../api";
import { type Child, h } from "../dom";

interface Look {
  kind?: "primary" | "danger" | "quiet";
  /** For a screen reader, where many buttons have the same text. */
  label?: string;
}

export const toasts = h("div", { class: "toasts", "aria-live": "polite" });

export function toast(text: string, tone: "good" | "bad" = "good"): void {
  const close = h("button", { "aria-label": "Dismiss", onclick: () => note.remove() }, "×");
  const note = h("div", { class: `toast ${tone}` }, h("p", {}, text), close);

  toasts.append(note);
  setTimeout(() => note.remove(), tone === "bad" ? 20_000 : 5000);
}

/** It is busy while its action runs, and shows that action's failure. */
export function button(text: Child, action: () => unknown, look: Look = {}): HTMLButtonElement {
  const attributes = { type: "button", class: look.kind, "aria-label": look.label };
  const element = h("button", { ...attributes, onclick: () => void press() }, text);

  // Not "disabled", which would drop the keyboard's focus.
  async function press(): Promise<void> {
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    try {
      await action();
    } catch (error) {
      if ((error as Error).name !== "AbortError") toast(messageOf(error), "bad");
    }
    element.removeAttribute("aria-busy");
  }
  return element;
}

export function copyButton(text: string, label: string): HTMLButtonElement {
  async function copy(): Promise<void> {
    if (!isSecureContext)
      throw new Error("A browser copies only over HTTPS. Select the text instead.");
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  }
  return button("Copy", copy, { label });
}
