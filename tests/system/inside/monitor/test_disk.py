import hashlib
import os
from pathlib import Path

import pytest
from harness.common import MIB, eventually

pytestmark = pytest.mark.both_transports


def md5(data):
    return hashlib.md5(data).hexdigest()


@pytest.mark.parametrize(("name", "device"), [("data", "/dev/vdb"), ("direct", "/dev/vdc")])
def test_checksums_agree_between_host_and_guest(guest, name, device):
    from_host = os.urandom(16 * MIB)
    with open(guest.folder / name, "r+b") as disk:
        disk.write(from_host)
    assert guest.sh(f"dd if={device} bs=1M count=16 iflag=direct | md5sum")[:32] == md5(from_host)

    # From both vCPUs at once, and so through both queues.
    guest.sh(f"""for cpu in 0 1; do
        taskset -c $cpu dd if={device} of={device} bs=256k count=32 skip=$((cpu * 32)) \
            seek=$((128 + cpu * 32)) oflag=direct conv=fsync &
        done; wait""")
    assert md5((guest.folder / name).read_bytes()[32 * MIB : 48 * MIB]) == md5(from_host)
    counters = guest.counters(name)
    assert counters["write_bytes"] == 16 * MIB and counters["flushes"] and not counters["errors"]
    assert guest.sh(f"ls /sys/block/{Path(device).name}/mq").split() == ["0", "1"]


@pytest.mark.full
def test_files_survive_the_guests_page_cache(guest):
    written = guest.sh("head -c 8388608 /dev/urandom | tee /file | md5sum; sync")
    assert guest.sh("echo 3 >/proc/sys/vm/drop_caches; md5sum </file") == written


def test_direct_drives_bypass_the_hosts_cache(guest):
    pid = guest.monitor.pids()[1]
    flags = {
        Path(os.readlink(fd)).name: int(
            Path(f"/proc/{pid}/fdinfo/{fd.name}").read_text().split()[3], 8
        )
        for fd in Path(f"/proc/{pid}/fd").iterdir()
    }
    assert flags["direct"] & os.O_DIRECT and not flags["data"] & os.O_DIRECT
    assert flags["readonly"] & os.O_ACCMODE == os.O_RDONLY


def test_discard_frees_space_and_write_zeroes_zeroes(guest):
    disk = guest.folder / "data"
    guest.sh("tr '\\0' x </dev/zero | dd of=/dev/vdb bs=64k count=128 iflag=fullblock conv=fsync")
    guest.sh("blkdiscard -o 0 -l 4M /dev/vdb && probe zero-out /dev/vdb 5 1")
    assert disk.read_bytes()[: 8 * MIB] == bytes(4 * MIB) + b"x" * MIB + bytes(MIB) + b"x" * 2 * MIB
    assert disk.stat().st_blocks * 512 < 6 * MIB
    assert guest.counters("data")["discards"] and guest.counters("data")["write_zeroes"]


def test_a_read_only_drive_reads_and_refuses_writes(guest):
    before = (guest.folder / "readonly").read_bytes()
    assert guest.sh("md5sum </dev/vdd")[:32] == md5(before)
    assert guest.sh("cat /sys/block/vdd/ro /sys/block/vdd/serial").split() == ["1", "readonly"]
    assert guest.run("dd if=/dev/zero of=/dev/vdd count=1 conv=fsync").exit_code != 0
    assert (guest.folder / "readonly").read_bytes() == before


def test_a_limit_set_while_running_holds_requests_back_until_it_is_lifted(guest):
    def limit(size, refill_time):
        limiter = {"ops": {"size": size, "refill_time": refill_time}}
        guest.monitor.call("PATCH", "/drives/data", {"drive_id": "data", "rate_limiter": limiter})

    limit(10, 3_600_000)
    with guest.session() as session:
        session.spawn("dd if=/dev/vdb of=/dev/null bs=4k count=100 iflag=direct")
        eventually(lambda: guest.counters("data")["throttled"], "a request is held back")
        assert guest.counters("data")["reads"] == 10
        limit(0, 0)
        assert session.wait().exit_code == 0
