// Has sbx build the images that are made from its recipes.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

import type { ProgressOptions } from "./call.js";
import { callBack } from "./callback.js";
import type { Daemon } from "./discovery.js";
import { ImageMissingError } from "./errors.js";

export const BUILDER = "sandboxer/builder";
export const STOCK = ["debian", "docker", "desktop", "code", "interpreter", BUILDER];

export async function buildStock(
  daemon: Daemon,
  name: string,
  { onProgress = () => undefined, signal }: ProgressOptions,
): Promise<void> {
  const words = ["image", "build", name === BUILDER ? "builder" : name];
  const command = `'sbx ${words.join(" ")}'`;
  await callBack(onProgress, `the image ${name} is not here; building it`, signal);

  // So sbx uses this daemon and account, and never starts a daemon.
  const { url, token } = daemon.locate();
  // Only by a login's name does sbx take its issuers too.
  const where = {
    SANDBOXER_URL: daemon.remoteName ? "" : url,
    SANDBOXER_REMOTE: daemon.remoteName,
  };
  const env = { ...process.env, ...where, SANDBOXER_TOKEN: token };
  const sbx = spawn("sbx", words, { env, signal, stdio: ["ignore", "ignore", "pipe"] });
  const ended = new Promise((done) => sbx.on("close", done).on("error", done));
  let lastLines: string[] = [];
  try {
    for await (const line of createInterface(sbx.stderr)) {
      lastLines = [...lastLines.slice(-4), line];
      await callBack(onProgress, line, signal);
    }
  } catch (error) {
    sbx.kill();
    throw error;
  }

  const status = await ended;
  signal?.throwIfAborted();
  if (status === 0) return;
  const cause =
    status instanceof Error
      ? `sbx is not on PATH; run ${command} with this daemon and account`
      : `${command} failed: ${lastLines.join("\n")}`;
  throw new ImageMissingError(`the image ${name} is not here, and ${cause}`);
}
