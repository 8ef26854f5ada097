import logging
import socket
import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from sandboxer._async.tunnel import AsyncTunnel
from sandboxer._async_io import AsyncJob, AsyncOutcome, accept, receive, send, sleep
from sandboxer.errors import SandboxerError

LOOPBACK = "127.0.0.1"
log = logging.getLogger("sandboxer")


class AsyncLink:
    """One local connection, and the tunnel that carries it."""

    def __init__(self, local: socket.socket) -> None:
        self.local = local
        self.tunnel: AsyncTunnel | None = None
        self.job: AsyncJob | None = None
        self.is_broken = False

    def break_off(self) -> None:
        """The local side gets a reset, so that it does not take half an answer for all of it."""
        self.is_broken = True
        if self.tunnel:
            self.tunnel._break_off()
        with suppress(OSError):
            self.local.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.local.shutdown(socket.SHUT_RD)

    async def carry_in(self, tunnel: AsyncTunnel) -> None:
        # If the sandbox takes no more, its answer may still be on the way.
        with suppress(OSError):
            while data := await self.next_from_local():
                await tunnel.write(data)
            await tunnel.close_write()

    async def next_from_local(self) -> bytes:
        try:
            return await receive(self.local)
        except OSError:
            self.break_off()
            raise

    async def carry(self, tunnel: AsyncTunnel) -> None:
        self.tunnel = tunnel
        inward = AsyncJob(self.carry_in, tunnel)
        try:
            while not self.is_broken and (data := await tunnel.read()):
                await send(self.local, data)
            if not self.is_broken:
                self.local.shutdown(socket.SHUT_WR)
                await inward.wait()
        except OSError:
            self.is_broken = True
        finally:
            if self.is_broken:
                self.break_off()
                await inward.give_up()


class AsyncForward:
    """A port of 127.0.0.1 that leads to one in a sandbox, until it is closed."""

    def __init__(self, connect: Callable[[], AsyncOutcome[AsyncTunnel]], local_port: int) -> None:
        try:
            self._listener = socket.create_server((LOOPBACK, local_port))
        except OSError as error:
            raise SandboxerError(
                f"cannot listen on port {local_port} ({error.strerror}); "
                "give another local_port, or 0 for any"
            ) from error
        self.host = LOOPBACK
        self.port: int = self._listener.getsockname()[1]
        self._connect, self._is_closed = connect, False
        self._links: set[AsyncLink] = set()
        self._accepting = AsyncJob(self._accept)

    async def _accept(self) -> None:
        while not self._is_closed:
            try:
                link = AsyncLink(await accept(self._listener))
            except OSError as error:
                if not self._is_closed:
                    log.warning("port %d could not take a connection: %s", self.port, error)
                    await sleep(0.25)
                continue
            link.job = AsyncJob(self._serve, link)

    async def _serve(self, link: AsyncLink) -> None:
        self._links.add(link)
        try:
            async with await self._connect() as tunnel:
                if not self._is_closed:
                    await link.carry(tunnel)
        except SandboxerError as error:
            log.warning("a connection to port %d was not forwarded: %s", self.port, error)
            link.break_off()
        finally:
            self._links.discard(link)
            link.local.close()

    async def aclose(self) -> None:
        """Frees the port, and breaks the connections that are open."""
        self._is_closed = True
        await self._accepting.give_up()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for link in list(self._links):
            link.break_off()
            if link.job:
                await link.job.give_up()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
