"""What is kept and what is deleted, and accounts that are closed."""

import contextlib
import errno
import socket

import pytest
from clients.monitor import TIMEOUT
from harness.common import eventually
from harness.markers import files_with, marked, new_marker
from harness.sandbox import Sandbox

DAY = 24 * 3600
ROUTE = "/v1/data-retention"


def test_the_switches_say_what_they_delete_and_ask(daemon):
    box = Sandbox(daemon)
    daemon.post(box.id, "snapshots", 201, name="earlier")
    assert "1 snapshots" in daemon.error(400, "PATCH", ROUTE, {"snapshots": False})
    for switch, loss in [
        ("snapshots", b"1 named and 0 automatic"),
        ("monitoring", b"of 1 sandboxes"),
    ]:
        assert loss in daemon.sbx("data-retention", switch, "off", status=1).stderr
    assert daemon.snapshots() and daemon.get(box.id)["monitoring"]

    daemon.sbx("data-retention", "snapshots", "off", input=b"yes\n")
    daemon.sbx("data-retention", "snapshots", "on")
    daemon.wait_until_purged()
    assert not daemon.snapshots() and not list((daemon.home / "data/pool/snapshots").iterdir())


def test_closing_says_that_zero_retention_deletes(daemon):
    tenant = daemon.new_account()
    assert b"stops" in tenant.sbx("account", "close", status=1).stderr
    tenant.sbx("data-retention", "enable", "--yes")
    assert b"deletes its 0 sandboxes" in tenant.sbx("account", "close", status=1).stderr


def test_a_stop_in_a_script_says_that_it_deleted(daemon):
    assert b"deleted" not in daemon.sbx("stop", daemon.create()).stderr
    daemon.call("PATCH", ROUTE, {"zeroDataRetention": True, "confirm": True})
    plain, agreed, limited = (daemon.create() for _ in range(3))
    key = daemon.new_key(sandboxes=[limited])
    for user, box, flags in ((daemon, plain, []), (daemon, agreed, ["--yes"]), (key, limited, [])):
        result = user.sbx("stop", *flags, box)
        assert "it was deleted" in result.stderr.decode() and not result.stdout


def test_with_zero_retention_a_paused_sandbox_outlives_the_daemon(daemon):
    box = marked(daemon, "kept")
    daemon.post(box.id, "pause")
    daemon.call("PATCH", ROUTE, {"zeroDataRetention": True, "confirm": True})
    daemon.restart()
    eventually(lambda: daemon.get(box.id)["state"] == "paused", "it is back")
    daemon.post(box.id, "resume")
    assert box.sh("cat /run/mark") == "kept"


def test_with_zero_retention_a_paused_sandbox_outlives_a_rollback(daemon):
    tenant = daemon.new_account()
    tenant.call("PATCH", ROUTE, {"zeroDataRetention": True, "confirm": True})
    box = tenant.create(autoSnapshotMs=1000, autoSnapshotsKept=100)
    snapshot = eventually(tenant.snapshots, "it has one")[0]["id"]
    tenant.post(box, "pause")
    assert tenant.post(box, "rollback", snapshot=snapshot)["state"] == "paused"
    tenant.post(box, "resume")
    assert tenant.sh(box, "echo alive") == "alive"
    tenant.delete(box)


def test_closing_ends_every_way_in_and_reopening_brings_the_data_back(daemon):
    tenant = daemon.new_account()
    box, key = marked(tenant, "kept"), tenant.new_key()
    box.call("PUT", "/ports/80")
    ssh = ("127.0.0.1", int(tenant.get(box.id)["sshEndpoint"].rpartition(":")[2]))
    assert "last operator" in daemon.error(
        409, "POST", "/v1/account/close", {"confirm": "operator"}
    )
    assert "confirm" in tenant.error(400, "POST", "/v1/account/close", {"confirm": "other"})

    code = tenant.output("account", "close", input=f"{tenant.account['name']}\n".encode())
    for holder in (tenant, key):
        holder.error(401, "GET", "/v1/sandboxes")
    with contextlib.suppress(ConnectionRefusedError), socket.create_connection(ssh) as login:
        assert daemon.database and not login.recv(1)  # a cluster's ports stay open, and hang up
    route = f"/v1/accounts/{tenant.account['id']}"
    eventually(lambda: not daemon.call("GET", route)["inUse"]["cpus"], "its sandbox is stopped")

    box.daemon = back = daemon.using(tenant.output("account", "reopen", code))
    daemon.error(404, "POST", "/v1/account/reopen", {"recoveryCode": code}, key="")
    key.error(401, "GET", "/v1/sandboxes")
    assert "closed" in back.get(box.id)["stateReason"] and not box.call("GET", "/ports")["ports"]
    back.post(box.id, "resume")
    assert box.sh("cat /run/mark") == "kept"
    socket.create_connection(ssh).close()

    daemon.call("POST", f"{route}/close", {"confirm": tenant.account["id"]})
    daemon.using(daemon.call("POST", f"{route}/reopen")["secret"]).delete_all()


@pytest.mark.full
def test_a_closed_account_is_erased_after_30_days_and_keys_expire(daemon):
    def restart(days_ahead):
        daemon.down()
        daemon.environment["SANDBOXER_CLOCK_AHEAD"] = str(days_ahead * DAY)
        daemon.up()

    tenant, key = daemon.new_account(), daemon.new_key(expiresInMs=30 * DAY * 1000)
    name, route = tenant.account["name"], f"/v1/accounts/{tenant.account['id']}"
    tenant.call("POST", "/v1/environments", {"name": new_marker("e")}, 201)
    secret, kept = new_marker("file"), new_marker("kept")
    box, neighbour = marked(tenant, secret), marked(daemon, kept)
    snapshot = tenant.post(box.id, "snapshots", 201, name=new_marker("s"))
    volume = tenant.call("POST", "/v1/volumes", {"name": new_marker("v")}, 201)
    traces = [name, secret, snapshot["name"], volume["name"]]
    code = tenant.call("POST", "/v1/account/close", {"confirm": name})["recoveryCode"]
    restart(29)
    daemon.wait_until_purged()
    assert all(files_with(daemon.home, [trace]) for trace in traces)
    assert daemon.call("GET", route)["state"] == "closed" and key.call("GET", "/v1/status")
    restart(31)
    daemon.wait_until_purged()
    assert daemon.call("GET", route)["state"] == "erased" and not files_with(daemon.home, traces)
    for each in (box.id, snapshot["id"], volume["id"]):
        assert not list(daemon.home.rglob(f"{each}*"))
    assert neighbour.sh("cat /mark") == kept
    key.error(401, "GET", "/v1/status")
    daemon.error(404, "POST", "/v1/account/reopen", {"recoveryCode": code})
    daemon.error(409, "POST", f"{route}/reopen")


@pytest.mark.full
def test_with_zero_retention_a_shortage_at_a_restart_deletes_nothing(daemon):
    daemon.call("PATCH", ROUTE, {"zeroDataRetention": True, "confirm": True})
    box = marked(daemon, "kept")
    daemon.down()
    with daemon.steps.failing("helper START", errno.ENOMEM, machine=box.id, times=1) as refused:
        daemon.up()
        assert refused.wait(TIMEOUT)
        eventually(lambda: box.id in daemon.host.guests(), "it is tried again")
    assert box.sh("cat /mark /run/mark") == "kept\nkept"
