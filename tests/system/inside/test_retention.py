"""What is kept and what is deleted, by the raw bytes of the state folder."""

import os
import signal
import socket
import subprocess
import time

import pytest
from harness.common import eventually
from harness.daemon import Daemon
from harness.leftovers import daemon_pids
from harness.markers import files_with, new_marker
from harness.sandbox import Sandbox

DAY = 24 * 3600
ROUTE = "/v1/data-retention"


def marked(daemon, marker, **options):
    """It is on the sandbox's disk, in its memory and in its row."""
    box = Sandbox(daemon, labels={"mark": marker}, **options)
    box.sh(f"echo {marker} | tee /mark >/run/mark; sync")
    return box


def test_zero_data_retention_deletes_what_would_be_kept(daemon):
    marker, since = new_marker("data"), time.time() - 1
    early = marked(daemon, marker)
    daemon.post(early.id, "snapshots", 201, name="kept")
    daemon.post(early.id, "stop")
    late = marked(daemon, marker)
    assert "confirm" in daemon.error(400, "PATCH", ROUTE, {"zeroDataRetention": True})
    refusal = daemon.sbx("data-retention", "enable", input=b"no\n", status=1).stderr
    assert b"1 stopped sandboxes and 1 named snapshots" in refusal and len(daemon.sandboxes()) == 2

    daemon.call("PATCH", ROUTE, {"zeroDataRetention": True, "confirm": True})
    try:
        eventually(lambda: len(daemon.sandboxes()) == 1 and not daemon.snapshots(), "they are gone")
        assert "zero data" in late.error(409, "POST", "/snapshots", {"name": "new"})["message"]
        assert files_with(daemon.home / "data/db", [marker])
        daemon.post(late.id, "stop")
        daemon.wait_until_purged()
        assert not daemon.sandboxes() and not files_with(daemon.home, [marker], since)
    finally:
        daemon.call("PATCH", ROUTE, {"zeroDataRetention": False})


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


@pytest.mark.full
def test_with_zero_retention_a_paused_sandbox_outlives_the_daemon(daemon):
    box = marked(daemon, "kept")
    daemon.post(box.id, "pause")
    daemon.call("PATCH", ROUTE, {"zeroDataRetention": True, "confirm": True})
    try:
        daemon.down()
        daemon.up()
        eventually(lambda: daemon.get(box.id)["state"] == "paused", "it is back")
        daemon.post(box.id, "resume")
        assert box.sh("cat /run/mark") == "kept"
    finally:
        daemon.call("PATCH", ROUTE, {"zeroDataRetention": False})


@pytest.mark.full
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


def test_snapshots_and_monitoring_can_be_off(daemon):
    marker = new_marker("typed")
    quiet, older = Sandbox(daemon, monitoring=False, snapshots=False), Sandbox(daemon)
    assert "off" in daemon.error(400, "POST", quiet.url("/fork"), {"monitoring": True})
    daemon.call("PATCH", ROUTE, {"monitoring": False, "snapshots": False})
    try:
        eventually(lambda: not daemon.get(older.id)["monitoring"], "it has reached the older one")
        assert "off" in daemon.error(400, "POST", "/v1/sandboxes", {"autoSnapshotMs": 1000})
    finally:
        daemon.call("PATCH", ROUTE, {"monitoring": True, "snapshots": True})

    for box in (quiet, older):
        body = {
            "argv": ["sh", "-i"],
            "terminal": {},
            "input": f"echo {marker} | tee -a ~/.bash_history /dev/console\nsync\nexit\n",
        }
        result = box.call("POST", "/exec", body)
        assert marker in result["stdout"]
        box.error(404, "GET", f"/commands/{result['commandId']}/output")
        for route in ("/log", "/metrics", "/processes", "/commands"):
            assert "monitoring is off" in box.error(409, "GET", route)["message"]
        assert "off" in box.error(409, "POST", "/snapshots", {"name": "s"})["message"]
        box.sh("sync")
        folder = daemon.home / "data/pool/sandboxes" / box.id
        assert not files_with(folder / "disk", [marker]) and not (folder / "console.log").exists()


@pytest.mark.full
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
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(ssh)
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
def test_a_closed_account_is_erased_after_30_days_and_keys_expire(folder):
    daemon = Daemon(folder / "home")

    def restart(days_ahead):
        daemon.down()
        daemon.environment["SANDBOXER_CLOCK_AHEAD"] = str(days_ahead * DAY)
        daemon.up()

    daemon.up()
    try:
        tenant, key = daemon.new_account(), daemon.new_key(expiresInMs=30 * DAY * 1000)
        name, route = tenant.account["name"], f"/v1/accounts/{tenant.account['id']}"
        tenant.call("POST", "/v1/environments", {"name": new_marker("e")}, 201)
        code = tenant.call("POST", "/v1/account/close", {"confirm": name})["recoveryCode"]
        restart(29)
        daemon.wait_until_purged()
        assert daemon.call("GET", route)["state"] == "closed" and key.call("GET", "/v1/status")
        restart(31)
        daemon.wait_until_purged()
        assert daemon.call("GET", route)["state"] == "erased" and not files_with(
            daemon.home, [name]
        )
        key.error(401, "GET", "/v1/status")
        daemon.error(404, "POST", "/v1/account/reopen", {"recoveryCode": code})
        daemon.error(409, "POST", f"{route}/reopen")
    finally:
        daemon.down()


@pytest.fixture
def daemon_with_pool_file(folder):
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=2g", "none", folder], check=True)
    daemon = Daemon(folder / "home")
    daemon.up()
    yield daemon
    daemon.down()
    subprocess.run(["umount", folder], check=True)


@pytest.mark.full
def test_an_erasure_that_a_crash_interrupts_leaves_nothing_in_the_pool_file(daemon_with_pool_file):
    daemon, marker = daemon_with_pool_file, new_marker("data")
    tenant = daemon.new_account()
    markers, account = [marker, tenant.account["name"]], tenant.account["id"]
    tenant.call("POST", "/v1/environments", {"name": marker, "variables": {"A": marker}}, 201)
    box = marked(tenant, marker, environment=marker, cold=True, memoryMib=128)
    tenant.post(box.id, "snapshots", 201, name=marker)
    assert files_with(daemon.home / "data/pool.xfs", [marker])

    helper, server = daemon_pids(daemon)
    os.kill(helper, signal.SIGSTOP)  # so that no monitor can be ended, and no file removed after it
    tenant.call("POST", "/v1/account/erase", {"confirm": account}, 204)
    os.kill(server, signal.SIGKILL)
    assert (daemon.home / "data/pool/sandboxes" / box.id / "disk").exists()
    os.kill(helper, signal.SIGCONT)
    daemon.wait_until_purged()
    assert not files_with(daemon.home, markers)

    assert daemon.call("GET", f"/v1/accounts/{account}")["name"] is None
    assert daemon.call("GET", f"/v1/usage?account={account}")["vcpuSeconds"] > 0
    records = daemon.call("GET", f"/v1/audit?account={account}")["records"]
    assert len(records) > 3 and not any(each["address"] for each in records)
