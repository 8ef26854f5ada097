"""What programs count on in a container."""

import pytest
from harness.sandbox import Sandbox


@pytest.fixture
def box(daemon):
    return Sandbox(daemon)


@pytest.mark.full
def test_a_user_has_a_containers_devices_and_rights(box):
    script = """httpd -p 80 -h /etc && wget -T 5 -qO /dev/null localhost/passwd
        exec 3<>/dev/fuse 4<>/dev/net/tun; touch /dev/mqueue/queue; [ $HOSTNAME = $(hostname) ]
        cat /proc/sys/net/ipv4/ping_group_range /proc/sys/fs/inotify/max_user_watches"""
    assert box.sh(f"set -e; {script}", user="user").split() == ["0", "2147483647", "1048576"]
    assert box.sh("truncate -s 1M /file; losetup -f /file; losetup -a").startswith("/dev/loop0")
    assert box.sh("echo $LANG", terminal={}) == "C.UTF-8" and not box.sh("echo $LANG")


@pytest.mark.full
def test_a_shell_whose_child_runs_out_of_memory_says_so_with_the_limit(box):
    def run(script):
        return box.call("POST", "/exec", {"argv": ["sh", "-c", script]})

    result = run("dd if=/dev/zero of=/dev/null bs=440M count=1; exit $?")
    assert (result["exitCode"], result["outOfMemory"]) == (137, True)
    assert 400 < result["memoryLimitMib"] < 512
    assert f"{result['memoryLimitMib']} MiB" in result["stderr"]
    assert not run("exit 137")["outOfMemory"]
