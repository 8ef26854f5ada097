// Makes a tar of a folder piece by piece. The tar program could not follow our filters.
import { type BigIntStats, constants } from "node:fs";
import * as fs from "node:fs/promises";

import { SandboxerError } from "../errors.js";
import type { LeavesOut } from "./patterns.js";
import { BLOCK_SIZE, header, padding } from "./tar-header.js";
import { type Entry, unlessGone, walk } from "./tree.js";

const CHUNK_SIZE = 256 << 10;
/** Set-ID bits stay behind, as owners do. */
export const MODE_BITS = 0o1777;

/** Files that the folder lacks, by their paths. */
export type Extras = Map<string, Uint8Array>;

export function modeAndTime(status: BigIntStats): { mode: number; seconds: number } {
  const seconds = Math.max(Number(status.mtimeNs / 1_000_000_000n), 0);
  return { mode: Number(status.mode) & MODE_BITS, seconds };
}

async function* filePieces(entry: Entry, linked: Map<string, string>): AsyncGenerator<Uint8Array> {
  // It may have been swapped for a link or a pipe since the walk saw it.
  const flags = constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK;
  const file = await fs.open(entry.path, flags).catch(unlessGone);
  if (!file) return;
  try {
    const status = await file.stat({ bigint: true });
    const common = { name: entry.name, ...modeAndTime(status) };
    const [identity, size] = [`${status.dev}:${status.ino}`, Number(status.size)];
    const target = linked.get(identity);

    if (target) {
      yield header({ kind: "hardLink", ...common, target });
      return;
    }
    if (status.nlink > 1) linked.set(identity, entry.name);
    yield header({ kind: "file", ...common, size });
    for (let left = size; left; ) {
      const { buffer, bytesRead } = await file.read(Buffer.alloc(Math.min(left, CHUNK_SIZE)));
      if (!bytesRead)
        throw new SandboxerError(`${String(entry.path)} shrank while it was sent; try again`);
      left -= bytesRead;
      yield buffer.subarray(0, bytesRead);
    }
    yield padding(size);
  } finally {
    await file.close();
  }
}

async function* pieces(
  folder: string,
  leavesOut: LeavesOut,
  extras: Extras,
): AsyncGenerator<Uint8Array> {
  const linked = new Map<string, string>();

  for (const [name, content] of extras)
    yield* [header({ kind: "file", name, size: content.length }), content, padding(content.length)];
  const top = await fs.stat(folder, { bigint: true });
  yield header({ kind: "folder", name: "./", ...modeAndTime(top) });
  for await (const entry of walk(folder, leavesOut)) {
    const { name, status, target } = entry;
    if (status.isFile()) yield* filePieces(entry, linked);
    else
      yield header({ kind: target ? "symlink" : "folder", name, target, ...modeAndTime(status) });
  }
}

async function* packed(...what: Parameters<typeof pieces>): AsyncGenerator<Uint8Array> {
  const waiting = [];
  let size = 0;

  for await (const piece of pieces(...what)) {
    waiting.push(piece);
    if ((size += piece.length) < CHUNK_SIZE) continue;
    yield Buffer.concat(waiting.splice(0));
    size = 0;
  }
  yield Buffer.concat([...waiting, Buffer.alloc(2 * BLOCK_SIZE)]);
}

/** No file stays open if send stops reading halfway. */
export async function sendFolder<T>(
  send: (archive: AsyncIterable<Uint8Array>) => Promise<T>,
  folder: string,
  leavesOut: LeavesOut = () => false,
  extras: Extras = new Map(),
): Promise<T> {
  const archive = packed(folder, leavesOut, extras);
  try {
    return await send(archive);
  } finally {
    await archive.return(undefined);
  }
}

export async function sendFile<T>(
  send: (content: AsyncIterable<Uint8Array>) => Promise<T>,
  path: string,
): Promise<T> {
  const file = (await fs.open(path)).createReadStream({ highWaterMark: CHUNK_SIZE });
  return send(file).finally(() => file.destroy());
}
