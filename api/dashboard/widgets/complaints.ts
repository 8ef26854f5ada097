// What is wrong with an answer, said in the form's words and beside its field.
import { messageOf } from "../api";
import { h } from "../dom";

type Control = HTMLInputElement | HTMLSelectElement | HTMLTextAreaElement;

/** By a control's name, the messages that are about it although they do not begin with that. */
export type Concerns = Record<string, RegExp>;

const USUAL_CONCERNS: Concerns = { name: / named \S+ exists already/ };
/** How the daemon names a field or a value. It begins a complaint with the field. */
const QUOTED = /"([^"]*)"/g;

/** The page's own complaint about the control with that name. */
export class FieldError extends Error {
  constructor(
    readonly field: string,
    message: string,
  ) {
    super(message);
  }
}

/** A control has the name of its field in the API: volumes[1].path is the second volumes.path. */
function controlOf(form: HTMLFormElement, field: string): Control | undefined {
  const controls = [...form.querySelectorAll<Control>("[name]")];
  const parts = field.replace(/\[\d+\]/g, "").split(".");

  for (; parts.length; parts.pop()) {
    const named = controls.filter(({ name }) => name === parts.join("."));
    if (named.length) return named[Number(/\[(\d+)\]/.exec(field)?.[1])] ?? named[0];
  }
}

function groupOf(control: Control): Element {
  return control.closest("fieldset, .field, .tick") ?? control;
}

function labelOf(control: Control): string {
  const group = groupOf(control);
  return control.ariaLabel ?? (group.querySelector("legend") ?? group).textContent ?? "";
}

function culpritOf(form: HTMLFormElement, error: unknown, concerns: Concerns): Control | undefined {
  const message = messageOf(error);
  const concerned = Object.entries({ ...USUAL_CONCERNS, ...concerns }).find(([, pattern]) =>
    pattern.test(message),
  );
  const field =
    error instanceof FieldError ? error.field : (concerned?.[0] ?? /^"(.*?)"/.exec(message)?.[1]);
  return field ? controlOf(form, field) : undefined;
}

function reworded(form: HTMLFormElement, message: string, culprit: Control): string {
  const options = [...form.querySelectorAll("option")];
  const entry = /^"\w+" has (".*?"), which (.*)/s.exec(message);
  if (entry) return `${entry[1]} ${entry[2]}.`; // a form has only one, in fields of its own

  const text = message.replace(QUOTED, (quoted, word: string, at: number) => {
    if (at === 0) return `"${labelOf(culprit)}"`;
    if (message.endsWith("has ", at)) return quoted; // what the user typed

    const control = controlOf(form, word);
    const shown = control ? labelOf(control) : options.find(({ value }) => value === word)?.text;
    return `"${shown ?? word}"`;
  });
  return text.charAt(0).toUpperCase() + text.slice(1) + (text.endsWith(".") ? "" : ".");
}

/** False if it is about none of the fields. It goes when its field is changed, or until ends. */
export function complain(
  form: HTMLFormElement,
  error: unknown,
  concerns: Concerns,
  until: AbortSignal,
): boolean {
  const control = culpritOf(form, error, concerns);
  if (!control) return false;

  const text = reworded(form, messageOf(error), control);
  const note = h("small", { id: "complaint", class: "complaint", role: "alert" }, text);
  const withdraw = () => {
    note.remove();
    control.removeAttribute("aria-invalid");
    control.removeAttribute("aria-describedby");
  };

  groupOf(control).append(note);
  control.closest("details")?.setAttribute("open", "");
  control.setAttribute("aria-invalid", "true");
  control.setAttribute("aria-describedby", note.id);
  control.focus();
  groupOf(control).addEventListener("input", withdraw, { signal: until });
  until.addEventListener("abort", withdraw);
  return true;
}
