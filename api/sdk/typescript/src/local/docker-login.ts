// The login that `docker login` has kept for a registry.
import { existsSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { homedir } from "node:os";
import { join } from "node:path";

import { ConfigurationError } from "../errors.js";
import { isRecord } from "../query.js";
import { askProgram } from "./program.js";

const HUB = "index.docker.io";

type Login = { username: string; password: string } | undefined;

/** Of a reference, or of a key in the file, which may be a URL. */
function hostOf(text: string): string {
  const host = text.replace(/^.*?:\/\/|\/.*/g, "").toLowerCase();
  return ["docker.io", "registry-1.docker.io"].includes(host) ? HUB : host;
}

function registryOf(reference: string): string {
  const host = hostOf(reference);
  return reference.includes("/") && /[.:]|^localhost$/.test(host) ? host : HUB;
}

function fieldsOf(value: unknown): Record<string, unknown> {
  return isRecord(value) ? value : {};
}

function entryFor(entries: unknown, registry: string): unknown {
  return Object.entries(fieldsOf(entries)).find(([key]) => hostOf(key) === registry)?.[1];
}

function loginOf(username: unknown, password: unknown): Login {
  if (typeof username !== "string" || typeof password !== "string") return undefined;
  return username && password ? { username, password } : undefined;
}

/** One that fails has no login for this registry, or is not installed. */
async function fromHelper(helper: unknown, registry: string, signal?: AbortSignal): Promise<Login> {
  if (typeof helper !== "string" || !/^[\w.-]+$/.test(helper)) return undefined;
  const server = registry === HUB ? `https://${HUB}/v1/` : registry;
  try {
    const answer = await askProgram(`docker-credential-${helper}`, ["get"], server, signal);
    const { Username, Secret } = fieldsOf(JSON.parse(String(answer.stdout)));
    return answer.status === 0 ? loginOf(Username, Secret) : undefined;
  } catch {
    return undefined;
  }
}

function fromEntry({ auth, username, password }: Record<string, unknown>): Login {
  const pair = typeof auth === "string" ? Buffer.from(auth, "base64").toString() : "";
  const [name, ...rest] = pair.split(":");
  return loginOf(name, rest.join(":")) ?? loginOf(username, password);
}

export async function dockerLogin(reference: string, signal?: AbortSignal): Promise<Login> {
  const path = join(process.env.DOCKER_CONFIG || join(homedir(), ".docker"), "config.json");
  if (!existsSync(path)) return undefined;
  const text = (await readFile(path, "utf8")).trim();
  let config;
  try {
    config = fieldsOf(JSON.parse(text || "{}"));
  } catch {
    // The parser's own message quotes the file, which has passwords.
    throw new ConfigurationError(`${path} is not JSON; mend it, or give a username`);
  }

  const registry = registryOf(reference);
  const helper = entryFor(config.credHelpers, registry) ?? config.credsStore;
  const login = await fromHelper(helper, registry, signal);
  return login ?? fromEntry(fieldsOf(entryFor(config.auths, registry)));
}
