"""What git ignores. It is asked, since its rules lie in many files."""

import subprocess
import tempfile
from pathlib import Path

from sandboxer.errors import SandboxerError

NONE_IGNORED = 1


def git(folder: Path, *words: str, input: bytes = b"") -> subprocess.CompletedProcess[bytes]:
    # A repository's own settings could name a program for git to run.
    command = ["git", "-c", "core.fsmonitor=false", "-C", str(folder), *words]
    try:
        return subprocess.run(command, input=input, capture_output=True)
    except FileNotFoundError:
        raise SandboxerError("gitignore needs git; install it, or use exclude") from None


def ask(folder: Path, *words: str, input: bytes = b"") -> set[bytes]:
    if git(folder, "rev-parse", "--show-toplevel").returncode == 0:
        answer = git(folder, *words, input=input)
    else:
        # Outside a repository, an empty one stands in.
        with tempfile.TemporaryDirectory() as empty:
            git(folder, "init", "--quiet", "--bare", empty)
            answer = git(folder, "--git-dir", empty, "--work-tree=.", *words, input=input)
    if answer.returncode and not (input and answer.returncode == NONE_IGNORED):
        complaint = answer.stderr.decode(errors="replace").strip()
        raise SandboxerError(f"git could not tell what it ignores in {folder}: {complaint}")
    paths = (path.removeprefix(b"./").removesuffix(b"/") for path in answer.stdout.split(b"\0"))
    return set(filter(None, paths))


def ignored_in(folder: Path) -> set[bytes]:
    """An ignored folder stands for all that is in it."""
    return ask(
        folder, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"
    )


def ignored_among(folder: Path, paths: list[bytes]) -> set[bytes]:
    """They need not exist. That of a folder ends with a slash."""
    question = b"".join(b"./%s\0" % path for path in paths)
    # With its index, git refuses a path in a submodule.
    words = "check-ignore", "--no-index", "-z", "--stdin"
    return ask(folder, *words, input=question) if paths else set()
