import { path, request } from "../api";
import { fill, h } from "../dom";
import { save } from "../download";
import { bytes } from "../format";
import { ask } from "../widgets/dialog";

async function receive({ body }: Response, status: HTMLElement): Promise<Blob> {
  let size = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      fill(status, `${bytes((size += chunk.length))} so far`);
      output.enqueue(chunk);
    },
  });

  return new Response(body?.pipeThrough(counter)).blob().catch(() => {
    throw new Error(
      "The download broke off. If it is too large for the browser, use 'sbx image export'.",
    );
  });
}

export function exportImage(name: string): void {
  const status = h("div", { class: "muted" });
  const file = `${name.replace(/[/:@]/g, "_")}.tar`;

  ask(`Export ${name}`, {
    fields: [
      h("p", {}, `It is saved as ${file}, an OCI archive, once all of it has arrived.`),
      status,
    ],
    verb: "Download",
    isCancellable: true,
    async submit(_, signal) {
      const response = await request("GET", path`/v1/images/${name}/archive`, undefined, {
        signal,
      });
      save(await receive(response, status), file);
    },
  });
}
