"""Founding a cluster, and what may not join one."""

import os

import pytest
from archives import Image, file
from harness.bucket import SECRET, Bucket
from harness.cluster import wait_for
from harness.postgres import PASSWORD, Database
from native import assert_marks, leave_marks

pytestmark = pytest.mark.alone
LISTS = ("images", "volumes", "environments", "webhooks", "accounts", "snapshots")


def describe(daemon):
    lists = [daemon.call("GET", f"/v1/{name}")[name] for name in LISTS]
    return [[each | {"inBucket": None} for each in items] for items in lists]


def test_a_machine_brings_all_that_it_has(empty):
    (old := empty.new_daemon()).up("--allow-internal", "127.0.0.9")
    tenant, holder = old.new_account(), old.new_key(scopes=["read"])
    old.call("PUT", "/v1/images/app", Image([[file("a", os.urandom(9))]]).oci(), events=True)
    old.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)
    old.call(
        "POST", "/v1/webhooks", {"url": "http://127.0.0.9:9/", "events": ["sandbox.lost"]}, 201
    )
    old.sbx("env", "create", "app")
    old.sbx("env", "set", "app", "TOKEN=a-secret-value")
    running, stopped = old.create(image="app", environment="app"), tenant.create()
    leave_marks(old, running)
    leave_marks(tenant, stopped)
    old.post(running, "snapshots", 201, name="kept")
    tenant.post(stopped, "stop")
    before, audit = describe(old), old.call("GET", "/v1/audit")["records"]
    old.down()

    empty.add("old", daemon=old)
    new = empty.add("new")
    assert describe(new.using(old.key)) == before
    assert all(record in new.call("GET", "/v1/audit")["records"] for record in audit)
    assert new.using(holder.key).get(running)["node"] == "old"
    assert_marks(new, running)
    wait_for(new.using(tenant.key), stopped, inBucket=True)
    empty.wait_until_uploaded()
    empty.lose(old)
    new.using(tenant.key).post(stopped, "resume")
    assert_marks(new.using(tenant.key), stopped)
    assert_marks(new, new.create(**{"from": "kept"}))
    assert new.sh(new.create(image="app", environment="app"), "echo $TOKEN") == "a-secret-value"
    assert "a-secret-value" not in empty.database.dump()


@pytest.mark.full
def test_what_would_lose_data_is_refused_with_the_reason(empty, postgres):
    member = empty.add("member")
    (used := empty.new_daemon()).up()
    box = used.create()
    used.down()
    assert not empty.prepare("used", used).try_up() and "of its own" in used.log()
    used.cluster_flags = []
    used.up()
    wait_for(used, box, state="running")

    with Bucket() as other:
        stranger = empty.new_daemon()
        stranger.join(empty.database, other, "stranger")
        assert not stranger.try_up() and "the same bucket" in stranger.log()

    member.down()
    member.join(Database(postgres), empty.bucket, "member")
    assert not member.try_up() and "another cluster" in member.log()
    member.cluster_flags = []
    assert not member.try_up() and "give --database" in member.log()
    for daemon in (member, used, stranger):
        assert PASSWORD not in daemon.log() and SECRET not in daemon.log()


@pytest.mark.full
def test_a_bucket_that_fails_leaves_the_machine_as_it_was(empty):
    (daemon := empty.new_daemon()).up()
    leave_marks(daemon, box := daemon.create())
    daemon.down()
    empty.bucket.is_down = True
    assert not empty.prepare("a", daemon).try_up() and "bucket" in daemon.log()
    daemon.cluster_flags = []
    daemon.up()
    assert_marks(daemon, box)
    assert b"in no cluster" in daemon.sbx("node", "drain", "self", status=1).stderr


@pytest.mark.full
def test_a_newer_database_serves_older_nodes_until_it_says_otherwise(empty):
    a = empty.add("a")
    empty.database.execute("ALTER TABLE sandboxes ADD later text; UPDATE cluster SET version = 2")
    b = empty.add("b")
    assert a.sh(b.create(), "echo mixed") == "mixed"
    b.down()
    empty.database.execute("UPDATE cluster SET version_needed = 2")
    assert not b.try_up() and "upgrade this node" in b.log()
