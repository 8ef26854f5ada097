import { existsSync } from "node:fs";
import { lstat, stat } from "node:fs/promises";
import { join } from "node:path";

import type { CallOptions, Content, LogOptions, ProgressOptions } from "./call.js";
import { callBack, checkCallback } from "./callback.js";
import * as errors from "./errors.js";
import type * as models from "./generated/models.js";
import type { Operations } from "./generated/operations.js";
import { sendFile, sendFolder } from "./local/archive.js";
import { buildContext } from "./local/build-context.js";
import { dockerLogin } from "./local/docker-login.js";
import { type LocalPath, withHome } from "./local/names.js";
import { save } from "./local/staging.js";
import { unlessGone } from "./local/tree.js";
import { isRecord } from "./query.js";
import { renaming } from "./spelling.js";
import { BUILDER, buildStock, STOCK } from "./stock-images.js";

export interface BuildOptions
  extends Omit<models.BuildImageOptions, "buildArg" | "dockerfile">,
    LogOptions {
  /** A local path, which need not be in the context. */
  dockerfile?: LocalPath;
  buildArgs?: Record<string, string>;
  /** Their values, by their ids. */
  secrets?: Record<string, string | Uint8Array>;
}

/** With no username, the login that Docker has for the registry is used. */
export type PullOptions = Omit<models.PullImageOptions, "reference"> & ProgressOptions;

export interface ImportOptions extends Omit<models.ImportImageOptions, "env">, ProgressOptions {
  env?: Record<string, string>;
}

function assignments(name: string, values: unknown = {}): string[] {
  const pairs = isRecord(values) && Object.entries(values);
  if (!pairs || pairs.some(([key, value]) => key.includes("=") || typeof value !== "string"))
    throw new TypeError(`${name} must be an object of strings, with no "=" in a name`);
  return pairs.map((pair) => pair.join("="));
}

/** The account's images. Making one replaces any of the same name. */
export class Images {
  constructor(private readonly client: Operations) {}

  /** From a Dockerfile and the folder context. An abort or an exception cancels the build. */
  async build(
    name: string,
    context: LocalPath,
    options: BuildOptions = {},
  ): Promise<models.ImageInfo> {
    const { dockerfile, buildArgs, secrets = {}, onLog, onProgress, signal, ...rest } = options;
    const query = { ...rest, buildArg: assignments("buildArgs", buildArgs) };
    const folder = withHome(context);
    [onLog, onProgress].forEach(checkCallback);
    const { leavesOut, extras } = await buildContext(folder, dockerfile, secrets);

    await this.client.getImage(BUILDER, { signal }).catch(async (error: unknown) => {
      if (error instanceof errors.NotFoundError)
        await buildStock(this.client.transport.daemon, BUILDER, { onProgress, signal });
      // A key may build without being allowed to look.
      else if (!(error instanceof errors.ForbiddenError)) throw error;
    });
    const how = { onLog, onProgress, signal };
    const send = (archive: Content) =>
      renaming({ buildArg: "buildArgs" }, this.client.buildImage(name, archive, query, how));
    return sendFolder(send, folder, leavesOut, extras);
  }

  async pull(reference: string, options: PullOptions = {}): Promise<models.ImageInfo> {
    const { onProgress, signal, ...settings } = options;
    const login = settings.username ? {} : await dockerLogin(reference, signal);
    return this.client.pullImage({ reference, ...settings, ...login }, { onProgress, signal });
  }

  /** source is an archive's path or its bytes, or the folder of an OCI layout. */
  async import(
    name: string,
    source: LocalPath | Content,
    options: ImportOptions = {},
  ): Promise<models.ImageInfo> {
    const { env, onProgress, signal, ...settings } = options;
    const query = { ...settings, env: assignments("env", env) };
    const send = (content: Content) =>
      this.client.importImage(name, content, query, { onProgress, signal });

    if (typeof source !== "string" && !(source instanceof URL)) return send(source);
    const path = withHome(source);
    if (!(await stat(path)).isDirectory()) return sendFile(send, path);
    // Our archives have no owners or devices, which a root filesystem needs.
    if (!existsSync(join(path, "index.json")))
      throw new errors.InvalidRequestError(
        `the folder ${path} is no OCI layout; import a root filesystem as a tar`,
      );
    return sendFolder(send, path);
  }

  /** Writes an OCI archive, whole or not at all. */
  async export(name: string, path: LocalPath, options?: CallOptions): Promise<void> {
    const target = withHome(path);
    if ((await lstat(target).catch(unlessGone))?.isFile() === false)
      throw new errors.InvalidRequestError(`${target} is no regular file; name one`);
    await save(this.client.exportImage(name, options), target);
  }

  get(name: string): Promise<models.ImageInfo> {
    return this.client.getImage(name);
  }

  /** The built-in image base is not among them. */
  list(): AsyncGenerator<models.ImageInfo> {
    return this.client.listImages();
  }

  delete(name: string): Promise<void> {
    return this.client.deleteImage(name);
  }

  /** @internal If use fails for lack of the image name, gets that and tries once more. */
  async providing<T>(
    name: string | undefined,
    use: () => Promise<T>,
    how: ProgressOptions,
  ): Promise<T> {
    try {
      return await use();
    } catch (error) {
      const isRefused = error instanceof errors.InvalidRequestError;
      if (!name || !isRefused || !error.message.includes('image" names none')) throw error;
    }
    if (STOCK.includes(name)) await buildStock(this.client.transport.daemon, name, how);
    else await this.#pullMissing(name, how);
    return use();
  }

  async #pullMissing(name: string, { onProgress, signal }: ProgressOptions): Promise<void> {
    if (onProgress) await callBack(onProgress, `the image ${name} is not here; pulling it`, signal);
    try {
      await this.pull(name, { name, onProgress, signal });
    } catch (cause) {
      if (!(cause instanceof errors.SandboxerError)) throw cause;
      throw new errors.ImageMissingError(
        `the image ${name} is not here, and pulling it failed: ${cause.message}; ` +
          "images.list() gives those that are here",
        { cause },
      );
    }
  }
}
