// Runs code in a sandbox's interpreters, which keep their variables.
import { pathOf } from "./call.js";
import { callBack, checkCallback } from "./callback.js";
import type { Client } from "./client.js";
import { checkWaiting, KEPT_BYTES, type WaitOptions } from "./command.js";
import { Ends, textOf } from "./ends.js";
import { ConnectionFailedError } from "./errors.js";
import type * as models from "./generated/models.js";

const RESULTS_MAX = 16 << 20;
const BINARY = ["png", "jpeg", "pdf"] as const;
type Binary = (typeof BINARY)[number];
type Ending = Omit<models.CodeRun, "stdout" | "stderr" | "results">;

/** A context or its id. That of a language's own is the language. */
export type Context = string | models.CodeContext;

/** A value or a picture, in each of the forms that it has. */
export type ExecutionResult = Omit<models.CodeResult, Binary> & { [Form in Binary]?: Uint8Array };

/** What a piece of code has printed and shown. What it has raised is in error. */
export interface CodeExecution extends Required<Omit<models.CodeRun, "results">> {
  results: ExecutionResult[];
  /** Of the value of its last expression. */
  text?: string;
}

export interface CodeOptions extends Omit<models.RunCodeOptions, "code" | "context">, WaitOptions {
  context?: Context;
  /** If it gives a promise, that is awaited before the next piece. */
  onResult?: (result: ExecutionResult) => unknown;
}

function idOf(context: Context): string {
  return (context as models.CodeContext | undefined)?.id ?? (context as string);
}

function withBytes(result: models.CodeResult): ExecutionResult {
  const decoded: Record<string, unknown> = { ...result };
  for (const form of BINARY)
    if (result[form] !== undefined) decoded[form] = Buffer.from(result[form], "base64");
  return decoded as ExecutionResult;
}

export async function execute(
  client: Client,
  sandboxId: string,
  code: string,
  options: CodeOptions,
): Promise<CodeExecution> {
  const { onStdout, onStderr, onResult, maxOutput = KEPT_BYTES, signal, ...settings } = options;
  const path = () => pathOf`/v1/sandboxes/${sandboxId}/code`;
  const body = { ...settings, code, context: settings.context && idOf(settings.context) };
  const ends = { stdout: new Ends(maxOutput), stderr: new Ends(maxOutput) };
  const results: ExecutionResult[] = [];
  let ending: Ending | undefined;
  let size = 0;

  checkWaiting(options);
  checkCallback(onResult);
  for await (const event of client.transport.events({ method: "POST", path, body, signal })) {
    const { type, ...fields } = event;
    if (type === "printed") {
      const { stream, text } = fields as { stream: keyof typeof ends; text: string };
      const onText = stream === "stdout" ? onStdout : onStderr;
      ends[stream].add(Buffer.from(text), 0);
      if (onText) await callBack(onText, text, signal);
    } else if (type === "result") {
      const result = withBytes(fields.result as models.CodeResult);
      if ((size += JSON.stringify(event).length) <= RESULTS_MAX) results.push(result);
      if (onResult) await callBack(onResult, result, signal);
    } else if (type === "finished") {
      ending = fields as Ending;
    }
  }
  if (!ending) throw new ConnectionFailedError("the code's output ended early");

  const [out, err] = [ends.stdout.finish(), ends.stderr.finish()];
  return {
    ...ending,
    error: ending.error ?? null,
    truncated: ending.truncated || size > RESULTS_MAX || Boolean(out.cut ?? err.cut),
    stdout: textOf(out.bytes, out.cut),
    stderr: textOf(err.bytes, err.cut),
    results,
    text: results.find((result) => result.main)?.text,
  };
}

/** A sandbox's interpreters. Each has its own variables. */
export class Contexts {
  constructor(
    private readonly client: Client,
    private readonly sandboxId: string,
  ) {}

  create(options?: models.CreateCodeContextOptions): Promise<models.CodeContext> {
    return this.client.createCodeContext(this.sandboxId, options);
  }

  list(): Promise<models.CodeContext[]> {
    return this.client.listCodeContexts(this.sandboxId);
  }

  /** It loses its variables. */
  restart(context: Context): Promise<void> {
    return this.client.restartCodeContext(this.sandboxId, idOf(context));
  }

  /** It keeps its variables, unless its code goes on for 10 seconds more. */
  interrupt(context: Context): Promise<void> {
    return this.client.interruptCode(this.sandboxId, idOf(context));
  }

  delete(context: Context): Promise<void> {
    return this.client.deleteCodeContext(this.sandboxId, idOf(context));
  }
}
