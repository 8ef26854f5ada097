"""What is deleted leaves every node and the bucket, and "deleting" is true until it has."""

import os

import pytest
from archives import Image, file
from harness.cluster import create_on, wait_for
from harness.common import eventually
from harness.markers import files_with, new_marker

pytestmark = [pytest.mark.alone, pytest.mark.full]
ZERO_RETENTION = {"zeroDataRetention": True, "confirm": True}


def is_deleting(node):
    return node.call("GET", "/v1/data-retention")["deleting"]


def create_with(node, marker):
    node.sh(box := create_on(node), f"echo {marker} >/mark; sync; echo {marker} >/run/mark")
    return box


def assert_gone(cluster, marker):
    assert not cluster.bucket.chunks()
    assert not any(files_with(node.home / "data/pool", [marker]) for node in cluster)


def test_objects_that_arrive_after_a_deletion_go_too(cluster):
    a, b, _ = cluster
    box = create_with(a, marker := new_marker("mark"))
    cluster.bucket.held_methods = {"PUT"}
    cluster.bucket.is_flowing.clear()
    a.post(box, "stop")
    eventually(lambda: cluster.database.rows("SELECT serial FROM manifests"), "its upload begins")
    b.delete(box)
    eventually(lambda: not cluster.database.rows("SELECT id FROM archives"), "a node has collected")
    assert is_deleting(b)
    cluster.bucket.is_flowing.set()
    b.wait_until_purged()
    assert cluster.bucket.count("PUT") > cluster.bucket.count("DELETE") > 0
    assert_gone(cluster, marker)


def test_another_nodes_copy_is_gone_when_deleting_ends(cluster):
    a, b, c = cluster
    box = create_with(a, marker := new_marker("mark"))
    a.post(box, "snapshots", 201, name="kept")
    b.delete(create_on(b, **{"from": "kept"}))
    a.delete(box)
    c.wait_until_purged()
    assert files_with(b.home / "data/pool", [marker])
    c.call("DELETE", "/v1/snapshots/kept", status=204)
    c.wait_until_purged()
    assert_gone(cluster, marker)


def test_zero_retention_takes_a_running_sandboxs_earlier_upload(cluster):
    a, b, _ = cluster
    a.post(box := create_with(a, "kept"), "stop")
    wait_for(a, box, inBucket=True)
    a.post(box, "resume")
    b.call("PATCH", "/v1/data-retention", ZERO_RETENTION)
    b.wait_until_purged()
    assert not cluster.bucket.chunks() and b.get(box)["uploadedAt"] is None
    assert b.sh(box, "cat /mark") == "kept"


def test_what_a_silent_node_has_yet_to_delete_counts(cluster):
    a, b, _ = cluster
    a.post(box := create_with(a, marker := new_marker("mark")), "stop")
    wait_for(a, box, inBucket=True)
    with cluster.frozen(a):
        b.call("PATCH", "/v1/data-retention", ZERO_RETENTION)
        stranger = b.new_account()
        stranger.wait_until_purged()  # so b has done its own part
        assert is_deleting(b)
    b.wait_until_purged()
    assert_gone(cluster, marker)


def test_a_founders_image_goes_even_if_it_was_never_uploaded(empty):
    (old := empty.new_daemon()).up()
    old.call("PUT", "/v1/images/app", Image([[file("a", os.urandom(9))]]).oci(), events=True)
    old.down()
    empty.bucket.refuses_chunks = True
    empty.add("old", daemon=old)
    (new := empty.add("new")).call("DELETE", "/v1/images/app", status=204)
    new.wait_until_purged()
    assert not os.listdir(old.host.data / "pool/images")
