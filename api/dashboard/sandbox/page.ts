import { call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { notice, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { openDialog, secretLine } from "../widgets/dialog";
import { type Live, live } from "../widgets/live";
import { actions } from "./actions";
import { type Box, IDLE, isAsleep, nameOf, stateBadge } from "./box";
import { codeTab } from "./code";
import { filesTab } from "./files";
import { networkTab } from "./network";
import { overviewTab } from "./overview";
import { terminalTab } from "./terminal";

const TABS = {
  Overview: overviewTab,
  Terminal: terminalTab,
  Code: codeTab,
  Files: filesTab,
  Network: networkTab,
};

const ASLEEP = "It was idle, and is asleep. Opening its Terminal, Code or Files tab wakes it.";

/** Sleep is no cause for a warning, but what went wrong at its start, after a semicolon, is. */
function reasonOf(box: Box): string {
  const reason = box.stateReason ?? "";
  if (box.state !== "stopped" || !reason.startsWith(IDLE)) return reason;
  return isAsleep(box) ? reason.split("; ").slice(1).join("; ") : "Its lifetime has ended.";
}

/** A tab is made when it is first shown, and then kept, so that a terminal goes on behind others. */
function tabs(signal: AbortSignal, id: string): Child {
  const parts = Object.entries(TABS).map(([title, make]) => ({
    make,
    name: title.toLowerCase(),
    link: h("a", { href: `#/sandboxes/${id}/${title.toLowerCase()}` }, title),
    panel: h("div", { class: "stack" }),
  }));

  function follow(): void {
    const named = parts.find(({ name }) => name === location.hash.split("/")[3]) ?? parts[0];
    for (const part of parts) {
      part.panel.hidden = part !== named;
      part.link.ariaCurrent = part === named ? "page" : null;
      if (part === named && !part.panel.firstChild) part.panel.append(part.make(signal, id));
    }
  }

  addEventListener("hashchange", follow, { signal });
  follow();
  const links = parts.map((part) => part.link);
  return [h("nav", { class: "tabs", "aria-label": "Sandbox" }, links), parts.map((p) => p.panel)];
}

async function offerDesktop(signal: AbortSignal, id: string): Promise<void> {
  const target = path`/v1/sandboxes/${id}/desktop/links`;
  const { url } = await call<models.CreateDesktopLinkResult>("POST", target, undefined, { signal });

  openDialog("The desktop is ready", (close) => [
    h("p", {}, "The link works for an hour, for whoever has it."),
    secretLine(url, "Copy the link"),
    h(
      "footer",
      {},
      button("Close", close),
      h("a", { class: "button primary", href: url, target: "_blank", onclick: close }, "Open it"),
    ),
  ]);
}

export function sandboxPage(signal: AbortSignal, id: string): Child {
  const onDeleted = () => (location.hash = "#/sandboxes");
  const render = (box: Box): Child => {
    const desktop = box.state === "running" && button("Desktop", () => offerDesktop(signal, id));
    const lead = [h("span", { class: "mono" }, box.id), ` · ${box.image}`];

    document.title = `${nameOf(box)} · Sandboxer`;
    return [
      pageHead(
        [nameOf(box), stateBadge(box)],
        lead,
        desktop,
        actions(box, head.refresh, onDeleted),
      ),
      isAsleep(box) && h("p", { class: "muted" }, ASLEEP),
      reasonOf(box) && notice("warn", reasonOf(box)),
    ];
  };
  const head: Live = live(signal, () => get<Box>(path`/v1/sandboxes/${id}`), render, 2000);

  return [head.node, tabs(signal, id)];
}
