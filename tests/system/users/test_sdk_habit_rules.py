"""Listing, waiting, mapping and Python's own types, against a stand-in for the daemon."""

import asyncio
import base64
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path, PurePosixPath, PureWindowsPath

import pytest
from clients.monitor import BUILD, TIMEOUT
from harness.common import eventually
from harness.stand_in import StandIn, events, hold
from sandboxer import AsyncSandbox, Client, Sandbox, errors
from sdk_players import Player, settled

HABITS = Path(__file__).with_name("sdk_habits.mjs")
BOX = "/v1/sandboxes/b"
CREATE, EXEC, START = "POST /v1/sandboxes", f"POST {BOX}/exec", f"POST {BOX}/commands"
STATUS, OUTPUT = f"GET {BOX}/commands/c", f"GET {BOX}/commands/c/output"
STARTED = {"type": "started", "sandboxId": "b", "commandId": "c"}
EXIT = {"type": "exit", "exitCode": 0}
INTERRUPTED_MAP = """
import asyncio, sys, sandboxer
flavor, url = sys.argv[1:]
prefix = "Async" * (flavor == "asyncio")
client = getattr(sandboxer, prefix + "Client")(url, "t", retries=0)
mapping = getattr(sandboxer, prefix + "Sandbox").map(
    lambda box, _: box.run("work"), range(100), concurrency=3, client=client
)
asyncio.run(mapping)
"""


@pytest.fixture
def server():
    with StandIn() as server:
        server.answers = {f"GET {BOX}": {"id": "b"}, "DELETE /v1/sandboxes": 204}
        yield server


@pytest.fixture
def box(server):
    with Client(server.url, "t", retries=0) as client:
        yield Sandbox.get("b", client=client)


@pytest.fixture(params=["blocking", pytest.param("asyncio", marks=pytest.mark.full), "typescript"])
def play(request, server, run_node):
    def run(case, in_python):
        if request.param == "typescript":
            run_node(HABITS, case, server.url)
        else:
            Player(request.param, server.url, run_node).play(case, in_python)

    return run


class Fleet:
    """Answers creates and deletes, and counts the sandboxes. Their commands never end."""

    def __init__(self, server, stalls_after=None):
        self.server, self.stalls_after = server, stalls_after
        self.numbers, self.alive, self.most = itertools.count(), set(), 0
        server.answers[CREATE] = self.create

    def create(self, exchange):
        number = next(self.numbers)
        if self.stalls_after is not None and number >= self.stalls_after:
            return self.boot_endlessly(exchange)
        self.alive.add(name := f"s{number}")
        self.most = max(self.most, len(self.alive))
        self.server.answers |= {
            f"DELETE /v1/sandboxes/{name}": lambda e: (self.alive.discard(name), e.answer(204)),
            f"POST /v1/sandboxes/{name}/exec": events(STARTED, then=hold),
        }
        events({"type": "created", "sandbox": {"id": name}})(exchange)

    def boot_endlessly(self, exchange):
        exchange.begin(200, "application/x-ndjson")
        for _ in range(TIMEOUT * 20):
            exchange.wfile.write(b'{"type": "progress", "message": "booting"}\n')
            time.sleep(0.05)


def stdout(offset, data):
    return {"type": "stdout", "offset": offset, "data": base64.b64encode(data).decode()}


def refusal(message, **fields):
    error = {"code": "invalid_request", "message": message, **fields}
    return lambda e: e.begin(400, "application/json", json.dumps({"error": error}).encode())


def pausing(box, pause, result):
    """Work for map, of the kind that box's class takes."""

    def blocking(one, input):
        time.sleep(pause(input))
        return result(one, input)

    async def in_asyncio(one, input):
        await asyncio.sleep(pause(input))
        return result(one, input)

    return in_asyncio if isinstance(box, AsyncSandbox) else blocking


def test_list_gives_sandboxes_from_every_page(server, play):
    pages = [("a", "next"), ("b", None)]
    server.answers |= {
        "GET /v1/sandboxes": [{"sandboxes": [{"id": id}], "nextCursor": to} for id, to in pages],
        f"DELETE {BOX}": 204,
    }

    async def python(client, box):
        found = await settled(box.list(label={"team": "web"}, client=client))
        assert [one.id for one in found] == ["a", "b"]
        await settled(found[1].delete())

    play("list", python)
    assert [e.query["label"] for e in server.got("GET /v1/sandboxes")] == [["team=web"]] * 2
    assert server.changes() == [f"DELETE {BOX}"]


def test_a_wait_that_times_out_loses_nothing_and_kills_nothing(server, play):
    server.answers |= {
        EXEC: events(STARTED, stdout(0, b"a\xc3"), then=hold),
        STATUS: {"state": "running"},
        OUTPUT: [hold, events(stdout(2, b"\xa9"), EXIT)],
    }

    async def waits(command):
        heard = []
        for timeout in (0.2, 0, timedelta(milliseconds=50)):
            with pytest.raises(TimeoutError, match="still running") as failure:
                await settled(command.wait(timeout, on_stdout=heard.append))
            assert isinstance(failure.value, errors.WaitTimeoutError)
        assert (await settled(command.wait(60, on_stdout=heard.append))).stdout == "aé"
        assert heard == ["a", "é"]
        assert (await settled(command.wait())).stdout == "aé"

    async def python(client, box):
        if isinstance(box, AsyncSandbox):
            async with box.stream("work") as command:
                await waits(command)
        else:
            with box.stream("work") as command:
                await waits(command)

    play("wait", python)
    assert server.changes() == [EXEC]
    assert server.got(OUTPUT)[-1].query["stdoutOffset"] == ["2"]


def test_a_command_that_has_exited_is_never_late(server, play):
    server.answers |= {STATUS: {"state": "exited"}, OUTPUT: events(stdout(0, b"done"), EXIT)}

    async def python(client, box):
        assert (await settled(box.command("c").wait(0))).stdout == "done"

    play("waitForExited", python)


def test_map_keeps_the_order_and_the_bound(server, play):
    fleet = Fleet(server)

    async def python(client, box):
        work = pausing(box, lambda n: 0.01 if n else 0.15, lambda one, n: (n * 2, one.id))
        results = await settled(box.map(work, iter(range(7)), concurrency=3, client=client))
        assert [doubled for doubled, _ in results] == [0, 2, 4, 6, 8, 10, 12]
        assert len({id for _, id in results}) == 7
        assert await settled(box.map(work, [], client=client)) == []
        for mistake in ({"concurrency": 0}, {"name": "a"}):
            with pytest.raises(TypeError, match=min(mistake)):
                await settled(box.map(work, [1], client=client, **mistake))
        with pytest.raises(TypeError, match="map takes"):
            await settled(box.map([1], work, client=client))

    play("map", python)
    assert 2 <= fleet.most <= 3 and not fleet.alive


def test_a_failure_ends_a_map_and_leaves_no_sandbox(server, play):
    fleet = Fleet(server)

    async def python(client, box):
        work = pausing(box, lambda n: 0 if n == 2 else 60, lambda one, n: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            await settled(box.map(work, range(100), concurrency=3, client=client))

    play("failedMap", python)
    assert len(server.got(CREATE)) <= 3 and not fleet.alive


@pytest.mark.parametrize(
    "flavor",
    [
        "blocking",
        "typescript",
        *(pytest.param(name, marks=pytest.mark.full) for name in ("asyncio", "handled")),
    ],
)
def test_ctrl_c_ends_a_map_and_leaves_no_sandbox(server, flavor, run_node, tmp_path):
    fleet = Fleet(server, stalls_after=2)
    command = [sys.executable, "-c", INTERRUPTED_MAP, flavor]
    if case := {"typescript": "interruptedMap", "handled": "handledInterrupt"}.get(flavor):
        command = ["node", shutil.copy(HABITS, tmp_path), case]
    with subprocess.Popen(
        [*command, server.url],
        env=os.environ | {"PYTHONPATH": str(BUILD / "tests/sdk-python")},
        # A job in the background is born ignoring it.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as program:
        try:
            eventually(lambda: len(server.changes()) == 5, "two commands run and a third boots")
            program.send_signal(signal.SIGINT)
            assert program.wait(TIMEOUT) == (0 if flavor == "handled" else -signal.SIGINT)
        finally:
            program.kill()
    assert len(server.got(CREATE)) == 3 and not fleet.alive
    (withdrawal,) = server.got("DELETE /v1/sandboxes")
    assert withdrawal.query["idempotencyKey"][0].startswith("sbx-auto-")


def test_paths_and_timedeltas_in_python(server, box):
    server.answers |= {
        CREATE: events({"type": "created", "sandbox": {"id": "b"}}),
        EXEC: events(STARTED, EXIT),
        f"POST {BOX}/extend": {},
        **dict.fromkeys([f"POST {BOX}/files/move", f"PUT {BOX}/files/content"], 204),
    }
    work = PurePosixPath("/work")

    Sandbox.create(client=box.client, ttl_ms=timedelta(hours=1), volumes={work: "data"})
    assert server.exchanges[-1].json() == {
        "ttlMs": 3_600_000,
        "volumes": [{"name": "data", "path": "/work"}],
    }
    box.run(["cat", work / "a"], cwd=work, env={"A": work}, timeout_ms=timedelta(microseconds=1))
    sent = {"argv": ["cat", "/work/a"], "cwd": "/work", "env": {"A": "/work"}, "timeoutMs": 1}
    assert sent.items() <= server.exchanges[-1].json().items()
    box.run(work / "a b")
    assert server.exchanges[-1].json()["argv"] == ["/work/a b"]
    box.extend(timedelta(minutes=1))
    assert server.exchanges[-1].json() == {"byMs": 60_000}
    box.files.move(work / "a", PureWindowsPath(r"\work\b"))
    assert server.exchanges[-1].json() == {"from": "/work/a", "to": "/work/b", "overwrite": False}
    box.files.write(work / "a", "")
    assert server.exchanges[-1].query["path"] == ["/work/a"]

    with pytest.raises(TypeError, match="timedelta"):
        Sandbox.create(client=box.client, cpus=timedelta(1))
    with pytest.raises(TypeError, match="Path"):
        box.client.create_environment(name="e", files={"/a": work})
    with pytest.raises(TypeError, match="timeout must be seconds"):
        box.command("c").wait("5")


def test_chunks_may_be_text_in_python(server, box):
    def answer(exchange):
        for line in exchange.rfile:
            if line == b"0\r\n":
                break
            lines.append(line.strip())
        exchange.answer(204)

    lines, server.answers[f"PUT {BOX}/files/content"] = [], answer
    box.files.write("/a", ["é", b"z"])
    assert lines == [b"2", "é".encode(), b"1", b"z"]


def test_a_file_url_is_a_local_path_in_typescript(server, run_node):
    server.answers[f"PUT {BOX}/files/content"] = 204
    run_node(HABITS, "paths", server.url)
    assert server.changes() == [f"PUT {BOX}/files/content"]


def test_a_missing_folder_raises_and_the_command_has_its_own_name(server, play):
    server.answers["POST /v1/run"] = refusal('"sandbox.memoryMib" is too low')
    for route in (EXEC, START):
        server.answers[route] = [
            refusal('"cwd" is /nowhere, which does not exist', field="cwd"),
            refusal('"argv" must not be empty', field="argv"),
        ]

    async def python(client, box):
        for call in (box.run, box.start):
            with pytest.raises(errors.InvalidRequestError, match="/nowhere") as missing:
                await settled(call("true", cwd="/nowhere"))
            with pytest.raises(errors.InvalidRequestError, match='^"command" must') as empty:
                await settled(call([]))
            assert (missing.value.field, empty.value.field) == ("cwd", "command")
        with pytest.raises(errors.InvalidRequestError, match='^"memory_mib" is'):
            await settled(box.run_once(client=client))

    play("refusals", python)


@pytest.mark.parametrize(
    ("said", "fields", "shown"),
    [
        ('"memoryMib" is too low', {"field": "memoryMib"}, '"memory_mib" is too low'),
        ('"from" cannot go with "noEnv"', {}, '"from_" cannot go with "no_env"'),
        ('there is no image "myApp"', {}, 'there is no image "myApp"'),
        ('"volumes[0].readOnly" is no boolean', {}, '"volumes[0].read_only" is no boolean'),
        ('"labels.ttlMs" is too long', {}, '"labels.ttlMs" is too long'),
        ('it takes no query parameter "maxLen"', {}, 'it takes no query parameter "max_len"'),
        ('open "ttlMs"', {"errno": "EINVAL"}, 'open "ttlMs"'),
        (
            'unknown field "memoryMb"; the fields are: Idempotency-Key, from, memoryMib',
            {},
            'unknown field "memory_mb" (did you mean "memory_mib"?); '
            "the fields are: from_, memory_mib",
        ),
    ],
)
def test_errors_spell_fields_as_python_does(server, box, said, fields, shown):
    server.answers[CREATE] = refusal(said, **fields)
    with pytest.raises(errors.InvalidRequestError) as refused:
        Sandbox.create(client=box.client)
    assert str(refused.value) == shown
    assert refused.value.field == ("memory_mib" if "field" in fields else None)


@pytest.mark.parametrize("picture", ["abcde", "é", 7])
def test_a_picture_that_is_not_base64_is_left_out(server, box, picture):
    server.answers[f"POST {BOX}/code"] = {"results": [{"text": "a", "png": picture, "pdf": "eA=="}]}
    (result,) = box.client.run_code("b", code="x").results
    assert (result.text, result.png, result.pdf) == ("a", None, b"x")
