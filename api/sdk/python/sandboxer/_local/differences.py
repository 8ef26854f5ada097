"""What a sync must send and remove."""

import base64
import stat
import time
from collections.abc import Container
from itertools import accumulate
from pathlib import Path

from sandboxer._local.archive import MODE_BITS, seconds_of
from sandboxer._local.git_ignore import ignored_among
from sandboxer._local.tree import Entry, TreeFilter, walk
from sandboxer.models import FileEntry

Mark = tuple[object, ...]
"""What two entries have in common if one need not be sent."""

FOLDER: Mark = ("directory",)


def exact(text: str | None, encoded: str | None) -> bytes:
    return base64.b64decode(encoded) if encoded else (text or "").encode()


def remote_mark(entry: FileEntry) -> Mark:
    if entry.type == "file":
        return "file", entry.size, int(entry.mode, 8) & MODE_BITS, entry.modified_at.timestamp()
    if entry.type == "symlink":
        return "symlink", exact(entry.target, entry.target_base64)
    return (entry.type,)


def local_mark(entry: Entry) -> Mark:
    status = entry.status
    if stat.S_ISREG(status.st_mode):
        return "file", status.st_size, status.st_mode & MODE_BITS, seconds_of(status)
    return ("symlink", entry.target) if entry.target else FOLDER


def it_and_above(name: bytes) -> list[bytes]:
    return list(accumulate(name.split(b"/"), lambda parent, leaf: parent + b"/" + leaf))


def is_within(name: bytes, tops: Container[bytes]) -> bool:
    return any(path in tops for path in it_and_above(name))


class Differences:
    def __init__(self, folder: Path, leaves_out: TreeFilter, there: dict[bytes, Mark]) -> None:
        self.folder, self.filter = folder, leaves_out
        self.extras = dict(there)
        """What is only there, each folder before its content."""
        self.to_send: set[bytes] = set()
        """With the folders above them."""
        self.in_the_way: set[bytes] = set()
        """A folder on one side only. What is there is among the extras."""
        self.links: set[bytes] = set()
        self.changed_files = self.newest = 0
        for entry in walk(folder, leaves_out):
            self.compare(entry)

    def compare(self, entry: Entry) -> None:
        here, there = local_mark(entry), self.extras.get(entry.name)
        if there and (here == FOLDER) != (there == FOLDER):
            self.in_the_way.add(entry.name)
        elif there:
            del self.extras[entry.name]
        if entry.target:
            self.links.add(entry.name)
        if here != there:
            self.to_send.update(it_and_above(entry.name))
        if here not in (there, FOLDER):
            self.changed_files += 1
            if (modified := seconds_of(entry.status)) <= time.time():
                self.newest = max(self.newest, modified)

    def to_remove(self) -> list[bytes]:
        """Without a filter, whole trees. With one, each entry before its folder, which may stay."""
        if self.filter.is_empty:
            return [name for name in self.extras if name.rpartition(b"/")[0] not in self.extras]
        names = [name for name in self.extras if not is_within(name, self.filter.ignored)]
        if self.filter.asks_git:
            # Git cannot be asked about what is behind a link, so that stays.
            names = [name for name in names if not is_within(name.rpartition(b"/")[0], self.links)]
            asked = [n + b"/" * (self.extras[n] == FOLDER) for n in names if n not in self.links]
            ignored = ignored_among(self.folder, asked)
            names = [name for name in names if not is_within(name, ignored)]
        return names[::-1]
