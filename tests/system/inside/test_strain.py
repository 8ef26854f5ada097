"""What one client or guest does holds up no other."""

import contextlib
from pathlib import Path

import pytest
from harness.common import MIB
from harness.leftovers import daemon_pids


@contextlib.contextmanager
def mostly_off_the_loop(daemon):
    """By the CPU that each thread is charged with, so the machine's speed does not matter."""
    pid = daemon_pids(daemon)[1]

    def ticks():
        stats = (Path(f"/proc/{pid}{part}/stat").read_text() for part in (f"/task/{pid}", ""))
        return [sum(map(int, each.rpartition(")")[2].split()[11:13])) for each in stats]

    before = ticks()
    yield
    on_loop, in_all = (end - start for start, end in zip(before, ticks(), strict=True))
    assert on_loop * 2 < in_all


@pytest.mark.full
def test_a_large_result_is_written_off_the_loop(daemon, sandbox):
    body = {"argv": ["head", "-c", str(4 * MIB), "/dev/zero"]}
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
            assert response.status == 400 and b"65536 values" in response.read()
