import { all, call, get, type models, path } from "../api";
import type { Child } from "../dom";
import { bytes, mebibytes, time } from "../format";
import { currentSession } from "../session";
import { badge, card, code, empty, facts, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { confirm, showOnce } from "../widgets/dialog";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";
import { leavingCard } from "./leaving";
import { retentionCard } from "./retention";
import { signOut } from "./sign_in";

function quotas({ id, operator, createdAt, quotas, inUse }: models.Account): Child {
  const share = (key: keyof models.Quotas, show: (count: number) => string = String) =>
    `${show(inUse[key] ?? 0)}${quotas[key] ? ` of ${show(quotas[key])}` : ", no limit"}`;
  const ceiling = (
    key: keyof models.Quotas,
    unit: string,
    show = (n: number) => n.toLocaleString("en"),
  ) => (quotas[key] ? `Up to ${show(quotas[key])}${unit}` : "No limit");

  return facts({
    Id: code(id),
    Role: operator ? "Operator" : "Tenant",
    Created: time(createdAt),
    Sandboxes: share("sandboxes"),
    vCPUs: share("cpus"),
    Memory: share("memoryMib", mebibytes),
    Disk: share("diskMib", mebibytes),
    Requests: ceiling("requestsPerMinute", " a minute"),
    Bandwidth: ceiling("bandwidthMbit", " Mbit/s"),
    "Disk bandwidth": ceiling("diskBytesPerSecond", "/s", bytes),
    "Disk operations": ceiling("diskOpsPerSecond", " a second"),
  });
}

function signIns(signal: AbortSignal): Child {
  function revoke({ id, address }: models.SignIn): Promise<void> {
    const session = currentSession();
    if (id === session?.id) return signOut(session);

    const warning = address
      ? `The browser at ${address} is signed out. Its terminals end, with the jobs that run there.`
      : "Its link, which nobody has opened, ends.";
    return confirm(
      "Revoke this sign-in?",
      () => warning,
      "Revoke",
      () => call("DELETE", path`/v1/sign-ins/${id}`).then(list.refresh),
    );
  }
  const table = new Table<models.SignIn>({
    name: "Sign-ins",
    columns: {
      From: ({ id, address }) => [
        address ?? "Link not opened",
        id === currentSession()?.id && badge("this browser", "good"),
      ],
      Since: (one) => time(one.createdAt),
      Until: (one) => time(one.expiresAt),
      Actions: (one) =>
        button("Revoke", () => revoke(one), { kind: "quiet", label: `Revoke ${one.id}` }),
    },
    whenEmpty: () => empty("user", "No sign-ins", "This one has just ended."),
  });
  const list: Live = live(signal, () => all<models.SignIn>("/v1/sign-ins", "signIns"), table.show);
  return card("Sign-ins with this key", null, list.node);
}

/** For an operator. */
function closedAccounts(signal: AbortSignal): Child {
  async function reopen(id: string): Promise<void> {
    const { secret } = await call<models.AccountWithKey>("POST", path`/v1/accounts/${id}/reopen`);
    showOnce("The account's new key", secret, "Hand it to the account's owner.");
    await list.refresh();
  }
  const table = new Table<models.Account>({
    name: "Closed accounts",
    columns: {
      Name: (account) => account.name,
      "Erased after": (account) => time(account.erasedAfter),
      Actions: ({ id, name }) => button("Reopen", () => reopen(id), { label: `Reopen ${name}` }),
    },
    whenEmpty: () => null,
  });
  const load = async () => {
    const accounts = await all<models.Account>("/v1/accounts", "accounts").catch(() => []);
    return accounts.filter(({ state }) => state === "closed");
  };
  const render = (closed: models.Account[]) =>
    closed.length > 0 && card("Closed accounts on this node", null, table.show(closed));
  const list: Live = live(signal, load, render);
  return list.node;
}

export function accountPage(signal: AbortSignal): Child {
  const session = currentSession();
  let closed: Child;
  const render = (account: models.Account) => [
    card("Quotas", null, quotas(account)),
    account.operator && (closed ??= closedAccounts(signal)),
  ];

  return [
    pageHead("Account", session?.account),
    live(signal, () => get<models.Account>("/v1/account"), render).node,
    retentionCard(signal),
    signIns(signal),
    session && leavingCard(session),
  ];
}
