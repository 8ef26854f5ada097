"""What a volume adds to a start."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from . import sbxd
from .results import PAUSE, Row, rows_of, take_turns, timed


def measure(home: Path, where: str, rounds: int) -> list[Row]:
    with sbxd.running(home, "--template-cache=0") as daemon:
        daemon.call("POST", "/volumes", {"name": "measured"})
        mount = {"name": "measured", "path": "/data"}
        runs: dict[str, Callable[[], None]] = {
            "with no volume": daemon.run,
            "with a volume to write": partial(daemon.run, volumes=[mount]),
            "with a volume to read": partial(daemon.run, volumes=[mount | {"readOnly": True}]),
        }
        for run in runs.values():
            run()
        timers = {name: partial(timed, run) for name, run in runs.items()}
        times = take_turns(timers, rounds, 4 * PAUSE)
        daemon.call("DELETE", "/volumes/measured")
    return rows_of("request to result", where, "ms", times)
