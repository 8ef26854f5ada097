// What can be done to a sandbox, from the list and from its own page.
import { call, path } from "../api";
import { type Child, h } from "../dom";
import { commit } from "../images/commit";
import { button, toast } from "../widgets/button";
import { ask, confirm } from "../widgets/dialog";
import { input } from "../widgets/fields";
import { type Box, isAsleep, nameOf } from "./box";
import { fork } from "./creation";
import { extend } from "./lifetime";
import { lossOfDeleting, stopsDelete } from "./losses";

type Refresh = () => unknown;

function snapshot(box: Box): void {
  ask(`Snapshot of ${nameOf(box)}`, {
    fields: input("Name", "name", { maxlength: 63, required: true }),
    verb: "Save",
    async submit(answers) {
      await call("POST", path`/v1/sandboxes/${box.id}/snapshots`, { name: answers.text("name") });
      toast("Saved. It is under Forks & snapshots.");
    },
  });
}

async function stop(box: Box, onStopped: Refresh, onDeleted: Refresh): Promise<unknown> {
  const send = (then: Refresh) => call("POST", path`/v1/sandboxes/${box.id}/stop`).then(then);
  const deletes = await stopsDelete();
  if (deletes === false) return send(onStopped);

  const why = deletes
    ? "The account has zero data retention, so stopping deletes it."
    : "This key cannot see whether the account has zero data retention. If so, stopping deletes it.";
  const verb = deletes ? "Stop and delete" : "Stop";
  const describe = async () => [h("p", {}, why), await lossOfDeleting(box.id)];
  return confirm(`${verb} ${nameOf(box)}?`, describe, verb, () =>
    send(deletes ? onDeleted : onStopped),
  );
}

function remove(box: Box, then: Refresh): Promise<void> {
  const kept = `Its forks${box.volumes.length ? ", volumes" : ""} and named snapshots stay.`;
  const describe = async () => [await lossOfDeleting(box.id), h("p", {}, kept)];

  return confirm(`Delete ${nameOf(box)}?`, describe, "Delete", () =>
    call("DELETE", path`/v1/sandboxes/${box.id}`).then(then),
  );
}

/** With onDeleted, all of them; otherwise the few that fit in a row. */
export function actions(box: Box, refresh: Refresh, onDeleted?: Refresh): Child {
  const offer = (text: string, action: () => unknown, kind?: "danger") =>
    button(text, action, { label: `${text} ${nameOf(box)}`, kind: onDeleted ? kind : "quiet" });
  const change = (text: string) =>
    offer(text, () =>
      call("POST", path`/v1/sandboxes/${box.id}/${text.toLowerCase()}`).then(refresh),
    );

  return [
    offer("Fork", () => fork(box, refresh)),
    onDeleted && box.snapshots && offer("Snapshot", () => snapshot(box)),
    onDeleted && box.snapshots && offer("Save as image", () => commit(box)),
    onDeleted && offer("Extend", () => extend(box, refresh)),
    onDeleted && box.state === "running" && change("Pause"),
    ["paused", "stopped", "crashed"].includes(box.state) && change("Resume"),
    (["running", "paused"].includes(box.state) || isAsleep(box)) &&
      offer("Stop", () => stop(box, refresh, onDeleted ?? refresh)),
    offer("Delete", () => remove(box, onDeleted ?? refresh), "danger"),
  ];
}
