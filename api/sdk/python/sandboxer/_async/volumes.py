from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from pathlib import PurePath
from typing import Self

from sandboxer import models
from sandboxer._async.file_routes import AsyncFileRoutes
from sandboxer._async.files import AsyncFileTree
from sandboxer._async.operations import AsyncOperations
from sandboxer._spelling import renaming
from sandboxer.errors import InvalidRequestError

Mount = models.NewSandboxOptionsVolumesItem


class AsyncVolume:
    """A disk that outlives sandboxes. It has one writer, or any number of readers."""

    def __init__(self, info: models.VolumeInfo, client: AsyncOperations) -> None:
        self.id, self.name = info.id, info.name
        self.info = info
        """As of the last call that gave it; see refresh."""
        self.files = AsyncFileTree(AsyncFileRoutes.of_volume(client, self.id))
        self._client = client

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name}>"

    async def refresh(self) -> models.VolumeInfo:
        self.info = await self._client.get_volume(self.id)
        return self.info

    async def clone(self, name: str, *, size_mib: int | None = None) -> Self:
        copy = await AsyncVolumes(self._client).clone(self.id, name, size_mib=size_mib)
        return type(self)(copy.info, self._client)

    async def delete(self) -> None:
        await self._client.delete_volume(self.id)


class AsyncVolumes:
    """The account's volumes."""

    def __init__(self, client: AsyncOperations) -> None:
        self._client = client

    async def _make(self, options: models.CreateVolumeOptions, size_mib: int | None) -> AsyncVolume:
        if size_mib is not None:
            options["size_mib"] = size_mib
        return AsyncVolume(await self._client.create_volume(**options), self._client)

    async def create(self, name: str, *, size_mib: int | None = None) -> AsyncVolume:
        return await self._make({"name": name}, size_mib)

    async def clone(self, source: str, name: str, *, size_mib: int | None = None) -> AsyncVolume:
        """A copy of source, which may be larger."""
        with renaming(from_="source"):
            return await self._make({"name": name, "from_": source}, size_mib)

    async def get(self, id_or_name: str) -> AsyncVolume:
        return AsyncVolume(await self._client.get_volume(id_or_name), self._client)

    async def list(self) -> AsyncGenerator[AsyncVolume, None]:
        async with aclosing(self._client.list_volumes()) as found:
            async for info in found:
                yield AsyncVolume(info, self._client)

    async def delete(self, id_or_name: str) -> None:
        await self._client.delete_volume(id_or_name)


Mounts = (
    Mapping[str, str | AsyncVolume] | Mapping[PurePath, str | AsyncVolume] | Sequence[str | Mount]
)
"""Volumes or their names by path, or a list of "NAME:PATH", "NAME:PATH:ro" and the API's form."""


def mount_of(text: str) -> Mount:
    name, _, path = text.removesuffix(":ro").partition(":")
    if not name or not path:
        raise InvalidRequestError(f'write a volume as "NAME:PATH" or "NAME:PATH:ro", not {text!r}')
    return {"name": name, "path": path, "read_only": text.endswith(":ro")}


def mounts_of(given: Mounts) -> list[Mount]:
    if isinstance(given, Mapping):
        names = {
            path: one.id if isinstance(one, AsyncVolume) else one for path, one in given.items()
        }
        return [{"name": name, "path": path} for path, name in names.items()]
    listed = [given] if isinstance(given, str) else given
    return [mount_of(one) if isinstance(one, str) else one for one in listed]
