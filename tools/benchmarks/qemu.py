"""QEMU's microvm machine as a peer, in its quickest settings."""

import contextlib
import json
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from clients import agent
from clients.disk import clone_disk
from clients.monitor import BUILD, KIT, TIMEOUT

from .subject import BOOT_ARGS, MEMORY_MIB, Running, settle

QEMU = shutil.which("qemu-system-x86_64")
MICROVM = (
    *("-machine", "microvm,x-option-roms=off,pit=off,pic=off,rtc=off", "-accel", "kvm"),
    *("-cpu", "host", "-nodefaults", "-no-user-config", "-no-reboot"),
    *("-display", "none", "-serial", "stdio"),
)
GUEST_CID = 0x5B000001
# Leaves RAM out of the saved state, so that a restore can map the file privately, as ours does.
IGNORE_SHARED = [{"capability": "x-ignore-shared", "state": True}]


def connect() -> socket.socket:
    connection = socket.socket(socket.AF_VSOCK)
    connection.settimeout(TIMEOUT)
    try:
        connection.connect((GUEST_CID, agent.PORT))
    except OSError as error:
        connection.close()
        raise ConnectionError(error) from None
    return connection


class Machine:
    def __init__(self, folder: Path, disk: Path, state: int | None = None):
        restoring = state is not None
        ours, theirs = socket.socketpair()
        shared = "off" if restoring else "on"
        command = [
            *(str(QEMU), *MICROVM, "-machine", "memory-backend=ram", "-m", str(MEMORY_MIB)),
            "-object",
            f"memory-backend-file,id=ram,size={MEMORY_MIB}M,mem-path={folder}/memory,share={shared}",
            *("-global", "virtio-mmio.force-legacy=false"),
            *("-drive", f"id=root,file={disk},format=raw,if=none,aio=io_uring"),
            *("-device", "virtio-blk-device,drive=root", "-device", "virtio-rng-device"),
            *("-device", f"vhost-vsock-device,guest-cid={GUEST_CID}"),
            *("-chardev", f"socket,id=qmp,fd={theirs.fileno()}", "-mon", "qmp,mode=control"),
        ]
        if restoring:
            command += ["-incoming", "defer"]
        else:
            command += ["-kernel", str(BUILD / "kernel/vmlinux"), "-initrd", str(KIT / "initramfs")]
            command += ["-append", BOOT_ARGS]
        self.process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=[fd for fd in (theirs.fileno(), state) if fd is not None],
        )
        theirs.close()
        ours.settimeout(TIMEOUT)
        self.qmp = ours.makefile("rw")
        self.command("qmp_capabilities")
        self.command("migrate-set-capabilities", capabilities=IGNORE_SHARED)

    def command(self, name: str, **arguments: Any) -> Any:
        print(json.dumps({"execute": name, "arguments": arguments}), file=self.qmp, flush=True)
        while "return" not in (message := json.loads(self.qmp.readline())):
            if "error" in message:
                raise RuntimeError(message["error"])
        return message["return"]

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self.qmp.close()


class Qemu:
    name = "QEMU microvm"

    def __init__(self, folder: Path):
        self.folder = folder
        disk = clone_disk(KIT / "base.ext4", folder / "template")
        with contextlib.closing(Machine(folder, disk)) as machine:
            settle(connect)
            machine.command("migrate", uri=f"exec:cat >{folder}/state")
            while (status := machine.command("query-migrate").get("status")) != "completed":
                if status == "failed":
                    raise RuntimeError("QEMU could not save its guest")
                time.sleep(0.05)

    @contextlib.contextmanager
    def restore(self) -> Iterator[Running]:
        disk = clone_disk(self.folder / "template", self.folder / "disk")
        with (
            open(self.folder / "state", "rb") as state,
            contextlib.closing(Machine(self.folder, disk, state.fileno())) as machine,
        ):
            machine.command("migrate-incoming", uri=f"fd:{state.fileno()}")
            while machine.command("query-status")["status"] != "running":
                pass
            yield Running(connect, [machine.process.pid])
