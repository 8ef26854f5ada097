import { InvalidRequestError } from "./errors.js";
import { volumeRoutes } from "./file-routes.js";
import { FileTree } from "./files.js";
import type * as models from "./generated/models.js";
import type { Operations } from "./generated/operations.js";
import { isRecord } from "./query.js";

type Size = Pick<models.CreateVolumeOptions, "sizeMib">;
type Mount = NonNullable<models.NewSandboxOptions["volumes"]>[number];

/** Volumes or their names by path, or a list of "NAME:PATH", "NAME:PATH:ro" and the API's form. */
export type Mounts = Record<string, string | Volume> | (string | Mount)[];

/** A disk that outlives sandboxes. It has one writer, or any number of readers. */
export class Volume {
  readonly id: string;
  readonly name: string;
  readonly files: FileTree;

  constructor(
    /** As of the last call that gave it; see refresh. */
    public info: models.Volume,
    private readonly client: Operations,
  ) {
    ({ id: this.id, name: this.name } = info);
    this.files = new FileTree(volumeRoutes(client, info.id));
  }

  async refresh(): Promise<models.Volume> {
    return (this.info = await this.client.getVolume(this.id));
  }

  clone(name: string, options?: Size): Promise<Volume> {
    return new Volumes(this.client).clone(this.id, name, options);
  }

  delete(): Promise<void> {
    return this.client.deleteVolume(this.id);
  }
}

/** The account's volumes. */
export class Volumes {
  constructor(private readonly client: Operations) {}

  async create(name: string, options?: Size): Promise<Volume> {
    return new Volume(await this.client.createVolume({ name, ...options }), this.client);
  }

  /** A copy of from, which may be larger. */
  async clone(from: string, name: string, options?: Size): Promise<Volume> {
    return new Volume(await this.client.createVolume({ name, from, ...options }), this.client);
  }

  async get(idOrName: string): Promise<Volume> {
    return new Volume(await this.client.getVolume(idOrName), this.client);
  }

  async *list(): AsyncGenerator<Volume> {
    for await (const info of this.client.listVolumes()) yield new Volume(info, this.client);
  }

  delete(idOrName: string): Promise<void> {
    return this.client.deleteVolume(idOrName);
  }
}

function mountOf(text: string): Mount {
  const [, name, path, readOnly] = /^([^:]+):(.+?)(:ro)?$/s.exec(text) ?? [];
  if (!name || !path)
    throw new InvalidRequestError(`write a volume as "NAME:PATH" or "NAME:PATH:ro", not "${text}"`);
  return { name, path, readOnly: Boolean(readOnly) };
}

export function mountsOf(given: Mounts): Mount[] {
  if (!isRecord(given))
    return [given].flat().map((one) => (typeof one === "string" ? mountOf(one) : one));
  return Object.entries(given).map(([path, one]) => ({
    name: one instanceof Volume ? one.id : one,
    path,
  }));
}
