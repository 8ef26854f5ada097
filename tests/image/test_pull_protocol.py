"""References, and registries that redirect, break off or misbehave."""

import json
import multiprocessing
import random
import socket
import tarfile
import threading
from concurrent.futures import ProcessPoolExecutor

import pytest
from archives import Image, blob_path, digest_of, file
from harness.own_network import enter_own_network
from image_tool import probe, slow
from servers import BASIC, LOGIN, LOOPBACK, make_certificate, serve

NOISE = random.Random(0).randbytes(100_000)
IMAGE = Image([[file("a", NOISE)]] * 2)
LAYER = IMAGE.layers[0]["digest"]
DIGEST = digest_of(b"")
REGISTRY, STORE, HIDDEN = "10.9.0.1", "10.9.0.2", "10.9.0.3"
HUB = "https://registry-1.docker.io/v2"


def honest(request, image=IMAGE):
    name = request.path.rpartition("/")[2]
    return 200, {}, image.blobs[blob_path(image.manifest if name == "latest" else {"digest": name})]


def authorizations(server):
    return {request.headers.get("Authorization") for request in server.requests}


@pytest.mark.parametrize(
    ("reference", "url", "full_name"),
    [
        ("debian", f"{HUB}/library/debian", "docker.io/library/debian:latest"),
        ("debian:12.1", f"{HUB}/library/debian", "docker.io/library/debian:12.1"),
        ("docker.io/debian", f"{HUB}/library/debian", "docker.io/library/debian:latest"),
        (f"a/b:1@{DIGEST}", f"{HUB}/a/b", f"docker.io/a/b@{DIGEST}"),
        ("localhost/a", "https://localhost/v2/a", "localhost/a:latest"),
        ("[::1]:5000/a/b__c:V_1", "https://[::1]:5000/v2/a/b__c", "[::1]:5000/a/b__c:V_1"),
    ],
)
def test_references_are_read_without_connecting(reference, url, full_name):
    assert probe("tls", reference).stdout.split() == [url, full_name]


@pytest.mark.parametrize(
    "reference",
    ["", "Debian", "a:", "a//b", "a/../b", "a@sha256:12", "https://localhost/a", "a?b", "a" * 256],
)
def test_bad_references(reference):
    run = probe("tls", reference)
    assert run.returncode == 1 and "write it as" in run.stdout


@pytest.mark.parametrize(
    ("flag", "reference", "url", "allowed"),
    [
        ("tls", "registry.invalid/a", "https://other.invalid/", True),
        ("tls", "registry.invalid/a", "http://registry.invalid/", False),
        ("tls", "registry.invalid/a", "http://127.0.0.1/", False),
        ("tls", "localhost/a", "http://[::1]:1/", True),
        ("tls", "localhost/a", "http://127.0.0.1.invalid/", False),
        ("tls", "localhost/a", "http://localhost@other.invalid/", False),
        ("plain", "registry.invalid/a", "http://other.invalid/", True),
        ("plain", "registry.invalid/a", "ftp://other.invalid/", False),
        ("plain", "debian", "http://other.invalid/", False),
    ],
)
def test_where_plain_http_is_allowed_without_connecting(flag, reference, url, allowed):
    assert (probe(flag, reference, url).returncode == 0) == allowed


@pytest.mark.parametrize(
    ("request_text", "cause"),
    [
        (b'{"password": "hunter2', "not one JSON object"),
        (b"{}", "reference"),
        (b'{"reference": "", "pasword": "hunter2"}', "unknown field"),
        (b'{"reference": "", "password": "hunter2"}', "needs a username"),
        (b'{"reference": "me:hunter2@localhost/a"}', "write it as"),
    ],
)
def test_bad_requests_do_not_echo_the_password(tool, request_text, cause):
    error = tool.run(["pull"], stdin=request_text).error
    assert cause in error and "hunter2" not in error


def test_repeated_layer_is_fetched_once(tool):
    with serve(honest) as registry:
        pulled = tool.pull(f"{registry.host}/app", **LOGIN)
    assert [request.path.endswith(LAYER) for request in registry.requests].count(True) == 1
    assert authorizations(registry) == {None}
    with tarfile.open(pulled.output) as layout:
        assert sorted(layout.getnames()) == sorted(IMAGE.oci_members())


def test_credentials_do_not_follow_redirects(tool):
    def redirect_blobs(request):
        if request.headers.get("Authorization") != BASIC:
            return 401, {"WWW-Authenticate": 'Basic realm="x"'}, b""
        if "/blobs/" in request.path:
            return 307, {"Location": f"http://{store.host}{request.path}"}, b"moved"
        return honest(request)

    with serve(honest) as store, serve(redirect_blobs) as registry:
        pulled = tool.pull(f"{registry.host}/app", **LOGIN, **LOOPBACK)
        assert tool.unpack(pulled.output).contents == {"a": NOISE}
        for challenge in ('Basic realm="x"', f'Bearer realm="http://{store.host}"'):
            store.answer = lambda _, asked=challenge: (401, {"WWW-Authenticate": asked}, b"")
            assert "answered 401" in tool.pull(f"{registry.host}/app", **LOGIN, **LOOPBACK).error
    assert authorizations(store) == {None}


def redirect_to(host, request):
    return 307, {"Location": f"http://{host}/moved{request.path}"}, b""


def with_login(answer):
    refusal = 401, {"WWW-Authenticate": 'Basic realm="x"'}, b""
    return lambda it: answer(it) if it.headers.get("Authorization") == BASIC else refusal


def test_a_redirect_within_the_registry_keeps_the_login(tool):
    def move(request):
        return honest(request) if "moved" in request.path else redirect_to(registry.host, request)

    with serve(with_login(move)) as registry:
        assert tool.pull(f"{registry.host}/app", **LOGIN).result


def test_the_target_of_a_redirect_gets_an_anonymous_token_of_its_own(tool):
    def mirror(request):
        if request.path == "/token":
            return 200, {}, b'{"token": "t"}'
        if request.headers.get("Authorization") == "Bearer t":
            return honest(request)
        return 401, {"WWW-Authenticate": f'Bearer realm="http://{store.host}/token"'}, b""

    with serve(mirror) as store, serve(with_login(lambda r: redirect_to(store.host, r))) as front:
        assert tool.pull(f"{front.host}/app", **LOGIN, **LOOPBACK).result
    assert authorizations(store) == {None, "Bearer t"}
    assert authorizations(front) == {None, BASIC}


def test_a_link_that_has_expired_is_asked_for_again(tool):
    with (
        serve(failing_first(honest, 401)) as store,
        serve(lambda request: redirect_to(store.host, request)) as registry,
    ):
        assert tool.pull(f"{registry.host}/app", **LOOPBACK).result


@pytest.mark.parametrize("request_fields", [{}, {"rules": {}, "byOperator": True}])
@pytest.mark.parametrize("way", ["redirect", "realm", "another name"])
def test_an_operators_registry_leads_to_nothing_else_that_is_internal(tool, way, request_fields):
    def lead_away(request):
        if way == "realm":
            return 401, {"WWW-Authenticate": f'Bearer realm="http://{hidden.host}"'}, b""
        alias = f"localhost:{registry.server_port}"
        return redirect_to(hidden.host if way == "redirect" else alias, request)

    with serve(honest) as hidden, serve(lead_away) as registry:
        assert "--allow-internal" in tool.pull(f"{registry.host}/app", **request_fields).error
    assert (len(registry.requests), hidden.requests) == (1, [])


def test_others_may_not_name_an_internal_registry(tool):
    with serve(honest) as registry:
        assert "--allow-internal" in tool.pull(f"{registry.host}/app", rules={}).error
    assert not registry.requests


def pull_through_proxy(tool, target):
    """The proxy plays the registry, and the target of its redirects. Gives the hosts asked for."""

    def answer(request):
        is_registry = request.headers["Host"] == REGISTRY
        return redirect_to(target, request) if is_registry else honest(request)

    with serve(answer) as proxy:
        fields = {"environment": {"http_proxy": f"http://{proxy.host}"}, "byOperator": True}
        pulled = tool.pull(f"{REGISTRY}/a", "--plain-http", rules={"allowed": [STORE]}, **fields)
    return pulled, {request.headers["Host"] for request in proxy.requests}


def test_an_operators_proxy_is_used_but_not_for_what_is_internal(tool):
    apart = multiprocessing.get_context("fork"), enter_own_network, (REGISTRY, STORE, HIDDEN)
    with ProcessPoolExecutor(1, *apart) as process:
        pulled, hosts = process.submit(pull_through_proxy, tool, HIDDEN).result()
        assert "--allow-internal" in pulled.error and hosts == {REGISTRY}
        pulled, hosts = process.submit(pull_through_proxy, tool, STORE).result()
        assert pulled.result and hosts == {REGISTRY, STORE}


def failing_first(answer, *statuses, headers=()):
    left = list(statuses)
    return lambda request: (left.pop(0), dict(headers), b"") if left else answer(request)


@pytest.mark.parametrize("status", [408, 429, 500, 503])
def test_a_busy_registry_is_waited_for(tool, status):
    with serve(failing_first(honest, status)) as registry:
        assert tool.pull(f"{registry.host}/app").result


def test_a_busy_token_server_is_waited_for_as_long_as_it_asks(tool):
    def answer(request):
        if request.path == "/token":
            return issue(request)
        challenge = {"WWW-Authenticate": f'Bearer realm="http://{registry.host}/token"'}
        return honest(request) if "Authorization" in request.headers else (401, challenge, b"")

    issue = failing_first(lambda _: (200, {}, b'{"token": "t"}'), 429, headers={"Retry-After": 2})
    with serve(answer) as registry:
        pulled = tool.pull(f"{registry.host}/app")
    assert pulled.result and "answered 429; trying again in 2 s" in str(pulled.lines)


@pytest.mark.parametrize("when", ["86400", "Fri, 01 Jan 2100 00:00:00 GMT"])
def test_a_wait_beyond_the_limit_is_not_begun(tool, when):
    with serve(failing_first(honest, 429, headers={"Retry-After": when})) as registry:
        assert "asks for a wait of" in tool.pull(f"{registry.host}/app").error
    assert len(registry.requests) == 1


def test_password_goes_to_the_realm_alone_and_tokens_are_renewed(tool):
    unused = []

    def issue(request):
        unused.append(f"Bearer t{len(issuer.requests)}")
        return 200, {}, json.dumps({"access_token": unused[-1].split()[1]}).encode()

    def take_each_token_once(request):
        if request.headers.get("Authorization") in unused:
            unused.clear()
            return honest(request)
        bearer = f'bearer Service="a,\\"b" , realm="http://{issuer.host}/?x=1",error=invalid_token'
        return 401, {"WWW-Authenticate": f'Basic realm="other", {bearer}'}, b""

    with serve(issue) as issuer, serve(take_each_token_once) as registry:
        assert tool.pull(f"{registry.host}/app", **LOGIN, **LOOPBACK).result
    assert authorizations(issuer) == {BASIC}
    assert authorizations(registry) == {None, "Bearer t1", "Bearer t2", "Bearer t3"}
    query = {"x": ["1"], "service": ['a,"b'], "scope": ["repository:app:pull"]}
    assert issuer.requests[0].query == query


@pytest.mark.parametrize("body", [b"nonsense", b'{"token": "a\\r\\nX-Extra: 1"}'])
def test_unusable_token(tool, body):
    def answer(request):
        challenge = {"WWW-Authenticate": f'Bearer realm="http://{registry.host}/token"'}
        return (200, {}, body) if request.path == "/token" else (401, challenge, b"")

    with serve(answer) as registry:
        assert "no usable token" in tool.pull(f"{registry.host}/app").error


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ((302, {"Location": "/again"}, b""), "over 10 redirects"),
        ((200, {"Docker-Content-Digest": DIGEST}, b"{}"), "the digest is"),
        ((200, {"Docker-Content-Digest": DIGEST}, b'{"fsLayers": []}'), "schema version"),
        ((200, {}, b"<html>"), "malformed JSON"),
        ((200, {}, b" " * ((8 << 20) + 1)), "over 8 MiB"),
        ((429, {"Retry-After": 3600}, b"x" * 200_000), "rate limit"),
        ((401, {"WWW-Authenticate": "Bearer"}, b""), "not a valid http"),
    ],
    ids=range(7),
)
def test_bad_answers(tool, answer, cause):
    with serve(lambda _: answer) as registry:
        assert cause in tool.pull(f"{registry.host}/app").error


def test_redirect_to_a_file_is_refused(tool, tmp_path):
    (tmp_path / "manifest").write_bytes(IMAGE.blobs[blob_path(IMAGE.manifest)])
    with serve(lambda _: (302, {"Location": f"file://{tmp_path}/manifest"}, b"")) as registry:
        assert "not a valid http" in tool.pull(f"{registry.host}/app").error


def test_manifest_must_match_the_digest_asked_for(tool):
    manifest = IMAGE.blobs[blob_path(IMAGE.manifest)]
    with serve(lambda _: (200, {"Docker-Content-Digest": digest_of(manifest)}, manifest)) as liar:
        assert f"not {DIGEST}" in tool.pull(f"{liar.host}/app@{DIGEST}").error


def test_layer_far_smaller_than_claimed_fails_at_once(tool):
    image = Image([[file("a")]])
    image.layers[0]["size"] = 60 << 30
    image.seal()
    with serve(lambda request: honest(request, image)) as registry:
        assert f"not {60 << 30}" in tool.pull(f"{registry.host}/app").error


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_broken_download_is_resumed(tool, knows_ranges):
    def break_off_once(request):
        status, headers, body = honest(request)
        if not request.path.endswith(LAYER):
            return status, headers, body
        if "Range" not in request.headers:
            return status, {"Content-Length": len(body)}, body[:30_000]
        rest = {"Content-Range": f"bytes 30000-{len(body) - 1}/{len(body)}"}
        return (206, rest, body[30_000:]) if knows_ranges else (status, headers, body)

    with serve(break_off_once) as registry:
        pulled = tool.pull(f"{registry.host}/app")
    assert registry.requests[-1].headers["Range"] == "bytes=30000-"
    assert tool.unpack(pulled.output).contents == {"a": NOISE}


def test_tls_is_verified_and_never_dropped_for_a_bad_certificate(tool, tmp_path):
    certificate = make_certificate(tmp_path)
    with serve(honest, certificate) as registry:
        assert "certificate authority" in tool.pull(f"{registry.host}/app").error
        assert registry.requests == []
        trusting = {"SSL_CERT_FILE": str(certificate[0])}
        assert tool.pull(f"{registry.host}/app", environment=trusting).result


def test_nothing_listening(tool):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert (
            "check the registry's name" in tool.pull(f"127.0.0.1:{unused.getsockname()[1]}/a").error
        )


@slow
def test_retries_end(tool):
    with serve(lambda _: (503, {}, b"")) as registry:
        assert "answered 503" in tool.pull(f"{registry.host}/app").error
    assert len(registry.requests) == 9


@slow
def test_a_stall_is_followed_by_another_try(tool):
    def stall_once(request):
        if len(registry.requests) == 1:
            ended.wait(300)
        return honest(request)

    ended = threading.Event()
    with serve(stall_once) as registry:
        pulled = tool.pull(f"{registry.host}/app")
        ended.set()
    assert pulled.result


@slow
def test_stall_times_out(tool):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        reference = f"127.0.0.1:{silent.getsockname()[1]}/a"
        assert "too slow" in tool.pull(reference, "--plain-http").error
