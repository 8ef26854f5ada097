"""What the firewall leads to sbx-egress, from real guests. tests/rules/egress has the rest."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
from harness.common import eventually, process_status, processes_where
from harness.markers import files_with, markers_in
from harness.outside import HOST, OTHER_PUBLIC, PRIVATE, PUBLIC, greet_and_echo, serving
from harness.sandbox import Prober
from harness.sites import Sites

REFUSED, GATEWAY, OWN_PORT = "ECONNREFUSED", "10.207.0.1", 7007
SERVICES = f"greeter={PRIVATE[0]}:7,own=localhost:{OWN_PORT},six=[{PRIVATE[-1]}]:7"


@pytest.fixture(scope="module")
def sites(outside, state):
    with Sites(outside, state / "egress-sites") as sites:
        yield sites


@pytest.fixture(scope="module")
def box(node, sites):
    node.down()
    node.up("--service", SERVICES, "--upstream-ca", sites.authority)
    with Prober(node) as sandbox:
        yield sandbox


def get(box, host, address):
    """Over plain HTTP, which is all that the base image speaks."""
    request = rf"GET / HTTP/1.1\r\nHost: {host}\r\nConnection: close\r\n\r\n"
    return box.sh(f"printf '{request}' | nc {address} 80 | tail -n1")


def egress_pids():
    return processes_where(lambda words: words[0] == "sbx-egress")


def test_a_name_opens_the_web_for_that_name_alone_and_no_other_port(box, outside):
    assert not egress_pids()
    box.set_network(allow=["api.test"])
    assert box.sh("wget -qO- http://api.test/") == "hello"
    for address in PUBLIC:
        assert get(box, "api.test", address) == "hello"
        assert "other.test is not on the allow list" in get(box, "other.test", address)
    assert box.tcp(PUBLIC) == box.tcp([PRIVATE[0], HOST[0]], 80) == [REFUSED] * 2

    listing = subprocess.check_output(["nft", "list chain inet sandboxer lead"], text=True)
    assert box.tcp([GATEWAY], re.search(rf"{GATEWAY}:(\d+)", listing)[1]) == [REFUSED]
    status = process_status(*egress_pids())
    assert (status["Seccomp"], status["NoNewPrivs"], int(status["CapEff"], 16)) == ("2", "1", 0)


@pytest.mark.full
def test_a_name_with_a_port_opens_that_port_by_address(box):
    box.set_network(allow=["api.test:587", f"{OTHER_PUBLIC[0]}:7"])
    assert box.tcp(PUBLIC, 587) == [REFUSED] * 2
    box.sh("nslookup api.test")
    assert box.tcp(PUBLIC, 587) == [HOST[0], box.addresses()[1]]
    assert box.tcp([*PUBLIC, OTHER_PUBLIC[0]]) == [REFUSED, REFUSED, HOST[0]]
    assert box.tcp([PUBLIC[0]], 80) == box.tcp([OTHER_PUBLIC[0]], 587) == [REFUSED]


@pytest.mark.full
def test_denied_ranges_and_quic_are_refused_at_once_beside_the_internet(box):
    box.set_network(network="internet", deny=[OTHER_PUBLIC[1], f"{PUBLIC[0]}:587", "other.test"])
    assert box.tcp([PUBLIC[0], *OTHER_PUBLIC]) == [HOST[0], HOST[0], REFUSED]
    assert box.tcp(PUBLIC[:1], 587) == [REFUSED]
    assert '"other.test" denies' in get(box, "other.test", PUBLIC[0])
    before = box.network()["blockedPackets"]
    box.send("quic", [(address, 443) for address in PUBLIC])
    eventually(lambda: box.network()["blockedPackets"] >= before + 2, "both are refused")
    box.set_network(deny=[])
    assert get(box, "other.test", PUBLIC[0]) == "hello"


def test_a_service_opens_when_it_is_asked_for(box):
    addresses = [PRIVATE[0], PRIVATE[-1]]
    box.set_network(network="internet")
    assert box.tcp(addresses) == [REFUSED] * 2
    box.daemon.sbx("net", "set", box.id, "--allow", "greeter,own,six", "--internet")
    assert box.tcp([*addresses, PUBLIC[0]]) == [*HOST, HOST[0]]
    assert box.tcp(addresses, 587) == box.tcp([PRIVATE[1], GATEWAY]) == [REFUSED] * 2
    with serving("tcp", "127.0.0.1", OWN_PORT, greet_and_echo):
        assert box.sh(f"nc own {OWN_PORT} </dev/null") == "127.0.0.1"


def test_while_it_is_down_its_traffic_is_refused(box):
    box.set_network(allow=["api.test"])
    assert get(box, "api.test", PUBLIC[0]) == "hello"
    daemon = int(process_status(*egress_pids())["PPid"])
    os.kill(*egress_pids(), signal.SIGKILL)
    eventually(lambda: "sbx-egress died" in (box.daemon.home / "daemon.log").read_text(), "noted")
    os.kill(daemon, signal.SIGSTOP)  # which would have it back within a second
    try:
        listeners = subprocess.check_output(["ss", "-Hltn", "src", GATEWAY], text=True)
    finally:
        os.kill(daemon, signal.SIGCONT)
    assert len(listeners.splitlines()) == 1, "only the DNS relay listens"
    eventually(lambda: get(box, "api.test", PUBLIC[0]) == "hello", "it is back")


def test_a_guest_with_a_bound_secret_has_the_ca_and_no_trace_of_the_value(box):
    daemon, value = box.daemon, f"sk-{os.urandom(20).hex()}"
    daemon.sbx("env", "create", "bound")
    daemon.sbx("env", "set", "bound", f"KEY={value}", "--only-to", "api.test")
    ca = (daemon.home / "data/tls/egress.pem").read_text().partition("-----BEGIN PRIV")[0].strip()
    assert box.sh('echo "$SSL_CERT_FILE"; cat /run/sandboxer/ca.pem || true') == ""
    with contextlib.ExitStack() as stack:
        holder = stack.enter_context(Prober(daemon, environment="bound"))
        placeholder = holder.sh("echo $KEY")
        assert holder.sh("cat $NODE_EXTRA_CA_CERTS") == ca
        store = holder.sh("cat $SSL_CERT_FILE")
        assert store.endswith(ca) and store.count("BEGIN CERTIFICATE") > 20
        fork = stack.enter_context(Prober(daemon, copy_of=holder))
        assert fork.sh("echo $KEY; cat $SSL_CERT_FILE") == f"{placeholder}\n{store}"
        assert get(fork, "api.test", PUBLIC[0]) == "hello"
        holder.call("POST", "/stop", {})
        folder = daemon.home / "data/pool/sandboxes" / holder.id
        assert any(markers_in(path, [placeholder]) for path in folder.glob("memory*"))
        assert not files_with(folder, [value])

    box.set_network(allow=["GET api.test/docs"])
    assert box.sh("cat $NODE_EXTRA_CA_CERTS") == ca
