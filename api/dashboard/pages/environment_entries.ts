// What an environment holds, and the dialogs that change that.
import { all, call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { base64Of, bytes, sandboxes } from "../format";
import type { Box } from "../sandbox/box";
import { badge, code, empty } from "../widgets/blocks";
import { button } from "../widgets/button";
import { FieldError } from "../widgets/complaints";
import { ask, confirm } from "../widgets/dialog";
import { input, labelled, textArea, tick } from "../widgets/fields";
import { Table } from "../widgets/table";

type Environment = models.Environment;
type Refresh = () => unknown;

export interface Entry {
  name: string;
  field: string;
  kind: string;
  onlyTo: string[];
}

/** In base64 this is the 1 MiB that an environment can hold. */
const FILE_MAX = 768 << 10;

export function entriesOf(environment: Environment): Entry[] {
  const { variables, files, repositories, repositoriesInGuest, sshKeys } = environment;
  const each = (names: string[], field: string, kind: string, onlyTo: string[] = []) =>
    names.map((name) => ({ name, field, kind, onlyTo }));

  return [
    ...variables.flatMap((one) =>
      each([one.name], "variables", one.secret ? "secret" : "variable", one.onlyTo),
    ),
    ...each(files, "files", "file"),
    ...repositories.flatMap((host) =>
      each([host], "repositories", "git login", repositoriesInGuest.includes(host) ? [] : [host]),
    ),
    ...each(sshKeys, "sshKeys", "SSH key"),
  ];
}

export async function usersOf({ name }: Environment): Promise<Box[]> {
  return (await all<Box>("/v1/sandboxes", "sandboxes")).filter((box) => box.environment === name);
}

async function lossOfValue(environment: Environment, { onlyTo }: Entry): Promise<Child> {
  const { length } = await usersOf(environment);
  const effect = onlyTo.length ? "will follow at once" : "will be as before until you upgrade";
  return [
    h("p", {}, "Its present value cannot be read back, and is gone for good."),
    length > 0 && h("p", {}, `${sandboxes(length)} with this environment ${effect}.`),
  ];
}

/** Asks first if an entry is replaced, or removed with null. */
async function change(
  environment: Environment,
  { field, name }: Pick<Entry, "field" | "name">,
  value: unknown,
  refresh: Refresh,
): Promise<unknown> {
  const target = path`/v1/environments/${environment.id}`;
  const send = () => call("PATCH", target, { [field]: { [name]: value } }).then(refresh);
  const entries = entriesOf(await get<Environment>(target));
  const before = entries.find((one) => one.field === field && one.name === name);
  const verb = value === null ? "Remove" : "Replace";

  if (!before) return send();
  return confirm(`${verb} ${name}?`, () => lossOfValue(environment, before), verb, send);
}

export function setVariable(environment: Environment, refresh: Refresh): void {
  ask(`Set a variable in ${environment.name}`, {
    fields: [
      input("Name", "variables", { required: true }),
      textArea("Value", "value", "", "It cannot be read back here."),
      tick("Secret: keep it from third parties", "secret", true),
      input(
        "Only to these hosts",
        "onlyTo",
        { placeholder: "api.example.com" },
        "Sandboxes then get a placeholder. Left empty, a variable keeps the hosts that it has.",
      ),
    ],
    concerns: {
      secret: /must be secret/,
      onlyTo: /onlyTo|bound to (hosts like|port)/,
      value: /KiB|MiB|bytes to be bound|sent in a header/,
    },
    verb: "Set",
    submit(answers) {
      const entry = { field: "variables", name: answers.text("variables") ?? "" };
      const value = {
        value: answers.exact("value"),
        secret: answers.ticked("secret").length > 0,
        onlyTo: answers.exact("onlyTo").match(/[^\s,]+/g) ?? undefined,
      };
      return change(environment, entry, value, refresh);
    },
  });
}

export function addFile(environment: Environment, refresh: Refresh): void {
  const picker = h("input", { type: "file", name: "content", required: true });
  const place = { required: true, placeholder: "~/.config/app/credentials.json" };

  ask(`Add a file to ${environment.name}`, {
    fields: [
      labelled("File", picker, "It is kept as a secret, and cannot be read back here."),
      input("Path in the sandbox", "files", place, "It starts with / or ~/."),
    ],
    concerns: { content: /would exceed 1 MiB/ },
    verb: "Add",
    async submit(answers) {
      const file = picker.files?.[0] ?? new Blob();
      const entry = { field: "files", name: answers.text("files") ?? "" };

      if (file.size > FILE_MAX)
        throw new FieldError(
          "content",
          `It has ${bytes(file.size)}, and an environment holds about ${bytes(FILE_MAX)} of files. Put it on a volume or into an image.`,
        );
      return change(environment, entry, await base64Of(file), refresh);
    },
  });
}

export function entriesTable(environment: Environment, refresh: Refresh): Table<Entry> {
  return new Table<Entry>({
    name: `Content of ${environment.name}`,
    columns: {
      Name: (entry) => code(entry.name),
      Kind: (entry) => badge(entry.kind),
      "Goes to": (entry) => (entry.onlyTo.length ? `Only ${entry.onlyTo.join(", ")}` : "The guest"),
      Actions: (entry) =>
        button("Remove", () => change(environment, entry, null, refresh), {
          kind: "quiet",
          label: `Remove ${entry.name}`,
        }),
    },
    whenEmpty: () => empty("layers", "It is empty", "Set a variable, or add a file."),
  });
}
