// One request to the daemon, and when it may be sent again.
import type { OnText } from "./callback.js";
import * as errors from "./errors.js";
import { isRecord, percentEncoded, type QueryKinds, queryOf, wrongType } from "./query.js";

/** A Node stream or a web stream is an AsyncIterable, and is never held in memory. */
export type Content = string | Uint8Array | AsyncIterable<Uint8Array | string>;

export type Event = { type: string } & Record<string, unknown>;

export interface CallOptions {
  signal?: AbortSignal;
}

export interface ProgressOptions extends CallOptions {
  onProgress?: OnText;
}

export interface LogOptions extends ProgressOptions {
  onLog?: OnText;
}

export interface OnceOptions extends ProgressOptions {
  /**
   * Repeating a call with this gives the same sandboxes. Without it only the call's own retries do,
   * and a call that fails or is aborted leaves none.
   */
  idempotencyKey?: string;
}

export interface Call extends OnceOptions, LogOptions {
  method: string;
  /** Put off, so that a bad name rejects the promise like any other failure. */
  path: () => string;
  query?: object;
  queryKinds?: QueryKinds;
  body?: object;
  content?: Content;
  contentType?: string;
  isPublic?: boolean;
  takesIdempotencyKey?: boolean;
}

export interface ErrorFields {
  code: string;
  message: string;
  field?: string;
  errno?: string;
  paths?: string[];
}

export function pathOf(template: TemplateStringsArray, ...parts: (string | number)[]): string {
  for (const part of parts)
    if (typeof part !== "string" && !Number.isInteger(part))
      throw wrongType("an id or a name", "a string", part);
  // A URL would lose these, and then name something else.
  const lost = parts.find((part) => /^\.{0,2}$/.test(String(part)));
  if (lost !== undefined)
    throw new errors.InvalidRequestError(`"${lost}" is neither an id nor a name`);
  return String.raw(template, ...parts.map(percentEncoded));
}

export function targetOf({ path, query = {}, queryKinds = {} }: Call): string {
  const text = queryOf(query, queryKinds);
  return text ? `${path()}?${text}` : path();
}

export function isStream(content?: Content): content is AsyncIterable<Uint8Array | string> {
  return typeof content === "object" && !(content instanceof Uint8Array);
}

export function checkContent(content: unknown): void {
  const isIterable = [Symbol.iterator, Symbol.asyncIterator].some((key) => key in Object(content));
  if (!isIterable) throw wrongType("content", "a string, a Uint8Array or a stream", content);
}

function asJson(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const original = this[key]; // a Buffer has been through toJSON by now
  if (original instanceof Uint8Array) return { base64: Buffer.from(original).toString("base64") };

  // JSON would have nothing, null or {} for the rest, which the daemon takes for the default.
  const isScalar = ["string", "boolean"].includes(typeof value) || Number.isFinite(value);
  if (value == null || isScalar || Array.isArray(value) || isRecord(value)) return value;
  throw wrongType(key || "options", "a value that JSON can hold", value);
}

/** Carries a failure of the caller's own stream through fetch, as its cause. */
export class SourceFailure extends Error {}

async function* asBytes(chunks: AsyncIterable<Uint8Array | string>): AsyncGenerator<Uint8Array> {
  try {
    for await (const chunk of chunks)
      if (chunk.length) yield typeof chunk === "string" ? Buffer.from(chunk) : chunk;
  } catch (cause) {
    throw new SourceFailure("the content could not be read", { cause });
  }
}

export function bodyOf({ body, content, contentType }: Call): RequestInit["body"] {
  if (body) return JSON.stringify(body, asJson);
  if (contentType) checkContent(content);
  return isStream(content) ? asBytes(content) : content;
}

export function isPassing(error: unknown): boolean {
  return error instanceof errors.ConnectionFailedError || error instanceof errors.UnavailableError;
}

export function mayRepeat(call: Call, error: unknown, wasSent: boolean): boolean {
  if (!wasSent) return error instanceof errors.ConnectionFailedError;
  if (isStream(call.content)) return false;
  if (error instanceof errors.RateLimitedError) return true;
  return (
    isPassing(error) && (["GET", "DELETE"].includes(call.method) || Boolean(call.idempotencyKey))
  );
}

/** The daemon is still at work on an earlier attempt. */
export function isInProgress(call: Call, error: unknown): boolean {
  if (!call.idempotencyKey) return false; // the messages of other calls can be a guest's
  return error instanceof errors.ConflictError && error.message.includes("Idempotency-Key");
}

export function pauseMsAfter(failures: number, error: unknown): number {
  const asked = error instanceof errors.ApiError && error.retryAfterMs;
  const pause = asked || 250 * 2 ** Math.min(failures - 1, 5);
  return Math.min(pause * (1 + Math.random() / 4), 60_000);
}

export function apiError({ code, message, field, errno, paths }: ErrorFields): errors.ApiError {
  const candidates = Object.values(errors).map((Kind) => new Kind(message));
  const error = candidates.find((one) => one instanceof errors.ApiError && one.code === code);
  return Object.assign(error ?? new errors.ApiError(message), { code, field, errno, paths });
}

export function refusal(status: number, retryAfter: unknown, text: string): errors.ApiError {
  let error;
  try {
    const fields = (JSON.parse(text) as { error: ErrorFields }).error;
    error = fields.code ? apiError(fields) : undefined;
  } catch {
    // It is not from a daemon.
  }
  // A proxy in front of the daemon says 502 to 504 while that restarts.
  const Kind = status > 501 ? errors.UnavailableError : errors.ApiError;
  error ??= new Kind(`the server answered ${status}; is it a Sandboxer daemon?`);
  error.retryAfterMs = Number(retryAfter) * 1000 || undefined;
  return error;
}

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new errors.ApiError("the answer is not JSON; is it from a Sandboxer daemon?");
  }
}
