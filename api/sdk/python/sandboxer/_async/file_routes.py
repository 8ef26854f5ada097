"""The operations on files, which a sandbox and a volume have under different names."""

from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

from sandboxer._async.operations import AsyncOperations
from sandboxer._async_io import AsyncOutcome
from sandboxer.models import FileEntry


@dataclass(frozen=True)
class AsyncFileRoutes:
    read: Callable[..., AsyncGenerator[bytes, None]]
    write: Callable[..., AsyncOutcome[None]]
    list: Callable[..., AsyncGenerator[FileEntry, None]]
    stat: Callable[..., AsyncOutcome[FileEntry]]
    mkdir: Callable[..., AsyncOutcome[None]]
    move: Callable[..., AsyncOutcome[None]]
    remove: Callable[..., AsyncOutcome[None]]
    get_archive: Callable[..., AsyncGenerator[bytes, None]]
    put_archive: Callable[..., AsyncOutcome[None]]
    tree: Callable[..., AsyncGenerator[dict[str, Any], None]]

    @classmethod
    def of_sandbox(cls, client: AsyncOperations, id: str) -> Self:
        return cls(
            read=partial(client.read_file, id),
            write=partial(client.write_file, id),
            list=partial(client.list_files, id),
            stat=partial(client.stat_file, id),
            mkdir=partial(client.make_directory, id),
            move=partial(client.move_file, id),
            remove=partial(client.remove_file, id),
            get_archive=partial(client.get_archive, id),
            put_archive=partial(client.put_archive, id),
            tree=partial(client.list_tree, id),
        )

    @classmethod
    def of_volume(cls, client: AsyncOperations, id: str) -> Self:
        return cls(
            read=partial(client.read_volume_file, id),
            write=partial(client.write_volume_file, id),
            list=partial(client.list_volume_files, id),
            stat=partial(client.stat_volume_file, id),
            mkdir=partial(client.make_volume_directory, id),
            move=partial(client.move_volume_file, id),
            remove=partial(client.remove_volume_file, id),
            get_archive=partial(client.get_volume_archive, id),
            put_archive=partial(client.put_volume_archive, id),
            tree=partial(client.list_volume_tree, id),
        )
