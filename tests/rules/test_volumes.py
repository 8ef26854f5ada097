"""Who may have a volume, and what becomes of it. Its files are tested with real guests."""

import fcntl
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.common import eventually

ROUTE = "/v1/volumes"
WRITER = [{"name": "data", "path": "/data"}]
READER = [WRITER[0] | {"readOnly": True}]


def make(daemon, name="data", **options):
    return daemon.call("POST", ROUTE, {"name": name, "sizeMib": 128} | options, 201)


def folder_of(daemon, volume):
    return daemon.home / "data/pool/volumes" / volume["id"]


def releases(daemon):
    return [step.machine for step in daemon.steps.taken if step.name == "agent RELEASE_VOLUMES"]


@pytest.fixture
def volume(daemon):
    return make(daemon)


def test_a_new_one_is_a_sound_and_sparse_filesystem_of_its_size(daemon):
    volume = make(daemon, sizeMib=3000)
    disk = folder_of(daemon, volume) / "disk"
    assert volume["sizeMib"] == 3072 == disk.stat().st_size >> 20 and disk.stat().st_blocks < 8192
    subprocess.run(["/sbin/e2fsck", "-fn", disk], capture_output=True, check=True)
    assert "exists already" in daemon.error(409, "POST", ROUTE, {"name": "data"})
    smaller = {"name": "b", "from": "data", "sizeMib": 128}
    assert "at least the 3072" in daemon.error(400, "POST", ROUTE, smaller)
    assert daemon.output("volume", "clone", "data", "b", "--size", "4G") == "b"
    assert "4.0 GiB" in daemon.output("volume", "ls")


def test_it_has_one_writer_or_many_readers_until_they_are_deleted(daemon, volume):
    writer = daemon.create(name="writer", volumes=WRITER)
    assert "second writer" in daemon.post(writer, "fork", 409)["error"]["message"]
    assert "stop it" in daemon.error(409, "POST", ROUTE, {"name": "copy", "from": "data"})
    daemon.post(writer, "stop")
    make(daemon, "copy", **{"from": "data"})
    for volumes in (WRITER, READER):
        refusal = daemon.error(409, "POST", "/v1/sandboxes", {"volumes": volumes})
        assert "stopped sandbox writer has it for writing" in refusal
    assert "writer" in daemon.error(409, "DELETE", f"{ROUTE}/data")
    assert "writer" in daemon.error(409, "GET", f"{ROUTE}/data/files/content?path=a")
    daemon.post(writer, "resume")
    daemon.delete(writer)

    readers = [daemon.create(volumes=READER) for _ in range(2)]
    readers += daemon.fork(readers[0])
    assert [use["sandboxId"] for use in daemon.call("GET", f"{ROUTE}/data")["usedBy"]] == readers
    assert "for reading" in daemon.error(409, "POST", "/v1/sandboxes", {"volumes": WRITER})
    for reader in readers:
        access = fcntl.fcntl(daemon.monitor(reader).fds["drive:volume0"], fcntl.F_GETFL)
        assert access & os.O_ACCMODE == os.O_RDONLY
        daemon.delete(reader)
    daemon.sbx("volume", "rm", "data")
    eventually(lambda: not folder_of(daemon, volume).exists(), "its files are gone")


def test_the_next_user_waits_until_the_last_writer_has_written_it_out(daemon, volume):
    writer = daemon.create(volumes=WRITER)
    with ThreadPoolExecutor() as pool:
        with daemon.steps.stalled("agent RELEASE_VOLUMES") as reached:
            daemon.delete(writer)
            reached.wait()
            second = pool.submit(daemon.create, volumes=WRITER)
            eventually(daemon.sandboxes, "the second one is starting")
            with open(folder_of(daemon, volume) / "disk") as disk, pytest.raises(BlockingIOError):
                fcntl.flock(disk, fcntl.LOCK_SH | fcntl.LOCK_NB)
            assert daemon.monitor(writer).is_alive and not second.done()
        assert daemon.get(second.result())["state"] == "running"


def test_a_daemon_that_dies_leaves_the_writing_out_to_the_next(daemon, volume):
    writer = daemon.create(volumes=WRITER)
    daemon.post(writer, "pause")
    with daemon.steps.stalled("net ATTACH", machine=writer, times=1) as reached:
        daemon.delete(writer)
        reached.wait()
        daemon.crash()
    eventually(lambda: not (folder_of(daemon, volume) / "dirty").exists(), "it is released")
    assert releases(daemon) == [writer]


def test_after_a_crash_it_is_recovered_before_anybody_reads_it(daemon, volume):
    writer = daemon.create(volumes=WRITER)
    daemon.monitor(writer).end()
    daemon.wait_until_ended(writer)
    daemon.delete(writer)
    with ThreadPoolExecutor() as pool:
        readers = list(pool.map(lambda _: daemon.create(volumes=READER), range(3)))
    (recoverer,) = releases(daemon)
    assert recoverer not in [writer, *readers]
    assert not (folder_of(daemon, volume) / "dirty").exists()


def test_a_snapshot_has_no_volume_and_no_memory_that_knows_of_one(daemon, volume):
    writer = daemon.create(volumes=WRITER)
    assert not daemon.post(writer, "snapshots", 201, name="with")["hasMemory"]
    assert daemon.get(daemon.create(**{"from": "with"}))["volumes"] == []
    assert daemon.post(writer, "rollback", snapshot="with")["volumes"][0]["name"] == "data"
    assert releases(daemon) == [writer]
    daemon.delete(writer)
    assert daemon.post(daemon.create(), "snapshots", 201, name="without")["hasMemory"]
    copy = daemon.get(daemon.create(volumes=READER, **{"from": "without"}))
    assert "booted from its disk" in copy["stateReason"] and copy["volumes"]


@pytest.mark.parametrize(
    ("paths", "message"),
    [
        (["//"], "cannot cover"),
        (["/./proc/sys"], "cannot cover"),
        (["/run/sandboxer/volume"], "cannot cover"),
        (["/a/../proc"], ".."),
        (["/a", "/b"], "data twice"),
    ],
)
def test_bad_mounts_are_refused(daemon, volume, paths, message):
    body = {"volumes": [{"name": "data", "path": path} for path in paths]}
    assert message in daemon.error(400, "POST", "/v1/sandboxes", body)


def test_only_its_account_reaches_it_with_the_scope(daemon, volume):
    body = {"volumes": [{"name": volume["id"], "path": "/data"}]}
    tenant, key = daemon.new_account(), daemon.new_key(scopes=["create", "files", "read"])
    assert "no volume" in tenant.error(404, "POST", "/v1/sandboxes", body)
    tenant.error(404, "POST", ROUTE, {"name": "mine", "from": volume["id"]})
    assert '"volumes"' in key.error(403, "POST", "/v1/sandboxes", body)
    key.error(403, "GET", f"{ROUTE}/data/files/content?path=a")


def test_it_counts_in_the_quota_and_shares_the_disks_rate(daemon):
    tenant = daemon.new_account(quotas={"diskMib": 1000, "diskOpsPerSecond": 1000})
    make(tenant, sizeMib=256)
    assert "uses 256" in tenant.error(403, "POST", ROUTE, {"name": "b", "sizeMib": 768})
    box = tenant.create(volumes=WRITER, diskMib=256, memoryMib=128)
    assert daemon.monitor(box).limits["rate_limiter"]["ops"] == {"size": 50, "refill_time": 100}


def test_zero_retention_keeps_none_and_erasing_deletes_them(daemon):
    tenant = daemon.new_account()
    volume = make(tenant)
    change = {"zeroDataRetention": True, "confirm": True}
    assert "delete them first" in tenant.error(409, "PATCH", "/v1/data-retention", change)
    tenant.create(volumes=WRITER)
    tenant.call("POST", "/v1/account/erase", {"confirm": tenant.account["name"]}, 204)
    eventually(lambda: not folder_of(daemon, volume).exists(), "its files are gone")
    daemon.call("PATCH", "/v1/data-retention", change)
    assert "zero data retention" in daemon.error(409, "POST", ROUTE, {"name": "data"})


def test_a_restart_keeps_them_and_removes_one_that_has_no_row(daemon, volume):
    half_made = folder_of(daemon, {"id": "a" * 16})
    half_made.mkdir()
    box = daemon.create(volumes=WRITER)
    daemon.restart()
    assert daemon.sh(box, "echo here") == "here" and "drive:volume0" in daemon.monitor(box).fds
    eventually(lambda: not half_made.exists(), "it is gone")
