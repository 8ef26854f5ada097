"""What Firecracker's clients use beyond booting: outputs, the balloon, new disks and diffs."""

import datetime
import json
import os
import re
import shutil
import subprocess

import pytest
from clients.disk import clone_disk
from clients.monitor import BUILD, TIMEOUT, VMM, MonitorError, follow_events
from harness.common import MIB, eventually
from harness.guest import Snapshot
from harness.openapi import MONITOR_API

TINY = str(BUILD / "guests/tiny")


def test_the_openapi_file_has_every_route_and_no_other():
    documented = [
        f"{method.upper()} {re.sub('{.*}', '{}', path)}"
        for path, item in MONITOR_API["paths"].items()
        for method in item.keys() - {"parameters"}
    ]
    served = json.loads(subprocess.check_output([VMM, "--describe"]))["routes"]
    assert sorted(documented) == sorted(served)


@pytest.mark.full
@pytest.mark.parametrize("transport", ["mmio"])
def test_without_the_flag_devices_are_on_mmio(guest):
    assert guest.sh("ls /sys/bus/pci/devices; grep -c 'IO-APIC.*virtio' /proc/interrupts") == "8"
    assert guest.sh("ls -d /sys/bus/platform/drivers/virtio-mmio/LNRO0005* | wc -l") == "8"
    assert "virtio_mmio.device=4K@0xe1000000:5" in guest.sh("cat /proc/cmdline")


def test_mmio_has_a_limit_that_is_named(new_monitor):
    monitor = new_monitor(program=[str(VMM)], wrapper=["unshare", "--net"])
    monitor.put("/boot-source", kernel_image_path=TINY, boot_args="pci=off")
    for name in "abcdefghijklmnop":
        drive = {"path_on_host": TINY, "is_root_device": False, "is_read_only": True}
        monitor.put(f"/drives/{name}", drive_id=name, **drive)
    for name in "abcd":
        monitor.put(f"/network-interfaces/{name}", iface_id=name, host_dev_name=f"tap{name}")
    with pytest.raises(MonitorError, match="at most 19 devices; pass --enable-pci"):
        monitor.start()


@pytest.mark.both_transports
def test_ctrl_alt_del_ends_the_guest_and_the_events_tell(guest):
    events = follow_events(guest.monitor.api)
    for change in (guest.monitor.pause, guest.monitor.pause, guest.monitor.resume):
        change()
    guest.monitor.put("/actions", action_type="SendCtrlAltDel")
    *before, last = events
    MONITOR_API.check_answers("GET", "/events", 200, "application/x-ndjson", [*before, last])
    assert [event["event"] for event in before] == ["started", "paused", "resumed"]
    assert (last["event"], last["exit_status"]) == ("exited", 0)


@pytest.mark.parametrize(("mode", "expected"), [("panic", ["panicked", 3]), ("halt", [137])])
def test_events_tell_of_a_panic_and_of_a_killed_vm_process(new_monitor, mode, expected):
    monitor = new_monitor()
    events = follow_events(monitor.api)
    monitor.put("/boot-source", kernel_image_path=TINY, boot_args=mode)
    monitor.start()
    if mode == "halt":
        os.kill(monitor.pids()[1], 9)
    assert [e.get("exit_status", e["event"]) for e in events] == ["started", *expected]


def test_the_log_has_firecrackers_format_and_a_full_fifo_holds_nothing_up(new_monitor, folder):
    os.mkfifo(folder / "fifo")
    flags = ["--id", "vm7", "--log-path", str(folder / "fifo"), "--level", "info", "--show-level"]
    monitor = new_monitor(flags=flags)
    for _ in range(150):  # each of some 500 bytes, which is more than a pipe holds
        with pytest.raises(MonitorError):
            monitor.put("/" + "x" * 200)
    with open(os.open(folder / "fifo", os.O_RDONLY | os.O_NONBLOCK), "rb") as fifo:
        assert b"[vm7:main:INFO] PUT /logger: done" in fifo.readline()
    monitor.put("/logger", log_path=str(folder / "log"), level="Warning", show_log_origin=True)
    monitor.put("/serial", serial_out_path=str(folder / "serial"))
    monitor.put("/boot-source", kernel_image_path=TINY, boot_args="panic")
    monitor.start()
    assert monitor.process.wait(TIMEOUT) == 3 and (folder / "serial").read_text() == "!"

    time, rest = (folder / "log").read_text().split(" ", 1)
    assert rest == "[vm7:main:ERROR:vm] the guest's kernel panicked\n"
    logged = datetime.datetime.fromisoformat(time[:19] + "+00:00")
    assert abs(datetime.datetime.now(datetime.UTC) - logged).total_seconds() < TIMEOUT


def test_metrics_give_what_has_changed_since_the_last_line(new_guest, base, folder):
    guest = new_guest()
    guest.monitor.put("/metrics", metrics_path=str(folder / "metrics"), emit_id=True)
    guest.restore(base)
    for blocks in (100, 7):
        guest.sh(f"dd if=/dev/vdb of=/dev/null bs=4k count={blocks} iflag=direct")
        guest.monitor.put("/actions", action_type="FlushMetrics")
    lines = [json.loads(line) for line in (folder / "metrics").read_text().splitlines()]
    assert sum(line["block_data"]["read_bytes"] for line in lines) == 107 * 4096
    assert (
        lines[-1]["block_data"]["read_count"] <= 7 <= sum(x["block"]["read_count"] for x in lines)
    )
    assert lines[0]["id"] == "anonymous-instance" and "tx_bytes_count" in lines[0]["net_eth0"]


@pytest.mark.full
@pytest.mark.both_transports
def test_the_balloon_takes_memory_and_gives_it_back(guest):
    monitor = guest.monitor

    def statistics():
        return monitor.call("GET", "/balloon/statistics")

    monitor.call("PATCH", "/balloon/statistics", {"stats_polling_interval_s": 1})
    expected = guest.sh("head -c 1m /dev/urandom | tee /run/kept | md5sum")
    eventually(lambda: "available_memory" in statistics(), "the guest has reported")
    available = statistics()["available_memory"]
    monitor.call("PATCH", "/balloon", {"amount_mib": 32})
    eventually(lambda: statistics()["actual_mib"] == 32, "the balloon is full")
    eventually(lambda: statistics()["available_memory"] < available - 24 * MIB, "it has noticed")
    counts = monitor.call("GET", "/counters")["devices"][-1]
    # A larger page of the host is freed only if the guest gives up all of it at once.
    least_mib = 32 if os.sysconf("SC_PAGE_SIZE") == 4096 else 16
    assert counts["inflations"] > 0 and counts["freed_bytes"] >= least_mib * MIB
    assert monitor.call("GET", "/balloon")["amount_mib"] == 32

    monitor.call("PATCH", "/balloon", {"amount_mib": 0})
    eventually(lambda: statistics()["actual_pages"] == 0, "the balloon is empty")
    assert guest.sh("md5sum </run/kept") == expected


@pytest.mark.both_transports
def test_a_drive_gets_a_larger_disk_under_load_and_a_snapshot_names_that(guest, new_guest, folder):
    larger, size = folder / "larger", 4096 * MIB  # beyond the jail's first limit on files
    larger.touch()
    os.truncate(larger, size)
    guest.background("while :; do dd if=/dev/vdb of=/dev/null bs=4k count=999 iflag=direct; done")
    with pytest.raises(MonitorError, match="No such file"):
        guest.monitor.call("PATCH", "/drives/data", {"drive_id": "data", "path_on_host": "/no"})
    guest.monitor.call("PATCH", "/drives/data", {"drive_id": "data", "path_on_host": str(larger)})
    eventually(lambda: guest.sh("blockdev --getsize64 /dev/vdb") == str(size), "the guest knows")
    guest.sh(f"echo far | dd of=/dev/vdb bs=4k seek={size // 4096 - 1} conv=fsync")
    with open(larger, "rb") as disk:
        assert os.pread(disk.fileno(), 4, size - 4096) == b"far\n"

    copy = new_guest()
    load = copy.prepare_load(guest.snapshot(folder / "saved"))
    load["drive_overrides"] = [d for d in load["drive_overrides"] if d["drive_id"] != "data"]
    copy.monitor.put("/snapshot/load", **load)
    assert copy.sh(f"dd if=/dev/vdb bs=4k skip={size // 4096 - 1} iflag=direct | head -1") == "far"


def test_fixed_drives_take_no_other_disk(new_monitor):
    monitor = new_monitor(flags=["--fixed-drives"])
    drive = {"drive_id": "d", "path_on_host": TINY}
    monitor.put("/boot-source", kernel_image_path=TINY, boot_args="halt")
    monitor.put("/drives/d", **drive, is_root_device=False, is_read_only=True)
    monitor.start()
    with pytest.raises(MonitorError, match="without --fixed-drives"):
        monitor.call("PATCH", "/drives/d", drive)


@pytest.mark.full
def test_diffs_hold_only_changes_and_restore_once_merged(new_guest, base, folder):
    guest = new_guest()
    guest.monitor.put("/snapshot/load", **guest.prepare_load(base), track_dirty_pages=True)
    guest.sh("head -c 1m /dev/urandom >/run/part; cat $(yes /run/part | head -24) >/run/first")
    merged = guest.snapshot(folder / "merged")
    guest.monitor.resume()
    guest.sh("head -c 1m /dev/urandom >/run/second")
    guest.snapshot(folder / "merged", "Diff")  # into the file that is there
    guest.monitor.resume()
    sums = guest.sh(
        "dd if=/dev/zero of=/run/first bs=1M count=1 conv=notrunc; md5sum /run/first /run/second"
    )
    diff = guest.snapshot(folder / "diff", "Diff")
    assert diff.memory[0].stat().st_blocks * 512 < 16 * MIB
    with pytest.raises(MonitorError, match="it is a diff; merge it"):
        new_guest().restore(diff)

    stale = merged.memory[0].stat()
    with pytest.raises(MonitorError, match="not the snapshot that this diff follows"):
        guest.snapshot(folder / "merged", "Diff")
    assert merged.memory[0].stat().st_ino == stale.st_ino

    # As Firecracker's tools merge one: its data over the older file.
    with open(diff.memory[0], "rb") as source, open(merged.memory[0], "r+b") as target:
        end = 0
        while end < diff.memory[0].stat().st_size:
            start = os.lseek(source.fileno(), end, os.SEEK_DATA)
            end = os.lseek(source.fileno(), start, os.SEEK_HOLE)
            os.pwrite(target.fileno(), os.pread(source.fileno(), end - start, start), start)
    restored = new_guest().restore(Snapshot(diff.folder, merged.memory))
    assert restored.sh("md5sum /run/first /run/second") == sums


@pytest.mark.full
def test_a_diff_over_layers_holds_them_too(guest, new_guest, base, folder):
    expected = guest.sh("head -c 1m /dev/urandom | tee /run/kept | md5sum")
    layered = new_guest().restore(guest.snapshot(folder / "layer", "Layer"))
    (folder / "merged").mkdir()
    clone_disk(base.memory[0], folder / "merged/memory")
    merged = layered.snapshot(folder / "merged", "Diff")
    assert new_guest().restore(merged).sh("md5sum </run/kept") == expected


@pytest.mark.full
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_firecrackers_go_sdk_drives_it(folder, user):
    """tests/go-sdk/main.go says what is tried. The user has no capability, and no other file."""
    work = folder / "work"
    work.mkdir()
    for file in ("bin/sbx-vmm", "tests/go-sdk", "kit/initramfs", "guest-kernel/vmlinux"):
        shutil.copy(BUILD / file, work)
    subprocess.run(["cp", "--sparse=always", BUILD / "kit/base.ext4", work], check=True)
    subprocess.run(["chown", "-R", user, work], check=True)
    script = f"""mount -t tmpfs tmpfs /dev && mount --bind . /mnt && cd /mnt && mkdir /dev/net &&
        mknod -m 666 /dev/kvm c 10 232 && mknod -m 666 /dev/null c 1 3 &&
        mknod -m 666 /dev/net/tun c 10 200 && ip tuntap add tap0 mode tap user {user} &&
        exec setpriv --reuid={user} --regid=$(id -g {user}) --clear-groups ./go-sdk"""
    # In a PID namespace, so that a failure leaves no monitor behind.
    command = ["unshare", "--net", "--pid", "--kill-child", "--mount-proc", "sh", "-c", script]
    result = subprocess.run(command, cwd=work, capture_output=True, text=True, timeout=3 * TIMEOUT)
    assert result.returncode == 0, result.stdout + result.stderr
    walls = ["seccomp", *(["uid"] if user == "root" else []), "namespaces", "landlock", "limits"]
    assert [json.loads(w) for w in re.findall("walls: (.*)", result.stdout)] == [walls, walls]


@pytest.mark.full
def test_the_example_embeds_the_monitor_and_the_agent():
    example = BUILD.parent / "tools/examples/embed.py"
    command = ["/usr/bin/python3", example, BUILD, "uname -s; exit 7"]
    result = subprocess.run(command, capture_output=True, timeout=TIMEOUT)
    assert (result.returncode, result.stdout) == (7, b"Linux\n"), result.stderr
