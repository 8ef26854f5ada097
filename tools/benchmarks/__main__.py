"""Measure Sandboxer beside the peers on PATH, and write build/bench.json."""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from clients.monitor import BUILD

from . import (
    api_cost,
    bandwidth,
    bare_disk,
    bare_egress,
    burst,
    chart,
    crowd,
    devices,
    e2b_front,
    egress,
    execute,
    first_instruction,
    first_result,
    forks,
    jail_cost,
    live_fork,
    programs,
    proxy,
    ready_pool,
    real_memory,
    real_programs,
    real_work,
    results,
    sbxd,
    trace_cost,
    volumes,
    waits,
)
from .peers import Monitors
from .results import Row

RESULTS = BUILD / "bench.json"
HERE = ("monitor", "bare-disk", "bare-egress")
IN_LAB = (
    *("start", "pool", "boot", "fork", "pause", "crowd", "devices", "bandwidth", "proxy"),
    *("api", "waits", "execute", "programs", "memory", "burst", "work", "egress", "volumes"),
    "e2b",
)


def measure_tiny_guest(folder: Path, where: str, rounds: int) -> list[Row]:
    measures = (first_instruction.measure, jail_cost.measure, trace_cost.measure)
    return [row for measure in measures for row in measure(folder, where, rounds)]


def measure_in_lab(groups: list[str], rounds: int, only_firecracker: bool) -> None:
    folder = Path(os.environ["LAB_STATE"])
    where = "lab" if os.environ["SANDBOXER_LAB"] == "emulated" else "native"
    rows, few = results.load(RESULTS), max(rounds // 6, 1)
    monitors = Monitors(folder, where, only_firecracker)
    home = folder / "home"
    alone: dict[str, Callable[[], list[Row]]] = {
        "monitor": lambda: measure_tiny_guest(folder, where, rounds),
        "pool": lambda: ready_pool.measure(home, where, rounds),
        "volumes": lambda: volumes.measure(folder / "volumes-home", where, rounds),
        "e2b": lambda: e2b_front.measure(folder / "e2b-home", where, rounds),
        "api": lambda: api_cost.measure(folder / "crowded-home", where, rounds),
        "egress": lambda: egress.measure(folder / "egress-home", folder / "egress", where, few),
        "boot": lambda: first_result.measure_boots(monitors.all, where, few),
        "devices": lambda: devices.measure(
            monitors.for_devices, folder, where, max(rounds // 4, 1)
        ),
    }
    with_daemon: dict[str, Callable[[sbxd.Sbxd], list[Row]]] = {
        "start": lambda daemon: first_result.measure(daemon, monitors.all, where, rounds),
        "fork": lambda daemon: live_fork.measure(daemon, monitors.for_forks, where, few),
        "pause": lambda daemon: forks.measure(daemon, where, rounds),
        "crowd": lambda daemon: crowd.measure(daemon, monitors.firecracker, where),
        "bandwidth": lambda daemon: bandwidth.measure(daemon, where),
        "proxy": lambda daemon: proxy.measure(daemon, folder, where, few),
        "waits": lambda daemon: waits.measure(daemon, where, few),
        "execute": lambda daemon: execute.measure(daemon, where, max(rounds // 2, 1)),
        "programs": lambda daemon: real_programs.measure(daemon, folder / "programs", where, few),
        "burst": lambda daemon: burst.measure(daemon, folder / "burst", where, few),
        "work": lambda daemon: real_work.measure(daemon, folder / "work", where, few),
        "memory": lambda daemon: real_memory.measure(
            daemon, folder / "memory", where, rounds * 5 // 2
        ),
    }
    for group in groups:
        print(f"Measuring: {group}", file=sys.stderr)
        if group in alone:
            rows += alone[group]()
        else:
            with sbxd.running(home) as daemon:
                rows += with_daemon[group](daemon)
        results.save(rows, RESULTS)


def measure_here(groups: list[str], rounds: int) -> list[str]:
    """Gives the groups that are left for the lab."""
    rows, left = [], [group for group in groups if group in IN_LAB]
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        try:
            # A /dev/kvm that cannot boot Linux may still run the bare-metal guest, at true speed.
            if "monitor" in groups:
                rows += measure_tiny_guest(Path(folder), "native", 5 * rounds)
        except RuntimeError as error:
            print(f"Measuring the monitor in the lab, because here {error}.", file=sys.stderr)
            left.insert(0, "monitor")
        if "bare-disk" in groups:
            rows += bare_disk.measure(Path(folder), max(rounds // 4, 1))
        if "bare-egress" in groups:
            rows += bare_egress.measure(Path(folder), max(rounds // 4, 1))
    results.save(rows, RESULTS)
    return left


def main() -> None:
    parser = argparse.ArgumentParser(prog="make bench", description=__doc__)
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=HERE + IN_LAB, default=HERE + IN_LAB)
    parser.add_argument("--only-firecracker", action="store_true", help="and no other monitor")
    parser.add_argument("--in-lab", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.in_lab:
        measure_in_lab(args.only, args.rounds, args.only_firecracker)
        return

    if left := measure_here(args.only, args.rounds):
        programs.make_disk("fio", "iperf3")
        again = [sys.executable, "-B", "-m", "benchmarks", "--in-lab", *sys.argv[1:]]
        lab = [str(BUILD.parent / "tools/lab"), "env", "PYTHONPATH=tools"]
        subprocess.run([*lab, *again, "--only", *left], check=True)
    rows = results.load(RESULTS)
    RESULTS.with_suffix(".svg").write_text(chart.draw(rows))
    results.print_table(rows)


main()
