// The half of a sign-in that the page keeps. The other half is a cookie that it cannot read.

export interface Session {
  id: string;
  csrf: string;
  account: string;
  key: string;
}

export const SESSION_CHANGED = "sessionchanged";

function stored(): Session | null {
  return JSON.parse(localStorage.getItem("session") ?? "null") as Session | null;
}

/** Another tab can change what is stored at any time. This one acts as the sign-in that it shows. */
let shown = stored();
let ending = new AbortController();

function follow(): void {
  const next = stored();
  if (next?.id === shown?.id) return;

  const ended = ending;
  [shown, ending] = [next, new AbortController()];
  ended.abort();
  dispatchEvent(new Event(SESSION_CHANGED));
}

export function currentSession(): Session | null {
  return shown;
}

/** It ends when the browser signs in or out, or its sign-in is found to have ended. */
export function sessionSignal(): AbortSignal {
  return ending.signal;
}

export function beginSession(session: Session): void {
  localStorage.setItem("session", JSON.stringify(session));
  follow();
}

/** One that has taken its place meanwhile stays. */
export function endSession(session: Session | null): void {
  if (stored()?.id === session?.id) localStorage.removeItem("session");
  follow();
}

addEventListener("storage", follow);
