import { type Child, h } from "./dom";

export function bytes(count: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), units.length - 1);
  return `${Number((count / 1024 ** power).toFixed(power ? 1 : 0))} ${units[power]}`;
}

export function mebibytes(count: number): string {
  return bytes(count * 2 ** 20);
}

export function sum(numbers: number[]): number {
  return numbers.reduce((a, b) => a + b, 0);
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
}

export function sandboxes(count: number, kind = ""): string {
  return counted(count, `${kind} sandbox`.trim(), `${kind} sandboxes`.trim());
}

export const MINUTE_MS = 60_000;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** In the largest unit that it is a whole number of. */
export function duration(ms: number): string {
  const units = Object.entries({ day: DAY_MS, hour: HOUR_MS, minute: MINUTE_MS });
  const [unit, size] = units.find(([, size]) => ms % size === 0) ?? ["second", 1000];
  return counted(ms / size, unit);
}

export function hasExpired({ expiresAt }: { expiresAt: string | null }): boolean {
  return expiresAt !== null && Date.parse(expiresAt) <= Date.now();
}

const NAMED_MAX = 10;

export function listed(names: string[]): string {
  const more = names.length > NAMED_MAX ? [`${names.length - NAMED_MAX} more`] : [];
  return new Intl.ListFormat("en-GB").format([...names.slice(0, NAMED_MAX), ...more]);
}

/** For a list of what is lost. It is false for none, and has no number if that is not known. */
export function some(count: number | undefined, one: string, many = `${one}s`): string | false {
  return count === undefined ? `any ${many}` : count > 0 && counted(count, one, many);
}

const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const EXACT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export function time(text: string | null, { absent = "Never", exact = false } = {}): Child {
  const date = new Date(text ?? NaN);
  if (isNaN(date.getTime())) return text ?? h("span", { class: "muted" }, absent);
  return h("time", { datetime: text, title: text }, (exact ? EXACT : MOMENT).format(date));
}

/** For a name that a guest chose: characters that reorder or hide text are spelled out. */
export function visible(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (c) => `\\u{${c.charCodeAt(0).toString(16)}}`);
}

export function bytesFromBase64(text: string): Uint8Array {
  return Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
}

export async function base64Of(blob: Blob): Promise<string> {
  const content = new Uint8Array(await blob.arrayBuffer());
  return btoa(Array.from(content, (byte) => String.fromCharCode(byte)).join(""));
}
