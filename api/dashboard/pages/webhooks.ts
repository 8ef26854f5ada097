import { all, call, type models, path } from "../api";
import { type Child, h } from "../dom";
import { counted, time } from "../format";
import { badge, bullets, code, empty, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { ask, confirm, showOnce } from "../widgets/dialog";
import { input, ticks } from "../widgets/fields";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

const EVENTS: models.EventType[] = [
  ...(["sandbox.created", "sandbox.ready", "sandbox.paused", "sandbox.stopped"] as const),
  ...(["sandbox.resumed", "sandbox.forked", "sandbox.expired", "sandbox.crashed"] as const),
  "sandbox.lost" as const,
  ...(["sandbox.deleted", "snapshot.saved"] as const),
];
const TONES = { delivered: "good", pending: "warn", failed: "bad" } as const;

function showSecret({ secret }: { secret: string }): void {
  showOnce("The signing secret", secret, "The receiver checks each delivery with it.");
}

async function lossOfDeleting({ id, url }: models.Webhook): Promise<Child> {
  const log = await all<models.Delivery>(path`/v1/webhooks/${id}/deliveries`, "deliveries");
  const pending = log.filter(({ state }) => state === "pending").length;

  return bullets(`${url} gets no more events. These are gone for good:`, [
    "its signing secret",
    pending > 0 && `${counted(pending, "event")} not yet delivered`,
    log.length > pending && `the log of ${counted(log.length - pending, "delivery", "deliveries")}`,
  ]);
}

function deliveriesPage(signal: AbortSignal, id: string): Child {
  const table = new Table<models.Delivery>({
    name: "Deliveries",
    columns: {
      Event: ({ type, data }) => [
        code(type),
        h("small", { class: "mono" }, data.sandboxId as string),
      ],
      Time: (delivery) => time(delivery.createdAt, { exact: true }),
      State: ({ state }) => badge(state, TONES[state]),
      Attempts: ({ attempts, nextAttemptAt: next }) => [
        attempts,
        next && h("small", {}, "next: ", time(next, { exact: true })),
      ],
      Answer: ({ status, error }) => (status ? [`HTTP ${status}`, h("small", {}, error)] : error),
    },
    words: ({ type, state, status, data }) => [type, state, status, data.sandboxId],
    whenEmpty: () => empty("send", "No deliveries yet", "They show here as its events happen."),
  });
  const target = path`/v1/webhooks/${id}/deliveries`;
  const load = async () => (await all<models.Delivery>(target, "deliveries")).reverse();
  const back = h("a", { class: "button", href: "#/webhooks" }, "All webhooks");

  return [
    pageHead("Deliveries", "Those that are pending, and the last 1,000.", back),
    live(signal, load, table.show, 2500).node,
  ];
}

export function webhooksPage(signal: AbortSignal, id: string): Child {
  if (id) return deliveriesPage(signal, id);

  const create = () =>
    ask("New webhook", {
      fields: [
        input("URL", "url", { type: "url", required: true, placeholder: "https://" }),
        ticks("Events", "events", EVENTS, EVENTS),
      ],
      verb: "Create",
      async submit(answers) {
        const body = { url: answers.text("url"), events: answers.ticked("events") };
        showSecret(await call("POST", "/v1/webhooks", body));
        await list.refresh();
      },
    });
  const actions = (hook: models.Webhook): Child => {
    const target = path`/v1/webhooks/${hook.id}`;
    const offer = (verb: string, action: () => Promise<void>) =>
      button(verb, action, { kind: "quiet", label: `${verb} ${hook.url}` });
    const rotating = `The old one signs too for a day. Give ${hook.url} the new one by then.`;
    const rotate = async () => showSecret(await call("POST", `${target}/rotate`));
    const remove = () => call("DELETE", target).then(list.refresh);

    return [
      hook.disabledReason &&
        offer("Enable", () => call("POST", `${target}/enable`).then(list.refresh)),
      offer("Rotate", () => confirm("Rotate its secret?", () => rotating, "Rotate", rotate)),
      offer("Delete", () =>
        confirm("Delete this webhook?", () => lossOfDeleting(hook), "Delete", remove),
      ),
    ];
  };
  const table = new Table<models.Webhook>({
    name: "Webhooks",
    columns: {
      URL: (hook) => h("a", { href: `#/webhooks/${hook.id}` }, hook.url),
      Events: ({ events }) => (events.length === EVENTS.length ? "All" : events.join(", ")),
      State: ({ disabledReason: why }) =>
        why ? [badge("disabled", "bad"), h("small", {}, why)] : badge("enabled", "good"),
      Created: (hook) => time(hook.createdAt),
      Actions: actions,
    },
    whenEmpty: () => empty("send", "No webhooks yet", "Hear when a sandbox is ready, or crashes."),
  });
  const list: Live = live(
    signal,
    () => all<models.Webhook>("/v1/webhooks", "webhooks"),
    table.show,
  );
  const add = button([icon("plus"), "New webhook"], create, { kind: "primary" });

  return [pageHead("Webhooks", "Signed events. Open one to see its deliveries.", add), list.node];
}
