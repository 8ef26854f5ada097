// How a sandbox is named, and what state it is said to be in.
import type { models } from "../api";
import type { Child } from "../dom";
import { hasExpired } from "../format";
import { badge } from "../widgets/blocks";

export type Box = models.SandboxInfo;

/** How the reason for such a stop begins. */
export const IDLE = "it was idle";

export function nameOf(box: Box): string {
  return box.name ?? box.id;
}

/** It is stopped, but wakes when it is used. */
export function isAsleep(box: Box): boolean {
  return box.state === "stopped" && Boolean(box.stateReason?.startsWith(IDLE)) && !hasExpired(box);
}

export function stateOf(box: Box): string {
  return isAsleep(box) ? "asleep" : box.state;
}

export function stateBadge(box: Box): Child {
  const tones = { running: "good", crashed: "bad", lost: "bad", stopped: "plain" } as const;
  return badge(stateOf(box), box.state in tones ? tones[box.state as keyof typeof tones] : "warn");
}
