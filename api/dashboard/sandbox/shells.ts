// The shells that this browser has started. They run on without a page, and are found again here.
import { get, isRefusal, type models, path, Refusal } from "../api";
import { currentSession, type Session } from "../session";
import { type Box, isAsleep } from "./box";

/** A shell is known by its command's path, under which the id of its sign-in is stored. */
export function shellsOf(sandboxId?: string): string[] {
  const prefix = sandboxId ? path`/v1/sandboxes/${sandboxId}/` : "/v1/sandboxes/";
  return Object.keys(localStorage).filter((key) => key.startsWith(prefix));
}

export function rememberShell(shell: string): void {
  localStorage.setItem(shell, currentSession()?.id ?? "");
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
  const box = await get<Box>(shell.replace(/\/commands\/.*/, "")).catch(() => undefined);
  if (box && isAsleep(box)) return false;

  const status = await statusOf(shell);
  return status === "unknown" || (status !== "gone" && !status.exit);
}

export async function runningShells(session: Session): Promise<number> {
  return (await Promise.all(startedBy(session).map(mayBeRunning))).filter(Boolean).length;
}

/** Keeps other tabs from a shell until signal ends. False if one of them shows it already. */
export function takeShell(shell: string, signal: AbortSignal): Promise<boolean> {
  return new Promise((answer) => {
    void navigator.locks.request(shell, { ifAvailable: true }, async (lock) => {
      answer(Boolean(lock));
      if (lock && !signal.aborted)
        await new Promise((release) => signal.addEventListener("abort", release));
    });
  });
}
