// Works through many inputs, each in a sandbox of its own, and leaves none behind.
import { setMaxListeners } from "node:events";

import { callBack } from "./callback.js";
import { despiteInterrupt } from "./interrupt.js";
import type { Sandbox } from "./sandbox.js";

/** signal is aborted when the result is no longer wanted. */
export type Work<T, R> = (box: Sandbox, input: T, signal: AbortSignal) => R | Promise<R>;

async function* numbered<T>(inputs: Iterable<T> | AsyncIterable<T>): AsyncGenerator<[number, T]> {
  let index = 0;
  for await (const input of inputs) yield [index++, input];
}

async function discard(box: Sandbox): Promise<void> {
  try {
    await box[Symbol.asyncDispose]();
  } catch (error) {
    const { message } = error as Error;
    process.emitWarning(`A sandbox may be left (${message}); 'sbx rm ${box.id}' deletes it.`);
    throw error;
  }
}

export class Batch<T, R> {
  readonly #stop = new AbortController();
  readonly #results: R[] = [];
  readonly #inputs: AsyncGenerator<[number, T]>;

  constructor(
    private readonly create: (signal: AbortSignal) => Promise<Sandbox>,
    private readonly work: Work<T, R>,
    inputs: Iterable<T> | AsyncIterable<T>,
  ) {
    this.#inputs = numbered(inputs);
    setMaxListeners(0, this.#stop.signal);
  }

  async run(concurrency: number, signal?: AbortSignal): Promise<R[]> {
    const onAbort = () => this.#stop.abort(signal?.reason);

    signal?.throwIfAborted();
    signal?.addEventListener("abort", onAbort);
    try {
      await despiteInterrupt(this.#runWorkers(concurrency), this.#stop);
    } finally {
      signal?.removeEventListener("abort", onAbort);
      this.#inputs.return(undefined).catch(() => undefined);
    }
    this.#stop.signal.throwIfAborted();
    return this.#results;
  }

  async #runWorkers(concurrency: number): Promise<void> {
    const workers: Promise<void>[] = [];
    // The first is made alone, so that a missing image is pulled or built only once.
    await new Promise<void>((begun) => workers.push(this.#workThrough(begun).finally(begun)));
    while (workers.length < concurrency) workers.push(this.#workThrough());
    await Promise.all(workers);
  }

  async #workThrough(onMade?: () => void): Promise<void> {
    const { signal } = this.#stop;
    const fail = (error: unknown) => this.#stop.abort(error);
    const take = () => callBack(() => this.#inputs.next(), undefined, signal);

    try {
      for (let next; !(next = await take()).done; ) {
        const [index, input] = next.value;
        const box = await this.create(signal);
        onMade?.();
        await callBack(() => this.work(box, input, signal), undefined, signal).then(
          (result) => (this.#results[index] = result),
          fail,
        );
        await discard(box);
      }
    } catch (error) {
      fail(error);
    }
  }
}
