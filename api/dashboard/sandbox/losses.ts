// What goes with a sandbox, for the questions before it is deleted or rolled back.
import { get, ifAllowed, listIfAllowed, type models, path } from "../api";
import { type Child, h } from "../dom";
import { mebibytes, some, time } from "../format";
import { bullets } from "../widgets/blocks";

/** Undefined for a key that may not see the account's settings. */
export async function stopsDelete(): Promise<boolean | undefined> {
  return (await ifAllowed(get<models.DataRetention>("/v1/data-retention")))?.zeroDataRetention;
}

function memoryOf({ state }: models.SandboxInfo): Child {
  if (state === "stopped") return "any memory that it has saved";
  return state !== "crashed" && "its memory, and all that runs in it";
}

export async function lossOfDeleting(id: string): Promise<Child> {
  const target = path`/v1/sandboxes/${id}`;
  const [box, snapshots, hosted] = await Promise.all([
    get<models.SandboxInfo>(target),
    listIfAllowed<models.Snapshot>("snapshots", path`?sandboxId=${id}`),
    ifAllowed(get<{ ports: unknown[] }>(`${target}/ports`)),
  ]);

  return bullets("These are gone for good:", [
    `its disk of ${mebibytes(box.diskMib)}, with all its files`,
    memoryOf(box),
    some(snapshots?.filter(({ automatic }) => automatic).length, "automatic snapshot"),
    some(hosted?.ports.length, "hosted port"),
  ]);
}

export async function lossOfRollingBack(snapshot: models.Snapshot): Promise<Child> {
  const box = await get<models.SandboxInfo>(path`/v1/sandboxes/${snapshot.sandboxId}`);
  const name = box.name ?? box.id;

  if (box.state !== "running" && (await stopsDelete()))
    throw new Error(`Resume ${name} first: it would be left stopped, which deletes it.`);
  return [
    bullets(`${name} loses for good:`, [
      ["every change to its files since ", time(snapshot.createdAt, { exact: true })],
      memoryOf(box),
    ]),
    h(
      "p",
      {},
      box.state === "running" ? "It " : "It is left stopped, and then ",
      snapshot.hasMemory
        ? "goes on from the snapshot's memory."
        : "boots from the snapshot's disk.",
    ),
  ];
}
