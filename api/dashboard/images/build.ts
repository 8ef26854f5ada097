import { get, path, query, unless } from "../api";
import { type Child, h } from "../dom";
import { code, notice } from "../widgets/blocks";
import type { Answers } from "../widgets/dialog";
import { folded, input, labelled, repeated, select, side, textArea, tick } from "../widgets/fields";
import { contextOf } from "./context";
import { askForImage, nameField, type Order, serverIn } from "./making";

const BUILDER = "sandboxer/builder";

function options(): Child {
  const networks = Object.entries({ "": "The internet", none: "None" });
  const secret = () => [
    input("Secret's id", "secretId", { required: true }),
    textArea(
      "Secret's value",
      "secretValue",
      "",
      "For RUN --mount=type=secret. It is not stored.",
      1,
    ),
  ];

  return [
    folded(
      "Arguments, target and secrets",
      side(
        textArea("Build arguments", "buildArg", "", "One NAME=VALUE a line."),
        input("Target", "target", {}, "The stage to end with. By default it is the last."),
      ),
      repeated("secret", secret),
    ),
    folded(
      "The builder",
      side(
        input("vCPUs", "cpus", { type: "number", min: 1, placeholder: 1 }),
        input("Memory in MiB", "memoryMib", { type: "number", min: 256, placeholder: 2048 }),
        input("Disk for layers in MiB", "diskMib", {
          type: "number",
          min: 128,
          placeholder: 16384,
        }),
        select("Network", "network", networks),
      ),
      tick("Run every step anew, without the cache", "noCache"),
    ),
  ];
}

async function orderOf(answers: Answers, folder: File[]): Promise<Order> {
  const name = answers.text("name") ?? "";
  const values = answers.each("secretValue");
  const secrets = answers
    .each("secretId")
    .map((id, i): [string, string] => [id.trim(), values[i] ?? ""]);
  const settings = query({
    buildArg: answers.lines("buildArg"),
    target: answers.text("target"),
    noCache: answers.text("noCache") && "true",
    cpus: answers.number("cpus"),
    memoryMib: answers.number("memoryMib"),
    diskMib: answers.number("diskMib"),
    network: answers.text("network"),
    ...serverIn(answers),
  });
  const content = await contextOf(answers.exact("dockerfile"), folder, secrets);
  return { name, method: "POST", target: path`/v1/images/${name}/build` + settings, content };
}

export async function build(onMade: () => unknown): Promise<void> {
  const builder = await unless("not_found", get(path`/v1/images/${BUILDER}`));
  const picker = h("input", { type: "file", webkitdirectory: true });
  const lack = ["The account has no builder yet. Run ", code("sbx image build builder"), " once."];

  askForImage("Build an image", {
    fields: [
      !builder && notice("warn", lack),
      side(nameField(), labelled("Context", picker, "Optional. The folder that COPY reads from.")),
      textArea("Dockerfile", "dockerfile", "", "Left empty, it is the one in the folder.", 8),
      options(),
    ],
    verb: "Build",
    isWide: true,
    onMade,
    order: (answers) => orderOf(answers, [...(picker.files ?? [])]),
  });
}
