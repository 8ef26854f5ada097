// Calling a function of the caller's, which may be async.
import { wrongType } from "./query.js";

/** If it gives a promise, that is awaited before the next piece. */
export type OnText = (text: string) => unknown;

export function checkCallback(callback: unknown): void {
  if (callback != null && typeof callback !== "function")
    throw wrongType("a callback", "a function", callback);
}

/** An abort ends the wait, since the callback may never finish. */
export async function callBack<T, R>(
  callback: (piece: T) => R,
  piece: T,
  signal?: AbortSignal,
): Promise<Awaited<R>> {
  let onAbort = () => {};
  const aborted = new Promise<void>((wake) => (onAbort = wake));

  signal?.throwIfAborted();
  signal?.addEventListener("abort", onAbort);
  try {
    const outcome = await Promise.race([callback(piece), aborted]);
    signal?.throwIfAborted();
    return outcome as Awaited<R>;
  } finally {
    signal?.removeEventListener("abort", onAbort);
  }
}
