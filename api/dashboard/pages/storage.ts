import { get, listIfAllowed, type models } from "../api";
import { type Child, h } from "../dom";
import { bytes, mebibytes } from "../format";
import { type Box, isAsleep } from "../sandbox/box";
import { badge, empty, figures, pageHead, row } from "../widgets/blocks";
import { button } from "../widgets/button";
import { live } from "../widgets/live";
import { Table } from "../widgets/table";
import { offerPrune } from "./prune";

type Item = models.StoredItem;

const KINDS: Record<Item["kind"], string> = {
  ...{ sandbox: "Sandbox", snapshot: "Snapshot", share: "Shared snapshot" },
  ...{ image: "Image", volume: "Volume", buildCache: "Build cache" },
};

function link({ kind, id, name }: Item): Child {
  if (kind === "buildCache") return "Layers of image builds";

  const pages = {
    sandbox: `sandboxes/${id}`,
    volume: `volumes/${id}`,
    image: "images",
    snapshot: "lineage",
    share: "lineage",
  };
  return h("a", { href: `#/${pages[kind]}` }, name ?? id);
}

async function load(): Promise<models.Storage> {
  const [storage, boxes = []] = await Promise.all([
    get<models.Storage>("/v1/storage"),
    listIfAllowed<Box>("sandboxes"),
  ]);
  // Shown as stopped, they would seem to be something that Prune deletes.
  const asleep = new Set(boxes.filter(isAsleep).map(({ id }) => id));
  const items = storage.items.map((item) =>
    asleep.has(item.id) ? { ...item, state: "asleep" } : item,
  );

  return { ...storage, items: items.sort((a, b) => (b.bytes ?? 0) - (a.bytes ?? 0)) };
}

function totals({ usedMib, quotaMib, templateBytes, freeBytes }: models.Storage): Child {
  return figures({
    "Counted for the quota": mebibytes(usedMib),
    Quota: quotaMib ? mebibytes(quotaMib) : "No limit",
    "Templates, not counted": bytes(templateBytes),
    ...(freeBytes !== null && { "Free on the node": bytes(freeBytes) }),
  });
}

export function storagePage(signal: AbortSignal): Child {
  const table = new Table<Item>({
    name: "Stored items",
    columns: {
      Name: link,
      Kind: ({ kind, state }) => row(KINDS[kind], state && badge(state)),
      "On disk": (item) => bytes(item.bytes ?? 0),
      "Deleting frees": (item) => bytes(item.ownBytes ?? 0),
      "Counts for": (item) => mebibytes(item.quotaMib),
    },
    words: (item) => [item.id, item.name, KINDS[item.kind], item.state],
    whenEmpty: () =>
      empty("pie", "Nothing is stored", "Sandboxes, snapshots, images and volumes show here."),
  });
  // Seldom, since the daemon measures every file for it.
  const view = live(
    signal,
    load,
    (storage) => [totals(storage), table.show(storage.items)],
    30_000,
  );

  return [
    pageHead(
      "Storage",
      "What takes the space, largest first.",
      button("Refresh", view.refresh),
      button("Prune", () => offerPrune(view.refresh), { kind: "danger" }),
    ),
    view.node,
  ];
}
