"""A secret that is bound to a host reaches that host, and never comes back."""

import base64
import hashlib
import random
import subprocess
import sys

import pytest
from harness.markers import files_with
from harness.outside import OTHER_PUBLIC, PUBLIC
from harness.sites import STREAMS

from egress.test_names import at

VALUE = "sk-live-" + "9fA3/kQ7+zX1_mB5-" * 2 + "end"
HOSTS = ["api.test", "uncertified.test", "streams.test", "streams.test:8443"]
both_versions = pytest.mark.parametrize("version", ["--http1.1", "--http2"])


def set_key(node, entry, name="app"):
    node.call("PATCH", f"/v1/environments/{name}", {"variables": {"KEY": entry}})


def make_environment(node, name="app", **entry):
    node.call("POST", "/v1/environments", {"name": name}, 201)
    set_key(node, {"value": VALUE, "onlyTo": HOSTS} | entry, name)


@pytest.fixture
def guest(node, new_guest):
    make_environment(node, keepPrefix="sk-live-")
    return new_guest(environment="app")


@pytest.fixture
def placeholder(guest):
    return guest.variables["KEY"]


@both_versions
def test_it_goes_only_into_the_usual_headers(guest, placeholder, sites, version, node):
    assert placeholder.startswith("sk-live-placeholder") and len(placeholder) == len(VALUE)
    headers = [f"-H{name}: {placeholder}" for name in ("X-API-Key", "User-Agent", "Cookie")]
    url = f"https://api.test/mirror/{placeholder}?{placeholder}"
    assert guest.with_key(version, *headers, "-d", placeholder, url) == placeholder
    (seen,) = sites.seen()
    assert seen["version"] == ("2.0" if version == "--http2" else "1.1")
    assert [seen["headers"].pop(name) for name in ("authorization", "x-api-key")] == [
        f"Bearer {VALUE}",
        VALUE,
    ]
    assert VALUE not in str(seen)
    assert guest.record(kind="http", name="api.test")["secrets"] == ["KEY"]
    guest.call("POST", "/stop", {})
    assert not files_with(node.home, [VALUE])


def test_it_goes_to_no_other_host_and_never_without_verified_tls(guest, placeholder, sites):
    assert guest.with_key("--cacert", sites.authority, "https://other.test/") == "hello"
    assert guest.with_key("http://api.test/") == guest.with_key(*at("api.test", 4443)) == "hello"
    assert guest.with_key("-k", "-HHost: api.test", f"https://{PUBLIC[0]}/") == "hello"
    assert guest.with_key("-HHost: api.test", "https://other.test/") == "hello"
    assert guest.with_key("-XTRACE", "https://api.test/") == "hello"
    assert sites.keys() == [f"Bearer {placeholder}"] * 6
    for version in ("--http1.1", "--http2"):
        assert "is for api.test" in guest.with_key(
            version, "-HHost: other.test", "https://api.test"
        )
        assert "hostname mismatch" in guest.with_key(version, "https://uncertified.test/")
    assert not sites.keys()
    guest.with_key("--location-trusted", "https://api.test/redirect?to=https://other.test/")
    assert sites.keys() == [f"Bearer {VALUE}", f"Bearer {placeholder}"]
    assert guest.with_key(*at("api.test", address=OTHER_PUBLIC[0])) == "hello"


def test_a_server_whose_ca_the_node_does_not_know_gets_nothing(node, guest, sites):
    node.flags = []
    guest.restart_daemon(node)
    assert '"upstream-ca"' in guest.with_key("https://api.test/")
    assert not sites.seen()


def test_another_sandboxs_placeholder_is_worth_nothing(guest, placeholder, node, new_guest, sites):
    make_environment(node, "second", value="the-second-value")
    for other in (new_guest(environment="second"), new_guest(environment="app"), new_guest()):
        other.curl("-H", f"Authorization: {placeholder}", "https://api.test/")
    assert sites.keys() == [placeholder] * 3


@both_versions
def test_no_echo_brings_it_back(guest, placeholder, version):
    def echo(path, *options):
        answer = guest.with_key(version, *options, f"https://api.test/{path}")
        assert VALUE[10:30] not in answer
        return answer

    whole = echo("echo", "-i").lower()
    assert f"x-echo: {placeholder}" in whole and "alt-svc" not in whole
    for coding in ("", "gzip", "deflate", "br", "zstd"):
        assert echo(f"echo?coding={coding}&times=9000") == f"key={placeholder} " * 9000
    assert "cannot be searched" in echo("echo?coding=compress")
    assert echo("drip", "-i").count(placeholder) == 2
    *in_base64, in_url, in_json = echo("encoded").split()
    assert in_url == in_json == placeholder
    assert all(b"placeholder" in base64.b64decode(each) for each in in_base64)
    assert echo("broken").startswith("some of it\n[")


def test_it_is_put_inside_a_basic_login_whose_echo_is_the_guests_own(guest, placeholder, sites):
    for login in (f"me:{placeholder}", f"{placeholder}:", f"a:{placeholder}"):
        shown, real = (
            base64.b64encode(text.encode()).decode()
            for text in (login, login.replace(placeholder, VALUE))
        )
        assert guest.curl("-u", login, "https://api.test/echo") == f"key={shown} "
        assert sites.keys() == [f"Basic {real}"]


def test_a_change_is_in_force_at_once_on_an_open_connection(guest, placeholder, node, sites):
    request = f"GET /echo HTTP/1.1\r\nHost: api.test\r\nAuthorization: {placeholder}\r\n\r\n"
    with guest.connect(443, "api.test") as connection:
        for entry, expected in [
            ("a-shorter-value", "a-shorter-value"),
            ({"value": VALUE, "headers": ["X-Own"]}, placeholder),
            ({"value": VALUE, "headers": []}, VALUE),
            ({"value": VALUE, "onlyTo": ["other.test"]}, placeholder),
            (None, placeholder),
        ]:
            set_key(node, entry)
            connection.sendall(request.encode())
            answer = b""
            while not answer.endswith((b"0\r\n\r\n", f"key={placeholder} ".encode())):
                answer += connection.recv(9999)
            assert sites.keys() == [expected]
            assert answer.count(placeholder.encode()) == 2


def test_a_binary_answer_keeps_its_length_whatever_the_placeholders_is(guest, placeholder, node):
    set_key(node, "a-shorter-value")
    answer = guest.with_key("https://api.test/echo?type=application/zip")
    assert answer == f"key={placeholder[:15]} "


@both_versions
def test_events_stream_until_the_secret_is_removed(guest, placeholder, node, version):
    command = ("curl", "-sN", "-m30", version, "-H", f"Authorization: {placeholder}")
    with guest.popen(*command, "https://api.test/events") as curl:
        assert curl.stdout.readline().decode() == f"data: {placeholder}\n"
        set_key(node, None)
        assert VALUE.encode() not in curl.stdout.read()
    assert curl.returncode not in (0, 28)
    assert "removed" in guest.record(path="/events", verdict="refused")["reason"]


@both_versions
def test_large_bodies_stream_both_ways(guest, folder, version):
    sent = random.Random(1).randbytes(40 << 20)
    (folder / "sent").write_bytes(sent)
    upload = ("-T", folder / "sent", "-HExpect: 100-continue")
    digest = guest.with_key(version, *upload, "https://api.test/digest")
    assert digest == hashlib.sha256(sent).hexdigest()
    chunked = ("-HTransfer-Encoding: chunked", "-o", folder / "back")
    assert guest.with_key(version, *upload, *chunked, "https://api.test/mirror") == ""
    assert (folder / "back").read_bytes() == sent
    size = ("-o/dev/null", "-w%{size_download} %header{content-length}")
    for host in ("api.test", "other.test"):
        answer = guest.with_key(version, *size, f"https://{host}/large?bytes={64 << 20}")
        assert answer == f"{64 << 20} {64 << 20}"


def test_a_stream_that_nobody_reads_holds_up_no_other(guest):
    script = """const session = require("http2").connect("https://api.test", {
            ca: require("fs").readFileSync(process.env.SSL_CERT_FILE), maxSessionMemory: 99});
        session.on("connect", () => session.setLocalWindowSize(1 << 30));
        const get = () => session.request({":path": "/large?bytes=" + (8 << 20)});
        for (let i = 0; i < 24; i++) get();
        let count = 0;
        setTimeout(() => get().on("data", (piece) => (count += piece.length))
            .on("end", () => process.exit(console.log(String(count)))), 300);"""
    assert guest.run("node", "-e", script) == f"{8 << 20}\n"


def test_many_requests_share_a_connection(guest, placeholder):
    answers = guest.with_key("-Z", "https://api.test/echo?times=500&[1-400]")
    assert len(answers) == len(f"key={placeholder} ") * 400 * 500 and VALUE not in answers
    assert guest.with_key("-I", "--http1.1", "https://api.test/[1-3]").count("200 OK") == 3
    assert (
        guest.with_key("--http1.0", "--no-alpn", "https://api.test/echo") == f"key={placeholder} "
    )


@pytest.mark.parametrize("client", ["grpc", "websocket"])
def test_messages_stream_both_ways_without_it(guest, placeholder, sites, client):
    assert guest.run(sys.executable, "-P", STREAMS, client).split() == [placeholder] * 3
    assert sites.keys() == [VALUE]


def test_it_can_be_bound_to_an_address(node, new_guest, sites):
    make_environment(node, onlyTo=[PUBLIC[0]])
    assert new_guest(environment="app").with_key(f"https://{PUBLIC[0]}/") == "hello"
    assert sites.keys() == [f"Bearer {VALUE}"]


def test_an_upgrade_keeps_the_placeholder_and_the_memory(guest, placeholder, node):
    set_key(node, "a-rotated-value")
    node.call("POST", "/v1/environments/app/upgrade")
    assert guest.variables["KEY"] == placeholder
    assert not guest.call("POST", "/stop", {})["stateReason"]


def test_the_program_works_under_its_confinement(node, guest, placeholder, sites):
    node.environment["FAKE_HOST_EGRESS"] = "../bin/sbx-egress"
    guest.restart_daemon(node)
    assert guest.with_key("https://api.test/echo?coding=br") == f"key={placeholder} "
    assert guest.curl("https://other.test/") == "hello"
    status = subprocess.check_output(["sh", "-c", "cat /proc/$(pidof -s sbx-egress)/status"])
    assert b"Seccomp:\t2" in status
