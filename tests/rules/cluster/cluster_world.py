"""The simulation's clients, each request of which goes to any node, and a verdict on them."""

import contextlib
import os
import threading
import time
from types import SimpleNamespace

from fake_host.steps import PATIENCE
from harness.daemon import Daemon
from simulation import verdict
from simulation.register import now
from simulation.world import World


class Balancer(Daemon):
    def __init__(self, cluster, chance):
        self.nodes, self.chance = list(cluster), chance
        super().__init__(self.nodes[0].home)
        self.host = SimpleNamespace(changed=threading.Lock(), check_policy=self.check_policy)

    def connection(self):
        return self.chance.choice(self.nodes).connection()

    def check_policy(self, machine):
        for node in self.nodes:
            with node.host.changed:
                node.host.check_policy(machine)


class ClusterWorld(World):
    def __init__(self, cluster, chance):
        super().__init__(Balancer(cluster, chance), None)
        self.cluster, self.twins, self.lost_until = cluster, [], -1
        for node in cluster:
            node.host.on_guest_runs = self.on_guest_runs

    def on_guest_runs(self, machine, policy):
        self.runs.append((machine, policy, now()))
        monitors = [node.host.monitors.get(machine) for node in self.cluster]
        if sum(bool(each and each.is_alive and each.guest) for each in monitors) > 1:
            self.twins.append(machine)

    @contextlib.contextmanager
    def losing(self):
        self.lost_until = float("inf")
        yield
        self.cluster.wait_until_ready()
        self.lost_until = now()

    def note_birth(self, origin, answer):
        if box := super().note_birth(origin, answer):
            for register in (box.marker, box.policy, box.state, box.exists):
                register.lingers = True
        return box

    def fork(self, box):
        """That of a lost one is as the last upload."""
        began = now()
        if (copy := super().fork(box)) and self.lost_until > began:
            copy.marker.changes[0].values |= box.marker.since(0)

    def widen_unsure_ones(self):
        for origin in self.unsure_boxes + self.unsure_snapshots:
            if origin.parent:
                origin.markers = origin.markers | origin.parent.marker.since(0)
                origin.policies = origin.policies | origin.parent.policy.since(0)


def unsettled(world):
    listed = world.daemon.sandboxes()
    for each in listed:
        homes = [node.name for node in world.cluster if each["id"] in node.host.guests()]
        is_up = each["state"] in ("running", "paused")
        if homes != [each["node"]] * is_up or not (is_up or each["inBucket"]):
            yield f"{each['id']} is {each['state']} on {each['node']}, with guests on {homes}"
    for node in world.cluster:
        for name in node.host.guests().keys() - {each["id"] for each in listed}:
            yield f"{node.name} has the unknown guest {name}"


def left_over(world):
    yield from unsettled(world)
    counted = "SELECT * FROM holdings WHERE (sandboxes, up, cpus, quota_mib) != (0, 0, 0, 0)"
    yield from (f"quotas count {row}" for row in world.cluster.database.rows(counted))
    yield from (f"the bucket has {name}" for name in world.cluster.bucket.chunks())
    for node in world.cluster:
        for kind in ("sandboxes", "snapshots"):
            names = {*os.listdir(node.host.data / "pool" / kind)} - node.host.monitors.keys()
            yield from (f"{node.name} has {kind}/{name}" for name in names)


def in_the_end(check, world):
    deadline = time.monotonic() + PATIENCE
    while (found := list(check(world))) and time.monotonic() < deadline:
        time.sleep(0.1)
    return found


def all_can_be_deleted(world):
    world.daemon.delete_all()
    return in_the_end(left_over, world)


def judge(world):
    world.widen_unsure_ones()
    for check in (
        lambda _: [f"{machine} ran twice" for machine in world.twins],
        lambda _: in_the_end(unsettled, world),
        verdict.all_is_as_acknowledged,
        verdict.all_can_be_used,
        verdict.no_marker_is_lost,
        verdict.no_guest_ran_without_its_policy,
        lambda _: [f"no answer came to {label}" for label in world.unanswered],
        lambda _: [f"a 500 came to {label}" for status, label in world.refused if status == 500],
        all_can_be_deleted,
    ):
        if wrong := list(check(world)):
            return wrong
    return []
