"""E2B's own SDKs, unchanged, against real guests."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from clients.monitor import BUILD

HERE = Path(__file__).parent
full = pytest.mark.full
sdks = pytest.mark.parametrize("sdk", ["new", pytest.param("old", marks=full), "node"])


@pytest.fixture
def run(daemon, tmp_path):
    shown = daemon.using(daemon.key)
    shown.environment["XDG_CACHE_HOME"] = str(tmp_path)
    variables = os.environ | json.loads(shown.output("e2b", "env", "--no-images", "--json"))

    def run_program(sdk, name):
        if sdk == "node":
            (tmp_path / "node_modules").symlink_to(BUILD / "tests/e2b-node/node_modules")
            command = ["node", shutil.copy(HERE / "e2b_programs.mjs", tmp_path), name]
        else:
            command = [sys.executable, HERE / "e2b_programs.py", name]
        library = {"PYTHONPATH": str(BUILD / f"tests/e2b-{sdk}")}
        result = subprocess.run(
            command, env=variables | library, capture_output=True, text=True, timeout=1200
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert not daemon.sandboxes()

    return run_program


@sdks
def test_sandboxes_commands_and_files(run, sdk):
    run(sdk, "basics")


@full
def test_ports_terminals_copies_and_volumes(run):
    run("new", "the_rest")


@pytest.mark.long
@sdks
def test_the_interpreter(run, interpreter, sdk):
    run(sdk, "interpreter")


@pytest.mark.long
def test_templates(run, daemon):
    daemon.sbx("image", "import", "sandboxer/builder", BUILD / "tests/builder.tar")
    run("new", "templates")
    assert not [name for name in daemon.output("image", "ls").split() if name.startswith("e2b/")]
    daemon.sbx("prune", "--build-cache")
    daemon.sbx("image", "rm", "sandboxer/builder")
