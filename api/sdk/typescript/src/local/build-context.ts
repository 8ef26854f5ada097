// What a build is sent: its context, with the Dockerfile and the secrets in a folder apart.
import { isUtf8 } from "node:buffer";
import { createReadStream, existsSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";

import { InvalidRequestError, TooLargeError } from "../errors.js";
import { isRecord } from "../query.js";
import type { Extras } from "./archive.js";
import { dockerIgnoring } from "./docker-ignore.js";
import { type LocalPath, withHome } from "./names.js";
import type { LeavesOut } from "./patterns.js";
import { checkFolder } from "./tree.js";

const EXTRAS = ".sandboxer-build";
const TEXT_MAX_MIB = 4;
const SECRET_MAX_MIB = 1;

async function textIn(path: string): Promise<string> {
  const bytes = await buffer(createReadStream(path, { end: TEXT_MAX_MIB << 20 }));
  if (bytes.length > TEXT_MAX_MIB << 20)
    throw new TooLargeError(`${path} has more than ${TEXT_MAX_MIB} MiB; is it the right file?`);
  if (bytes.includes(0) || !isUtf8(bytes))
    throw new InvalidRequestError(`${path} is not text in UTF-8; save it as that`);
  // The decoder drops a byte order mark. With a CR in them, a heredoc's lines would be other commands.
  return new TextDecoder().decode(bytes).replaceAll("\r\n", "\n");
}

function checkedSecret(id: string, value: unknown): Uint8Array {
  if (!/^[\w-][\w.-]{0,254}$/.test(id))
    throw new InvalidRequestError(
      `"${id}" is no id for a secret; use letters, digits, '-', '_' and '.', with no '.' first`,
    );
  const content = typeof value === "string" ? Buffer.from(value) : value;
  if (!(content instanceof Uint8Array))
    throw new TypeError(`the secret ${id} must be a string or a Uint8Array, not ${typeof value}`);
  if (content.length > SECRET_MAX_MIB << 20)
    throw new TooLargeError(`the secret ${id} has more than ${SECRET_MAX_MIB} MiB; split it`);
  return content;
}

export async function buildContext(
  folder: string,
  dockerfile: LocalPath | undefined,
  secrets: unknown,
): Promise<{ leavesOut: LeavesOut; extras: Extras }> {
  if (!isRecord(secrets)) throw new TypeError("secrets must be an object of values by their ids");
  await checkFolder(folder);
  const usual = ["Dockerfile", "Containerfile"].map((name) => join(folder, name));
  const steps = dockerfile ? withHome(dockerfile) : usual.find(existsSync);
  if (!steps)
    throw new InvalidRequestError(
      `${folder} has no Dockerfile; add one, or name one as dockerfile`,
    );

  const extras: Extras = new Map([[`${EXTRAS}/Dockerfile`, Buffer.from(await textIn(steps))]]);
  const rulesPath = [`${steps}.dockerignore`, join(folder, ".dockerignore")].find(existsSync);
  const rules = rulesPath ? await textIn(rulesPath) : "";
  if (rulesPath) extras.set(`${EXTRAS}/dockerignore`, Buffer.from(rules));
  for (const [id, value] of Object.entries(secrets))
    extras.set(`${EXTRAS}/secrets/${id}`, checkedSecret(id, value));
  return { leavesOut: dockerIgnoring(`${rules}\n${EXTRAS}`), extras };
}
