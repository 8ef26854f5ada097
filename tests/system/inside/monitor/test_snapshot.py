import errno
import os
import random
import struct
import subprocess
import time
from base64 import b64decode
from functools import partial
from pathlib import Path

import pytest
from clients.agent import Type
from clients.disk import clone_disk
from clients.monitor import BUILD, MonitorError, request
from harness.common import MIB, eventually
from harness.guest import Snapshot, assert_echoes


@pytest.mark.both_transports(mmio=pytest.mark.long)
def test_generations_of_snapshot_and_restore_under_disk_load(new_guest, guest, folder, repeats):
    chance = random.Random(1)
    guest.background("probe vsock-serve 7", until_output=True)
    guest.background("probe tcp-serve 7", until_output=True)
    loads = [
        guest.background("probe disk-load /dev/vdb 0"),
        guest.background("probe disk-load /dev/vdb 8"),
        guest.background("probe disk-load /dev/vdc 0"),
        guest.background("probe watch-cpus"),
    ]
    for generation in range(repeats(2, 4)):
        eventually(lambda g=guest: g.counters("data")["writes"] > 20, "the load is running")
        time.sleep(chance.random() / 2)
        snapshot = guest.snapshot(folder / f"{generation}", "Layer" if generation % 3 else "Full")
        guest.monitor.close()
        guest = new_guest().restore(snapshot)
        assert_echoes(guest.connect(7), 1)
        assert_echoes(guest.network.connect_to_guest(7), 1)
    for load in loads:
        result = guest.finish(load)
        assert result.exit_code == 0, result
    assert "lockup" not in guest.sh("dmesg")


@pytest.mark.full
def test_sleeps_end_on_every_idle_vcpu_after_each_restore(new_guest, guest, folder, repeats):
    sleeper = guest.background(
        "for cpu in 0 1; do taskset -c $cpu sleep 1 & done; echo; wait", True
    )
    snapshot = guest.snapshot(folder / "asleep", "Layer")
    for _ in range(repeats(2, 5)):
        copy = new_guest().restore(snapshot)
        with copy.session() as session:
            session.call(Type.ATTACH, id=sleeper)
            assert session.wait().exit_code == 0
        copy.monitor.close()


def test_only_the_restored_copy_loses_its_connections(new_guest, guest, folder):
    server = guest.background("probe vsock-serve 7", until_output=True)
    connection = guest.connect(7)
    snapshot = guest.snapshot(folder / "connected", "Layer")
    guest.monitor.resume()
    assert_echoes(connection, 1)

    copy = new_guest().restore(snapshot)
    assert_echoes(copy.connect(7), 1)
    with copy.session() as session:  # the blocked read has failed, and says so
        session.call(Type.ATTACH, id=server, stdout_offset=len("listening\n"))
        assert b"probe: " in session.receive()[1]["data"]


@pytest.mark.full
def test_console_output_goes_on_after_a_restore(new_guest, guest, folder):
    guest.background("seq 5000 >/dev/ttyS0")
    eventually(lambda: "100" in guest.monitor.console(), "output has begun")
    copy = new_guest().restore(guest.snapshot(folder / "printing", "Layer"))
    eventually(lambda: "5000" in copy.monitor.console(), "output is complete")


def test_a_layer_is_small_and_writing_over_a_snapshot_spares_its_vms(new_guest, guest, folder):
    guest.sh("echo first >/run/mark")
    snapshot = guest.snapshot(folder / "shared", "Layer")
    sizes = [memory.stat().st_blocks for memory in snapshot.memory]
    assert sizes[1] < sizes[0] / 2
    copy = new_guest().restore(snapshot)

    guest.monitor.resume()
    guest.sh("echo second >/run/mark")
    again = guest.snapshot(folder / "shared", "Layer")
    assert copy.sh("cat /run/mark") == "first"
    assert new_guest().restore(again).sh("cat /run/mark") == "second"


def test_a_draft_serves_once_and_a_disks_changes_complete_its_copy(guest, folder):
    api, saved = guest.monitor.api, folder / "drafted"
    saved.mkdir()
    guest.background("probe disk-load /dev/vdb 0")
    eventually(lambda: guest.counters("data")["writes"] > 20, "the load is running")
    assert "no drive" in request(api, "PUT", "/drives/other/changes")[1]["fault_message"]
    assert request(api, "PUT", "/drives/data/changes")[0] == 200
    clone_disk(guest.folder / "data", saved / "data")
    with open(saved / "state", "w+b") as state, open(saved / "memory", "w+b") as memory:
        fds = {"snapshot": state.fileno(), "memory": memory.fileno()}
        draft = partial(request, api, "PUT", "/snapshot/draft", {}, {"memory": fds["memory"]})
        create = partial(request, api, "PUT", "/snapshot/create", {"snapshot_type": "Layer"}, fds)
        assert draft()[0] == 204 and "empty" in draft()[1]["fault_message"]
        guest.monitor.pause()
        assert create()[0] == 204
        state.truncate(0)
        assert "latest draft" in create()[1]["fault_message"]  # somebody may map it by now

    changes = request(api, "PUT", "/drives/data/changes")[1]
    size, bits = changes["piece_size"], int.from_bytes(b64decode(changes["changed"]), "little")
    assert 0 < bits.bit_count() <= 64  # the load goes round that many blocks
    with open(guest.folder / "data", "rb") as disk, open(saved / "data", "r+b") as copy:
        for at in (i * size for i in range(bits.bit_length()) if bits >> i & 1):
            os.pwrite(copy.fileno(), os.pread(disk.fileno(), size, at), at)
    assert (saved / "data").read_bytes() == (guest.folder / "data").read_bytes()


def test_pause_and_resume_can_be_repeated_and_a_paused_vm_can_be_ended(guest):
    monitor = guest.monitor
    for step in (monitor.resume, monitor.pause, monitor.pause, monitor.resume, monitor.resume):
        step()
    assert guest.sh("echo awake") == "awake"
    monitor.pause()
    assert monitor.call("GET", "/")["state"] == "Paused"
    monitor.process.terminate()
    assert monitor.process.wait(60) == 143


def test_a_snapshot_that_fails_leaves_the_vm_usable_and_no_file(guest, folder):
    small = folder / "small"
    small.mkdir()
    body = {"snapshot_path": str(small / "state"), "mem_file_path": str(small / "memory")}
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", small], check=True)
    try:
        with pytest.raises(MonitorError, match="pause it first"):
            guest.monitor.put("/snapshot/create", **body)
        guest.monitor.pause()
        status, fault = request(guest.monitor.api, "PUT", "/snapshot/create", body)
        assert (status, fault["errno"]) == (400, errno.ENOSPC)
        assert "No space left" in fault["fault_message"]
        assert not list(small.iterdir())
    finally:
        subprocess.run(["umount", "--lazy", small], check=True)
    guest.monitor.resume()
    assert guest.sh("echo fine") == "fine"


def crc32c(data):
    table = []
    for value in range(256):
        for _ in range(8):
            value = value >> 1 ^ (0x82F63B78 if value & 1 else 0)
        table.append(value)
    crc = 0xFFFFFFFF
    for byte in data:
        crc = crc >> 8 ^ table[(crc ^ byte) & 0xFF]
    return crc ^ 0xFFFFFFFF


def with_replaced(file, old, new):
    start = file.index(b"SBXSTATE") + 20
    assert old in file[start:]
    data = file[start:].replace(old, new)
    return file[: start - 4] + struct.pack("<I", crc32c(data)) + data


def with_other_cpu_vendor(file):
    with open("/proc/cpuinfo") as info:
        vendor = next(line for line in info if line.startswith("vendor_id")).split()[-1].encode()
    return with_replaced(file, vendor[:4], b"Else")


def test_registers_that_differ_between_host_kernels_cost_no_snapshot(new_guest, base, folder):
    guest, state = new_guest(), (base.folder / "state").read_bytes()
    request_body = guest.prepare_load(base) | {"snapshot_path": str(folder / "state")}
    perf_capabilities, unknown, unused_mtrrs = 0x345, 0xDEAD, (0x20E, 0x20F)

    def msr(index, value):
        return struct.pack("<IIQ", index, 0, value)

    def load(*registers):
        saved = b"".join(msr(index, 0) for index in unused_mtrrs)
        (folder / "state").write_bytes(with_replaced(state, saved, b"".join(registers)))
        guest.monitor.put("/snapshot/load", **request_body)

    with pytest.raises(MonitorError, match="MSR 0xdead"):
        load(msr(unknown, 1), msr(unknown + 1, 0))
    load(msr(perf_capabilities, 1 << 62), msr(unknown, 0))  # as an older monitor saved them
    assert guest.sh("echo restored") == "restored"


def test_damaged_snapshots_are_refused_and_the_monitor_still_loads_a_good_one(
    new_guest, base, folder
):
    guest, state = new_guest(), (base.folder / "state").read_bytes()
    good = guest.prepare_load(base)
    version = state.index(b"SBXSTATE") + 8

    def refusal(**changes):
        status, answer = request(guest.monitor.api, "PUT", "/snapshot/load", good | changes)
        assert status == 400 and guest.monitor.call("GET", "/")["state"] == "Not started"
        return answer["fault_message"]

    for damaged, message in [
        (b"", "truncated"),
        (state[:-1], "truncated"),
        (state[:-100] + bytes([state[-100] ^ 1]) + state[-99:], "checksum"),
        (os.urandom(5000), "not one of sbx-vmm's"),
        (state[:version] + b"\x63" + state[version + 1 :], "format version 99"),
        (with_other_cpu_vendor(state), "another CPU model"),
    ]:
        (folder / "state").write_bytes(damaged)
        assert message in refusal(snapshot_path=str(folder / "state"))

    backend = {"backend_type": "File", "backend_path": str(folder / "memory")}
    clone_disk(base.memory[0], folder / "memory")
    size = (folder / "memory").stat().st_size
    os.truncate(folder / "memory", size - MIB)
    assert "truncated" in refusal(mem_backend=backend)
    os.truncate(folder / "memory", size)
    assert "another snapshot" in refusal(mem_backend=backend)
    assert "mem_layers" in refusal(mem_layers=[str(folder / "memory")])
    small_disk = [{"drive_id": "root", "path_on_host": str(guest.folder / "data")}]
    assert "smaller" in refusal(drive_overrides=small_disk + good["drive_overrides"][1:])

    guest.monitor.put("/snapshot/load", **good)
    assert guest.sh("echo restored") == "restored"


def test_a_load_opens_the_paths_of_the_saved_vm_unless_told_otherwise(new_monitor, folder):
    (folder / "disk").write_bytes(bytes(4096))
    first = new_monitor()
    first.put("/boot-source", kernel_image_path=str(BUILD / "guests/tiny"), boot_args="echo")
    first.put("/drives/d", drive_id="d", path_on_host=str(folder / "disk"), is_root_device=False)
    first.put("/vsock", guest_cid=3, uds_path=str(first.vsock))
    first.start()
    first.pause()
    first.put("/snapshot/create", snapshot_path=f"{folder}/state", mem_file_path=f"{folder}/memory")
    config = first.call("GET", "/vm/config")
    first.close()

    second, load = new_monitor(), Snapshot(folder, [folder / "memory"]).load_request()
    # A state file that is handed over could be a monitor's work, so its paths are not believed.
    with open(folder / "state") as state, pytest.raises(MonitorError, match="drive:d"):
        second.call("PUT", "/snapshot/load", load, {"snapshot": state.fileno()})
    second.put("/snapshot/load", **load)
    assert second.call("GET", "/vm/config") == config and first.vsock.is_socket()
    assert second.call("GET", "/")["state"] == "Paused"


def faults(copy):
    return sum(cpu["pf_taken"] for cpu in copy.monitor.call("GET", "/kvm-stats")["vcpus"])


def test_a_working_set_spares_page_faults_and_changes_no_byte(new_guest, base, folder):
    def start(**extra):
        copy = new_guest()
        copy.monitor.put("/snapshot/load", **copy.prepare_load(base), **extra)
        copy.start()
        assert copy.sh("echo hi") == "hi"
        return copy

    pages = {"working_set_path": str(folder / "pages")}
    recorder = start(record_working_set=True)
    recorder.monitor.put("/snapshot/working-set", **pages)
    with pytest.raises(MonitorError, match="empty"):
        recorder.monitor.put("/snapshot/working-set", **pages)
    hinted = start(**pages)
    if tuple(map(int, os.uname().release.split(".")[:2])) >= (6, 11):  # which can pre-fault
        assert faults(hinted) < faults(recorder) / 2
    assert hinted.sh("md5sum /bin/probe") == recorder.sh("md5sum /bin/probe")

    (folder / "pages").write_bytes((folder / "pages").read_bytes()[:-1])
    assert "working set is damaged" in start(**pages).monitor.log()


def test_a_restored_guest_logs_its_reads_and_gets_fresh_memory_in_huge_pages(
    new_guest, base, folder
):
    copy, log = new_guest(), folder / "reads"
    with pytest.raises(MonitorError, match="regular file"):
        other = new_guest()
        other.monitor.put("/snapshot/load", **other.prepare_load(base), read_log_path="/dev/null")
    copy.monitor.put("/snapshot/load", **copy.prepare_load(base), read_log_path=str(log))
    copy.start()
    copy.sh("dd if=/dev/vda of=/dev/null bs=8k skip=5 count=1 iflag=direct")
    assert (5 * 8192, 8192) in struct.iter_unpack("<QQ", log.read_bytes())

    if "[never]" in Path("/sys/kernel/mm/transparent_hugepage/enabled").read_text():
        pytest.skip("this host has turned huge pages off")
    before = faults(copy)
    copy.sh("dd if=/dev/zero of=/dev/null bs=64M count=1")
    assert faults(copy) - before < (64 << 20) / 4096 / 2
