"""Texts that are planted, and then looked for in raw bytes."""

import base64
import contextlib
import os
from pathlib import Path

from harness.common import MIB
from harness.sandbox import Sandbox

OVERLAP = 256


def new_marker(name):
    return f"{name}-{os.urandom(12).hex()}"


def in_base64(text):
    return base64.b64encode(text.encode()).decode()


def _data_of(path):
    """Pieces that overlap, without the holes."""
    with open(path, "rb") as file, contextlib.suppress(OSError):
        fd, at = file.fileno(), 0
        while True:
            at = os.lseek(fd, at, os.SEEK_DATA)
            end = min(os.lseek(fd, at, os.SEEK_HOLE), at + 16 * MIB)
            yield os.pread(fd, end - at + OVERLAP, at)
            at = end


def markers_in(path, markers):
    return {marker for data in _data_of(path) for marker in markers if marker.encode() in data}


def files_with(top, markers, since=0):
    """By path. Files that have not changed since a marker was made cannot have it."""
    found, seen = {}, set()
    for path in [top] if top.is_file() else top.rglob("*"):
        with contextlib.suppress(FileNotFoundError):
            info = path.lstat()
            if path.is_file() and info.st_mtime >= since and (info.st_dev, info.st_ino) not in seen:
                seen.add((info.st_dev, info.st_ino))
                if here := markers_in(path, markers):
                    found[str(path.relative_to(top))] = here
    return found


def processes_with(markers):
    found = set()
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            line = path.read_text(errors="replace")
            found |= {marker for marker in markers if marker in line}
    return found


def marked(daemon, marker, **options):
    """It is on the sandbox's disk, in its memory and in its row."""
    box = Sandbox(daemon, labels={"mark": marker}, **options)
    box.sh(f"echo {marker} >/mark; echo {marker} >/run/mark; sync")
    return box
