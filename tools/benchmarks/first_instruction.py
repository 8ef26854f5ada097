"""Spawn to first guest instruction: until a bare-metal guest's first byte is on the console."""

import json
import subprocess
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from clients.monitor import BUILD, VMM

from .qemu import MICROVM, QEMU
from .results import Row, take_turns

TINY = BUILD / "guests/tiny"
MEMORY_MIB = 128


def time_to_first_byte(command: Sequence[str | Path]) -> float:
    started = time.perf_counter()
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as process:
        first = process.stdout.read(1) if process.stdout else b""
        elapsed = time.perf_counter() - started
    if first != b"!":
        raise RuntimeError(f"{command[0]} did not run the guest")
    return elapsed * 1000


def measure(folder: Path, where: str, rounds: int) -> list[Row]:
    config = {
        "machine-config": {"vcpu_count": 1, "mem_size_mib": MEMORY_MIB},
        "boot-source": {"kernel_image_path": str(TINY), "boot_args": "off"},
    }
    (folder / "tiny.json").write_text(json.dumps(config))
    commands: dict[str, list[str | Path]] = {
        "sbx-vmm": [VMM, "--no-api", "--config-file", folder / "tiny.json"]
    }
    if QEMU:
        commands["QEMU microvm"] = [
            *(QEMU, *MICROVM, "-machine", "acpi=off", "-m", str(MEMORY_MIB)),
            *("-kernel", TINY, "-append", "off"),
        ]
    timers = {name: partial(time_to_first_byte, command) for name, command in commands.items()}
    return [
        Row("spawn to first guest instruction", name, where, "ms", samples)
        for name, samples in take_turns(timers, rounds).items()
    ]
