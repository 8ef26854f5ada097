"""Walks a folder, without what is to be left out."""

import os
import stat
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from sandboxer._local.git_ignore import ignored_in
from sandboxer._local.patterns import LeavesOut, excluding

LocalPath = str | os.PathLike[str]


class Entry(NamedTuple):
    name: bytes
    """From the top of the tree."""
    path: bytes
    status: os.stat_result
    target: bytes
    """Of a symbolic link."""


class TreeFilter:
    def __init__(self, folder: Path, exclude: Sequence[str], gitignore: bool) -> None:
        self.excludes, self.asks_git = excluding(exclude), gitignore
        self.ignored = ignored_in(folder) if gitignore else set()
        self.is_empty = not exclude and not gitignore

    def __call__(self, name: bytes, is_folder: bool) -> bool:
        return name in self.ignored or self.excludes(name, is_folder)


def with_home(local: LocalPath) -> Path:
    return Path(os.path.expanduser(local))


def check_folder(folder: Path) -> None:
    """Raises the system's own error, which names it."""
    os.scandir(folder).close()


def walk(folder: Path, leaves_out: LeavesOut, parent: bytes = b"") -> Iterator[Entry]:
    """Files, folders and links, each folder before its content. Links are not followed."""
    top = os.fsencode(folder)
    for leaf in sorted(os.listdir(os.path.join(top, parent))):
        name, path = parent + leaf, os.path.join(top, parent + leaf)
        try:
            status = os.lstat(path)
            is_folder, is_link = stat.S_ISDIR(status.st_mode), stat.S_ISLNK(status.st_mode)
            can_be_sent = is_folder or is_link or stat.S_ISREG(status.st_mode)
            if can_be_sent and not leaves_out(name, is_folder):
                yield Entry(name, path, status, os.readlink(path) if is_link else b"")
                if is_folder:
                    yield from walk(folder, leaves_out, name + b"/")
        except FileNotFoundError:
            continue  # it was removed since it was listed
