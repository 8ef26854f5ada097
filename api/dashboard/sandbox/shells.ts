// The shells that this browser has started. They run on without a page, and are found again here.
import { get, isRefusal, type models, path, Refusal } from "../api";
import { currentSession, type Session } from "../session";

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

export async function runningShells(session: Session): Promise<number> {
  const statuses = await Promise.all(startedBy(session).map(statusOf));
  return statuses.filter((one) => one === "unknown" || (one !== "gone" && !one.exit)).length;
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
