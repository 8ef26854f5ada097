"""The blocking counterpart of _async_io."""

import contextlib
import inspect
import socket
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import IO, Any, TypeVar

from sandboxer._sockets import keep_alive

T = TypeVar("T")
Content = str | bytes | IO[bytes] | Iterable[str | bytes]
CHUNK_SIZE = 256 * 1024
NEEDS_ASYNC = "an async callback needs AsyncSandbox or AsyncClient, which await it"

sleep = time.sleep
Event = threading.Event


def off_loop(function: Callable[..., T], *arguments: Any) -> T:
    return function(*arguments)


shielded = off_loop


def check_callback(callback: object) -> None:
    if callback is not None and not callable(callback):
        raise TypeError(f"a callback must be a function, not {type(callback).__name__}")
    if inspect.iscoroutinefunction(callback):
        raise TypeError(NEEDS_ASYNC)


def call_back(callback: Callable[[T], object], piece: T) -> None:
    if inspect.iscoroutine(outcome := callback(piece)):
        outcome.close()
        raise TypeError(NEEDS_ASYNC)


def chunks_of(content: Any) -> Iterator[bytes]:
    # A file would iterate by lines, which can be of any length.
    if read := getattr(content, "read1", None) or getattr(content, "read", None):
        while chunk := read(CHUNK_SIZE):
            yield chunk.encode() if isinstance(chunk, str) else chunk
    else:
        for chunk in content:
            yield chunk.encode() if isinstance(chunk, str) else chunk


@contextlib.contextmanager
def meanwhile(work: Callable[[], None]) -> Iterator[None]:
    """Runs work beside the block. It is not waited for, since its source may never end."""
    threading.Thread(target=work, daemon=True).start()
    yield


@contextlib.contextmanager
def every(seconds: float | None, work: Callable[[], None]) -> Iterator[None]:
    """Repeats work beside the block, with a pause before each time. None is never."""
    has_ended = threading.Event()

    def repeat() -> None:
        while not has_ended.wait(seconds):
            work()

    try:
        if seconds is not None:
            Job(repeat)
        yield
    finally:
        has_ended.set()


class Job:
    """Work that goes on beside its starter."""

    def __init__(self, work: Callable[..., None], *arguments: Any) -> None:
        self.thread = threading.Thread(target=work, args=arguments, daemon=True)
        self.thread.start()

    def wait(self) -> None:
        self.thread.join()

    def give_up(self) -> None:
        """A thread cannot be cancelled. It ends by itself once its sockets are shut down."""


def without_delay(connection: socket.socket) -> socket.socket:
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return connection


def dial(host: str, port: int, seconds: float) -> socket.socket:
    connection = socket.create_connection((host, port), seconds)
    connection.settimeout(None)
    keep_alive(connection)
    return without_delay(connection)


def accept(listener: socket.socket) -> socket.socket:
    listener.settimeout(None)
    connection, _ = listener.accept()
    connection.settimeout(None)
    return without_delay(connection)


def receive(connection: socket.socket) -> bytes:
    return connection.recv(CHUNK_SIZE)


def send(connection: socket.socket, data: bytes) -> None:
    connection.sendall(data)
