"""Runs sbx-image as the daemon does: on descriptors, with an empty environment."""

import json
import os
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pytest
from trees import contents, read_disk

ROOT = Path(__file__).parents[2]
PROGRAM = ROOT / os.environ.get("SBX_IMAGE", "build/bin/sbx-image")
# The leak checker needs /proc and ptrace, which the filter denies. The fuzzer runs with it.
ENVIRONMENT = {"ASAN_OPTIONS": "detect_leaks=0"} if "SBX_IMAGE" in os.environ else {}

slow = pytest.mark.skipif(not os.environ.get("FULL"), reason="runs with FULL=1")


def command(arguments, redirections):
    return ["/bin/sh", "-c", f'exec "$@" {redirections}', "sh", PROGRAM, *map(str, arguments)]


def probe(*arguments):
    program = ROOT / "build/tests/image-probe"
    return subprocess.run([program, *arguments], capture_output=True, text=True, timeout=60)


def check_filesystem(disk):
    run = subprocess.run(["e2fsck", "-fn", disk], capture_output=True, text=True, errors="replace")
    assert run.returncode == 0 and "? no" not in run.stdout, run.stdout[:2000]


@dataclass
class Outcome:
    lines: list
    output: Path

    @property
    def result(self):
        assert "result" in self.lines[-1], self.lines[-1]
        return self.lines[-1]["result"]

    @property
    def error(self):
        assert "error" in self.lines[-1], self.lines[-1]
        return self.lines[-1]["error"]

    @cached_property
    def tree(self):
        assert self.result
        return read_disk(self.output)

    @property
    def contents(self):
        return contents(self.tree)


class Tool:
    """Every run is held to the promises that all runs make."""

    def __init__(self, folder):
        self.folder = folder
        self.runs = 0

    def run(self, arguments, redirections="", stdin=b"", environment=None, **options):
        self.runs += 1
        output = self.folder / f"output{self.runs}"
        output.touch()
        run = subprocess.run(
            command(arguments, f"4<>{output.name} {redirections}"),
            cwd=self.folder,
            env=ENVIRONMENT | (environment or {}),
            input=stdin,
            capture_output=True,
            timeout=300,
            **options,
        )
        assert run.stderr == b"", run.stderr.decode()
        outcome = Outcome([json.loads(line) for line in run.stdout.splitlines()], output)
        assert all(list(line) == ["progress"] for line in outcome.lines[:-1])
        assert run.returncode == (0 if "result" in outcome.lines[-1] else 1), run
        if run.returncode:
            assert "; " in outcome.error, "an error names a remedy"
            assert output.stat().st_size == 0
        return outcome

    def unpack(self, source, *arguments, **options):
        """source is bytes or a path."""
        if isinstance(source, bytes):
            (self.folder / "source").write_bytes(source)
            source = self.folder / "source"
        outcome = self.run(["unpack", *arguments], f"3<'{source}' 5<>scratch", **options)
        assert (self.folder / "scratch").stat().st_size == 0
        if "result" in outcome.lines[-1]:
            assert outcome.result["diskBytes"] == outcome.output.stat().st_size
            check_filesystem(outcome.output)
        return outcome

    def pull(self, reference, *arguments, environment=None, **credentials):
        request = json.dumps({"reference": reference, **credentials}).encode()
        return self.run(["pull", *arguments], stdin=request, environment=environment)
