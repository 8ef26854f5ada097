"""A Linux guest on sbx-vmm, driven through the monitor's socket and the agent, with no daemon."""

import hashlib
import os
import shutil
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from clients import agent
from clients.agent import Session, Type
from clients.disk import clone_disk
from clients.monitor import BUILD, KIT, VMM, connect_vsock

from harness.common import MIB
from harness.network import GUEST_ADDRESS, Network
from harness.openapi import CheckedMonitor

DISKS = ("root", "data", "direct", "readonly")  # vda to vdd
BOOT_ARGS = "console=ttyS0 quiet panic=-1"
if os.environ.get("SANDBOXER_LAB") == "emulated":
    BOOT_ARGS += " maxcpus=1 noreplace-smp SBX_LATE_CPUS=1"  # see docs/internals/lab.md


@dataclass
class Snapshot:
    folder: Path
    memory: list[Path] = field(default_factory=list)  # the base, then the layers

    def load_request(self):
        return {
            "snapshot_path": str(self.folder / "state"),
            "mem_backend": {"backend_type": "File", "backend_path": str(self.memory[0])},
            "mem_layers": [str(layer) for layer in self.memory[1:]],
        }


class Guest:
    def __init__(self, folder, transport="pci"):
        self.folder = folder
        self.network = Network()
        program = [str(VMM), *(["--enable-pci"] if transport == "pci" else [])]
        self.monitor = CheckedMonitor(folder, wrapper=self.network.wrapper, program=program)
        self.parent = None

    def boot(self, kernel=BUILD / "guest-kernel/vmlinux", cpus=2, memory_mib=256, **machine):
        monitor = self.monitor
        clone_disk(KIT / "base.ext4", self.folder / "root")
        os.truncate(self.folder / "root", 1024 * MIB)  # which the guest grows into
        for name in ("data", "direct"):
            (self.folder / name).touch()
            os.truncate(self.folder / name, 64 * MIB)
        (self.folder / "readonly").write_bytes(os.urandom(MIB))

        monitor.put("/machine-config", vcpu_count=cpus, mem_size_mib=memory_mib, **machine)
        monitor.put(
            "/boot-source",
            kernel_image_path=str(kernel),
            initrd_path=str(KIT / "initramfs"),
            boot_args=BOOT_ARGS,
        )
        for name in (*DISKS[1:], "root"):  # the root last, to show that it still comes first
            monitor.put(
                f"/drives/{name}",
                drive_id=name,
                path_on_host=str(self.folder / name),
                is_root_device=name == "root",
                is_read_only=name == "readonly",
                direct=name == "direct",
                cache_type="Writeback",
            )
        monitor.put(
            "/network-interfaces/eth0",
            iface_id="eth0",
            host_dev_name=self.network.tap,
            guest_mac="06:00:00:00:00:02",
        )
        monitor.put("/vsock", guest_cid=3, uds_path=str(monitor.vsock))
        monitor.put("/entropy")
        # Its statistics are so rare that the loop still sleeps.
        monitor.put(
            "/balloon", amount_mib=0, free_page_reporting=True, stats_polling_interval_s=3600
        )
        monitor.start()
        agent.wait_until_ready(lambda: self.connect(agent.PORT), 600)
        self.start()
        probe = (BUILD / "guests/probe").read_bytes()
        self.sh("cat >/bin/probe && chmod +x /bin/probe && sync", data=probe)
        self.sh(f"ip link set eth0 up && ip address add {GUEST_ADDRESS}/30 dev eth0")
        return self

    def prepare_load(self, snapshot):
        """Gives the body of a load with a new disk, TAP and vsock socket."""
        for name in DISKS:
            clone_disk(snapshot.folder / name, self.folder / name)
        self.parent = snapshot
        return snapshot.load_request() | {
            "resume_vm": True,
            "drive_overrides": [
                {"drive_id": name, "path_on_host": str(self.folder / name)} for name in DISKS
            ],
            "network_overrides": [{"iface_id": "eth0", "host_dev_name": self.network.tap}],
            "vsock_override": {"uds_path": str(self.monitor.vsock)},
        }

    def restore(self, snapshot):
        self.monitor.put("/snapshot/load", **self.prepare_load(snapshot))
        return self

    def snapshot(self, folder, kind="Full"):
        """Leaves the guest paused."""
        folder.mkdir(exist_ok=True)
        self.monitor.pause()
        self.monitor.put(
            "/snapshot/create",
            snapshot_type=kind,
            snapshot_path=str(folder / "state"),
            mem_file_path=str(folder / "memory"),
        )
        for name in DISKS:
            clone_disk(self.folder / name, folder / name)
        below = self.parent.memory if kind == "Layer" else []
        return Snapshot(folder, [*below, folder / "memory"])

    def connect(self, port):
        return connect_vsock(self.monitor.vsock, port)

    def session(self):
        return Session(self.connect(agent.PORT))

    def start(self, **identity):
        with self.session() as session:
            session.start(**identity)

    def run(self, script, **fields):
        with self.session() as session:
            session.spawn(script, **fields)
            return session.wait()

    def sh(self, script, **fields):
        result = self.run(script, **fields)
        assert result.exit_code == 0, result
        return result.stdout.decode().strip()

    def background(self, script, until_output=False):
        """Starts a command with open input, and leaves it. Gives its id."""
        with self.session() as session:
            command = session.spawn(script, stdin=1)
            if until_output:
                assert session.receive()[0] == Type.OUTPUT
        return command

    def finish(self, command):
        """Ends the command's input and gives its result."""
        with self.session() as session:
            session.call(Type.INPUT, id=command, end=1)
            session.call(Type.ATTACH, id=command)
            return session.wait()

    def counters(self, name):
        devices = self.monitor.call("GET", "/counters")["devices"]
        return next(device for device in devices if device.get("id", device["type"]) == name)

    def close(self):
        print(self.monitor.console()[-3000:], self.monitor.log())  # shown on failure
        self.monitor.close()
        self.network.close()
        shutil.rmtree(self.folder)


def assert_echoes(connection, mib):
    """Sends to the probe's echo, half-closes, and expects all of it back and then its "bye"."""
    block = os.urandom(MIB)
    sent, received = hashlib.md5(), hashlib.md5()

    def send():
        for index in range(mib):
            chunk = b"%08d" % index + block[8:]
            sent.update(chunk)
            connection.sendall(chunk)
        connection.shutdown(socket.SHUT_WR)

    with connection, ThreadPoolExecutor() as pool:
        sending = pool.submit(send)
        while chunk := connection.recv(MIB):
            received.update(chunk)
        sending.result()
    sent.update(b"bye")
    assert received.digest() == sent.digest()
