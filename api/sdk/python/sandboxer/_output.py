"""What a command is given, and what it gives back."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from pathlib import PurePath
from typing import Literal, Self, TypedDict

from sandboxer._ends import Cut, text_of
from sandboxer.errors import CommandFailedError
from sandboxer.models import TerminalSizeOptions

Argv = str | PurePath | Sequence[str | bytes | PurePath]
"""A line for sh, or a program and its arguments, which no shell sees."""

OnText = Callable[[str], object] | None
"""With AsyncSandbox and AsyncClient it may be async, and is awaited before the next piece."""

KEPT_BYTES = 4 << 20


class CommandOptions(TypedDict, total=False):
    env: Mapping[str, str]
    cwd: str | PurePath
    user: str
    timeout_ms: int | timedelta
    """Then all of its processes are killed, and the exit code is 124."""
    terminal: TerminalSizeOptions
    """Run it on a terminal of this size. All its output is then stdout."""


def argv_of(command: Argv) -> Sequence[str | bytes | PurePath]:
    if isinstance(command, PurePath):
        return [command]
    return ["sh", "-c", command] if isinstance(command, str) else command


@dataclass(frozen=True, slots=True)
class Output:
    """A piece of output. It can end in the middle of a line or a character."""

    stream: Literal["stdout", "stderr"]
    data: bytes
    offset: int
    lost: int
    """This many bytes before it were no longer kept."""


@dataclass(frozen=True, repr=False)
class Result:
    exit_code: int
    signal: int | None
    timed_out: bool
    stdout_bytes: bytes
    stderr_bytes: bytes
    truncated: bool
    """Output is missing: there was more than max_output, or the sandbox no longer kept it."""
    stdout_cut: Cut | None = None
    stderr_cut: Cut | None = None
    """Where the bytes lack their middle, and how much. The text has a line there that says so."""
    out_of_memory: bool = False
    """It was killed because the sandbox ran out of memory."""
    memory_limit_mib: int | None = None
    """If so, how much of that all commands have together."""

    @property
    def stdout(self) -> str:
        return text_of(self.stdout_bytes, self.stdout_cut)

    @property
    def stderr(self) -> str:
        return text_of(self.stderr_bytes, self.stderr_cut)

    def check(self) -> Self:
        """Raises CommandFailedError unless the exit code is 0."""
        if self.exit_code:
            ending = "timed out" if self.timed_out else f"exited with {self.exit_code}"
            if self.out_of_memory:
                ending = (
                    f"ran out of memory, of which commands have {self.memory_limit_mib} MiB "
                    "(give the sandbox more memory_mib)"
                )
            # As a literal, so that a guest's escape sequences do not reach a terminal.
            raise CommandFailedError(f"the command {ending}: {self.stderr[-1000:]!r}")
        return self

    def __repr__(self) -> str:
        output = f"stdout={self.stdout[:200]!r}, stderr={self.stderr[:200]!r}"
        return f"Result(exit_code={self.exit_code}, {output})"
