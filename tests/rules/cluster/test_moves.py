"""Draining."""

import time

import pytest
from harness.cluster import create_on, states_of, wait_for
from harness.common import eventually
from harness.e2b import E2bBox
from harness.visitor import Visitor
from native import assert_marks, leave_marks
from servers import serve

pytestmark = pytest.mark.alone


def test_sandboxes_move_with_their_memory_state_and_addresses(cluster):
    a, b, c = cluster
    a.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)
    boxes = [create_on(a, ttlMs=10**7) for _ in range(6)]
    boxes.append(create_on(a, volumes=[{"name": "data", "path": "/data"}]))
    for box in boxes:
        leave_marks(a, box)
    a.post(boxes[1], "pause")
    a.post(boxes[2], "stop")
    ports = [b.get(box)["sshEndpoint"].split(":")[1] for box in boxes]
    kept = ("state", "sshHostKey", "expiresAt")
    before = [[b.get(box)[field] for field in kept] for box in boxes]
    with serve(lambda _: (200, {}, b"page")) as server:
        hosted = b.call("PUT", f"/v1/sandboxes/{boxes[0]}/ports/{server.host.split(':')[1]}", {})
        b.sbx("node", "drain", "a")
        assert states_of(c)["a"] == "drained" and not {*boxes} & {*a.host.guests()}
        assert Visitor(hosted, a.home / "ca.pem").get() == (200, b"page")
    assert a.get(a.create())["node"] != "a"
    a.down()
    for box, fields in zip(boxes, before, strict=True):
        wait_for(b, box, **dict(zip(kept, fields, strict=True)))
    assert [b.get(box)["sshEndpoint"].split(":")[1] for box in boxes] == ports
    for box in boxes:
        b.post(box, "resume")
        assert_marks(c, box)


@pytest.mark.full
def test_a_request_waits_for_a_sandbox_that_is_moving(cluster):
    a, b, _ = cluster
    leave_marks(a, box := create_on(a))
    cluster.bucket.is_flowing.clear()
    b.sbx("node", "drain", "a", "--no-wait")
    wait_for(b, box, stateReason="it is moving to another node", state="starting")
    with b.popen("exec", box, "cat", "/run/mark") as command:
        cluster.bucket.is_flowing.set()
        assert command.stdout.read() == b"memory\n"


@pytest.mark.full
def test_one_that_cannot_be_uploaded_goes_on_where_it_is(cluster):
    a, b, _ = cluster
    leave_marks(a, box := create_on(a))
    cluster.bucket.is_down = True
    b.call("POST", "/v1/nodes/a/drain", {})
    eventually(lambda: "trying again" in a.log(), "its upload has failed")
    wait_for(b, box, state="running", node="a")
    assert_marks(b, box)
    assert states_of(b)["a"] == "draining"


@pytest.mark.full
def test_a_move_outlasts_a_failed_fetch_even_with_zero_retention(cluster):
    a, b, c = cluster
    a.call("PATCH", "/v1/data-retention", {"zeroDataRetention": True, "confirm": True})
    leave_marks(a, box := create_on(a))
    cluster.bucket.damage = lambda data: b""
    b.call("POST", "/v1/nodes/a/drain", {})
    eventually(lambda: "trying again" in b.log() + c.log(), "its resume has failed")
    cluster.bucket.damage = lambda data: data
    assert_marks(b, box)
    eventually(lambda: not cluster.bucket.chunks(), "its upload is gone")


@pytest.mark.full
def test_the_wait_for_a_drain_outlasts_silent_nodes_and_the_database(cluster):
    a, b, c = cluster
    leave_marks(a, box := create_on(a))
    cluster.bucket.is_flowing.clear()
    with a.popen("node", "drain", "self") as waiting:
        eventually(lambda: states_of(a)["a"] == "draining", "it has begun")
        with cluster.frozen(b), cluster.frozen(c):
            eventually(lambda: [*states_of(a).values()].count("silent") == 2, "both are silent")
            time.sleep(1)
        cluster.database.server.stop()
        time.sleep(1)
        cluster.database.server.start()
        cluster.bucket.is_flowing.set()
    assert waiting.returncode == 0 and box not in a.host.guests()
    assert_marks(a, box)


@pytest.mark.full
def test_a_stranger_wakes_nothing_and_so_moves_nothing(cluster):
    a, b, _ = cluster
    box = create_on(a, idleMs=1000)
    visitor = Visitor(b.call("PUT", f"/v1/sandboxes/{box}/ports/80", {}), a.home / "ca.pem")
    wait_for(b, box, state="stopped")
    b.sbx("node", "drain", "a")
    assert visitor.get(headers={})[0] == 401 and b.get(box)["state"] == "stopped"
    assert b.sh(box, "echo awake") == "awake" and b.get(box)["node"] != "a"


@pytest.mark.full
def test_a_visit_by_e2bs_address_wakes_a_sandbox_where_there_is_room(cluster):
    options = {"autoPause": True, "autoResume": {"enabled": True}}
    box = E2bBox(next(iter(cluster)), network={"allowPublicTraffic": False}, **options)
    first, other, _ = cluster.around(box.id)
    box.api("POST", "/pause", status=204)
    other.sbx("node", "drain", first.name)
    with serve(lambda _: (200, {}, b"page")) as server:
        visitor = box.visitor(server.host.rpartition(":")[2])
        assert visitor.get()[0] == 403 and other.get(box.id)["state"] == "stopped"
        token = {"E2B-Traffic-Access-Token": box.made["trafficAccessToken"]}
        assert visitor.get(headers=token) == (200, b"page")
    assert other.get(box.id)["node"] != first.name


@pytest.mark.full
@pytest.mark.parametrize(("flags", "after"), [([], "drained"), (["--until-restart"], "ready")])
def test_it_lasts_over_a_restart_unless_it_was_only_for_that(cluster, flags, after):
    a, b, _ = cluster
    a.sbx("node", "drain", "self", *flags)
    a.restart()
    eventually(lambda: states_of(b)["a"] == after, f"it is {after}")
    b.sbx("node", "undrain", "a")
    assert states_of(b)["a"] == "ready"
