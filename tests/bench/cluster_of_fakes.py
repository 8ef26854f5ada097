"""Real daemons on fake hosts, with a real PostgreSQL: what a create costs, and how that grows.

One Python process plays every host and client, so the rate is that process's. The CPU times say
what the daemons and the database could do without it.
"""

import contextlib
import itertools
import os
import resource
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from benchmarks.results import print_table, rows_of, take_turns, timed
from benchmarks.sbxd import Sbxd
from clients.monitor import BUILD
from cluster.native_cluster import NativeCluster
from harness.bucket import Bucket
from harness.cluster import ANY_CPU
from harness.own_network import enter_own_network
from harness.postgres import Database, Postgres
from native import NativeDaemon

NODES, CREATES, CLIENTS, ROUNDS = 50, 1000, 8, 100
SIZES = (10_000, 100_000)


def cpu_ms(pids):
    """By the clocks that clock_getcpuclockid gives, which count threads that have ended too."""
    return sum(time.clock_gettime(~int(pid) << 3 | 2) for pid in pids) * 1000


def spent_during(parts, work):
    """Gives the seconds, and each part's milliseconds of CPU."""
    before, started = {name: cpu_ms(pids) for name, pids in parts.items()}, time.monotonic()
    work()
    return time.monotonic() - started, {n: cpu_ms(pids) - before[n] for n, pids in parts.items()}


def database_pids(cluster):
    """Without those that come and go, as autovacuum's do."""
    sql = "SELECT pid FROM pg_stat_activity WHERE application_name = 'sbxd'"
    sql += " OR backend_type IN ('walwriter', 'checkpointer', 'background writer')"
    return [pid for (pid,) in cluster.database.rows(sql)]


def measure_burst(cluster, clients):
    parts = {
        "the daemons": [node.supervisor.process.pid for node in cluster],
        "PostgreSQL": database_pids(cluster),
    }

    def burst():
        with ThreadPoolExecutor(CLIENTS) as threads:
            asked = itertools.islice(itertools.cycle(clients), CREATES)
            list(threads.map(lambda client: client.create(memoryMib=128), asked))

    rest, idle = spent_during(parts, partial(time.sleep, 10))
    taken, busy = spent_during(parts, burst)
    costs = {name: [(busy[name] - idle[name] / rest * taken) / CREATES] for name in parts}
    return [
        *rows_of(f"creates on {NODES} nodes", "native", "/s", {"all": [CREATES / taken]}),
        *rows_of("CPU for a create", "native", "ms", costs),
        *rows_of("CPU for a second at rest", "native", "ms", {n: [idle[n] / rest] for n in parts}),
    ]


def measure_growth(cluster, client):
    change = "PostgreSQL's CPU in 10 s after a change of a quota"
    samples = {"a create": {}, "a page of 100": {}, change: {}, "a create under a quota": {}}
    for size in SIZES:
        cluster.fill_up_to(size)
        timers = {
            "a create": partial(timed, partial(client.create, memoryMib=128)),
            "a page of 100": partial(timed, partial(client.call, "GET", "/sandboxes?limit=100")),
        }
        for name, times in take_turns(timers, ROUNDS, 0.01, 10).items():
            samples[name] = {f"among {size:,}": times} | samples[name]
        client.call("PATCH", "/accounts/operator", {"quotas": {"sandboxes": 2 * size}})
        _, spent = spent_during({change: database_pids(cluster)}, partial(time.sleep, 10))
        samples[change] = {f"among {size:,}": [spent[change]]} | samples[change]
        (times,) = take_turns({"": timers["a create"]}, ROUNDS // 5, 0.01).values()
        name = "a create under a quota"
        samples[name] = {f"among {size:,}": times} | samples[name]
        client.call("PATCH", "/accounts/operator", {"quotas": {"sandboxes": 0}})
        time.sleep(10)
    return [row for name, each in samples.items() for row in rows_of(name, "native", "ms", each)]


def main():
    enter_own_network()
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        on_disk = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=BUILD)))
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1t", "tmpfs", folder], check=True)
        stack.callback(subprocess.run, ["umount", "-l", folder])
        server = Postgres(on_disk / "db", settings=[f"max_connections={2 * NODES + 20}"])
        database, bucket = Database(stack.enter_context(server)), stack.enter_context(Bucket())

        def new_daemon():
            (home := folder / os.urandom(4).hex()).mkdir()
            daemon = NativeDaemon(home, BUILD / "tests/sbxd-plain")
            stack.callback(cluster.kill, daemon)
            return daemon

        cluster = NativeCluster(database, bucket, new_daemon)
        clients = [Sbxd(cluster.add(f"n{number}").home) for number in range(NODES)]
        for client in clients:
            client.create(memoryMib=128, pinCpus=ANY_CPU)
        print_table(measure_burst(cluster, clients) + measure_growth(cluster, clients[0]))


main()
