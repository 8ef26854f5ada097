"""What every monitor under test is given: the same kernel, image, agent and size."""

import contextlib
import itertools
import shutil
import socket
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from clients import agent
from clients.disk import clone_disk
from clients.monitor import BUILD, KIT, TIMEOUT

KERNEL = BUILD / "guest-kernel/vmlinux"
MEMORY_MIB = 512
BOOT_ARGS = "console=ttyS0 quiet reboot=k panic=-1 nowatchdog tsc=nowatchdog"
SCRIPT, OUTPUT = "echo hi", "hi\n"
SILENCE = 4  # seconds after which a first connection counts as cut off


@dataclass
class Drive:
    path: Path
    by_ring: bool = False  # for a monitor that has two engines


@dataclass
class Running:
    folder: Path  # its root disk is "disk" in there
    connect_to: Callable[[int], socket.socket]  # a vsock port
    pids: list[int]
    # Pauses it, saves it and its disk into a folder, and lets it go on.
    save: Callable[[Path], None]

    def connect(self) -> socket.socket:
        return self.connect_to(agent.PORT)

    def start(self) -> agent.Session:
        """A peer may reset vsock only after the guest resumes, which cuts a first connection."""
        for _ in range(100):
            with (
                contextlib.suppress(ConnectionError, TimeoutError),
                contextlib.ExitStack() as cleanup,
            ):
                session = cleanup.enter_context(agent.Session(self.connect()))
                session.connection.settimeout(SILENCE)
                session.start()
                session.connection.settimeout(TIMEOUT)
                cleanup.pop_all()
                return session
        raise RuntimeError("the guest's agent does not answer")

    def first_result(self, script: str = SCRIPT, output: str = OUTPUT) -> None:
        with self.start() as session:
            session.spawn(script)
            if (result := session.wait()).stdout.decode() != output:
                raise RuntimeError(f"the first command gave {result}")

    def sh(self, script: str) -> str:
        with agent.Session(self.connect()) as session:
            session.spawn(script)
            if (result := session.wait()).exit_code:
                raise RuntimeError(f"{script} gave {result}")
        return result.stdout.decode()


class Subject(ABC):
    """A saved guest is a folder, whose RAM is in files with "memory" in their names."""

    name: str
    has_two_engines = False

    def __init__(self, folder: Path, image: Path = KIT / "base.ext4"):
        self.image = image
        self.folders = (folder / str(number) for number in itertools.count())

    @abstractmethod
    def boot_in(
        self, folder: Path, drives: Sequence[Drive], tap: str | None
    ) -> AbstractContextManager[Running]: ...

    @abstractmethod
    def restore_in(self, folder: Path, saved: Path) -> AbstractContextManager[Running]: ...

    @contextlib.contextmanager
    def scratch_folder(self) -> Iterator[Path]:
        folder = next(self.folders)
        folder.mkdir(parents=True)
        yield folder
        shutil.rmtree(folder)

    @contextlib.contextmanager
    def boot(self, drives: Sequence[Drive] = (), tap: str | None = None) -> Iterator[Running]:
        with self.scratch_folder() as folder:
            clone_disk(self.image, folder / "disk")
            with self.boot_in(folder, drives, tap) as vm:
                agent.wait_until_ready(vm.connect, 600)
                yield vm

    @contextlib.contextmanager
    def restore(self, saved: Path) -> Iterator[Running]:
        with self.scratch_folder() as folder:
            clone_disk(saved / "disk", folder / "disk")
            with self.restore_in(folder, saved) as vm:
                yield vm

    @cached_property
    def template(self) -> Path:
        return self.make_template()

    def make_template(self, script: str | None = None) -> Path:
        """In the steps that the daemon takes. An expert would run the script first."""
        folder = next(self.folders)
        folder.mkdir(parents=True)
        with self.boot() as vm:
            if script:
                vm.first_result(f"{script} >/dev/null", "")
            with agent.Session(vm.connect()) as session:
                session.call(agent.Type.SYNC)
            vm.save(folder)
        return folder
