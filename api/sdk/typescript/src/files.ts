import * as fs from "node:fs/promises";

import type { Content } from "./call.js";
import { NotFoundError, SandboxerError, TooLargeError } from "./errors.js";
import { type FileRoutes, sandboxRoutes } from "./file-routes.js";
import { type Synced, syncFolder, type SyncOptions } from "./folder-sync.js";
import type * as models from "./generated/models.js";
import type { Operations } from "./generated/operations.js";
import { sendFile, sendFolder } from "./local/archive.js";
import { type LocalPath, withHome } from "./local/names.js";
import { save, stage } from "./local/staging.js";
import { filterOf, type FilterOptions } from "./local/tree.js";
import { unpack } from "./local/unpack.js";
import { Watch } from "./watch.js";

type Path = models.Bytes;
type Without<Options> = Omit<Options, "path" | "from" | "to">;
type AsUser = Pick<models.PutArchiveOptions, "user">;

const READ_MAX_MIB = 64;

/** The files of a volume or a sandbox. A volume takes no user. */
export class FileTree {
  constructor(private readonly routes: FileRoutes) {}

  stream(path: Path, options?: Without<models.ReadFileOptions>): AsyncGenerator<Uint8Array> {
    return this.routes.read({ path, ...options });
  }

  /** Without a length it refuses more than 64 MiB: a guest decides how large its files are. */
  async read(path: Path, options?: Without<models.ReadFileOptions>): Promise<Uint8Array> {
    const chunks = [];
    let room = options?.length ?? READ_MAX_MIB << 20;

    for await (const chunk of this.stream(path, options)) {
      chunks.push(chunk);
      if ((room -= chunk.length) < 0)
        throw new TooLargeError(
          `${JSON.stringify(String(path))} has more than ${READ_MAX_MIB} MiB; ` +
            "give a length, or use stream or download",
        );
    }
    return Buffer.concat(chunks);
  }

  async readText(path: Path, options?: Without<models.ReadFileOptions>): Promise<string> {
    return Buffer.from(await this.read(path, options)).toString();
  }

  /** Atomically, and making the directories that are missing. */
  write(path: Path, content: Content, options?: Without<models.WriteFileOptions>): Promise<void> {
    return this.routes.write(content, { path, ...options });
  }

  list(path: Path, options?: AsUser): AsyncGenerator<models.FileEntry> {
    return this.routes.list({ path, ...options });
  }

  stat(path: Path, options?: Without<models.StatFileOptions>): Promise<models.FileEntry> {
    return this.routes.stat({ path, ...options });
  }

  async exists(path: Path, options?: AsUser): Promise<boolean> {
    try {
      return Boolean(await this.stat(path, { follow: true, ...options }));
    } catch (error) {
      // With no errno it is the sandbox or the volume that is missing.
      if (error instanceof NotFoundError && error.errno) return false;
      throw error;
    }
  }

  mkdir(path: Path, options?: Without<models.MakeDirectoryOptions>): Promise<void> {
    return this.routes.mkdir({ path, ...options });
  }

  move(from: Path, to: Path, options?: Without<models.MoveFileOptions>): Promise<void> {
    return this.routes.move({ from, to, ...options });
  }

  remove(path: Path, options?: Without<models.RemoveFileOptions>): Promise<void> {
    return this.routes.remove({ path, ...options });
  }

  /** Copies a file to path, or a directory's content into it. */
  async upload(local: LocalPath, path: Path, options: AsUser & FilterOptions = {}): Promise<void> {
    const { exclude, gitignore, ...how } = options;
    local = withHome(local);
    const found = await fs.stat(local);
    if (found.isDirectory()) {
      const { leavesOut } = await filterOf(local, { exclude, gitignore });
      return sendFolder((tar) => this.routes.putArchive(tar, { path, ...how }), local, leavesOut);
    }
    const mode = (found.mode & 0o777).toString(8).padStart(3, "0");
    await sendFile((content) => this.write(path, content, { mode, ...how }), local);
  }

  /**
   * Copies a file or a directory to local, whole or not at all.
   * A directory replaces only an empty one. Its symbolic links can point anywhere.
   */
  async download(
    path: Path,
    local: LocalPath,
    options: AsUser & Pick<FilterOptions, "exclude"> = {},
  ): Promise<void> {
    const { exclude, ...how } = options;
    local = withHome(local);
    if ((await this.stat(path, { follow: true, ...how })).type !== "directory")
      return save(this.stream(path, how), local);
    if ((await fs.readdir(local).catch(() => [])).length)
      throw new SandboxerError(`${local} is not empty; name a new directory`);
    // In a fresh directory there is no link that the archive could be led through.
    await stage(local, async (staged) => {
      await fs.mkdir(staged);
      await unpack(this.routes.getArchive({ path, exclude, ...how }), staged);
    });
  }

  /** Sends what differs in size, mode or time from its copy in the directory path. */
  async sync(local: LocalPath, path: Path, options: SyncOptions = {}): Promise<Synced> {
    return syncFolder(this.routes, withHome(local), path, options);
  }
}

/** A sandbox's files. A relative path starts where commands do. */
export class Files extends FileTree {
  constructor(
    private readonly client: Operations,
    private readonly id: string,
  ) {
    super(sandboxRoutes(client, id));
  }

  /** It reports every change in the directory that is made after this resolves. */
  watch(path: Path, options?: Without<models.WatchFilesOptions>): Promise<Watch> {
    return Watch.begin((signal) =>
      this.client.watchFiles(this.id, { path, ...options }, { signal }),
    );
  }
}
