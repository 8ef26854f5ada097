"""Limits on what one client does, and interruptions that are called by their name."""

import contextlib
import ctypes
import json
import time
from pathlib import Path

import pytest
from harness.common import MIB, eventually
from harness.sandbox import Sandbox


def test_a_deep_body_overflows_no_stack(daemon):
    body = '{"labels":' + "[" * 2040 + json.dumps("x" * 40_000) + "]" * 2040 + "}"
    assert "labels" in daemon.error(400, "POST", "/v1/sandboxes", body, once="deep")


def test_cut_output_keeps_both_ends(daemon, sandbox):
    script = "echo first; seq 20000; echo last"
    result = daemon.post(sandbox, "exec", argv=["sh", "-c", script], maxOutputBytes=16)
    assert result["truncated"]
    assert result["stdout"] == "first\n1\n\n[... 108889 bytes left out ...]\n00\nlast\n"


@pytest.mark.parametrize(
    "method,route,word", [("POST", "/stop", "stopped"), ("DELETE", "", "deleted")]
)
def test_a_call_that_somebody_cuts_off_is_no_crash(daemon, method, route, word):
    box = Sandbox(daemon)
    with daemon.open("POST", box.url("/exec"), {"argv": ["sleep", "999"]}, events=True) as stream:
        assert json.loads(stream.readline())["type"] == "started"
        daemon.open(method, box.url(route), {"keepMemory": False} if route else None).read()
        error = json.loads(stream.readline())["error"]
    assert error["code"] == "conflict" and word in error["message"]


def test_the_ninth_import_is_refused_before_its_upload(daemon):
    headers = {"Authorization": f"Bearer {daemon.key}", "Content-Length": str(MIB)}
    with contextlib.ExitStack() as stack:
        for number in range(9):
            upload = stack.enter_context(contextlib.closing(daemon.connection()))
            upload.request("PUT", f"/v1/images/i{number}", b"", headers)
            daemon.call("GET", "/v1/health")
        assert upload.getresponse().status == 503
        assert daemon.new_account().error(400, "PUT", "/v1/images/other", b"no archive")


def test_a_client_that_gives_up_can_take_its_request_back(daemon):
    maker, route = daemon.new_key(scopes=["create"]), "/v1/sandboxes?idempotencyKey="
    kept = maker.call("POST", "/v1/sandboxes", status=201, once="mine")["id"]
    maker.call("POST", f"/v1/sandboxes/{kept}/fork", {"count": 2}, 201, once="sbx-auto-1")
    assert "lifecycle" in maker.error(403, "DELETE", f"{route}mine")
    maker.call("DELETE", f"{route}sbx-auto-1", status=204)
    with daemon.steps.stalled("agent PING"):
        body = {"diskMib": 1112}
        with maker.open("POST", "/v1/sandboxes", body, events=True, once="sbx-auto-2") as it:
            assert json.loads(it.readline())["type"] == "progress"
        eventually(
            lambda: [each["id"] for each in daemon.sandboxes()] == [kept], "only that is left"
        )


@contextlib.contextmanager
def mostly_off_the_loop(daemon):
    """By the CPU that each thread is charged with, so the machine's speed does not matter."""
    pid, clock = daemon.supervisor.process.pid, ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(pid, ctypes.byref(clock)) == 0

    def used():
        of_loop = Path(f"/proc/{pid}/task/{pid}/schedstat").read_text().split()[0]
        return int(of_loop), time.clock_gettime_ns(clock.value)

    before = used()
    yield
    on_loop, in_all = (end - start for start, end in zip(before, used(), strict=True))
    assert on_loop * 2 < in_all


def test_a_large_result_is_written_off_the_loop(daemon, sandbox):
    daemon.monitor(sandbox).guest.files["/run/zeroes"] = "\0" * 4 * MIB
    body = {"argv": ["cat", "/run/zeroes"]}
    with (
        mostly_off_the_loop(daemon),
        daemon.open("POST", f"/v1/sandboxes/{sandbox}/exec", body) as it,
    ):
        text = it.read()
    assert text.count(b"\\u0000") == 4 * MIB


def test_a_large_body_is_read_and_refused_off_the_loop(daemon):
    body = "{" + '"labels":{' + ",".join(f'"{n}":""' for n in range(130_000)) + "}}"
    for route in ("/v1/sandboxes", "/mcp"):
        with mostly_off_the_loop(daemon), daemon.open("POST", route, body.encode()) as response:
            assert response.status == 400 and b"65536" in response.read()
