"""What a user without virtualization does, from outside the emulated host."""

import os
import signal
import socket
import tempfile

import pytest
from clients.monitor import BUILD
from harness.common import eventually, processes_where
from harness.daemon import Daemon
from harness.visitor import Visitor


@pytest.fixture
def daemon():
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        daemon = Daemon(home, flags=["--emulate"])
        yield daemon
        daemon.down()


@pytest.mark.full
def test_run_and_a_sandbox_that_survives_down_and_up(daemon):
    assert daemon.up().stderr.count(b"emulated") == 1
    assert daemon.call("GET", "/v1/status")["emulated"]

    script = "uname -r; tr a-z A-Z; exit 7"
    first = daemon.sbx("run", "--", "sh", "-c", script, input=b"hello\n", status=7)
    assert first.stdout == (BUILD / "guest-kernel/version").read_bytes() + b"HELLO\n"
    assert b"booting a template" in first.stderr and b"emulated" not in first.stderr
    assert daemon.sbx("run", "head", "-c", "1", input=bytes(8 << 20)).stderr == b""

    daemon.sbx("new", "--name", "kept")
    daemon.sh("kept", "echo disk >/mark; echo memory >/run/mark")
    daemon.sh("kept", "echo served >/index.html; httpd -p 80 -h /")
    site = Visitor(daemon.call("PUT", "/v1/sandboxes/kept/ports/80", {}), daemon.home / "ca.pem")
    daemon.down()
    assert not processes_where(lambda argv: str(daemon.home) in str(argv))

    daemon.up()
    assert daemon.sh("kept", "cat /mark /run/mark") == "disk\nmemory"
    assert daemon.sbx("run", "true").stderr == b""  # the template is still there

    # What it prints works from out here.
    assert site.get() == (200, b"served\n")
    address, port = daemon.get("kept")["sshEndpoint"].split(":")
    with socket.create_connection((address, port), 60) as client:
        assert client.recv(4) == b"SSH-"


@pytest.mark.long
def test_what_a_guest_has_synced_survives_the_death_of_its_host(daemon):
    daemon.up()
    writer = daemon.create(name="writer")
    daemon.sh(writer, "echo saved >/mark")
    daemon.post(writer, "snapshots", 201, name="before")
    script = """mkdir /d; for n in $(seq 9999); do
        yes $n | head -c 200k >/d/$n && sync /d/$n /d && echo $n; done"""
    with daemon.popen("exec", writer, "--", "sh", "-c", script) as writing:
        synced = [int(writing.stdout.readline()) for _ in range(10)]
        (lab,) = processes_where(lambda argv: f"--daemon={daemon.home}" in argv)
        os.kill(lab, signal.SIGKILL)  # which takes the emulated host with it
        synced += map(int, writing.stdout.read().split())
    eventually(
        lambda: not processes_where(lambda argv: str(daemon.home) in str(argv)), "it is gone"
    )

    daemon.up()
    check = f"for n in $(seq {synced[-1]}); do yes $n | head -c 200k | cmp - /d/$n || exit; done"
    daemon.sbx("exec", writer, "--", "sh", "-c", check)
    assert "booted from its disk" in daemon.get(writer)["stateReason"]
    assert daemon.post(writer, "rollback", snapshot="before")["stateReason"] is None
    assert daemon.sh(writer, "cat /mark; ! [ -e /d ]") == "saved"
