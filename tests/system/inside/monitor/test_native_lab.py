"""The lab's CPU has virtualization, so tools/lab takes its native path in here."""

import os
import signal
import subprocess

import pytest
from clients.monitor import BUILD, TIMEOUT
from harness.common import eventually, processes_where

LAB = BUILD.parent / "tools/lab"


def sleepers():
    return processes_where(lambda argv: argv[:2] == ["sleep", "31337"])


def test_it_runs_in_private_namespaces_and_leaves_nothing():
    script = """sleep 31337 & echo $SANDBOXER_LAB $PWD $LAB_STATE; touch $LAB_STATE/file
        readlink /proc/self/ns/net /proc/self/ns/mnt /proc/self/ns/pid
        ip -o link | wc -l; cat; echo complaint >&2; exit 7"""
    result = subprocess.run([LAB, "sh", "-c", script], input=b"input", capture_output=True, cwd="/")
    kind, checkout, state, *namespaces, links, echoed = result.stdout.decode().split()

    assert (result.returncode, echoed, result.stderr) == (7, "input", b"complaint\n")
    assert (kind, checkout, links) == ("native", str(BUILD.parent), "1")
    assert not {os.readlink(f"/proc/self/ns/{n}") for n in ("net", "mnt", "pid")} & set(namespaces)
    assert not os.path.exists(state) and not sleepers()


@pytest.mark.parametrize(
    ("sent", "status"),
    [(signal.SIGINT, 130), pytest.param(signal.SIGKILL, -9, marks=pytest.mark.full)],
)
def test_a_signal_ends_everything_in_it(sent, status):
    with subprocess.Popen([LAB, "sh", "-c", "setsid sleep 31337 & exec sleep 31337"]) as lab:
        eventually(lambda: len(sleepers()) == 2, "the command is running")
        lab.send_signal(sent)
        assert lab.wait(TIMEOUT) == status
    eventually(lambda: not sleepers(), "no process is left")
