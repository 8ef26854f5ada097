import { all, call, get, ifAllowed, type models, path } from "../api";
import { type Child, h } from "../dom";
import { listed, sandboxes, some, time } from "../format";
import { nameOf } from "../sandbox/box";
import { badge, bullets, card, empty, pageHead, row } from "../widgets/blocks";
import { button, toast } from "../widgets/button";
import { ask, confirm, openDialog } from "../widgets/dialog";
import { input, tick } from "../widgets/fields";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import type { Table } from "../widgets/table";
import {
  addFile,
  entriesOf,
  entriesTable,
  type Entry,
  setVariable,
  usersOf,
} from "./environment_entries";

/** isDefault is undefined if the key cannot see the account. */
type Listed = models.Environment & { isDefault?: boolean };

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

/** What the user has to act on stays until it is closed. */
function reportUpgrade(done: models.UpgradeEnvironmentResult): void {
  const summary = `Upgraded ${sandboxes(done.sandboxes.length)}.`;
  const snapshots = done.snapshotsHoldingRemovedSecrets.map(({ id, name }) => name ?? id);
  const reasons = done.sandboxes.flatMap(({ id, name, stateReason }) =>
    stateReason ? `${name ?? id}: ${stateReason}` : [],
  );

  if (!snapshots.length && !reasons.length) return toast(summary);
  openDialog("The upgrade is done", (close) => [
    h(
      "div",
      { class: "warning" },
      h("p", {}, summary),
      bullets("Of those:", reasons),
      bullets(
        "These snapshots held a secret that was removed. Their memory is deleted, but their disks may still have it. You can delete them under Forks & snapshots:",
        snapshots,
      ),
    ),
    h("footer", {}, button("Close", close)),
  ]);
}

function offerDefault({ id, name, isDefault }: Listed, refresh: () => unknown): void {
  const effect = isDefault
    ? "New sandboxes that name no environment then get none."
    : "New sandboxes that name no environment then get this one, with its secrets.";

  ask(isDefault ? `Stop using ${name} as the default?` : `Make ${name} the default?`, {
    fields: h("p", {}, effect),
    verb: "Apply",
    submit: () =>
      call("PATCH", "/v1/account", { defaultEnvironment: isDefault ? "" : id }).then(refresh),
  });
}

function environmentCard(environment: Listed, table: Table<Entry>, refresh: () => unknown): Child {
  const { id, name, version, thirdParty, updatedAt, isDefault } = environment;
  const target = path`/v1/environments/${id}`;
  const latest = () => get<models.Environment>(target);
  const offer = (text: string, action: () => unknown, kind?: "danger") =>
    button(text, action, { kind, label: `${text}: ${name}` });
  const upgrade = () =>
    confirm(
      `Upgrade the sandboxes of ${name}?`,
      () => latest().then(lossOfUpgrading),
      "Upgrade",
      () => call<models.UpgradeEnvironmentResult>("POST", `${target}/upgrade`).then(reportUpgrade),
    );
  const remove = () =>
    confirm(
      `Delete ${name}?`,
      () => latest().then(lossOfDeleting),
      "Delete",
      () => call("DELETE", target).then(refresh),
    );
  const defaultVerb = isDefault ? "Unset as default" : "Make default";

  return card(
    name,
    [
      offer("Set a variable", () => setVariable(environment, refresh)),
      offer("Add a file", () => addFile(environment, refresh)),
      isDefault !== undefined && offer(defaultVerb, () => offerDefault(environment, refresh)),
      offer("Upgrade", upgrade),
      offer("Delete", remove, "danger"),
    ],
    row(
      isDefault && badge("default", "good"),
      h(
        "small",
        {},
        `Version ${version}, of `,
        time(updatedAt),
        thirdParty && " · for third parties",
      ),
    ),
    table.show(entriesOf(environment)),
  );
}

export function environmentsPage(signal: AbortSignal): Child {
  const lead = "Variables, files and logins that sandboxes start with.";
  const none = empty("layers", "No environments yet", "Make one to hand secrets to sandboxes.");
  /** By id. They are kept, so that each stays on its page of rows. */
  const tables = new Map<string, Table<Entry>>();
  let seesAccount = true;

  async function load(): Promise<Listed[]> {
    const [found, account] = await Promise.all([
      all<models.Environment>("/v1/environments", "environments"),
      seesAccount ? ifAllowed(get<models.Account>("/v1/account")) : undefined,
    ]);
    seesAccount = Boolean(account);
    return found.map((one) => ({
      ...one,
      isDefault: account && account.defaultEnvironment === one.name,
    }));
  }

  function cardOf(environment: Listed): Child {
    const table = tables.get(environment.id) ?? entriesTable(environment, list.refresh);
    tables.set(environment.id, table);
    return environmentCard(environment, table, list.refresh);
  }

  const render = (found: Listed[]): Child =>
    found.length ? found.map(cardOf) : h("div", { class: "card" }, none);
  const list: Live = live(signal, load, render);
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
