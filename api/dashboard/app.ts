// The frame of the dashboard, and which page is in it.
import { messageOf } from "./api";
import { type Child, fill, h } from "./dom";
import { accountPage } from "./pages/account";
import { auditPage } from "./pages/audit";
import { environmentsPage } from "./pages/environments";
import { imagesPage } from "./pages/images";
import { keysPage } from "./pages/keys";
import { lineagePage } from "./pages/lineage";
import { nodesPage } from "./pages/nodes";
import { sandboxesPage } from "./pages/sandboxes";
import { offerSignIn, signIn, signInPage, signOut } from "./pages/sign_in";
import { storagePage } from "./pages/storage";
import { volumesPage } from "./pages/volumes";
import { webhooksPage } from "./pages/webhooks";
import { currentSession, type Session, SESSION_CHANGED } from "./session";
import { empty } from "./widgets/blocks";
import { button, toast, toasts } from "./widgets/button";
import { icon, type IconName } from "./widgets/icons";

/** signal ends when the page is left. id is the second part of the address. */
type Page = (signal: AbortSignal, id: string) => Child;

const SECTIONS: [string, string, IconName, Page][] = [
  ["sandboxes", "Sandboxes", "box", sandboxesPage],
  ["lineage", "Forks & snapshots", "fork", lineagePage],
  ["images", "Images", "disc", imagesPage],
  ["volumes", "Volumes", "drive", volumesPage],
  ["storage", "Storage", "pie", storagePage],
  ["environments", "Environments", "layers", environmentsPage],
  ["keys", "API keys", "key", keysPage],
  ["webhooks", "Webhooks", "send", webhooksPage],
  ["audit", "Audit log", "list", auditPage],
  ["nodes", "Nodes", "nodes", nodesPage],
  ["account", "Account", "user", accountPage],
];

const root = h("div");
let leaving = new AbortController();
let shown = "";

function applyTheme(): void {
  document.documentElement.style.colorScheme = localStorage.getItem("theme") ?? "";
}

function switchTheme(): void {
  const ofSystem = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const next = (localStorage.getItem("theme") ?? ofSystem) === "dark" ? "light" : "dark";

  if (next === ofSystem) localStorage.removeItem("theme");
  else localStorage.setItem("theme", next);
  applyTheme();
}

function frame(session: Session, section: string, main: HTMLElement): Child {
  const links = SECTIONS.map(([name, title, symbol]) =>
    h("a", { href: `#/${name}`, "aria-current": name === section && "page" }, icon(symbol), title),
  );
  const who = [h("strong", {}, session.account), h("small", {}, `key: ${session.key}`)];
  const aside = h(
    "aside",
    {},
    h("a", { class: "brand", href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "Sandboxer"),
    h("nav", { "aria-label": "Main" }, links),
    h(
      "footer",
      {},
      h("div", {}, who),
      button(icon("theme"), switchTheme, { kind: "quiet", label: "Switch light and dark" }),
      button(icon("leave"), () => signOut(session), { kind: "quiet", label: "Sign out" }),
    ),
  );
  const skip = h("button", { class: "skip", onclick: () => main.focus() }, "Skip to the content");
  return h("div", { class: "frame" }, skip, aside, main);
}

function render(): void {
  const [, named, id = ""] = location.hash.split("/");
  const section = named || "sandboxes";
  const session = currentSession();
  const address = session ? `${session.id}/${section}/${id}` : "signed out";
  const isFirst = !shown;

  if (address === shown) return; // a page follows the rest of the address itself
  shown = address;
  leaving.abort();
  leaving = new AbortController();
  if (!session) {
    document.title = "Sign in · Sandboxer";
    fill(root, signInPage());
    return;
  }

  const [, title = "Not found", , page] = SECTIONS.find(([name]) => name === section) ?? [];
  // What is put into a path must not be able to leave its place there.
  const content = /^[\w-][\w.-]*$|^$/.test(id) && page?.(leaving.signal, id);
  const lost = empty("alert", "No such page", "Choose one from the menu.");
  const main = h("main", { class: "stack", tabindex: -1 }, content || lost);

  document.title = `${title} · Sandboxer`;
  fill(root, frame(session, section, main));
  if (!isFirst) main.focus({ preventScroll: true });
  root.querySelector("aside [aria-current]")?.scrollIntoView({ inline: "center" });
  scrollTo(0, 0);
}

async function follow(): Promise<void> {
  const secret = /^#(sbx_\w+)$/.exec(location.hash)?.[1];
  const isFromElsewhere = Boolean(location.search);

  history.replaceState(null, "", `/dashboard/${secret ? "#/sandboxes" : location.hash}`);
  if (secret && isFromElsewhere) await offerSignIn(secret);
  else if (secret) await signIn(secret).catch((error: unknown) => toast(messageOf(error), "bad"));
  render();
}

applyTheme();
fill(document.body, root, toasts);
addEventListener("hashchange", () => void follow());
addEventListener(SESSION_CHANGED, render);
await follow();
