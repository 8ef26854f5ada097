"""What watching and syncing a directory give."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class FileChange:
    change: Literal["created", "modified", "removed", "attributes", "lost"]
    """After lost, whose path is empty, changes are missing because they came too fast."""
    path: str
    """From the watched directory."""
    directory: bool
    path_base64: str | None
    """Its bytes, only if they are not UTF-8."""


@dataclass(frozen=True, slots=True)
class Synced:
    sent: int
    """Files and links."""
    removed: int
    """A folder that went with all its content counts once."""
