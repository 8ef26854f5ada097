import os
import pty
import signal
import subprocess
from pathlib import Path

import pytest
from clients.monitor import BUILD, TIMEOUT
from harness.common import MIB, eventually

LAB = [BUILD.parent / "tools/lab", "--emulate"]


def descendants(pid):
    tasks = Path(f"/proc/{pid}/task").glob("*/children")
    children = [int(child) for task in tasks for child in task.read_text().split()]
    return children + [further for child in children for further in descendants(child)]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


@pytest.mark.full
def test_streams_and_status_pass_and_only_the_checkout_is_written(tmp_path):
    data, mark = os.urandom(MIB), BUILD / "written-in-the-lab"
    script = f"""test -c /dev/kvm && test $(id -u) = 0 &&
        touch {tmp_path}/a build/{mark.name} || exit
        touch /run/lab/outer{tmp_path}/b 2>/dev/null
        sleep 999 & cat; echo "$1" >&2; exit 7"""
    command = [*LAB, "sh", "-c", script, "sh", "it's $odd\n"]
    result = subprocess.run(command, input=data, capture_output=True, timeout=600)
    assert (result.returncode, result.stderr) == (7, b"it's $odd\n\n") and result.stdout == data
    assert not list(tmp_path.iterdir())
    mark.unlink()


@pytest.mark.parametrize(
    ("sent", "status"),
    [(signal.SIGINT, 130), pytest.param(signal.SIGKILL, -9, marks=pytest.mark.full)],
)
@pytest.mark.full
def test_it_has_no_uplink_and_a_signal_leaves_no_process(sent, status):
    if sent == signal.SIGKILL and os.geteuid() != 0:
        pytest.skip("only root can kill the lab, which runs as root")
    command = [*LAB, "sh", "-c", "echo ready; exec sleep 999"]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as lab:
        assert lab.stdout.readline() == b"ready\n"
        processes = descendants(lab.pid)
        assert any(b"restrict=on" in Path(f"/proc/{p}/cmdline").read_bytes() for p in processes)
        lab.send_signal(sent)
        assert lab.wait(TIMEOUT) == status
    eventually(lambda: not any(map(is_alive, processes)), "no process is left")


@pytest.mark.long
def test_with_no_command_it_is_a_shell_on_the_terminal():
    ours, theirs = pty.openpty()
    with subprocess.Popen(LAB, stdin=theirs, stdout=theirs, stderr=theirs) as lab:
        os.close(theirs)
        screen = b""
        while b"@lab" not in screen:
            screen += os.read(ours, 4096)
        os.write(ours, b"test -t 0 && exit $((20 + 22))\r")
        assert lab.wait(TIMEOUT) == 42
    os.close(ours)
