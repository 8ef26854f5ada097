import { type Child, h } from "../dom";
import { duration } from "../format";
import { button } from "./button";

type Attributes = Record<string, string | number | boolean | undefined>;

export function labelled(label: string, control: Element, hint?: Child): HTMLElement {
  control.setAttribute("aria-label", label);
  return h("label", { class: "field" }, label, control, hint && h("small", {}, hint));
}

export function input(label: string, name: string, more: Attributes = {}, hint?: Child): Child {
  const attributes = { name, autocomplete: "off", spellcheck: "false", ...more };
  return labelled(label, h("input", attributes), hint);
}

export function textArea(
  label: string,
  name: string,
  value: string,
  hint?: Child,
  rows = 3,
): Child {
  return labelled(label, h("textarea", { name, rows, spellcheck: "false" }, value), hint);
}

export function select(label: string, name: string, choices: string[][], chosen?: string): Child {
  const options = choices.map(([value = "", text = value]) => {
    const option = h("option", { selected: value === chosen }, text);
    option.value = value;
    return option;
  });
  return labelled(label, h("select", { name }, options));
}

/** Choices for a select, whose values are milliseconds. */
export function durations(spans: number[], prefix = ""): string[][] {
  return spans.map((ms) => [String(ms), prefix + duration(ms)]);
}

export function tick(label: Child, name: string, checked = false, value = "on"): HTMLElement {
  const box = h("input", { type: "checkbox", name, value, checked });
  return h("label", { class: "tick" }, box, h("span", {}, label));
}

export function ticks(legend: string, name: string, values: string[], chosen: string[]): Child {
  const boxes = values.map((value) => tick(value, name, chosen.includes(value), value));
  return h("fieldset", {}, h("legend", {}, legend), h("div", { class: "ticks" }, boxes));
}

export function side(...fields: Child[]): HTMLElement {
  return h("div", { class: "side" }, fields);
}

/** As many rows as the user adds. Their fields share names, which Answers.each reads in order. */
export function repeated(noun: string, fieldsOf: () => Child): HTMLElement {
  function addRow(): void {
    const remove = () => {
      line.remove();
      add.focus();
    };
    const line = h(
      "div",
      { class: "repeat" },
      side(fieldsOf()),
      button("×", remove, { kind: "quiet", label: `Remove this ${noun}` }),
    );
    add.before(line);
    line.querySelector<HTMLElement>("input, select")?.focus();
  }
  const add = button(`Add a ${noun}`, addRow);
  return h("div", { class: "repeated" }, add);
}

/** For what few need. */
export function folded(title: string, ...fields: Child[]): HTMLElement {
  const content = h("div", { class: "stack" }, fields);
  const details = h("details", {}, h("summary", {}, title), content);

  // A browser cannot point at a wrong field that is hidden.
  details.addEventListener("invalid", () => (details.open = true), { capture: true });
  return details;
}
