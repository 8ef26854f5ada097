// The account's switches for keeping less. Each asks before it deletes anything.
import { call, get, type models } from "../api";
import { type Child, h } from "../dom";
import { sandboxes, some } from "../format";
import { bullets, card, setting } from "../widgets/blocks";
import { button } from "../widgets/button";
import { confirm } from "../widgets/dialog";
import { type Live, live } from "../widgets/live";
import { stoppedRule } from "./stopped_rule";

type Retention = models.DataRetention;

interface Switch {
  field: "zeroDataRetention" | "snapshots" | "monitoring";
  title: string;
  meaning: string;
  /** The position in which it deletes. */
  deletesWhen: boolean;
  deletes: (now: Retention) => Child[];
  afterwards: (now: Retention) => string;
}

const SWITCHES: Switch[] = [
  {
    field: "zeroDataRetention",
    title: "Zero data retention",
    meaning: "Stopped sandboxes and named snapshots are deleted, now and from now on.",
    deletesWhen: true,
    deletes: (now) => [
      some(now.archivedSandboxes, "stopped sandbox", "stopped sandboxes"),
      some(now.namedSnapshots, "named snapshot"),
    ],
    afterwards: ({ liveSandboxes = 0 }) =>
      "From then on, a sandbox is deleted when it stops, crashes or reaches the end of its " +
      `lifetime. The account has ${sandboxes(liveSandboxes, "running or paused")}.`,
  },
  {
    field: "snapshots",
    title: "Snapshots",
    meaning: "Sandboxes can keep snapshots.",
    deletesWhen: false,
    deletes: (now) => [
      some(
        now.namedSnapshots,
        "named snapshot, with any share code",
        "named snapshots, with any share codes",
      ),
      some(now.automaticSnapshots, "automatic snapshot"),
    ],
    afterwards: ({ archivedSandboxes, liveSandboxes = 0 }) =>
      `They stay off for the present ${sandboxes(archivedSandboxes + liveSandboxes)}, even if you turn them on again.`,
  },
  {
    field: "monitoring",
    title: "Monitoring",
    meaning: "Output, logs, metrics and history are kept.",
    deletesWhen: false,
    deletes: ({ monitoredSandboxes = 0 }) => [
      monitoredSandboxes > 0 &&
        `the logs, kept output and shell histories of ${sandboxes(monitoredSandboxes)}`,
    ],
    afterwards: () => "It stays off for the present sandboxes, even if you turn it on again.",
  },
];

const load = () => get<Retention>("/v1/data-retention");

function flip(one: Switch, to: boolean, refresh: () => unknown): Promise<unknown> {
  const send = (more = {}) =>
    call("PATCH", "/v1/data-retention", { [one.field]: to, ...more }).then(refresh);
  const verb = to ? "Turn on" : "Turn off";

  async function describe(): Promise<Child> {
    const now = await load();
    return [
      bullets("This deletes, for good:", one.deletes(now)) ||
        h("p", {}, "There is nothing to delete yet."),
      h("p", {}, one.afterwards(now)),
    ];
  }
  if (to !== one.deletesWhen) return send();
  return confirm(`${verb} ${one.title.toLowerCase()}?`, describe, verb, () =>
    send({ confirm: true }),
  );
}

export function retentionCard(signal: AbortSignal): Child {
  const switches = (now: Retention) =>
    SWITCHES.map((one) => {
      const isOn = now[one.field];
      const control = button(null, () => flip(one, !isOn, view.refresh), { label: one.title });
      Object.assign(control, { className: "switch", role: "switch", ariaChecked: String(isOn) });
      return setting(one.title, one.meaning, control);
    });
  const render = (now: Retention): Child => [
    switches(now),
    stoppedRule(now.deleteStoppedAfterMs, view.refresh),
  ];
  const view: Live = live(signal, load, render, 5000);
  return card("Data retention", null, view.node);
}
