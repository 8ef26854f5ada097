"""What a cluster adds to a create and to a command, beside a machine that stands alone."""

import os
import time
from functools import partial
from pathlib import Path

from benchmarks.results import PAUSE, ms_since, print_table, rows_of, take_turns, timed
from benchmarks.sbxd import Sbxd
from harness.cluster import ANY_CPU
from harness.lab_cluster import lab_cluster

ROUNDS = 100
WHERE = "lab" if os.environ["SANDBOXER_LAB"] == "emulated" else "native"


def time_create(daemon):
    started = time.perf_counter()
    box = daemon.create()
    taken = ms_since(started)
    daemon.call("DELETE", box)
    return taken


with lab_cluster(Path(os.environ["LAB_STATE"])) as cluster:
    (machine := cluster.new_machine("alone")).up()
    alone = Sbxd(machine.home)
    nodes = [Sbxd(cluster.join(cluster.new_machine(name)).home) for name in "abc"]
    for each in (alone, *nodes):
        each.call("DELETE", each.create(pinCpus=ANY_CPU))
    creates = {"in a cluster of three": nodes[0], "on one machine": alone}
    timers = {name: partial(time_create, daemon) for name, daemon in creates.items()}
    rows = rows_of("a create", WHERE, "ms", take_turns(timers, ROUNDS, 3 * PAUSE))

    box = nodes[0].create()
    owner = nodes["abc".index(nodes[0].call("GET", box)["node"])]
    commands = {
        "through another node": (nodes[nodes.index(owner) - 1], box),
        "on its own node": (owner, box),
        "on one machine": (alone, alone.create()),
    }
    timers = {n: partial(timed, partial(d.sh, each, "true")) for n, (d, each) in commands.items()}
    rows += rows_of("a command", WHERE, "ms", take_turns(timers, 2 * ROUNDS, PAUSE / 3, 5))
print_table(rows)
