// What a sync must send and remove.
import type { FileEntry } from "../generated/models.js";
import { MODE_BITS, modeAndTime } from "./archive.js";
import { ignoredAmong } from "./git-ignore.js";
import { itAndAbove, nameOf, parentOf } from "./names.js";
import { type Entry, type TreeFilter, walk } from "./tree.js";

/** By name, what two entries have in common if one need not be sent. */
export type Marks = Map<string, string>;

const FOLDER = "directory";

export function exact(text: string | null, encoded?: string): string {
  return nameOf(encoded ? Buffer.from(encoded, "base64") : (text ?? ""));
}

export function remoteMark(entry: FileEntry): string {
  const { type, size, mode, modifiedAt, target, targetBase64 } = entry;
  if (type === "symlink") return `symlink ${exact(target, targetBase64)}`;
  if (type !== "file") return type;
  return `file ${size} ${parseInt(mode, 8) & MODE_BITS} ${Date.parse(modifiedAt) / 1000}`;
}

function localMark({ status, target }: Entry): string {
  const { mode, seconds } = modeAndTime(status);
  if (status.isFile()) return `file ${status.size} ${mode} ${seconds}`;
  return target ? `symlink ${target}` : FOLDER;
}

function isWithin(name: string, tops: Set<string>): boolean {
  return itAndAbove(name).some((path) => tops.has(path));
}

export class Differences {
  /** With the folders above them. */
  readonly toSend = new Set<string>();
  /** A folder on one side only. What is there is among the extras. */
  readonly inTheWay = new Set<string>();
  readonly #links = new Set<string>();
  changedFiles = 0;
  newestSeconds = 0;

  private constructor(
    private readonly folder: string,
    readonly filter: TreeFilter,
    /** What is only there, each folder before its content. */
    private readonly extras: Marks,
  ) {}

  /** It takes there over. */
  static async of(folder: string, filter: TreeFilter, there?: Marks): Promise<Differences> {
    const differences = new Differences(folder, filter, there ?? new Map<string, string>());
    for await (const entry of walk(folder, filter.leavesOut)) differences.#compare(entry);
    return differences;
  }

  #compare(entry: Entry): void {
    const { name } = entry;
    const [here, there] = [localMark(entry), this.extras.get(name)];

    if (there && (here === FOLDER) !== (there === FOLDER)) this.inTheWay.add(name);
    else this.extras.delete(name);
    if (entry.target) this.#links.add(name);
    if (here === there) return;
    for (const path of itAndAbove(name)) this.toSend.add(path);
    if (here === FOLDER) return;
    const { seconds } = modeAndTime(entry.status);
    this.changedFiles++;
    if (seconds <= Date.now() / 1000) this.newestSeconds = Math.max(this.newestSeconds, seconds);
  }

  /** Without a filter, whole trees. With one, each entry before its folder, which may stay. */
  async toRemove(): Promise<string[]> {
    const { isEmpty, ignored } = this.filter;
    const all = [...this.extras.keys()].reverse();
    if (isEmpty) return all.filter((name) => !this.extras.has(parentOf(name)));
    if (!ignored) return all;

    // Git cannot be asked about what is behind a link, so that stays.
    const names = all.filter(
      (one) => !isWithin(one, ignored) && !isWithin(parentOf(one), this.#links),
    );
    const asked = names
      .filter((name) => !this.#links.has(name))
      .map((name) => (this.extras.get(name) === FOLDER ? `${name}/` : name));
    const kept = await ignoredAmong(this.folder, asked);
    return names.filter((name) => !isWithin(name, kept));
  }
}
