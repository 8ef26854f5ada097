// What a build is sent: a folder, with the Dockerfile and the secrets beside it.
import { bytes, sum } from "../format";
import { FieldError } from "../widgets/complaints";
import { type Member, tar } from "./tar";

/** The builder takes this folder out of the context. */
const EXTRAS = ".sandboxer-build";
const CONTEXT_MAX = 8 * 2 ** 30;

function membersOf(folder: File[]): Member[] {
  // A browser tells no modes. As in Docker on Windows, all is executable, so that scripts run.
  return folder
    .map((content) => ({
      name: content.webkitRelativePath.replace(/^[^/]*\//, ""),
      mode: 0o755,
      content,
    }))
    .filter(({ name }) => name.split("/")[0] !== EXTRAS);
}

function extra(name: string, text: string): Member {
  return { name: `${EXTRAS}/${name}`, mode: 0o600, content: new Blob([text]) };
}

function secret([id, value]: [string, string]): Member {
  if (!/^[\w-][\w.-]*$/.test(id))
    throw new FieldError(
      "secretId",
      "A secret's id has letters, digits, '-', '_' and '.', with no '.' first.",
    );
  return extra(`secrets/${id}`, value);
}

/** With none typed, it is the folder's own Dockerfile. */
export async function contextOf(
  typed: string,
  folder: File[],
  secrets: [string, string][],
): Promise<Blob> {
  const members = membersOf(folder);
  const read = (wanted: string) => members.find(({ name }) => name === wanted)?.content.text();
  const dockerfile = typed.trim() ? typed : await (read("Dockerfile") ?? read("Containerfile"));
  const size = sum(members.map(({ content }) => content.size));

  if (!dockerfile)
    throw new FieldError("dockerfile", "Type a Dockerfile, or choose a folder that has one.");
  if (size >= CONTEXT_MAX)
    throw new Error(
      `The folder has ${bytes(size)}, and a context has at most ${bytes(CONTEXT_MAX)}.`,
    );
  if (new Map(secrets).size < secrets.length)
    throw new FieldError("secretId", "Two secrets have the same id.");
  // With a CR in them, a heredoc's lines would be other commands.
  return tar([
    extra("Dockerfile", dockerfile.replaceAll("\r\n", "\n")),
    ...secrets.map(secret),
    ...members,
  ]);
}
