// Images that were made elsewhere: in a registry, or in a file.
import { path, query } from "../api";
import { h } from "../dom";
import { folded, input, labelled, side, tick } from "../widgets/fields";
import { askForImage, nameField, serverIn } from "./making";

export function pull(onMade: () => unknown): void {
  askForImage("Pull an image", {
    fields: [
      input("Reference", "reference", { required: true, placeholder: "python:3.12-slim" }),
      input("Name", "name", { maxlength: 255 }, "Optional. By default it is the reference."),
      folded(
        "A private registry",
        side(
          input("User name", "username"),
          input(
            "Password",
            "password",
            { type: "password", autocomplete: "new-password" },
            "It is not stored.",
          ),
        ),
        tick("Use plain HTTP", "plainHttp"),
      ),
    ],
    verb: "Pull",
    onMade,
    order(answers) {
      const content = {
        reference: answers.text("reference") ?? "",
        name: answers.text("name"),
        username: answers.text("username"),
        password: answers.exact("password") || undefined,
        plainHttp: answers.ticked("plainHttp").length > 0,
        ...serverIn(answers),
      };
      return {
        name: content.name ?? content.reference,
        method: "POST",
        target: "/v1/images",
        content,
      };
    },
  });
}

export function importFile(onMade: () => unknown): void {
  const picker = h("input", { type: "file", required: true });
  const kinds =
    "An OCI or docker save archive, a root tarball or an ext4 file. It may be compressed.";

  askForImage("Import an image", {
    fields: [nameField(), labelled("File", picker, kinds)],
    verb: "Import",
    onMade,
    order(answers) {
      const name = answers.text("name") ?? "";
      const target = path`/v1/images/${name}` + query(serverIn(answers));
      return { name, method: "PUT", target, content: picker.files?.[0] ?? new Blob() };
    },
  });
}
