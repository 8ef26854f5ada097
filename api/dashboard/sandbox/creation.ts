// New sandboxes: from an image, from a snapshot, and as forks.
import { call, listIfAllowed, type models, path, Refusal } from "../api";
import type { Child } from "../dom";
import { counted } from "../format";
import { sessionSignal } from "../session";
import { toast } from "../widgets/button";
import { ask } from "../widgets/dialog";
import { input, select, side, tick } from "../widgets/fields";
import { type Box, nameOf } from "./box";
import { lifetimeFields, lifetimeIn } from "./lifetime";
import { stopsDelete } from "./losses";
import { mountFields, mountsIn } from "./mounts";

function nameField(): Child {
  return input(
    "Name",
    "name",
    { maxlength: 63 },
    "Optional. It serves as an id and as the host name.",
  );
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
  const [images, environments, volumes, isDeleted] = await Promise.all([
    names("images"),
    names("environments"),
    names("volumes"),
    stopsDelete(),
  ]);
  const number = (value: number, min: number) => ({ type: "number", value, min, required: true });
  const networks = [
    ["internet", "The internet"],
    ["none", "None"],
  ];

  ask(from ? `New sandbox from ${from.name ?? from.id}` : "New sandbox", {
    fields: [
      nameField(),
      !from && [
        side(
          select("Image", "image", [["base", "base (busybox)"], ...images]),
          select("Environment", "environment", [["", "The default"], ...environments]),
        ),
        tick("Start the image's entrypoint and command at each boot", "main"),
        side(
          input("vCPUs", "cpus", number(1, 1)),
          input("Memory in MiB", "memoryMib", number(512, 128)),
          select("Network", "network", networks),
        ),
      ],
      lifetimeFields({ isCopy: Boolean(from), isDeleted }),
      mountFields(volumes, Boolean(from)),
    ],
    concerns: {
      "volumes.path": /^"volumes" (has a path|cannot cover|has \/)/,
      "volumes.name": /^"volumes" |^The volume /,
    },
    verb: "Create",
    isCancellable: true,
    async submit(answers, cancelled) {
      const body = {
        from: from?.id,
        name: answers.text("name"),
        image: answers.text("image"),
        main: answers.ticked("main").length > 0 || undefined,
        environment: answers.text("environment"),
        cpus: answers.number("cpus"),
        memoryMib: answers.number("memoryMib"),
        network: answers.text("network"),
        volumes: mountsIn(answers),
        ...lifetimeIn(answers),
      };
      const { id } = await make<Box>("/v1/sandboxes", body, cancelled);
      location.hash = `#/sandboxes/${id}`;
    },
  });
}

export async function fork(box: Box, refresh: () => unknown): Promise<void> {
  const hint = "Each goes on from this moment, with the same processes and memory.";

  ask(`Fork ${nameOf(box)}`, {
    fields: [
      nameField(),
      input("Copies", "count", { type: "number", value: 1, min: 1, max: 100 }, hint),
      lifetimeFields({ isCopy: true, isDeleted: await stopsDelete() }),
    ],
    verb: "Fork",
    isCancellable: true,
    async submit(answers, cancelled) {
      const body = {
        name: answers.text("name"),
        count: answers.number("count"),
        ...lifetimeIn(answers),
      };
      await make(path`/v1/sandboxes/${box.id}/fork`, body, cancelled);
      toast(`Made ${counted(body.count ?? 1, "copy", "copies")} of ${nameOf(box)}.`);
      void refresh(); // Cancel could not take them back during that
    },
  });
}
