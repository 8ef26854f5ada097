"""What is made ahead of a request: jailed monitors, and the pool of started sandboxes."""

import os
from pathlib import Path

import pytest
from harness.common import MIB, eventually
from harness.leftovers import (
    end_spare_monitors,
    has_all_spares,
    is_at_rest,
    monitor_pids,
    monitors_by_id,
    spare_monitors,
)

POOL = 2
IDENTITY = "cat /proc/sys/kernel/random/boot_id /etc/machine-id; hostname; echo ${WORD-unset}"


def test_a_sandbox_gets_a_monitor_that_was_jailed_ahead_unless_that_has_died(daemon):
    daemon.delete(daemon.create())
    eventually(lambda: has_all_spares(daemon), "the spares are there")
    spares = spare_monitors()
    sandbox = daemon.create()
    assert monitor_pids(sandbox) == [spares[sandbox]]

    eventually(lambda: has_all_spares(daemon), "it is replaced")
    dead = spare_monitors()
    end_spare_monitors()
    assert daemon.create() not in dead
    daemon.delete_all()
    eventually(lambda: is_at_rest(daemon), "they are cleared away and replaced")


@pytest.mark.full
def test_a_spare_monitors_cgroup_is_sized_for_its_sandbox(daemon, sandbox):
    eventually(lambda: has_all_spares(daemon), "the spares are there")
    spares = spare_monitors()
    other = daemon.create(cpus=2, memoryMib=256)
    cgroup = Path("/sys/fs/cgroup/sandboxer", other)
    assert other in spares and (cgroup / "cpu.max").read_text().split()[0] == "300000"
    assert 256 * MIB < int((cgroup / "memory.max").read_text()) < 512 * MIB


@pytest.fixture
def pooling(daemon):
    daemon.down()
    daemon.up("--pool", str(POOL))
    yield daemon
    daemon.delete_all()
    daemon.down()
    assert not monitor_pids() and not os.listdir(daemon.home / "data/pool/sandboxes")


def ready_ids(daemon):
    eventually(
        lambda: daemon.call("GET", "/v1/status")["ready"]["sandboxes"] == POOL, "the pool is full"
    )
    return set(monitors_by_id(has_guest=True)) - {each["id"] for each in daemon.sandboxes()}


@pytest.mark.full
def test_the_pool_serves_only_its_own_kind_and_each_sandbox_once(pooling):
    first = pooling.create(env={"WORD": "first"})
    ready = ready_ids(pooling)
    assert [each["id"] for each in pooling.sandboxes()] == [first]
    pooling.error(404, "GET", f"/v1/sandboxes/{min(ready)}")

    plain, named = pooling.create(), pooling.create(name="named", env={"WORD": "own"})
    assert {plain, named} & ready and plain in ready
    seen = [pooling.sh(each, IDENTITY).split() for each in (first, plain, named)]
    assert [each[2:] for each in seen] == [[first, "first"], [plain, "unset"], ["named", "own"]]
    assert len({word for each in seen for word in each[:2]}) == 6
    assert pooling.get(plain)["ipv4Address"] in pooling.sh(plain, "ip address")

    pooling.sh(plain, "echo kept >/run/mark")
    pooling.post(plain, "stop")
    pooling.post(plain, "resume")
    assert pooling.sh(pooling.fork(plain)[0], "cat /run/mark") == "kept"

    ready = ready_ids(pooling)
    assert pooling.create(network="none") not in ready
    assert pooling.output("run", "hostname") in ready
