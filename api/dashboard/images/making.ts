// What pulling, importing, building and saving an image have in common.
import { EVENTS, events, get, ifAllowed, path, request, unless } from "../api";
import { type Child, fill, h } from "../dom";
import { bytes } from "../format";
import { toast } from "../widgets/button";
import { FieldError } from "../widgets/complaints";
import { type Answers, ask } from "../widgets/dialog";
import { folded, input, tick } from "../widgets/fields";
import { Log } from "../widgets/log";

export interface Order {
  name: string;
  method: string;
  target: string;
  content: object;
}

interface Making {
  fields: Child;
  verb: string;
  isWide?: boolean;
  order: (answers: Answers) => Order | Promise<Order>;
  /** It may throw something more helpful than the failure. */
  onFailure?: (error: unknown) => void;
  onMade?: () => unknown;
}

export function nameField(): Child {
  return input("Name", "name", { required: true, maxlength: 255 });
}

function serverFields(): Child {
  return folded(
    "Start with a server running",
    input(
      "Start command",
      "start",
      {},
      "It runs once. Every sandbox then begins with that server.",
    ),
    input("Ready command", "ready", {}, "It succeeds once the server is ready."),
  );
}

export function serverIn(answers: Answers): { start?: string; ready?: string } {
  return { start: answers.text("start"), ready: answers.text("ready") };
}

async function send(
  { method, target, content }: Order,
  log: Log,
  signal: AbortSignal,
): Promise<void> {
  if (content instanceof Blob) log.addLine(`sending ${bytes(content.size)}`);

  const response = await request(method, target, content, { headers: EVENTS, signal });
  try {
    for await (const event of events(response)) {
      if (event.type === "imported") return;
      if (event.type === "log") log.add(event.text as string);
      if (event.type === "progress") log.addLine(event.message as string);
    }
  } catch (error) {
    if (!(error instanceof TypeError)) throw error; // a stream that broke
  }
  throw new Error("The connection was lost before the image was complete.");
}

/** Cancel ends the request, at which the daemon gives the image up. */
export function askForImage(
  title: string,
  { fields, order, onFailure, onMade, ...look }: Making,
): void {
  const [consent, log] = [h("div"), new Log()];

  async function requireConsent(name: string, answers: Answers): Promise<void> {
    if (answers.ticked("replace").includes(name)) return;
    fill(consent);
    if (!(await unless("not_found", ifAllowed(get(path`/v1/images/${name}`))))) return;
    fill(consent, tick(`Replace ${name}, which is then gone for good`, "replace", false, name));
    throw new FieldError(
      "name",
      `There is an image ${name} already. Replace it, or choose another name.`,
    );
  }

  ask(title, {
    ...look,
    fields: [fields, serverFields(), consent, log.node],
    isCancellable: true,
    async submit(answers, cancelled) {
      const given = await order(answers);

      // The daemon explains why base cannot be replaced, and why a name is none.
      if (given.name !== "base")
        await unless("invalid_request", requireConsent(given.name, answers));
      log.clear();
      await send(given, log, cancelled).catch((error: unknown) => {
        onFailure?.(error);
        throw error;
      });
      toast(`Made the image ${given.name}.`);
      void onMade?.();
    },
  });
}
