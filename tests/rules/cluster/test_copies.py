"""What one node has made is usable on all, by way of the bucket."""

import os
import signal

import pytest
from archives import Image, file
from harness.cluster import create_on, status_of, wait_for
from harness.common import MIB, eventually
from native import assert_marks, leave_marks

pytestmark = pytest.mark.alone
WRITER = [{"name": "data", "path": "/data"}]


def import_image(node, name, content):
    node.call("PUT", f"/v1/images/{name}", Image([[file("a", content)]]).oci(), events=True)


def folders(node, kind):
    return os.listdir(node.host.data / "pool" / kind)


def disk_of(node, kind, id):
    return node.host.data / "pool" / kind / id / "disk"


@pytest.mark.full
def test_an_image_is_sent_once_sealed_and_collected_when_unused(cluster):
    a, b, c = cluster
    bucket, content = cluster.bucket, b"a telling text " * 9 + os.urandom(6 * MIB)
    import_image(a, "app", content)
    assert b.sh(create_on(b, image="app"), "echo runs") == "runs"
    (id,) = folders(a, "images")
    assert folders(b, "images") == [id] and not folders(c, "images")
    assert not any(content[:30] in each for each in bucket.objects.values())
    reads = bucket.count("GET")
    create_on(b, image="app", memoryMib=256)
    assert bucket.count("GET") == reads
    a.delete_all()
    c.sbx("image", "rm", "app")
    eventually(lambda: not bucket.chunks(), "its objects are gone")
    eventually(lambda: not any(folders(node, "images") for node in cluster), "so are its copies")


@pytest.mark.full
def test_a_snapshot_starts_and_rolls_back_anywhere_and_costs_only_what_is_new(cluster):
    a, b, c = cluster
    import_image(a, "app", os.urandom(8 * MIB))
    box = create_on(a, image="app")
    cluster.wait_until_uploaded()
    leave_marks(a, box)
    writes = cluster.bucket.count("PUT")
    snapshot = b.post(box, "snapshots", 201, name="base")["id"]
    eventually(lambda: c.call("GET", f"/v1/snapshots/{snapshot}")["inBucket"], "it is uploaded")
    assert cluster.bucket.count("PUT") - writes < 6
    cluster.lose(a)
    assert_marks(c, c.create(**{"from": "base"}))


def test_a_stopped_sandbox_resumes_with_its_memory_when_its_node_is_gone(cluster):
    a, b, c = cluster
    leave_marks(a, box := create_on(a))
    a.post(box, "stop")
    wait_for(b, box, inBucket=True)
    cluster.lose(a)
    assert b.get(box)["state"] == "stopped"
    assert b.post(box, "resume")["node"] != "a"
    assert_marks(c, box)
    a.up()
    eventually(lambda: box not in folders(a, "sandboxes"), "its old copy is gone")
    assert_marks(a, box)
    assert box not in a.host.guests()


@pytest.mark.full
def test_memory_that_does_not_fit_the_other_node_leaves_the_disk_and_says_so(cluster):
    a, b, _ = cluster
    leave_marks(a, box := create_on(a))
    a.post(box, "stop")
    wait_for(b, box, inBucket=True)
    cluster.lose(a)
    with b.steps.failing("monitor PUT /snapshot/load"):
        resumed = b.post(box, "resume")
    assert "disk" in resumed["stateReason"] and b.sh(box, "cat /mark") == "disk"


def test_a_volume_follows_its_writer(cluster):
    a, b, c = cluster
    id = a.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)["id"]
    for number, node in enumerate([b, c, a, b]):
        box = create_on(node, volumes=WRITER)
        for other in cluster:
            assert status_of(other, "POST", "/v1/sandboxes", {"volumes": WRITER}) == 409
        with open(disk_of(node, "volumes", id), "r+b") as disk:
            assert os.pread(disk.fileno(), 1, 100 * MIB) == bytes([number])
            os.pwrite(disk.fileno(), bytes([number + 1]), 100 * MIB)
        assert not c.call("GET", "/v1/volumes/data")["inBucket"]
        node.delete(box)


@pytest.mark.full
def test_erasing_reaches_the_bucket_and_a_node_that_was_away(cluster):
    a, b, _ = cluster
    tenant = a.new_account()
    import_image(tenant, "app", os.urandom(MIB))
    boxes = [tenant.create(image="app") for _ in range(6)]
    away, asker, _ = cluster.around(boxes[0])
    tenant.post(boxes[0], "snapshots", 201, name="kept")
    tenant.post(boxes[1], "stop")
    cluster.wait_until_uploaded()
    away.supervisor.stop(signal.SIGKILL)
    cluster.age(away)
    id = tenant.account["id"]
    asker.call("POST", f"/v1/accounts/{id}/erase", {"confirm": id}, 204)
    eventually(lambda: not cluster.bucket.chunks(), "the bucket is empty")
    away.up()
    for node in cluster:
        eventually(lambda n=node: not {*boxes} & {*n.host.guests()}, "its guests have ended")
        for kind in ("snapshots", "images"):
            eventually(lambda n=node, k=kind: not folders(n, k), f"its {kind} are gone")
        eventually(lambda n=node: not {*boxes} & {*folders(n, "sandboxes")}, "its disks are gone")
