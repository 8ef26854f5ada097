// Has sbx start the local daemon.
import { spawn } from "node:child_process";
import { createInterface } from "node:readline";

import type { Daemon } from "./discovery.js";
import { ConnectionFailedError } from "./errors.js";

/** By state folder. Of several calls, one asks for sudo's password. */
const starts = new Map<string, Promise<void>>();

async function start(daemon: Daemon): Promise<void> {
  const remote = { SANDBOXER_URL: undefined, SANDBOXER_TOKEN: undefined };
  const env = { ...process.env, ...remote, SANDBOXER_HOME: daemon.home, SANDBOXER_REMOTE: "local" };
  // Any command starts it with the options of the last 'sbx up', which a bare one would drop.
  const sbx = spawn("sbx", ["ls"], { env, stdio: ["ignore", "ignore", "pipe"] });
  const ended = new Promise((done) => sbx.on("close", done).on("error", done));
  let lastLines: string[] = [];

  for await (const line of createInterface(sbx.stderr)) {
    lastLines = [...lastLines.slice(-19), line];
    console.warn("%s", line);
  }
  const status = await ended;
  const isInstalled = !(status instanceof Error);
  if (isInstalled && status !== 0 && !daemon.isThere())
    throw new ConnectionFailedError(
      `sbx could not start a daemon in ${daemon.home}; try 'sbx up'. ` +
        `It said: ${lastLines.join("\n")}`,
    );
}

export function startLocal(daemon: Daemon): Promise<void> {
  const { home } = daemon;
  const starting = starts.get(home) ?? start(daemon).finally(() => starts.delete(home));
  starts.set(home, starting);
  return starting;
}
