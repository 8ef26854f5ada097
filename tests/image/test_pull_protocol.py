"""References, and registries that redirect, break off or misbehave."""

import json
import random
import socket
import tarfile

import pytest
from archives import Image, blob_path, digest_of, file
from image_tool import probe, slow
from servers import BASIC, LOGIN, make_certificate, serve

NOISE = random.Random(0).randbytes(100_000)
IMAGE = Image([[file("a", NOISE)]] * 2)
LAYER = IMAGE.layers[0]["digest"]
DIGEST = digest_of(b"")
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
        assert tool.unpack(tool.pull(f"{registry.host}/app", **LOGIN).output).contents == {
            "a": NOISE
        }
        store.answer = lambda _: (
            401,
            {"WWW-Authenticate": f'Bearer realm="http://{store.host}"'},
            b"",
        )
        assert "redirect answered 401" in tool.pull(f"{registry.host}/app", **LOGIN).error
    assert authorizations(store) == {None}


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
        assert tool.pull(f"{registry.host}/app", **LOGIN).result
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
        ((429, {}, b"x" * 200_000), "rate limit"),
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
    assert len(registry.requests) == 4


@slow
def test_stall_times_out(tool):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        reference = f"127.0.0.1:{silent.getsockname()[1]}/a"
        assert "too slow" in tool.pull(reference, "--plain-http").error
