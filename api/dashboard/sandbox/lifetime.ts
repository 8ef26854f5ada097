// When a sandbox ends or sleeps by itself.
import { call, path } from "../api";
import { type Child, h } from "../dom";
import { DAY_MS, hasExpired, HOUR_MS, MINUTE_MS, time } from "../format";
import { type Answers, ask } from "../widgets/dialog";
import { durations, select, side } from "../widgets/fields";
import { type Box, nameOf } from "./box";
import { stopsDelete } from "./losses";

const LIFETIMES = [HOUR_MS, 8 * HOUR_MS, DAY_MS, 7 * DAY_MS];
const IDLE_TIMES = [MINUTE_MS, 5 * MINUTE_MS, 30 * MINUTE_MS, 2 * HOUR_MS];

/** What a sandbox is after its lifetime. */
export const FATES = { stop: "stopped", halt: "stopped, without its memory", delete: "deleted" };

/** isDeleted: whether a stop deletes it, which rules out sleep. */
export function lifetimeFields({
  isCopy,
  isDeleted,
}: {
  isCopy: boolean;
  isDeleted?: boolean;
}): Child {
  const choose = (label: string, name: string, choices: string[][]) =>
    select(label, name, isCopy ? [["", "Unchanged"], ...choices] : choices);
  const endings = Object.entries({
    stop: "Stop it",
    halt: "Stop it, without its memory",
    delete: "Delete it",
  });

  return side(
    choose(isDeleted ? "Delete it after" : "Lifetime", "ttlMs", [
      ["0", "No limit"],
      ...durations(LIFETIMES),
    ]),
    !isDeleted && [
      choose("At its end", "onExpiry", endings),
      choose("Sleep when idle", "idleMs", [["0", "Never"], ...durations(IDLE_TIMES, "For ")]),
    ],
  );
}

export function lifetimeIn(answers: Answers): object {
  return {
    ttlMs: answers.number("ttlMs"),
    onExpiry: answers.text("onExpiry"),
    idleMs: answers.number("idleMs"),
  };
}

export async function extend(box: Box, refresh: () => unknown): Promise<void> {
  const isDeleted = box.onExpiry === "delete" || (await stopsDelete());
  const effect = !box.expiresAt
    ? "It has no lifetime. This gives it one, which counts from now and cannot be taken away."
    : hasExpired(box)
      ? "Its lifetime has ended. The new one counts from now."
      : ["This adds to its lifetime, which ends on ", time(box.expiresAt), "."];

  ask(`Extend ${nameOf(box)}`, {
    fields: [
      h("p", {}, effect, ` At the end it is ${FATES[isDeleted ? "delete" : box.onExpiry]}.`),
      select("By", "byMs", durations(LIFETIMES)),
    ],
    verb: "Extend",
    isDangerous: isDeleted && !box.expiresAt,
    submit: (answers) =>
      call("POST", path`/v1/sandboxes/${box.id}/extend`, { byMs: answers.number("byMs") }).then(
        refresh,
      ),
  });
}
