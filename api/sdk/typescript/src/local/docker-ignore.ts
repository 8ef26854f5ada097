// The rules of .dockerignore, which are not those of .gitignore.
import { posix } from "node:path";

import { nameOf } from "./names.js";
import { type LeavesOut, matches, type Pattern, patternOf } from "./patterns.js";

function ruleOf(line: string): { pattern: Pattern; isException: boolean } {
  const cleaned = posix.normalize(`/${line.replace(/^!/, "").trim()}`);
  const parts = nameOf(cleaned).split("/").filter(Boolean);
  // As in "**.pyc", which reaches into folders.
  const deep = parts.flatMap((part) => (/^\*\*./s.test(part) ? ["**", part] : [part]));
  return { pattern: patternOf(deep), isException: line.startsWith("!") };
}

function mayMatchBelow(pattern: Pattern, folder: string[]): boolean {
  const start = pattern.slice(0, folder.length);
  return start.includes("**") || (pattern.length > folder.length && matches(start, folder));
}

/** The last line that matches decides. A folder is entered if an exception may lie in it. */
export function dockerIgnoring(text: string): LeavesOut {
  const lines = text.split(/[\r\n]/).filter((line) => !line.startsWith("#"));
  const lastFirst = lines.map((line) => ruleOf(line.trim())).reverse();

  return (name, isFolder) => {
    const path = name.split("/");
    const rule = lastFirst.find(
      ({ pattern, isException }) =>
        path.some((_, depth) => matches(pattern, path.slice(0, depth + 1))) ||
        (isException && isFolder && mayMatchBelow(pattern, path)),
    );
    return rule ? !rule.isException : false;
  };
}
