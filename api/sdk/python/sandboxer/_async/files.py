import stat
import subprocess
import tempfile
from collections.abc import AsyncGenerator, Iterator, Sequence
from contextlib import aclosing, contextmanager
from pathlib import Path, PurePath
from typing import IO, Any, TypedDict, Unpack

from sandboxer import models
from sandboxer._async.file_routes import AsyncFileRoutes
from sandboxer._async.folder_sync import AsyncFolderSync
from sandboxer._async.operations import AsyncOperations
from sandboxer._async.watch import AsyncWatch
from sandboxer._async_io import AsyncContent, off_loop
from sandboxer._call import Call, path_of
from sandboxer._changes import Synced
from sandboxer._codec import plain
from sandboxer._local.archive import packed
from sandboxer._local.staging import staged_for
from sandboxer._local.tree import LocalPath, TreeFilter, with_home
from sandboxer._query import query_of
from sandboxer._spelling import renaming
from sandboxer.errors import NotFoundError, SandboxerError, TooLargeError

RemotePath = str | bytes | PurePath
READ_MAX_MIB = 64


class AsUser(TypedDict, total=False):
    user: str
    """USER or USER:GROUP. By default the image's. A volume takes none."""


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


class AsyncFileTree:
    """The files of a volume or a sandbox.

    exclude has lines of .gitignore with no "!", such as "*.o" or "/build/".
    """

    def __init__(self, routes: AsyncFileRoutes) -> None:
        self._routes = routes

    def stream(self, path: RemotePath, **how: Unpack[ReadOptions]) -> AsyncGenerator[bytes, None]:
        return self._routes.read(path=path, **how)

    async def read(self, path: RemotePath, **how: Unpack[ReadOptions]) -> bytes:
        """Without a length it refuses more than 64 MiB: a guest decides how large its files are."""
        content = bytearray()
        async with aclosing(self.stream(path, **how)) as chunks:
            async for chunk in chunks:
                content += chunk
                if len(content) > (how.get("length") or READ_MAX_MIB << 20):
                    raise TooLargeError(
                        f"{plain(str, path)!r} has more than {READ_MAX_MIB} MiB; "
                        "give a length, or use stream or download"
                    )
        return bytes(content)

    async def read_text(self, path: RemotePath, **how: Unpack[ReadOptions]) -> str:
        return (await self.read(path, **how)).decode(errors="replace")

    async def write(
        self, path: RemotePath, content: AsyncContent, **how: Unpack[WriteOptions]
    ) -> None:
        """Atomically, and making the directories that are missing."""
        await self._routes.write(content, path=path, **how)

    def list(
        self, path: RemotePath, **how: Unpack[AsUser]
    ) -> AsyncGenerator[models.FileEntry, None]:
        return self._routes.list(path=path, **how)

    async def stat(
        self, path: RemotePath, *, follow: bool = False, **how: Unpack[AsUser]
    ) -> models.FileEntry:
        return await self._routes.stat(path=path, follow=follow, **how)

    async def exists(self, path: RemotePath, **how: Unpack[AsUser]) -> bool:
        try:
            return bool(await self.stat(path, follow=True, **how))
        except NotFoundError as error:
            if not error.errno:
                raise  # it is the sandbox or the volume that is missing
            return False

    async def mkdir(self, path: RemotePath, **how: Unpack[WriteOptions]) -> None:
        await self._routes.mkdir(path=path, **how)

    async def move(
        self, source: RemotePath, to: RemotePath, *, overwrite: bool = False, **how: Unpack[AsUser]
    ) -> None:
        with renaming(from_="source"):
            await self._routes.move(from_=source, to=to, overwrite=overwrite, **how)

    async def remove(
        self, path: RemotePath, *, recursive: bool = False, **how: Unpack[AsUser]
    ) -> None:
        await self._routes.remove(path=path, recursive=recursive, **how)

    async def upload(
        self,
        local: LocalPath,
        path: RemotePath,
        *,
        exclude: Sequence[str] = (),
        gitignore: bool = False,
        **how: Unpack[AsUser],
    ) -> None:
        """Copies a file to path, or a directory's content into it."""
        local = with_home(local)
        if local.is_dir():
            leaves_out = await off_loop(TreeFilter, local, exclude, gitignore)
            await self._routes.put_archive(packed(local, leaves_out), path=path, **how)
        else:
            with local.open("rb") as file:
                mode = f"{stat.S_IMODE(local.stat().st_mode) & 0o777:03o}"
                await self.write(path, file, mode=mode, **how)

    async def download(
        self,
        path: RemotePath,
        local: LocalPath,
        *,
        exclude: Sequence[str] = (),
        **how: Unpack[AsUser],
    ) -> None:
        """Copies a file or a directory to local, whole or not at all.

        A directory replaces only an empty one. Its symbolic links can point anywhere.
        """
        local = with_home(local).absolute()
        # In a fresh directory there is no link that the archive could be led through.
        with staged_for(local) as staged:
            if (await self.stat(path, follow=True, **how)).type == "directory":
                if local.exists() and any(local.iterdir()):
                    raise FileExistsError(f"{local} is not empty; name a new directory")
                archive = self._routes.get_archive(path=path, exclude=exclude, **how)
                staged.mkdir()
                flags = "--no-same-owner", "--no-same-permissions", "-xf", "-"
                with local_tar(staged, *flags, stdin=subprocess.PIPE) as tar:
                    assert tar.stdin
                    await save(archive, tar.stdin)
            else:
                with staged.open("xb") as file:
                    await save(self.stream(path, **how), file)

    async def sync(
        self,
        local: LocalPath,
        path: RemotePath,
        *,
        exclude: Sequence[str] = (),
        gitignore: bool = False,
        delete: bool = False,
        **how: Unpack[AsUser],
    ) -> Synced:
        """Sends what differs in size, mode or time from its copy in the directory path.

        delete also removes what local lacks, but never what is excluded or ignored.
        """
        folder_sync = AsyncFolderSync(self._routes, plain(str, path), dict(how))
        return await folder_sync.run(with_home(local), exclude, gitignore, delete)


class AsyncFiles(AsyncFileTree):
    """A sandbox's files. A relative path starts where commands do."""

    def __init__(self, client: AsyncOperations, sandbox_id: str) -> None:
        super().__init__(AsyncFileRoutes.of_sandbox(client, sandbox_id))
        self._client, self._id = client, sandbox_id

    async def watch(
        self,
        path: RemotePath,
        *,
        recursive: bool = False,
        exclude: Sequence[str] = (),
        **how: Unpack[AsUser],
    ) -> AsyncWatch:
        """It reports every change in the directory that is made after this returns."""
        options = {"path": path, "recursive": recursive, "exclude": exclude, **how}
        route = path_of("/v1/sandboxes/{sandbox}/files/watch", self._id)
        call = Call("GET", route, query_of(models.WatchFilesOptions, options))
        return await AsyncWatch(self._client._transport, call)._begin()
