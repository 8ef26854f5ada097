"""An allowed name opens that name, and nothing else at its address."""

import contextlib
import json
import os
import signal
import ssl
import time

import pytest
from harness.common import eventually, processes_where
from harness.outside import HOST, OTHER_PUBLIC, PRIVATE, PUBLIC

DENIED_BY_ALERT, NO_SUCH_NAME = "[35]", "[6]"


def at(name, port=443, address=PUBLIC[0]):
    """For curl: as a guest that does not ask the relay."""
    scheme = "http" if port == 80 else "https"
    return "--resolve", f"{name}:{port}:{address}", f"{scheme}://{name}:{port}/"


def is_cut(connection):
    with contextlib.suppress(ConnectionError, ssl.SSLError):
        return not connection.recv(1)
    return True


def test_tls_passes_untouched_and_only_for_the_name(new_guest, sites):
    guest = new_guest(allow=["API.test.", " *.wild.test", "six.test"])
    for name in ("api.test", "a.wild.test", "six.test"):
        assert guest.curl("--cacert", sites.authority, *at(name)) == "hello"
    assert guest.curl("https://api.test/") == "hello"
    sites.forget()
    assert guest.curl("https://other.test/") == NO_SUCH_NAME
    for refused in (at("other.test"), at("wild.test"), ["-k", f"https://{PUBLIC[0]}/"]):
        assert guest.curl(*refused) == DENIED_BY_ALERT
    assert guest.curl(*at("api.test", 4443)) != "hello"
    assert not sites.seen()
    assert "allow list" in guest.record(kind="tls", name="other.test", verdict="refused")["reason"]
    assert guest.record(kind="dns", name="other.test")["verdict"] == "refused"
    eventually(lambda: guest.record(name="a.wild.test")["bytesReceived"], "its bytes are there")


def test_the_proxy_goes_where_the_name_leads_and_never_inwards(new_guest, sites):
    guest = new_guest(allow=["moving.test", "inner.test"])
    assert guest.curl(*at("moving.test", address=OTHER_PUBLIC[0])) == "hello"
    assert [request["at"] for request in sites.seen()] == [PUBLIC[0]]
    sites.forget()
    for inward in (PRIVATE[0], HOST[0], "127.0.0.1", f"::ffff:{PRIVATE[0]}", "10.207.0.3"):
        sites.names.zone["moving.test"] = [inward]
        assert guest.curl(*at("moving.test")) == DENIED_BY_ALERT
        assert "its address is internal" in guest.curl(*at("moving.test", 80))
    assert guest.curl(*at("inner.test", address=PRIVATE[0])) == DENIED_BY_ALERT
    assert not sites.seen()


def test_each_plain_request_is_held_to_the_name(new_guest, sites):
    guest = new_guest(allow=["api.test", "streams.test"])
    assert guest.curl("http://api.test/", "http://api.test/") == "hellohello"
    assert guest.curl("--http2-prior-knowledge", "http://streams.test/") == "hello"
    sites.forget()
    refusal = "Sandboxer refused this request to other.test: other.test is not on the allow list"
    assert guest.curl(*at("other.test", 80)).startswith(refusal)
    assert guest.curl("--http2-prior-knowledge", *at("other.test", 80)).startswith(refusal)
    good = "GET /first HTTP/1.1\r\nHost: api.test\r\n\r\n"
    for status, request in [
        (421, "GET / HTTP/1.1\r\nHost: other.test\r\n\r\n"),
        (421, "GET / HTTP/1.1\r\nHost: api.test\r\nHost: other.test\r\n\r\n"),
        (421, "GET / HTTP/1.1\r\nHost: api.test:81\r\n\r\n"),
        (400, "GET / HTTP/1.1\r\n\r\n"),
        (400, "GET http://other.test/ HTTP/1.1\r\nHost: api.test\r\n\r\n"),
        (400, "GET / HTTP/1.1\r\nHost: api.test\r\nHost : other.test\r\n\r\n"),
        (400, good[:-2] + "Content-Length: 5\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n"),
        (400, good[:-2] + "Transfer-Encoding: gzip, chunked\r\n\r\n0\r\n\r\n"),
        (403, "CONNECT other.test:443 HTTP/1.1\r\nHost: api.test\r\n\r\n"),
        (431, good[:-2] + f"A: {'a' * 66000}\r\n\r\n"),
        (431, good[:-2] + "A: a\r\n" * 256 + "\r\n"),
    ]:
        assert f"helloHTTP/1.1 {status} " in guest.send(good + request, 80), request[:80]
    assert {request["url"] for request in sites.seen()} == {"/first"}


def test_no_upgrade_but_to_a_websocket_reaches_the_server(new_guest, sites):
    guest = new_guest(allow=["api.test"])
    assert guest.curl("--http2", "-d", "body", "http://api.test/mirror") == "body"
    assert "upgrade" not in sites.seen()[0]["headers"]


def test_a_client_hello_may_come_in_pieces_and_in_several_records(new_guest):
    guest = new_guest(allow=["api.test"])
    incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
    tls = guest.tls().wrap_bio(incoming, outgoing, server_hostname="api.test")
    with contextlib.suppress(ssl.SSLWantReadError):
        tls.do_handshake()
    hello = outgoing.read()[5:]
    parts = [hello[at : at + 37] for at in range(0, len(hello), 37)]
    records = b"".join(b"\x16\3\1" + len(part).to_bytes(2) + part for part in parts)
    with guest.connect(443) as connection:
        for at in range(0, len(records), 19):
            connection.sendall(records[at : at + 19])
            time.sleep(0.002)
        for _ in range(10):
            incoming.write(connection.recv(65536))
            with contextlib.suppress(ssl.SSLWantReadError):
                tls.do_handshake()
                break
    assert ("DNS", "api.test") in tls.getpeercert()["subjectAltName"]


def test_what_is_denied_wins_and_the_rest_of_the_internet_stays(new_guest):
    guest = new_guest(deny=["other.test", "api.test:80", f"{OTHER_PUBLIC[0]}:7"])
    assert guest.curl("https://api.test/") == guest.curl(f"http://{PUBLIC[0]}/") == "hello"
    assert guest.curl("https://other.test/") == NO_SUCH_NAME
    assert guest.curl(*at("OTHER.test.")) == DENIED_BY_ALERT
    assert 'the rule "api.test:80" denies it' in guest.curl("http://api.test/")
    assert "denies it" in guest.send("\r\nGET / HTTP/1.1\r\nHost: other.test\r\n\r\n", 80)
    with guest.connect(7) as allowed:
        assert allowed.recv(99)
    # The reset may come before connect returns.
    with pytest.raises(ConnectionResetError), guest.connect(7, address=OTHER_PUBLIC[0]) as denied:
        denied.recv(1)
    guest.call("PATCH", "/network", {"allow": ["*.test"], "deny": [PUBLIC[0], PUBLIC[1]]})
    assert "denies its address" in guest.curl("http://api.test/")


def test_a_change_cuts_the_connections_that_it_no_longer_allows(new_guest):
    guest = new_guest(allow=["api.test", "other.test", "a.wild.test"])
    kept, *lost = (guest.connect(443, name) for name in ("api.test", "other.test", "a.wild.test"))
    guest.call("PATCH", "/network", {"allow": ["api.test", "GET a.wild.test"]})
    assert all(map(is_cut, lost))
    kept.sendall(b"GET / HTTP/1.1\r\nHost: api.test\r\n\r\n")
    assert kept.recv(999).endswith(b"hello")
    guest.call("POST", "/stop", {})
    assert is_cut(kept)
    assert guest.record(name="other.test", verdict="refused")


def test_an_open_address_lends_nothing_to_a_name(new_guest, node):
    elsewhere = OTHER_PUBLIC[0]
    guest = new_guest(allow=["api.test"])
    connection = guest.connect(443, "api.test", elsewhere)
    guest.call("PATCH", "/network", {"allow": [elsewhere]})
    assert is_cut(connection)

    variables = {"KEY": {"value": "the-real-value", "onlyTo": ["api.test"]}}
    node.call("POST", "/v1/environments", {"name": "app", "variables": variables}, 201)
    guest = new_guest(allow=["GET api.test/docs", elsewhere], environment="app")
    assert "only for" in guest.with_key(*at("api.test", address=elsewhere))


def test_a_flood_of_streams_is_cut_and_a_neighbour_goes_on(new_guest):
    guest, neighbour = new_guest(allow=["streams.test"]), new_guest(allow=["api.test"])
    head = b"\x83\x86\x84\x01\x0cstreams.test"
    frames = (b"\0\0\x11\1\4" + number.to_bytes(4) + head for number in range(1, 4_000_000, 2))
    with guest.connect(80, address=OTHER_PUBLIC[0]) as flood, pytest.raises(ConnectionError):
        flood.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\4\0\0\0\0\0" + b"".join(frames))
    assert neighbour.curl("https://api.test/") == "hello"


def test_a_sandbox_inherits_nothing_with_its_address(new_guest, node):
    former = new_guest(allow=["api.test"])
    assert former.curl("https://api.test/") == "hello"
    node.delete(former.id)
    eventually(lambda: not node.host.net.slots, "its address is free")
    guest = new_guest(allow=["other.test"])
    assert guest.curl(*at("api.test")) == DENIED_BY_ALERT
    assert guest.curl("https://other.test/") == "hello"


@pytest.mark.parametrize("version", ["--http1.1", "--http2"])
def test_rules_hold_requests_to_their_methods_and_paths(new_guest, sites, version):
    allow = ["get|head api.test/org/repo", "POST api.test/org/*.git/pack", "other.test"]
    deny = ["api.test/org/repo/keys", "DELETE other.test", "other.test/projects/*/variables"]
    guest = new_guest(allow=allow, deny=deny)

    def ask(path, *options, host="api.test"):
        return guest.curl(version, "--path-as-is", *options, f"https://{host}{path}")

    for path in ("/org/repo", "/org/repo/", "/org/%72epo/a%2Fb?x=/../", "/org/repo/keysets"):
        assert ask(path) == "hello", path
    assert ask("/org/a.git/pack", "-d", "x") == ask("/", host="other.test") == "hello"
    sites.forget()
    for path in ("/", "/org/repo2", "/org/Repo", "/org%2Frepo", "//org/repo", "/org/a.git/pack"):
        assert 'only for "GET|HEAD api.test/org/repo", "POST' in ask(path), path
    assert "only for" in ask("/org/repo", "-X", "PUT")
    for part in ("..", "%2e%2E", "..;x", "%252e%252e", "a%2f..%2f..", "..%5c", "%00", ".. "):
        assert '".." or the like' in ask(f"/org/repo/{part.replace(' ', '%20')}/other"), part
    for path in ("/keys", "/KEYS/1", "//keys", "/%6beys", "/keys;x", "/%2Fkeys", "/keys%3F"):
        assert '"api.test/org/repo/keys" denies' in ask(f"/org/repo{path}"), path
    assert "denies" in ask("/projects/group%2Frepo/variables", host="other.test")
    for path in ("/org/a%2Fb.git/pack", "/org/a;.git/pack"):
        assert "only for" in ask(path, "-d", "x"), path
    assert "overrides" in ask("/?a&%5Fmethod=DELETE", host="other.test")
    assert '"DELETE other.test" denies' in ask("/", "-X", "DELETE", host="other.test")
    assert "overrides" in ask("/", "-H", "X-HTTP-Method-Override: DELETE", host="other.test")
    assert "the connection is for api.test" in ask("/org/repo", "-H", "Host: other.test")
    assert "not on the allow list" in guest.curl(version, *at("a.wild.test"))
    assert not sites.seen()


def test_beyond_its_connections_a_sandbox_is_refused_and_others_are_not(new_guest):
    guest, neighbour = new_guest(allow=["api.test"]), new_guest(allow=["api.test"])
    assert guest.curl("https://api.test/") == "hello"
    eventually(lambda: guest.record(name="api.test")["bytesSent"], "that one has ended")
    with contextlib.ExitStack() as stack:
        for _ in range(1024):
            stack.enter_context(guest.connect(443))
        assert guest.curl("https://api.test/") != "hello"
        assert "1,024" in guest.record(kind="tcp", verdict="refused")["reason"]
        assert neighbour.curl("https://api.test/") == "hello"
    eventually(lambda: guest.curl("https://api.test/") == "hello", "it has room again")


def egress_of(node):
    def is_child(pid):
        with open(f"/proc/{pid}/stat") as stat:
            return int(stat.read().rpartition(")")[2].split()[1]) == node.supervisor.process.pid

    return list(filter(is_child, processes_where(lambda words: words[0] == "sbx-egress")))


def test_it_starts_when_needed_and_while_it_is_down_connections_are_refused(new_guest, node):
    guest, node.loses_egress = new_guest(allow=["api.test"]), True
    assert not egress_of(node)
    connection = guest.connect(443, "api.test")
    os.kill(*egress_of(node), signal.SIGKILL)
    assert is_cut(connection)
    eventually(lambda: "sbx-egress died" in node.log(), "the daemon has noticed")
    assert guest.curl("https://api.test/") in ("[7]", "hello")
    eventually(lambda: guest.curl("https://api.test/") == "hello", "it is back")
    node.crash()
    guest.sh("true")
    eventually(lambda: guest.curl("https://api.test/") == "hello", "the next daemon has one")


def test_the_log_is_bounded_outlasts_a_stop_and_is_off_with_monitoring(new_guest, node):
    guest = new_guest(allow=["api.test"])
    guest.curl("-H", "X-A: private", "-d", "private", "http://api.test/page?private=1")
    record = guest.record(kind="http", method="POST", path="/page", status=200, port=80, count=1)
    assert record["bytesSent"] and record["bytesReceived"] and record["address"] == PUBLIC[0]
    assert "private" not in json.dumps(guest.records())
    assert "POST /page 200" in node.output("net", "log", guest.id)

    guest.curl("-o", "/dev/null", f"http://api.test/{'a' * 300}[1-3000]")
    guest.call("POST", "/stop", {})
    logs = list((node.home / "data/pool/sandboxes" / guest.id).glob("network*"))
    assert len(guest.records()) <= 1000 and sum(log.stat().st_size for log in logs) < 600_000

    node.sbx("data-retention", "monitoring", "off", "--yes")
    eventually(lambda: not any(log.exists() for log in logs), "it is removed")
    quiet = new_guest(allow=["api.test"])
    assert quiet.curl("https://api.test/", "https://other.test/") == "hello" + NO_SUCH_NAME
    assert "monitoring" in quiet.error(409, "GET", "/network/log")["message"]
    quiet.call("POST", "/stop", {})
    assert not list((node.home / "data/pool/sandboxes").glob("*/network*"))
