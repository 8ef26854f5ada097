import os
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import PurePath
from typing import Any, TypedDict, TypeVar, Unpack, cast

from sandboxer import models
from sandboxer._async.files import save
from sandboxer._async.operations import AsyncOperations
from sandboxer._async.stock_images import BUILDER, STOCK, build_stock
from sandboxer._async_io import AsyncContent, AsyncOutcome, call_back, check_callback, off_loop
from sandboxer._local.archive import packed
from sandboxer._local.build_context import build_context
from sandboxer._local.docker_login import docker_login
from sandboxer._local.staging import staged_for
from sandboxer._local.tree import LocalPath, with_home
from sandboxer._output import OnText
from sandboxer._spelling import renaming
from sandboxer.errors import (
    ForbiddenError,
    ImageMissingError,
    InvalidRequestError,
    NotFoundError,
    SandboxerError,
)

T = TypeVar("T")


class ImageOptions(TypedDict, total=False):
    start: str
    """A shell command that starts a server, which every sandbox then begins with."""
    ready: str
    """A shell command that succeeds once that server is ready."""
    on_progress: OnText


class PullOptions(ImageOptions, total=False):
    name: str
    """By default the reference."""
    username: str
    """By default the login that Docker has for the registry."""
    password: str
    plain_http: bool


class CommitOptions(ImageOptions, total=False):
    leave_out: Sequence[str | PurePath]
    """Files and folders to leave out."""
    keep: Sequence[str | PurePath]
    """Those to keep although they hold a secret."""


class BuildOptions(models.BuildImageOptions, total=False):
    dockerfile: LocalPath | None  # type: ignore[misc]
    """A local path, which need not be in the context."""


def assignments(name: str, values: Mapping[str, str] | None) -> list[str]:
    pairs = (values or {}).items() if isinstance(values, Mapping | None) else None
    if pairs is None or any("=" in key or not isinstance(value, str) for key, value in pairs):
        raise TypeError(f"{name} must be a dict of strings, with no '=' in a name")
    return [f"{key}={value}" for key, value in pairs]


class AsyncImages:
    """The account's images. Making one replaces any of the same name."""

    def __init__(self, client: AsyncOperations) -> None:
        self._client = client

    async def build(
        self,
        name: str,
        context: LocalPath,
        *,
        build_args: Mapping[str, str] | None = None,
        secrets: Mapping[str, str | bytes] | None = None,
        on_log: OnText = None,
        on_progress: OnText = None,
        **options: Unpack[BuildOptions],
    ) -> models.Image:
        """From a Dockerfile and the folder context. An exception cancels the build."""
        check_callback(on_log)
        check_callback(on_progress)
        archive = await off_loop(
            build_context, context, options.pop("dockerfile", None), secrets or {}
        )
        query = cast(models.BuildImageOptions, options)
        query["build_arg"] = [*query.get("build_arg", []), *assignments("build_args", build_args)]
        # A key may build without being allowed to look.
        with suppress(ForbiddenError):
            try:
                await self.get(BUILDER)
            except NotFoundError:
                await build_stock(self._client._transport.daemon, BUILDER, on_progress)
        with renaming(build_arg="build_args"):
            return await self._client.build_image(
                name, archive, on_progress=on_progress, on_log=on_log, **query
            )

    async def pull(self, reference: str, **options: Unpack[PullOptions]) -> models.Image:
        if not options.get("username") and (login := await off_loop(docker_login, reference)):
            options["username"], options["password"] = login
        return await self._client.pull_image(reference=reference, **options)

    async def import_(
        self,
        name: str,
        source: LocalPath | AsyncContent,
        *,
        env: Mapping[str, str] | None = None,
        **options: Unpack[ImageOptions],
    ) -> models.Image:
        """source is an archive's path or its bytes, or the folder of an OCI layout."""
        send: Callable[[Any], AsyncOutcome[models.Image]] = partial(
            self._client.import_image, name, env=assignments("env", env), **options
        )
        if not isinstance(source, str | os.PathLike):
            return await send(source)
        if not (path := with_home(source)).is_dir():
            with path.open("rb") as file:
                return await send(file)
        # Our archives have no owners or devices, which a root filesystem needs.
        if not (path / "index.json").exists():
            raise InvalidRequestError(
                f"the folder {path} is no OCI layout; import a root filesystem as a tar"
            )
        return await send(packed(path, lambda name, is_folder: False))

    async def export(self, name: str, path: LocalPath) -> None:
        """Writes an OCI archive, whole or not at all."""
        target = with_home(path)
        if target.is_symlink() or (target.exists() and not target.is_file()):
            raise InvalidRequestError(f"{target} is no regular file; name one")
        with staged_for(target) as staged, staged.open("xb") as file:
            await save(self._client.export_image(name), file)

    async def get(self, name: str) -> models.Image:
        return await self._client.get_image(name)

    def list(self) -> AsyncGenerator[models.Image, None]:
        """The built-in image base is not among them."""
        return self._client.list_images()

    async def delete(self, name: str) -> None:
        await self._client.delete_image(name)

    async def _providing(
        self, name: str | None, use: Callable[[], AsyncOutcome[T]], on_progress: OnText
    ) -> T:
        """If use fails for lack of the image name, gets that and tries once more."""
        try:
            return await use()
        except InvalidRequestError as error:
            if not name or 'image" names none' not in str(error):
                raise
        if name in (*STOCK, BUILDER):
            await build_stock(self._client._transport.daemon, name, on_progress)
            return await use()
        if on_progress:
            await call_back(on_progress, f"the image {name} is not here; pulling it")
        try:
            await self.pull(name, name=name, on_progress=on_progress)
        except SandboxerError as error:
            raise ImageMissingError(
                f"the image {name} is not here, and pulling it failed: {error}; "
                "images.list() gives those that are here"
            ) from error
        return await use()
