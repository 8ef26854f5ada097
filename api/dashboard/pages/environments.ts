import { all, call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { listed, sandboxes, some, time } from "../format";
import { type Box, nameOf } from "../sandbox/box";
import { badge, bullets, card, code, empty, pageHead } from "../widgets/blocks";
import { button, toast } from "../widgets/button";
import { ask, confirm } from "../widgets/dialog";
import { input, textArea, tick } from "../widgets/fields";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

interface Entry {
  name: string;
  field: string;
  kind: string;
  onlyTo: string[];
}

function entriesOf(environment: models.Environment): Entry[] {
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

async function usersOf({ name }: models.Environment): Promise<Box[]> {
  return (await all<Box>("/v1/sandboxes", "sandboxes")).filter((box) => box.environment === name);
}

async function lossOfValue(environment: models.Environment, isBound: boolean): Promise<Child> {
  const { length } = await usersOf(environment);
  const effect = isBound ? "will follow at once" : "will be as before until you upgrade";
  return [
    h("p", {}, "Its present value cannot be read back, and is gone for good."),
    length > 0 && h("p", {}, `${sandboxes(length)} with this environment ${effect}.`),
  ];
}

async function lossOfUpgrading(environment: models.Environment): Promise<Child> {
  const users = await usersOf(environment);
  const behind = users.filter((box) => box.environmentVersion !== environment.version);
  const named = (kind: string, states: string[], loss: string) => {
    const names = behind.filter(({ state }) => states.includes(state)).map(nameOf);
    return names.length > 0 && `${sandboxes(names.length, kind)} (${listed(names)}): ${loss}`;
  };

  return [
    h("p", {}, `This brings ${sandboxes(behind.length)} to version ${environment.version}.`),
    bullets(
      "Memory that holds a secret which was removed or changed is lost for good. Disks stay. That can reach:",
      [
        named("running or paused", ["running", "paused"], "the processes, now or at the next stop"),
        named("stopped", ["stopped"], "the saved memory"),
        "the memory of this environment's named snapshots",
      ],
    ),
  ];
}

async function lossOfDeleting(environment: models.Environment): Promise<Child> {
  const users = (await usersOf(environment)).map(nameOf);
  if (users.length) throw new Error(`It is in use. Delete ${listed(users)} first.`);

  const { variables, files, repositories, sshKeys } = environment;
  return bullets("These are gone for good:", [
    some(variables.length, "variable"),
    some(files.length, "file"),
    some(repositories.length, "git login"),
    some(sshKeys.length, "SSH key"),
    "the memory of named snapshots that hold its secrets",
  ]);
}

function environmentCard(environment: models.Environment, refresh: () => Promise<void>): Child {
  const { id, name, version, thirdParty, updatedAt } = environment;
  const target = path`/v1/environments/${id}`;
  const latest = () => get<models.Environment>(target);
  const offer = (text: string, action: () => unknown, kind?: "danger") =>
    button(text, action, { kind, label: `${text}: ${name}` });
  const set = () =>
    ask(`Set a variable in ${name}`, {
      fields: [
        input("Name", "name", { required: true }),
        textArea("Value", "value", "", "It cannot be read back here."),
        tick("Secret: keep it from third parties", "secret", true),
        input(
          "Only to these hosts",
          "hosts",
          { placeholder: "api.example.com" },
          "Sandboxes then get a placeholder. Left empty, a variable keeps the hosts that it has.",
        ),
      ],
      verb: "Set",
      async submit(answers) {
        const variable = answers.text("name") ?? "";
        const value = {
          value: answers.exact("value"),
          secret: answers.ticked("secret").length > 0,
          onlyTo: answers.exact("hosts").match(/[^\s,]+/g) ?? undefined,
        };
        const send = () =>
          call("PATCH", target, { variables: { [variable]: value } }).then(refresh);

        const before = (await latest()).variables.find((one) => one.name === variable);
        if (!before) return send();

        const loss = () => lossOfValue(environment, before.onlyTo.length > 0);
        return confirm(`Replace ${variable}?`, loss, "Replace", send);
      },
    });
  const unset = (entry: Entry) =>
    confirm(
      `Remove ${entry.name}?`,
      () => lossOfValue(environment, entry.onlyTo.length > 0),
      "Remove",
      () => call("PATCH", target, { [entry.field]: { [entry.name]: null } }).then(refresh),
    );
  const upgrade = () =>
    confirm(
      `Upgrade the sandboxes of ${name}?`,
      () => latest().then(lossOfUpgrading),
      "Upgrade",
      async () => {
        const done = await call<models.UpgradeEnvironmentResult>("POST", `${target}/upgrade`);
        toast(`Upgraded ${sandboxes(done.sandboxes.length)}.`);
      },
    );
  const remove = () =>
    confirm(
      `Delete ${name}?`,
      () => latest().then(lossOfDeleting),
      "Delete",
      () => call("DELETE", target).then(refresh),
    );
  const table = new Table<Entry>({
    name: `Content of ${name}`,
    columns: {
      Name: (entry) => code(entry.name),
      Kind: (entry) => badge(entry.kind),
      "Goes to": (entry) => (entry.onlyTo.length ? `Only ${entry.onlyTo.join(", ")}` : "The guest"),
      Actions: (entry) =>
        button("Remove", () => unset(entry), { kind: "quiet", label: `Remove ${entry.name}` }),
    },
    whenEmpty: () =>
      empty("layers", "It is empty", ["Set a variable, or add files with ", code("sbx env"), "."]),
  });

  return card(
    name,
    [offer("Set a variable", set), offer("Upgrade", upgrade), offer("Delete", remove, "danger")],
    h(
      "small",
      {},
      `Version ${version}, of `,
      time(updatedAt),
      thirdParty && " · for third parties",
    ),
    table.show(entriesOf(environment)),
  );
}

export function environmentsPage(signal: AbortSignal): Child {
  const lead = "Variables, files and logins that sandboxes start with.";
  const none = empty("layers", "No environments yet", "Make one to hand secrets to sandboxes.");
  const render = (found: models.Environment[]): Child =>
    found.length
      ? found.map((one) => environmentCard(one, list.refresh))
      : h("div", { class: "card" }, none);
  const list: Live = live(
    signal,
    () => all<models.Environment>("/v1/environments", "environments"),
    render,
  );
  const create = () =>
    ask("New environment", {
      fields: [
        input("Name", "name", { required: true }),
        tick("For third parties: pass only what is not secret", "thirdParty"),
      ],
      verb: "Create",
      submit: (answers) =>
        call("POST", "/v1/environments", {
          name: answers.text("name"),
          thirdParty: answers.ticked("thirdParty").length > 0,
        }).then(list.refresh),
    });
  const add = button([icon("plus"), "New environment"], create, { kind: "primary" });

  return [pageHead("Environments", lead, add), list.node];
}
