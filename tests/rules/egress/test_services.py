"""Internal services, and a company's proxy."""

import base64
import contextlib
import select
import socket
from urllib.parse import urlsplit

import pytest
from harness.outside import OTHER_PUBLIC, PRIVATE, PUBLIC, greet_and_echo, serving

from egress.test_bound_secrets import VALUE, make_environment
from egress.test_names import DENIED_BY_ALERT, at, is_cut

OWN_PORT, PROXY_PORT = 7007, 3128
SERVICES = [
    f"pypi={PRIVATE[0]}:443",
    "wiki=inner.test:443,wiki=inner.test:80",
    f"db=localhost:{OWN_PORT}@*",
    "lan=10.0.0.0/8:1-100@team",
]


@pytest.fixture
def offering(node):
    node.restart(*(f"--service={each}" for each in SERVICES), "--block=10.99.0.2")
    with serving("tcp", "127.0.0.1", OWN_PORT, greet_and_echo):
        yield node


def greets(guest, address, port):
    with contextlib.suppress(ConnectionError), guest.connect(port, address=address) as connection:
        return not is_cut(connection)
    return False


def test_a_service_opens_only_for_a_sandbox_that_asks(offering, new_guest):
    guest, other = new_guest(allow=["pypi", "db", "inner.test"]), new_guest()
    for url in (f"https://{PRIVATE[0]}/", "https://pypi/", "https://inner.test/"):
        assert guest.curl("-k", url) == "hello"
        assert other.curl("-k", url) != "hello"
    assert guest.curl(f"http://{PRIVATE[0]}/") != "hello" and not greets(guest, PRIVATE[0], 7)
    address = guest.run("getent", "ahostsv4", "db").split()[0]
    assert greets(guest, address, OWN_PORT) and not greets(guest, address, OWN_PORT + 1)
    assert not greets(other, address, OWN_PORT)
    assert guest.record(kind="tcp", name="db", verdict="allowed")["port"] == OWN_PORT

    other.call("PATCH", "/network", {"network": "internet", "allow": ["db"]})
    assert greets(other, address, OWN_PORT) and other.curl("https://api.test/") == "hello"


def test_a_service_is_only_for_its_accounts(offering, new_guest):
    answer = offering.call("POST", "/v1/accounts", {"name": "team"}, 201)
    team = offering.using(answer["secret"])
    assert team.output("net", "services").split()[2::2] == ["db", "lan"]
    assert "sbx net services" in team.error(400, "POST", "/v1/sandboxes", {"allow": ["pypi"]})
    assert "lan" in offering.error(400, "POST", "/v1/sandboxes", {"allow": ["lan"]})
    guest = new_guest(team, allow=["lan"])
    assert greets(guest, PRIVATE[0], 7) and not greets(guest, PRIVATE[1], 7)
    for address in ("10.207.0.1", "10.99.0.2"):
        assert not greets(guest, address, 7)
        assert guest.record(address=address, verdict="refused")

    guest.restart_daemon(offering, "--service=lan=10.0.0.0/8:1-100@another")
    assert not greets(guest, PRIVATE[0], 7)


def test_a_service_by_name_is_for_that_name_and_takes_rules_and_secrets(offering, new_guest, sites):
    make_environment(offering, onlyTo=["inner.test"])
    guest = new_guest(allow=["GET wiki/pages"], environment="app")
    assert guest.with_key("https://inner.test/pages/1") == "hello"
    assert sites.keys() == [f"Bearer {VALUE}"]
    assert guest.curl("http://inner.test/pages") == "hello"
    assert "only for" in guest.curl("https://inner.test/admin")
    assert "only for the name" in guest.curl("-HHost: api.test", "http://wiki/pages")


def test_offline_only_the_hosts_own_services_open(offering, new_guest):
    guest = new_guest(allow=["pypi", "db"])
    guest.restart_daemon(offering, *(f"--service={each}" for each in SERVICES), "--offline")
    assert greets(guest, guest.run("getent", "ahostsv4", "db").split()[0], OWN_PORT)
    assert guest.curl("-k", "https://pypi/") == DENIED_BY_ALERT


@pytest.fixture
def asked(node, sites, folder):
    """The first lines of what a company's proxy gets. It knows a name that the host does not."""
    lines, login = [], b"Proxy-Authorization: Basic " + base64.b64encode(b"me:p@ss")

    def relay(client, _):
        head = client.recv(65536)
        method, target, _ = head.decode().split(maxsplit=2)
        lines.append(f"{method} {target}")
        url = urlsplit(target if "//" in target else f"//{target}")
        if login not in head or url.hostname == "a.wild.test":
            return client.sendall(b"HTTP/1.1 403 No\r\n\r\n")
        if url.path == "/quote":
            return client.sendall(b"HTTP/1.1 400 No\r\n\r\n" + head)
        with sites.outside.entered():
            server = socket.create_connection((PUBLIC[0], url.port or 80))
        with server, contextlib.suppress(OSError):
            if method == "CONNECT":
                client.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
            else:
                server.sendall(head)
            while data := (source := select.select([client, server], [], [])[0][0]).recv(65536):
                (client if source is server else server).sendall(data)

    del sites.names.zone["other.test"]
    (folder / "login").write_text("\ufeffme:p@ss\r\n")
    proxy = f"http://{PRIVATE[1]}:{PROXY_PORT}/"
    node.restart(f"--upstream-proxy={proxy}", f"--upstream-login={folder / 'login'}")
    with contextlib.ExitStack() as stack:
        with sites.outside.entered():
            stack.enter_context(serving("tcp", PRIVATE[1], PROXY_PORT, relay))
        yield lines


def test_all_goes_through_the_companys_proxy_and_the_policy_still_holds(asked, node, new_guest):
    make_environment(node)
    guest = new_guest(environment="app")
    assert guest.with_key("https://api.test/echo") == f"key={guest.variables['KEY']} "
    assert guest.curl("https://other.test/") == guest.curl("http://other.test/a") == "hello"
    assert greets(guest, PUBLIC[0], 7)
    assert guest.curl("https://a.wild.test/") != "hello"
    assert "status 403" in guest.record(name="a.wild.test", verdict="failed")["reason"]
    assert asked[:4] == [
        *("CONNECT api.test:443", "CONNECT other.test:443"),
        *("GET http://other.test/a", f"CONNECT {PUBLIC[0]}:7"),
    ]

    quoted = guest.curl("http://other.test/quote")
    assert "Proxy-Authorization" in quoted and "bWU6cEBzcw" not in quoted

    asked.clear()
    for name in ("0x7f000001", "127.0.0.0x1", "intranet", "db.internal", "a.localhost"):
        assert "Sandboxer refused" in guest.curl(f"-HHost: {name}", "http://198.18.0.1/"), name
    assert "internal" in guest.curl(*at("inner.test"))
    assert not greets(guest, PRIVATE[0], 7) and not greets(guest, PUBLIC[0], 25)
    guest.call("PATCH", "/network", {"allow": ["api.test:7"]})
    assert not greets(guest, PUBLIC[0], 7) and not asked
    guest.run("getent", "ahostsv4", "api.test")
    assert greets(guest, PUBLIC[0], 7) and not greets(guest, OTHER_PUBLIC[0], 7)

    asked.clear()
    guest.call("PATCH", "/network", {"network": "internet"})
    guest.restart_daemon(node, f"--upstream-proxy={PRIVATE[1]}:{PROXY_PORT}", "--offline")
    assert "offline" in guest.curl(*at("other.test", address="198.18.0.1")) and not asked
