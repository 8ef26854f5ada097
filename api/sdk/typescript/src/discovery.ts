// Which daemon to ask and with which key, by the same rules as sbx.
import { accessSync, constants, existsSync, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

import { ConfigurationError, ConnectionFailedError } from "./errors.js";
import { findRemote } from "./remotes.js";

const SERVICE_HOME = "/var/lib/sandboxer";

function ownFolder(): string {
  const { SANDBOXER_HOME, XDG_STATE_HOME } = process.env;
  return SANDBOXER_HOME || join(XDG_STATE_HOME || join(homedir(), ".local/state"), "sandboxer");
}

function stateFolder(): string {
  const own = ownFolder();
  if (process.env.SANDBOXER_HOME || existsSync(join(own, "owner.key"))) return own;
  try {
    accessSync(join(SERVICE_HOME, "owner.key"), constants.R_OK);
    return SERVICE_HOME;
  } catch {
    return own;
  }
}

/** Node cannot ask about a file's lock, so this reads the kernel's list of them. */
function lockHolder(path: string): number | undefined {
  const { dev, ino, uid } = statSync(path, { bigint: true });
  const locks = /^\d+: POSIX +ADVISORY +WRITE +(\d+) +(\w+):(\w+):(\d+) /gm;

  for (const [, pid, major, minor, inode] of readFileSync("/proc/locks", "utf8").matchAll(locks)) {
    if (inode !== String(ino)) continue;
    const [high, low] = [BigInt(`0x${major}`), BigInt(`0x${minor}`)];
    const device = (high << 8n) | (low & 0xffn) | ((low >> 8n) << 20n);
    // On btrfs and overlayfs the list has another device than stat has.
    const holder = statSync(`/proc/${pid}`, { bigint: true, throwIfNoEntry: false })?.uid;
    if (device === dev || holder === uid || holder === 0n) return Number(pid);
  }
  return undefined;
}

export class Daemon {
  wasFound: boolean;
  readonly remoteName?: string;
  readonly #url?: string;
  readonly #token?: string;
  readonly home = stateFolder();
  #holder?: number;

  constructor(url?: string, token?: string) {
    this.#url = (url || process.env.SANDBOXER_URL)?.replace(/\/+$/, "");
    this.#token = token || process.env.SANDBOXER_TOKEN;
    const remote = this.#url && this.#token ? undefined : findRemote(ownFolder(), this.#url);
    this.remoteName = remote?.name;
    this.#url ||= remote?.url;
    this.#token ||= remote?.key;
    this.wasFound = Boolean(this.#url);
    if (this.#url && !/^https?:\/\/[^\s/?#]+[^\s?#]*$/.test(this.#url))
      throw new ConfigurationError("the daemon's URL must look like https://HOST:PORT");
    if (this.#token && !/^[\w.-]+$/.test(this.#token))
      throw new ConfigurationError("the token has characters that no key has");
  }

  /** It is asked each time, since a local daemon's port can change. */
  locate(isPublic = false): { url: string; token?: string } {
    if (!this.#url) return this.#locateHere();
    if (!this.#token && !isPublic)
      throw new ConfigurationError("a URL is given, so set SANDBOXER_TOKEN or pass a token too");
    return { url: this.#url, token: this.#token };
  }

  isThere(): boolean {
    try {
      return Boolean(this.locate(true));
    } catch (error) {
      if (error instanceof ConnectionFailedError) return false;
      throw error;
    }
  }

  #locateHere(): { url: string; token: string } {
    const line = (name: string) => readFileSync(join(this.home, name), "utf8").trim();
    try {
      // Without the lock, the port may be anybody's by now, and must not be sent the key.
      if (!this.#holder || !existsSync(`/proc/${this.#holder}`))
        this.#holder = lockHolder(join(this.home, "daemon.lock"));
      if (this.#holder) {
        const found = { url: line("endpoint"), token: this.#token || line("owner.key") };
        this.wasFound = true;
        return found;
      }
    } catch (cause) {
      if ((cause as NodeJS.ErrnoException).code !== "ENOENT")
        throw new ConfigurationError(`cannot use the state folder: ${String(cause)}`, { cause });
    }
    throw new ConnectionFailedError(
      `no daemon is running in ${this.home}; start one with 'sbx up', ` +
        "or set SANDBOXER_URL and SANDBOXER_TOKEN",
    );
  }
}
