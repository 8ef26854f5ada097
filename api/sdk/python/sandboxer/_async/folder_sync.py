"""Sends the files of a folder whose size, mode or time differs from their copy's."""

import os
import time
from collections.abc import Sequence
from contextlib import aclosing
from pathlib import Path
from typing import Any

from sandboxer._async.file_routes import AsyncFileRoutes
from sandboxer._async_io import off_loop, sleep
from sandboxer._changes import Synced
from sandboxer._codec import decode
from sandboxer._local.archive import packed
from sandboxer._local.differences import Differences, Mark, exact, remote_mark
from sandboxer._local.tree import TreeFilter, check_folder
from sandboxer.errors import (
    ApiError,
    ConflictError,
    ConnectionFailedError,
    NotFoundError,
    TooLargeError,
)
from sandboxer.models import FileEntry

# More than a sandbox's disk has inodes by default. The guest decides how many it lists.
ENTRIES_MAX = 2_000_000


class AsyncFolderSync:
    def __init__(self, routes: AsyncFileRoutes, path: str | bytes, how: dict[str, Any]) -> None:
        self.routes, self.path, self.how = routes, os.fsencode(path), how

    async def listing(self, exclude: Sequence[str]) -> dict[bytes, Mark] | None:
        """None if the folder is not there."""
        marks: dict[bytes, Mark] = {}
        events = self.routes.tree(path=self.path, exclude=exclude, **self.how)
        try:
            async with aclosing(events):
                async for event in events:
                    if event["type"] == "end":
                        return marks
                    if len(marks) == ENTRIES_MAX:
                        raise TooLargeError(
                            f"{os.fsdecode(self.path)} has over {ENTRIES_MAX} entries; "
                            "leave some out with exclude"
                        )
                    if event["type"] == "entry":
                        entry = decode(FileEntry, event["entry"])
                        marks[exact(entry.name, entry.name_base64)] = remote_mark(entry)
        except NotFoundError as error:
            if error.errno != "ENOENT":
                raise
            return None
        raise ConnectionFailedError("the daemon's answer ended early")

    async def remove_extras(self, differences: Differences) -> int:
        removed, blocking = 0, set(differences.in_the_way)
        for name in await off_loop(differences.to_remove):
            path = self.path + b"/" + name
            try:
                await self.routes.remove(
                    path=path, recursive=differences.filter.is_empty, **self.how
                )
                removed += 1
            except ApiError as error:
                if error.errno == "ENOTEMPTY":
                    continue  # it holds something that is left out
                if error.errno != "ENOENT":
                    raise
            blocking.discard(name)
        if blocking:
            raise ConflictError(
                f"{os.fsdecode(min(blocking))!r} is a folder on one side only, and replacing it "
                "could delete what is excluded or ignored; remove one of them"
            )
        return removed

    async def run(
        self, folder: Path, exclude: Sequence[str], gitignore: bool, delete: bool
    ) -> Synced:
        check_folder(folder)
        leaves_out = await off_loop(TreeFilter, folder, exclude, gitignore)
        there = await self.listing(exclude)
        differences = await off_loop(Differences, folder, leaves_out, there or {})
        if differences.in_the_way and not delete:
            raise ConflictError(
                f"{os.fsdecode(min(differences.in_the_way))!r} is a folder on one side only; "
                "remove one of them, or pass delete=True"
            )
        removed = await self.remove_extras(differences) if delete else 0

        if there is None or differences.to_send:
            # An archive has whole seconds, so a later change in the same second would go unseen.
            await sleep(max(differences.newest + 1.02 - time.time(), 0))
            archive = packed(folder, lambda name, _: name not in differences.to_send)
            await self.routes.put_archive(archive, path=self.path, **self.how)
        return Synced(differences.changed_files, removed)
