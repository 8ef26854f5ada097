// Sending files to a folder. It takes XMLHttpRequest, since fetch does not tell how far it is.
import { call, checked, credentialsOf, get, type models, noAnswer, path, unless } from "../api";
import { type Child, fill, h } from "../dom";
import { bytes, counted, listed, visible } from "../format";
import { currentSession, sessionSignal } from "../session";
import { toast } from "../widgets/button";
import { ask } from "../widgets/dialog";

export interface Folder {
  /** If not, only a write in place keeps a file's owner. */
  canSetOwner: boolean;
  urlOf: (route: string, file: { name: string }) => string;
  rename: (from: string, to: string) => Promise<void>;
  refresh: () => unknown;
}

/**
 * A write that is cut short changes nothing. Once its last byte has left, the daemon finishes it
 * whatever the browser does, so it is heard out then.
 */
async function put(
  target: string,
  file: File,
  bar: HTMLProgressElement,
  cancelled: AbortSignal,
): Promise<void> {
  const [sending, session] = [new XMLHttpRequest(), currentSession()];
  const abort = () => sending.abort();

  cancelled.throwIfAborted();
  sending.open("PUT", target);
  for (const header of Object.entries(credentialsOf(session))) sending.setRequestHeader(...header);
  if (file.size) cancelled.addEventListener("abort", abort);
  sending.upload.onprogress = ({ loaded }) => (bar.value = loaded / (file.size || 1));
  sending.upload.onload = () => cancelled.removeEventListener("abort", abort);
  await new Promise((ended) => {
    sending.onloadend = ended;
    sending.send(file);
  });

  const { status, responseText } = sending;
  if (!status) throw noAnswer();
  await checked(new Response(responseText || null, { status }), session);
}

/** Beside the old file first, so that Cancel spares that even after the last byte has left. */
async function putBeside(
  old: models.FileEntry,
  file: File,
  folder: Folder,
  bar: HTMLProgressElement,
  cancelled: AbortSignal,
): Promise<void> {
  const staged = { name: `.sandboxer-${crypto.randomUUID()}` };
  const likeOld = path`&mode=${old.mode}&user=${old.uid}:${old.gid}`;
  const signedIn = sessionSignal();

  try {
    await put(folder.urlOf("/content", staged) + likeOld, file, bar, cancelled);
    cancelled.throwIfAborted();
    await folder.rename(staged.name, file.name);
  } catch (error) {
    if (!signedIn.aborted) await unless("not_found", call("DELETE", folder.urlOf("", staged)));
    throw error;
  }
}

async function upload(
  file: File,
  folder: Folder,
  bar: HTMLProgressElement,
  cancelled: AbortSignal,
): Promise<void> {
  const old = await unless("not_found", get<models.FileEntry>(folder.urlOf("/stat", file)));
  const putInPlace = () => put(folder.urlOf("/content", file), file, bar, cancelled);

  // A mounted file cannot be renamed over, and a file's owner may have no rights in its folder.
  if (old?.type === "file" && folder.canSetOwner)
    await putBeside(old, file, folder, bar, cancelled).catch(putInPlace);
  else await putInPlace();
}

async function send(
  files: File[],
  folder: Folder,
  status: HTMLElement,
  cancelled: AbortSignal,
): Promise<void> {
  const done: string[] = [];
  try {
    for (const file of files) {
      const [name, bar] = [visible(file.name), h("progress", { "aria-label": "Progress" })];
      fill(status, h("small", {}, name), bar);
      await upload(file, folder, bar, cancelled);
      done.push(name);
    }
  } finally {
    fill(status);
    if (done.length === files.length && !cancelled.aborted) toast("Uploaded.");
    else if (done.length) toast(`Uploaded before it stopped: ${listed(done)}.`, "bad");
    void folder.refresh();
  }
}

async function replacedBy(files: File[], folder: Folder): Promise<string[]> {
  const replaced = [];
  for (const file of files) {
    const stat = get<models.FileEntry>(`${folder.urlOf("/stat", file)}&follow=true`);
    const entry = await unless("not_found", stat);
    if (entry?.type === "file") replaced.push(`${visible(file.name)} (${bytes(entry.size)})`);
  }
  return replaced;
}

export function offerUpload(folder: Folder): void {
  const picker = h("input", {
    type: "file",
    multiple: true,
    required: true,
    "aria-label": "Files",
  });
  const offer = (title: string, fields: Child, replaces?: File[]) => {
    const status = h("div", { class: "failure" });

    ask(title, {
      fields: [fields, status],
      verb: replaces ? "Replace" : "Upload",
      isDangerous: Boolean(replaces),
      isCancellable: true,
      async submit(_, cancelled) {
        const files = replaces ?? [...(picker.files ?? [])];
        const replaced = replaces ? [] : await replacedBy(files, folder);

        cancelled.throwIfAborted();
        if (!replaced.length) return send(files, folder, status, cancelled);
        const warning = `The present content of ${listed(replaced)} is gone for good.`;
        offer(
          `Replace ${counted(replaced.length, "file")}?`,
          h("p", { class: "warning" }, warning),
          files,
        );
      },
    });
  };
  offer("Upload files", picker);
}
