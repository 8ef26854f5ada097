import { all, call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { counted, DAY_MS, hasExpired, listed, time } from "../format";
import { currentSession } from "../session";
import { badge, bullets, code, empty, pageHead, row } from "../widgets/blocks";
import { button, copyButton, toast } from "../widgets/button";
import { type Answers, ask, confirm, showOnce } from "../widgets/dialog";
import { folded, input, select, side, tick, ticks } from "../widgets/fields";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

/** With whether a new key has it by default. */
const SCOPES: Record<models.Scope, boolean> = {
  ...{ read: true, create: true, exec: true, files: true },
  ...{ lifecycle: true, network: true, snapshots: true, images: true, inspect: true },
  ...{ volumes: true, environments: false, webhooks: false, audit: false, keys: false },
  ...{ account: false, metrics: false, operator: false },
};

const KINDS: Record<models.Access["kind"], string> = {
  ...{ key: "key", signIn: "sign-in", desktopLink: "desktop link", shell: "shell" },
  ...{ sshKey: "SSH key", hostedPort: "hosted port", shareCode: "share code", webhook: "webhook" },
  ...{ recoveryCode: "recovery code" },
};

function forE2b(secret: string): Child {
  const lines = [
    `export E2B_API_KEY=${secret.replace(/^sbx_/, "e2b_")}`,
    ...["API", "SANDBOX", "VOLUME_API"].map((name) => `export E2B_${name}_URL=${location.origin}`),
  ].join("\n");

  return folded(
    "Use E2B's SDKs",
    h("p", {}, "With these variables, a program that is written for E2B uses this daemon and key."),
    h("pre", { tabindex: 0 }, lines),
    row(copyButton(lines, "Copy the variables")),
  );
}

function showKey(secret: string): void {
  const purpose = ["Programs take it in ", code("SANDBOXER_TOKEN"), "."];
  showOnce("Your new key", secret, purpose, forE2b(secret));
}

function create(refresh: () => Promise<void>): void {
  const scopes = Object.keys(SCOPES) as models.Scope[];
  const lifetimes = [
    ["", "In up to 90 days"],
    ...[1, 30, 365].map((days) => [String(days * DAY_MS), `In ${counted(days, "day")}`]),
    ["0", "Never"],
  ];
  const words = (answers: Answers, name: string) => answers.exact(name).match(/[^\s,]+/g);
  const anyOf = { placeholder: "All" };

  ask("New API key", {
    fields: [
      side(input("Name", "name", { required: true }), select("Expires", "expiresInMs", lifetimes)),
      ticks(
        "Scopes",
        "scopes",
        scopes,
        scopes.filter((scope) => SCOPES[scope]),
      ),
      side(
        input("Only these sandboxes", "sandboxes", anyOf),
        input("Only these environments", "environments", anyOf),
      ),
      tick("Only the sandboxes and snapshots that it makes itself", "ownOnly"),
    ],
    concerns: { sandboxes: /no sandbox/, environments: /no environment/ },
    verb: "Create",
    async submit(answers) {
      const { secret } = await call<models.CreateKeyResult>("POST", "/v1/keys", {
        name: answers.text("name"),
        scopes: answers.ticked("scopes"),
        expiresInMs: answers.number("expiresInMs"),
        sandboxes: words(answers, "sandboxes"),
        environments: words(answers, "environments"),
        ownOnly: answers.ticked("ownOnly").length > 0 || undefined,
      });
      showKey(secret);
      await refresh();
    },
  });
}

function nameOf({ kind, id, name, sandboxId }: models.Access): string {
  if (!sandboxId) return name ?? id;
  return `${kind === "hostedPort" ? `${id} ` : ""}in ${name ?? sandboxId}`;
}

function byKind(access: models.Access[]): (string | false)[] {
  return Object.entries(KINDS).map(([kind, noun]) => {
    const found = access.filter((one) => one.kind === kind);
    const names = kind === "signIn" ? "" : `: ${listed([...new Set(found.map(nameOf))])}`;
    return found.length > 0 && counted(found.length, noun) + names;
  });
}

function revoke({ id, name }: models.Key, refresh: () => Promise<void>): Promise<void> {
  const target = path`/v1/keys/${id}`;

  async function describe(): Promise<Child> {
    const { access } = await get<{ access: models.Access[] }>(`${target}/access`);
    const isThisBrowser = access.some(
      (one) => one.kind === "signIn" && one.id === currentSession()?.id,
    );
    return [
      h("p", {}, "It ends at once and for good, with its requests in progress."),
      bullets("So does the access that it has given out:", byKind(access)),
      isThisBrowser && h("strong", {}, "This browser is signed out too."),
      access.length > 0 && h("p", {}, "To change only its secret and keep these, replace it."),
    ];
  }
  return confirm(`Revoke ${name}?`, describe, "Revoke", async () => {
    const { access } = await call<{ access: models.Access[] }>("DELETE", target);
    const ended = byKind(access).filter(Boolean).join("; ");
    toast(`Revoked ${name}${ended && `, and with it ${ended}`}.`);
    await refresh();
  });
}

function replace({ id, name }: models.Key, refresh: () => Promise<void>): Promise<void> {
  const warning =
    "It gets a new secret, and keeps its scopes and all that it has made. " +
    "If somebody else may have used it, revoke it instead.";
  const overlaps = [
    [String(DAY_MS / 24), "In an hour"],
    [String(DAY_MS), "In a day"],
    ["0", "At once"],
  ];
  async function submit(answers: Answers): Promise<void> {
    const body = { overlapMs: answers.number("overlapMs") };
    showKey(
      (await call<models.ReplaceKeyResult>("POST", path`/v1/keys/${id}/replace`, body)).secret,
    );
    await refresh();
  }
  const overlap = select("The old secret ends", "overlapMs", overlaps);
  return confirm(`Replace ${name}?`, () => warning, "Replace", submit, overlap);
}

function reach({ sandboxes, environments, ownOnly }: models.Key): string {
  const limits = [
    ownOnly && "Only what it has made",
    sandboxes && counted(sandboxes.length, "sandbox", "sandboxes"),
    environments && counted(environments.length, "environment"),
  ];
  return limits.filter(Boolean).join(", ") || "Everything";
}

/** It changes with the time, so it is part of what is compared before a redraw. */
type Listed = models.Key & { hasExpired: boolean };

async function load(): Promise<Listed[]> {
  const keys = await all<models.Key>("/v1/keys", "keys");
  return keys.map((key) => ({ ...key, hasExpired: hasExpired(key) }));
}

function nameCell({ id, name, hasExpired }: Listed): Child {
  // No two keys of an account have the same name.
  const own = name === currentSession()?.key && badge("your key", "good");
  return [
    row(h(hasExpired ? "s" : "strong", {}, name), own, hasExpired && badge("expired", "bad")),
    h("small", { class: "mono" }, id),
  ];
}

export function keysPage(signal: AbortSignal): Child {
  const table = new Table<Listed>({
    name: "Keys",
    columns: {
      Name: nameCell,
      Scopes: ({ scopes }) =>
        scopes.length === Object.keys(SCOPES).length ? "All" : scopes.join(", "),
      Reaches: reach,
      Expires: (key) => time(key.expiresAt),
      Actions: (key) =>
        Object.entries({ Replace: replace, Revoke: revoke }).map(([verb, act]) =>
          button(verb, () => act(key, list.refresh), {
            kind: "quiet",
            label: `${verb} ${key.name}`,
          }),
        ),
    },
    words: (key) => [key.id, key.name, key.scopes, key.hasExpired ? "expired" : ""],
    whenEmpty: () => empty("key", "No keys", "Make one for each program that uses this account."),
  });
  const list: Live = live(signal, load, table.show);
  const add = button([icon("plus"), "New key"], () => create(list.refresh), { kind: "primary" });

  return [pageHead("API keys", "Give each program the least that it needs.", add), list.node];
}
