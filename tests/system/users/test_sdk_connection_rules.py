"""Finding a daemon, starting one with a stand-in for sbx, and giving up on one that is silent."""

import asyncio
import fcntl
import json
import os
import shutil
import socket
import sys
from datetime import timedelta
from pathlib import Path

import pytest
from harness.common import eventually
from harness.stand_in import StandIn, events, hold
from sandboxer import AsyncClient, AsyncSandbox, Client, Sandbox, errors
from sdk_players import FLAVORS, settled

HABITS = Path(__file__).with_name("sdk_habits.mjs")
EXEC, HEALTH = "POST /v1/sandboxes/b/exec", "GET /v1/health"
STARTED = {"type": "started", "sandboxId": "b", "commandId": "c"}
# Like the daemon, it holds the lock after sbx has returned. It lets go once the test does.
STARTS = """
import fcntl, os, pathlib, sys
home = pathlib.Path(os.environ["SANDBOXER_HOME"])
with (home / "calls").open("a") as calls:
    print(*sys.argv[1:], file=calls)
(home / "endpoint").write_text({url!r})
(home / "owner.key").write_text("owner")
print("starting the daemon", file=sys.stderr, flush=True)
ready, tell = os.pipe()
if os.fork():
    sys.exit(os.read(ready, 1) != b"x")
os.close(2)
fcntl.lockf(os.open(home / "daemon.lock", os.O_RDWR | os.O_CREAT), fcntl.LOCK_EX)
test = os.open(home, os.O_RDONLY)
os.write(tell, b"x")
fcntl.flock(test, fcntl.LOCK_EX)
"""


@pytest.fixture
def server():
    with StandIn() as server:
        server.answers = {
            "GET /v1/sandboxes": {"sandboxes": [], "nextCursor": None},
            "GET /v1/sandboxes/b": {"id": "b"},
        }
        yield server


@pytest.fixture
def install_sbx(tmp_path, monkeypatch):
    """tmp_path is the state folder, and PATH has nothing else but Node."""
    (folder := tmp_path / "bin").mkdir()
    (folder / "node").symlink_to(shutil.which("node"))
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setenv("SANDBOXER_HOME", str(tmp_path))
    for name in ("SANDBOXER_URL", "SANDBOXER_TOKEN", "SANDBOXER_REMOTE"):
        monkeypatch.delenv(name, raising=False)

    def write(script):
        (folder / "sbx").write_text(f"#!{sys.executable}\n{script}")
        (folder / "sbx").chmod(0o755)

    fcntl.flock(held := os.open(tmp_path, os.O_RDONLY), fcntl.LOCK_EX)
    yield write
    os.close(held)


def list_here(flavor):
    async def twice():
        return await asyncio.gather(AsyncSandbox.list(), AsyncSandbox.list())

    return asyncio.run(twice())[0] if flavor == "asyncio" else Sandbox.list()


@pytest.mark.parametrize("flavor", FLAVORS)
def test_the_first_call_starts_the_daemon(server, flavor, install_sbx, run_node, tmp_path, caplog):
    install_sbx(STARTS.format(url=server.url))
    if flavor == "typescript":
        run_node(HABITS, "startsDaemon")
    else:
        assert list_here(flavor) == list_here(flavor) == []
        assert caplog.messages == ["starting the daemon"]
    assert (tmp_path / "calls").read_text() == "ls\n"
    assert {e.headers["Authorization"] for e in server.exchanges} == {"Bearer owner"}


@pytest.mark.parametrize("flavor", ["blocking", pytest.param("typescript", marks=pytest.mark.full)])
def test_a_daemon_that_cannot_be_started(flavor, install_sbx, run_node):
    def expect(case, complaint):
        if flavor == "typescript":
            return run_node(HABITS, case)
        with pytest.raises(errors.ConnectionFailedError, match=complaint):
            Sandbox.list()

    expect("noSbx", "no daemon.*sbx up")
    install_sbx("raise SystemExit('no KVM')")
    expect("failedStart", "sbx up.*no KVM")


def test_a_url_never_starts_a_daemon(server, install_sbx, run_node, tmp_path):
    install_sbx(STARTS.format(url=server.url))
    with Client(server.url, "t") as client:
        assert Sandbox.list(client=client) == []
    run_node(HABITS, "remote", server.url)
    assert len(server.exchanges) == 2 and not (tmp_path / "calls").exists()


@pytest.mark.parametrize("flavor", ["blocking", pytest.param("typescript", marks=pytest.mark.full)])
def test_the_logins_of_sbx(server, flavor, install_sbx, run_node, tmp_path, monkeypatch):
    def outcome(**variables):
        with monkeypatch.context() as patch:
            for name, value in variables.items():
                patch.setenv(f"SANDBOXER_{name}", value)
            if flavor == "typescript":
                return run_node(HABITS, "listHere")
            try:
                Sandbox.list()
            except errors.SandboxerError as error:
                return str(error)
            return "listed"

    logins = {name: {"url": server.url, "key": f"key-{name}"} for name in ("work", "ci")}
    file = tmp_path / "remotes.json"
    file.write_text(json.dumps({"version": 1, "current": "work", "remotes": logins}))
    file.chmod(0o644)
    assert "chmod 600" in outcome()
    file.chmod(0o600)
    for variables in ({}, {"REMOTE": "ci"}, {"URL": f"{server.url}/"}, {"TOKEN": "own"}):
        assert "listed" in outcome(**variables)
    assert "SANDBOXER_TOKEN" in outcome(URL=f"{server.url}/other")
    assert "there is no remote" in outcome(REMOTE="nope")
    assert "no daemon is running" in outcome(REMOTE="local")
    for text in ('{"version": 2, "remotes": {}}', '{"key": key-work}', "[]"):
        file.write_text(text)
        assert "sbx login" in (complaint := outcome()) and "key-work" not in complaint
    keys = [exchange.headers["Authorization"].split()[1] for exchange in server.exchanges]
    assert keys == ["key-work", "key-ci", "key-work", "own"]


@pytest.fixture(params=[(Client, Sandbox), (AsyncClient, AsyncSandbox)], ids=FLAVORS[:2])
def run_impatiently(request, server):
    async def run():
        client_class, sandbox_class = request.param
        client = client_class(server.url, "t", silence_timeout=timedelta(seconds=0.3))
        try:
            box = await settled(sandbox_class.get("b", client=client))
            return await settled(box.run("work"))
        finally:
            await settled(client.close() if client_class is Client else client.aclose())

    return lambda: asyncio.run(run())


@pytest.mark.parametrize(
    "answer",
    [hold, pytest.param(events(STARTED, then=hold), marks=pytest.mark.full)],
    ids=["before", "midway"],
)
def test_a_daemon_that_is_stuck_is_given_up(server, run_impatiently, answer):
    server.answers |= {EXEC: answer, HEALTH: hold}
    with pytest.raises(errors.DaemonSilentError, match="0.3 seconds.*silence_timeout"):
        run_impatiently()
    assert len(server.got(EXEC)) == 1
    assert not server.got("GET /v1/sandboxes/b/commands/c/output")


def test_a_quiet_command_is_not_cut_off(server, run_impatiently):
    def exit_late(exchange):
        eventually(lambda: len(server.got(HEALTH)) >= 3, "the limit has passed")
        exchange.wfile.write(b'{"type": "exit", "exitCode": 3}\n')

    server.answers |= {EXEC: events(STARTED, then=exit_late), HEALTH: [{}, 503]}
    assert run_impatiently().exit_code == 3
    assert not any(exchange.headers["Authorization"] for exchange in server.got(HEALTH))


def test_by_default_silence_is_limited_and_connections_are_probed(server):
    server.answers[EXEC] = events(STARTED, then=hold)
    with Client(server.url, "t") as client:
        assert client._transport.liveness.limit_seconds == 120
        with Sandbox.get("b", client=client).stream("work") as command:
            connection = command._call.connection.get_extra_info("socket")
            assert connection.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE) == 30
