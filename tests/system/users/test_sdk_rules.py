"""What both SDKs send and make of an answer, against a stand-in for the daemon.

Each test sets the stage, and plays it with Python or with the same case in sdk_rules.mjs.
"""

import asyncio
import base64
import json
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath

import pytest
from harness.common import MIB
from harness.stand_in import StandIn, cut, events, hold
from sandboxer import AsyncClient, AsyncSandbox, Client, Sandbox, errors

RULES = Path(__file__).with_name("sdk_rules.mjs")
CREATE, FORK, WITHDRAW = "POST /v1/sandboxes", "POST /v1/sandboxes/b/fork", "DELETE /v1/sandboxes"
EXEC, CONTENT = "POST /v1/sandboxes/b/exec", "/v1/sandboxes/b/files/content"
BOOTING = {"type": "progress", "message": "booting"}
CREATED = {"type": "created", "sandbox": {"id": "b"}}


@pytest.fixture
def server():
    with StandIn() as server:
        server.answers = {"GET /v1/sandboxes/b": {"id": "b"}, WITHDRAW: 204}
        yield server


@pytest.fixture
def box(server):
    with Client(server.url, "t", retries=1) as client:
        yield Sandbox.get("b", client=client)


@pytest.fixture(params=["python", "typescript"])
def play(request, server, run_node):
    def run(case, in_python, *arguments):
        if request.param == "python":
            in_python()
        else:
            run_node(RULES, case, server.url, *map(json.dumps, arguments))

    return run


def in_asyncio(server, use):
    async def main():
        async with AsyncClient(server.url, "t", retries=1) as client:
            await use(await AsyncSandbox.get("b", client=client))

    return lambda: asyncio.run(main())


def keys_of(server, route):
    return {exchange.headers["Idempotency-Key"] for exchange in server.got(route)}


def withdrawn(server):
    return {exchange.query["idempotencyKey"][0] for exchange in server.got(WITHDRAW)}


def output(*pieces):
    """Each is an offset and the bytes of stdout there."""
    lines = [
        {"type": "stdout", "offset": offset, "data": base64.b64encode(data).decode()}
        for offset, data in pieces
    ]
    started = {"type": "started", "sandboxId": "b", "commandId": "c"}
    return events(started, *lines, {"type": "exit", "exitCode": 0})


def test_an_exception_takes_a_create_and_a_fork_back(server, box, play):
    server.answers |= dict.fromkeys([CREATE, FORK], events(BOOTING, then=hold))

    def interrupt(message):
        raise KeyboardInterrupt

    def python():
        with pytest.raises(KeyboardInterrupt):
            Sandbox.create(client=box.client, on_progress=interrupt)
        with pytest.raises(KeyboardInterrupt):
            box.fork(on_progress=interrupt)

    play("exception", python)
    assert len(withdrawn(server)) == 2
    assert withdrawn(server) == keys_of(server, CREATE) | keys_of(server, FORK)
    # That is what tells the daemon to do the same for a program that is killed.
    assert all(key.startswith("sbx-auto-") for key in withdrawn(server))


def test_cancelling_takes_a_create_and_a_fork_back(server, play):
    server.answers |= dict.fromkeys([CREATE, FORK], events(BOOTING, then=hold))

    async def python(box):
        for make in (box.client.create_sandbox, box.fork):
            task = asyncio.create_task(make(on_progress=lambda _: asyncio.current_task().cancel()))
            await asyncio.wait([task])
            assert task.cancelled()

    play("abort", in_asyncio(server, python))
    assert len(withdrawn(server)) == 2
    assert withdrawn(server) == keys_of(server, CREATE) | keys_of(server, FORK)


@pytest.mark.parametrize(
    ("answers", "own_key", "is_taken_back"),
    [([cut], None, True), ([cut, 403], None, True), ([403], None, False), ([cut], "mine", False)],
    ids=["retries run out", "refused after a lost answer", "refused", "the caller's key"],
)
def test_a_create_that_fails(server, box, play, answers, own_key, is_taken_back):
    server.answers |= {CREATE: list(answers), WITHDRAW: [cut, 204]}

    def python():
        with pytest.raises(errors.SandboxerError):
            Sandbox.create(client=box.client, idempotency_key=own_key)

    play("failedCreate", python, own_key)
    assert len(keys_of(server, CREATE)) == 1
    assert withdrawn(server) == (keys_of(server, CREATE) if is_taken_back else set())
    assert len(server.got(WITHDRAW)) == 2 * is_taken_back


def test_a_create_that_cannot_be_taken_back_says_so(server, box, play):
    server.answers |= {CREATE: 500, WITHDRAW: 403}

    def python():
        with pytest.raises(errors.ApiError, match="refused with 500") as failure:
            Sandbox.create(client=box.client)
        assert f"delete_sandboxes_of_request(idempotency_key='{withdrawn(server).pop()}')" in str(
            failure.value.__notes__
        )

    play("leftBehind", python)


def test_deletes_are_repeated(server, box, play):
    server.answers |= {
        "DELETE /v1/sandboxes/b": [cut, 404],
        "DELETE /v1/snapshots/s": [503, 204],
        "DELETE /v1/keys/k": [cut, 404],
    }

    def python():
        box.delete()
        box.client.delete_snapshot("s")
        assert box.client.revoke_key("k") == []
        with pytest.raises(errors.NotFoundError):
            box.delete()

    play("deletes", python)
    assert len(server.changes()) == 7


def test_label_filters(server, box, play):
    pages = [{"sandboxes": [], "nextCursor": cursor} for cursor in ("next", None)]
    server.answers["GET /v1/sandboxes"] = pages

    def python():
        for label in ({"team": "a&b", "tier": "x=y"}, ["team", "tier=1"], "team=web"):
            list(box.client.list_sandboxes(label=label))

    play("labels", python)
    both = ["team=a&b", "tier=x=y"]
    sent = [exchange.query["label"] for exchange in server.got("GET /v1/sandboxes")]
    assert sent == [both, both, ["team", "tier=1"], ["team=web"]]


def test_an_argument_of_the_wrong_type_is_never_sent(server, box, play):
    client = box.client
    mistakes = [
        ("label", lambda: list(client.list_sandboxes(label=7))),
        ("label", lambda: list(client.list_sandboxes(label={"team": None}))),
        ("label", lambda: list(client.list_sandboxes(label={"a=b": "c"}))),
        ("label", lambda: list(client.list_sandboxes(label=[("team", "web")]))),
        ("sandbox_id", lambda: list(client.list_snapshots(sandbox_id=box))),
        ("an id or a name", lambda: client.delete_sandbox(None)),
        ("an id or a name", lambda: client.delete_sandbox(box)),
        ("path", lambda: box.files.exists(["/a"])),
        ("mode", lambda: box.files.write("/a", "", mode=0o644)),
        ("recursive", lambda: box.files.remove("/a", recursive="no")),
        ("content", lambda: box.files.write("/a", None)),
        ("content", lambda: box.files.write("/a", {"a": 1})),
        ("max_output", lambda: box.run("true", max_output=-1)),
        ("callback", lambda: box.run("true", on_stdout=[])),
        ("AsyncSandbox", lambda: box.run("true", on_stdout=asyncio.sleep)),
    ]

    def python():
        for complaint, mistake in mistakes:
            with pytest.raises(TypeError, match=complaint):
                mistake()

    play("wrongTypes", python)
    assert {exchange.route for exchange in server.exchanges} == {"GET /v1/sandboxes/b"}


def test_times_and_paths_in_a_query(server, box, play):
    server.answers |= {"GET /v1/usage": {}, "GET /v1/sandboxes/b/files/stat": {}}
    moment = datetime(2026, 1, 31, 12, tzinfo=UTC)

    def python():
        box.client.get_usage(from_=moment)
        box.files.stat(PurePosixPath("/a"))

    play("timesAndPaths", python)
    assert server.got("GET /v1/usage")[0].query["from"] == ["2026-01-31T12:00:00.000Z"]
    assert server.exchanges[-1].query["path"] == ["/a"]


def test_async_callbacks_are_awaited(server, play):
    server.answers |= {EXEC: output((0, b"a"), (1, b"b")), CREATE: events(BOOTING, CREATED)}

    async def python(box):
        seen = []

        async def note(text):
            await asyncio.sleep(0)
            seen.append(text)

        async def fail(text):
            raise OSError("the sink broke")

        await box.client.create_sandbox(on_progress=note)
        await box.run("true", on_stdout=note)
        assert seen == ["booting", "a", "b"]
        with pytest.raises(OSError, match="the sink broke"):
            await box.run("true", on_stdout=fail)

    play("callbacks", in_asyncio(server, python))
    assert server.changes()[-1] == "POST /v1/sandboxes/b/commands/c/signal"


def test_an_abort_does_not_wait_for_a_callback(server, run_node):
    server.answers[EXEC] = output((0, b"a"))
    run_node(RULES, "stuckCallback", server.url)


@pytest.mark.parametrize(
    ("pieces", "most", "text", "raw"),
    [
        ([(0, "01234"), (5, "56789")], 10, "0123456789", "0123456789"),
        ([(0, "0123456789")], 4, "01\n[... 6 bytes left out ...]\n89", "0189"),
        (list(enumerate("0123456789")), 5, "01\n[... 5 bytes left out ...]\n789", "01789"),
        ([(0, "aé--éz")], 4, "a\n[... 6 bytes left out ...]\nz", "aéz"),
        ([(100, "0123456789")], 8, "\n[... 102 bytes left out ...]\n23456789", "23456789"),
        ([(0, "ab"), (7, "yz")], 10, "ab\n[... 5 bytes left out ...]\nyz", "abyz"),
        ([(0, "abc")], 0, "\n[... 3 bytes left out ...]\n", ""),
    ],
    ids=["fits", "at once", "by bytes", "characters", "lost start", "lost middle", "nothing"],
)
def test_cut_output_keeps_both_ends(server, box, play, pieces, most, text, raw):
    server.answers[EXEC] = output(*((offset, piece.encode()) for offset, piece in pieces))

    def python():
        result = box.run("true", max_output=most)
        assert (result.stdout, result.stdout_bytes) == (text, raw.encode())
        assert (result.truncated, result.stderr) == (text != raw, "")

    play("cutOutput", python, most, text, raw)


def test_a_tilde_is_the_local_home(server, box, play, tmp_path, monkeypatch):
    home = tmp_path / "home"
    home.mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.chdir(tmp_path)
    server.answers |= {
        "GET /v1/sandboxes/b/files/stat": {"type": "file"},
        f"GET {CONTENT}": lambda exchange: exchange.begin(200, "application/octet-stream", b"text"),
        f"PUT {CONTENT}": 204,
    }

    def python():
        box.files.download("/a", "~/a")
        box.files.upload("~/a", "/b")
        box.files.download("/a", "./~")

    play("tilde", python)
    assert (home / "a").read_text() == (tmp_path / "~").read_text() == "text"
    assert server.changes() == [f"PUT {CONTENT}"]


def test_a_guest_cannot_fill_the_memory_of_who_reads_a_file(server, box, play):
    def answer(exchange):
        exchange.begin(200, "application/octet-stream")
        for _ in range(65):
            exchange.wfile.write(bytes(MIB))

    def python():
        with pytest.raises(errors.TooLargeError, match=r"64 MiB.*length"):
            box.files.read_text("/a")
        assert len(box.files.read("/a", length=65 * MIB)) == 65 * MIB

    server.answers[f"GET {CONTENT}"] = answer
    play("largeFile", python)


def test_a_refused_share_names_the_files(server, box, play):
    refusal = json.dumps({"error": {"code": "conflict", "message": "no", "paths": ["/a"]}}).encode()
    server.answers["POST /v1/snapshots/s/share"] = lambda e: e.begin(409, "text/json", refusal)

    def python():
        with pytest.raises(errors.ConflictError) as refused:
            box.client.share_snapshot("s")
        assert refused.value.paths == ["/a"]

    play("refusedShare", python)
