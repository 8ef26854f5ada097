"""Makes a tar of a folder piece by piece. The tar program could not follow our filters."""

import os
import stat
import tarfile
from collections.abc import Iterator, Mapping
from pathlib import Path

from sandboxer._local.patterns import LeavesOut
from sandboxer._local.tree import Entry, walk
from sandboxer._sync_io import CHUNK_SIZE
from sandboxer.errors import SandboxerError

MODE_BITS = 0o1777
"""Set-ID bits stay behind, as owners do."""


def seconds_of(status: os.stat_result) -> int:
    return max(status.st_mtime_ns // 10**9, 0)


def header(
    name: bytes, kind: bytes, status: os.stat_result | None, size: int = 0, target: bytes = b""
) -> bytes:
    info = tarfile.TarInfo(name.decode("latin-1"))
    info.type, info.size, info.linkname = kind, size, target.decode("latin-1")
    info.mode, info.mtime = (
        (status.st_mode & MODE_BITS, seconds_of(status)) if status else (0o600, 0)
    )
    return info.tobuf(tarfile.GNU_FORMAT, "latin-1")


def padding(size: int) -> bytes:
    return bytes(-size % tarfile.BLOCKSIZE)


def file_pieces(entry: Entry, linked: dict[tuple[int, int], bytes]) -> Iterator[bytes]:
    try:
        # It may have been swapped for a link or a pipe since the walk saw it.
        descriptor = os.open(entry.path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    except FileNotFoundError:
        return
    with open(descriptor, "rb", buffering=0) as file:
        status = os.fstat(descriptor)
        if status.st_nlink > 1:
            first = linked.setdefault((status.st_dev, status.st_ino), entry.name)
            if first != entry.name:
                yield header(entry.name, tarfile.LNKTYPE, status, target=first)
                return
        yield header(entry.name, tarfile.REGTYPE, status, left := status.st_size)
        while left:
            if not (piece := file.read(min(left, CHUNK_SIZE))):
                path = os.fsdecode(entry.path)
                raise SandboxerError(f"{path} shrank while it was sent; try again")
            left -= len(piece)
            yield piece
        yield padding(status.st_size)


def pieces(folder: Path, leaves_out: LeavesOut, extras: Mapping[str, bytes]) -> Iterator[bytes]:
    for name, content in extras.items():
        yield header(name.encode(), tarfile.REGTYPE, None, len(content))
        yield content + padding(len(content))
    yield header(b".", tarfile.DIRTYPE, folder.stat())
    linked: dict[tuple[int, int], bytes] = {}
    for entry in walk(folder, leaves_out):
        if stat.S_ISREG(entry.status.st_mode):
            yield from file_pieces(entry, linked)
        else:
            kind = tarfile.SYMTYPE if entry.target else tarfile.DIRTYPE
            yield header(entry.name, kind, entry.status, target=entry.target)


def packed(
    folder: Path, leaves_out: LeavesOut, extras: Mapping[str, bytes] | None = None
) -> Iterator[bytes]:
    """extras are files that the folder lacks, by their paths."""
    chunk = bytearray()
    for piece in pieces(folder, leaves_out, extras or {}):
        chunk += piece
        if len(chunk) >= CHUNK_SIZE:
            yield bytes(chunk)
            chunk.clear()
    yield bytes(chunk) + bytes(2 * tarfile.BLOCKSIZE)
