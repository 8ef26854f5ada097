// The daemons and keys that `sbx login` has kept.
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";

import { ConfigurationError } from "./errors.js";
import { isRecord } from "./query.js";

const FORMAT_VERSION = 1;
const LOCAL = "local";
const REMEDY = "correct it, or delete it and use 'sbx login' again";

export interface Remote {
  name: string;
  url: string;
  key: string;
}

function isLogin(fields: unknown): boolean {
  return (
    isRecord(fields) && [fields.url, fields.key].every((one) => one && typeof one === "string")
  );
}

function readRemotes(path: string): { remotes: Remote[]; current?: string } {
  let file: unknown;

  if (!existsSync(path)) return { remotes: [] };
  if (process.platform !== "win32" && statSync(path).mode & 0o077)
    throw new ConfigurationError(`${path} holds keys, and is open to other users; chmod 600 it`);
  try {
    file = JSON.parse(new TextDecoder().decode(readFileSync(path)));
  } catch {
    // The parser's own message may quote a key.
    throw new ConfigurationError(`cannot read ${path} as JSON; ${REMEDY}`);
  }
  const { version, current, remotes } = isRecord(file) ? file : ({} as Record<string, unknown>);
  if (version !== FORMAT_VERSION || !isRecord(remotes) || !Object.values(remotes).every(isLogin))
    throw new ConfigurationError(`${path} is not in format ${FORMAT_VERSION}; ${REMEDY}`);
  const named = Object.entries(remotes).map(([name, one]) => ({ ...(one as Remote), name }));
  return { remotes: named, current: current as string | undefined };
}

/** The login for url, or without one the chosen login. */
export function findRemote(folder: string, url?: string): Remote | undefined {
  const { remotes, current } = readRemotes(join(folder, "remotes.json"));
  const name = process.env.SANDBOXER_REMOTE || current || LOCAL;
  const fitting = remotes.filter((one) => !url || one.url === url);
  const chosen = fitting.find((one) => one.name === name);

  if (url) return chosen ?? (fitting.length === 1 ? fitting[0] : undefined);
  if (!chosen && name !== LOCAL)
    throw new ConfigurationError(`there is no remote "${name}"; 'sbx remote ls' lists them`);
  return chosen;
}
