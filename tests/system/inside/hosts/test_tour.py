"""All that a host must do, with one boot, since an emulated Intel host takes minutes for each."""

import json
import os
import re

import pytest
from clients.monitor import BUILD
from harness.common import process_status
from harness.leftovers import monitor_pids
from harness.outside import HOST, PRIVATE, PUBLIC
from harness.sandbox import Prober

WALLS = ["seccomp", "uid", "namespaces", "cgroup", "landlock", "limits"]
HOLD = """mkfifo /run/end; taskset -c 1 setsid hold-vectors <>/run/end >/run/lanes 2>&1 &
    until [ -s /run/lanes ]; do sleep 0.1; done"""
RELEASE = "echo >/run/end; while pidof hold-vectors >/dev/null; do sleep 0.1; done; cat /run/lanes"
READ_BACK = "echo 3 >/proc/sys/vm/drop_caches; md5sum </data"


@pytest.mark.hosts
def test_a_sandbox_with_two_vcpus_works_forks_stops_and_resumes(daemon, outside):
    box = Prober(daemon, cpus=2, memoryMib=256)
    assert box.sh("for cpu in 0 1; do taskset -c $cpu echo $cpu; done") == "0\n1"
    assert not re.search("WARNING:|Call Trace|unchecked MSR", box.sh("dmesg"))
    flags = box.sh("grep -m1 flags /proc/cpuinfo").split()
    assert "avx2" in flags and not {"waitpkg", "arch_perfmon", "pdcm", "vmx", "svm"} & set(flags)

    assert json.loads(daemon.output("info", "--json"))["walls"] == WALLS
    jailed = process_status(*monitor_pids(box.id))
    assert (jailed["Seccomp_filters"], int(jailed["CapEff"], 16)) == ("2", 0)

    box.write("/data", os.urandom(1 << 20))
    checksum = box.sh("sync; md5sum </data")
    box.write("/bin/hold-vectors", (BUILD / "guests/hold-vectors").read_bytes(), mode="755")
    box.sh(HOLD)
    copy = Prober(daemon, copy_of=box)
    assert copy.sh(RELEASE) == "4"
    daemon.post(box.id, "stop")
    assert daemon.post(box.id, "resume")["stateReason"] is None
    assert box.sh(RELEASE) == "4"
    for each in (box, copy):
        assert each.sh(READ_BACK) == checksum
        assert each.tcp([PUBLIC[0], PRIVATE[0]]) == [HOST[0], "ECONNREFUSED"]
