export type {
  CallOptions,
  Content,
  Event,
  LogOptions,
  OnceOptions,
  ProgressOptions,
} from "./call.js";
export type { OnText } from "./callback.js";
export { Client, type ClientOptions } from "./client.js";
export {
  Command,
  Result,
  type Output,
  type TimedWaitOptions,
  type WaitOptions,
} from "./command.js";
export type { Cut } from "./ends.js";
export * from "./errors.js";
export { Files, FileTree } from "./files.js";
export type { Synced, SyncOptions } from "./folder-sync.js";
export { Forward } from "./forward.js";
export type * from "./generated/models.js";
// The plain name belongs to the class that acts.
export type { Volume as VolumeInfo } from "./generated/models.js";
export { Images, type BuildOptions, type ImportOptions, type PullOptions } from "./images.js";
export {
  Contexts,
  type CodeOptions,
  type Context,
  type CodeExecution,
  type ExecutionResult,
} from "./interpreter.js";
export type { LocalPath } from "./local/names.js";
export type { FilterOptions } from "./local/tree.js";
export type { Work } from "./mapping.js";
export {
  Sandbox,
  type Argv,
  type CommandOptions,
  type CreateOptions,
  type ForkOptions,
  type ListOptions,
  type MapOptions,
  type RunInOptions,
  type RunOnceOptions,
} from "./sandbox.js";
export { Volume, Volumes, type Mounts } from "./volumes.js";
export { Watch, type FileChange } from "./watch.js";
export { verifyWebhook, type WebhookEvent } from "./webhooks.js";
