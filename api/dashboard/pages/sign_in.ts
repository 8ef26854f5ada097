import { call, type models, path } from "../api";
import { type Child, h } from "../dom";
import { counted } from "../format";
import { forgetShells, runningShells } from "../sandbox/shells";
import { beginSession, endSession, type Session } from "../session";
import { code } from "../widgets/blocks";
import { button } from "../widgets/button";
import { FieldError } from "../widgets/complaints";
import { ask, confirm, form, showOnce } from "../widgets/dialog";
import { input } from "../widgets/fields";

const PUBLIC = { isPublic: true };

export async function signIn(secret: string): Promise<void> {
  beginSession(await call<Session>("POST", "/dashboard/sign-in", { secret }, PUBLIC));
}

export function offerSignIn(secret: string): Promise<void> {
  const warning = [
    "Another page sent you here with it. Go on only if it is your own: in a stranger's account, ",
    "whatever you type or upload is theirs.",
  ];
  return confirm(
    "Use this sign-in link?",
    () => warning,
    "Use the link",
    () => signIn(secret),
  );
}

export async function signOut(session: Session): Promise<void> {
  async function leave(): Promise<void> {
    await call("DELETE", path`/v1/sign-ins/${session.id}`);
    forgetShells(session);
    endSession(session);
  }
  const describe = async () =>
    `This ends ${counted(await runningShells(session), "terminal")}, with the jobs that run there.`;

  await ((await runningShells(session))
    ? confirm("Sign out?", describe, "Sign out", leave)
    : leave());
}

/** The key is used once, and not kept. */
async function signInWithKey(key = ""): Promise<void> {
  if (!/^sbx_\w+$/.test(key))
    throw new FieldError("key", "A key starts with sbx_ and has no spaces.");
  const extras = { ...PUBLIC, headers: { Authorization: `Bearer ${key}` } };
  const { url } = await call<models.CreateSignInResult>("POST", "/v1/sign-ins", {}, extras);
  await signIn(new URL(url).hash.slice(1));
}

function reopen(): void {
  ask("Reopen a closed account", {
    fields: input("Recovery code", "recoveryCode", { type: "password", required: true }),
    concerns: { recoveryCode: /recovery code/ },
    verb: "Reopen",
    async submit(answers) {
      const body = { recoveryCode: answers.text("recoveryCode") };
      const { secret } = await call<models.AccountWithKey>(
        "POST",
        "/v1/account/reopen",
        body,
        PUBLIC,
      );
      const purpose = "The account is open again. Its old keys are gone, and this is its first.";
      showOnce("Your new key", secret, purpose);
      await signInWithKey(secret);
    },
  });
}

export function signInPage(): Child {
  const withKey = form({
    fields: input("Or use an API key", "key", { type: "password", required: true }),
    concerns: { key: /\bkey\b/ },
    verb: "Sign in",
    submit: (answers) => signInWithKey(answers.text("key")),
  });

  return h(
    "main",
    { class: "gate" },
    h(
      "div",
      { class: "card" },
      h("img", { src: "icon.svg", alt: "" }),
      h("h1", {}, "Sign in to Sandboxer"),
      h("p", {}, "Run ", code("sbx dashboard"), " and open the link that it prints."),
      withKey,
    ),
    button("Reopen a closed account", reopen, { kind: "quiet" }),
  );
}
