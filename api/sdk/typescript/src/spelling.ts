// The daemon names fields as the API does, and a few arguments of the SDK have other names.
import { InvalidRequestError } from "./errors.js";

// Such as "argv[0]", or one of a list of the fields that there are.
const NAMED = /(?<=")[\w.[\]]+(?=")|(?<=the fields are: (?:[\w-]+, )*)\w+/g;

export const COMMAND_NAMES = { argv: "command", maxOutputBytes: "maxOutput" };

/** The options of a sandbox, which the API nests in run, are the call's own too. */
export async function renaming<T>(names: Record<string, string>, call: Promise<T>): Promise<T> {
  const known = new Map(Object.entries(names));
  const renamed = (path: string) =>
    path.replace(/^sandbox\./, "").replace(/^\w+(?=\[|$)/, (name) => known.get(name) ?? name);

  try {
    return await call;
  } catch (error) {
    // With an errno, the message is about a file, whose name must stay as it is.
    if (error instanceof InvalidRequestError && !error.errno) {
      const message = error.message.replace(NAMED, renamed);
      error.stack = error.stack?.replace(error.message, () => message);
      error.message = message;
      error.field &&= renamed(error.field);
    }
    throw error;
  }
}
