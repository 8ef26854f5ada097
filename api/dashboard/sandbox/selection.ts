// Ticking sandboxes in the list, to delete them together.
import { all, call, messageOf, path, unless } from "../api";
import { type Child, h } from "../dom";
import { mebibytes, sandboxes } from "../format";
import { sessionSignal } from "../session";
import { bullets, row } from "../widgets/blocks";
import { button, toast } from "../widgets/button";
import { confirm } from "../widgets/dialog";
import { refill } from "../widgets/redraw";
import { type Box, nameOf, stateOf } from "./box";

async function lossOfDeleting(ids: Set<string>): Promise<Child> {
  const boxes = (await all<Box>("/v1/sandboxes", "sandboxes")).filter(({ id }) => ids.has(id));
  const lines = boxes.map((box) => `${nameOf(box)} (${stateOf(box)}, ${mebibytes(box.diskMib)})`);

  return [
    bullets(
      "These are gone for good, with their disks, memory, automatic snapshots and hosted ports:",
      lines,
    ),
    h("p", {}, "Their forks, volumes and named snapshots stay."),
  ];
}

/** One that is refused does not hold up the others. */
async function deleteEach(boxes: Box[]): Promise<void> {
  const signedIn = sessionSignal();
  const failures: string[] = [];

  for (const box of boxes) {
    signedIn.throwIfAborted();
    await unless("not_found", call("DELETE", path`/v1/sandboxes/${box.id}`)).catch(
      (error: unknown) => failures.push(`${nameOf(box)}: ${messageOf(error)}`),
    );
  }
  if (failures.length)
    throw new Error(
      `${sandboxes(failures.length)} of ${boxes.length} could not be deleted. ${failures[0]}`,
    );
  toast(`Deleted ${sandboxes(boxes.length)}.`);
}

export class Selection {
  readonly #bar = row();
  #boxes: Box[] = [];
  #ids = new Set<string>();

  constructor(
    private readonly matching: () => Box[],
    private readonly refresh: () => unknown,
  ) {}

  /** Gives the bar of buttons. */
  show(boxes: Box[]): Child {
    this.#boxes = boxes;
    this.#choose(this.#chosen());
    return boxes.length > 1 && this.#bar;
  }

  /** Puts a sandbox's tick beside its name. */
  beside(box: Box, name: Child): Child {
    const tick = h("input", {
      type: "checkbox",
      value: box.id,
      checked: this.#ids.has(box.id),
      "aria-label": `Select ${nameOf(box)}`,
      onchange: () => {
        this.#ids[tick.checked ? "add" : "delete"](box.id);
        this.#choose(this.#chosen());
      },
    });
    return h("div", { class: "selectable" }, this.#boxes.length > 1 && tick, h("div", {}, name));
  }

  #chosen(): Box[] {
    return this.#boxes.filter(({ id }) => this.#ids.has(id));
  }

  #choose(boxes: Box[]): void {
    this.#ids = new Set(boxes.map(({ id }) => id));
    for (const tick of document.querySelectorAll<HTMLInputElement>(".selectable > input"))
      tick.checked = this.#ids.has(tick.value);
    refill(
      this.#bar,
      button("Select all", () => this.#choose(this.matching())),
      boxes.length > 0 && [
        button("Select none", () => this.#choose([])),
        button(`Delete ${sandboxes(boxes.length)}`, () => this.#delete(boxes), { kind: "danger" }),
      ],
    );
  }

  #delete(boxes: Box[]): Promise<void> {
    return confirm(
      `Delete ${sandboxes(boxes.length)}?`,
      () => lossOfDeleting(new Set(boxes.map(({ id }) => id))),
      "Delete",
      () => deleteEach(boxes).finally(this.refresh),
    );
  }
}
