// What git ignores. It is asked, since its rules lie in many files.
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

import { SandboxerError } from "../errors.js";
import { bytesOf, nameOf } from "./names.js";
import { type Answer, askProgram } from "./program.js";

const NONE_IGNORED = 1;

async function git(folder: string, words: string[], input?: Buffer): Promise<Answer> {
  try {
    // A repository's own settings could name a program for git to run.
    return await askProgram("git", ["-c", "core.fsmonitor=false", "-C", folder, ...words], input);
  } catch (cause) {
    throw new SandboxerError("gitignore needs git; install it, or use exclude", { cause });
  }
}

/** Outside a repository, an empty one stands in. */
async function gitAnywhere(folder: string, words: string[], input?: Buffer): Promise<Answer> {
  if ((await git(folder, ["rev-parse", "--show-toplevel"])).status === 0)
    return git(folder, words, input);
  const empty = await mkdtemp(join(tmpdir(), "sandboxer-git-"));
  try {
    await git(folder, ["init", "--quiet", "--bare", empty]);
    return await git(folder, ["--git-dir", empty, "--work-tree=.", ...words], input);
  } finally {
    await rm(empty, { recursive: true, force: true });
  }
}

async function ask(folder: string, words: string[], input?: Buffer): Promise<Set<string>> {
  const { status, stdout, stderr } = await gitAnywhere(folder, words, input);
  if (status !== 0 && !(input && status === NONE_IGNORED))
    throw new SandboxerError(
      `git could not tell what it ignores in ${folder}: ${String(stderr).trim()}`,
    );
  const paths = nameOf(stdout).split("\0");
  return new Set(paths.map((path) => path.replace(/^\.\/|\/$/g, "")).filter(Boolean));
}

/** An ignored folder stands for all that is in it. */
export function ignoredIn(folder: string): Promise<Set<string>> {
  const which = ["--others", "--ignored", "--exclude-standard", "--directory"];
  return ask(folder, ["ls-files", "-z", ...which]);
}

/** They need not exist. That of a folder ends with a slash. */
export async function ignoredAmong(folder: string, paths: string[]): Promise<Set<string>> {
  if (!paths.length) return new Set();
  const question = bytesOf(paths.map((path) => `./${path}\0`).join(""));
  // With its index, git refuses a path in a submodule.
  return ask(folder, ["check-ignore", "--no-index", "-z", "--stdin"], question);
}
