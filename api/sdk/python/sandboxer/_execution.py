"""What a piece of code gives back."""

from collections.abc import Callable
from typing import Any

from sandboxer import models
from sandboxer._codec import decode

OnResult = Callable[[models.CodeResult], object] | None


def result_of(forms: dict[str, Any]) -> models.CodeResult:
    try:
        return decode(models.CodeResult, forms)
    except ValueError:  # the code may call any text a picture
        return decode(models.CodeResult, forms | dict.fromkeys(["png", "jpeg", "pdf"]))


class CodeExecution(models.CodeRun):
    """What it has printed and shown. What it has raised is in error."""

    __slots__ = ()

    @property
    def text(self) -> str | None:
        """Of the value of its last expression."""
        return next((result.text for result in self.results if result.main), None)
