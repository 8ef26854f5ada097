import { Daemon } from "./discovery.js";
import type { Storage } from "./generated/models.js";
import { Operations } from "./generated/operations.js";
import { Images } from "./images.js";
import { Transport } from "./transport.js";
import { Volumes } from "./volumes.js";

export interface ClientOptions {
  /** By default SANDBOXER_URL, then the login that sbx uses, then the local daemon. */
  url?: string;
  /** By default SANDBOXER_TOKEN, then the login's key, or that of the local daemon's owner. */
  token?: string;
  /** How often a call is repeated where that is harmless. By default 5. */
  retries?: number;
}

/** Every operation of the API, by its operationId. */
export class Client extends Operations {
  readonly images = new Images(this);
  readonly volumes = new Volumes(this);

  constructor({ url, token, retries = 5 }: ClientOptions = {}) {
    super();
    this.transport = new Transport(new Daemon(url, token), retries);
  }

  /** What takes the account's space. */
  storage(): Promise<Storage> {
    return this.getStorage();
  }
}
