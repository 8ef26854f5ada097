import { all, call, get, type models, path } from "../api";
import { type Child, h } from "../dom";
import { mebibytes, time, visible } from "../format";
import { build } from "../images/build";
import { exportImage } from "../images/export";
import { importFile, pull } from "../images/importing";
import { empty, pageHead } from "../widgets/blocks";
import { button } from "../widgets/button";
import { confirm } from "../widgets/dialog";
import { icon } from "../widgets/icons";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";

function entrypointOf({ entrypoint, cmd }: models.ImageInfo): string {
  const quoted = (word: string) => (/^[^\s"']+$/.test(word) ? word : JSON.stringify(word));
  return [...(entrypoint ?? []), ...(cmd ?? [])].map(quoted).join(" ");
}

function command(text: string | null): Child {
  return text && h("span", { class: "mono" }, visible(text));
}

function remove(name: string, refresh: () => unknown): Promise<void> {
  const target = path`/v1/images/${name}`;

  async function describe(): Promise<string> {
    const { diskMib } = await get<models.ImageInfo>(target);
    return `It has ${mebibytes(diskMib)}, and is gone for good. Sandboxes that were made from it stay.`;
  }
  return confirm(`Delete ${name}?`, describe, "Delete", () => call("DELETE", target).then(refresh));
}

export function imagesPage(signal: AbortSignal): Child {
  const table = new Table<models.ImageInfo>({
    name: "Images",
    columns: {
      Name: ({ name }) => h("strong", {}, name),
      Size: ({ diskMib }) => mebibytes(diskMib),
      Entrypoint: (image) => command(entrypointOf(image)),
      "Start command": ({ start, ready }) => [
        command(start),
        ready && h("small", {}, "Ready: ", command(ready)),
      ],
      Created: ({ createdAt }) => time(createdAt),
      Actions: ({ name }) => [
        button("Export", () => exportImage(name), { kind: "quiet", label: `Export ${name}` }),
        button("Delete", () => remove(name, list.refresh), {
          kind: "quiet",
          label: `Delete ${name}`,
        }),
      ],
    },
    words: (image) => [image.name, entrypointOf(image), image.start],
    whenEmpty: () => empty("disc", "No images yet", "Pull, import or build one."),
  });
  const load = async () => (await all<models.ImageInfo>("/v1/images", "images")).reverse();
  const list: Live = live(signal, load, table.show, 5000);

  return [
    pageHead(
      "Images",
      "What sandboxes start from, besides the built-in base.",
      button("Pull", () => pull(list.refresh)),
      button("Import", () => importFile(list.refresh)),
      button([icon("plus"), "Build"], () => build(list.refresh), { kind: "primary" }),
    ),
    list.node,
  ];
}
