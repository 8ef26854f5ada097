import { all } from "../api";
import { type Child, h } from "../dom";
import { mebibytes, sum, time } from "../format";
import { actions } from "../sandbox/actions";
import { type Box, nameOf, stateBadge, stateOf } from "../sandbox/box";
import { create } from "../sandbox/creation";
import { sandboxPage } from "../sandbox/page";
import { Selection } from "../sandbox/selection";
import { code, empty, figures, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

function totals(boxes: Box[]): Child {
  const running = boxes.filter((box) => box.state === "running");
  const holding = boxes.filter((box) => !["stopped", "crashed"].includes(box.state));
  const cards = figures({
    Sandboxes: boxes.length.toLocaleString("en"),
    Running: running.length.toLocaleString("en"),
    "vCPUs given": sum(running.map((box) => box.cpus)),
    "Memory given": mebibytes(sum(holding.map((box) => box.memoryMib))),
  });

  return boxes.length > 0 && cards;
}

export function sandboxesPage(signal: AbortSignal, id: string): Child {
  if (id) return sandboxPage(signal, id);

  const selection = new Selection(
    () => table.matching(),
    () => list.refresh(),
  );
  const table: Table<Box> = new Table({
    name: "Sandboxes",
    columns: {
      Name: (box) =>
        selection.beside(box, [
          h("a", { href: `#/sandboxes/${box.id}` }, nameOf(box)),
          h("small", { class: "mono" }, box.name && box.id),
        ]),
      State: stateBadge,
      Image: (box) => box.image,
      Size: (box) => `${box.cpus} vCPU · ${mebibytes(box.memoryMib)}`,
      Created: (box) => time(box.createdAt),
      Actions: (box) => actions(box, list.refresh),
    },
    words: (box) => [
      ...[box.id, box.name, stateOf(box), box.image],
      ...box.volumes.map(({ name }) => name),
      ...Object.entries(box.labels).map((label) => label.join("=")),
    ],
    whenEmpty: () =>
      empty("box", "No sandboxes yet", ["Make one here, or with ", code("sbx new"), "."]),
  });
  const load = async () => (await all<Box>("/v1/sandboxes", "sandboxes")).reverse();
  const render = (boxes: Box[]) => [totals(boxes), selection.show(boxes), table.show(boxes)];
  const list: Live = live(signal, load, render, 2500);
  const add = button([icon("plus"), "New sandbox"], () => create(), { kind: "primary" });

  return [pageHead("Sandboxes", "Each is a microVM with a kernel of its own.", add), list.node];
}
