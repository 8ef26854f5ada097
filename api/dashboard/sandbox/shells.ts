// The shells that this browser has started. They run on without a page, and are found again here.
import { call, get, isRefusal, type models, path, Refusal } from "../api";
import { currentSession, type Session } from "../session";
import { type Box, isAsleep } from "./box";

export const SHELL_ARGV = [
  "sh",
  "-c",
  "if command -v bash >/dev/null; then exec bash -l; else exec sh -l; fi",
];
const SIGHUP = 1;
/** How long the page before a reload may take to let go of its shell. */
const HANDOVER_MS = 2000;

/** A reload keeps it, and other tabs have their own. */
function isOfThisTab(shell: string): boolean {
  return sessionStorage.getItem(sandboxOf(shell)) === shell;
}

function sandboxOf(shell: string): string {
  return shell.replace(/\/commands\/.*/, "");
}

/**
 * A shell is known by its command's path, under which the id of its sign-in is stored.
 * This tab's own comes first.
 */
export function shellsOf(sandboxId?: string): string[] {
  const prefix = sandboxId ? path`/v1/sandboxes/${sandboxId}/` : "/v1/sandboxes/";
  return Object.keys(localStorage)
    .filter((key) => key.startsWith(prefix))
    .sort((a, b) => Number(isOfThisTab(b)) - Number(isOfThisTab(a)));
}

/** One that another sign-in has started is not ended with this one. */
export function rememberShell(shell: string, isNew: boolean): void {
  const starter = isNew ? currentSession()?.id : localStorage.getItem(shell);

  localStorage.setItem(shell, starter ?? "");
  sessionStorage.setItem(sandboxOf(shell), shell);
}

export function hangUp(shell: string): Promise<void> {
  return call("POST", `${shell}/signal`, { signal: SIGHUP }, { keepalive: true });
}

export function forgetShell(shell: string): void {
  localStorage.removeItem(shell);
}

function startedBy(session: Session): string[] {
  return shellsOf().filter((shell) => localStorage.getItem(shell) === session.id);
}

export function forgetShells(session: Session): void {
  startedBy(session).forEach(forgetShell);
}

/** A sandbox that is stopped or has monitoring off does not tell. */
export async function statusOf(shell: string): Promise<models.CommandStatus | "gone" | "unknown"> {
  try {
    return await get<models.CommandStatus>(shell);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    return isRefusal(error, "not_found") ? "gone" : "unknown";
  }
}

async function mayBeRunning(shell: string): Promise<boolean> {
  // A shell would have kept it awake, and asking for one would wake it.
  const box = await get<Box>(sandboxOf(shell)).catch(() => undefined);
  if (box && isAsleep(box)) return false;

  const status = await statusOf(shell);
  return status === "unknown" || (status !== "gone" && !status.exit);
}

export async function runningShells(session: Session): Promise<number> {
  return (await Promise.all(startedBy(session).map(mayBeRunning))).filter(Boolean).length;
}

/** Keeps other tabs from a shell until signal ends. False if one of them shows it already. */
export function takeShell(shell: string, signal: AbortSignal): Promise<boolean> {
  const patience = isOfThisTab(shell)
    ? { signal: AbortSignal.timeout(HANDOVER_MS) }
    : { ifAvailable: true };

  return new Promise((answer) => {
    navigator.locks
      .request(shell, patience, async (lock) => {
        answer(Boolean(lock));
        if (lock && !signal.aborted)
          await new Promise((release) => signal.addEventListener("abort", release));
      })
      .catch(() => answer(false));
  });
}

/** Those that a tab of this browser has taken. */
export async function shownShells(): Promise<(string | undefined)[]> {
  const { held = [] } = await navigator.locks.query();
  return held.map(({ name }) => name);
}
