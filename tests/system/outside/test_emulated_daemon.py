"""What a user without virtualization does, from outside the emulated host."""

import tempfile

import pytest
from clients.monitor import BUILD
from harness.common import processes_where
from harness.daemon import Daemon


@pytest.fixture
def daemon():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        daemon = Daemon(home, flags=["--emulate"])
        yield daemon
        daemon.down()


def test_run_and_a_sandbox_that_survives_down_and_up(daemon):
    assert daemon.up().stderr.count(b"emulated") == 1
    assert daemon.call("GET", "/v1/status")["emulated"]

    script = "uname -r; tr a-z A-Z; exit 7"
    first = daemon.sbx("run", "--", "sh", "-c", script, input=b"hello\n", status=7)
    assert first.stdout == (BUILD / "kernel/version").read_bytes() + b"HELLO\n"
    assert b"booting a template" in first.stderr and b"emulated" not in first.stderr
    assert daemon.sbx("run", "head", "-c", "1", input=bytes(8 << 20)).stderr == b""

    daemon.sbx("new", "--name", "kept")
    daemon.sh("kept", "echo disk >/mark; echo memory >/run/mark")
    daemon.down()
    assert not processes_where(lambda argv: str(daemon.home) in argv)

    daemon.up()
    assert daemon.sh("kept", "cat /mark /run/mark") == "disk\nmemory"
    assert daemon.sbx("run", "true").stderr == b""  # the template is still there
