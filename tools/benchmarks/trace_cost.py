"""The time of one exit to the monitor, with the trace on and off."""

import contextlib
import time
from functools import partial
from pathlib import Path

from clients.monitor import Monitor

from .first_instruction import TINY
from .results import Row, take_turns

SECONDS = 0.1


def time_exit(folder: Path, traced: bool) -> float:
    with contextlib.closing(Monitor(folder)) as monitor:
        if traced:
            monitor.put("/trace", trace_path=str(folder / "trace"))
        monitor.put("/boot-source", kernel_image_path=str(TINY), boot_args="flood")
        monitor.start()
        started = time.perf_counter()
        time.sleep(SECONDS)
        exits: int = monitor.call("GET", "/counters")["vcpus"][0]["exits"]["port"]
        return (time.perf_counter() - started) / exits * 1e6


def measure(folder: Path, where: str, rounds: int) -> list[Row]:
    timers = {f"trace {n}": partial(time_exit, folder / "traced", n == "on") for n in ("on", "off")}
    return [
        Row("one exit to the monitor", name, where, "us", samples)
        for name, samples in take_turns(timers, rounds // 5 + 1).items()
    ]
