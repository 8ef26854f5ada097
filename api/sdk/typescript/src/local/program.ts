// Asks a program of this machine something.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { buffer } from "node:stream/consumers";

export interface Answer {
  status: number | null;
  stdout: Buffer;
  stderr: Buffer;
}

/** It rejects only if the program cannot be started, or after an abort. */
export async function askProgram(
  program: string,
  words: string[],
  input: string | Uint8Array = "",
  signal?: AbortSignal,
): Promise<Answer> {
  const child = spawn(program, words, { signal });
  // One that leaves without reading says why by its status.
  child.stdin.on("error", () => undefined).end(input);
  const outputs = [buffer(child.stdout), buffer(child.stderr), once(child, "close")] as const;
  const [stdout, stderr] = await Promise.all(outputs);
  return { status: child.exitCode, stdout, stderr };
}
