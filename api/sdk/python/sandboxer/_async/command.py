import base64
import codecs
import math
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from datetime import timedelta
from typing import Any

from sandboxer import models
from sandboxer._async.client import AsyncClient
from sandboxer._async_io import AsyncContent, AsyncOutcome, call_back, check_callback, every
from sandboxer._call import Call, path_of
from sandboxer._codec import decode, seconds_of
from sandboxer._ends import Ends
from sandboxer._output import KEPT_BYTES, OnText, Output, Result
from sandboxer.errors import (
    ConnectionFailedError,
    DaemonSilentError,
    UnavailableError,
    WaitTimeoutError,
)

STREAMS = ("stdout", "stderr")
STEADY_SECONDS = 10
STATUS_SECONDS = 10
SHORTEST_WAIT_SECONDS = 0.01
LONGEST_READ_SECONDS = 2_000_000  # a socket counts milliseconds in 31 bits


def check_waiting(on_stdout: OnText, on_stderr: OnText, max_output: int) -> None:
    check_callback(on_stdout)
    check_callback(on_stderr)
    if not isinstance(max_output, int) or max_output < 0:
        raise TypeError(f"max_output must be a whole number of bytes, not {max_output!r}")


class Gathered:
    """The output so far, with the characters that have come only in part."""

    def __init__(self, max_output: int) -> None:
        self.ends = {name: Ends(max_output) for name in STREAMS}
        self.decoders = {name: codecs.getincrementaldecoder("utf-8")("replace") for name in STREAMS}


class AsyncCommand:
    """A command in a sandbox. Iterating over it gives its output from the offsets until it exits.

    If the connection breaks, as in a restart of the daemon, it goes on from the next byte.
    """

    def __init__(
        self,
        client: AsyncClient,
        sandbox_id: str,
        id: str,
        opened: tuple[Call, AsyncGenerator[Any, None]] | None = None,
    ) -> None:
        self.client, self.sandbox_id, self.id = client, sandbox_id, id
        self.offsets = {"stdout": 0, "stderr": 0}
        """Of the next byte of each stream."""
        self.exit: models.Exit | None = None
        """Set once all output has been read."""
        self._call = opened[0] if opened else None
        self._events = opened[1] if opened else None
        self._may_reattach = True
        self._deadline = math.inf
        self._gathered: Gathered | None = None
        """What all waits have read."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.id} in {self.sandbox_id}>"

    def _attach(self) -> AsyncGenerator[Any, None]:
        path = path_of("/v1/sandboxes/{sandbox}/commands/{id}/output", self.sandbox_id, self.id)
        query = {f"{stream}Offset": offset for stream, offset in self.offsets.items()}
        self._call = Call("GET", path, query)
        if self._deadline < math.inf:
            left = self._deadline - time.monotonic()
            self._call.timeout_seconds = min(max(left, SHORTEST_WAIT_SECONDS), LONGEST_READ_SECONDS)
        return self.client._transport.events(self._call)

    async def _break_off(self) -> None:
        if self._call:
            self._call.break_off()

    async def __aiter__(self) -> AsyncGenerator[Output, None]:
        breaks = 0
        while not self.exit and time.monotonic() < self._deadline:
            since, is_attached = time.monotonic(), self._events is not None
            stream, self._events = self._events or self._attach(), None
            try:
                async with aclosing(stream) as events:
                    async for event in events:
                        is_attached = True
                        if output := self._take(event):
                            breaks = 0
                            yield output
                        if time.monotonic() >= self._deadline:
                            return
                if not self.exit:
                    raise ConnectionFailedError("the command's output ended early")
            except (ConnectionFailedError, UnavailableError) as error:
                if time.monotonic() >= self._deadline:
                    return
                breaks = 1 if time.monotonic() - since > STEADY_SECONDS else breaks + 1
                if not self._may_reattach or isinstance(error, DaemonSilentError):
                    raise
                # A failure to attach has had its retries already.
                if not is_attached or breaks > self.client._transport.retries:
                    raise

    def _take(self, event: dict[str, Any]) -> Output | None:
        if event["type"] == "exit":
            self.exit = decode(models.Exit, event)
        if event["type"] not in self.offsets:
            return None
        stream, offset, data = event["type"], event["offset"], base64.b64decode(event["data"])
        lost, self.offsets[stream] = offset - self.offsets[stream], offset + len(data)
        return Output(stream, data, offset, lost)

    async def wait(
        self,
        timeout: float | timedelta | None = None,
        *,
        on_stdout: OnText = None,
        on_stderr: OnText = None,
        max_output: int = KEPT_BYTES,
    ) -> Result:
        """Reads what is left. Beyond max_output, a stream loses its middle. Callbacks get all.

        After timeout seconds it raises WaitTimeoutError. The command runs on, and the result of a
        later wait includes what this one has read.
        """
        check_waiting(on_stdout, on_stderr, max_output)
        seconds = seconds_of("timeout", timeout)
        callbacks = {"stdout": on_stdout, "stderr": on_stderr}
        gathered = self._gathered = self._gathered or Gathered(max_output)

        async def pass_on(stream: str, data: bytes) -> None:
            callback = callbacks[stream]
            if callback and (text := gathered.decoders[stream].decode(data, final=not data)):
                await call_back(callback, text)

        async def read() -> None:
            async with aclosing(self.__aiter__()) as outputs:
                async for output in outputs:
                    gathered.ends[output.stream].add(output.data, output.lost)
                    await pass_on(output.stream, output.data)

        if seconds is not None:
            await self._read_for(seconds, read)
        await read()
        for stream in callbacks:
            await pass_on(stream, b"")

        assert self.exit
        ending = self.exit.exit_code, self.exit.signal, self.exit.timed_out
        stdout, stderr = gathered.ends.values()
        cuts = stdout.cut(), stderr.cut()
        memory = bool(self.exit.out_of_memory), self.exit.memory_limit_mib
        return Result(*ending, stdout.kept(), stderr.kept(), any(cuts), *cuts, *memory)

    async def _read_for(self, seconds: float, read: Callable[[], AsyncOutcome[None]]) -> None:
        self._deadline = time.monotonic() + seconds
        try:
            if seconds:
                async with every(max(seconds, SHORTEST_WAIT_SECONDS), self._break_off):
                    await read()
        finally:
            self._deadline = math.inf
        # One that has exited is not late, however much of its output is still to be read.
        path = path_of("/v1/sandboxes/{sandbox}/commands/{id}", self.sandbox_id, self.id)
        status = Call("GET", path, timeout_seconds=STATUS_SECONDS)
        if not self.exit and (await self.client._transport.json(status))["state"] == "running":
            raise WaitTimeoutError(
                f"the command is still running after {seconds:g} seconds; wait again, or kill it"
            )

    async def write(self, content: AsyncContent, *, close: bool = False) -> None:
        """To its standard input or its terminal."""
        await self.client.write_command_input(self.sandbox_id, self.id, content, close=close)

    async def close_stdin(self) -> None:
        await self.write(b"", close=True)

    async def kill(self, signal: int = 9) -> None:
        """Signals its process group. 9 reaches all its descendants."""
        await self.client.signal_command(self.sandbox_id, self.id, signal=signal)

    async def resize(self, columns: int, rows: int) -> None:
        await self.client.resize_terminal(self.sandbox_id, self.id, columns=columns, rows=rows)

    async def status(self) -> models.CommandStatus:
        return await self.client.get_command(self.sandbox_id, self.id)
