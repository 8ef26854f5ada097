"""Inspections, against dnsmasq and nginx, and against servers that misbehave."""

import contextlib
import json
import struct
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.common import eventually, process_status
from harness.outside import OPERATOR_BLOCKED, PRIVATE, PUBLIC, Outside, resolver_at
from harness.sandbox import Sandbox
from harness.services import INTERNAL, SITE, UPSTREAM, Services
from servers import serve

APP = "https://app.test"
SHORT = {"timeoutMs": 3000}
REFUSED = "internal"


def misanswer(request, peer):
    """By the name's first label."""
    query, server = request
    label, end = query[13 : 13 + query[12]].lower(), query.index(0, 12) + 5
    if label != b"silent":
        server.sendto(query[:2] + struct.pack("!5H", 0x8182, 1, 0, 0, 0) + query[12:end], peer)


def misbehave(connection, _):
    answers = {
        b"/endless": b"HTTP/1.1 200 OK\r\n" + b"A: %b\r\n" % (b"a" * 1000) * 100,
        b"/cut": b"HTTP/1.1 200 OK\r\nA: b",
        b"/odd": b"HTTP/1.1 200 OK\r\nA: \x1b[2J\xff\r\nContent-Length: 999999999999\r\n\r\n",
    }
    with contextlib.suppress(OSError):
        first = connection.recv(65536)
        answer = next((text for path, text in answers.items() if path in first), b"")
        connection.sendall(answer)
        while b"/cut" not in first and connection.recv(65536):
            pass


@pytest.fixture(scope="module")
def outside(state):
    with resolver_at(PUBLIC[0], state), contextlib.closing(Outside()) as world:
        yield world


@pytest.fixture(scope="module")
def node(new_daemon, outside):
    with new_daemon() as daemon:
        daemon.flags = ["--block", ",".join(OPERATOR_BLOCKED)]
        daemon.is_offline = False
        daemon.up()
        yield daemon


@pytest.fixture(scope="module")
def services(node, outside, state):
    outside.serve("udp", 53, misanswer, UPSTREAM)
    outside.serve("tcp", 81, misbehave)
    with tempfile.TemporaryDirectory(dir=state) as name, Services(outside, Path(name)) as running:
        yield running
        # nginx logs "-" for the TLS handshake that is tried on its plain port.
        assert {line[1] for line in running.requests()} <= {"GET", "HEAD", "OPTIONS", "-"}


@pytest.fixture
def inspect(node, services):
    def run(kind, outcome, reason="", caller=node, **body):
        trusted = {"ca": services.root.pem} if "url" in body else {}
        report = caller.call("POST", f"/v1/inspect/{kind}", trusted | body)
        assert report["outcome"] == outcome and reason in report["reason"], report
        assert report["observedAt"] and "node" in report["observedFrom"]
        assert "not show" in " ".join(report["limits"])
        return report

    return run


def test_a_name_is_followed_through_its_alias(inspect):
    assert inspect("dns", "positive", name="www.site.test")["records"] == [
        {"name": "www.site.test", "type": "CNAME", "ttl": 60, "value": "site.test"},
        {"name": "site.test", "type": "A", "ttl": 60, "value": SITE},
    ]
    inspect("dns", "negative", "NXDOMAIN", name="nothing.test")
    inspect("dns", "probe_failed", "SERVFAIL", name="failing.broken.test")


def test_each_type_of_record_is_parsed(inspect):
    for name, kind, fields in [
        ("site.test", "AAAA", {"value": PUBLIC[1]}),
        ("mail.test", "MX", {"value": "site.test", "priority": 10}),
        ("_sip._tcp.site.test", "SRV", {"priority": 1, "weight": 2, "port": 5060}),
        ("site.test", "CAA", {"flags": 0, "tag": "issue", "value": "ca.test"}),
    ]:
        (record,) = inspect("dns", "positive", name=name, type=kind)["records"]
        assert fields.items() <= record.items()
    inspect("dns", "negative", "no MX record", name="site.test", type="MX")


@pytest.mark.full
def test_a_resolver_that_fails_shows_nothing(inspect):
    inspect("dns", "probe_failed", "Timeout", name="silent.broken.test", **SHORT)
    inspect("spf", "probe_failed", "SERVFAIL", domain="broken.test")
    inspect("dmarc", "probe_failed", "SERVFAIL", domain="broken.test")
    inspect("dkim", "probe_failed", "SERVFAIL", domain="broken.test", selector="a")
    inspect("headers", "probe_failed", "not reached", url="http://failing.broken.test")


def test_mail_records(inspect):
    spf = inspect("spf", "positive", domain="mail.test")
    assert (spf["lookups"], spf["otherSenders"]) == (3, "fail")
    assert spf["terms"][1] == {"qualifier": "pass", "name": "ip4", "value": "198.51.100.0/24"}
    dmarc = inspect("dmarc", "positive", domain="mail.test")
    assert [dmarc[k] for k in ("policy", "subdomainPolicy", "percent")] == [
        "reject",
        "quarantine",
        50,
    ]
    assert inspect("dmarc", "positive", domain="news.mail.test")["policy"] == "quarantine"
    dkim = inspect("dkim", "positive", domain="mail.test", selector="rsa")
    assert (dkim["keyType"], dkim["keyBits"]) == ("rsa", 2048)
    assert "any message is signed" in str(dkim["limits"]) and "mailbox" in str(spf["limits"])


def test_mail_records_that_receivers_would_not_honour(inspect):
    for name, reason in {
        "open": "anybody",
        "typo": "no valid term",
        "costly": "more than 10 look-ups",
        "twice": "several",
    }.items():
        inspect("spf", "negative", reason, domain=f"{name}.test")
    inspect("dmarc", "negative", '"p" must be', domain="typo.test")
    inspect("dkim", "negative", "revoked", domain="mail.test", selector="old")
    inspect("dkim", "negative", "no rsa key", domain="mail.test", selector="typo")
    assert inspect("dkim", "positive", domain="mail.test", selector="ed")["keyType"] == "ed25519"


def test_headers(inspect):
    report = inspect("headers", "positive", url="https://site.test/secure", method="HEAD")
    assert report["securityHeaders"]["referrer-policy"] == "no-referrer"
    bare = inspect("headers", "negative", url=f"http://[{PUBLIC[1]}]/")
    assert (bare["status"], len(bare["missing"])) == (200, 5) and "session" not in str(bare)


def test_a_certificate_that_is_valid(inspect, services):
    report = inspect("tls", "positive", url="https://www.site.test")
    assert (report["version"], report["valid"], report["daysLeft"]) == ("TLSv1.3", True, 30)
    assert report["names"] == ["site.test", "*.site.test", SITE]
    assert [each["subject"] for each in report["chain"]] == ["CN=Site", "CN=Middle"]
    assert report["chain"][0]["sha256"] == services.site.sha256


def test_certificates_that_are_not(inspect):
    assert inspect("tls", "negative", "expired", url="https://expired.test")["daysLeft"] == -2
    inspect("tls", "negative", "self-signed", url="https://self.test")
    inspect("tls", "negative", "mismatch", url="https://other.test")
    inspect("tls", "negative", "issuer", url="https://site.test", ca=None)
    inspect("tls", "negative", "no TLS handshake", url="https://site.test:80")
    inspect("headers", "probe_failed", "certificate", url="https://self.test")
    older = inspect("tls", "positive", "TLSv1.2", url=f"https://{SITE}:8443")
    assert older["cipher"] == "TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256"


def test_redirects_are_traced(inspect):
    assert inspect("redirects", "positive", url="http://site.test/start")["hops"] == [
        {"url": "http://site.test/start", "status": 301, "location": "https://site.test/next"},
        {"url": "https://site.test/next", "status": 302, "location": "/secure"},
        {"url": "https://site.test/secure", "status": 200},
    ]


def test_redirects_that_lead_nowhere_good(inspect):
    inspect("redirects", "negative", "loop", url="http://site.test/loop")
    inspect("redirects", "negative", "404", url="http://site.test/to?/missing")
    inspect("redirects", "negative", "https to http", url="https://site.test/to?http://site.test/")
    deep = inspect(
        "redirects", "negative", "more than 20", url="http://site.test/deeper", timeoutMs=60000
    )
    assert len(deep["hops"]) == 21
    for target in ("file:///etc/passwd", "http://site.test:25/", "http://a:b@site.test/"):
        inspect("redirects", "probe_failed", "not followed", url=f"http://site.test/to?{target}")


@pytest.mark.parametrize(
    ("served", "asked", "refusal"),
    [
        (f"origin={APP}&headers=X-A", {"method": "PUT", "headers": ["x-a", "Accept: a/b"]}, ""),
        ("origin=*", {"credentials": True}, "does not count with credentials"),
        (f"origin={APP}&credentials=true", {"credentials": True}, ""),
        (f"origin={APP}", {"credentials": True}, "Allow-Credentials"),
        ("origin=https://b.test", {}, "and not https://app.test"),
        ("origin=*", {"method": "DELETE"}, "does not have DELETE"),
        ("origin=*&headers=*", {"headers": ["Authorization"]}, "authorization"),
    ],
)
def test_a_preflight_is_judged_as_by_a_browser(inspect, served, asked, refusal):
    url, outcome = f"http://site.test/cors?{served}", "negative" if refusal else "positive"
    assert inspect("cors", outcome, refusal, url=url, origin=APP, **asked)["status"] == 204


def test_no_hop_reaches_an_internal_address(node, inspect, services):
    own_api = (node.home / "endpoint").read_text().strip()
    targets = ["http://private.test/", own_api, "http://blocked.test/", "http://host.test/"]
    targets += [f"http://[::ffff:{PRIVATE[0]}]/", f"http://[{PRIVATE[-1]}]/", "http://0x7f.1/"]
    for target in targets:
        report = inspect("redirects", "probe_failed", REFUSED, url=f"http://site.test/to?{target}")
        assert len(report["hops"]) == 1
    inspect("tls", "probe_failed", REFUSED, url="https://private.test")
    for name, address in INTERNAL.items():
        assert address not in str(inspect("dns", "probe_failed", REFUSED, name=f"{name}.test"))
    inspect("headers", "probe_failed", REFUSED, url=f"http://{INTERNAL['private']}")
    assert {address for address, *_ in services.requests()} <= set(PUBLIC)


def test_a_hosted_port_is_reached_by_its_owner_alone(node, inspect, services):
    with Sandbox(node) as box, serve(lambda _: (200, {}, b"hello")) as server:
        hosted = box.call("PUT", f"/ports/{server.host.rpartition(':')[2]}", {})
        report = inspect("headers", "negative", "answers 200", url=hosted["url"])
        assert hosted["token"] not in str(report)
        ca = (node.home / "ca.pem").read_text()
        assert len(inspect("tls", "positive", url=hosted["url"], ca=ca)["chain"]) == 1
        # The token goes neither where a stranger leads, nor for a key that could not read it.
        inspect("redirects", "negative", "401", url=f"http://site.test/to?{hosted['url']}")
        inspect("headers", "negative", "401", node.new_key(scopes=["inspect"]), url=hosted["url"])
        inspect("headers", "probe_failed", REFUSED, node.new_account(), url=hosted["url"])
    assert {token for *_, token in services.requests()} == {"-"}


@pytest.mark.full
def test_hostile_answers_end_within_limits(inspect):
    inspect("headers", "probe_failed", "64 KiB", url="http://site.test:81/endless")
    inspect("headers", "probe_failed", url="http://site.test:81/cut")
    inspect("headers", "probe_failed", "timed out", url="http://site.test:81/", **SHORT)
    inspect("tls", "probe_failed", "timed out", url="https://site.test:81/", **SHORT)
    odd = inspect("headers", "negative", url="http://site.test:81/odd")
    assert odd["headers"]["a"] == "\x1b[2J\ufffd"


def test_inspections_are_confined_processes_and_few_at_once(node, outside, services):
    def inspectors():
        tasks = Path(f"/proc/{node.supervisor.process.pid}/task")
        while True:
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # a thread has ended
                return [
                    pid for each in tasks.glob("*/children") for pid in each.read_text().split()
                ]

    request = ("POST", "/v1/inspect/headers", {"url": f"http://{SITE}:82", "timeoutMs": 60000})
    with ThreadPoolExecutor(8) as pool:
        with outside.listen(SITE, 82) as listener, contextlib.ExitStack() as held:
            waiting = [pool.submit(node.call, *request) for _ in range(8)]
            for _ in waiting:
                held.enter_context(listener.accept()[0])
            for status in map(process_status, inspectors()):
                assert (status["Seccomp"], int(status["CapEff"], 16)) == ("2", 0)
            assert len(inspectors()) == 8 and "8 inspections at once" in node.error(503, *request)
        assert {each.result()["outcome"] for each in waiting} == {"probe_failed"}
    eventually(lambda: not inspectors(), "they have ended")


def test_a_daemon_that_stops_does_not_wait_for_a_silent_site(node, outside):
    request = ("POST", "/v1/inspect/headers", {"url": f"http://{SITE}:83", "timeoutMs": 60000})
    with ThreadPoolExecutor(1) as pool, outside.listen(SITE, 83) as listener:
        waiting = pool.submit(node.open, *request)
        with listener.accept()[0]:
            node.down()
    node.up()
    with waiting.result() as response:
        assert "broke down" in json.load(response)["reason"]


def test_bad_input_is_refused_with_its_cause(node):
    for kind, body, cause in [
        ("headers", {"url": "ftp://site.test"}, "url"),
        ("headers", {"url": "http://site.test/\r\nA: b"}, "url"),
        ("headers", {"url": "http://site.test", "method": "POST"}, "method"),
        ("headers", {"url": "http://a:b@site.test"}, "sign in nowhere"),
        ("cors", {"url": "http://site.test", "origin": f"{APP}\nA: b"}, "origin"),
        ("dns", {"name": "a b"}, "name"),
        ("dns", {"nam": "a"}, "nam"),
    ]:
        assert cause in node.error(400, "POST", f"/v1/inspect/{kind}", body)


def test_the_callers_context_has_no_credential(node):
    report = node.call("GET", "/v1/inspect/caller", once="a-secret")
    assert (report["address"], report["tls"]) == ("127.0.0.1", False)
    assert {"name": "connection", "value": "close"} in report["headers"]
    assert node.key not in str(report) and "a-secret" not in str(report)
    assert "a proxy, a gateway or an MCP host" in report["limits"][0]
    with contextlib.closing(node.connection()) as connection:
        added = {"Authorization": f"Bearer {node.key}", "Original-Token": "x1", "Host-Key": "x1"}
        connection.request("GET", "/v1/inspect/caller", headers=added)
        seen = {it["name"]: it["value"] for it in json.load(connection.getresponse())["headers"]}
    assert seen["original-token"] == seen["host-key"] == "(hidden)"


def test_the_command_line_has_a_status_for_each_outcome(node, services):
    assert "priority" in node.output("inspect", "dns", "mail.test", "mx")
    shown = node.output("inspect", "tls", "--json", "--ca", services.folder / "self", "self.test")
    assert json.loads(shown)["valid"]
    assert "\x1b" not in node.output("inspect", "headers", "http://site.test:81/odd", status=3)
    assert "SERVFAIL" in node.output("inspect", "spf", "broken.test", status=4)
