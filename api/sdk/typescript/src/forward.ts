/// <reference lib="esnext.disposable" preserve="true" />
import { once } from "node:events";
import { type AddressInfo, createServer, type Socket } from "node:net";

import { SandboxerError } from "./errors.js";

type Connect = (signal: AbortSignal) => Promise<Socket>;

/** A reset, so that the local side does not take half an answer for all of it. */
function breakOff(local: Socket): void {
  if (local.writableEnded || local.destroyed) local.destroy();
  else local.resetAndDestroy();
}

/** A port of 127.0.0.1 that leads to one in a sandbox, until it is closed. */
export class Forward {
  readonly host = "127.0.0.1";
  readonly #server = createServer({ allowHalfOpen: true, noDelay: true });
  readonly #locals = new Set<Socket>();
  #port = 0;

  private constructor() {}

  get port(): number {
    return this.#port;
  }

  /** @internal */
  static async listen(connect: Connect, localPort: number): Promise<Forward> {
    const forward = new Forward();
    const server = forward.#server;

    server.on("connection", (local) => void forward.#serve(local, connect));
    try {
      await once(server.listen(localPort, forward.host), "listening");
    } catch (cause) {
      throw new SandboxerError(
        `cannot listen on port ${localPort} (${(cause as Error).message}); ` +
          "give another localPort, or 0 for any",
        { cause },
      );
    }
    forward.#port = (server.address() as AddressInfo).port;
    server.on("error", (error) => forward.#warn(error));
    return forward;
  }

  #warn({ message }: Error): void {
    process.emitWarning(`a connection to port ${this.port} was not forwarded: ${message}`);
  }

  async #serve(local: Socket, connect: Connect): Promise<void> {
    const connecting = new AbortController();
    let tunnel: Socket | undefined;

    this.#locals.add(local);
    local.on("error", () => undefined); // "close" follows
    local.on("close", () => {
      this.#locals.delete(local);
      if (!tunnel) connecting.abort();
      // After an orderly end, the tunnel still has to deliver what it was given.
      else if (!local.readableEnded || !local.writableFinished) tunnel.destroy();
    });
    try {
      tunnel = await connect(connecting.signal);
    } catch (error) {
      if (!connecting.signal.aborted) this.#warn(error as Error);
      return breakOff(local);
    }
    tunnel.on("error", () => breakOff(local));
    if (local.destroyed) tunnel.destroy();
    else local.pipe(tunnel).pipe(local);
  }

  /** Frees the port, and breaks the connections that are open. */
  async close(): Promise<void> {
    const closed = new Promise((done) => this.#server.close(done));
    this.#locals.forEach(breakOff);
    await closed;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
