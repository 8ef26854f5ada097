"""What a piece of code gives back."""

from collections.abc import Callable

from sandboxer import models

OnResult = Callable[[models.CodeResult], object] | None


class CodeExecution(models.CodeRun):
    """What it has printed and shown. What it has raised is in error."""

    __slots__ = ()

    @property
    def text(self) -> str | None:
        """Of the value of its last expression."""
        return next((result.text for result in self.results if result.main), None)
