import { currentSession, endSession, type Session, sessionSignal } from "./session";

export type * as models from "../sdk/typescript/src/generated/models";

interface Extras {
  headers?: Record<string, string>;
  signal?: AbortSignal;
  /** A 401 then says nothing about the sign-in. */
  isPublic?: boolean;
  /** It is sent even if the page is being closed. */
  keepalive?: boolean;
}

interface ErrorFields {
  code: string;
  message: string;
  paths?: string[];
}

/** The daemon's own answer, unlike a failure to reach it. */
export class Refusal extends Error {
  readonly code: string;
  /** The files that it is about. */
  readonly paths: string[];

  constructor({ code, message, paths = [] }: ErrorFields) {
    super(message);
    this.code = code;
    this.paths = paths;
  }
}

export function isRefusal(error: unknown, code: string): boolean {
  return error instanceof Refusal && error.code === code;
}

/** Undefined where the daemon refuses with that code. */
export function unless<T>(code: string, answer: Promise<T>): Promise<T | undefined> {
  return answer.catch((error: unknown) => {
    if (!isRefusal(error, code)) throw error;
    return undefined;
  });
}

/** For what a key may lack the scope to see. */
export function ifAllowed<T>(answer: Promise<T>): Promise<T | undefined> {
  return unless("forbidden", answer);
}

export function noAnswer(): Error {
  return new Error("The daemon does not answer. If it was restarted, run 'sbx dashboard' again.");
}

/** A template tag that escapes what is put in. */
export function path(template: TemplateStringsArray, ...parts: (string | number)[]): string {
  return String.raw(template, ...parts.map(encodeURIComponent));
}

/** A list repeats its name, and what is undefined is left out. */
export function query(fields: Record<string, string | number | string[] | undefined>): string {
  const pairs = Object.entries(fields).flatMap(([name, value]) =>
    [value ?? []].flat().map((one) => path`${name}=${one}`),
  );
  return pairs.length ? `?${pairs.join("&")}` : "";
}

export function messageOf(error: unknown): string {
  const text = error instanceof Error ? error.message : String(error);
  return /^(The|This|There|A|An) /i.test(text)
    ? text.charAt(0).toUpperCase() + text.slice(1)
    : text;
}

export function credentialsOf(session: Session | null): Record<string, string> {
  return session ? { "X-Sandboxer-Csrf": session.csrf } : {};
}

export async function checked(response: Response, session: Session | null): Promise<Response> {
  if (response.ok) return response;

  const { error } = (await response.json().catch(() => ({}))) as { error?: ErrorFields };
  if (response.status === 401 && session) endSession(session);
  throw error
    ? new Refusal(error)
    : new Error(`The server answered with status ${response.status}.`);
}

/**
 * A read ends with its sign-in, and so does whatever waits for it. A change is heard out, since
 * its answer may hold the only copy of a secret.
 */
export async function request(
  method: string,
  target: string,
  content?: object,
  {
    isPublic,
    headers,
    keepalive,
    signal = method === "GET" ? sessionSignal() : undefined,
  }: Extras = {},
): Promise<Response> {
  const session = isPublic ? null : currentSession();
  const response = await fetch(target, {
    method,
    signal,
    keepalive,
    headers: { ...headers, ...credentialsOf(session) },
    body: content instanceof Blob ? content : JSON.stringify(content),
  }).catch((error: unknown) => {
    throw signal?.aborted ? error : noAnswer();
  });
  return checked(response, session);
}

export async function call<T = void>(...parameters: Parameters<typeof request>): Promise<T> {
  const response = await request(...parameters);
  return (response.status === 204 ? undefined : await response.json()) as T;
}

export function get<T>(target: string): Promise<T> {
  return call<T>("GET", target);
}

/** Every page of a list, or as many as it takes to have most items. */
export async function all<T>(target: string, key: string, most = Infinity): Promise<T[]> {
  const first = `${target}${target.includes("?") ? "&" : "?"}limit=1000`;
  const items: T[] = [];

  for (let cursor = ""; items.length < most; ) {
    const page = await get<Record<string, unknown>>(first + cursor);
    const more = page[key] as T[];
    items.push(...more);
    if (!page.nextCursor || !more.length) break;
    cursor = path`&cursor=${page.nextCursor as string}`;
  }
  return items;
}

/** One of the account's lists, by its name. */
export function listIfAllowed<T>(key: string, filter = ""): Promise<T[] | undefined> {
  return ifAllowed(all<T>(`/v1/${key}${filter}`, key));
}

export const EVENTS = { Accept: "application/x-ndjson" };

export async function* events(response: Response): AsyncGenerator<Record<string, unknown>> {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";

  for (let chunk; (chunk = await reader?.read()) && !chunk.done; ) {
    const lines = (rest + chunk.value).split("\n");
    rest = lines.pop() ?? "";
    for (const line of lines) {
      const event = JSON.parse(line) as Record<string, unknown>;
      if (event.type === "error") throw new Refusal(event.error as ErrorFields);
      yield event;
    }
  }
}
