// Sends calls, repeats those that may be repeated, and reads each kind of answer.
import { randomUUID } from "node:crypto";
import type { Socket } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";

import * as calls from "./call.js";
import type { Call, ErrorFields, Event } from "./call.js";
import { callBack, checkCallback } from "./callback.js";
import type { Daemon } from "./discovery.js";
import { ApiError, ConnectionFailedError, NotFoundError } from "./errors.js";
import { startLocal } from "./local-daemon.js";
import { untimed } from "./untimed.js";
import { upgrade } from "./upgrade.js";

const EVENTS = "application/x-ndjson";
const IN_PROGRESS_MS = 600_000;
const WITHDRAWAL_MS = 10_000;
// The daemon deletes what it is making under such a key if the client leaves, as when it is killed.
const OWN_KEY_PREFIX = "sbx-auto-";

interface Attempts {
  /** The latest one. */
  wasSent: boolean;
  /** How many the daemon has carried out, or may have. */
  unrefused: number;
}

const noAttempts = (): Attempts => ({ wasSent: false, unrefused: 0 });

/** What to throw for a failure of fetch, which wraps its cause. */
function broken(call: Call, error: unknown, what: string): unknown {
  if (call.signal?.aborted) return call.signal.reason;
  const cause = (error as Error).cause ?? error;
  if (cause instanceof calls.SourceFailure) return cause.cause;
  return new ConnectionFailedError(`${what}: ${(cause as Error).message}`, { cause });
}

function isRefused(error: unknown): boolean {
  const { code = "" } = ((error as Error).cause ?? error) as NodeJS.ErrnoException;
  return ["ECONNREFUSED", "EAI_AGAIN", "UND_ERR_CONNECT_TIMEOUT"].includes(code);
}

async function* chunksOf(call: Call, response: Response): AsyncGenerator<Uint8Array> {
  try {
    if (response.body) yield* response.body as AsyncIterable<Uint8Array>;
  } catch (error) {
    throw broken(call, error, "the daemon's answer broke off");
  }
}

async function bytesOf(call: Call, response: Response): Promise<Buffer> {
  const chunks = [];
  for await (const chunk of chunksOf(call, response)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

async function* eventsOf(call: Call, response: Response): AsyncGenerator<Event> {
  const decoder = new TextDecoder();
  let rest = "";

  for await (const chunk of chunksOf(call, response)) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = rest + (lines[0] ?? ""); // a picture's line is long, and should be searched once
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const event = calls.parseJson(line) as Event;
      if (event.type === "error") throw calls.apiError(event.error as ErrorFields);
      yield event;
    }
  }
}

/** The sandboxes or the image that a stream of events ends with. */
async function madeIn<T>(call: Call, response: Response): Promise<T[]> {
  const made: T[] = [];
  for await (const event of eventsOf(call, response)) {
    if (event.type === "created") made.push(event.sandbox as T);
    if (event.type === "imported") made.push(event.image as T);
    if (event.type === "progress" && call.onProgress)
      await callBack(call.onProgress, event.message as string, call.signal);
    if (event.type === "log" && call.onLog)
      await callBack(call.onLog, event.text as string, call.signal);
  }
  if (!made.length) throw new ConnectionFailedError("the daemon's answer ended early");
  return made;
}

export class Transport {
  constructor(
    readonly daemon: Daemon,
    readonly retries: number,
  ) {}

  async #attempt(call: Call, accept: string, attempts: Attempts): Promise<Response> {
    const { url, token } = this.daemon.locate(call.isPublic);
    const target = url + calls.targetOf(call);
    const headers = new Headers({ Accept: accept });
    const body = calls.bodyOf(call);

    if (!call.isPublic) headers.set("Authorization", `Bearer ${token}`);
    if (body !== undefined) headers.set("Content-Type", call.contentType ?? "application/json");
    if (call.idempotencyKey) headers.set("Idempotency-Key", call.idempotencyKey);
    call.signal?.throwIfAborted();
    attempts.wasSent = true;
    attempts.unrefused++;

    const { method, signal } = call;
    // Unless it is told that there will be no redirect, fetch keeps a copy of a streamed body.
    const streaming = { duplex: "half", redirect: "error", window: null } as const;
    const init = { method, headers, body, signal, ...streaming, ...untimed() };
    const response = await fetch(target, init).catch((error: unknown) => {
      attempts.wasSent = !isRefused(error) || calls.isStream(call.content);
      if (isRefused(error)) attempts.unrefused--;
      throw broken(call, error, `the request to ${url} failed`);
    });
    if (response.status >= 400 && response.status < 500) attempts.unrefused--;
    if (response.ok) return response;
    const text = String(await bytesOf(call, response));
    throw calls.refusal(response.status, response.headers.get("Retry-After"), text);
  }

  #send<T>(
    call: Call,
    accept: string,
    read: (response: Response) => T,
    attempts = noAttempts(),
  ): Promise<Awaited<T>> {
    const attempt = async (): Promise<Awaited<T>> =>
      await read(await this.#attempt(call, accept, attempts));
    return this.#repeat(call, attempts, attempt);
  }

  async #repeat<T>(call: Call, attempts: Attempts, attempt: () => Promise<T>): Promise<T> {
    if (!this.daemon.wasFound && !this.daemon.isThere()) {
      await callBack(startLocal, this.daemon, call.signal);
      this.daemon.locate(); // nobody should wait to hear that there is none
    }
    const began = performance.now();
    for (let failures = 0; ; ) {
      attempts.wasSent = false;
      try {
        return await attempt();
      } catch (error) {
        const waits = calls.isInProgress(call, error) && performance.now() - began < IN_PROGRESS_MS;
        if (
          !waits &&
          (++failures > this.retries || !calls.mayRepeat(call, error, attempts.wasSent))
        )
          throw error;
        await sleep(waits ? 250 : calls.pauseMsAfter(failures, error), 0, { signal: call.signal });
      }
    }
  }

  async bytes(call: Call): Promise<Buffer> {
    const attempts = noAttempts();
    try {
      return await this.#send(call, "*/*", (response) => bytesOf(call, response), attempts);
    } catch (error) {
      const isGone = call.method === "DELETE" && error instanceof NotFoundError;
      if (isGone && attempts.unrefused) return Buffer.alloc(0); // an earlier attempt has deleted it
      throw error;
    }
  }

  async text(call: Call): Promise<string> {
    return String(await this.bytes(call));
  }

  async nothing(call: Call): Promise<void> {
    await this.text(call);
  }

  async json<T>(call: Call): Promise<T> {
    return calls.parseJson(await this.text(call)) as T;
  }

  /** Empty if the answer to a delete was lost. */
  async listed<T>(call: Call, key: string): Promise<T[]> {
    const text = await this.text(call);
    if (call.method === "DELETE" && !text) return [];
    return (calls.parseJson(text) as Record<string, T[]>)[key] as T[];
  }

  async *chunks(call: Call): AsyncGenerator<Uint8Array> {
    yield* await this.#send(call, "*/*", (response) => chunksOf(call, response));
  }

  async *events(call: Call): AsyncGenerator<Event> {
    yield* await this.#send(call, EVENTS, (response) => eventsOf(call, response));
  }

  async made<T>(given: Call): Promise<T[]> {
    const needsKey = given.takesIdempotencyKey && !given.idempotencyKey;
    const ownKey = needsKey ? OWN_KEY_PREFIX + randomUUID() : undefined;
    const call = { ...given, idempotencyKey: ownKey ?? given.idempotencyKey };
    const attempts = noAttempts();

    [call.onProgress, call.onLog].forEach(checkCallback);
    try {
      return await this.#send(call, EVENTS, (response) => madeIn<T>(call, response), attempts);
    } catch (error) {
      if (ownKey && attempts.unrefused) await this.#withdraw(ownKey);
      throw error;
    }
  }

  /** Deletes the sandboxes of a request that was given up, whose ids nobody would learn. */
  async #withdraw(idempotencyKey: string): Promise<void> {
    const [query, signal] = [{ idempotencyKey }, AbortSignal.timeout(WITHDRAWAL_MS)];
    try {
      await this.nothing({ method: "DELETE", path: () => "/v1/sandboxes", query, signal });
    } catch (error) {
      process.emitWarning(
        `A sandbox may be left (${(error as Error).message}); ` +
          `deleteSandboxesOfRequest(${JSON.stringify(query)}) deletes it.`,
      );
    }
  }

  async madeOne<T>(call: Call): Promise<T> {
    return (await this.made<T>(call))[0] as T;
  }

  upgraded(call: Call): Promise<Socket> {
    const attempts = noAttempts();

    return this.#repeat(call, attempts, () => {
      const { url, token } = this.daemon.locate();
      return upgrade(url + calls.targetOf(call), token, call.signal).catch((error: unknown) => {
        attempts.wasSent = !isRefused(error);
        throw error instanceof ApiError
          ? error
          : broken(call, error, `the request to ${url} failed`);
      });
    });
  }

  async *items<T>(call: Call, key: string): AsyncGenerator<T> {
    for (let { query } = call; ; ) {
      const page = await this.json<Record<string, unknown>>({ ...call, query });
      yield* page[key] as T[];
      if (!page.nextCursor) return;
      query = { ...query, cursor: page.nextCursor };
    }
  }
}
