// Lets work clean up before Ctrl-C ends the program, which Node would do at once.

const guarded = new Map<AbortController, Promise<unknown>>();
/** Work that has cleaned up waits for this, or its rejection would end the program too early. */
let ending: Promise<unknown> | undefined;

function onInterrupt(): void {
  const isHandled = process.listenerCount("SIGINT") > 1;

  process.off("SIGINT", onInterrupt); // so a second Ctrl-C does not wait
  for (const stop of guarded.keys()) stop.abort(new DOMException("interrupted", "AbortError"));
  if (isHandled) return;
  ending = Promise.allSettled(guarded.values()).then(() => process.kill(process.pid, "SIGINT"));
}

/** Ctrl-C aborts stop. Unless the program listens for it too, that ends once work has settled. */
export async function despiteInterrupt<T>(work: Promise<T>, stop: AbortController): Promise<T> {
  // First, since a listener that was added with once is gone by the time of those after it.
  if (!process.listeners("SIGINT").includes(onInterrupt))
    process.prependListener("SIGINT", onInterrupt);
  guarded.set(stop, work);
  try {
    return await work;
  } finally {
    guarded.delete(stop);
    if (!guarded.size) process.off("SIGINT", onInterrupt);
    await ending;
  }
}
