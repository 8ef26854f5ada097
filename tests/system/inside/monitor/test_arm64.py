"""The arm64 machine. tests/arm64/selection has the other tests that make test-arm64 runs."""

import platform
import re
import struct
import subprocess
import time
from pathlib import Path

import pytest
from clients.monitor import BUILD, KIT, MonitorError
from harness.guest import assert_echoes
from inside.monitor.test_snapshot import crc32c

pytestmark = pytest.mark.skipif(platform.machine() != "aarch64", reason="needs an arm64 host")

COMPLAINTS = re.compile(r"Firmware (Bug|Warn)|WARNING:|Call trace|failed to (boot|come online)")


def checked_tree(guest):
    blob = guest.run("cat /sys/firmware/fdt").stdout
    result = subprocess.run(["dtc", "-I", "dtb", "-O", "dts"], input=blob, capture_output=True)
    assert (result.returncode, result.stderr) == (0, b"")
    return result.stdout.decode()


def test_dtc_and_the_kernel_have_no_complaint(guest):
    tree = checked_tree(guest)
    assert "pci-host-ecam-generic" in tree and "virtio,mmio" not in tree
    assert guest.sh("uname -m; cat /sys/devices/system/cpu/online").split() == ["aarch64", "0-1"]
    assert not COMPLAINTS.findall(guest.sh("dmesg"))


def test_the_rtc_follows_the_host_and_keeps_its_setting(new_guest, guest, folder):
    def seconds_ahead(guest):
        before = time.time()
        now = int(guest.sh("cat /sys/class/rtc/rtc0/since_epoch"))
        return now - time.time(), now + 1 - before

    least, most = seconds_ahead(guest)
    assert least <= 0 <= most
    guest.sh(f"date -s @{int(time.time()) + 100000} && hwclock -uw")
    least, most = seconds_ahead(new_guest().restore(guest.snapshot(folder / "set", "Layer")))
    assert 99000 < least < most < 101000


def test_whole_sve_registers_survive_a_snapshot(new_guest, guest, folder):
    if " sve" not in Path("/proc/cpuinfo").read_text():
        pytest.skip("this CPU has no SVE")
    program = (BUILD / "guests/hold-vectors").read_bytes()
    guest.sh("cat >/bin/hold-vectors && chmod +x /bin/hold-vectors", data=program)
    lanes = int(guest.sh("cat /proc/sys/abi/sve_default_vector_length")) // 8
    holder = guest.background("hold-vectors", until_output=True)
    copy = new_guest().restore(guest.snapshot(folder / "holding", "Layer"))
    assert int(copy.finish(holder).stdout) == lanes


@pytest.mark.parametrize("transport", ["mmio"])
def test_17_vcpus_and_virtio_mmio_survive_a_snapshot_under_load(new_guest, folder):
    """The 17th vCPU is the first of a second cluster."""
    guest = new_guest()
    tree = checked_tree(guest.boot(cpus=17, memory_mib=512))
    assert tree.count("virtio,mmio") == tree.count("dma-coherent") == 8 and "pci@" not in tree
    assert guest.sh("cat /sys/devices/system/cpu/online") == "0-16"

    guest.sh(
        "for irq in $(awk -F: '/virtio/ { print $1 }' /proc/interrupts); do"
        " echo 16 >/proc/irq/$irq/smp_affinity_list; done"
    )
    guest.background("probe vsock-serve 7", until_output=True)
    guest.background("probe tcp-serve 7", until_output=True)
    loads = [guest.background(f"probe {load}") for load in ("disk-load /dev/vdb 0", "watch-cpus")]
    snapshot = guest.snapshot(folder / "busy")
    guest.monitor.close()

    guest = new_guest().restore(snapshot)
    assert_echoes(guest.connect(7), 1)
    assert_echoes(guest.network.connect_to_guest(7), 1)
    assert [guest.finish(load).exit_code for load in loads] == [0, 0]
    assert not COMPLAINTS.findall(guest.sh("dmesg"))


def test_snapshots_of_other_hardware_are_refused(new_guest, base, folder):
    guest, file = new_guest(), (base.folder / "state").read_bytes()
    good = guest.prepare_load(base)
    start = file.index(b"SBXSTATE") + 20
    # The count of registers, and before it the SVE lengths, the features and the timer's rate.
    x0, midr = struct.pack("<Q", 0x6030000000100000), struct.pack("<Q", 0x603000000013C000)
    features = file.index(x0) - 4 - 64 - 4
    gic_version = re.search(b"\3\0\0\0\x3b.\0\x4b\0\0\0\0", file, re.S).start()  # then KVM's IIDR

    for offset, message in [
        (start, "bad CPU architecture"),
        (features - 8, "its timer ran at"),
        (features + 3, "features that this CPU lacks"),
        (file.index(x0) + 6, "bad size of a register"),
        (file.index(midr), "refuses its register"),
        (gic_version, "bad GIC version"),
        (gic_version + 4, "GIC refuses"),
    ]:
        data = file[start:offset] + bytes([file[offset] ^ 0xF0]) + file[offset + 1 :]
        (folder / "state").write_bytes(file[: start - 4] + struct.pack("<I", crc32c(data)) + data)
        with pytest.raises(MonitorError, match=message):
            guest.monitor.put("/snapshot/load", **good | {"snapshot_path": str(folder / "state")})
    guest.monitor.put("/snapshot/load", **good)
    assert guest.sh("echo restored") == "restored"


def test_what_arm64_cannot_do_is_refused_by_name(new_monitor, guest):
    with pytest.raises(MonitorError, match="SendCtrlAltDel"):
        guest.monitor.put("/actions", action_type="SendCtrlAltDel")
    monitor = new_monitor()
    for kernel, machine, message in [
        ("vmlinuz", {"smt": True}, "no SMT"),
        ("initramfs", {}, "not an arm64 Image"),
        ("vmlinuz", {"mem_size_mib": 16}, "raise .mem_size_mib"),
    ]:
        monitor.put("/machine-config", **{"vcpu_count": 2, "mem_size_mib": 128} | machine)
        monitor.put("/boot-source", kernel_image_path=str(KIT / kernel))
        with pytest.raises(MonitorError, match=message):
            monitor.start()


def test_the_cli_finds_kvm_and_runs_an_arm64_sandbox(daemon):
    assert re.search(r"^ok +kvm", daemon.output("doctor"), re.M)
    assert daemon.output("run", "--", "uname", "-m") == "aarch64"
