import { get, type models, path, unless } from "../api";
import { type Child, h } from "../dom";
import { bytes, duration, mebibytes, time } from "../format";
import { badge, card, code, empty, facts, row } from "../widgets/blocks";
import { chart, CHART_POINTS } from "../widgets/chart";
import { live } from "../widgets/live";
import { type Box, isAsleep } from "./box";
import { FATES } from "./lifetime";
import { mountsOf } from "./mounts";

type Sample = models.Metrics;

/** A second, from a counter. */
function rates(samples: Sample[], counter: (sample: Sample) => number): number[] {
  return samples.slice(1).map((sample, i) => {
    const before = samples[i] as Sample;
    const seconds = (sample.uptimeMs - before.uptimeMs) / 1000;
    return seconds > 0 ? Math.max((counter(sample) - counter(before)) / seconds, 0) : 0;
  });
}

function charts(samples: Sample[], { cpu, memory }: Sample): Child {
  const busy = rates(samples, (sample) => sample.cpu.busyMs / 10 / Math.max(cpu.count, 1));
  const received = rates(samples, (sample) => sample.network.receivedBytes);
  const sent = rates(samples, (sample) => sample.network.sentBytes);
  const peak = 2 ** Math.ceil(Math.log2(Math.max(1024, ...received, ...sent)));
  const hasRates = busy.length > 0;

  return h(
    "div",
    { class: "charts" },
    chart({
      title: "CPU",
      now: hasRates ? `${Math.min(Math.round(busy.at(-1) ?? 0), 100)} %` : "…",
      top: 100,
      topText: "100 %",
      series: [busy],
    }),
    chart({
      title: "Memory",
      now: bytes(memory.usedBytes),
      top: memory.totalBytes,
      topText: bytes(memory.totalBytes),
      series: [samples.map((sample) => sample.memory.usedBytes)],
    }),
    chart({
      title: "Network",
      now: hasRates ? `${bytes((received.at(-1) ?? 0) + (sent.at(-1) ?? 0))}/s` : "…",
      top: peak,
      topText: `${bytes(peak)}/s`,
      series: [received, sent],
      legend: ["in", "out"],
    }),
  );
}

function details(box: Box, latest?: Sample): Child {
  const labels = Object.entries(box.labels).map((label) => badge(label.join("=")));
  const used = latest ? `${bytes(latest.disk.usedBytes)} of ` : "";

  return facts({
    vCPUs: box.cpus,
    Memory: mebibytes(box.memoryMib),
    Disk: used + mebibytes(box.diskMib),
    Environment: box.environment && `${box.environment}, version ${box.environmentVersion}`,
    Created: time(box.createdAt),
    "Lifetime ends": time(box.expiresAt),
    "At its end": box.expiresAt && `It is ${FATES[box.onExpiry]}`,
    Sleeps: box.idleMs ? `When idle for ${duration(box.idleMs)}` : "Never",
    "Main command": box.main && "The image's, at each boot",
    Volumes: box.volumes.length > 0 && mountsOf(box),
    "Forked from": box.parentId && h("a", { href: `#/sandboxes/${box.parentId}` }, box.parentId),
    Node: box.node,
    "Last upload": box.node && [time(box.uploadedAt), box.inBucket && ", as it is now"],
    SSH: box.sshEndpoint && code(box.sshEndpoint),
    Labels: labels.length > 0 && row(labels),
    "Walls of its jail": box.walls.join(", "),
  });
}

function render({ box, samples }: { box: Box; samples: Sample[] }): Child {
  const latest = samples.at(-1);
  const until = isAsleep(box) ? "They start once it wakes." : "They start once it runs.";
  const why = box.monitoring ? until : "Monitoring is off for this sandbox.";

  return [
    latest ? charts(samples, latest) : h("div", { class: "card" }, empty("box", "No charts", why)),
    card("Details", null, details(box, latest)),
  ];
}

export function overviewTab(signal: AbortSignal, id: string): HTMLElement {
  let samples: Sample[] = [];

  async function load() {
    const box = await get<Box>(path`/v1/sandboxes/${id}`);
    const isMeasured = box.state === "running" && box.monitoring;
    // Any other request to the guest would keep it awake. It may have fallen asleep just now.
    const latest =
      isMeasured && (await unless("conflict", get<Sample>(path`/v1/sandboxes/${id}/metrics`)));

    samples = latest ? [...samples.slice(-CHART_POINTS), latest] : [];
    return { box, samples };
  }
  return live(signal, load, render, 1500).node;
}
