"""What the daemon's emulated host can see and reach of this machine, and how it is reached."""

import contextlib
import os
import ssl
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from clients.monitor import BUILD, TIMEOUT
from harness.certificates import Certificate
from harness.common import eventually
from harness.daemon import Daemon
from harness.network import Namespace
from harness.outside import greet_and_echo, ip, serving
from harness.sandbox import Prober
from harness.visitor import Visitor

OWN, NEIGHBOUR, FAR = "198.51.100.1", "198.51.100.10", "203.0.113.10"
REFUSED = "ECONNREFUSED"
CROWD = 220


def test_it_sees_no_home_folder_or_variable_and_writes_only_its_results(tmp_path):
    for name in ("owner.key", "ssh_key", "given.pem"):
        (tmp_path / name).write_text(f"{name}\n")
    hidden = [tmp_path / "ssh_key", BUILD.parent / "Makefile", "/etc/passwd", "/etc/ssl/private"]
    ours = (BUILD, (BUILD / "kernel").resolve())
    hidden += [p for p in Path.home().iterdir() if not any(o.is_relative_to(p) for o in ours)]
    script = f"""cd {tmp_path}; cat owner.key given.pem; env | grep MARKER
        for path; do ls -d "$path" "/run/lab/outer$path"; done 2>/dev/null
        touch /run/lab/outer{BUILD}/bin/planted 2>/dev/null && echo written
        {BUILD}/bin/sbxd --check && modprobe dummy && echo works
        echo planted >network.json; echo authority >ca.pem; echo url >endpoint; read end"""
    lab = [BUILD.parent / "tools/lab", "--daemon", tmp_path, "--copy", tmp_path / "given.pem"]
    with subprocess.Popen(
        [*lab, "sh", "-c", script, "sh", *hidden],
        env=os.environ | {"MARKER": "secret"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as host:
        eventually(lambda: (tmp_path / "endpoint").exists() or host.poll(), "it has an endpoint")
        assert host.communicate(b"\n", TIMEOUT)[0] == b"owner.key\ngiven.pem\nworks\n"
    assert sorted(os.listdir(tmp_path)) == ["ca.pem", "given.pem", "owner.key", "ssh_key"]
    assert (tmp_path / "ca.pem").read_text() == "authority\n"
    assert (tmp_path / "owner.key").stat().st_mode & 0o777 == 0o600


@pytest.fixture(scope="module")
def machine():
    """This thread, on a machine whose only link leads to another namespace of the test's."""
    if os.geteuid() != 0:
        pytest.skip("making network namespaces needs root")
    with contextlib.ExitStack() as stack:
        here, there = (stack.enter_context(contextlib.closing(Namespace())) for _ in range(2))
        script = f"""link add out type veth peer name in netns {there.name}
            address add {OWN}/24 dev out
            link set lo up
            link set out up
            route add {FAR} via {NEIGHBOUR}"""
        ip(script, "-n", here.name)
        script = f"""address add {NEIGHBOUR}/24 dev in
            address add {FAR}/32 dev in
            link set in up"""
        ip(script, "-n", there.name)
        for namespace in (here, there):
            with namespace.entered():
                stack.enter_context(serving("tcp", "::", 7, greet_and_echo))
        with here.entered():
            yield


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    path = tmp_path_factory.mktemp("tls") / "both.pem"
    return Certificate("first", ["*.boxes.test"]).save(path)


@pytest.fixture(scope="module")
def box(machine, certificate):
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        daemon, relative = Daemon(home), os.path.relpath(certificate, home)
        config = f"domain = boxes.test\ntls-cert = {relative}\ntls-key = {certificate}\n"
        (daemon.home / "sandboxer.conf").write_text(config)
        try:
            daemon.sbx("up", "--emulate")
            box = Prober(daemon)
            box.sh("echo served >/index.html; httpd -p 80 -h /")
            yield box
        finally:
            daemon.down()
            print((daemon.home / "daemon.log").read_text()[-3000:])


@pytest.mark.full
def test_sandboxes_reach_neither_this_machine_nor_its_links_as_they_change(box):
    assert box.tcp([FAR, OWN, NEIGHBOUR]) == [OWN, REFUSED, REFUSED]
    ip("address add 203.0.113.1/24 dev out noprefixroute")
    eventually(lambda: box.tcp([FAR]) == [REFUSED], "the new prefix is blocked")
    ip("address delete 203.0.113.1/24 dev out")
    eventually(lambda: box.tcp([FAR]) == [OWN], "it is open again")


@pytest.mark.full
@pytest.mark.parametrize(("port", "size"), [("api", CROWD), ("hosted", 30)])
def test_no_connection_of_a_crowd_is_reset(box, certificate, port, size):
    site = Visitor(box.call("PUT", "/ports/80", {}), certificate)
    together = threading.Barrier(size)

    def call(_):
        together.wait(TIMEOUT)
        with box.daemon.open("GET", "/v1/status") if port == "api" else site.open() as answer:
            return answer.status, bool(answer.read())

    with ThreadPoolExecutor(size) as pool:
        assert list(pool.map(call, range(size))) == [(200, True)] * size


@pytest.mark.full
def test_every_forwarded_port_has_room_for_a_crowd(box):
    listing = subprocess.check_output(["ss", "-Hltn", "src", "127.0.0.1"], text=True)
    backlogs = {line.split()[3]: int(line.split()[2]) for line in listing.splitlines()}
    assert box.daemon.get(box.id)["sshEndpoint"] in backlogs and min(backlogs.values()) >= CROWD


@pytest.mark.full
def test_a_renewed_certificate_gets_there(box, certificate):
    hosted = box.call("PUT", "/ports/80", {})
    Certificate("second", ["*.boxes.test"]).save(certificate)

    def is_served():
        with contextlib.suppress(ssl.SSLCertVerificationError):
            return Visitor(hosted, certificate).get()[0] == 200

    eventually(is_served, "the new certificate is served")
