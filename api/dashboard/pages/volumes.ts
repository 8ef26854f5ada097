import { all, call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { listed, mebibytes, time } from "../format";
import { volumeFiles } from "../sandbox/files";
import { placeOf } from "../sandbox/mounts";
import { card, empty, facts, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { ask, confirm } from "../widgets/dialog";
import { input, side } from "../widgets/fields";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

type Volume = models.Volume;
type Refresh = () => unknown;

/** Where the short-lived sandbox that serves a file request has the volume. */
const FILE_REQUEST_PATH = "/run/sandboxer/volume";

function usersOf({ usedBy }: Volume) {
  return usedBy
    .filter((user) => user.path !== FILE_REQUEST_PATH)
    .map((user) => ({ ...user, name: user.sandboxName ?? user.sandboxId }));
}

function userList(volume: Volume): Child {
  const lines = usersOf(volume).map((user) =>
    h("div", {}, h("a", { href: `#/sandboxes/${user.sandboxId}` }, user.name), placeOf(user)),
  );
  return lines.length ? lines : h("span", { class: "muted" }, "No sandbox");
}

function create(then: Refresh, original?: Volume): void {
  const size = {
    type: "number",
    required: true,
    min: original?.sizeMib ?? 1,
    value: original?.sizeMib ?? 4096,
  };

  ask(original ? `Clone ${original.name}` : "New volume", {
    fields: side(
      input("Name", "name", { required: true, maxlength: 63 }),
      input("Size in MiB", "sizeMib", size, "It is rounded up to 128."),
    ),
    verb: original ? "Clone" : "Create",
    submit: (answers) =>
      call("POST", "/v1/volumes", {
        name: answers.text("name"),
        sizeMib: answers.number("sizeMib"),
        from: original?.id,
      }).then(then),
  });
}

function remove({ id, name }: Volume, then: Refresh): Promise<void> {
  const target = path`/v1/volumes/${id}`;

  async function describe(): Promise<string> {
    const volume = await get<Volume>(target);
    const users = usersOf(volume).map((user) => user.name);
    if (users.length) throw new Error(`It is in use. Delete ${listed(users)} first.`);
    return `Its disk of ${mebibytes(volume.sizeMib)} is gone for good, with all its files.`;
  }
  return confirm(`Delete ${name}?`, describe, "Delete", () => call("DELETE", target).then(then));
}

function actions(volume: Volume, then: Refresh, isInRow: boolean): Child {
  const offer = (text: string, action: () => unknown, kind?: "danger") =>
    button(text, action, { label: `${text} ${volume.name}`, kind: isInRow ? "quiet" : kind });
  return [
    offer("Clone", () => create(then, volume)),
    offer("Delete", () => remove(volume, then), "danger"),
  ];
}

function volumePage(signal: AbortSignal, id: string): Child {
  const toList = () => (location.hash = "#/volumes");
  const render = (volume: Volume) => [
    pageHead(volume.name, h("span", { class: "mono" }, volume.id), actions(volume, toList, false)),
    card(
      "Details",
      null,
      facts({
        Size: mebibytes(volume.sizeMib),
        Created: time(volume.createdAt),
        "Used by": userList(volume),
      }),
    ),
  ];
  const head = live(signal, () => get<Volume>(path`/v1/volumes/${id}`), render, 5000);

  return [head.node, volumeFiles(signal, id)];
}

export function volumesPage(signal: AbortSignal, id: string): Child {
  if (id) return volumePage(signal, id);

  const table = new Table<Volume>({
    name: "Volumes",
    columns: {
      Name: (volume) => h("a", { href: `#/volumes/${volume.id}` }, volume.name),
      Size: (volume) => mebibytes(volume.sizeMib),
      "Used by": userList,
      Created: (volume) => time(volume.createdAt),
      Actions: (volume) => actions(volume, list.refresh, true),
    },
    words: (volume) => [volume.id, volume.name, usersOf(volume).map((user) => user.name)],
    whenEmpty: () => empty("drive", "No volumes yet", "Make one, and give it to a new sandbox."),
  });
  const load = async () => (await all<Volume>("/v1/volumes", "volumes")).reverse();
  const list: Live = live(signal, load, table.show, 5000);
  const add = button([icon("plus"), "New volume"], () => create(list.refresh), { kind: "primary" });
  const lead = "Disks that outlive sandboxes. Each has one writer or many readers.";

  return [pageHead("Volumes", lead, add), list.node];
}
