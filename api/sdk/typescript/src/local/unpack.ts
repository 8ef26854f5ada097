// Has the tar program unpack an archive.
import { spawn } from "node:child_process";
import { pipeline } from "node:stream/promises";

import { SandboxerError } from "../errors.js";

const FLAGS = ["--no-same-owner", "--no-same-permissions", "--ignore-zeros", "-xf", "-"];

export async function unpack(archive: AsyncIterable<Uint8Array>, folder: string): Promise<void> {
  const tar = spawn("tar", FLAGS, { cwd: folder, stdio: ["pipe", "ignore", "pipe"] });
  let complaints = "";
  const ended = new Promise((done) => tar.on("close", done).on("error", done));

  tar.stderr.on(
    "data",
    (chunk: Buffer) => (complaints = (complaints + String(chunk)).slice(0, 1000)),
  );
  try {
    await pipeline(archive, tar.stdin);
  } catch (error) {
    tar.kill();
    await ended;
    throw error;
  }
  const status = await ended;
  if (status !== 0)
    throw new SandboxerError(
      `tar failed in ${folder}: ${JSON.stringify(complaints || String(status))}`,
    );
}
