// Options as a URL's query. There every value is text, so the daemon cannot refuse one of the
// wrong type as it does in JSON.
import { inspect } from "node:util";

const FITS = {
  string: (value: unknown) => typeof value === "string",
  integer: Number.isInteger,
  boolean: (value: unknown) => typeof value === "boolean",
  "string or Uint8Array": (value: unknown) => FITS.string(value) || value instanceof Uint8Array,
  "string or Date": (value: unknown) => FITS.string(value) || value instanceof Date,
};

export type QueryKinds = Record<string, keyof typeof FITS | "labels" | "strings">;

/** Unlike a Map, a Set or a promise, it has its content in its properties. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return Object.prototype.toString.call(value) === "[object Object]";
}

export function wrongType(name: string, wanted: string, value: unknown): TypeError {
  const found = typeof value === "object" && value ? inspect(value, { depth: -1 }) : inspect(value);
  return new TypeError(`${name} must be ${wanted}, not ${found}`);
}

export function percentEncoded(value: unknown): string {
  if (value instanceof Uint8Array) return Buffer.from(value).toString("hex").replace(/../g, "%$&");
  return encodeURIComponent(value instanceof Date ? value.toISOString() : String(value));
}

function labelFilters(given: unknown): unknown[] {
  const pair = ([name, value]: [string, unknown]) =>
    !name.includes("=") && typeof value === "string" && `${name}=${value}`;
  const filters = isRecord(given) ? Object.entries(given).map(pair) : [given].flat();

  if (filters.every((one) => one && typeof one === "string")) return filters;
  const wanted = 'an object of strings, "NAME", "NAME=VALUE" or an array of such strings';
  throw new TypeError(`label must be ${wanted}, not ${inspect(given, { depth: 0 })}`);
}

/** An option that kinds lacks is left for the daemon to refuse. */
export function queryOf(options: unknown, kinds: QueryKinds): string {
  if (!isRecord(options)) throw wrongType("options", "an object", options);

  const pairs = Object.entries(options).flatMap(([name, value]) => {
    const kind = kinds[name];
    if (value == null) return [];
    if (kind === "labels") return labelFilters(value).map((filter) => [name, filter]);
    const [each, values] =
      kind === "strings" ? (["string", [value].flat()] as const) : [kind, [value]];
    for (const one of values)
      if (each && !FITS[each](one)) throw wrongType(name, `of the type ${each}`, one);
    return values.map((one) => [name, one]);
  });
  return pairs.map((pair) => pair.map(percentEncoded).join("=")).join("&");
}
