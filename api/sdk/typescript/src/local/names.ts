// The names in a tree. They can be any bytes, so each is held as a string of one byte a character.
import { homedir } from "node:os";
import { fileURLToPath } from "node:url";

/** A path on this machine, or a file: URL such as new URL("app", import.meta.url). */
export type LocalPath = string | URL;

export function nameOf(text: string | Uint8Array): string {
  return Buffer.from(text).toString("latin1");
}

export function bytesOf(name: string): Buffer {
  return Buffer.from(name, "latin1");
}

/** For a message, and as a literal, since it can be a guest's. */
export function shown(name: string): string {
  return JSON.stringify(bytesOf(name).toString());
}

export function parentOf(name: string): string {
  return name.slice(0, Math.max(name.lastIndexOf("/"), 0));
}

export function itAndAbove(name: string): string[] {
  return name ? [...itAndAbove(parentOf(name)), name] : [];
}

export function withHome(local: LocalPath): string {
  if (local instanceof URL) return fileURLToPath(local);
  return local.replace(/^~(?=\/|$)/, homedir);
}
