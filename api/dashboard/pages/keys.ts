import { all, call, type models, path } from "../api";
import { type Child, h } from "../dom";
import { counted, time } from "../format";
import { code, empty, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { type Answers, ask, confirm, showOnce } from "../widgets/dialog";
import { input, select, side, ticks } from "../widgets/fields";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

const DAY_MS = 86_400_000;
/** With whether a new key has it by default. */
const SCOPES: Record<models.Scope, boolean> = {
  ...{ read: true, create: true, exec: true, files: true },
  ...{ lifecycle: true, network: true, snapshots: true, images: true, inspect: true },
  ...{ environments: false, webhooks: false, audit: false, keys: false },
  ...{ account: false, metrics: false, operator: false },
};

function create(refresh: () => Promise<void>): void {
  const scopes = Object.keys(SCOPES) as models.Scope[];
  const lifetimes = [
    ["", "In up to 90 days"],
    ...[1, 30, 365].map((days) => [String(days * DAY_MS), `In ${counted(days, "day")}`]),
    ["0", "Never"],
  ];
  const listed = (answers: Answers, name: string) => answers.exact(name).match(/[^\s,]+/g);
  const anyOf = { placeholder: "All" };

  ask("New API key", {
    fields: [
      side(input("Name", "name", { required: true }), select("Expires", "expires", lifetimes)),
      ticks(
        "Scopes",
        "scopes",
        scopes,
        scopes.filter((scope) => SCOPES[scope]),
      ),
      side(
        input("Only these sandboxes", "boxes", anyOf),
        input("Only these environments", "envs", anyOf),
      ),
    ],
    verb: "Create",
    async submit(answers) {
      const { secret } = await call<models.CreateKeyResult>("POST", "/v1/keys", {
        name: answers.text("name"),
        scopes: answers.ticked("scopes"),
        expiresInMs: answers.number("expires"),
        sandboxes: listed(answers, "boxes"),
        environments: listed(answers, "envs"),
      });
      showOnce("Your new key", secret, ["Programs take it in ", code("SANDBOXER_TOKEN"), "."]);
      await refresh();
    },
  });
}

function reach({ sandboxes, environments }: models.Key): string {
  const limits = [
    sandboxes && counted(sandboxes.length, "sandbox", "sandboxes"),
    environments && counted(environments.length, "environment"),
  ];
  return limits.filter(Boolean).join(", ") || "Everything";
}

export function keysPage(signal: AbortSignal): Child {
  const revoke = ({ id, name }: models.Key) =>
    confirm(
      `Revoke ${name}?`,
      "Its requests, sign-ins and desktop links end at once.",
      "Revoke",
      () => call("DELETE", path`/v1/keys/${id}`).then(list.refresh),
    );
  const table = new Table<models.Key>({
    name: "Keys",
    columns: {
      Name: (key) => [h("strong", {}, key.name), h("small", { class: "mono" }, key.id)],
      Scopes: ({ scopes }) =>
        scopes.length === Object.keys(SCOPES).length ? "All" : scopes.join(", "),
      Reaches: reach,
      Expires: (key) => time(key.expiresAt),
      Actions: (key) =>
        button("Revoke", () => revoke(key), { kind: "quiet", label: `Revoke ${key.name}` }),
    },
    words: (key) => [key.id, key.name, key.scopes],
    whenEmpty: () => empty("key", "No keys", "Make one for each program that uses this account."),
  });
  const list: Live = live(signal, () => all<models.Key>("/v1/keys", "keys"), table.show);
  const add = button([icon("plus"), "New key"], () => create(list.refresh), { kind: "primary" });

  return [pageHead("API keys", "Give each program the least that it needs.", add), list.node];
}
