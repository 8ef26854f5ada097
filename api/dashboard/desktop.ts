// The page that a desktop link opens. The link's secret is its only credential.
import RFB from "@novnc/novnc";

import { call, messageOf } from "./api";
import { fill, h } from "./dom";
import { badge, empty, row } from "./widgets/blocks";
import { button, toasts } from "./widgets/button";
import { ask, openDialog, secretLine } from "./widgets/dialog";
import { textArea } from "./widgets/fields";

const title = h("strong", {}, "Desktop");
const status = h("span", { role: "status" });
const tools = row();
const screen = h("main");

/** Out of the address, which others may see; a reload of this tab still has it. */
function takeSecret(): string {
  if (location.hash) sessionStorage.setItem("desktop", location.hash.slice(1));
  history.replaceState(null, "", location.pathname);
  return sessionStorage.getItem("desktop") ?? "";
}

function showEnd(why: string): void {
  fill(status, badge("disconnected", "bad"));
  fill(tools);
  fill(
    screen,
    empty("alert", "Not connected", why, button("Connect", connect, { kind: "primary" })),
  );
}

function showLink(): void {
  openDialog("The link to this desktop", (close) => [
    h("p", {}, "Whoever has it can use the desktop, until it expires or is revoked."),
    secretLine(`${location.origin}/desktop/#${takeSecret()}`, "Copy the link"),
    h("footer", {}, button("Close", close)),
  ]);
}

function offerTools(rfb: RFB): void {
  const paste = () =>
    ask("Send to the desktop's clipboard", {
      fields: textArea("Text", "text", ""),
      verb: "Send",
      submit: (answers) => Promise.resolve(rfb.clipboardPasteFrom(answers.exact("text"))),
    });

  fill(status, badge("connected", "good"));
  fill(
    tools,
    button("Link", showLink),
    button("Clipboard", paste),
    button("Full screen", () => screen.requestFullscreen()),
  );
  rfb.focus();
}

async function connect(): Promise<void> {
  const secret = takeSecret();

  fill(status, badge("connecting", "warn"));
  try {
    const opened = await call<{ title: string }>(
      "POST",
      "/desktop/open",
      { secret },
      { isPublic: true },
    );
    const url = `${location.origin.replace("http", "ws")}/desktop/stream`;
    const rfb = new RFB(fill(screen), url, { wsProtocols: ["binary", secret] });

    document.title = `${opened.title} · Desktop`;
    fill(title, opened.title);
    rfb.scaleViewport = true;
    rfb.background = "transparent";
    rfb.addEventListener("connect", () => offerTools(rfb));
    rfb.addEventListener("disconnect", () =>
      showEnd("The sandbox has stopped, or the link has expired or was revoked."),
    );
  } catch (error) {
    showEnd(messageOf(error));
  }
}

const logo = h("img", { src: "/dashboard/icon.svg", alt: "" });
const bar = h("header", { class: "toolbar" }, row(logo, title, status), tools);

fill(document.body, h("div", { class: "desktop" }, bar, screen), toasts);
addEventListener("hashchange", () => location.reload());
await connect();
