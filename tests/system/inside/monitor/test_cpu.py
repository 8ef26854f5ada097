"""What a guest is told of its CPU, its clock and its generation, and what a restore keeps of it."""

import platform
import re
import time
from pathlib import Path

import pytest
from clients.monitor import BUILD, MonitorError
from harness.common import eventually

x86_only = pytest.mark.skipif(platform.machine() != "x86_64", reason="this host is not x86-64")
RESEEDS = "dmesg | grep -c 'reseeded due to virtual machine fork' || true"


def flags_in(cpuinfo):
    return set(re.search(r"^flags\s*:(.*)", cpuinfo, re.M)[1].split())


def host_flags():
    return flags_in(Path("/proc/cpuinfo").read_text())


@x86_only
def test_a_whole_avx_register_survives_a_snapshot(new_guest, guest, folder):
    if not {"avx", "xsave"} <= host_flags():
        pytest.skip("this CPU has no AVX with XSAVE; make test-hosts has some that do")
    program = (BUILD / "guests/hold-vectors").read_bytes()
    guest.sh("cat >/bin/hold-vectors && chmod +x /bin/hold-vectors", data=program)
    holder = guest.background("hold-vectors", until_output=True)
    copy = new_guest().restore(guest.snapshot(folder / "holding", "Layer"))
    assert int(copy.finish(holder).stdout) == 4


@x86_only
def test_a_guest_has_no_counters_no_waitpkg_and_no_virtualization(shared_guest):
    withheld = {"waitpkg", "arch_perfmon", "pdcm", "perfctr_core", "vmx", "svm", "amx_tile"}
    assert not flags_in(shared_guest.sh("cat /proc/cpuinfo")) & withheld
    assert "cpu" not in shared_guest.sh("ls /sys/bus/event_source/devices").split()


def test_each_restore_reseeds_the_guests_generator_with_no_start_message(new_guest, guest, folder):
    eventually(lambda: guest.sh(RESEEDS) == "1", "Linux has seen the new generation")
    snapshot = guest.snapshot(folder / "second", "Layer")
    guest.monitor.resume()
    copy = new_guest().restore(snapshot)
    eventually(lambda: copy.sh(RESEEDS) == "2", "the copy has seen another")
    assert guest.sh(RESEEDS) == "1"


@pytest.mark.long
def test_the_clock_follows_the_hosts_until_a_command_sets_it(new_guest, base):
    def lag(guest):
        return time.time() - int(guest.sh("date +%s"))

    left_alone, set_by_hand = new_guest().restore(base), new_guest().restore(base)
    set_by_hand.start()
    set_by_hand.sh("date -s 2001-02-03")
    left_alone.start(late_s=3600)
    eventually(lambda: lag(left_alone) < 60, "the clock is right")
    left_alone.start(late_s=-3600)  # by its next look, the other has had one for sure
    eventually(lambda: lag(left_alone) > -60, "the clock is right again")
    assert set_by_hand.sh("date +%Y") == "2001"


@x86_only
@pytest.mark.full
def test_a_baseline_hides_the_rest_and_lasts_through_a_snapshot(new_guest, folder):
    guest = new_guest().boot(cpus=1, cpu_baseline="x86-64-v2", vmgenid=False)
    flags = flags_in(guest.sh("cat /proc/cpuinfo"))
    assert {"sse4_2", "popcnt", "cx16"} <= flags and not flags & {"bmi2", "avx", "movbe", "rdseed"}
    copy = new_guest().restore(guest.snapshot(folder / "level"))
    machine = copy.monitor.call("GET", "/machine-config")
    assert (machine["cpu_baseline"], machine["vmgenid"]) == ("x86-64-v2", False)
    assert copy.sh(RESEEDS) == "0"


@x86_only
def test_a_baseline_that_the_host_lacks_is_refused_by_name(new_monitor):
    if "avx512f" in host_flags():
        pytest.skip("this CPU has every baseline")
    monitor = new_monitor()
    monitor.put("/machine-config", vcpu_count=1, mem_size_mib=16, cpu_baseline="x86-64-v4")
    monitor.put("/boot-source", kernel_image_path=str(BUILD / "guests/tiny"), boot_args="halt")
    with pytest.raises(MonitorError, match="falls short of x86-64-v[34]; choose a lower"):
        monitor.start()
