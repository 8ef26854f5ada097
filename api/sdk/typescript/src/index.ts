export type { CallOptions, Content, OnceOptions, ProgressOptions } from "./call.js";
export type { OnText } from "./callback.js";
export { Client, type ClientOptions } from "./client.js";
export { Command, Result, type Output, type WaitOptions } from "./command.js";
export type { Cut } from "./ends.js";
export * from "./errors.js";
export { Files } from "./files.js";
export type * from "./generated/models.js";
export {
  Sandbox,
  type Argv,
  type CommandOptions,
  type ForkOptions,
  type RunInOptions,
} from "./sandbox.js";
export { verifyWebhook, type WebhookEvent } from "./webhooks.js";
