import { get, type models } from "../api";
import type { Child } from "../dom";
import { bytes, time } from "../format";
import { badge, card, empty } from "../widgets/blocks";
import { live } from "../widgets/live";
import { Table } from "../widgets/table";

const TONES = { allowed: "plain", refused: "bad", failed: "warn" } as const;

function hostOf({ name, address, port }: models.NetworkRecord): string {
  const host = name ?? address ?? "";
  return port ? `${host.includes(":") ? `[${host}]` : host}:${port}` : host;
}

function detailOf({ kind, method, path, status, secrets, reason }: models.NetworkRecord): string {
  const used = secrets.length > 0 && `with ${secrets.join(", ")}`;
  return [method ?? kind.toUpperCase(), path, status, used, reason].filter(Boolean).join(" ");
}

export function networkLog(signal: AbortSignal, target: string): Child {
  const table = new Table<models.NetworkRecord>({
    name: "Network log",
    columns: {
      Last: ({ lastAt }) => time(lastAt),
      Verdict: ({ verdict }) => badge(verdict, TONES[verdict]),
      Host: hostOf,
      Detail: detailOf,
      Count: ({ count }) => count.toLocaleString("en"),
      Sent: ({ bytesSent }) => bytes(bytesSent),
      Received: ({ bytesReceived }) => bytes(bytesReceived),
    },
    words: (record) => [record.verdict, hostOf(record), detailOf(record)],
    whenEmpty: () =>
      empty("list", "Nothing yet", "It fills under rules for names, bound secrets and services."),
  });
  const load = async () =>
    (await get<{ records: models.NetworkRecord[] }>(target)).records.reverse();
  return card("What it has reached", null, live(signal, load, table.show, 5000).node);
}
