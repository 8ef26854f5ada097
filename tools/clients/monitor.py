"""Starts sbx-vmm and talks to its sockets (docs/reference/monitor.md), for tests and benchmarks."""

import http.client
import json
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

BUILD = Path(__file__).resolve().parents[2] / "build"
VMM = BUILD / "bin/sbx-vmm"
KIT = BUILD / "kit"
TIMEOUT = 180  # generous, because the lab may be emulated


class MonitorError(Exception):
    pass


def connect_unix(path: Path) -> socket.socket:
    connection = socket.socket(socket.AF_UNIX)
    connection.settimeout(TIMEOUT)
    try:
        connection.connect(str(path))
    except OSError:
        connection.close()
        raise
    return connection


def connect_vsock(path: Path, port: int) -> socket.socket:
    connection = connect_unix(path)
    connection.sendall(b"CONNECT %d\n" % port)
    line = b""
    while not line.endswith(b"\n"):
        if not (byte := connection.recv(1)):
            connection.close()
            raise ConnectionRefusedError(f"nothing listens on the guest's port {port}")
        line += byte
    return connection


def follow_events(path: Path) -> Iterator[dict[str, Any]]:
    """Listens from this call on, and ends with the monitor."""
    connection = connect_unix(path)
    connection.sendall(b"GET /events HTTP/1.1\r\n\r\n")
    with connection:  # the response keeps it open
        response = http.client.HTTPResponse(connection)
    response.begin()
    return map(json.loads, response)


def request(
    path: Path, method: str, route: str, body: Any = None, fds: dict[str, int] | None = None
) -> tuple[int, Any]:
    """body is sent as it is if it is bytes, and as JSON otherwise."""
    data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    names = f"Sbx-Descriptors: {','.join(fds)}\r\n" if fds else ""
    head = f"{method} {route} HTTP/1.1\r\n{names}Content-Length: {len(data)}\r\n\r\n".encode()
    with connect_unix(path) as connection:
        socket.send_fds(connection, [head], list((fds or {}).values()))
        if data:
            connection.sendall(data)
        with http.client.HTTPResponse(connection) as response:
            response.begin()
            text = response.read()
            return response.status, json.loads(text) if text else None


class Monitor:
    """One monitor, which works in a folder of its own and keeps its sockets and logs there."""

    def __init__(
        self,
        folder: Path,
        flags: Sequence[str] = (),
        wrapper: Sequence[str] = (),
        program: Sequence[str] = (str(VMM), "--enable-pci"),
        socket_flag: str = "--api-sock",
    ):
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.api = folder / "api"
        self.vsock = folder / "vsock"
        with open(folder / "console", "wb") as console, open(folder / "log", "wb") as log:
            self.process = subprocess.Popen(
                [*wrapper, *program, socket_flag, str(self.api), *flags],
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=console,
                stderr=log,
            )
        deadline = time.monotonic() + TIMEOUT
        while True:
            try:
                connect_unix(self.api).close()
                return
            except (FileNotFoundError, ConnectionRefusedError):
                if self.process.poll() is not None or time.monotonic() > deadline:
                    raise MonitorError(self.log()) from None
                time.sleep(0.001)

    def call(
        self, method: str, route: str, body: Any = None, fds: dict[str, int] | None = None
    ) -> Any:
        status, answer = request(self.api, method, route, body, fds)
        if status >= 300:
            raise MonitorError(answer["fault_message"] if isinstance(answer, dict) else answer)
        return answer

    def put(self, route: str, **body: Any) -> None:
        self.call("PUT", route, body)

    def start(self) -> None:
        self.put("/actions", action_type="InstanceStart")

    def pause(self) -> None:
        self.call("PATCH", "/vm", {"state": "Paused"})

    def resume(self) -> None:
        self.call("PATCH", "/vm", {"state": "Resumed"})

    def console(self) -> str:
        return (self.folder / "console").read_text(errors="replace")

    def log(self) -> str:
        return (self.folder / "log").read_text(errors="replace")

    def pids(self) -> list[int]:
        """The front process and the VM process."""
        pid = self.process.pid
        return [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]

    def close(self) -> None:
        self.process.terminate()
        self.process.communicate(timeout=TIMEOUT)
