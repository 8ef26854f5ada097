"""A bare-metal guest breaks the rules of every device: tests/guests/hostile.c."""

import os
import time
from collections import defaultdict

import pytest
from clients.monitor import BUILD, VMM
from harness.common import MIB, eventually, private_kib
from harness.network import Network

DEVICES = {"net": 1, "blk": 2, "rng": 4, "balloon": 5, "vsock": 19}
STOPPED = """loop link_outside head_outside index_jump nested_indirect ragged_indirect
    buffer_past_ram buffer_on_registers buffer_that_wraps chain_of_4_gib misaligned_ring
    ring_past_ram""".split()
ANSWERED = """indirect overlapping_buffers huge_indexes ring_moved_while_live status_cleared
    random_registers nothing_wrong""".split()


@pytest.mark.both_transports
def test_each_device_stops_or_answers_and_the_monitor_stays_small(
    new_monitor, folder, repeats, transport
):
    disk, contents, network = folder / "disk", os.urandom(MIB), Network()
    disk.write_bytes(contents)
    program = [VMM, "--enable-pci"] if transport == "pci" else [VMM]
    monitor = new_monitor(wrapper=network.wrapper, program=program)
    try:
        monitor.put("/machine-config", vcpu_count=2, mem_size_mib=128)
        kernel, rounds = str(BUILD / "guests/hostile"), str(repeats(10, 1000))
        monitor.put("/boot-source", kernel_image_path=kernel, boot_args=rounds)
        monitor.put("/drives/d", drive_id="d", path_on_host=str(disk), is_root_device=False)
        monitor.put("/network-interfaces/n", iface_id="n", host_dev_name=network.tap)
        monitor.put("/vsock", guest_cid=3, uds_path=str(monitor.vsock))
        monitor.put("/entropy")
        monitor.put("/balloon", amount_mib=0, deflate_on_oom=False, free_page_reporting=True)
        monitor.start()

        def is_done():
            assert monitor.call("GET", "/")["state"] == "Running"
            assert private_kib(monitor.pids()[1]) < 16 * 1024
            return monitor.console().endswith("done\n")

        eventually(is_done, "the guest has tried everything")
    finally:
        print(monitor.console(), monitor.log())
        network.close()

    outcomes = defaultdict(lambda: defaultdict(set))
    for device, trial, outcome in map(str.split, monitor.console().splitlines()[:-1]):
        outcomes[int(device)][trial].add(outcome)
    expected = dict.fromkeys(STOPPED, frozenset({"stopped"})) | {"race": {"answered", "stopped"}}
    expected |= dict.fromkeys(ANSWERED, frozenset({"answered"}))
    assert outcomes == dict.fromkeys(DEVICES.values(), expected)
    assert disk.read_bytes() == contents and len(monitor.log()) < 16 * 1024

    def is_idle():
        before = monitor.call("GET", "/counters")
        time.sleep(0.2)
        return monitor.call("GET", "/counters") == before

    eventually(is_idle, "nothing in the monitor turns")
