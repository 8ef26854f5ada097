import { h } from "./dom";

export function save(content: Blob, name: string): void {
  // With this type it is never shown as a page.
  const href = URL.createObjectURL(new Blob([content], { type: "application/octet-stream" }));

  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
