"""A first result through E2B's SDK beside ours, and from the interpreter beside a command's."""

import importlib
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from clients.monitor import BUILD

from .results import PAUSE, Row, ms_since, rows_of, take_turns
from .sbxd import Sbxd, running

# By their names: how to create a sandbox, how to use it, and what that must give.
Subjects = dict[str, tuple[Callable[[], Any], Callable[[Any], str], str]]
INTERPRETER = (
    *("interpreter", str(BUILD / "tests/interpreter.tar")),
    *("--start", "exec /usr/local/lib/sandboxer/interpreter --warm"),
    *("--ready", "test -e /dev/shm/.sandboxer-interpreter-0/ready"),
)


def first_result(create: Callable[[], Any], use: Callable[[Any], str], expected: str) -> float:
    started = time.perf_counter()
    box = create()
    result, taken = use(box), ms_since(started)
    (getattr(box, "kill", None) or box.delete)()
    if result != expected:
        raise RuntimeError(f"a sandbox gave {result!r}")
    return taken


def measure(home: Path, where: str, rounds: int) -> list[Row]:
    with running(home, "--template-cache=0") as daemon:  # or boots would go on in the background
        return measure_with(daemon, where, rounds)


def measure_with(daemon: Sbxd, where: str, rounds: int) -> list[Row]:
    url, key = f"http://{daemon.address}", (daemon.home / "owner.key").read_text().strip()
    os.environ.update(E2B_API_URL=url, E2B_SANDBOX_URL=url, E2B_API_KEY=key.replace("sbx", "e2b"))
    sys.path[:0] = [str(BUILD / "tests" / name) for name in ("e2b-new", "sdk-python")]
    theirs, ours = map(importlib.import_module, ("e2b_code_interpreter", "sandboxer"))
    daemon.sbx("image", "import", *INTERPRETER)
    daemon.run(image="interpreter", memoryMib=1024)  # its boot outlasts the SDK's patience

    def through_e2b(template: str) -> Callable[[], Any]:
        return partial(theirs.Sandbox.create, template)

    create = partial(ours.Sandbox.create, client=ours.Client(url, key))

    def echo(box: Any) -> str:
        return str(box.commands.run("echo hi").stdout)

    commands: Subjects = {
        "E2B's SDK": (through_e2b("sandboxer-base"), echo, "hi\n"),
        "our SDK": (create, lambda box: box.run("echo hi").stdout, "hi\n"),
    }
    interpreter = through_e2b("code-interpreter-v1")
    code: Subjects = {
        'run_code("1+1")': (interpreter, lambda box: box.run_code("1+1").text, "2"),
        "echo hi": (interpreter, echo, "hi\n"),
    }
    rows = []
    for measure_name, subjects in [
        ("create and echo hi", commands),
        ("create an interpreter, and use it", code),
    ]:
        timers = {name: partial(first_result, *parts) for name, parts in subjects.items()}
        rows += rows_of(measure_name, where, "ms", take_turns(timers, rounds, 4 * PAUSE))
    daemon.sbx("image", "rm", "interpreter")
    return rows
