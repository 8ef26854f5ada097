"""Templates, isolation between runs, and what survives a stop or a crash."""

import fcntl
import os
import signal
import sqlite3
import struct
import subprocess
from pathlib import Path

import pytest
from harness.common import eventually, process_status
from harness.daemon import Daemon
from harness.leftovers import daemon_pids, holdings, is_at_rest, monitor_pids, spare_monitors
from harness.sandbox import assert_marks, leave_marks

FINGERPRINT = """ls /mark /tmp/mark /run/mark 2>/dev/null; touch /mark /tmp/mark /run/mark; sync
    head -c 16 /dev/urandom | md5sum | cut -c1-32
    cat /proc/sys/kernel/random/boot_id /etc/machine-id /etc/hostname"""


def test_runs_in_a_row_share_nothing_and_leave_nothing(daemon, repeats):
    daemon.sbx("run", "true")
    before = eventually(lambda: is_at_rest(daemon), "the daemon is at rest")
    count, seen = repeats(3, 20), []
    for _ in range(count):
        seen += daemon.output("run", "--", "sh", "-c", FINGERPRINT, input=b"").split()
    assert len(set(seen)) == len(seen) == 4 * count
    eventually(lambda: holdings(daemon) == before, "nothing is left over")
    with sqlite3.connect(f"file:{daemon.home}/data/db/state.db?mode=ro", uri=True) as db:
        assert db.execute("SELECT count(*) FROM sandboxes").fetchone() == (0,)


def has_shared_extent(path):
    fs_ioc_fiemap, extent_shared = 0xC020660B, 0x2000
    query = bytearray(struct.pack("<QQIIII", 0, 1 << 40, 0, 0, 64, 0) + bytes(56 * 64))
    with open(path) as file:
        fcntl.ioctl(file, fs_ioc_fiemap, query)
    return any(
        struct.unpack_from("<I", query, 32 + 56 * i + 40)[0] & extent_shared for i in range(64)
    )


def test_a_sandbox_is_a_private_mapping_and_a_reflink_of_its_template(daemon, sandbox):
    (monitor,) = monitor_pids(sandbox)
    mappings = [m for m in Path(f"/proc/{monitor}/maps").read_text().splitlines() if "/memory" in m]
    assert mappings and all("rw-p" in each and "/templates/" in each for each in mappings)
    assert daemon.call("GET", "/v1/status")["storage"] == "reflink"
    assert has_shared_extent(daemon.home / "data/pool/sandboxes" / sandbox / "disk")
    assert "[io_uring]" in str([os.readlink(fd) for fd in Path(f"/proc/{monitor}/fd").iterdir()])

    uids = [int(process_status(pid)["Uid"].split()[0]) for pid in (*daemon_pids(daemon), monitor)]
    assert uids[0] == 0 and len(set(uids)) == 3


def test_sandboxes_go_on_after_down_and_up(daemon, sandbox):
    leave_marks(daemon, sandbox)
    daemon.down()
    assert not daemon_pids(daemon) and not monitor_pids() and not spare_monitors()
    assert daemon.output("exec", sandbox, "cat", "/mark") == "disk"  # which starts the daemon
    assert_marks(daemon, sandbox)
    assert daemon.call("GET", f"/v1/sandboxes/{sandbox}")["stateReason"] is None


@pytest.mark.parametrize("victim", ["daemon", pytest.param("helper", marks=pytest.mark.full)])
def test_sandboxes_outlive_a_killed_daemon_and_unfinished_ones_go(daemon, sandbox, victim):
    leave_marks(daemon, sandbox)
    monitor, pids = monitor_pids(sandbox), daemon_pids(daemon)
    with daemon.popen("run", "sh", "-c", "echo; sleep 999") as interrupted:
        interrupted.stdout.readline()
        os.kill(pids[victim == "daemon"], signal.SIGKILL)
        assert interrupted.wait() == 125
    daemon.up()
    assert_marks(daemon, sandbox)
    eventually(lambda: monitor_pids() == monitor, "only the acknowledged sandbox is left")
    daemon.sbx("rm", sandbox)
    eventually(lambda: is_at_rest(daemon), "nothing is left over")


@pytest.mark.full
def test_a_sandbox_whose_memory_is_lost_boots_from_its_disk_and_says_so(daemon, sandbox):
    leave_marks(daemon, sandbox)
    daemon.down()
    os.truncate(daemon.home / "data/pool/sandboxes" / sandbox / "memory.1", 4096)
    daemon.up()
    assert daemon.sh(sandbox, "cat /mark; ! [ -e /run/mark ]") == "disk"
    assert "booted from its disk" in daemon.call("GET", f"/v1/sandboxes/{sandbox}")["stateReason"]


@pytest.mark.parametrize(
    ("script", "outcome", "reason"),
    [
        ("poweroff", "stopped", "powered off"),
        ("echo c >/proc/sysrq-trigger", "crashed", "panicked"),
    ],
)
def test_a_guest_that_stops_shows_in_its_state_and_as_an_event(
    daemon, sandbox, script, outcome, reason
):
    hook = {"url": "https://hooks.invalid/", "events": [f"sandbox.{outcome}"]}
    route = f"/v1/webhooks/{daemon.call('POST', '/v1/webhooks', hook, 201)['id']}"
    daemon.sh(sandbox, f"(sleep 0.5; {script}) >&- 2>&- &")
    eventually(lambda: daemon.sandboxes()[0]["state"] == outcome, f"it is {outcome}")
    assert reason in daemon.sbx("exec", sandbox, "true", status=125).stderr.decode()
    assert not monitor_pids(sandbox)
    assert len(daemon.call("GET", f"{route}/deliveries")["deliveries"]) == 1
    daemon.delete_each("webhooks")
    daemon.delete(sandbox)
    eventually(lambda: is_at_rest(daemon), "its disk is gone")


@pytest.fixture
def daemon_on_tmpfs(folder):
    def mount(size):
        subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={size}", "tmpfs", folder], check=True)
        return Daemon(folder / "home")

    yield mount
    Daemon(folder / "home").down()
    subprocess.run(["umount", folder], check=True)


@pytest.mark.full
def test_where_the_folder_cannot_reflink_the_pool_is_an_xfs_file(daemon_on_tmpfs):
    daemon = daemon_on_tmpfs("2g")
    for _ in range(2):
        daemon.up()
        assert daemon.call("GET", "/v1/status")["storage"] == "reflink"
        (mount,) = (
            m for m in Path("/proc/mounts").read_text().splitlines() if str(daemon.home) in m
        )
        assert " xfs " in mount and "nosuid,nodev" in mount
        assert daemon.output("run", "echo", "pooled") == "pooled"
        daemon.down()
        assert str(daemon.home) not in Path("/proc/mounts").read_text()
    pool = (daemon.home / "data/pool.xfs").stat()
    assert pool.st_uid == 0 and pool.st_mode & 0o077 == 0


@pytest.mark.long
def test_failing_that_disks_are_copied_and_it_says_so(daemon_on_tmpfs):
    daemon = daemon_on_tmpfs("600m")
    daemon.up()
    assert "disks are copied" in daemon.output("doctor")
    assert daemon.output("run", "echo", "copied") == "copied"
