"""What a build is sent: its context, with the Dockerfile and the secrets in a folder apart."""

import codecs
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from sandboxer._local.archive import packed
from sandboxer._local.docker_ignore import docker_ignoring
from sandboxer._local.tree import LocalPath, check_folder, with_home
from sandboxer.errors import InvalidRequestError, TooLargeError

EXTRAS = ".sandboxer-build"
TEXT_MAX_MIB = 4
SECRET_MAX_MIB = 1


def text_in(path: Path) -> bytes:
    with path.open("rb") as file:
        text = file.read((TEXT_MAX_MIB << 20) + 1)
    if len(text) > TEXT_MAX_MIB << 20:
        raise TooLargeError(f"{path} has more than {TEXT_MAX_MIB} MiB; is it the right file?")
    if b"\0" in text or text.decode(errors="ignore").encode() != text:
        raise InvalidRequestError(f"{path} is not text in UTF-8; save it as that")
    # With a CR in them, a heredoc's lines would be other commands.
    return text.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")


def first_there(*paths: Path) -> Path | None:
    return next((path for path in paths if path.exists()), None)


def checked_secret(id: str, value: str | bytes) -> bytes:
    if not re.fullmatch(r"[\w-][\w.-]{0,254}", id, re.ASCII):
        raise InvalidRequestError(
            f"{id!r} is no id for a secret; "
            "use letters, digits, '-', '_' and '.', with no '.' first"
        )
    if not isinstance(value, str | bytes):
        raise TypeError(f"the secret {id} must be text or bytes, not {type(value).__name__}")
    content = value.encode() if isinstance(value, str) else value
    if len(content) > SECRET_MAX_MIB << 20:
        raise TooLargeError(f"the secret {id} has more than {SECRET_MAX_MIB} MiB; split it")
    return content


def build_context(
    context: LocalPath, dockerfile: LocalPath | None, secrets: Mapping[str, str | bytes]
) -> Iterator[bytes]:
    """It raises at once for all but the context's own files, which are read as they are sent."""
    check_folder(folder := with_home(context))
    usual = folder / "Dockerfile", folder / "Containerfile"
    steps = with_home(dockerfile) if dockerfile else first_there(*usual)
    if not steps:
        raise InvalidRequestError(f"{folder} has no Dockerfile; add one, or name one as dockerfile")

    extras = {"Dockerfile": text_in(steps)}
    if rules := first_there(Path(f"{steps}.dockerignore"), folder / ".dockerignore"):
        extras["dockerignore"] = text_in(rules)
    extras |= {f"secrets/{id}": checked_secret(id, value) for id, value in secrets.items()}
    leaves_out = docker_ignoring(extras.get("dockerignore", b"") + f"\n{EXTRAS}".encode())
    return packed(folder, leaves_out, {f"{EXTRAS}/{name}": text for name, text in extras.items()})
