// Which sandbox is a fork of which, and which was made from which snapshot.
import { all, call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { mebibytes, time } from "../format";
import { type Box, nameOf, stateBadge } from "../sandbox/box";
import { create } from "../sandbox/creation";
import { lossOfRollingBack } from "../sandbox/losses";
import { badge, bullets, code, empty, pageHead, row } from "../widgets/blocks";
import { button, toast } from "../widgets/button";
import { confirm } from "../widgets/dialog";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";

type Member = Box | models.Snapshot;

/** Beyond this, a chain of forks goes on without being indented further. */
const DEPTH_MAX = 12;

const isBox = (member: Member): member is Box => "state" in member;

function boxLine(box: Box): Child {
  return [icon("box"), h("a", { href: `#/sandboxes/${box.id}` }, nameOf(box)), stateBadge(box)];
}

async function lossOfDeleting(id: string): Promise<Child> {
  const { diskMib, hasMemory, shared } = await get<models.Snapshot>(path`/v1/snapshots/${id}`);
  const lost = [
    `its disk of ${mebibytes(diskMib)}`,
    hasMemory && "its saved memory",
    shared && "its share code",
  ];
  return [
    bullets("These are gone for good:", lost),
    h("p", {}, "Sandboxes that were made from it stay."),
  ];
}

function snapshotLine(snapshot: models.Snapshot, hasOwner: boolean, refresh: () => unknown): Child {
  const name = snapshot.name ?? snapshot.id;
  const offer = (text: string, action: () => unknown) =>
    button(text, action, { kind: "quiet", label: `${text}: ${name}` });
  const rollBack = () =>
    confirm(
      `Roll back to ${name}?`,
      () => lossOfRollingBack(snapshot),
      "Roll back",
      () =>
        call("POST", path`/v1/sandboxes/${snapshot.sandboxId}/rollback`, {
          snapshot: snapshot.id,
        }).then(() => toast("Rolled back.")),
    );
  const remove = () =>
    confirm(
      `Delete ${name}?`,
      () => lossOfDeleting(snapshot.id),
      "Delete",
      () => call("DELETE", path`/v1/snapshots/${snapshot.id}`).then(refresh),
    );

  return [
    [icon("camera"), h("strong", {}, name), badge(snapshot.automatic ? "automatic" : "snapshot")],
    snapshot.shared && badge("shared", "warn"),
    snapshot.holdsRemovedSecrets && badge("held a removed secret", "warn"),
    h("small", {}, time(snapshot.createdAt)),
    row(
      offer("New sandbox", () => create(snapshot)),
      hasOwner && offer("Roll back", rollBack),
      offer("Delete", remove),
    ),
  ];
}

/** It keeps together what came from it. */
function goneLine(id: string): Child {
  return [code(id), badge("gone"), h("small", {}, "It was deleted, or this key cannot see it.")];
}

function originOf(member: Member): string | null {
  return isBox(member) ? (member.parentId ?? member.snapshotId) : member.sandboxId;
}

function forest(members: Member[], refresh: () => unknown): Child {
  const known = new Map(members.map((member) => [member.id, member]));
  const children = new Map<string, string[]>();
  const roots = new Set<string>();

  for (const member of members) {
    const origin = originOf(member);
    if (!origin) roots.add(member.id);
    else children.set(origin, [...(children.get(origin) ?? []), member.id]);
    if (origin && !known.has(origin)) roots.add(origin);
  }

  function lineOf(id: string): Child {
    const member = known.get(id);
    if (!member) return goneLine(id);
    return isBox(member)
      ? boxLine(member)
      : snapshotLine(member, known.has(member.sandboxId), refresh);
  }

  function branch(id: string, depth: number): Child {
    const below = (children.get(id) ?? []).map((child) => branch(child, depth + 1));
    const isNested = below.length > 0 && depth < DEPTH_MAX;
    return [h("li", {}, row(lineOf(id)), isNested && h("ul", {}, below)), !isNested && below];
  }

  const families = [...roots].filter((id) => children.has(id));
  const hint = "Fork a sandbox or save a snapshot of it, and its family shows here.";
  const trees = families.map((root) => h("ul", { class: "card tree" }, branch(root, 0)));
  return trees.length ? trees : h("div", { class: "card" }, empty("fork", "Nothing yet", hint));
}

export function lineagePage(signal: AbortSignal): Child {
  async function load(): Promise<Member[]> {
    const lists = ["sandboxes", "snapshots"].map((key) => all<Member>(`/v1/${key}`, key));
    return (await Promise.all(lists)).flat().sort((a, b) => a.createdAt.localeCompare(b.createdAt));
  }
  const view: Live = live(signal, load, (members): Child => forest(members, view.refresh), 5000);

  return [pageHead("Forks & snapshots", "What each sandbox came from."), view.node];
}
