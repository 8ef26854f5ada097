"""embed.py BUILD_FOLDER SCRIPT: runs a shell script in a microVM, with no daemon.

The monitor gets descriptors only (docs/reference/monitor.md), and the agent speaks
docs/internals/guest-agent.md.
"""

import json
import os
import socket
import struct
import subprocess
import sys
import tempfile
import time
import uuid
from typing import BinaryIO

START, EXEC, ERROR, OUTPUT, EXIT = 2, 3, 65, 66, 67


def listen(path: str) -> socket.socket:
    listener = socket.socket(socket.AF_UNIX)
    listener.bind(path)
    listener.listen()
    return listener


def put(route: str, body: dict[str, object], files: dict[str, BinaryIO | socket.socket]) -> None:
    text = json.dumps(body)
    names = f"Sbx-Descriptors: {','.join(files)}\r\n" if files else ""
    request = f"PUT {route} HTTP/1.0\r\n{names}Content-Length: {len(text)}\r\n\r\n{text}"
    with socket.socket(socket.AF_UNIX) as control:
        control.connect("api")
        socket.send_fds(control, [request.encode()], [file.fileno() for file in files.values()])
        if b" 204 " not in (answer := control.makefile("rb").read()):
            sys.exit(answer.decode())


def connect_to_agent() -> socket.socket:
    for _ in range(1200):
        agent = socket.socket(socket.AF_UNIX)
        agent.connect("vsock")
        agent.sendall(b"CONNECT 1024\n")
        if agent.makefile("rb").readline():  # until the agent listens, the monitor hangs up
            return agent
        time.sleep(0.1)
    sys.exit("the guest did not boot")


def frame(kind: int, *fields: tuple[int, bytes]) -> bytes:
    body = b"".join(struct.pack("<HI", tag, len(value)) + value for tag, value in fields)
    return struct.pack("<BBHI", 1, kind, 0, len(body)) + body


def run(script: bytes) -> int:
    agent = connect_to_agent()
    now, machine_id = struct.pack("<Q", time.time_ns()), uuid.uuid4().hex.encode()
    agent.sendall(frame(START, (3, os.urandom(64)), (4, now), (5, b"example"), (6, machine_id)))
    agent.sendall(frame(EXEC, (8, b"job"), (9, b"sh"), (9, b"-c"), (9, script)))
    answers = agent.makefile("rb")
    while True:
        _, kind, _, size = struct.unpack("<BBHI", answers.read(8))
        body, fields = answers.read(size), {}
        while body:
            tag, size = struct.unpack_from("<HI", body)
            fields[tag], body = body[6 : 6 + size], body[6 + size :]
        if kind == OUTPUT:
            os.write(1 if fields[19][0] == 1 else 2, fields[16])
        elif kind == EXIT:
            return int(fields[21][0])
        elif kind == ERROR:
            sys.exit(f"the agent says {fields[1]!r}")


def main(build: str, script: str) -> int:
    subprocess.run(["cp", "--sparse=always", f"{build}/kit/base.ext4", "disk"], check=True)
    with listen("api") as api:
        flags = ["--api-fd", str(api.fileno()), "--enable-pci", "--no-keyboard"]
        quiet = subprocess.DEVNULL
        monitor = subprocess.Popen(
            [f"{build}/bin/sbx-vmm", *flags], pass_fds=[api.fileno()], stdin=quiet, stdout=quiet
        )
    try:
        put("/machine-config", {"vcpu_count": 1, "mem_size_mib": 256}, {})
        with (
            open(f"{build}/kit/vmlinuz", "rb") as kernel,
            open(f"{build}/kit/initramfs", "rb") as initrd,
        ):
            put("/boot-source", {"boot_args": "quiet"}, {"kernel": kernel, "initrd": initrd})
        with open("disk", "r+b") as disk:
            put("/drives/root", {"drive_id": "root", "is_root_device": True}, {"drive:root": disk})
        with listen("vsock") as vsock:
            put("/vsock", {"guest_cid": 3}, {"vsock": vsock})
        put("/actions", {"action_type": "InstanceStart"}, {})
        return run(os.fsencode(script))
    finally:
        monitor.terminate()
        monitor.wait()


if len(sys.argv) != 3:
    sys.exit(__doc__)
build_folder = os.path.abspath(sys.argv[1])
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    sys.exit(main(build_folder, sys.argv[2]))
