// A table that draws one page of its rows, so that a long list costs no more than a short one.
import { type Child, fill, h } from "../dom";
import { empty, row } from "./blocks";
import { button } from "./button";
import { refill } from "./redraw";

const PAGE = 50;
const SEARCHABLE_FROM = 6;

/** By heading. The last, if it is "Actions", holds buttons. */
export type Columns<T> = Record<string, (item: T) => Child>;

interface Options<T> {
  name: string;
  columns: Columns<T>;
  whenEmpty: () => Child;
  /** What a search looks through. */
  words?: (item: T) => unknown[];
}

export class Table<T> {
  readonly #node = h("div", { class: "listing" });
  readonly #rows = h("div");
  readonly #search: HTMLInputElement;
  #items: T[] = [];
  #page = 0;

  constructor(private readonly options: Options<T>) {
    const label = `Search ${options.name.toLowerCase()}`;
    const oninput = () => this.#turnTo(0);
    this.#search = h("input", { type: "search", placeholder: label, "aria-label": label, oninput });
    fill(this.#node, this.#search, this.#rows);
  }

  /** The search and the page stay as they are. */
  show = (items: T[]): HTMLElement => {
    const isWorthSearching = items.length >= SEARCHABLE_FROM || this.#search.value;
    this.#items = items;
    this.#search.hidden = !this.options.words || !isWorthSearching;
    this.#turnTo(this.#page);
    return this.#node;
  };

  reset(): void {
    this.#search.value = "";
    this.#page = 0;
  }

  /** On all pages. */
  matching(): T[] {
    const terms = this.#search.value.toLowerCase().split(/\s+/).filter(Boolean);
    if (!terms.length) return this.#items;
    return this.#items.filter((item) => {
      const text = this.options.words?.(item).join(" ").toLowerCase();
      return terms.every((term) => text?.includes(term));
    });
  }

  #turnTo(page: number): void {
    const items = this.matching();
    this.#page = Math.max(0, Math.min(page, Math.ceil(items.length / PAGE) - 1));
    const first = this.#page * PAGE;

    if (!this.#items.length) refill(this.#rows, this.options.whenEmpty());
    else if (!items.length) refill(this.#rows, empty("list", "No match", "Try fewer words."));
    else
      refill(this.#rows, this.#table(items.slice(first, first + PAGE)), this.#pager(items.length));
  }

  #table(items: T[]): HTMLElement {
    const columns = Object.entries(this.options.columns);
    const head = columns.map(([name]) => h("th", { scope: "col", "data-name": name }, name));
    const rowOf = (item: T) =>
      columns.map(([name, cell]) => h("td", { "data-name": name }, h("div", {}, cell(item))));
    const body = items.map((item) => h("tr", {}, rowOf(item)));
    const parts = [h("thead", {}, h("tr", {}, head)), h("tbody", {}, body)];
    return h("table", { "aria-label": this.options.name }, parts);
  }

  #pager(count: number): Child {
    const [first, last] = [this.#page * PAGE + 1, Math.min((this.#page + 1) * PAGE, count)];
    const step = (text: string, by: number, isOff: boolean) =>
      Object.assign(
        button(text, () => this.#turnTo(this.#page + by)),
        { ariaDisabled: String(isOff) },
      );
    const place = h(
      "span",
      { role: "status" },
      `${first}–${last} of ${count.toLocaleString("en")}`,
    );
    const steps = row(step("Previous", -1, first === 1), step("Next", 1, last === count));
    return count > PAGE && h("footer", {}, place, steps);
  }
}
