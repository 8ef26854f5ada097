// What is kept of a stream that may be too long: its start, and its end, where errors are.
import { StringDecoder } from "node:string_decoder";

/** Where bytes lack their middle, and how much. */
export interface Cut {
  at: number;
  leftOut: number;
}

/** A line stands where bytes are missing. Characters that the cut has split go with those. */
export function textOf(bytes: Uint8Array, cut?: Cut): string {
  const data = Buffer.from(bytes);
  if (!cut) return data.toString();

  const continues = (index: number) => (data[index] ?? 0) >> 6 === 0b10;
  const decoder = new StringDecoder();
  const head = decoder.write(data.subarray(0, cut.at));
  let [end, start] = [cut.at, cut.at];

  if (decoder.end()) while (continues(--end));
  while (start < cut.at + 3 && continues(start)) start++;
  const line = `[... ${cut.leftOut + start - end} bytes left out ...]`;
  return `${head}\n${line}\n${data.toString("utf8", start)}`;
}

export class Ends {
  #pieces: Uint8Array[] = [];
  #size = 0;
  #cut?: Cut;

  constructor(private readonly most: number) {}

  /** lost bytes are missing before data. There is one cut, so it grows to take those in. */
  add(data: Uint8Array, lost: number): void {
    if (lost) this.#shrink(0).leftOut += lost;
    this.#pieces.push(data);
    this.#size += data.length;
    // Not for each piece, since it copies.
    if (this.#size > 2 * this.most) this.#shrink(this.most);
  }

  finish(): { bytes: Uint8Array; cut?: Cut } {
    if (this.#size > this.most) this.#shrink(this.most);
    return { bytes: Buffer.concat(this.#pieces), cut: this.#cut };
  }

  /** To size, but the start stays whole. */
  #shrink(size: number): Cut {
    const at = Math.min(this.#size, Math.floor(this.most / 2));
    const cut = (this.#cut ??= { at, leftOut: 0 });
    const excess = this.#size - Math.max(size, cut.at);
    const all = Buffer.concat(this.#pieces);

    this.#pieces = [all.subarray(0, cut.at), all.subarray(cut.at + excess)];
    this.#size -= excess;
    cut.leftOut += excess;
    return cut;
  }
}
