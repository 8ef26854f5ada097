import os
import secrets
import shutil
import stat
import subprocess
import tempfile
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing, contextmanager
from pathlib import Path
from typing import IO, Any, TypedDict, Unpack

from sandboxer import models
from sandboxer._async.client import AsyncClient
from sandboxer._async_io import AsyncContent, off_loop
from sandboxer.errors import NotFoundError, SandboxerError, TooLargeError

RemotePath = str | bytes
LocalPath = str | os.PathLike[str]
READ_MAX_MIB = 64


class AsUser(TypedDict, total=False):
    user: str
    """USER or USER:GROUP. By default the image's."""


class ReadOptions(AsUser, total=False):
    offset: int
    length: int
    """The most to read."""


class WriteOptions(AsUser, total=False):
    mode: str
    """In octal, such as "755"."""


@contextmanager
def local_tar(folder: Path, *flags: str, **streams: Any) -> Iterator[subprocess.Popen[bytes]]:
    with tempfile.TemporaryFile() as complaints:
        with subprocess.Popen(["tar", *flags], cwd=folder, stderr=complaints, **streams) as tar:
            yield tar
        if tar.returncode:
            complaints.seek(0)
            raise SandboxerError(f"tar failed in {folder}: {complaints.read(1000)!r}")


async def save(chunks: AsyncGenerator[bytes, None], file: IO[bytes]) -> None:
    async with aclosing(chunks):
        async for chunk in chunks:
            await off_loop(file.write, chunk)


class AsyncFiles:
    """A sandbox's files. A relative path starts where commands do."""

    def __init__(self, client: AsyncClient, sandbox_id: str) -> None:
        self._client, self._id = client, sandbox_id

    def stream(self, path: RemotePath, **how: Unpack[ReadOptions]) -> AsyncGenerator[bytes, None]:
        return self._client.read_file(self._id, path=path, **how)

    async def read(self, path: RemotePath, **how: Unpack[ReadOptions]) -> bytes:
        """Without a length it refuses more than 64 MiB: a guest decides how large its files are."""
        content = bytearray()
        async with aclosing(self.stream(path, **how)) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > (how.get("length") or READ_MAX_MIB << 20):
                    raise TooLargeError(
                        f"{path!r} has more than {READ_MAX_MIB} MiB; "
                        "give a length, or use stream or download"
                    )
        return bytes(content)

    async def read_text(self, path: RemotePath, **how: Unpack[ReadOptions]) -> str:
        return (await self.read(path, **how)).decode(errors="replace")

    async def write(
        self, path: RemotePath, content: AsyncContent, **how: Unpack[WriteOptions]
    ) -> None:
        """Atomically, and making the directories that are missing."""
        await self._client.write_file(self._id, content, path=path, **how)

    def list(
        self, path: RemotePath, **how: Unpack[AsUser]
    ) -> AsyncGenerator[models.FileEntry, None]:
        return self._client.list_files(self._id, path=path, **how)

    async def stat(
        self, path: RemotePath, *, follow: bool = False, **how: Unpack[AsUser]
    ) -> models.FileEntry:
        return await self._client.stat_file(self._id, path=path, follow=follow, **how)

    async def exists(self, path: RemotePath, **how: Unpack[AsUser]) -> bool:
        try:
            return bool(await self.stat(path, follow=True, **how))
        except NotFoundError as error:
            if not error.errno:
                raise  # it is the sandbox that is missing
            return False

    async def mkdir(self, path: RemotePath, **how: Unpack[WriteOptions]) -> None:
        await self._client.make_directory(self._id, path=path, **how)

    async def move(
        self, source: RemotePath, to: RemotePath, *, overwrite: bool = False, **how: Unpack[AsUser]
    ) -> None:
        await self._client.move_file(self._id, from_=source, to=to, overwrite=overwrite, **how)

    async def remove(
        self, path: RemotePath, *, recursive: bool = False, **how: Unpack[AsUser]
    ) -> None:
        await self._client.remove_file(self._id, path=path, recursive=recursive, **how)

    async def upload(self, local: LocalPath, path: RemotePath, **how: Unpack[AsUser]) -> None:
        """Copies a file to path, or a directory's content into it."""
        local = Path(os.path.expanduser(local))
        if local.is_dir():
            with local_tar(local, "-cf", "-", ".", stdout=subprocess.PIPE) as tar:
                assert tar.stdout
                await self._client.put_archive(self._id, tar.stdout, path=path, **how)
        else:
            with local.open("rb") as file:
                mode = f"{stat.S_IMODE(local.stat().st_mode) & 0o777:03o}"
                await self.write(path, file, mode=mode, **how)

    async def download(self, path: RemotePath, local: LocalPath, **how: Unpack[AsUser]) -> None:
        """Copies a file or a directory to local, whole or not at all.

        A directory replaces only an empty one. Its symbolic links can point anywhere.
        """
        local = Path(os.path.expanduser(local)).absolute()
        # In a fresh directory there is no link that the archive could be led through.
        staged = local.with_name(f".sandboxer-{secrets.token_hex(8)}")
        try:
            if (await self.stat(path, follow=True, **how)).type == "directory":
                if local.exists() and any(local.iterdir()):
                    raise FileExistsError(f"{local} is not empty; name a new directory")
                staged.mkdir()
                flags = "--no-same-owner", "--no-same-permissions", "-xf", "-"
                with local_tar(staged, *flags, stdin=subprocess.PIPE) as tar:
                    assert tar.stdin
                    await save(self._client.get_archive(self._id, path=path, **how), tar.stdin)
            else:
                with staged.open("xb") as file:
                    await save(self.stream(path, **how), file)
            staged.replace(local)
        finally:
            if staged.is_dir():
                shutil.rmtree(staged, ignore_errors=True)
            else:
                staged.unlink(missing_ok=True)
