"""What is kept and what is deleted, by the raw bytes of the state folder."""

import os
import signal
import subprocess
import time

import pytest
from harness.common import eventually
from harness.daemon import Daemon
from harness.leftovers import daemon_pids
from harness.markers import files_with, marked, new_marker
from harness.sandbox import Sandbox

ROUTE = "/v1/data-retention"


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
    box = marked(tenant, marker, environment=marker, cold=True, memoryMib=128, diskMib=256)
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
