"""A client for sbx-agent's wire format (docs/internals/guest-agent.md)."""

import os
import socket
import struct
import time
import uuid
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from enum import IntEnum

PORT = 1024
VERSION = 1
DATA_MAX = 32768


class Type(IntEnum):
    PING = 1
    START = 2
    EXEC = 3
    ATTACH = 4
    INPUT = 5
    SIGNAL = 6
    SYNC = 7
    EXEC_TERMINAL = 8
    RESIZE = 9
    LIST_COMMANDS = 10
    READ_FILE = 11
    WRITE_FILE = 12
    LIST_FILES = 13
    STAT_FILE = 14
    MOVE_FILE = 15
    REMOVE_FILE = 16
    MAKE_DIRECTORY = 17
    PACK_TREE = 18
    UNPACK_TREE = 19
    METRICS = 20
    LIST_PROCESSES = 21
    FREEZE = 22
    THAW = 23
    RAISE_FIREWALL = 24
    AUTHORIZE_KEY = 25
    CONNECT = 26
    CONNECT_SSH = 27
    SCRUB = 28
    PRELOAD = 29
    GROW_DISK = 30
    RELEASE_VOLUMES = 31
    ARCHIVE_DISK = 32
    PACK_SOME = 33
    LIST_TREE = 34
    WATCH = 35
    ACTIVITY = 36
    INTERPRET = 37
    CHANGE_FILE = 38
    OK = 64
    ERROR = 65
    OUTPUT = 66
    EXIT = 67
    ITEM = 68
    BYTES = 69


TAGS = (
    "message reason entropy time_ns hostname machine_id env id arg cwd user timeout_ms stdin "
    "stdout_offset stderr_offset data end signal stream offset exit_code timed_out "
    "errno columns rows pid terminal path new_path mode length after limit follow overwrite "
    "recursive hard_links name size uid gid target parent_pid state threads cpu_ms memory_bytes "
    "uptime_ms cpus memory_total_bytes disk_bytes disk_total_bytes read_bytes written_bytes "
    "received_bytes sent_bytes detach new_machine init ipv4_address ipv6_address gateway "
    "host_key_seed port secret_file unmonitored leave_out keep label trusted_ca public_roots "
    "volume read_only service exclude memory_limit busy change in_volume as_e2b group attribute "
    "target_mode accessed_ns changed_ns cache_bytes"
).split()

Value = bytes | str | int
Fields = dict[str, bytes]


class AgentError(Exception):
    pass


@dataclass
class Result:
    exit_code: int
    stdout: bytes
    stderr: bytes


def encode(kind: int, **fields: Value | Iterable[Value]) -> bytes:
    payload = b""
    for name, given in fields.items():
        for value in [given] if isinstance(given, bytes | str | int) else given:
            if isinstance(value, int):
                value = struct.pack("<Q", value)
            data = value.encode() if isinstance(value, str) else value
            payload += struct.pack("<HI", TAGS.index(name) + 1, len(data)) + data
    return struct.pack("<BBHI", VERSION, kind, 0, len(payload)) + payload


def number(field: bytes) -> int:
    return int.from_bytes(field, "little")


class Session:
    def __init__(self, connection: socket.socket):
        self.connection = connection
        self.reader = connection.makefile("rb")

    def __enter__(self) -> "Session":
        return self

    def __exit__(self, *_: object) -> None:
        self.reader.close()
        self.connection.close()

    def send(self, kind: int, **fields: Value | Iterable[Value]) -> None:
        self.connection.sendall(encode(kind, **fields))

    def receive(self) -> tuple[int, Fields]:
        header = self.reader.read(8)
        if len(header) < 8:
            raise ConnectionError("the agent's connection ended")
        _, kind, _, size = struct.unpack("<BBHI", header)
        payload, fields, at = self.reader.read(size), {}, 0
        while at < size:
            tag, length = struct.unpack_from("<HI", payload, at)
            fields[TAGS[tag - 1]] = payload[at + 6 : at + 6 + length]
            at += 6 + length
        if kind == Type.ERROR:
            raise AgentError(fields["message"].decode())
        return kind, fields

    def call(self, kind: int, **fields: Value | Iterable[Value]) -> None:
        self.send(kind, **fields)
        self.receive()

    def start(self, hostname: str = "guest", env: Iterable[str] = (), late_s: int = 0) -> None:
        identity = {"hostname": hostname, "machine_id": uuid.uuid4().hex}
        now = time.time_ns() - late_s * 10**9
        self.call(Type.START, entropy=os.urandom(64), time_ns=now, env=env, **identity)

    def spawn(self, script: str, **fields: Value | Iterable[Value]) -> str:
        command_id = uuid.uuid4().hex
        self.call(Type.EXEC, id=command_id, arg=["sh", "-c", script], **fields)
        return command_id

    def wait(self) -> Result:
        streams = {1: bytearray(), 2: bytearray()}
        while True:
            kind, fields = self.receive()
            if kind == Type.EXIT:
                return Result(number(fields["exit_code"]), bytes(streams[1]), bytes(streams[2]))
            streams[number(fields["stream"])] += fields["data"]

    def write_file(self, path: str, content: bytes, mode: int) -> None:
        """The last request on a connection."""
        self.send(Type.WRITE_FILE, path=path, mode=mode)
        for at in range(0, len(content), DATA_MAX):
            self.send(Type.BYTES, data=content[at : at + DATA_MAX])
        self.call(Type.BYTES, end=1)


def wait_until_ready(connect: Callable[[], socket.socket], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            with Session(connect()) as session:
                session.call(Type.PING)
                return
        except (ConnectionError, TimeoutError):
            if time.monotonic() > deadline:
                raise
            time.sleep(0.02)
