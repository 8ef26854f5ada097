// What can be done to a sandbox, from the list and from its own page.
import { call, listIfAllowed, type models, path, Refusal } from "../api";
import { type Child, h } from "../dom";
import { counted } from "../format";
import { sessionSignal } from "../session";
import { badge } from "../widgets/blocks";
import { button, toast } from "../widgets/button";
import { ask, confirm } from "../widgets/dialog";
import { input, select, side } from "../widgets/fields";
import { lossOfDeleting, stopsDelete } from "./losses";

export type Box = models.SandboxInfo;
type Refresh = () => unknown;

const HOUR_MS = 3_600_000;

export function nameOf(box: Box): string {
  return box.name ?? box.id;
}

export function stateBadge({ state }: Box): Child {
  const tones = { running: "good", crashed: "bad", stopped: "plain" } as const;
  return badge(state, state in tones ? tones[state as keyof typeof tones] : "warn");
}

function nameField(required = false): Child {
  const hint = required ? undefined : "Optional. It serves as an id and as the host name.";
  return input("Name", "name", { maxlength: 63, required }, hint);
}

/** A create or a fork that leaves nothing behind if it is cancelled, or its answer is lost. */
async function make<T>(target: string, body: object, signal: AbortSignal): Promise<T> {
  // With this prefix the daemon sees to it even if the tab is closed.
  const key = `sbx-auto-${crypto.randomUUID()}`;
  const signedIn = sessionSignal();

  try {
    return await call<T>("POST", target, body, { signal, headers: { "Idempotency-Key": key } });
  } catch (error) {
    if (!(error instanceof Refusal) && !signedIn.aborted)
      await call("DELETE", path`/v1/sandboxes?idempotencyKey=${key}`).catch(() =>
        toast("The sandbox may have been made all the same. Look for it in the list.", "bad"),
      );
    throw error;
  }
}

export async function create(from?: models.Snapshot): Promise<void> {
  const names = async (key: string) =>
    ((await listIfAllowed<{ name: string }>(key)) ?? []).map(({ name }) => [name]);
  const [images, environments, isDeleted] = await Promise.all([
    names("images"),
    names("environments"),
    stopsDelete(),
  ]);
  const ending = isDeleted ? "Delete it" : "Stop it";
  const number = (value: number, min: number) => ({ type: "number", value, min, required: true });
  const networks = [
    ["internet", "The internet"],
    ["none", "None"],
  ];
  const lifetimes = [
    ["0", "Never"],
    ...[1, 8, 24].map((hours) => [String(hours * HOUR_MS), `After ${counted(hours, "hour")}`]),
  ];

  ask(from ? `New sandbox from ${from.name ?? from.id}` : "New sandbox", {
    fields: [
      nameField(),
      !from && [
        side(
          select("Image", "image", [["base", "base (busybox)"], ...images]),
          select("Environment", "environment", [["", "The default"], ...environments]),
        ),
        side(input("vCPUs", "cpus", number(1, 1)), input("Memory in MiB", "mib", number(512, 128))),
        side(select("Network", "network", networks), select(ending, "ttl", lifetimes)),
      ],
    ],
    verb: "Create",
    isCancellable: true,
    async submit(answers, cancelled) {
      const body = {
        from: from?.id,
        name: answers.text("name"),
        image: answers.text("image"),
        environment: answers.text("environment"),
        cpus: answers.number("cpus"),
        memoryMib: answers.number("mib"),
        network: answers.text("network"),
        ttlMs: answers.number("ttl"),
      };
      const { id } = await make<Box>("/v1/sandboxes", body, cancelled);
      location.hash = `#/sandboxes/${id}`;
    },
  });
}

function fork(box: Box, refresh: Refresh): void {
  const hint = "Each goes on from this moment, with the same processes and memory.";

  ask(`Fork ${nameOf(box)}`, {
    fields: [
      nameField(),
      input("Copies", "count", { type: "number", value: 1, min: 1, max: 100 }, hint),
    ],
    verb: "Fork",
    isCancellable: true,
    async submit(answers, cancelled) {
      const body = { name: answers.text("name"), count: answers.number("count") };
      await make(path`/v1/sandboxes/${box.id}/fork`, body, cancelled);
      toast(`Made ${counted(body.count ?? 1, "copy", "copies")} of ${nameOf(box)}.`);
      void refresh(); // Cancel could not take them back during that
    },
  });
}

function snapshot(box: Box): void {
  ask(`Snapshot of ${nameOf(box)}`, {
    fields: nameField(true),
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
  const kept = "Its forks and named snapshots stay.";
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
    onDeleted && box.state === "running" && change("Pause"),
    ["paused", "stopped", "crashed"].includes(box.state) && change("Resume"),
    ["running", "paused"].includes(box.state) &&
      offer("Stop", () => stop(box, refresh, onDeleted ?? refresh)),
    offer("Delete", () => remove(box, onDeleted ?? refresh), "danger"),
  ];
}
