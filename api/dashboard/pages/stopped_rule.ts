// The account's rule for deleting what has been stopped for long.
import { call, ifAllowed, listIfAllowed } from "../api";
import { type Child, h } from "../dom";
import { DAY_MS, duration, HOUR_MS, listed } from "../format";
import { type Box, isAsleep, nameOf } from "../sandbox/box";
import { bullets, setting } from "../widgets/blocks";
import { button } from "../widgets/button";
import { ask, confirm } from "../widgets/dialog";
import { durations, select } from "../widgets/fields";
import { lineOf, wouldBePruned } from "./prune";

const TITLE = "Delete stopped sandboxes";
const SPANS = [HOUR_MS, DAY_MS, 7 * DAY_MS, 30 * DAY_MS, 90 * DAY_MS];

async function lossOfRule(afterMs: number): Promise<Child> {
  const [overdue, boxes = []] = await Promise.all([
    ifAllowed(wouldBePruned({ stoppedForMs: afterMs })),
    listIfAllowed<Box>("sandboxes"),
  ]);
  // A prune spares these, and so does not tell which of them are overdue.
  const asleep = boxes.filter(isAsleep).map(nameOf);
  const now = overdue?.map(lineOf) ?? ["any that have been stopped for that long"];

  return [
    h(
      "p",
      {},
      `From now on, a sandbox is deleted once it has been stopped, crashed or asleep for ${duration(afterMs)}.`,
    ),
    bullets("This deletes at once, for good:", [
      ...now,
      asleep.length > 0 && `whichever of these has been asleep for that long: ${listed(asleep)}`,
    ]) || h("p", {}, "There is nothing to delete yet."),
  ];
}

function change(presentMs: number | null, refresh: () => unknown): void {
  const spans = [...new Set([...SPANS, presentMs ?? DAY_MS])].sort((a, b) => a - b);
  const send = (body: object) => call("PATCH", "/v1/data-retention", body).then(refresh);

  ask(TITLE, {
    fields: select(
      "When",
      "deleteStoppedAfterMs",
      [["0", "Never"], ...durations(spans, "After ")],
      String(presentMs),
    ),
    verb: "Apply",
    submit(answers) {
      const deleteStoppedAfterMs = answers.number("deleteStoppedAfterMs");

      if (!deleteStoppedAfterMs) return send({ deleteStoppedAfterMs });
      return confirm(
        `${TITLE} after ${duration(deleteStoppedAfterMs)}?`,
        () => lossOfRule(deleteStoppedAfterMs),
        "Turn on",
        () => send({ deleteStoppedAfterMs, confirm: true }),
      );
    },
  });
}

export function stoppedRule(afterMs: number | null, refresh: () => unknown): Child {
  const meaning = afterMs
    ? `They are deleted after ${duration(afterMs)}.`
    : "They are kept until you delete them.";
  return setting(
    TITLE,
    meaning,
    button("Change", () => change(afterMs, refresh), { label: TITLE }),
  );
}
