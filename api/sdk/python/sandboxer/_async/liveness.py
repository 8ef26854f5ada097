"""Tells a daemon that has nothing to say from one that is gone.

A command or a build may be silent for hours, so silence alone proves nothing. TCP's keep-alive
finds a connection that leads nowhere, and a question on the side finds a daemon that is stuck.
"""

import threading
import time
import weakref
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import httpx

from sandboxer._async_io import every
from sandboxer._sockets import keep_alive, shut_down
from sandboxer.errors import DaemonSilentError


class AsyncLiveness:
    """Of the connections of one client."""

    def __init__(self, limit_seconds: float | None) -> None:
        self.limit_seconds = limit_seconds
        self.heard_at = self.given_up_at = float("-inf")
        self.connections: weakref.WeakSet[Any] = weakref.WeakSet()
        self.lock = threading.Lock()

    def hear(self) -> None:
        self.heard_at = time.monotonic()

    async def trace(self, event: str, details: dict[str, Any]) -> None:
        """Only so does httpx show a connection before there is an answer on it."""
        if event.endswith((".connect_tcp.complete", ".start_tls.complete")):
            keep_alive(details["return_value"].get_extra_info("socket"))
            with self.lock:
                self.connections.add(details["return_value"])

    async def check(self, http: httpx.AsyncClient, url: str, seconds: float) -> None:
        asked_at = time.monotonic()
        if asked_at - self.heard_at < seconds:
            return
        # Only silence counts: a daemon that is stopping refuses, and still ends its answers.
        # A client that has been closed meanwhile raises RuntimeError.
        with suppress(httpx.HTTPError, RuntimeError):
            try:
                await http.get(f"{url}/v1/health", timeout=seconds, extensions=self.extensions())
                self.hear()
            except httpx.TimeoutException:
                if self.heard_at < asked_at:
                    self.give_up()

    def extensions(self) -> dict[str, Any]:
        return {"trace": self.trace}

    def give_up(self) -> None:
        self.given_up_at = time.monotonic()
        with self.lock:
            for connection in self.connections:
                shut_down(connection)

    @asynccontextmanager
    async def watching(self, http: httpx.AsyncClient, url: str) -> AsyncIterator[None]:
        """Breaks the request in the block if the daemon is stuck."""
        began, half = time.monotonic(), self.limit_seconds and self.limit_seconds / 2
        try:
            async with every(half, lambda: self.check(http, url, half or 0)):
                yield
        except httpx.TransportError:
            if self.given_up_at < began:
                raise
        if self.given_up_at >= began:
            raise DaemonSilentError(
                f"the daemon at {url} has answered nothing for {self.limit_seconds:g} seconds; "
                "check it with 'sbx doctor', or give the client a longer silence_timeout"
            )
