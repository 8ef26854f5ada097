// Runs code in a sandbox's interpreters. What comes back is shown as text, or as a raster picture.
import { call, EVENTS, events, get, messageOf, type models, path, request } from "../api";
import { type Child, fill, h } from "../dom";
import { notice, row } from "../widgets/blocks";
import { button } from "../widgets/button";
import { labelled } from "../widgets/fields";
import { live } from "../widgets/live";
import { Log } from "../widgets/log";

const BLOCKS_MAX = 100;
const PICTURES_MAX = 32 << 20;

type Ending = Omit<models.CodeRun, "stdout" | "stderr" | "results">;

/** The latest of what one piece of code has printed and shown. */
class Output {
  readonly #blocks = h("div", { class: "stack" });
  readonly #remarks = h("div", { class: "stack" });
  readonly #gap = h("p", { class: "muted", hidden: true }, "Earlier output is left out.");
  readonly parts = [this.#gap, this.#blocks, this.#remarks];
  readonly #sizes: number[] = [];
  #printed?: Log;

  #add(block: HTMLElement, size = 0): void {
    const sizes = this.#sizes;

    this.#printed = undefined;
    this.#blocks.append(block);
    sizes.push(size);
    while (sizes.length > BLOCKS_MAX || sizes.reduce((a, b) => a + b, 0) > PICTURES_MAX) {
      sizes.shift();
      this.#blocks.firstChild?.remove();
      this.#gap.hidden = false;
    }
  }

  #addText(text: string): Log {
    const log = new Log();
    this.#add(log.node);
    log.add(text);
    return log;
  }

  print(text: string): void {
    if (this.#printed) this.#printed.add(text);
    else this.#printed = this.#addText(text);
  }

  show({ png, jpeg, text, markdown, latex, html, svg }: models.CodeResult): void {
    const src = png ? `data:image/png;base64,${png}` : jpeg && `data:image/jpeg;base64,${jpeg}`;

    if (src) this.#add(h("img", { src, alt: text?.slice(0, 200) || "A picture" }), src.length);
    else this.#addText(text ?? markdown ?? latex ?? html ?? svg ?? "(It has no form as text.)");
  }

  finish({ error, executionCount, truncated }: Ending): void {
    if (error?.traceback) this.#addText(error.traceback);
    fill(
      this.#remarks,
      error && notice("bad", [error.name, error.value].filter(Boolean).join(": ").slice(0, 1000)),
      truncated && notice("warn", "A result was too large, and is left out."),
      h("p", { class: "muted", role: "status" }, `Run ${executionCount} has ended.`),
    );
  }

  fail(error: unknown): void {
    fill(this.#remarks, notice("bad", messageOf(error)));
  }
}

async function follow(response: Response, output: Output): Promise<void> {
  try {
    for await (const event of events(response)) {
      if (event.type === "printed") output.print(event.text as string);
      if (event.type === "result") output.show(event.result as models.CodeResult);
      if (event.type === "finished") return output.finish(event as Ending);
    }
  } catch (error) {
    if (!(error instanceof TypeError)) throw error; // a stream that broke
  }
  throw new Error("The connection was lost, which interrupts the code.");
}

function editor(signal: AbortSignal, target: string, contexts: models.CodeContext[]): Child {
  const choices = contexts.map(({ id, language, cwd }) =>
    h("option", { value: id }, id === language ? id : `${language} in ${cwd} (${id.slice(0, 8)})`),
  );
  const choice = h("select", {}, choices);
  const source = h("textarea", { rows: 10, spellcheck: "false", autocapitalize: "off" });
  const shown = h("section", { class: "stack code-output", "aria-label": "Output" });

  async function run(): Promise<void> {
    const [output, body] = [new Output(), { code: source.value, context: choice.value }];

    fill(shown, output.parts);
    choice.disabled = true; // so that Interrupt reaches this code
    await request("POST", target, body, { headers: EVENTS, signal })
      .then((response) => follow(response, output))
      .catch((error: unknown) => output.fail(error));
    choice.disabled = false;
  }
  const interrupt = () => call("POST", target + path`/contexts/${choice.value}/interrupt`);
  const start = button("Run", run, { kind: "primary" });

  source.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey)) return;
    event.preventDefault();
    start.click();
  });
  return [
    labelled("Language or context", choice),
    labelled("Code", source, "Ctrl-Enter runs it. Variables are kept from one run to the next."),
    row(start, button("Interrupt", interrupt)),
    shown,
  ];
}

export function codeTab(signal: AbortSignal, id: string): HTMLElement {
  const target = path`/v1/sandboxes/${id}/code`;
  const load = () => get<{ contexts: models.CodeContext[] }>(`${target}/contexts`);

  return live(signal, load, ({ contexts }) => editor(signal, target, contexts)).node;
}
