import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { createReadStream, createWriteStream } from "node:fs";
import * as fs from "node:fs/promises";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { PassThrough, type Readable, type Writable } from "node:stream";
import { pipeline } from "node:stream/promises";

import type { Content } from "./call.js";
import type { Client } from "./client.js";
import { NotFoundError, SandboxerError, TooLargeError } from "./errors.js";
import type * as models from "./generated/models.js";

type Path = models.Bytes;
type Without<Options> = Omit<Options, "path" | "from" | "to">;
type AsUser = Pick<models.PutArchiveOptions, "user">;

const READ_MAX_MIB = 64;

function withHome(local: string): string {
  return local.replace(/^~(?=\/|$)/, homedir);
}

async function withLocalTar(
  folder: string,
  flags: string[],
  use: (tar: { stdin: Writable; stdout: Readable }) => Promise<void>,
): Promise<void> {
  const tar = spawn("tar", flags, { cwd: folder });
  let complaints = "";
  const ended = new Promise((done) => tar.on("close", done).on("error", done));

  tar.stderr.on(
    "data",
    (chunk: Buffer) => (complaints = (complaints + String(chunk)).slice(0, 1000)),
  );
  try {
    // When a child exits, Node drops what nobody has begun to read.
    await use({ stdin: tar.stdin, stdout: tar.stdout.pipe(new PassThrough()) });
  } catch (error) {
    tar.kill();
    tar.stdout.destroy();
    await ended;
    throw error;
  }
  const status = await ended;
  if (status !== 0)
    throw new SandboxerError(
      `tar failed in ${folder}: ${JSON.stringify(complaints || String(status))}`,
    );
}

/** A sandbox's files. A relative path starts where commands do. */
export class Files {
  constructor(
    private readonly client: Client,
    private readonly id: string,
  ) {}

  stream(path: Path, options?: Without<models.ReadFileOptions>): AsyncGenerator<Uint8Array> {
    return this.client.readFile(this.id, { path, ...options });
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
    return this.client.writeFile(this.id, content, { path, ...options });
  }

  list(path: Path, options?: AsUser): AsyncGenerator<models.FileEntry> {
    return this.client.listFiles(this.id, { path, ...options });
  }

  stat(path: Path, options?: Without<models.StatFileOptions>): Promise<models.FileEntry> {
    return this.client.statFile(this.id, { path, ...options });
  }

  async exists(path: Path, options?: AsUser): Promise<boolean> {
    try {
      return Boolean(await this.stat(path, { follow: true, ...options }));
    } catch (error) {
      // With no errno it is the sandbox that is missing.
      if (error instanceof NotFoundError && error.errno) return false;
      throw error;
    }
  }

  mkdir(path: Path, options?: Without<models.MakeDirectoryOptions>): Promise<void> {
    return this.client.makeDirectory(this.id, { path, ...options });
  }

  move(from: Path, to: Path, options?: Without<models.MoveFileOptions>): Promise<void> {
    return this.client.moveFile(this.id, { from, to, ...options });
  }

  remove(path: Path, options?: Without<models.RemoveFileOptions>): Promise<void> {
    return this.client.removeFile(this.id, { path, ...options });
  }

  /** Copies a file to path, or a directory's content into it. */
  async upload(local: string, path: Path, options?: AsUser): Promise<void> {
    local = withHome(local);
    const found = await fs.stat(local);
    if (found.isDirectory())
      return withLocalTar(local, ["-cf", "-", "."], ({ stdout }) =>
        this.client.putArchive(this.id, stdout, { path, ...options }),
      );

    const mode = (found.mode & 0o777).toString(8).padStart(3, "0");
    const file = createReadStream(local, { fd: await fs.open(local), highWaterMark: 256 << 10 });
    await this.write(path, file, { mode, ...options }).finally(() => file.destroy());
  }

  /**
   * Copies a file or a directory to local, whole or not at all.
   * A directory replaces only an empty one. Its symbolic links can point anywhere.
   */
  async download(path: Path, local: string, options?: AsUser): Promise<void> {
    local = withHome(local);
    // In a fresh directory there is no link that the archive could be led through.
    const staged = join(dirname(resolve(local)), `.sandboxer-${randomUUID()}`);
    try {
      if ((await this.stat(path, { follow: true, ...options })).type === "directory") {
        if ((await fs.readdir(local).catch(() => [])).length)
          throw new SandboxerError(`${local} is not empty; name a new directory`);
        await fs.mkdir(staged);
        const flags = ["--no-same-owner", "--no-same-permissions", "--ignore-zeros", "-xf", "-"];
        await withLocalTar(staged, flags, ({ stdin }) =>
          pipeline(this.client.getArchive(this.id, { path, ...options }), stdin),
        );
      } else {
        await pipeline(this.stream(path, options), createWriteStream(staged, { flags: "wx" }));
      }
      await fs.rename(staged, local);
    } finally {
      await fs.rm(staged, { recursive: true, force: true });
    }
  }
}
