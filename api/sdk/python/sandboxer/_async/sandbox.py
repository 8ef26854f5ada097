import builtins
from collections.abc import AsyncIterator, Callable, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from pathlib import PurePath
from typing import Any, Self, TypeVar, Unpack, cast

from sandboxer import models
from sandboxer._async.client import AsyncClient
from sandboxer._async.command import AsyncCommand
from sandboxer._async.files import AsyncFiles
from sandboxer._async.forward import AsyncForward
from sandboxer._async.images import CommitOptions
from sandboxer._async.interpreter import AsyncContexts, Context, execute, id_of
from sandboxer._async.mapping import AsyncBatch
from sandboxer._async.running import attached, begin, run_to_end
from sandboxer._async.volumes import Mounts, mounts_of
from sandboxer._async_io import AsyncContent, AsyncOutcome, check_callback
from sandboxer._call import Call, path_of
from sandboxer._codec import encode
from sandboxer._execution import CodeExecution, OnResult
from sandboxer._output import KEPT_BYTES, Argv, CommandOptions, OnText, Result, argv_of
from sandboxer._spelling import COMMAND_NAMES, renaming
from sandboxer.errors import InvalidRequestError, NotFoundError

T = TypeVar("T")
R = TypeVar("R")


class CreateOptions(models.NewSandboxOptions, total=False):
    volumes: Mounts  # type: ignore[misc]


class RunOnceOptions(CreateOptions, total=False):
    cwd: str | PurePath
    user: str
    timeout_ms: int | timedelta
    terminal: models.TerminalSizeOptions


def settings_of(options: CreateOptions) -> models.NewSandboxOptions:
    mounts = {"volumes": mounts_of(options["volumes"])} if options.get("volumes") else {}
    others = {name: value for name, value in options.items() if name != "volumes"}
    return cast(models.NewSandboxOptions, others | mounts)


class ForkOptions(models.ForkSandboxOptions, total=False):
    idempotency_key: str | None
    on_progress: OnText


class AsyncSandbox:
    """A microVM. Leaving its `with` block deletes it."""

    def __init__(self, info: models.SandboxInfo, client: AsyncClient | None = None) -> None:
        self.id = info.id
        self.info = info
        """As of the last call that gave it; see refresh."""
        self.client = client or AsyncClient()
        self.files = AsyncFiles(self.client, self.id)
        self.contexts = AsyncContexts(self.client, self.id)
        self._owns_client = client is None

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.info.name or self.id}>"

    @classmethod
    async def _adopt(cls, client: AsyncClient | None, ask: Callable[[AsyncClient], Any]) -> Self:
        asked = client or AsyncClient()
        try:
            sandbox = cls(await ask(asked), asked)
        except BaseException:
            if not client:
                await asked.aclose()
            raise
        sandbox._owns_client = client is None
        return sandbox

    @classmethod
    async def create(
        cls,
        *,
        client: AsyncClient | None = None,
        idempotency_key: str | None = None,
        on_progress: OnText = None,
        pull: bool = True,
        **options: Unpack[CreateOptions],
    ) -> Self:
        """It can run commands when this returns. With pull, a missing image is got first."""
        settings = settings_of(options)

        async def create(asked: AsyncClient) -> models.SandboxInfo:
            return await asked.images._providing(
                options.get("image") if pull else None,
                lambda: asked.create_sandbox(
                    idempotency_key=idempotency_key, on_progress=on_progress, **settings
                ),
                on_progress,
            )

        return await cls._adopt(client, create)

    @staticmethod
    async def run_once(
        command: Argv | None = None,
        *,
        client: AsyncClient | None = None,
        on_progress: OnText = None,
        pull: bool = True,
        input: AsyncContent | None = None,
        on_stdout: OnText = None,
        on_stderr: OnText = None,
        max_output: int = KEPT_BYTES,
        **options: Unpack[RunOnceOptions],
    ) -> Result:
        """Runs a command, or else the image's entrypoint, in a sandbox that ends with it."""
        check_callback(on_progress)
        asked, settings = client or AsyncClient(), dict(settings_of(options))
        own = settings.keys() & (CommandOptions.__annotations__.keys() - {"env"})
        fields = {name: settings.pop(name) for name in own} | {"sandbox": settings}
        if command is not None:
            fields["argv"] = argv_of(command)

        async def start(stdin: dict[str, Any]) -> AsyncCommand:
            call = Call("POST", "/v1/run", body=encode(models.RunOptions, stdin | fields))
            running = await asked.images._providing(
                options.get("image") if pull else None,
                lambda: begin(asked, call, on_progress),
                on_progress,
            )
            running._may_reattach = False  # the sandbox ends with the connection
            return running

        try:
            return await run_to_end(start, input, on_stdout, on_stderr, max_output)
        finally:
            if not client:
                await asked.aclose()

    @classmethod
    async def get(cls, id_or_name: str, *, client: AsyncClient | None = None) -> Self:
        return await cls._adopt(client, lambda asked: asked.get_sandbox(id_or_name))

    @classmethod
    async def list(
        cls,
        *,
        label: str | Sequence[str] | Mapping[str, str] | None = None,
        client: AsyncClient | None = None,
    ) -> builtins.list[Self]:
        """The account's sandboxes, or those that have all of these labels."""
        asked = client or AsyncClient()
        try:
            found = asked.list_sandboxes() if label is None else asked.list_sandboxes(label=label)
            return [cls(info, client) async for info in found]
        finally:
            if not client:
                await asked.aclose()

    @classmethod
    async def map(
        cls,
        work: Callable[[Self, T], AsyncOutcome[R]],
        inputs: Iterable[T],
        *,
        concurrency: int = 4,
        client: AsyncClient | None = None,
        on_progress: OnText = None,
        pull: bool = True,
        **options: Unpack[CreateOptions],
    ) -> builtins.list[R]:
        """Gives work(box, input) for each input, in order. Each has a new sandbox to itself.

        At most concurrency exist at a time. An exception or Ctrl-C deletes them, and is raised.
        """
        if not callable(work):
            raise TypeError("map takes a function of a sandbox and an input, and then the inputs")
        if type(concurrency) is not int or concurrency < 1:
            raise TypeError(f"concurrency must be a whole number from 1, not {concurrency!r}")
        if unique := options.keys() & {"name", "idempotency_key"}:
            raise TypeError(f"map makes many sandboxes, so it takes no {min(unique)}; use labels")
        check_callback(work)
        check_callback(on_progress)
        asked = client or AsyncClient()

        async def create(report: OnText) -> AsyncSandbox:
            return await cls.create(client=asked, on_progress=report, pull=pull, **options)

        try:
            return await AsyncBatch(create, work, inputs, on_progress).run(concurrency)
        finally:
            if not client:
                await asked.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        with suppress(NotFoundError):
            await self.delete()

    async def delete(self) -> None:
        try:
            await self.client.delete_sandbox(self.id)
        finally:
            if self._owns_client:
                await self.client.aclose()

    async def run(
        self,
        command: Argv,
        *,
        input: AsyncContent | None = None,
        on_stdout: OnText = None,
        on_stderr: OnText = None,
        max_output: int = KEPT_BYTES,
        **options: Unpack[CommandOptions],
    ) -> Result:
        """Runs a command to its end, whatever its exit code. An exception kills it."""
        return await run_to_end(
            lambda stdin: self._exec(command, {**stdin, **options}),
            input,
            on_stdout,
            on_stderr,
            max_output,
        )

    @asynccontextmanager
    async def stream(
        self, command: Argv, *, open_stdin: bool = False, **options: Unpack[CommandOptions]
    ) -> AsyncIterator[AsyncCommand]:
        """For a `with` block. The command waits for its reader, and is killed with the block."""
        fields = {"open_stdin": open_stdin or "terminal" in options, **options}
        async with attached(await self._exec(command, fields)) as running:
            yield running

    async def _exec(self, command: Argv, fields: dict[str, Any]) -> AsyncCommand:
        body = encode(models.ExecOptions, {"argv": argv_of(command), **fields})
        path = path_of("/v1/sandboxes/{sandbox}/exec", self.id)
        return await begin(self.client, Call("POST", path, body=body))

    async def start(
        self, command: Argv, *, open_stdin: bool = False, **options: Unpack[CommandOptions]
    ) -> AsyncCommand:
        """Leaves it running. While nobody reads, the last 1 MiB of each stream is kept."""
        open_stdin = open_stdin or "terminal" in options
        argv = argv_of(command)
        with renaming(**COMMAND_NAMES):
            new = await self.client.start_command(
                self.id, argv=argv, open_stdin=open_stdin, **options
            )
        return self.command(new.id)

    def command(self, id: str, *, stdout_offset: int = 0, stderr_offset: int = 0) -> AsyncCommand:
        """One that was started earlier, perhaps by another program."""
        command = AsyncCommand(self.client, self.id, id)
        command.offsets = {"stdout": stdout_offset, "stderr": stderr_offset}
        return command

    async def commands(self) -> builtins.list[models.CommandStatus]:
        return (await self.client.list_commands(self.id)).commands

    async def run_code(
        self,
        code: str,
        *,
        language: str | None = None,
        context: Context | None = None,
        env: Mapping[str, str] | None = None,
        timeout_ms: int | timedelta | None = None,
        on_stdout: OnText = None,
        on_stderr: OnText = None,
        on_result: OnResult = None,
        max_output: int = KEPT_BYTES,
    ) -> CodeExecution:
        """Runs code, by default Python, in the image `interpreter`. An exception interrupts it."""
        fields = {"code": code, "language": language, "env": env, "timeout_ms": timeout_ms}
        fields["context"] = None if context is None else id_of(context)
        body = encode(models.RunCodeOptions, {k: v for k, v in fields.items() if v is not None})
        call = Call("POST", path_of("/v1/sandboxes/{sandbox}/code", self.id), body=body)
        return await execute(self.client, call, on_stdout, on_stderr, on_result, max_output)

    async def fork(self, **options: Unpack[ForkOptions]) -> Self:
        """A copy, with the same processes and memory."""
        if options.get("count", 1) != 1:
            raise TypeError("fork gives one copy; call forks(count=...) for several")
        return (await self.forks(**options))[0]

    async def forks(self, **options: Unpack[ForkOptions]) -> builtins.list[Self]:
        """count copies of the same moment: all of them, or none."""
        copies = await self.client.fork_sandbox(self.id, **options)
        return [type(self)(info, self._client_for_copy()) for info in copies]

    def _client_for_copy(self) -> AsyncClient | None:
        # Deleting a sandbox closes a client of its own, which must not cut a copy's streams.
        return None if self._owns_client else self.client

    async def refresh(self) -> models.SandboxInfo:
        self.info = await self.client.get_sandbox(self.id)
        return self.info

    async def pause(self) -> None:
        self.info = await self.client.pause_sandbox(self.id)

    async def stop(self, *, keep_memory: bool = True) -> None:
        """Saves it to disk and frees its memory."""
        self.info = await self.client.stop_sandbox(self.id, keep_memory=keep_memory)

    async def resume(self) -> None:
        self.info = await self.client.resume_sandbox(self.id)

    async def extend(self, by_ms: int | timedelta) -> None:
        self.info = await self.client.extend_sandbox(self.id, by_ms=by_ms)

    async def snapshot(self, name: str) -> models.Snapshot:
        """It outlives the sandbox. create(from_=name) starts from it."""
        return await self.client.save_snapshot(self.id, name=name)

    async def commit(self, name: str, **options: Unpack[CommitOptions]) -> models.Image:
        """Makes an image of its disk, without its variables, secrets and volumes."""
        return await self.client.commit_sandbox(self.id, name=name, **options)

    async def roll_back(self, snapshot: str) -> None:
        self.info = await self.client.roll_back_sandbox(self.id, snapshot=snapshot)

    async def set_network(self, **policy: Unpack[models.SetSandboxNetworkOptions]) -> None:
        self.info = await self.client.set_sandbox_network(self.id, **policy)

    async def network_log(self) -> builtins.list[models.NetworkRecord]:
        """What it has reached, and what it was refused."""
        return await self.client.get_network_log(self.id)

    async def host(self, port: int, **how: Unpack[models.HostPortOptions]) -> models.HostedPort:
        """Gives a port an HTTPS URL."""
        return await self.client.host_port(self.id, port, **how)

    async def unhost(self, port: int) -> None:
        await self.client.unhost_port(self.id, port)

    async def forward(self, port: int, local_port: int = 0) -> AsyncForward:
        """Carries TCP connections from a port of 127.0.0.1, by default any free one, to port."""
        for name, value, least in ("port", port, 1), ("local_port", local_port, 0):
            if type(value) is not int or not least <= value <= 65535:
                raise InvalidRequestError(f"{name} must be from {least} to 65535, not {value!r}")
        return AsyncForward(lambda: self.client.connect_to_port(self.id, port), local_port)

    async def desktop(self, **how: Unpack[models.CreateDesktopLinkOptions]) -> str:
        """A secret URL that shows its desktop in a browser."""
        return (await self.client.create_desktop_link(self.id, **how)).url

    async def screenshot(self) -> bytes:
        """Of its desktop, as a PNG."""
        return await self.client.take_screenshot(self.id)

    async def mouse(self, **how: Unpack[models.UseMouseOptions]) -> None:
        await self.client.use_mouse(self.id, **how)

    async def keyboard(self, **what: Unpack[models.UseKeyboardOptions]) -> None:
        await self.client.use_keyboard(self.id, **what)

    async def metrics(self) -> models.Metrics:
        return await self.client.get_metrics(self.id)
