from collections.abc import AsyncGenerator
from contextlib import suppress
from typing import Self

from sandboxer._async.transport import AsyncTransport
from sandboxer._call import Call
from sandboxer._changes import FileChange
from sandboxer._codec import decode
from sandboxer.errors import ConnectionFailedError


class AsyncWatch:
    """The changes in a directory. Iterating ends when it is closed, or the directory goes."""

    def __init__(self, transport: AsyncTransport, call: Call) -> None:
        self._call, self._events = call, transport.events(call)
        self._is_closed = False

    async def _begin(self) -> Self:
        async for event in self._events:
            if event["type"] == "watching":
                return self
        raise ConnectionFailedError("the daemon's answer ended early")

    async def __aiter__(self) -> AsyncGenerator[FileChange, None]:
        try:
            async for event in self._events:
                if self._is_closed or event["type"] == "end":
                    await self.aclose()
                elif event["type"] == "change":
                    yield decode(FileChange, event)
            raise ConnectionFailedError("the watch broke off, and misses changes; watch again")
        except ConnectionFailedError:
            if not self._is_closed:
                raise

    async def aclose(self) -> None:
        """It may be called while another thread or task waits for a change."""
        self._is_closed = True
        # A generator that is running refuses. Its reader wakes when the connection breaks.
        with suppress(ValueError, RuntimeError):
            await self._events.aclose()
        self._call.break_off()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
