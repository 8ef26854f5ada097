"""/v1 over HTTP. Every answer is checked against api/openapi.yaml on the way."""

import re

import pytest
from harness.common import MIB


def test_the_owners_key_is_private_and_needed(daemon):
    assert "valid key" in daemon.error(401, "GET", "/v1/status", key=daemon.key[:-1])
    daemon.call("GET", "/v1/status")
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


def test_a_list_shows_each_change_at_once(daemon):
    sandbox = daemon.create(ttlMs=900_000)
    route = f"/v1/sandboxes/{sandbox}"
    for change in (
        lambda: None,
        lambda: daemon.post(sandbox, "pause"),
        lambda: daemon.post(sandbox, "resume"),
        lambda: daemon.call("PATCH", f"{route}/network", {"network": "none"}),
        lambda: daemon.post(sandbox, "extend", byMs=900_000),
        lambda: daemon.post(sandbox, "stop"),
    ):
        change()
        for _ in range(2):
            assert daemon.sandboxes() == [daemon.get(sandbox)]


def test_a_list_is_filtered_by_every_label_that_is_given(daemon):
    both = daemon.create(labels={"team": "web", "tier": "1"})
    daemon.fork(both, labels={"tier": "2"})
    listed = daemon.call("GET", "/v1/sandboxes?label=tier%3D1&label=team")["sandboxes"]
    assert [each["id"] for each in listed] == [both]
    for wrong in ("", "%7B'team'%3A'web'%7D"):
        assert "NAME=VALUE" in daemon.error(400, "GET", f"/v1/sandboxes?label={wrong}")


def test_bad_requests_are_explained_and_create_nothing(daemon):
    for status, method, path, body, message in [
        (400, "POST", "/v1/sandboxes", b"{", "JSON"),
        (400, "POST", "/v1/sandboxes", {"memory": 1}, "memory"),
        (400, "POST", "/v1/sandboxes", {"cpus": 0}, "cpus"),
        (400, "POST", "/v1/sandboxes", {"name": "a'; DROP TABLE sandboxes"}, "name"),
        (400, "POST", "/v1/sandboxes", {"name": "0123456789abcdef"}, "name"),
        (400, "POST", "/v1/sandboxes", {"env": {"A=B": "c"}}, "env"),
        (400, "POST", "/v1/run", {"argv": []}, "argv"),
        (400, "POST", "/v1/run", {"argv": [1]}, "argv"),
        (400, "POST", "/v1/run", {"argv": ["a"], "sandbox": {"odd": 1}}, "odd"),
        (400, "POST", "/v1/run", {"argv": ["a"], "openStdin": True}, "x-ndjson"),
        (413, "POST", "/v1/run", b" " * 3 * MIB, "2 MiB"),
        (400, "GET", "/v1/sandboxes?limit=all", None, "limit"),
        (400, "GET", "/v1/status?x=1", None, "query"),
        (404, "GET", "/v1/sandboxes/%27%20OR%201", None, "no sandbox"),
        (404, "GET", "/v9/sandboxes", None, "no route"),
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


@pytest.mark.parametrize("field", ["cwd", "user"])
def test_a_missing_folder_or_user_is_the_fault_of_that_field(daemon, sandbox, field):
    body = {"argv": ["true"], field: "missing"}
    for route in ("/v1/run", f"/v1/sandboxes/{sandbox}/exec", f"/v1/sandboxes/{sandbox}/commands"):
        error = daemon.call("POST", route, body, 400)["error"]
        assert error["field"] == field and "missing" in error["message"]
    route = f"/v1/sandboxes/{sandbox}/exec"
    assert daemon.call("POST", route, body, 400, events=True)["error"]["field"] == field
    assert daemon.call("POST", route, body | {field: 1}, 400)["error"]["field"] == field
    assert [each["id"] for each in daemon.sandboxes()] == [sandbox]
