// Closing and erasing the account.
import { call, get, listIfAllowed, type models } from "../api";
import { type Child, h } from "../dom";
import { some } from "../format";
import { endSession, type Session } from "../session";
import { bullets, card, setting } from "../widgets/blocks";
import { button, toast } from "../widgets/button";
import { confirm, showOnce } from "../widgets/dialog";
import { input } from "../widgets/fields";

/** What the account has, as lines for a list. */
async function belongings() {
  const line = async (key: string, one: string) => some((await listIfAllowed(key))?.length, one);
  const [retention, snapshots, keys, ...rest] = await Promise.all([
    get<models.DataRetention>("/v1/data-retention"),
    listIfAllowed<models.Snapshot>("snapshots"),
    line("keys", "key"),
    line("images", "image"),
    line("volumes", "volume"),
    line("environments", "environment"),
    line("webhooks", "webhook"),
  ]);
  const { zeroDataRetention, archivedSandboxes, liveSandboxes = 0 } = retention;

  return {
    zeroDataRetention,
    boxes: some(
      archivedSandboxes + liveSandboxes,
      "sandbox, with its disk and memory",
      "sandboxes, with their disks and memory",
    ),
    live: some(liveSandboxes, "running or paused sandbox", "running or paused sandboxes"),
    keys,
    shareCodes: some(snapshots?.filter(({ shared }) => shared).length, "share code"),
    rest: [some(snapshots?.length, "snapshot"), ...rest],
  };
}

async function lossOfClosing(): Promise<Child> {
  const { zeroDataRetention: deletes, boxes, live, keys, shareCodes, rest } = await belongings();
  const reopening = "A recovery code reopens the account for 30 days.";

  return [
    deletes
      ? bullets(
          "With zero data retention this deletes at once, and reopening does not bring back:",
          [boxes],
        )
      : live && h("p", {}, `This stops ${live}.`),
    bullets("These end at once, for good:", [
      keys,
      shareCodes,
      "all hosted ports and SSH forwards",
    ]),
    bullets(`${reopening} Then it is erased, with:`, [!deletes && boxes, ...rest]) ||
      h("p", {}, `${reopening} Then it is erased.`),
  ];
}

async function lossOfErasing(): Promise<Child> {
  const { boxes, keys, rest } = await belongings();
  return bullets("This deletes at once, and cannot be undone:", [
    boxes,
    ...rest,
    keys,
    "the account and its name",
  ]);
}

export function leavingCard(session: Session): Child {
  const offer = (
    verb: string,
    meaning: string,
    describe: () => Promise<Child>,
    act: (body: object) => Promise<void>,
  ) => {
    const question = () =>
      confirm(
        `${verb}?`,
        describe,
        verb,
        (answers) => act({ confirm: answers.exact("confirm") }),
        input(`Type ${session.account} to confirm`, "confirm", { required: true }),
      );
    return setting(verb, meaning, button(verb, question, { kind: "danger" }));
  };

  async function close(body: object): Promise<void> {
    const answer = await call<models.CloseOwnAccountResult>("POST", "/v1/account/close", body);
    endSession(session);
    showOnce("Your recovery code", answer.recoveryCode, "It reopens the account within 30 days.");
  }

  async function erase(body: object): Promise<void> {
    await call("POST", "/v1/account/erase", body);
    endSession(session);
    toast("The account has been erased.");
  }

  const closing =
    "Keys end, and sandboxes stop; zero data retention deletes them. It can be reopened for 30 days.";
  const erasing = "All of its data is deleted at once. This cannot be undone.";
  return card(
    "Leaving",
    null,
    offer("Close account", closing, lossOfClosing, close),
    offer("Erase permanently", erasing, lossOfErasing, erase),
  );
}
