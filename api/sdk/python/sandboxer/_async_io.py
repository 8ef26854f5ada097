"""What _async needs from asyncio. _sync_io has the same for blocking code."""

import asyncio
import contextlib
import inspect
import socket
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Iterable
from typing import IO, Any, TypeVar

from sandboxer import _sync_io

T = TypeVar("T")
AsyncContent = str | bytes | IO[bytes] | Iterable[str | bytes] | AsyncIterable[str | bytes]
AsyncOutcome = Awaitable
"""In blocking code, AsyncOutcome[T] becomes T."""

AsyncEvent = asyncio.Event
sleep = asyncio.sleep
off_loop = asyncio.to_thread


async def shielded(work: Callable[..., Awaitable[None]], *arguments: Any) -> None:
    """It goes on even if the caller is cancelled once more."""
    await asyncio.shield(work(*arguments))


def check_callback(callback: object) -> None:
    if not inspect.iscoroutinefunction(callback):
        _sync_io.check_callback(callback)


async def call_back(callback: Callable[[T], object], piece: T) -> None:
    if inspect.isawaitable(outcome := callback(piece)):
        await outcome


async def chunks_of(content: Any) -> AsyncIterator[bytes]:
    if isinstance(content, AsyncIterable):
        async for chunk in content:
            yield chunk.encode() if isinstance(chunk, str) else chunk
        return
    chunks = _sync_io.chunks_of(content)
    while (piece := await off_loop(lambda: next(chunks, None))) is not None:
        yield piece


@contextlib.asynccontextmanager
async def meanwhile(work: Callable[[], Awaitable[None]]) -> AsyncIterator[None]:
    """Runs work beside the block, and gives it up when that ends."""
    task = asyncio.ensure_future(work())
    try:
        yield
    finally:
        task.cancel()


def every(
    seconds: float | None, work: Callable[[], Awaitable[None]]
) -> contextlib.AbstractAsyncContextManager[None]:
    """Repeats work beside the block, with a pause before each time. None is never."""

    async def repeat() -> None:
        while seconds is not None:
            await sleep(seconds)
            await work()

    return meanwhile(repeat)


class AsyncJob:
    """Work that goes on beside its starter."""

    def __init__(self, work: Callable[..., Awaitable[None]], *arguments: Any) -> None:
        self.task = asyncio.ensure_future(work(*arguments))

    async def wait(self) -> None:
        await asyncio.wait([self.task])

    async def give_up(self) -> None:
        self.task.cancel()
        await self.wait()


async def dial(host: str, port: int, seconds: float) -> socket.socket:
    connection = await off_loop(_sync_io.dial, host, port, seconds)
    connection.setblocking(False)
    return connection


async def accept(listener: socket.socket) -> socket.socket:
    listener.setblocking(False)
    connection, _ = await asyncio.get_running_loop().sock_accept(listener)
    return _sync_io.without_delay(connection)


async def receive(connection: socket.socket) -> bytes:
    # Bytes that are there already are given at once, so a flood would starve other tasks.
    await sleep(0)
    return await asyncio.get_running_loop().sock_recv(connection, _sync_io.CHUNK_SIZE)


async def send(connection: socket.socket, data: bytes) -> None:
    await asyncio.get_running_loop().sock_sendall(connection, data)
