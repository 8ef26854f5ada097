import { call, get, type models, path } from "../api";
import { type Child, fill, h } from "../dom";
import { badge, card, code, empty, facts, figures, row } from "../widgets/blocks";
import { button, copyButton } from "../widgets/button";
import { FieldError } from "../widgets/complaints";
import { ask, confirm } from "../widgets/dialog";
import { folded, input, select, textArea, tick } from "../widgets/fields";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";
import { networkLog } from "./network_log";

type Network = models.GetSandboxNetworkResult;

const MODES = { internet: "The internet", none: "Nothing", allowList: "Only an allow list" };

// An entry has a space only after its methods, as in "GET|HEAD example.com/docs".
function entriesIn(text: string): string[] {
  return text.match(/(?:[A-Z|]+ +)?[^\s,]+/g) ?? [];
}

function policy(signal: AbortSignal, target: string): Child {
  const change = (now: Network) =>
    ask("Network policy", {
      fields: [
        select("It may reach", "network", Object.entries(MODES), now.network),
        textArea(
          "Allow list",
          "allow",
          now.allow.join("\n"),
          "Like *.example.com, db.example.com:5432, GET example.com/docs, a CIDR or a service",
        ),
        textArea("Deny list", "deny", now.deny.join("\n"), "These win over all else."),
        input(
          "Mbit/s each way",
          "bandwidthMbit",
          { type: "number", min: 0, required: true, value: now.bandwidthMbit },
          "0 leaves only the account's ceiling.",
        ),
        h(
          "small",
          {},
          "A narrower policy cuts open connections, and ends the ports that the sandbox has hosted for itself.",
        ),
      ],
      verb: "Apply",
      async submit(answers) {
        const network = answers.text("network");
        const typed = entriesIn(answers.exact("allow"));
        const isService = (entry: string) => /^(\S+ +)?[\w-]+(:\d+)?(\/|$)/.test(entry);
        const allow = typed.filter(
          (entry) => network === "allowList" || (network === "internet" && isService(entry)),
        );
        const deny = entriesIn(answers.exact("deny"));

        // What was there already goes with its mode.
        if (typed.some((entry) => !allow.includes(entry) && !now.allow.includes(entry)))
          throw new FieldError(
            "allow",
            `A list takes effect only with "${MODES.allowList}". Choose that, or empty the list.`,
          );
        await call("PATCH", target, {
          network,
          allow,
          deny,
          bandwidthMbit: answers.number("bandwidthMbit"),
        });
        await view.refresh();
      },
    });
  const render = (now: Network) => [
    figures({
      "Blocked packets": now.blockedPackets.toLocaleString("en"),
      "Blocked DNS queries": now.blockedQueries.toLocaleString("en"),
      "Packets with a forged sender": now.forgedPackets.toLocaleString("en"),
    }),
    card(
      "Policy",
      button("Change", () => change(now), { label: "Change the policy" }),
      facts({
        "It may reach": MODES[now.network],
        Allowed: now.allow.length > 0 && row(now.allow.map(code)),
        Denied: now.deny.length > 0 && row(now.deny.map(code)),
        Bandwidth: now.bandwidthMbit ? `${now.bandwidthMbit} Mbit/s` : "No limit",
        Addresses: [now.ipv4Address, now.ipv6Address].filter(Boolean).join(", "),
      }),
    ),
  ];
  const view: Live = live(signal, () => get<Network>(target), render, 2000);
  return view.node;
}

function trustingTheCa(): Child {
  const file = "${SANDBOXER_HOME:-$HOME/.local/state/sandboxer}/ca.pem";
  const command = `sudo cp "${file}" /usr/local/share/ca-certificates/sandboxer.crt && sudo update-ca-certificates`;

  return folded(
    "If a link warns about its certificate",
    h(
      "p",
      {},
      "The certificate then comes from the daemon's own authority (CA), which can vouch only for names under this node's domain. To trust it, take ",
      code("ca.pem"),
      " from the daemon's state folder, which is usually ",
      code("~/.local/state/sandboxer"),
      ", or ask the node's operator for it. Import it as an authority in your browser's certificate settings.",
    ),
    h("p", {}, "For curl and other programs on Debian or Ubuntu, run this where the daemon runs:"),
    h("pre", { class: "log", tabindex: 0 }, command),
    row(copyButton(command, "Copy the command that trusts the CA")),
  );
}

function ports(signal: AbortSignal, target: string): Child {
  const host = () =>
    ask("Host a port", {
      fields: [
        input("Port", "port", { type: "number", min: 1, max: 65535, required: true }),
        tick("Public: ask visitors for no token", "public"),
        tick("Tell the server that it is reached as localhost", "localhost"),
      ],
      verb: "Host",
      submit: (answers) =>
        call("PUT", `${target}/${answers.number("port")}`, {
          public: answers.ticked("public").length > 0,
          localhost: answers.ticked("localhost").length > 0,
        }).then(list.refresh),
    });
  const unhost = (port: number) =>
    confirm(
      `Stop hosting port ${port}?`,
      () => "Its URL and its token end for good.",
      "Unhost",
      () => call("DELETE", `${target}/${port}`).then(list.refresh),
    );
  const table = new Table<models.HostedPort>({
    name: "Hosted ports",
    columns: {
      Port: ({ port }) => port,
      URL: ({ url, accessUrl }) =>
        h("a", { href: accessUrl, target: "_blank", rel: "noopener noreferrer" }, url),
      Access: (port) =>
        row(
          port.public ? badge("public", "warn") : badge("token"),
          port.localhost && badge("as localhost"),
        ),
      Actions: ({ port, accessUrl }) => [
        copyButton(accessUrl, `Copy the link of port ${port}`),
        button("Unhost", () => unhost(port), { label: `Unhost port ${port}` }),
      ],
    },
    whenEmpty: () => empty("globe", "No hosted ports", "Give a server in here an HTTPS URL."),
  });
  const load = async () => (await get<{ ports: models.HostedPort[] }>(target)).ports;
  const help = trustingTheCa();
  const render = (found: models.HostedPort[]) => [table.show(found), found.length > 0 && help];
  const list: Live = live(signal, load, render, 5000);
  return card("Hosted ports", button("Host a port", host), list.node);
}

function forwarding(id: string): Child {
  const line = row();
  const show = (port: string) => {
    const command = `sbx forward ${id} ${port || "PORT"}`;
    fill(line, code(command), copyButton(command, "Copy the command"));
  };
  const port = h("input", {
    ...{ type: "number", min: 1, max: 65535, placeholder: "Port", "aria-label": "Port to forward" },
    oninput: () => show(port.value),
  });
  const meaning = "Run this on your machine to reach any TCP service in here, such as a database.";

  show("");
  return card("Forward a port", port, h("p", { class: "muted" }, meaning), line);
}

function services(signal: AbortSignal): Child {
  const table = new Table<models.Service>({
    name: "Services",
    columns: { Name: ({ name }) => code(name), Target: ({ target }) => target },
    whenEmpty: () => empty("globe", "No services", "The operator offers none to this account."),
  });
  const load = async () =>
    (await get<{ services: models.Service[] }>("/v1/network/services")).services;
  return card(
    "Internal services that it may be allowed",
    null,
    live(signal, load, table.show, 30_000).node,
  );
}

export function networkTab(signal: AbortSignal, id: string): HTMLElement {
  const box = path`/v1/sandboxes/${id}`;
  return h(
    "div",
    { class: "stack" },
    policy(signal, `${box}/network`),
    ports(signal, `${box}/ports`),
    forwarding(id),
    networkLog(signal, `${box}/network/log`),
    services(signal),
  );
}
