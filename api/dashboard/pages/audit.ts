import { all, type models, path } from "../api";
import { type Child, h } from "../dom";
import { time } from "../format";
import { badge, code, empty, notice, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

const LOADED_MAX = 20_000;
const HOURS = {
  "The last hour": 1,
  "The last day": 24,
  "The last week": 168,
  "The last 90 days": 2160,
};

export function auditPage(signal: AbortSignal): Child {
  const choices = Object.entries(HOURS).map(([text, value]) =>
    h("option", { value, selected: value === 24 }, text),
  );
  const period = h(
    "select",
    { "aria-label": "Period", onchange: () => void list.refresh() },
    choices,
  );
  const who = ({ by, keyId, keyName, fromSandbox }: models.AuditRecord) =>
    by ?? (fromSandbox ? `sandbox ${fromSandbox}` : (keyName ?? keyId));
  const table = new Table<models.AuditRecord>({
    name: "Records",
    columns: {
      Time: (record) => time(record.time, { exact: true }),
      Request: (record) => code(record.action),
      On: ({ subject, subjectName }) => [subjectName, h("small", { class: "mono" }, subject)],
      By: who,
      From: (record) => record.address,
      Status: ({ status }) =>
        status ? badge(status, status < 400 ? "good" : "bad") : badge("open"),
    },
    words: (record) => [
      record.action,
      record.subject,
      record.subjectName,
      record.keyId,
      who(record),
      record.address,
      record.status,
    ],
    whenEmpty: () => empty("list", "Nothing in this period", "Choose a longer one."),
  });

  function load(): Promise<models.AuditRecord[]> {
    const from = new Date(Date.now() - Number(period.value) * 3_600_000).toISOString();
    return all(path`/v1/audit?from=${from}`, "records", LOADED_MAX);
  }
  const tooMany = "Only the oldest 20,000 are shown. Choose a shorter period, or use 'sbx audit'.";
  const list: Live = live(
    signal,
    load,
    (records) => [
      records.length >= LOADED_MAX && notice("warn", tooMany),
      table.show(records.toReversed()),
    ],
    10_000,
  );
  const lead = "Every change, every download and every refusal.";

  return [pageHead("Audit log", lead, period, button("Refresh", list.refresh)), list.node];
}
