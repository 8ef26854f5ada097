"""/v1 over HTTP. Every answer is checked against api/openapi.yaml on the way."""

import base64
import json
import re

import pytest
from harness.common import MIB, eventually, private_kib
from harness.daemon import OPENAPI
from harness.leftovers import daemon_pids
from harness.routes import ROUTES

METHODS = ("get", "post", "put", "patch", "delete")
DOCUMENTED = {
    (method.upper(), re.sub(r"{\w+}", "{}", path))
    for path, item in OPENAPI["paths"].items()
    for method in item
    if method in METHODS
}


def output_of(events, stream):
    return b"".join(base64.b64decode(e["data"]) for e in events if e["type"] == stream)


def test_the_openapi_file_lists_exactly_the_routes():
    assert {(route.method, route.pattern) for route in ROUTES} == DOCUMENTED


def test_the_owners_key_is_private_and_needed(daemon):
    assert "valid key" in daemon.error(401, "GET", "/v1/status", key=daemon.key[:-1])
    assert daemon.call("GET", "/v1/status")["storage"] == "reflink"
    assert (daemon.home / "owner.key").stat().st_mode & 0o077 == 0
    for file in (daemon.home / "data/db").iterdir():
        assert daemon.key.encode() not in file.read_bytes()


def test_create_get_list_in_pages_and_delete(daemon):
    made = [daemon.call("POST", "/v1/sandboxes", {"name": f"n{i}"}, status=201) for i in range(2)]
    made.append(daemon.call("POST", "/v1/sandboxes", events=True)[-1]["sandbox"])
    assert daemon.call("GET", "/v1/sandboxes/n1") == made[1]

    first = daemon.call("GET", "/v1/sandboxes?limit=2")
    second = daemon.call("GET", f"/v1/sandboxes?limit=2&cursor={first['nextCursor']}")
    assert first["sandboxes"] + second["sandboxes"] == made and second["nextCursor"] is None

    daemon.call("DELETE", "/v1/sandboxes/n0", status=204)
    daemon.error(404, "GET", f"/v1/sandboxes/{made[0]['id']}")
    assert daemon.call("POST", "/v1/sandboxes", {"name": "n0"}, status=201)["id"] != made[0]["id"]


def test_exec_gathers_output_as_text_or_base64(daemon, sandbox):
    path = f"/v1/sandboxes/{sandbox}/exec"
    script = r"cat; printf '\377' >&2; exit 4"
    result = daemon.call("POST", path, {"argv": ["sh", "-c", script], "input": "héllo"})
    assert (result["stdout"], result["stderr"], result["exitCode"]) == ("héllo", "\ufffd", 4)
    result = daemon.call("POST", path, {"argv": ["cat"], "input": "AP8=", "encoding": "base64"})
    assert result["stdout"] == "AP8=" and not result["truncated"]
    result = daemon.call("POST", path, {"argv": ["sleep", "99"], "timeoutMs": 100})
    assert (result["exitCode"], result["signal"], result["timedOut"]) == (124, 9, True)


@pytest.mark.full
def test_gathered_output_is_cut_between_characters_and_says_so(daemon):
    script = "letters() { head -c 2097151 /dev/zero | tr '\\0' x; }; letters; printf é.é; letters"
    result = daemon.call("POST", "/v1/run", {"argv": ["sh", "-c", script]})
    half = "x" * (2 * MIB - 1)
    assert result["truncated"] and result["stdout"] == f"{half}\n[... 5 bytes left out ...]\n{half}"


def test_a_list_is_filtered_by_every_label_that_is_given(daemon):
    both = daemon.create(labels={"team": "web", "tier": "1"})
    daemon.fork(both, labels={"tier": "2"})
    listed = daemon.call("GET", "/v1/sandboxes?label=tier%3D1&label=team")["sandboxes"]
    assert [each["id"] for each in listed] == [both]
    for wrong in ("", "%7B'team'%3A'web'%7D"):
        assert "NAME=VALUE" in daemon.error(400, "GET", f"/v1/sandboxes?label={wrong}")


def test_a_command_outlives_its_request_and_takes_input_and_signals(daemon, sandbox):
    body = {"argv": ["sh", "-c", "echo one; cat; echo three; exec sleep 999"], "openStdin": True}
    with daemon.open("POST", f"/v1/sandboxes/{sandbox}/exec", body, events=True) as stream:
        command = f"/v1/sandboxes/{sandbox}/commands/{json.loads(stream.readline())['commandId']}"
    daemon.call("POST", f"{command}/stdin?close=false", b"t", status=204)
    daemon.call("POST", f"{command}/stdin", b"wo\n", status=204)
    assert "closed" in daemon.error(409, "POST", f"{command}/stdin", b"late")
    eventually(lambda: daemon.sh(sandbox, "pidof sleep || true"), "it has read its input")
    daemon.call("POST", f"{command}/signal", {"signal": 15}, status=204)

    events = daemon.call("GET", f"{command}/output?stdoutOffset=4", events=True)
    assert output_of(events, "stdout") == b"two\nthree\n" and events[1]["offset"] == 4
    assert events[-1] == {"type": "exit", "exitCode": 143, "signal": 15, "timedOut": False}
    assert "past" in daemon.error(400, "GET", f"{command}/output?stdoutOffset=99")
    daemon.error(404, "GET", f"/v1/sandboxes/{sandbox}/commands/other/output")


@pytest.mark.full
def test_a_reader_that_stalls_holds_back_only_its_command(daemon, sandbox):
    before = private_kib(daemon_pids(daemon)[1])
    with daemon.open("POST", f"/v1/sandboxes/{sandbox}/exec", {"argv": ["yes"]}, events=True):

        def is_held():
            written = "grep wchar /proc/$(pidof yes)/io"
            first, second = daemon.sh(sandbox, f"{written}; sleep 1; {written}").splitlines()
            return first == second

        eventually(is_held, "the command is held back")
        assert private_kib(daemon_pids(daemon)[1]) < before + 4096


def test_bad_requests_are_explained_and_create_nothing(daemon):
    for status, method, path, body, message in [
        (400, "POST", "/v1/sandboxes", b"{", "malformed JSON"),
        (400, "POST", "/v1/sandboxes", {"memory": 1}, 'unknown field "memory"'),
        (400, "POST", "/v1/sandboxes", {"cpus": 0}, "from 1 to 32"),
        (400, "POST", "/v1/sandboxes", {"name": "a'; DROP TABLE sandboxes"}, "letters"),
        (400, "POST", "/v1/sandboxes", {"name": "0123456789abcdef"}, "look like an id"),
        (400, "POST", "/v1/sandboxes", {"env": {"A=B": "c"}}, "without '='"),
        (400, "POST", "/v1/run", {"argv": []}, "at least the program"),
        (400, "POST", "/v1/run", {"argv": [1]}, "must hold strings"),
        (400, "POST", "/v1/run", {"argv": ["a"], "sandbox": {"x": 1}}, 'unknown field "x"'),
        (400, "POST", "/v1/run", {"argv": ["a"], "openStdin": True}, "x-ndjson"),
        (413, "POST", "/v1/run", b" " * 3 * MIB, "2 MiB"),
        (400, "GET", "/v1/sandboxes?limit=all", None, "whole number"),
        (400, "GET", "/v1/status?x=1", None, "no query"),
        (404, "GET", "/v1/sandboxes/%27%20OR%201", None, "no sandbox"),
        (404, "GET", "/v2/sandboxes", None, "no route"),
        (405, "PUT", "/v1/sandboxes", None, "POST, GET"),
    ]:
        assert message in daemon.error(status, method, path, body)
    assert not daemon.sandboxes()


def test_requests_can_be_pipelined_and_ambiguous_ones_are_refused(daemon):
    head = f"GET /v1/status HTTP/1.1\r\nAuthorization: Bearer {daemon.key}\r\n".encode()

    def statuses(raw):
        with daemon.connection().sock as connection, connection.makefile("rb") as answers:
            connection.sendall(raw)
            return re.findall(rb"HTTP/1.1 (\d+)", answers.read())

    assert statuses((head + b"\r\n") * 2 + head + b"Connection: close\r\n\r\n") == [b"200"] * 3
    for ambiguous in (
        b"Content-Length: 0\r\nContent-Length: 1\r\n",
        b"Content-Length: 3\r\nTransfer-Encoding: chunked\r\n",
        b"X: folded\r\n line\r\n",
        b"X: bare\rreturn\r\n",
    ):
        assert statuses(head + ambiguous + b"\r\n" + head + b"\r\n") == [b"400"]
