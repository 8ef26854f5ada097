import { messageOf } from "../api";
import { type Child, fill, h } from "../dom";
import { sessionSignal } from "../session";
import { code, notice, row } from "./blocks";
import { button, copyButton } from "./button";
import { complain, type Concerns } from "./complaints";

export class Answers {
  constructor(private readonly data: FormData) {}

  /** As it was typed. */
  exact(name: string): string {
    return (this.data.get(name) as string | null) ?? "";
  }

  text(name: string): string | undefined {
    return this.exact(name).trim() || undefined;
  }

  number(name: string): number | undefined {
    return this.text(name) === undefined ? undefined : Number(this.text(name));
  }

  /** Those that are not empty. */
  lines(name: string): string[] {
    return (
      this.exact(name)
        .match(/\S.*/g)
        ?.map((line) => line.trim()) ?? []
    );
  }

  /** Of a field that is repeated. */
  each(name: string): string[] {
    return this.data.getAll(name) as string[];
  }

  /** The values of the boxes that are ticked. */
  ticked(name: string): string[] {
    return this.each(name);
  }
}

interface Form {
  fields: Child;
  concerns?: Concerns;
  verb: string;
  isDangerous?: boolean;
  submit: (answers: Answers) => Promise<unknown>;
}

export interface Question extends Omit<Form, "submit"> {
  /** Its submit stops when closed says so. Any other cannot be cancelled once it has been sent. */
  isCancellable?: boolean;
  isWide?: boolean;
  submit: (answers: Answers, closed: AbortSignal) => Promise<unknown>;
}

/** A failure shows in the form, which keeps what was typed. */
export function form(
  { fields, concerns = {}, verb, isDangerous, submit }: Form,
  cancel?: Child,
): HTMLFormElement {
  const failure = h("div", { class: "failure" });
  const go = h("button", { type: "submit", class: isDangerous ? "danger solid" : "primary" }, verb);
  let attempt = new AbortController();

  const showFailure = (error: unknown) => {
    if (!complain(element, error, concerns, attempt.signal))
      fill(failure, notice("bad", messageOf(error)));
  };
  const onsubmit = (event: Event) => {
    event.preventDefault();
    if (go.hasAttribute("aria-busy")) return;
    go.setAttribute("aria-busy", "true");
    fill(failure);
    attempt.abort();
    attempt = new AbortController();
    submit(new Answers(new FormData(element)))
      .catch(showFailure)
      .finally(() => go.removeAttribute("aria-busy"));
  };
  const element = h("form", { onsubmit }, fields, failure, h("footer", {}, cancel, go));
  return element;
}

class Modal {
  readonly #closing = new AbortController();
  readonly closed = this.#closing.signal;
  readonly node = h("dialog");
  /** Escape then does nothing. */
  isPinned = false;

  constructor(private readonly title: string) {}

  close = (): void => {
    this.#closing.abort();
    this.node.close();
    this.node.remove();
  };

  show(content: Child, until?: AbortSignal): HTMLElement {
    const whileOpen = { signal: this.closed };
    const onCancel = (event: Event) => (this.isPinned ? event.preventDefault() : this.close());
    // A browser lets a page refuse only one Escape in a row.
    const onClose = () => (this.isPinned ? this.node.showModal() : this.close());

    this.node.ariaLabel = this.title;
    this.node.addEventListener("cancel", onCancel, whileOpen);
    this.node.addEventListener("close", onClose, whileOpen);
    until?.addEventListener("abort", this.close, whileOpen);
    document.body.append(fill(this.node, h("h2", {}, this.title), content));
    this.node.showModal();
    return this.node;
  }
}

export function openDialog(title: string, content: (close: () => void) => Child): HTMLElement {
  const modal = new Modal(title);
  return modal.show(content(modal.close), sessionSignal());
}

export function ask(title: string, question: Question): void {
  const modal = new Modal(title);
  const cancel = button("Cancel", () => modal.isPinned || modal.close());
  const pin = (isPinned: boolean) => (cancel.ariaDisabled = String((modal.isPinned = isPinned)));

  async function submit(answers: Answers): Promise<void> {
    pin(!question.isCancellable);
    await question.submit(answers, modal.closed).finally(() => pin(false));
    modal.close();
  }
  modal.node.classList.toggle("wide", Boolean(question.isWide));
  modal.show(form({ ...question, submit }, cancel), sessionSignal());
}

/**
 * For what cannot be undone. describe says what that is, as of now. A question can stand for
 * hours, so it is called again at the answer, and a change is shown first. That happens only once,
 * since some counts never stand still.
 */
export async function confirm(
  title: string,
  describe: () => Child | Promise<Child>,
  verb: string,
  submit: (answers: Answers) => Promise<unknown>,
  fields?: Child,
): Promise<void> {
  const warning = h("div", { class: "warning" }, await describe());
  let hasChanged = false;

  async function submitIfCurrent(answers: Answers): Promise<unknown> {
    const current = hasChanged ? warning : h("div", {}, await describe());
    if (current.textContent === warning.textContent) return submit(answers);

    fill(warning, [...current.childNodes]);
    hasChanged = true;
    throw new Error("This has changed since it was shown. Read it again before you go on.");
  }
  ask(title, { fields: [warning, fields], verb, submit: submitIfCurrent, isDangerous: true });
}

export function secretLine(secret: string, label: string): Child {
  return h("div", { class: "secret" }, row(code(secret), copyButton(secret, label)));
}

/** It is the only copy, so only its button closes it, whatever becomes of the sign-in. */
export function showOnce(title: string, secret: string, purpose: Child, more?: Child): void {
  const modal = new Modal(title);

  modal.isPinned = true;
  addEventListener("beforeunload", (event) => event.preventDefault(), { signal: modal.closed });
  modal.show([
    h("p", {}, purpose, " It is shown only now, so keep it somewhere safe."),
    secretLine(secret, "Copy the secret"),
    more,
    h("footer", {}, button("Done", modal.close, { kind: "primary" })),
  ]);
}
