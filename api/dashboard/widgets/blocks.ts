// Small pieces that pages are put together from.
import { type Child, h } from "../dom";
import { icon, type IconName } from "./icons";

export function pageHead(title: Child, lead: Child, ...actions: Child[]): HTMLElement {
  const text = h("div", {}, h("h1", { tabindex: -1 }, title), h("p", { class: "muted" }, lead));
  return h("header", { class: "page-head" }, text, row(actions));
}

export function card(title: string, actions: Child, ...content: Child[]): HTMLElement {
  const head = h("header", {}, h("h2", {}, title), row(actions));
  return h("section", { class: "card", "aria-label": title }, head, content);
}

export function row(...children: Child[]): HTMLElement {
  return h("div", { class: "row" }, children);
}

export function setting(title: string, meaning: string, control: Child): Child {
  const text = h("div", {}, h("strong", {}, title), h("small", {}, meaning));
  return h("div", { class: "setting" }, text, control);
}

export function empty(symbol: IconName, title: string, hint: Child, action?: Child): HTMLElement {
  return h("div", { class: "empty" }, icon(symbol), h("h3", {}, title), h("p", {}, hint), action);
}

export function notice(tone: "bad" | "warn", text: Child, action?: Child): HTMLElement {
  const role = tone === "bad" ? "alert" : "note";
  return h("div", { class: `notice ${tone}`, role }, icon("alert"), h("p", {}, text), action);
}

export function badge(text: Child, tone: "good" | "warn" | "bad" | "plain" = "plain"): HTMLElement {
  return h("span", { class: `badge ${tone}` }, text);
}

export function code(text: Child): HTMLElement {
  return h("code", {}, text);
}

/** Nothing, if there are no items. */
export function bullets(lead: Child, items: Child[]): Child {
  const lines = items.filter(Boolean).map((item) => h("li", {}, item));
  return lines.length > 0 && h("div", {}, h("p", {}, lead), h("ul", {}, lines));
}

export function facts(entries: Record<string, Child>): HTMLElement {
  const known = Object.entries(entries).filter(([, value]) => value || value === 0);
  const items = known.map(([name, value]) => h("div", {}, h("dt", {}, name), h("dd", {}, value)));
  return h("dl", { class: "facts" }, items);
}

export function figures(entries: Record<string, Child>): HTMLElement {
  const cards = Object.entries(entries).map(([name, value]) =>
    h("div", { class: "card" }, h("dt", {}, name), h("dd", {}, value)),
  );
  return h("dl", { class: "figures" }, cards);
}
