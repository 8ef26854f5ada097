// Starts a command that waits for its reader, feeds it, and kills it if the reader leaves.
import { type Call, checkContent, type Content, isStream } from "./call.js";
import { callBack } from "./callback.js";
import type { Client } from "./client.js";
import { checkWaiting, Command, type Result, type WaitOptions } from "./command.js";
import { ConflictError, ConnectionFailedError, NotFoundError } from "./errors.js";
import type * as models from "./generated/models.js";
import { COMMAND_NAMES, renaming } from "./spelling.js";

const INLINE_INPUT_MAX = 256 << 10;

export type Stdin = Pick<models.ExecOptions, "input" | "encoding" | "openStdin">;

/** The call's signal holds only until the command has started. */
export async function begin(client: Client, call: Call): Promise<Command> {
  const { onProgress, signal } = call;
  const breaker = new AbortController();
  const events = client.transport.events({ ...call, signal: breaker.signal });
  const onAbort = () => breaker.abort(signal?.reason);

  signal?.throwIfAborted();
  signal?.addEventListener("abort", onAbort);
  try {
    // Not for-await, which would close the stream on leaving.
    for (let next; !(next = await renaming(COMMAND_NAMES, events.next())).done; ) {
      const { type, sandboxId, commandId, message } = next.value;
      if (type === "progress" && onProgress) await callBack(onProgress, message as string, signal);
      if (type !== "started") continue;
      const command = new Command(client, sandboxId as string, commandId as string);
      return Object.assign(command, { opened: { events, breaker } });
    }
    throw new ConnectionFailedError("the daemon's answer ended early");
  } catch (error) {
    breaker.abort();
    throw error;
  } finally {
    signal?.removeEventListener("abort", onAbort);
  }
}

/** start is given the fields that say where the input comes from. */
export async function runToEnd(
  start: (stdin: Stdin) => Promise<Command>,
  input: Content,
  waitOptions: WaitOptions,
): Promise<Result> {
  checkWaiting(waitOptions);
  checkContent(input);
  const source = typeof input === "string" ? Buffer.from(input) : input;
  const isFed = isStream(source) || source.length > INLINE_INPUT_MAX;
  const inline = isFed || !source.length ? {} : { input: Buffer.from(source).toString("base64") };
  waitOptions.signal?.throwIfAborted();
  const running = await start({ ...inline, openStdin: isFed, encoding: "base64" });
  const feeding = new AbortController();
  const feed = async () => {
    try {
      if (isFed) await running.write(source, { close: true, signal: feeding.signal });
    } catch (error) {
      // A sandbox that was made for the command is gone once that has exited.
      const isGone = error instanceof NotFoundError && !running.mayReattach;
      // After a conflict it has read all that it wanted.
      if (!(error instanceof ConflictError) && !isGone && !feeding.signal.aborted) throw error;
    }
  };

  try {
    const waiting = running.wait(waitOptions);
    return await Promise.race([waiting, feed().then(() => waiting)]);
  } finally {
    feeding.abort();
    running.opened?.breaker.abort();
    if (!running.exit) await running.kill().catch(() => undefined);
  }
}
