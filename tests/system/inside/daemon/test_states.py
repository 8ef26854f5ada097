"""Pause, stop, resume, lifetimes, labels, idempotency, and what a sandbox may use."""

import os
import shutil
import subprocess
import time

import pytest
from clients.monitor import BUILD, request
from harness.common import MIB, eventually, private_kib
from harness.daemon import Daemon
from harness.leftovers import has_all_spares, monitor_pids
from harness.sandbox import assert_marks, leave_marks


def refusal(daemon, sandbox, route, status, **body):
    return daemon.post(sandbox, route, status, **body)["error"]["message"]


def test_pause_stop_and_resume_keep_everything_and_can_be_repeated(daemon, sandbox):
    leave_marks(daemon, sandbox)
    script = "echo before; until [ -e /go ]; do sleep 0.1; done; echo after"
    command = daemon.post(sandbox, "commands", 201, argv=["sh", "-c", script])["id"]
    for route, state in [("pause", "paused"), ("stop", "stopped")]:
        for _ in range(2):
            assert daemon.post(sandbox, route)["state"] == state
        assert "resume it first" in refusal(daemon, sandbox, "exec", 409, argv=["true"])
        assert bool(monitor_pids(sandbox)) == (state == "paused")
    assert "stopped" in refusal(daemon, sandbox, "pause", 409)
    for _ in range(2):
        resumed = daemon.post(sandbox, "resume")
        assert (resumed["state"], resumed["stateReason"]) == ("running", None)
    assert_marks(daemon, sandbox)
    daemon.sh(sandbox, "touch /go")
    rest = daemon.call("GET", f"/v1/sandboxes/{sandbox}/commands/{command}/output?stdoutOffset=3")
    assert rest["stdout"] == "ore\nafter\n"


@pytest.mark.full
def test_a_disk_limit_holds_through_a_stop_and_a_fork_can_lift_it(daemon):
    def limiter(sandbox):
        folder = os.open(daemon.home / "data/run", os.O_PATH)
        drives = request(f"/proc/self/fd/{folder}/{sandbox}.api", "GET", "/vm/config")[1]["drives"]
        os.close(folder)
        return drives[0]["rate_limiter"]

    sandbox = daemon.create(diskOpsPerSecond=20, diskBytesPerSecond=10 * MIB)
    daemon.post(sandbox, "stop")
    daemon.post(sandbox, "resume")
    started = time.monotonic()
    daemon.sh(sandbox, "dd if=/dev/vda of=/dev/null bs=4k count=44 iflag=direct")
    assert time.monotonic() - started > 2
    assert limiter(sandbox)["bandwidth"]["size"] == MIB
    assert not limiter(daemon.fork(sandbox, diskOpsPerSecond=0, diskBytesPerSecond=0)[0])


@pytest.mark.full
def test_memory_that_a_guest_frees_goes_back_to_the_host(daemon, sandbox):
    (monitor,) = monitor_pids(sandbox)
    daemon.sh(sandbox, "dd if=/dev/zero of=/dev/shm/large bs=1M count=64")
    full = private_kib(monitor)
    daemon.sh(sandbox, "rm /dev/shm/large")
    eventually(lambda: private_kib(monitor) < full - 32 * 1024, "it has come back")


def test_the_filesystem_fills_a_larger_disk_with_no_boot(daemon, sandbox):
    events = daemon.call("POST", "/v1/sandboxes", {"diskMib": 20 << 10}, events=True)
    assert any("growing" in event.get("message", "") for event in events), events
    assert "needs a boot" not in (daemon.home / "daemon.log").read_text()
    larger = events[-1]["sandbox"]["id"]
    assert 19 << 20 < int(daemon.sh(larger, "df -k / | awk 'END { print $2 }'")) <= 20 << 20
    assert daemon.sh(larger, "fallocate -l 10G /large && sync && echo room") == "room"


@pytest.mark.long
def test_after_an_upgrade_memory_is_resumed_or_the_disk_is_booted(daemon, folder):
    kept, lost = daemon.create(), daemon.create()
    for sandbox in (kept, lost):
        leave_marks(daemon, sandbox)
        daemon.sh(sandbox, "echo unsynced >/late")
        daemon.post(sandbox, "stop")
    daemon.down()
    state = daemon.home / "data/pool/sandboxes" / lost / "state"
    state.write_bytes(state.read_bytes().replace(b"SBXSTATE\x01", b"SBXSTATE\x63"))
    templates = daemon.home / "data/pool/templates"
    shutil.copytree(templates, folder / "templates", copy_function=os.link)

    shutil.copytree(BUILD / "bin", folder / "bin")
    (folder / "kit").mkdir()
    for file in (BUILD / "kit").iterdir():
        (folder / "kit" / file.name).symlink_to(file)
    (folder / "kit/id").unlink()
    (folder / "kit/id").write_text("f" * 16 + "\n")
    upgraded = Daemon(daemon.home, program=folder / "bin/sbx")
    upgraded.up()
    try:
        assert not os.listdir(templates)
        assert upgraded.sbx("resume", kept).stderr == b""
        assert_marks(upgraded, kept)
        upgraded.sh(kept, "mkdir -p /o/l /o/m /o/k; mount -t overlay -o lowerdir=/o/l:/o/k x /o/m")
        said = upgraded.sbx("resume", lost).stderr
        assert b"booted from its disk" in said and b"version 99" in said
        assert upgraded.sh(lost, "cat /mark /late; ! [ -e /run/mark ]") == "disk\nunsynced"
    finally:
        upgraded.delete_all()
        upgraded.down()
        for template in (folder / "templates").iterdir():  # which spares later tests a boot
            os.chown(template, templates.stat().st_uid, templates.stat().st_gid)
            template.rename(templates / template.name)


@pytest.mark.long
def test_fifty_sandboxes_run_at_once(daemon):
    sandboxes = [daemon.create() for _ in range(50)]
    assert len(monitor_pids()) == 50
    assert [daemon.sh(sandbox, "hostname") for sandbox in sandboxes] == sandboxes


@pytest.mark.full
def test_a_host_that_cannot_start_monitors_costs_no_saved_memory(daemon, sandbox):
    leave_marks(daemon, sandbox)
    daemon.post(sandbox, "stop")
    eventually(lambda: has_all_spares(daemon), "no monitor is about to be started")
    subprocess.run(["mount", "--bind", os.devnull, "/dev/kvm"], check=True)
    try:
        assert "KVM" in refusal(daemon, sandbox, "resume", 500)
    finally:
        subprocess.run(["umount", "-l", "/dev/kvm"], check=True)
    assert daemon.post(sandbox, "resume")["stateReason"] is None
    assert_marks(daemon, sandbox)
