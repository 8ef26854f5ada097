import { h } from "../dom";

const KEPT_MAX = 256 << 10;
// eslint-disable-next-line no-control-regex -- programs colour their output
const COLOURS = /\x1b\[[\d;?]*[A-Za-z]/g;

/** The end of a long output. It follows that unless the reader has scrolled back. */
export class Log {
  readonly node = h("pre", { class: "log", role: "log", tabindex: 0, hidden: true });
  #text = "";
  #isDue = false;

  clear(): void {
    this.#text = "";
    this.node.hidden = true;
  }

  add(text: string): void {
    this.#text = (this.#text + text).slice(-KEPT_MAX);
    if (!this.#isDue) requestAnimationFrame(() => this.#draw());
    this.#isDue = true;
  }

  addLine(line: string): void {
    this.add(`${!this.#text || this.#text.endsWith("\n") ? "" : "\n"}${line}\n`);
  }

  #draw(): void {
    const { node } = this;
    const isAtEnd = node.scrollHeight - node.scrollTop - node.clientHeight < 20;

    this.#isDue = false;
    node.textContent = this.#text.replace(COLOURS, "").replace(/\r\n?/g, "\n");
    node.hidden = false;
    if (!isAtEnd) return;
    node.scrollTop = node.scrollHeight;
    node.closest("form")?.lastElementChild?.scrollIntoView({ block: "nearest" });
  }
}
