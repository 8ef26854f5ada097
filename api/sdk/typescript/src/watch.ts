/// <reference lib="esnext.disposable" preserve="true" />
import type { Event } from "./call.js";
import { ConnectionFailedError } from "./errors.js";

export interface FileChange {
  /** After lost, whose path is empty, changes are missing because they came too fast. */
  change: "created" | "modified" | "removed" | "attributes" | "lost";
  /** From the watched directory. */
  path: string;
  directory: boolean;
  /** Its bytes, only if they are not UTF-8. */
  pathBase64?: string;
}

/** The changes in a directory. Iterating ends when it is closed, or the directory goes. */
export class Watch implements AsyncIterable<FileChange> {
  private constructor(
    private readonly events: AsyncGenerator<Event>,
    private readonly breaker: AbortController,
  ) {}

  /** @internal */
  static async begin(open: (signal: AbortSignal) => AsyncGenerator<Event>): Promise<Watch> {
    const breaker = new AbortController();
    const events = open(breaker.signal);

    // Not for-await, which would close the stream on leaving.
    for (let next; !(next = await events.next()).done; )
      if (next.value.type === "watching") return new Watch(events, breaker);
    throw new ConnectionFailedError("the daemon's answer ended early");
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<FileChange> {
    const { signal } = this.breaker;
    try {
      for (let next; !signal.aborted && !(next = await this.events.next()).done; ) {
        const { type, ...fields } = next.value;
        if (type === "end") this.close();
        if (type === "change") yield fields as unknown as FileChange;
      }
      throw new ConnectionFailedError("the watch broke off, and misses changes; watch again");
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  /** It may be called while a loop waits for a change. */
  close(): void {
    this.breaker.abort();
  }

  [Symbol.dispose](): void {
    this.close();
  }
}
