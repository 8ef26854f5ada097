// Patterns for the paths of a tree. They match as the guest's do, byte by byte.
import { wrongType } from "../query.js";
import { nameOf } from "./names.js";

/** Takes a path from the top of a tree. */
export type LeavesOut = (name: string, isFolder: boolean) => boolean;
/** One for each part of a path. */
export type Pattern = (RegExp | "**")[];

const TOKEN = /\\(.)|\[([!^]|(?![!^]))((?:\]|(?!\]))(?:\[:\w+:\]|\\.|[^\]])*)\]|./gs;
const MEMBER = /\[:(\w+):\]|\\?(.)(?:-\\?(.))?/gs;
const CLASSES: Record<string, string> = {
  alnum: "0-9A-Za-z",
  alpha: "A-Za-z",
  blank: " \\t",
  cntrl: "\\x00-\\x1f\\x7f",
  digit: "0-9",
  graph: "!-~",
  lower: "a-z",
  print: " -~",
  punct: "!-/:-@\\[-`{-~",
  space: " \\t-\\r",
  upper: "A-Z",
  xdigit: "0-9A-Fa-f",
};

function escaped(byte: string): string {
  return `\\x${byte.charCodeAt(0).toString(16).padStart(2, "0")}`;
}

function memberSource(_: string, kind: string | undefined, low: string, high = low): string {
  if (kind) return Object.hasOwn(CLASSES, kind) ? String(CLASSES[kind]) : "";
  return low <= high ? `${escaped(low)}-${escaped(high)}` : "";
}

function tokenSource(token: string, quoted?: string, not?: string, members?: string): string {
  if (members) return `[${not ? "^" : ""}${members.replace(MEMBER, memberSource)}]`;
  return token === "*" ? ".*" : token === "?" ? "." : escaped(quoted ?? token);
}

/** Each part is matched as by the shell, and two stars stand for any number of them. */
export function patternOf(parts: string[]): Pattern {
  return parts.map((part) =>
    part === "**" ? part : new RegExp(`^${part.replace(TOKEN, tokenSource)}$`, "s"),
  );
}

export function matches([first, ...rest]: Pattern, path: string[]): boolean {
  if (!first || !path[0]) return !first && !path[0];
  if (first === "**") return !rest.length || path.some((_, n) => matches(rest, path.slice(n)));
  return first.test(path[0]) && matches(rest, path.slice(1));
}

/** Each is a line of .gitignore with no "!". A walk must skip what is below a match. */
export function excluding(exclude: string[]): LeavesOut {
  const rules = [exclude].flat().map((line) => {
    if (typeof line !== "string") throw wrongType("exclude", "an array of strings", line);
    const parts = nameOf(line).replace(/^\.\//, "").split("/").filter(Boolean);
    const isAnchored = /\/[^/]/.test(line);
    return { pattern: patternOf(parts), isAnchored, needsFolder: line.endsWith("/") };
  });
  return (name, isFolder) =>
    rules.some(
      ({ pattern, isAnchored, needsFolder }) =>
        (isFolder || !needsFolder) && matches(pattern, name.split("/").slice(isAnchored ? 0 : -1)),
    );
}
