// The volumes that a sandbox is given, and has.
import { type Child, h } from "../dom";
import { visible } from "../format";
import type { Answers } from "../widgets/dialog";
import { input, repeated, select, tick } from "../widgets/fields";
import type { Box } from "./box";

export function mountFields(volumes: string[][], isCopy: boolean): Child {
  const fields = () => [
    select("Volume", "volumes.name", volumes),
    input("Path", "volumes.path", { required: true, placeholder: "/data" }),
    select("Access", "volumeAccess", Object.entries({ rw: "Writable", ro: "Read-only" })),
  ];
  const meaning = "Volumes that you add take the place of the original's.";

  return (
    volumes.length > 0 && [
      isCopy && tick(["Without the original's volumes", h("small", {}, meaning)], "noVolumes"),
      repeated("volume", fields),
    ]
  );
}

/** Undefined leaves a copy those of its original. */
export function mountsIn(answers: Answers): object[] | undefined {
  const mounts = answers.each("volumes.name").map((name, i) => ({
    name,
    path: answers.each("volumes.path")[i]?.trim(),
    readOnly: answers.each("volumeAccess")[i] === "ro",
  }));
  return mounts.length || answers.ticked("noVolumes").length ? mounts : undefined;
}

export function placeOf({ path, readOnly }: { path: string; readOnly: boolean }): string {
  return ` at ${visible(path)}${readOnly ? ", read-only" : ""}`;
}

export function mountsOf({ volumes }: Box): Child {
  return volumes.map((mount) =>
    h("div", {}, h("a", { href: `#/volumes/${mount.id}` }, mount.name), placeOf(mount)),
  );
}
