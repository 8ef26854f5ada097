// Drawing a part of the page anew, without taking the user's focus or selected text away.
import { type Child, fill } from "../dom";

/** One end of a selection, described so that it can be found among new nodes. */
interface Mark {
  node: Text;
  offset: number;
  place: string;
  /** Among the texts with the same place. */
  index: number;
}

function textsIn(root: Node): Text[] {
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts: Text[] = [];

  while (walker.nextNode()) texts.push(walker.currentNode as Text);
  return texts;
}

/** A row is known by its first text, since rows come and go around it. */
function placeOf(text: Text): string {
  const row = text.parentElement?.closest("tr, li, dl > div");
  return JSON.stringify([row && textsIn(row)[0]?.data, text.data]);
}

function textsAt(place: string): Text[] {
  return textsIn(document.body).filter((text) => placeOf(text) === place);
}

function markOf(node: Text, offset: number): Mark {
  const place = placeOf(node);
  return { node, offset, place, index: textsAt(place).indexOf(node) };
}

function nodeOf({ node, place, index }: Mark): Text | undefined {
  return node.isConnected ? node : textsAt(place)[index];
}

/** Gives what selects the same text again, if it is still there. */
function noteSelection(element: Element): (() => void) | undefined {
  const selection = getSelection();
  const range = selection?.isCollapsed === false && selection.getRangeAt(0);
  if (!range || !range.intersectsNode(element)) return;

  const texts = textsIn(document.body).filter((text) => range.intersectsNode(text));
  const [first, last] = [texts[0], texts.at(-1)];
  if (!first || !last) return;

  const start = markOf(first, first === range.startContainer ? range.startOffset : 0);
  const end = markOf(last, last === range.endContainer ? range.endOffset : last.length);
  return () => {
    const [from, to] = [nodeOf(start), nodeOf(end)];
    if (from && to) selection.setBaseAndExtent(from, start.offset, to, end.offset);
  };
}

/** Gives what puts the keyboard's focus on the control with the same name. */
function noteFocus(element: Element): (() => void) | undefined {
  const nameOf = (control: Element) => control.getAttribute("aria-label") ?? control.textContent;
  const focused = document.activeElement as HTMLElement | null;
  if (!focused || !element.contains(focused)) return;

  return () => {
    const controls = [...element.querySelectorAll<HTMLElement>(focused.localName)];
    const same = focused.isConnected
      ? focused
      : controls.find((c) => nameOf(c) === nameOf(focused));
    same?.focus({ preventScroll: true });
  };
}

/** It takes a function, since making the new content can move nodes out of the old. */
export function redraw(element: Element, draw: () => Child): void {
  const restorers = [noteFocus(element), noteSelection(element)];

  fill(element, draw());
  for (const restore of restorers) restore?.();
}

export function refill(element: Element, ...children: Child[]): void {
  redraw(element, () => children);
}
