// The daemon names fields as the API does, and a few arguments of the SDK have other names.
import { InvalidRequestError } from "./errors.js";

const NAMED = /(?<=")\w+(?=")|(?<=the fields are: )\w+/g;

export async function renaming<T>(field: string, name: string, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    // With an errno, the message is about a file, whose name must stay as it is.
    if (error instanceof InvalidRequestError && !error.errno) {
      const message = error.message.replace(NAMED, (word) => (word === field ? name : word));
      error.stack = error.stack?.replace(error.message, () => message);
      error.message = message;
      if (error.field === field) error.field = name;
    }
    throw error;
  }
}
