"""Debian's kernel, unmodified, on the machine that the monitor describes."""

import contextlib
import json
import re
import struct
import subprocess

import pytest
from clients.agent import Type
from clients.monitor import BUILD, TIMEOUT, VMM
from harness.common import eventually

COMPLAINTS = re.compile(r"Firmware (Bug|Warn)|ACPI.*(Error|Warning)|WARNING:|Call Trace|unchecked")
GIB = 1 << 30


def assert_topology(guest, cpus, threads_per_core=1):
    def each_cpu(name):
        return guest.sh(f"for n in $(seq 0 {cpus - 1}); do cat /sys/*/*/cpu/cpu$n/{name}; done")

    everyone = f"0-{cpus - 1}" if cpus > 1 else "0"
    assert guest.sh("cat /sys/devices/system/cpu/online") == everyone
    assert set(each_cpu("topology/package_cpus_list").split()) == {everyone}
    cores = [str(cpu // threads_per_core) for cpu in range(cpus)]
    assert each_cpu("topology/core_id").split() == cores
    assert not COMPLAINTS.findall(guest.sh("dmesg"))


def test_two_vcpus_are_one_package_and_the_kernel_has_no_complaint(guest):
    assert_topology(guest, 2)
    assert guest.sh("uname -r") == (BUILD / "guest-kernel/version").read_text().strip()


@pytest.mark.full
@pytest.mark.parametrize(
    ("cpus", "smt"),
    [(1, False), (4, True), *(pytest.param(n, False, marks=pytest.mark.long) for n in (6, 32))],
)
def test_other_vcpu_counts(new_guest, cpus, smt):
    guest = new_guest().boot(cpus=cpus, smt=smt, memory_mib=512)
    assert_topology(guest, cpus, 2 if smt else 1)


def test_every_device_is_on_pci_and_interrupts_by_msi_x(guest):
    guest.sh("ping -c 1 198.51.100.1 && head -c 256 /dev/hwrng >/dev/null")

    def each_has_interrupted():
        interrupts = {}
        for line in guest.sh("grep virtio /proc/interrupts").splitlines():
            assert "PCI-MSIX" in line
            device = line.split()[-1].split("-")[0]
            interrupts[device] = interrupts.get(device, 0) + sum(map(int, line.split()[1:3]))
        assert len(interrupts) == 8
        return all(interrupts.values())

    guest.sh("head -c 32m /dev/zero >/run/freed; rm /run/freed")  # for the balloon to report
    eventually(each_has_interrupted, "each device has interrupted")


def test_requests_cost_no_exit_to_user_space(guest):
    def exits():
        vcpus = guest.monitor.call("GET", "/counters")["vcpus"]
        return sum(vcpu["exits"]["port"] + vcpu["exits"]["mmio"] for vcpu in vcpus)

    def exits_during_reads():
        before, reads = exits(), guest.counters("data")["reads"]
        guest.sh("dd if=/dev/vdb of=/dev/null bs=4k count=200 iflag=direct")
        assert guest.counters("data")["reads"] >= reads + 200
        return exits() - before

    # Linux moves a vector to its CPU when it first fires, by rewriting the MSI-X table.
    # Any device's first interrupt may fall among the reads, but only once.
    assert any(exits_during_reads() == 0 for _ in range(5))


def test_an_idle_guest_does_not_wake_the_io_loop(guest):
    def turns_while_sleeping():
        with guest.session() as session:
            session.spawn("sleep 0.5; echo; sleep 2")
            session.receive()
            before = guest.monitor.call("GET", "/counters")["loop_turns"]
            subprocess.run(["sleep", "0.5"], check=True)
            return guest.monitor.call("GET", "/counters")["loop_turns"] - before

    guest.sh("ip link set eth0 down; sync")
    eventually(lambda: turns_while_sleeping() == 0, "half a second passes with no wake-up")


def test_the_acpi_tables_disassemble(guest, folder):
    for table in ("DSDT", "FACP", "APIC", "MCFG"):
        (folder / table).write_bytes(guest.run(f"cat /sys/firmware/acpi/tables/{table}").stdout)
        subprocess.run(["iasl", "-d", table], cwd=folder, check=True, capture_output=True)
        assert not re.search(
            "Incorrect|Invalid|\\*\\*\\*\\*", (folder / f"{table}.dsl").read_text()
        )
    assert "PNP0A03" in (folder / "DSDT.dsl").read_text()


def without_pvh_note(source, target):
    image = bytearray(source.read_bytes())
    (offset,), (count,) = struct.unpack_from("<Q", image, 32), struct.unpack_from("<H", image, 56)
    for header in range(offset, offset + 56 * count, 56):
        if struct.unpack_from("<I", image, header) == (4,):
            struct.pack_into("<I", image, header, 0)
    target.write_bytes(image)
    return target


@pytest.mark.full
@pytest.mark.parametrize(
    "memory_mib", [*(pytest.param(n, marks=pytest.mark.long) for n in (3070, 3072)), 4608]
)
def test_64_bit_entry_and_memory_around_the_hole_survive_snapshots(new_guest, folder, memory_mib):
    kernel = without_pvh_note(BUILD / "guest-kernel/vmlinux", folder / "vmlinux")
    guest = new_guest().boot(kernel, cpus=3, memory_mib=memory_mib)
    assert_topology(guest, 3)
    assert int(guest.sh("awk '/MemTotal/ { print $2 }' /proc/meminfo")) > memory_mib * 1024 * 0.93
    holder = guest.background("probe hold-memory 32", until_output=True)

    guest = new_guest().restore(guest.snapshot(folder / "full"))
    with guest.session() as session:
        session.call(Type.ATTACH, id=holder)
        highest = session.receive()[1]["data"]
        session.send(Type.INPUT, id=holder, data=b"x")
        assert session.receive()[0] == Type.OUTPUT  # it has checked the first, and written anew
    assert (int(highest) > 4 * GIB) == (memory_mib > 3072)

    guest = new_guest().restore(guest.snapshot(folder / "layer", "Layer"))
    assert guest.finish(holder).exit_code == 0


@pytest.mark.parametrize(
    ("script", "status", "last_words"),
    [
        ("poweroff", 0, "Power down"),
        ("reboot -f", 0, "Restarting system"),
        ("echo c >/proc/sysrq-trigger", 3, "Kernel panic"),
    ],
)
def test_the_monitor_exits_cleanly_when_linux_stops(guest, script, status, last_words):
    guest.background(f"sleep 0.2; {script}")
    with contextlib.suppress(subprocess.TimeoutExpired):
        guest.monitor.process.wait(TIMEOUT)
    assert guest.monitor.process.returncode == status, guest.monitor.console()
    assert last_words in guest.monitor.console()
    assert not guest.monitor.api.exists() and not guest.monitor.vsock.exists()


@pytest.mark.parametrize(
    ("mode", "status"), [("off", 0), ("reset", 0), ("triple", 0), ("panic", 3)]
)
def test_a_config_file_runs_a_guest_with_no_socket(folder, mode, status):
    boot = {"kernel_image_path": str(BUILD / "guests/tiny"), "boot_args": mode}
    config = json.dumps({"boot-source": boot, "drives": [], "vsock": None}, indent=1)
    (folder / "vm.json").write_bytes(b"\xef\xbb\xbf" + config.replace("\n", "\r\n").encode())
    command = [VMM, "--no-api", "--config-file", folder / "vm.json"]
    result = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=TIMEOUT)
    assert (result.returncode, result.stdout) == (status, b"!")


def test_a_kvm_failure_ends_the_monitor_with_the_cause_and_the_registers(tiny):
    monitor = tiny("x")
    assert monitor.process.wait(TIMEOUT) == 1
    assert re.search("vCPU 0: KVM internal error.*rip=0xd0000000", monitor.log())
