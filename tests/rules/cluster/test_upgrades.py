"""An environment's upgrade reaches sandboxes and snapshots wherever they are."""

import pytest
from harness.cluster import create_on, status_of
from harness.common import eventually
from harness.markers import files_with, new_marker

pytestmark = [pytest.mark.alone, pytest.mark.full]
ROUTE = "/v1/environments/app"


@pytest.fixture
def secret(cluster):
    body = {"name": "app", "variables": {"SECRET": (marker := new_marker("secret"))}}
    next(iter(cluster)).call("POST", "/v1/environments", body, 201)
    return marker


def create_with_mark(node):
    node.sh(box := create_on(node, environment="app"), "echo kept >/mark")
    return box


def holders(cluster, secret):
    return [node.name for node in cluster if files_with(node.home / "data/pool", [secret])]


def test_a_removed_secret_leaves_every_node_and_every_upload(cluster, secret):
    a, b, c = cluster
    running, stopped = create_with_mark(a), create_with_mark(b)
    a.post(running, "snapshots", 201, name="before")
    b.post(stopped, "stop")
    cluster.wait_until_uploaded()
    copy = create_on(c, **{"from": "before"})
    assert holders(cluster, secret) == ["a", "b", "c"]

    c.sbx("env", "unset", "app", "SECRET")
    c.call("POST", f"{ROUTE}/upgrade")
    eventually(lambda: not holders(cluster, secret), "no node has it")
    cluster.wait_until_uploaded()
    cluster.lose(b)
    a.post(stopped, "resume")
    for box in (running, stopped, copy, create_on(c, **{"from": "before"})):
        assert c.sh(box, "cat /mark; echo $SECRET") == "kept"
        assert secret not in str(cluster.around(box)[0].monitor(box).guest.memory)


def test_a_node_that_was_away_catches_up(cluster, secret):
    a, b, _ = cluster
    box = create_with_mark(a)
    with cluster.frozen(a):
        cluster.age(a)
        b.sbx("env", "unset", "app", "SECRET")
        assert status_of(b, "POST", f"{ROUTE}/upgrade") == 200
    cluster.wait_until_ready()
    eventually(lambda: secret not in str(a.monitor(box).guest.memory), "its guest has lost it")
    assert b.sh(box, "cat /mark; echo $SECRET") == "kept"
