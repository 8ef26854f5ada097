// Saving a sandbox's disk as an image.
import { path, Refusal } from "../api";
import { h } from "../dom";
import { counted, visible } from "../format";
import { type Box, nameOf } from "../sandbox/box";
import { select, textArea } from "../widgets/fields";
import { askForImage, nameField, serverIn } from "./making";

const FATES = Object.entries({ leaveOut: "Leave it out", keep: "Keep it, with the secret" });

export function commit(box: Box): void {
  const choices = h("div", { class: "stack", hidden: true });
  /** Of all refusals, since each names only so many. */
  const found: string[] = [];

  function offerChoices(error: unknown): void {
    if (!(error instanceof Refusal) || !error.paths.length) return;

    const lines = error.message.split("\n").map((line) => line.trim());
    for (const file of error.paths) {
      if (found.includes(file)) continue;
      const label = lines.find((line) => line.startsWith(`${file} holds `)) ?? file;
      found.push(file);
      choices.append(h("div", {}, select(visible(label), "fate", FATES)));
    }
    choices.hidden = false;
    throw new Error(
      `No image was made, because of secrets in ${counted(found.length, "file")}. ` +
        "Choose what becomes of each, and save again.",
    );
  }

  askForImage(`Save ${nameOf(box)} as an image`, {
    fields: [
      h("p", {}, "The image has its files, and none of its variables, secrets or volumes."),
      nameField(),
      textArea("Leave out", "leaveOut", "", "Optional. One path of a file or a folder a line.", 2),
      choices,
    ],
    verb: "Save",
    onFailure: offerChoices,
    order(answers) {
      const fates = answers.each("fate");
      const meeting = (fate: string) => found.filter((_, i) => fates[i] === fate);
      const content = {
        name: answers.text("name") ?? "",
        leaveOut: [...answers.lines("leaveOut"), ...meeting("leaveOut")],
        keep: meeting("keep"),
        ...serverIn(answers),
      };
      return {
        name: content.name,
        method: "POST",
        target: path`/v1/sandboxes/${box.id}/commit`,
        content,
      };
    },
  });
}
