import { call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { mebibytes, time } from "../format";
import { badge, code, empty, pageHead, row } from "../widgets/blocks";
import { button } from "../widgets/button";
import { confirm } from "../widgets/dialog";
import { live } from "../widgets/live";
import { Table } from "../widgets/table";

const TONES = {
  ready: "good",
  draining: "warn",
  drained: "plain",
  silent: "warn",
  lost: "bad",
} as const;

function actions({ id, name, state }: models.Node, refresh: () => Promise<void>): Child {
  const target = path`/v1/nodes/${id}`;
  const change = (method: string, route = "") => call(method, target + route).then(refresh);
  const drain = () =>
    confirm(
      `Drain ${name}?`,
      () =>
        h(
          "p",
          {},
          "Its sandboxes move to the other nodes with their memory. Their open connections break.",
        ),
      "Drain",
      () => change("POST", "/drain"),
    );
  const remove = () =>
    confirm(
      `Remove ${name}?`,
      () =>
        h(
          "p",
          {},
          "Its sandboxes go back to their last upload, and those with none are lost. The machine must be off.",
        ),
      "Remove",
      () => change("DELETE"),
    );

  return row(
    state === "ready" && button("Drain", drain, { label: `Drain ${name}` }),
    state.startsWith("drain") &&
      button("Undrain", () => change("DELETE", "/drain"), { label: `Undrain ${name}` }),
    state === "lost" && button("Remove", remove, { kind: "danger", label: `Remove ${name}` }),
  );
}

export function nodesPage(signal: AbortSignal): Child {
  const table: Table<models.Node> = new Table<models.Node>({
    name: "Nodes",
    columns: {
      Name: (node) => node.name,
      State: ({ state, seenAt }) =>
        row(badge(state, TONES[state]), state === "lost" && time(seenAt)),
      Sandboxes: (node) => node.sandboxes,
      Memory: (node) => `${mebibytes(node.memoryUsedMib)} of ${mebibytes(node.memoryLimitMib)}`,
      Uploading: (node) => node.uploading,
      Address: (node) => code(node.address),
      Version: (node) => node.version,
      Actions: (node) => actions(node, view.refresh),
    },
    words: (node) => [node.id, node.name, node.state, node.address],
    whenEmpty: () =>
      empty("nodes", "This machine stands alone", [
        code("sbx up --database URL --bucket URL"),
        " makes it a node of a cluster.",
      ]),
  });
  const view = live(
    signal,
    () => get<{ nodes: models.Node[] }>("/v1/nodes"),
    ({ nodes }) => table.show(nodes),
  );

  return [
    pageHead("Nodes", "The machines of this cluster. Only an operator sees them."),
    view.node,
  ];
}
