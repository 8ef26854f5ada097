"""The simulation on three nodes, which are cut off, frozen, killed and drained meanwhile.

SEEDS=100-200 runs other seeds.
"""

import contextlib
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from test_simulation import CLIENTS, act_at_random, seeds

from cluster.cluster_world import ClusterWorld, judge

pytestmark = pytest.mark.alone
FAULTS_EACH, OPERATIONS_MAX = 4, 60


def befall(world, chance):
    cluster, stack = world.cluster, contextlib.ExitStack()
    node = chance.choice(list(cluster))
    kind = chance.choice(["cut_off", "frozen", "crash", "drain", "drain", "bucket", "database"])
    world.history.append(f"{kind} befalls {node.name}")
    with stack:
        if kind in ("cut_off", "frozen"):
            is_long = chance.random() < 0.5
            stack.enter_context(world.losing() if is_long else contextlib.nullcontext())
            stack.enter_context(getattr(cluster, kind)(node))
            if is_long:
                cluster.age(node)
        elif kind == "crash":
            node.crash()
        elif kind == "drain":
            change = "UPDATE nodes SET draining = {} WHERE name = '{}'".format
            cluster.database.execute(change(2, node.name))
            stack.callback(cluster.database.execute, change(0, node.name))
        elif kind == "bucket":
            cluster.bucket.is_down = True
            stack.callback(setattr, cluster.bucket, "is_down", False)
        else:
            cluster.database.server.stop()
            stack.callback(cluster.database.server.start)
        time.sleep(chance.uniform(0.5, 3.5))
    world.history.append("that is over")
    cluster.wait_until_ready()


@pytest.mark.parametrize("seed", seeds(quick=0, full=6))
def test_random_operations_with_random_partitions(cluster, seed):
    world, is_over = ClusterWorld(cluster, random.Random(seed)), threading.Event()

    def client(number):
        chance = random.Random(f"{seed} {number}")
        for _ in range(OPERATIONS_MAX):
            act_at_random(world, chance)
            if is_over.wait(chance.uniform(0, 0.3)):
                return

    with ThreadPoolExecutor(CLIENTS) as threads:
        clients, chance = threads.map(client, range(CLIENTS)), random.Random(seed)
        try:
            for _ in range(FAULTS_EACH):
                befall(world, chance)
        finally:
            is_over.set()
        list(clients)
    wrong = judge(world)
    assert not wrong, "\n".join([f"with SEEDS={seed}:", *wrong, "after:", *world.history])
