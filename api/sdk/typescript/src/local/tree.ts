// Walks a folder, without what is to be left out.
import type { BigIntStats } from "node:fs";
import * as fs from "node:fs/promises";

import { ignoredIn } from "./git-ignore.js";
import { bytesOf, nameOf } from "./names.js";
import { excluding, type LeavesOut } from "./patterns.js";

export interface FilterOptions {
  /** Lines of .gitignore with no "!", such as "*.o" or "/build/". */
  exclude?: string[];
  /** Also leave out what git ignores. */
  gitignore?: boolean;
}

export interface TreeFilter {
  leavesOut: LeavesOut;
  /** Only if git is asked. */
  ignored?: Set<string>;
  isEmpty: boolean;
}

export interface Entry {
  /** From the top of the tree. */
  name: string;
  path: Buffer;
  status: BigIntStats;
  /** Of a symbolic link. */
  target: string;
}

export async function filterOf(folder: string, options: FilterOptions): Promise<TreeFilter> {
  const { exclude = [], gitignore } = options;
  const excludes = excluding(exclude);
  const ignored = gitignore ? await ignoredIn(folder) : undefined;
  return {
    leavesOut: (name, isFolder) => ignored?.has(name) || excludes(name, isFolder),
    ignored,
    isEmpty: !exclude.length && !gitignore,
  };
}

/** Throws the system's own error, which names it. */
export async function checkFolder(folder: string): Promise<void> {
  await (await fs.opendir(folder)).close();
}

/** What was removed since it was listed is simply not there. */
export function unlessGone(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}

/** Files, folders and links, each folder before its content. Links are not followed. */
export async function* walk(
  folder: string,
  leavesOut: LeavesOut,
  parent = "",
): AsyncGenerator<Entry> {
  const pathOf = (name: string) => bytesOf(`${nameOf(folder)}/${name}`);
  const listing = fs.readdir(pathOf(parent), "latin1");
  const leaves = await (parent ? listing.catch(unlessGone) : listing);

  for (const leaf of leaves?.sort() ?? []) {
    const [name, path] = [parent + leaf, pathOf(parent + leaf)];
    const status = await fs.lstat(path, { bigint: true }).catch(unlessGone);
    if (!status || leavesOut(name, status.isDirectory())) continue;
    const target = status.isSymbolicLink() && (await fs.readlink(path, "latin1").catch(unlessGone));
    if (target || status.isFile() || status.isDirectory())
      yield { name, path, status, target: target || "" };
    if (status.isDirectory()) yield* walk(folder, leavesOut, `${name}/`);
  }
}
