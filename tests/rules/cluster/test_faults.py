"""Nodes, the database and the bucket fail."""

import json
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.cluster import create_on, is_put_off, states_of, wait_for
from harness.common import eventually
from harness.visitor import Visitor
from native import assert_marks, leave_marks
from test_webhooks import Receiver, hook

pytestmark = pytest.mark.alone
WRITER = [{"name": "data", "path": "/data"}]


def upload_and_go_on(node, box):
    leave_marks(node, box)
    node.post(box, "stop")
    wait_for(node, box, inBucket=True)
    assert not node.post(box, "resume")["inBucket"]
    node.sh(box, "echo later >/mark; sync")


@pytest.mark.full
def test_a_killed_nodes_sandboxes_are_reported_lost_once(cluster):
    a, b, _ = cluster
    box = create_on(a)
    with Receiver() as receiver:
        hook(b, receiver.url, "sandbox.lost")
        cluster.kill(a)
        wait_for(b, box, state="lost")
        ((body, _),) = receiver.wait_for(1)
        receiver.shutdown()
    assert json.loads(body)["data"]["sandboxId"] == box


def test_a_lost_sandbox_goes_on_as_a_fork_until_its_node_is_removed(cluster):
    a, b, c = cluster
    saved, unsaved = create_on(a), create_on(a)
    upload_and_go_on(a, saved)
    assert "is not lost" in b.error(409, "DELETE", "/v1/nodes/a")
    cluster.lose(a)
    assert {b.get(box)["state"] for box in (saved, unsaved)} == {"lost"}
    assert "with a fork" in b.post(saved, "resume", 409)["error"]["message"]
    assert "a snapshot" in b.post(unsaved, "fork", 409)["error"]["message"]
    assert_marks(c, b.fork(saved)[0])
    b.sbx("node", "rm", "a", "--yes")
    assert "last uploaded" in wait_for(c, saved, state="stopped")["stateReason"]
    c.post(saved, "resume")
    assert_marks(b, saved)
    assert "removed" in b.post(unsaved, "resume", 409)["error"]["message"]
    b.call("PATCH", "/v1/data-retention", {"monitoring": False})
    wait_for(b, unsaved, monitoring=False)
    b.delete(unsaved)


@pytest.mark.full
def test_a_visitor_is_told_when_the_sandboxs_node_does_not_answer(cluster):
    a, b, _ = cluster
    hosted = a.call("PUT", f"/v1/sandboxes/{create_on(a)}/ports/80", {})
    url = hosted["url"].rpartition(":")[0] + f":{b.supervisor.ports[1]}/"
    cluster.kill(a)
    assert Visitor(hosted | {"url": url}, b.home / "ca.pem").get()[0] == 503


@pytest.mark.full
def test_a_state_that_a_lock_kept_out_of_the_database_is_stored_later(cluster):
    a, b, _ = cluster
    box = create_on(a)
    hold = "BEGIN; LOCK usage; SELECT pg_sleep(2); COMMIT"
    with ThreadPoolExecutor(1) as thread:
        thread.submit(cluster.database.execute, hold)
        waits = "SELECT 1 FROM pg_stat_activity WHERE wait_event = 'PgSleep'"
        eventually(lambda: cluster.database.rows(waits), "the table is locked")
        a.monitor(box).end(0)
    wait_for(b, box, state="stopped", inBucket=True)


@pytest.mark.parametrize("fault", ["cut_off", "frozen"])
def test_a_node_that_was_away_goes_on_and_nobody_has_taken_its_place(cluster, fault):
    a, b, c = cluster
    a.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)
    box, doomed = create_on(a, volumes=WRITER), create_on(a)
    upload_and_go_on(a, box)
    with getattr(cluster, fault)(a):
        cluster.age(a)
        assert fault == "frozen" or eventually(lambda: is_put_off(a), "it refuses")
        b.post(box, "resume", 409)
        b.post(box, "fork", 409)
        c.call("POST", "/v1/sandboxes", {"volumes": WRITER}, 409)
        b.delete(doomed)
        assert {box, doomed} <= {*a.host.guests()}
    wait_for(b, box, state="running")
    eventually(lambda: doomed not in a.host.guests(), "the deleted one has ended")
    eventually(lambda: not is_put_off(a), "it serves")
    assert c.sh(box, "cat /mark") == "later"


@pytest.mark.full
def test_a_volumes_writer_that_was_deleted_from_afar_still_keeps_others_out(cluster):
    a, b, _ = cluster
    a.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)
    cluster.wait_until_uploaded()
    box = create_on(a, volumes=WRITER)
    with cluster.frozen(a):
        cluster.age(a)
        b.delete(box)
        assert "is lost" in b.error(409, "POST", "/v1/sandboxes", {"volumes": WRITER})
    cluster.wait_until_ready()
    create_on(b, volumes=WRITER)
    assert box not in a.host.guests()


@pytest.mark.full
def test_a_node_that_was_removed_ends_its_guests_when_it_is_back(cluster):
    a, b, _ = cluster
    upload_and_go_on(a, box := create_on(a))
    with cluster.frozen(a):
        cluster.age(a)
        b.call("DELETE", "/v1/nodes/a", status=204)
        b.post(box, "resume")
    eventually(lambda: box not in a.host.guests(), "its guest has ended")
    eventually(lambda: states_of(b).get("a") == "ready", "it has joined again")
    assert_marks(a, box)


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGQUIT])
def test_guests_and_streams_outlast_the_database(cluster, how):
    a, b, c = cluster
    box, ending = create_on(a), create_on(a)
    leave_marks(a, box)
    route = f"/v1/sandboxes/{box}"
    with b.open("POST", f"{route}/exec", {"argv": ["sleep", "9"]}, events=True) as stream:
        command = json.loads(stream.readline())["commandId"]
        cluster.database.server.stop(how)
        try:
            for node in cluster:
                eventually(lambda n=node: is_put_off(n), "it refuses")
                node.call("GET", "/v1/health", key="")
            a.monitor(ending).end(0)
            c.restart()
            time.sleep(1)
        finally:
            cluster.database.server.start()
        cluster.wait_until_ready()
        c.call("POST", f"{route}/commands/{command}/signal", {"signal": 9}, 204)
        assert json.loads(stream.readlines()[-1])["type"] == "exit"
    assert_marks(c, box)
    wait_for(b, ending, state="stopped", inBucket=True)


@pytest.mark.full
def test_nothing_is_dropped_while_the_bucket_is_down(cluster):
    a, b, _ = cluster
    leave_marks(a, box := create_on(a))
    cluster.bucket.is_down = True
    snapshot = a.post(box, "snapshots", 201, name="kept")
    a.post(box, "stop")
    eventually(lambda: "sandboxer_bucket_failing 1" in a.output("metrics"), "it has noticed")
    assert not snapshot["inBucket"] and b.get(box)["inBucket"] is False
    b.post(box, "resume")
    assert_marks(b, box)
    assert_marks(b, b.create(**{"from": "kept"}))
    cluster.bucket.is_down = False
    eventually(lambda: b.call("GET", "/v1/snapshots/kept")["inBucket"], "it is uploaded")


@pytest.mark.full
@pytest.mark.parametrize("damage", ["flipped", "short", "swapped"])
def test_wrong_bytes_are_never_run(cluster, damage):
    a, b, _ = cluster
    leave_marks(a, box := create_on(a))
    a.post(box, "stop")
    wait_for(b, box, inBucket=True)
    cluster.lose(a)
    bucket = cluster.bucket
    chunks = [bucket.objects[name] for name in bucket.chunks()]
    bucket.damage = {
        "flipped": lambda data: data[:40] + bytes([data[40] ^ 1]) + data[41:],
        "short": lambda data: data[:-1],
        "swapped": lambda data: chunks[chunks.index(data) - 1],
    }[damage]
    assert "bucket" in b.post(box, "resume", 503)["error"]["message"]
    assert not any(box in node.host.guests() for node in cluster)
    bucket.damage = lambda data: data
    b.post(box, "resume")
    assert_marks(b, box)
