// The files of a sandbox or a volume.
import { all, call, type models, path, request } from "../api";
import { type Child, h } from "../dom";
import { save } from "../download";
import { bytes, bytesFromBase64, counted, time, visible } from "../format";
import { empty, notice, row } from "../widgets/blocks";
import { button } from "../widgets/button";
import { ask, confirm, openDialog } from "../widgets/dialog";
import { input } from "../widgets/fields";
import { icon } from "../widgets/icons";
import { live } from "../widgets/live";
import { refill } from "../widgets/redraw";
import { Table } from "../widgets/table";
import { offerUpload } from "./upload";

type Entry = models.FileEntry;
type Name = Pick<Entry, "name" | "nameBase64">;

const LISTED_MAX = 10_000;
const PREVIEW_MAX = 256 << 10;
const DOWNLOAD_MAX = 1 << 30;

function bytesOf({ name, nameBase64 }: Name): number[] {
  return [...(nameBase64 ? bytesFromBase64(nameBase64) : new TextEncoder().encode(name))];
}

function asJson(names: Name[]): { base64: string } {
  return {
    base64: btoa(names.map((name) => `/${String.fromCharCode(...bytesOf(name))}`).join("")),
  };
}

class Browser {
  #folder: Name[] = [];
  /** The folder that the rows are in, which a folder that cannot be opened does not change. */
  #shown: Name[] = [];
  readonly #crumbs = h("nav", { class: "crumbs", "aria-label": "Folder" });
  readonly #table = new Table<Entry>({
    name: "Files",
    columns: {
      Name: (entry) => this.#link(entry),
      Size: (entry) => entry.type === "file" && bytes(entry.size),
      Mode: (entry) => h("span", { class: "mono" }, entry.mode),
      Modified: (entry) => time(entry.modifiedAt),
      Actions: (entry) => this.#actions(entry),
    },
    words: (entry) => [entry.name],
    whenEmpty: () => empty("folder", "This folder is empty", "Upload a file into it."),
  });
  readonly #list;

  constructor(
    signal: AbortSignal,
    private readonly routes: string,
    private readonly canSetOwner: boolean,
    everyMs: number,
  ) {
    const load = async () => {
      const folder = this.#folder;
      return { folder, entries: await all<Entry>(this.#url("", folder), "entries", LISTED_MAX) };
    };
    this.#list = live(signal, load, ({ folder, entries }) => this.#show(folder, entries), everyMs);
  }

  #show(folder: Name[], entries: Entry[]): Child {
    const isFolder = (entry: Entry) => Number(entry.type === "directory");
    const crumb = (name: string, depth: number) =>
      button(name, () => this.#enter(folder.slice(0, depth)), { kind: "quiet" });

    if (folder !== this.#shown) this.#table.reset();
    this.#shown = folder;
    refill(
      this.#crumbs,
      crumb("/", 0),
      folder.map(({ name }, i) => crumb(visible(name), i + 1)),
    );
    return [
      entries.length >= LISTED_MAX && notice("warn", "Only the first 10,000 or so are listed."),
      this.#table.show(entries.toSorted((a, b) => isFolder(b) - isFolder(a))),
    ];
  }

  #url(route: string, names: Name[]): string {
    const escaped = (name: Name) => bytesOf(name).map((b) => `%${b.toString(16).padStart(2, "0")}`);
    const file = names.map((name) => escaped(name).join("")).join("/");
    return `${this.routes}${route}?path=/${file}`;
  }

  #urlOf(route: string, name: Name): string {
    return this.#url(route, [...this.#shown, name]);
  }

  #enter(folder: Name[]): Promise<void> {
    this.#folder = folder;
    return this.#list.refresh();
  }

  #link(entry: Entry): Child {
    const text = [icon(entry.type === "directory" ? "folder" : "file"), visible(entry.name)];
    const open = button(text, () => this.#open(entry), { kind: "quiet" });

    open.classList.add("name");
    return [open, entry.target !== null && h("small", {}, `→ ${visible(entry.target)}`)];
  }

  async #open(entry: Entry): Promise<void> {
    const followed = `${this.#urlOf("/stat", entry)}&follow=true`;
    const { type, size } = entry.type === "symlink" ? await call<Entry>("GET", followed) : entry;
    if (type === "directory") {
      await this.#enter([...this.#shown, entry]);
      this.#crumbs.querySelector<HTMLElement>(":scope > :last-child")?.focus();
      return;
    }

    const response = await request(
      "GET",
      `${this.#urlOf("/content", entry)}&length=${PREVIEW_MAX}`,
    );
    const text = await response.text();
    openDialog(visible(entry.name), (close) => [
      text.includes("\0") ? h("p", {}, "This is not text.") : h("pre", { tabindex: 0 }, text),
      size > PREVIEW_MAX && h("small", {}, `This is the first ${bytes(PREVIEW_MAX)}.`),
      h("footer", {}, button("Close", close)),
    ]).classList.add("wide");
  }

  async #download(entry: Entry): Promise<void> {
    const target = `${this.#urlOf("/content", entry)}&length=${DOWNLOAD_MAX + 1}`;
    const blob = entry.size <= DOWNLOAD_MAX && (await (await request("GET", target)).blob());
    if (!blob || blob.size > DOWNLOAD_MAX) throw new Error("Beyond 1 GiB, use 'sbx cp'.");
    save(blob, visible(entry.name));
  }

  async #lossOfDeleting(entry: Entry): Promise<string> {
    const { type, size } = await call<Entry>("GET", this.#urlOf("/stat", entry));
    if (type === "symlink") return "The link is gone for good. What it leads to stays.";
    if (type !== "directory") return `It has ${bytes(size)}, and is gone for good.`;

    const inside = await all<Entry>(this.#urlOf("", entry), "entries", LISTED_MAX);
    const folders = inside.filter((one) => one.type === "directory").length;
    const files = counted(inside.length - folders, "file");
    const atLeast = inside.length >= LISTED_MAX ? "at least " : "";
    const below = folders ? `, and ${counted(folders, "folder")} with all that is below` : "";
    return inside.length ? `It is gone for good, with ${atLeast}${files}${below}.` : "It is empty.";
  }

  #actions(entry: Entry): Child {
    const name = visible(entry.name);
    const target = `${this.#urlOf("", entry)}&recursive=true`;
    const remove = () =>
      confirm(
        `Delete ${name}?`,
        () => this.#lossOfDeleting(entry),
        "Delete",
        () => call("DELETE", target).then(() => this.#enter(this.#shown)),
      );
    const offer = (text: string, action: () => unknown) =>
      button(text, action, { kind: "quiet", label: `${text} ${name}` });

    return [
      entry.type === "file" && offer("Download", () => this.#download(entry)),
      offer("Delete", remove),
    ];
  }

  #upload(): void {
    const folder = this.#shown;
    offerUpload({
      canSetOwner: this.canSetOwner,
      urlOf: (route, file) => this.#url(route, [...folder, file]),
      rename: (from, to) =>
        call("POST", `${this.routes}/move`, {
          from: asJson([...folder, { name: from }]),
          to: asJson([...folder, { name: to }]),
          overwrite: true,
        }),
      refresh: () => this.#enter(this.#shown),
    });
  }

  #makeFolder(): void {
    ask("New folder", {
      fields: input("Name", "path", { required: true }),
      concerns: { path: /File exists|Not a directory|too long/i },
      verb: "Create",
      submit: async (answers) => {
        const body = { path: asJson([...this.#shown, { name: answers.exact("path") }]) };
        await call("POST", `${this.routes}/mkdir`, body);
        await this.#enter(this.#shown);
      },
    });
  }

  node(): HTMLElement {
    const tools = row(
      button("Refresh", () => this.#enter(this.#shown)),
      button("New folder", () => this.#makeFolder()),
      button("Upload", () => this.#upload()),
    );
    const bar = h("div", { class: "toolbar" }, this.#crumbs, tools);
    return h("div", { class: "stack" }, bar, this.#list.node);
  }
}

export function filesTab(signal: AbortSignal, id: string): HTMLElement {
  return new Browser(signal, path`/v1/sandboxes/${id}/files`, true, 2000).node();
}

/** It does not follow changes: each request starts a sandbox, which keeps others from the volume. */
export function volumeFiles(signal: AbortSignal, id: string): HTMLElement {
  return new Browser(signal, path`/v1/volumes/${id}/files`, false, Infinity).node();
}
