"""virtiofsd, with a view of this machine's files that root in the lab cannot widen."""

import os
import socket
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

from . import linux
from .common import find_program

# Any folder that the server does not use will do, since the mount is in its own namespace.
VIEW = Path("/sys")
EMPTY_FOLDERS = ("dev", "etc", "proc", "run", "sys", "tmp", "var/tmp")

Server = tuple[socket.socket, subprocess.Popen[bytes]]


def _settings(program: str, source: Path, cache: str) -> list[str]:
    """QEMU had a virtiofsd of its own until version 8, with other options."""
    whole = "--no-announce-submounts"  # since an overlay cannot enter a mount that is announced
    if whole in subprocess.run([program, "--help"], capture_output=True, text=True).stdout:
        return [whole, f"--shared-dir={source}", "--sandbox=chroot", f"--cache={cache}"]
    return ["-o", f"source={source}", "-o", "sandbox=chroot", "-o", f"cache={cache}"]


def _start(source: Path, cache: str, prepare: Callable[[], None], log: IO[bytes]) -> Server:
    def confine() -> None:
        linux.unshare(linux.CLONE_NEWNS)
        prepare()
        linux.die_with_parent()

    program = find_program("virtiofsd", "qemu-system-common", "/usr/lib/qemu", "/usr/libexec")
    with socket.socket(socket.AF_UNIX) as listener, tempfile.TemporaryDirectory() as folder:
        listener.bind(f"{folder}/files")
        listener.listen()
        connection = socket.socket(socket.AF_UNIX)
        connection.connect(f"{folder}/files")
        server = subprocess.Popen(
            [
                program,
                f"--fd={listener.fileno()}",
                "--rlimit-nofile=0",
                *_settings(program, source, cache),
            ],
            pass_fds=[listener.fileno()],
            preexec_fn=confine,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    return connection, server


def serve_everything(writable: list[Path], log: IO[bytes]) -> Server:
    """What cannot be written is cached for good, which makes programs start three times faster."""

    def prepare() -> None:
        for folder in writable:
            linux.mount(folder, folder, flags=linux.MS_BIND | linux.MS_REC)
        linux.set_tree_read_only("/", True)
        for folder in writable:
            linux.set_tree_read_only(folder, False)

    return _start(Path("/"), "auto" if writable else "always", prepare, log)


def _show(path: Path) -> None:
    target = VIEW / path.relative_to("/")
    if not path.exists() or os.path.lexists(target):
        return
    if path.is_symlink() and target.parent == VIEW:  # as /lib is, to usr/lib
        target.symlink_to(path.readlink())
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if path.is_dir():
        target.mkdir()
    else:
        target.touch()
    linux.mount(path, target, flags=linux.MS_BIND | linux.MS_REC)


def serve_only(paths: list[Path], log: IO[bytes]) -> Server:
    """Those of them that exist, read-only."""

    def prepare() -> None:
        os.umask(0o022)
        linux.mount("tmpfs", VIEW, "tmpfs")
        VIEW.chmod(0o755)
        for name in EMPTY_FOLDERS:
            (VIEW / name).mkdir(parents=True)
            (VIEW / name).chmod(0o1777 if name.endswith("tmp") else 0o755)
        for path in paths:
            _show(path)
        linux.set_tree_read_only("/", True)

    return _start(VIEW, "always", prepare, log)
