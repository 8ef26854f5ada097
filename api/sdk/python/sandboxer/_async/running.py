"""Starts a command that waits for its reader, feeds it, and kills it if the reader leaves."""

import base64
from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any

from sandboxer._async.client import AsyncClient
from sandboxer._async.command import AsyncCommand, check_waiting
from sandboxer._async_io import AsyncContent, AsyncOutcome, call_back, meanwhile
from sandboxer._call import Call, checked_content
from sandboxer._output import OnText, Result
from sandboxer._spelling import COMMAND_NAMES, renaming
from sandboxer.errors import ConflictError, ConnectionFailedError, NotFoundError, SandboxerError

INLINE_INPUT_MAX = 256 * 1024


async def begin(client: AsyncClient, call: Call, on_progress: OnText = None) -> AsyncCommand:
    events = client._transport.events(call)
    try:
        with renaming(**COMMAND_NAMES):
            async for event in events:
                if event["type"] == "started":
                    opened = call, events
                    return AsyncCommand(client, event["sandboxId"], event["commandId"], opened)
                if event["type"] == "progress" and on_progress:
                    await call_back(on_progress, event["message"])
    except BaseException:
        await events.aclose()
        raise
    raise ConnectionFailedError("the daemon's answer ended early")


@asynccontextmanager
async def attached(running: AsyncCommand) -> AsyncIterator[AsyncCommand]:
    assert running._events
    async with aclosing(running._events):
        try:
            yield running
        finally:
            if not running.exit:
                with suppress(SandboxerError):
                    await running.kill()


async def run_to_end(
    start: Callable[[dict[str, Any]], AsyncOutcome[AsyncCommand]],
    input: AsyncContent | None,
    on_stdout: OnText,
    on_stderr: OnText,
    max_output: int,
) -> Result:
    """start is given the fields that say where the input comes from."""
    check_waiting(on_stdout, on_stderr, max_output)
    source = input.encode() if isinstance(input, str) else input
    source = b"" if source is None else checked_content(source)
    failures: list[Exception] = []
    running: AsyncCommand

    async def feed() -> None:
        try:
            await running.write(source, close=True)
        except ConflictError:
            pass  # it has read all that it wanted
        except Exception as failure:
            # A sandbox that was made for the command is gone once that has exited.
            if not isinstance(failure, NotFoundError) or running._may_reattach:
                failures.append(failure)
                with suppress(SandboxerError):
                    await running.kill()

    async def wait() -> Result:
        return await running.wait(on_stdout=on_stdout, on_stderr=on_stderr, max_output=max_output)

    if isinstance(source, bytes) and len(source) <= INLINE_INPUT_MAX:
        inline = {"input": base64.b64encode(source).decode(), "encoding": "base64"}
        fields = {"open_stdin": False, **(inline if source else {})}
        async with attached(await start(fields)) as running:
            return await wait()
    async with attached(await start({"open_stdin": True})) as running, meanwhile(feed):
        result = await wait()
    if failures:
        raise failures[0]
    return result
