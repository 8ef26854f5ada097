"""A connection that has left HTTP behind. httpx could not close one half of it."""

import http.client
import io
import socket
import ssl
from contextlib import suppress
from typing import Self

import httpx

from sandboxer._async_io import receive, send
from sandboxer._call import refusal
from sandboxer._tls import Tls

HEAD_MAX = 64 * 1024


class AsyncTunnel:
    """A TCP connection to a port in a sandbox. One thread or task may read while another writes."""

    def __init__(self, connection: socket.socket) -> None:
        self._socket = connection
        self._tls: Tls | None = None
        self._unread = b""

    async def _secure(self, context: ssl.SSLContext, host: str) -> None:
        tls = Tls(context, host)
        while not tls.shake_hands():
            await send(self._socket, tls.outgoing.read())
            if not (records := await receive(self._socket)):
                raise ConnectionError("it was closed during the TLS handshake")
            tls.incoming.write(records)
        self._tls, self._unread = tls, tls.decrypt(b"")

    async def _upgrade(self, url: httpx.URL, headers: dict[str, str]) -> None:
        headers = headers | {"Connection": "Upgrade", "Upgrade": "sandboxer-tcp"}
        lines = [f"GET {url.raw_path.decode()} HTTP/1.1", f"Host: {url.netloc.decode()}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        await self.write("\r\n".join([*lines, "", ""]).encode())

        answer = b""
        while b"\r\n\r\n" not in answer and len(answer) < HEAD_MAX and (more := await self.read()):
            answer += more
        head, is_whole, self._unread = answer.partition(b"\r\n\r\n")
        first_line, _, rest = head.partition(b"\r\n")
        status = first_line[len("HTTP/1.1 ") :][:3]
        if not is_whole or not status.isdigit():
            raise ConnectionError("there was no answer in HTTP")
        if status != b"101":
            raise refusal(await self._response(int(status), rest))

    async def _response(self, status: int, header_lines: bytes) -> httpx.Response:
        headers, body = http.client.parse_headers(io.BytesIO(header_lines)), b""
        # The daemon does not send a refusal in chunks, and the body of another's is of no use.
        unknown = 0 if "Transfer-Encoding" in headers else HEAD_MAX
        given = headers.get("Content-Length", "")
        length = min(int(given), HEAD_MAX) if given.isdecimal() else unknown
        while len(body) < length and (more := await self.read()):
            body += more
        pause = {"Retry-After": headers.get("Retry-After", "")}
        return httpx.Response(status, headers=pause, content=body)

    async def read(self) -> bytes:
        """The next bytes, or none once the other side has closed its half."""
        data, self._unread = self._unread, b""
        while not data and not (self._tls and self._tls.has_ended):
            if not (data := await receive(self._socket)):
                break
            data = self._tls.decrypt(data) if self._tls else data
        return data

    async def write(self, data: bytes) -> None:
        await send(self._socket, self._tls.encrypt(data) if self._tls else data)

    async def close_write(self) -> None:
        """The other side reads to an end, and can still answer."""
        if self._tls:
            await send(self._socket, self._tls.end())
        else:
            self._socket.shutdown(socket.SHUT_WR)

    def _break_off(self) -> None:
        """Wakes whoever reads or writes, which closing a socket does not."""
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    async def aclose(self) -> None:
        self._break_off()
        self._socket.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self.aclose()
