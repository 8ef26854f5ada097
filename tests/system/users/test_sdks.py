"""What holds for both SDKs, and their examples."""

import contextlib
import inspect
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clients.monitor import BUILD
from harness.common import eventually
from harness.middlemen import Recorder
from harness.routes import ROUTES
from harness.visitor import Visitor
from sandboxer import AsyncClient, Client, Sandbox, errors

CASES = Path(__file__).with_name("sdk_cases.mjs")
EXAMPLES = BUILD.parent / "api/sdk/examples"
EVERY_ROUTE = sorted((route.method, route.pattern.replace("{}", "X")) for route in ROUTES)


def operations_of(client_class):
    return [name for name in vars(client_class.__base__) if not name.startswith("_")]


def test_every_route_has_a_call_in_python():
    with Recorder() as recorder, Client(recorder.url, "t") as client:
        for method in (getattr(client, name) for name in operations_of(Client)):
            parameters = inspect.signature(method).parameters.values()
            with contextlib.suppress(errors.NotFoundError):
                list(method(*["X" for p in parameters if p.kind == p.POSITIONAL_OR_KEYWORD]))
    assert sorted(recorder.requests) == EVERY_ROUTE
    assert operations_of(AsyncClient) == operations_of(Client)


def test_every_route_has_a_call_in_typescript(run_node):
    with Recorder() as recorder:
        run_node(CASES, "everyOperation", recorder.url)
    assert sorted(recorder.requests) == EVERY_ROUTE


def test_the_key_is_not_sent_to_the_port_of_a_daemon_that_has_died(run_node, tmp_path, monkeypatch):
    monkeypatch.delenv("SANDBOXER_URL", raising=False)
    monkeypatch.setenv("SANDBOXER_HOME", str(tmp_path))
    # With sbx on it, the SDKs would start a daemon.
    (tmp_path / "node").symlink_to(shutil.which("node"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with Recorder() as successor:
        for name, text in {"endpoint": successor.url, "owner.key": "k", "daemon.lock": ""}.items():
            (tmp_path / name).write_text(text)
        with pytest.raises(errors.ConnectionFailedError, match="sbx up"):
            Sandbox.create()
        run_node(CASES, "noDaemon")
    assert not successor.requests


def output_of(example):
    command = [sys.executable, "-W", "error", EXAMPLES / example]
    return subprocess.check_output(command, text=True, timeout=900).splitlines()


@pytest.mark.full
def test_grading(daemon):
    verdicts = ["right: passed", "wrong: failed", "endless: too slow", "chatty: too much output"]
    assert output_of("grade.py") == verdicts and not daemon.sandboxes()


@pytest.mark.full
def test_trying_fixes(daemon):
    verdicts = ["s/ - / * /: fails", "s/ - / + /: passes", "s/$2/3/: fails"]
    assert sorted(output_of("try_fixes.py")) == verdicts and not daemon.sandboxes()


@pytest.mark.full
def test_previewing(daemon, run_node):
    url = run_node(EXAMPLES / "preview.mjs", EXAMPLES).strip()
    site = Visitor({"url": url, "token": url.rpartition("=")[2]}, daemon.home / "ca.pem")
    assert site.get("/grade.py") == (200, (EXAMPLES / "grade.py").read_bytes())


@pytest.mark.full
def test_mapping_waiting_and_a_missing_folder(daemon):
    def square(box, number):
        return box.run(f"echo $(({number} * {number}))").stdout

    assert Sandbox.map(square, range(3), concurrency=2) == ["0\n", "1\n", "4\n"]
    assert not Sandbox.list()
    with Sandbox.create() as box:
        for field in ("cwd", "user"):
            with pytest.raises(errors.InvalidRequestError, match="nowhere") as refused:
                box.run("true", **{field: "nowhere"})
            assert refused.value.field == field
        with box.stream("echo a; read line; echo $line", open_stdin=True) as command:
            with pytest.raises(errors.WaitTimeoutError):
                command.wait(2)
            command.write("b\n")
            eventually(lambda: command.status().state == "exited", "it has exited")
            assert command.wait(0).stdout == "a\nb\n"
