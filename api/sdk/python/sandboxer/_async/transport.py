"""Sends calls, repeats those that may be repeated, and reads each kind of answer."""

import dataclasses
import ssl
import threading
import time
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Any, TypeVar

import httpx

from sandboxer._async.liveness import AsyncLiveness
from sandboxer._async.tunnel import AsyncTunnel
from sandboxer._async_io import (
    call_back,
    check_callback,
    chunks_of,
    dial,
    off_loop,
    shielded,
    sleep,
)
from sandboxer._call import EVENTS, Call, api_error, parse_json, pause_after, refusal
from sandboxer._codec import decode
from sandboxer._discovery import Daemon
from sandboxer._local_daemon import start_local
from sandboxer._output import OnText
from sandboxer.errors import ConnectionFailedError, NotFoundError, SandboxerError

T = TypeVar("T")
CONNECT_SECONDS = 30
IN_PROGRESS_SECONDS = 600
WITHDRAWAL_SECONDS = 10


async def events_in(chunks: AsyncGenerator[bytes, None]) -> AsyncGenerator[Any, None]:
    rest: list[bytes] = []
    async with aclosing(chunks):
        async for chunk in chunks:
            rest.append(chunk)
            if b"\n" not in chunk:
                continue  # a picture's line is long, and should be copied once
            *lines, last = b"".join(rest).split(b"\n")
            rest = [last]
            for event in map(parse_json, lines):
                if event["type"] == "error":
                    raise api_error(event["error"])
                yield event


async def made_in(
    chunks: AsyncGenerator[bytes, None], on_progress: OnText, on_log: OnText
) -> list[Any]:
    """The sandboxes or the image that a stream of events ends with."""
    made = []
    async with aclosing(events_in(chunks)) as events:
        async for event in events:
            if event["type"] in ("created", "imported"):
                made.append(event.get("sandbox") or event["image"])
            elif event["type"] == "progress" and on_progress:
                await call_back(on_progress, event["message"])
            elif event["type"] == "log" and on_log:
                await call_back(on_log, event["text"])
    if not made:
        raise ConnectionFailedError("the daemon's answer ended early")
    return made


class AsyncAttempts:
    """Counts the failures of one call, and pauses between them."""

    def __init__(self, call: Call, retries: int) -> None:
        self.call, self.retries = call, retries
        self.failures, self.was_sent = 0, False
        self.unrefused = 0
        """How many attempts the daemon has carried out, or may have."""
        self.began = time.monotonic()

    async def pause_or_raise(self, error: SandboxerError) -> None:
        spent = time.monotonic() - self.began
        if self.call.timeout_seconds and spent >= self.call.timeout_seconds:
            raise error
        if self.call.is_in_progress(error) and spent < IN_PROGRESS_SECONDS:
            await sleep(0.25)
            return
        self.failures += 1
        if self.failures > self.retries or not self.call.may_repeat_after(error, self.was_sent):
            raise error
        await sleep(pause_after(self.failures, error))


class AsyncTransport:
    def __init__(
        self, daemon: Daemon, retries: int, tls: ssl.SSLContext | None, silence: float | None
    ) -> None:
        self.liveness = AsyncLiveness(silence)
        self.daemon, self.retries, self.tls = daemon, retries, tls
        self.http: httpx.AsyncClient | None = None
        self.lock = threading.Lock()

    def pool(self, url: str) -> httpx.AsyncClient:
        with self.lock:
            if not self.http:
                # A key in plain text must not go to a proxy, and loading CAs for it is a waste.
                is_plain = url.startswith("http:")
                no_cas = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
                self.http = httpx.AsyncClient(
                    verify=self.tls or (no_cas if is_plain else True),
                    trust_env=not is_plain,
                    limits=httpx.Limits(max_connections=None, max_keepalive_connections=32),
                )
            return self.http

    async def aclose(self) -> None:
        http, self.http = self.http, None
        if http:
            await http.aclose()

    @asynccontextmanager
    async def attempt(self, attempts: AsyncAttempts, accept: str) -> AsyncIterator[httpx.Response]:
        call, attempts.was_sent = attempts.call, False
        url, token = self.daemon.locate(call.needs_key)
        content = chunks_of(call.content) if call.streams_body() else call.whole_body()
        patience = call.timeout_seconds
        attempts.was_sent = True
        attempts.unrefused += 1
        try:
            async with (
                self.liveness.watching(self.pool(url), url),
                self.pool(url).stream(
                    call.method,
                    url + call.target(),
                    headers=call.headers(token, accept),
                    content=content,
                    timeout=httpx.Timeout(patience, connect=patience or CONNECT_SECONDS),
                    extensions=self.liveness.extensions(),
                ) as response,
            ):
                self.liveness.hear()
                if not response.is_success:
                    attempts.unrefused -= response.is_client_error
                    await response.aread()
                    raise refusal(response)
                call.connection = response.extensions.get("network_stream")
                try:
                    yield response
                finally:
                    call.connection = None
        except (httpx.ConnectError, httpx.ConnectTimeout) as error:
            attempts.was_sent = False
            attempts.unrefused -= 1
            raise ConnectionFailedError(f"cannot reach the daemon at {url}: {error}") from error
        except httpx.TransportError as error:
            raise ConnectionFailedError(f"the connection to {url} broke: {error!r}") from error

    async def body_of(self, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        async for chunk in response.aiter_bytes():
            self.liveness.hear()
            yield chunk

    async def attempts(self, call: Call) -> AsyncAttempts:
        if not self.daemon.was_found and not self.daemon.is_there():
            await off_loop(start_local, self.daemon)
            self.daemon.locate(call.needs_key)  # nobody should wait to hear that there is none
        return AsyncAttempts(call, self.retries)

    async def read(self, call: Call) -> bytes:
        attempts = await self.attempts(call)
        while True:
            try:
                async with self.attempt(attempts, "*/*") as response:
                    return await response.aread()
            except SandboxerError as error:
                is_gone = call.method == "DELETE" and isinstance(error, NotFoundError)
                if is_gone and attempts.unrefused:
                    return b""  # an earlier attempt has deleted it
                await attempts.pause_or_raise(error)

    async def json(self, call: Call) -> Any:
        return parse_json(await self.read(call))

    async def listed(self, call: Call, key: str) -> Any:
        """Empty if the answer to a delete was lost."""
        answer = await self.read(call)
        return [] if call.method == "DELETE" and not answer else parse_json(answer)[key]

    async def chunks(self, call: Call, accept: str = "*/*") -> AsyncGenerator[bytes, None]:
        attempts, has_begun = await self.attempts(call), False
        while True:
            try:
                async with self.attempt(attempts, accept) as response:
                    async for chunk in self.body_of(response):
                        has_begun = True
                        yield chunk
                    return
            except SandboxerError as error:
                if has_begun:
                    raise
                await attempts.pause_or_raise(error)

    def events(self, call: Call) -> AsyncGenerator[Any, None]:
        return events_in(self.chunks(call, EVENTS))

    async def made(self, call: Call, on_progress: OnText, on_log: OnText = None) -> list[Any]:
        check_callback(on_progress)
        check_callback(on_log)
        attempts = await self.attempts(call)
        try:
            while True:
                try:
                    async with self.attempt(attempts, EVENTS) as response:
                        return await made_in(self.body_of(response), on_progress, on_log)
                except SandboxerError as error:
                    await attempts.pause_or_raise(error)
        except BaseException as reason:
            if call.owns_idempotency_key and attempts.unrefused:
                await shielded(self.withdraw, call.idempotency_key, reason)
            raise

    async def withdraw(self, key: str | None, reason: BaseException) -> None:
        """Deletes the sandboxes of a request that was given up, whose ids nobody would learn."""
        query = {"idempotencyKey": key}
        try:
            await self.read(
                Call("DELETE", "/v1/sandboxes", query, timeout_seconds=WITHDRAWAL_SECONDS)
            )
        except SandboxerError as error:
            reason.add_note(
                f"A sandbox may be left ({error}); "
                f"delete_sandboxes_of_request(idempotency_key={key!r}) deletes it."
            )

    async def upgraded(self, call: Call) -> AsyncTunnel:
        attempts = await self.attempts(call)
        while True:
            try:
                return await self.upgrade(attempts)
            except SandboxerError as error:
                await attempts.pause_or_raise(error)

    async def upgrade(self, attempts: AsyncAttempts) -> AsyncTunnel:
        call, attempts.was_sent = attempts.call, False
        base, token = self.daemon.locate(call.needs_key)
        url = httpx.URL(base + call.target())
        is_plain = url.scheme == "http"
        try:
            port = url.port or (80 if is_plain else 443)
            tunnel = AsyncTunnel(await dial(url.host, port, CONNECT_SECONDS))
            try:
                if not is_plain:
                    self.tls = self.tls or httpx.create_ssl_context()
                    await tunnel._secure(self.tls, url.host)
                attempts.was_sent = True
                await tunnel._upgrade(url, call.headers(token, "*/*"))
            except BaseException:
                await tunnel.aclose()
                raise
        except OSError as error:
            raise ConnectionFailedError(f"cannot reach the daemon at {base}: {error}") from error
        return tunnel

    async def items(self, call: Call, key: str, hint: type[T]) -> AsyncGenerator[T, None]:
        while True:
            page = await self.json(call)
            for item in page[key]:
                yield decode(hint, item)
            if not page["nextCursor"]:
                return
            call = dataclasses.replace(call, query=call.query | {"cursor": page["nextCursor"]})
