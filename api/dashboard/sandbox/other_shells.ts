// The shells in a sandbox that no tab of this browser shows, so that none is forgotten.
import { get, type models, path } from "../api";
import type { Child } from "../dom";
import { time } from "../format";
import { card, code } from "../widgets/blocks";
import { button } from "../widgets/button";
import { confirm } from "../widgets/dialog";
import { type Live, live } from "../widgets/live";
import { Table } from "../widgets/table";
import { forgetShell, hangUp, SHELL_ARGV, shellsOf, shownShells } from "./shells";

interface Shell {
  id: string;
  path: string;
  startedAt: string;
  isOwn: boolean;
}

export function offerToEnd(shell: string, then: () => unknown): Promise<void> {
  const loss = () => "The jobs that run in it end too.";
  return confirm("End the shell?", loss, "End it", () => hangUp(shell).then(then));
}

async function shellsIn(sandboxId: string): Promise<Shell[]> {
  const target = path`/v1/sandboxes/${sandboxId}/commands`;
  const { commands } = await get<{ commands: models.CommandStatus[] }>(target);
  const shown = await shownShells();

  return commands
    .filter(({ argv, exit }) => !exit && argv.join() === SHELL_ARGV.join())
    .map(({ id, startedAt }) => ({ id, startedAt, path: target + path`/${id}` }))
    .filter((shell) => !shown.includes(shell.path))
    .map((shell) => ({ ...shell, isOwn: shellsOf(sandboxId).includes(shell.path) }));
}

/** Asking would wake the sandbox, so it does that only while isConnected says so. */
export function otherShells(
  signal: AbortSignal,
  sandboxId: string,
  isConnected: () => boolean,
  show: (shell: string) => void,
): Live {
  const actions = (shell: Shell): Child => {
    const offer = (text: string, action: () => unknown) =>
      button(text, action, { kind: "quiet", label: `${text} shell ${shell.id}` });
    const onEnded = () => {
      forgetShell(shell.path);
      shells = shells.filter(({ id }) => id !== shell.id);
      return list.refresh();
    };
    return [
      offer("Show", () => show(shell.path)),
      offer("End", () => offerToEnd(shell.path, onEnded)),
    ];
  };
  const table = new Table<Shell>({
    name: "Other shells",
    columns: {
      Shell: ({ id }) => code(id),
      Started: ({ startedAt }) => time(startedAt),
      From: ({ isOwn }) => (isOwn ? "This browser" : "Another browser, or before a fork"),
      Actions: actions,
    },
    whenEmpty: () => null,
  });
  let shells: Shell[] = [];

  async function load(): Promise<Shell[]> {
    // With monitoring off there is no list. The terminal tells of any other failure.
    if (isConnected()) shells = await shellsIn(sandboxId).catch(() => shells);
    return shells;
  }
  const render = (found: Shell[]) =>
    found.length > 0 && card("Other shells", null, table.show(found));
  const list: Live = live(signal, load, render, 5000);
  return list;
}
