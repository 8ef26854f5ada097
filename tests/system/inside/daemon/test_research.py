"""The instruments of docs/internals/research.md."""

import json
import os
import re
import subprocess

import pytest
from clients.monitor import BUILD, VMM, MonitorError
from harness.common import eventually
from harness.intruder import threads_of
from harness.leftovers import monitor_pids

# The kernel's text and its vmalloc area: two boots may draw the same for one, but not for both.
LAYOUT = "grep -m1 ' _stext' /proc/kallsyms; head -c 18 /proc/vmallocinfo"
VIRTIO_IDS = {"net": 1, "blk": 2, "rng": 4, "balloon": 5, "vsock": 19}


@pytest.mark.full
def test_the_description_covers_what_a_guest_sees(guest):
    surface = json.loads(subprocess.check_output([VMM, "--describe"]))
    described = {device["virtio_id"]: set(device["feature_bits"]) for device in surface["devices"]}
    listing = guest.sh("cd /sys/bus/virtio/devices; for d in *; do cat $d/device $d/features; done")
    words = listing.split()
    seen = list(zip((int(word, 16) for word in words[::2]), words[1::2], strict=True))
    assert {virtio_id for virtio_id, _ in seen} == set(described) >= set(VIRTIO_IDS.values())
    for virtio_id, features in seen:
        assert {bit for bit, on in enumerate(features) if on == "1"} <= described[virtio_id]

    calls = surface["system_calls"]
    assert "KVM_RUN" in calls["vcpu"]["ioctl"] and "ioctl" not in calls["io"]
    assert not {"open", "openat", "socket", "connect", "execve", "ptrace"} & set(calls["setup"])


def test_exits_are_counted_and_traced_up_to_a_limit(new_monitor, folder):
    monitor = new_monitor()
    monitor.put("/trace", trace_path=str(folder / "trace"), limit_bytes=10000)
    with pytest.raises(MonitorError, match="CPUs that this host has"):
        monitor.put("/affinity", vcpus=[1023])
    monitor.put("/boot-source", kernel_image_path=str(BUILD / "guests/tiny"), boot_args="flood")
    monitor.start()
    eventually(lambda: '"limit"' in (folder / "trace").read_text(), "the trace is full")

    first, *_, last = map(json.loads, (folder / "trace").read_text().splitlines())
    assert (first["reason"], first["address"], first["value"]) == ("port", 0x3F8, hex(ord("!")))
    assert last == {"event": "limit"} and (folder / "trace").stat().st_size < 10100
    ours = monitor.call("GET", "/counters")["vcpus"][0]["exits"]["port"]
    assert ours > 50 and monitor.call("GET", "/kvm-stats")["vcpus"][0]["exits"] > 0


@pytest.mark.full
def test_the_walkthrough(daemon):
    (script,) = re.findall(
        r"```sh\n(.*?)```", (BUILD.parent / "docs/internals/research.md").read_text(), re.S
    )
    environment = daemon.environment | {"PATH": f"{BUILD}/bin:{os.environ['PATH']}"}
    output = subprocess.check_output(
        ["sh", "-ec", script], env=environment, stdin=subprocess.DEVNULL
    )
    reads, printing = (map(int, re.findall(rb"(\d+) [ed]", line)) for line in output.splitlines())
    exits, requests = reads
    assert exits == 0 and requests >= 100 and next(printing) > 100


@pytest.mark.long
def test_a_sandbox_with_its_own_kernel_arguments_and_cpu(daemon, sandbox):
    daemon.sbx("kernel", "import", "mine", BUILD / "guest-kernel/vmlinuz")
    cpu = max(os.sched_getaffinity(0))
    own = daemon.output("new", "--kernel", "mine", "--boot-args", "mark=7", "--pin", str(cpu))
    assert "mine" in daemon.output("kernel", "ls")
    daemon.sbx("kernel", "rm", "mine")
    assert b"kernel import" in daemon.sbx("new", "--kernel", "mine", status=1).stderr

    assert "mark=7" in daemon.sh(own, "cat /proc/cmdline")
    assert os.sched_getaffinity(threads_of(monitor_pids(own)[0])["vcpu0"]) == {cpu}
    assert daemon.sh(sandbox, LAYOUT) == daemon.sh(daemon.create(), LAYOUT)
    assert daemon.sh(sandbox, LAYOUT) != daemon.sh(own, LAYOUT)
