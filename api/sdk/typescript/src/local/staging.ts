// Lets a download appear whole or not at all.
import { randomUUID } from "node:crypto";
import { createWriteStream } from "node:fs";
import { rename, rm } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { pipeline } from "node:stream/promises";

/** make is given a fresh name beside target. What it makes there becomes target, unless it throws. */
export async function stage(
  target: string,
  make: (staged: string) => Promise<void>,
): Promise<void> {
  const staged = join(dirname(resolve(target)), `.sandboxer-${randomUUID()}`);
  try {
    await make(staged);
    await rename(staged, target);
  } finally {
    await rm(staged, { recursive: true, force: true });
  }
}

export function save(chunks: AsyncIterable<Uint8Array>, target: string): Promise<void> {
  return stage(target, (staged) => pipeline(chunks, createWriteStream(staged, { flags: "wx" })));
}
