// Sends the files of a folder whose size, mode or time differs from their copy's.
import { setTimeout as sleep } from "node:timers/promises";

import { ApiError, ConflictError, ConnectionFailedError, TooLargeError } from "./errors.js";
import type { FileRoutes } from "./file-routes.js";
import type * as models from "./generated/models.js";
import { sendFolder } from "./local/archive.js";
import { Differences, exact, type Marks, remoteMark } from "./local/differences.js";
import { bytesOf, nameOf, shown } from "./local/names.js";
import { checkFolder, filterOf, type FilterOptions } from "./local/tree.js";

// More than a sandbox's disk has inodes by default. The guest decides how many it lists.
const ENTRIES_MAX = 2_000_000;

type Place = models.PutArchiveOptions;

export interface SyncOptions extends FilterOptions, Pick<Place, "user"> {
  /** Also remove what the local folder lacks, but never what is excluded or ignored. */
  delete?: boolean;
}

export interface Synced {
  /** Files and links. */
  sent: number;
  /** A folder that went with all its content counts once. */
  removed: number;
}

/** Nothing if the folder is not there. */
async function listing(
  routes: FileRoutes,
  options: models.ListTreeOptions,
): Promise<Marks | undefined> {
  const marks: Marks = new Map();
  try {
    for await (const event of routes.tree(options)) {
      if (event.type === "end") return marks;
      if (marks.size === ENTRIES_MAX)
        throw new TooLargeError(
          `${shown(nameOf(options.path))} has over ${ENTRIES_MAX} entries; ` +
            "leave some out with exclude",
        );
      const entry = event.entry as models.FileEntry | undefined;
      if (entry) marks.set(exact(entry.name, entry.nameBase64), remoteMark(entry));
    }
  } catch (error) {
    if (error instanceof ApiError && error.errno === "ENOENT") return undefined;
    throw error;
  }
  throw new ConnectionFailedError("the daemon's answer ended early");
}

async function removeExtras(routes: FileRoutes, place: Place, found: Differences): Promise<number> {
  const blocking = new Set(found.inTheWay);
  let removed = 0;

  for (const name of await found.toRemove()) {
    const path = bytesOf(`${nameOf(place.path)}/${name}`);
    try {
      await routes.remove({ ...place, path, recursive: found.filter.isEmpty });
      removed++;
    } catch (error) {
      const errno = error instanceof ApiError && error.errno;
      if (errno === "ENOTEMPTY") continue; // it holds something that is left out
      if (errno !== "ENOENT") throw error;
    }
    blocking.delete(name);
  }
  const [name] = blocking;
  if (name)
    throw new ConflictError(
      `${shown(name)} is a folder on one side only, and replacing it could delete what is ` +
        "excluded or ignored; remove one of them",
    );
  return removed;
}

export async function syncFolder(
  routes: FileRoutes,
  folder: string,
  path: models.Bytes,
  { exclude, gitignore, delete: deletes, ...how }: SyncOptions,
): Promise<Synced> {
  await checkFolder(folder);
  const place = { path, ...how };
  const filter = await filterOf(folder, { exclude, gitignore });
  const there = await listing(routes, { ...place, exclude });
  const found = await Differences.of(folder, filter, there);
  const [inTheWay] = found.inTheWay;
  if (inTheWay && !deletes)
    throw new ConflictError(
      `${shown(inTheWay)} is a folder on one side only; remove one of them, or pass delete: true`,
    );
  const removed = deletes ? await removeExtras(routes, place, found) : 0;

  if (!there || found.toSend.size) {
    // An archive has whole seconds, so a later change in the same second would go unseen.
    await sleep(Math.max(found.newestSeconds * 1000 + 1020 - Date.now(), 0));
    const isUnchanged = (name: string) => !found.toSend.has(name);
    await sendFolder((archive) => routes.putArchive(archive, place), folder, isUnchanged);
  }
  return { sent: found.changedFiles, removed };
}
