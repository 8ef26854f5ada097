"""What the daemon does to the host's network, under each of its settings."""

import json
import socket
import ssl
import subprocess
from pathlib import Path

import pytest
from harness.common import eventually
from harness.outside import HOST, NEIGHBOUR, ON_LINK_PREFIX, OTHER_PUBLIC, PUBLIC
from harness.sandbox import Prober
from harness.visitor import Visitor

REFUSED = "ECONNREFUSED"


@pytest.fixture
def stopped(daemon, outside):
    daemon.down()
    yield daemon
    if (daemon.home / "endpoint").exists():
        daemon.delete_all()
    daemon.down()
    daemon.up()


def describe_host():
    script = "nft list ruleset; ip -br link; ip route; ip -6 route; ip -6 neighbour show proxy"
    settings = ["forwarding", "accept_ra", "accept_redirects", "proxy_ndp"]
    paths = [path for name in settings for path in Path("/proc/sys/net").glob(f"*/conf/*/{name}")]
    return subprocess.check_output(script, shell=True), {path: path.read_text() for path in paths}


@pytest.mark.full
def test_an_on_link_prefix_works_and_down_restores_the_host(stopped):
    before = describe_host()
    stopped.up("--ipv6", ON_LINK_PREFIX)
    assert stopped.call("GET", "/v1/network")["ipv6OnLink"]
    box = Prober(stopped, allow=[PUBLIC[0], "2001:db8::/32"])
    assert box.tcp([PUBLIC[1], NEIGHBOUR[1]]) == [box.addresses()[1], REFUSED]
    stopped.down()
    assert describe_host() == before

    # A command that starts the daemon in passing keeps to the same settings.
    network = json.loads(stopped.output("net", "show", "--json", box.id))
    assert box.tcp([PUBLIC[1], OTHER_PUBLIC[0]]) == [network["ipv6Address"], REFUSED]


def test_with_no_prefix_ipv6_fails_at_once_and_doctor_explains(daemon, outside):
    assert Prober(daemon).tcp(PUBLIC) == [HOST[0], "ENETUNREACH"]
    assert "--ipv6" in daemon.output("doctor")
    assert '"ipv6"' in daemon.error(400, "POST", "/v1/sandboxes", {"allow": [PUBLIC[1]]})


def test_an_image_without_sshd_says_so(daemon, sandbox):
    assert b"openssh-server" in daemon.sbx("ssh", sandbox, status=1).stderr
    address, port = daemon.get(sandbox)["sshEndpoint"].split(":")
    with socket.create_connection((address, port), 60) as client, client.makefile("rb") as stream:
        assert b"openssh-server" in stream.read()


@pytest.mark.full
def test_offline_reaches_nothing(stopped, monkeypatch):
    stopped.up()
    box = Prober(stopped)
    assert box.tcp(PUBLIC[:1]) == [HOST[0]]
    stopped.down()
    monkeypatch.delitem(stopped.environment, "LAB_OFFLINE")
    stopped.up()
    monkeypatch.undo()
    assert box.tcp(PUBLIC[:1]) == [REFUSED]


@pytest.mark.full
def test_bad_settings_are_named_and_change_nothing(stopped):
    before = describe_host()
    for flag, value in (
        ("--block", "10.0.0.0/33"),
        ("--ipv6", "2001:db8::/96"),
        ("--subnet", "10.0.0.0/30"),
        ("--domain", "a b.test"),
        ("--https", "127.0.0.1:65536"),
        ("--ssh", "127.0.0.1:22-30"),
    ):
        assert flag.encode() in stopped.sbx("up", "--offline", flag, value, status=1).stderr
    assert describe_host() == before


def issue_certificate(folder):
    request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=a -days 2"
    files = "-addext subjectAltName=DNS:*.boxes.test -keyout key.pem -out cert.pem"
    subprocess.run(["openssl", *request.split(), *files.split()], cwd=folder, check=True)


@pytest.mark.full
def test_the_operators_certificate_is_reloaded_without_a_restart(stopped, folder):
    issue_certificate(folder)
    files = ["--tls-cert", folder / "cert.pem", "--tls-key", folder / "key.pem"]
    stopped.up("--domain", "boxes.test", *files)
    hosted = stopped.call("PUT", f"/v1/sandboxes/{stopped.create()}/ports/80", {})

    def is_trusted():
        try:
            return Visitor(hosted, folder / "cert.pem").get()[0] == 502
        except ssl.SSLCertVerificationError:
            return False

    assert is_trusted()
    issue_certificate(folder)
    eventually(is_trusted, "the new certificate is served")
