"""The lab on any machine: QEMU emulates a host with AMD-V or EL2, and real KVM runs inside it.

This machine's files are the lab's root, read-only under a layer in RAM; only the checkout and the
shared folders are writable. A daemon's host gets far less: see daemon_host.py.
The command's streams and a control channel are virtio ports.
"""

import contextlib
import fcntl
import os
import re
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
import termios
import threading
import time
import tty
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO

from . import daemon_host, file_server, forwards, linux, mirrors
from .common import CHECKOUT, HOST_IS_ARM64, LabError, Options, find_program, relay_stop_signals

CROSS_TREE = CHECKOUT / "build/arm64"
KERNEL = "kernel"
INITRAMFS = "lab/initramfs"
STATE_DISK_BYTES = 64 << 30
START_SECONDS = 300
REPLY_MAX = 1 << 16
PORTS = ("control", "stdin", "stdout", "stderr")
# These describe this machine or its daemon, and would be wrong in the lab.
LOCAL_VARIABLES = {"SANDBOXER_URL", "SANDBOXER_TOKEN", "TMPDIR", "PWD", "XDG_RUNTIME_DIR"}

Child = subprocess.Popen[bytes]


def _boot_folder(options: Options) -> Path:
    return options.boot_folder or (CROSS_TREE if options.cross_arm64 else CHECKOUT) / "build"


def build(options: Options) -> None:
    if all((_boot_folder(options) / part).exists() for part in (INITRAMFS, KERNEL)):
        return
    if options.boot_folder:
        raise LabError(f"--kernel: {options.boot_folder} lacks {KERNEL} or {INITRAMFS}")
    cross = options.cross_arm64
    target, needs = ("arm64-programs", "arm64") if cross else (f"build/{INITRAMFS}", "test")
    if subprocess.run(["make", "-C", CHECKOUT, target], stdout=sys.stderr).returncode:
        raise LabError(f"cannot build the emulated host; run tools/install-deps {needs}")


def _default_memory_mib() -> int:
    total = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with contextlib.suppress(OSError, ValueError):
        total = min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(1024, min(8192, total >> 21))


def open_state_disk(path: Path | None) -> IO[bytes]:
    """A temporary disk has no name, so that it goes away however the lab ends."""
    disk = path.open("a+b") if path else tempfile.TemporaryFile(dir="/var/tmp")  # noqa: SIM115
    for _ in range(100):  # a lab that was killed takes a moment to let go of it
        with contextlib.suppress(BlockingIOError):
            fcntl.flock(disk, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        time.sleep(0.1)
    else:
        raise LabError(f"another lab is using {path}")
    if os.fstat(disk.fileno()).st_size == 0:
        os.fchmod(disk.fileno(), 0o600)
        disk.truncate(STATE_DISK_BYTES)
        mkfs = [find_program("mkfs.xfs", "xfsprogs"), "-q", "-m", "reflink=1"]
        target = f"/proc/self/fd/{disk.fileno()}"
        if subprocess.run([*mkfs, target], pass_fds=[disk.fileno()]).returncode:
            disk.truncate(0)
            raise LabError("cannot format the lab's state disk")
    return disk


def _major_version(qemu: str) -> int:
    said = subprocess.run([qemu, "--version"], capture_output=True, text=True).stdout
    found = re.search(r"version (\d+)", said)
    return int(found[1]) if found else 0


def _x86_64_machine(version: int, cpu: str | None, cpus: int) -> tuple[list[str], str]:
    """Gives QEMU's first arguments, and the kernel's."""
    # It copies a byte at a time where Linux takes ERMS and FSRM to mean that copies are fast.
    # QEMU 7.2 does not let KVM intercept XSETBV, so guests could not use XSAVE. QEMU 10 does.
    cpu = cpu or "max,erms=off,fsrm=off" + ",xsave=off" * (version < 10)
    command = ["-machine", "q35,sata=off,smbus=off,usb=off", "-cpu", cpu, "-smp", str(1 + cpus)]
    # tools/labkit/init starts the other CPUs, and says why.
    return command, "console=ttyS0 tsc=reliable maxcpus=1 noreplace-smp"


def _arm64_machine(version: int, cpu: str | None, cpus: int) -> tuple[list[str], str]:
    command = [
        *("-machine", "virt,virtualization=on,gic-version=3"),
        # The architecture's own pointer authentication is very slow to emulate.
        *("-cpu", cpu or "max,pauth-impdef=on,sve256=on", "-smp", str(cpus)),
    ]
    return command, "console=ttyAMA0"


def _qemu_command(
    options: Options, files: dict[str, socket.socket], disk: int, ports: dict[str, socket.socket]
) -> list[str]:
    memory = f"{options.memory_mib or _default_memory_mib()}M"
    network = f"user,id=net,ipv6=off,restrict={'off' if options.uplink else 'on'}"
    network += "".join(f",hostfwd=tcp:127.0.0.1:{port}-:{port}" for port in options.forward)
    if options.cross_arm64 or HOST_IS_ARM64:
        qemu, machine = find_program("qemu-system-aarch64", "qemu-system-arm"), _arm64_machine
    else:
        qemu, machine = find_program("qemu-system-x86_64", "qemu-system-x86"), _x86_64_machine
    version, cpus = _major_version(qemu), min(8, len(os.sched_getaffinity(0)))
    arguments, kernel_arguments = machine(version, options.cpu, cpus)
    command = [qemu, *arguments]
    # The lab keeps nothing apart from anything, so mitigations would only slow it down.
    kernel_arguments += " quiet panic=-1 mitigations=off"
    # virtiofsd fills pages unseen by QEMU, which from version 8 on would run the code that they
    # held before. Clearing a page first makes it forget that.
    kernel_arguments += f" init_on_alloc={int(version >= 8)}"
    boot = _boot_folder(options)
    if root := (CROSS_TREE / "root").resolve() if options.cross_arm64 else options.root:
        kernel_arguments += f' other_root="{root}"'
    command += [
        *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none"),
        *("-machine", "memory-backend=ram", "-m", memory),
        *("-object", f"memory-backend-memfd,id=ram,size={memory},share=on"),
        *("-accel", "tcg,thread=multi"),
        *("-kernel", str(boot / KERNEL / "vmlinux"), "-initrd", str(boot / INITRAMFS)),
        *("-append", kernel_arguments, "-serial", "stdio"),
        "-drive",
        f"file=/proc/self/fd/{disk},format=raw,if=virtio,discard=unmap,file.locking=off",
        *("-netdev", network, "-device", "virtio-net-pci,netdev=net,romfile="),
        *("-device", "virtio-rng-pci", "-device", "virtio-serial-pci"),
    ]
    for tag, server in files.items():
        command += ["-chardev", f"socket,id={tag},fd={server.fileno()}"]
        command += ["-device", f"vhost-user-fs-pci,chardev={tag},tag={tag}"]
    for name, port in ports.items():
        kind = "virtconsole" if name == "terminal" else "virtserialport"
        command += ["-chardev", f"socket,id={name},fd={port.fileno()}"]
        command += ["-device", f"{kind},chardev={name},name={name}"]
    return command


def _job_script(options: Options, writable: list[Path], orders: list[str]) -> bytes:
    """Shell variables for tools/labkit/init. The script's length comes first, on a line."""
    callers = {k: v for k, v in os.environ.items() if k not in LOCAL_VARIABLES}
    environment = (daemon_host.VARIABLES if options.daemon_home else callers) | {
        "SANDBOXER_LAB": "emulated",
        "LAB_OFFLINE": "" if options.uplink else "1",
        "LAB_STATE": "/var/lib/lab",
        "SANDBOXER_HOME": "/var/lib/lab/home",
    }
    columns, rows = shutil.get_terminal_size()
    settings = {
        "checkout": str(CHECKOUT),
        "kernel": str((_boot_folder(options) / KERNEL).resolve()),
        "cross_build": str(CROSS_TREE / "build") if options.cross_arm64 else "",
        "writable": shlex.join(map(str, writable)),
        "daemon_home": str(options.daemon_home or ""),
        "results": " ".join(daemon_host.RESULTS),
        "first_orders": "\n".join(orders),
        "resolver": "10.0.2.3" if options.uplink else "127.0.0.1",
        "terminal_size": f"rows {rows} cols {columns}" if options.interactive else "",
        "environment": shlex.join(f"{name}={value}" for name, value in environment.items()),
        "command": shlex.join(options.command),
    }
    script = os.fsencode("".join(f"{k}={shlex.quote(v)}\n" for k, v in settings.items()))
    return b"%d\n%s" % (len(script), script)


def _copy_input(port: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := os.read(0, 65536):
            port.sendall(data)
    with contextlib.suppress(OSError):
        port.shutdown(socket.SHUT_WR)


def _copy_output(port: socket.socket, fd: int) -> None:
    with contextlib.suppress(OSError), open(fd, "wb", closefd=False) as output:
        while data := port.recv(65536):
            output.write(data)
            output.flush()


@contextlib.contextmanager
def _raw_terminal() -> Iterator[None]:
    saved = termios.tcgetattr(0)
    tty.setraw(0)
    try:
        yield
    finally:
        termios.tcsetattr(0, termios.TCSADRAIN, saved)


def _is_ready(control: socket.socket) -> bool:
    with contextlib.suppress(OSError), control.makefile("rb", buffering=0) as replies:
        control.settimeout(START_SECONDS)
        greeting = replies.readline()
        control.settimeout(None)
        return greeting == b"ready\n"
    return False


def _await_status(control: socket.socket, home: daemon_host.StateFolder | None) -> int | None:
    with contextlib.suppress(ConnectionError), control.makefile("rb") as replies:
        while (reply := replies.readline(REPLY_MAX)).startswith(b"file "):
            name, _, content = reply.removeprefix(b"file ").partition(b" ")
            if home:
                home.receive(name.decode(errors="replace"), content)
        return int(reply) if reply.strip().isdigit() else None
    return None


def _converse(
    options: Options,
    ports: dict[str, socket.socket],
    order: Callable[[str], None],
    home: daemon_host.StateFolder | None,
) -> int | None:
    """Gives the command's exit status, or None if the lab ended without one."""
    source, sink = ("terminal", "terminal") if options.interactive else ("stdin", "stdout")

    def copy_output(name: str, fd: int) -> None:
        _copy_output(ports[name], fd)
        order("signal_job PIPE")  # has no effect unless our reader left early
        _discard(ports[name])

    outputs = [threading.Thread(target=copy_output, args=a) for a in ((sink, 1), ("stderr", 2))]
    with _raw_terminal() if options.interactive else contextlib.nullcontext():
        threading.Thread(target=_copy_input, args=[ports[source]], daemon=True).start()
        for thread in outputs:
            thread.start()
        status = _await_status(ports["control"], home)
        for thread in outputs:
            thread.join()
        return status


def _start_file_servers(
    options: Options, writable: list[Path], log: IO[bytes]
) -> Iterator[tuple[str, file_server.Server]]:
    if options.daemon_home:
        paths = daemon_host.visible_paths((_boot_folder(options) / KERNEL).resolve())
        yield "outer", file_server.serve_only(paths, log)
    else:
        yield "outer", file_server.serve_everything([], log)
        yield "shared", file_server.serve_everything(writable, log)


def _discard(port: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while port.recv(65536):
            pass


def run(options: Options) -> int:
    writable = [] if options.daemon_home else [CHECKOUT, *options.shares]
    home = daemon_host.StateFolder(options.daemon_home) if options.daemon_home else None
    names = (*PORTS, "terminal") if options.interactive else PORTS
    with contextlib.ExitStack() as cleanup:

        def own(child: Child) -> Child:
            cleanup.callback(child.wait)
            cleanup.callback(child.kill)
            return child

        log = cleanup.enter_context(tempfile.TemporaryFile())
        disk = cleanup.enter_context(open_state_disk(options.state))
        files = {}
        for tag, (connection, server) in _start_file_servers(options, writable, log):
            files[tag] = connection
            own(server)
        if home:
            cleanup.callback(home.withdraw_endpoint)
        forwards.raise_descriptor_limit()
        pairs = {name: socket.socketpair() for name in names}
        ours = {name: pair[0] for name, pair in pairs.items()}
        theirs = {name: pair[1] for name, pair in pairs.items()}
        qemu_ends = [*files.values(), *theirs.values()]
        qemu = own(
            subprocess.Popen(
                _qemu_command(options, files, disk.fileno(), theirs),
                pass_fds=[disk.fileno(), *(s.fileno() for s in qemu_ends)],
                preexec_fn=linux.die_with_parent,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        )
        for end in qemu_ends:
            end.close()

        started, speaking = threading.Event(), threading.Lock()

        def order(line: str) -> None:
            with speaking, contextlib.suppress(OSError):
                ours["control"].sendall(f"{line}\n".encode())

        def forward(number: int) -> None:
            if started.is_set():
                order(f"signal_job {number}")
            else:
                qemu.kill()

        received = relay_stop_signals(forward, qemu.kill, options.grace)
        if _is_ready(ours["control"]):
            if options.forward:
                forwards.lengthen_backlogs(qemu.pid)
            followed: list[mirrors.Mirror] = [mirrors.Links()] if options.uplink else []
            followed += [mirrors.Files(options.copies)] if options.copies else []
            once = mirrors.Files(home.inputs() if home else [])
            orders = [line for mirror in (once, *followed) for line in mirror.orders()]
            with contextlib.suppress(OSError):
                ours["control"].sendall(_job_script(options, writable, orders))
            started.set()
            for mirror in followed:
                threading.Thread(target=mirrors.follow, args=(mirror, order), daemon=True).start()
            if (status := _converse(options, ours, order, home)) is not None:
                return status
        if received:
            return 128 + received[0]
        log.seek(0)
        # A panic's registers and stack would crowd out the lines that say what led to it.
        details = re.compile(r"\[ *[\d.]+\] ( |R[A-Z0-9]+:|Code:|[FC]S:|CR\d:|Modules linked)")
        lines = log.read().decode(errors="replace").splitlines()
        last_lines = [line for line in lines if not details.match(line)][-80:]
        raise LabError("\n".join(["the emulated host stopped early. It said:", *last_lines]))
