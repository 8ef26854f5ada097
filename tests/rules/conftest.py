"""Each test has a daemon of its own, and fails on any report of a sanitizer or the fake host."""

import contextlib
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from clients.monitor import BUILD
from cluster.native_cluster import NativeCluster
from harness.bucket import Bucket
from harness.own_network import enter_own_network
from harness.postgres import Database, Postgres
from native import NativeDaemon

# First, since Debian has older versions of what these depend on.
sys.path[:0] = [str(BUILD / "tests" / name) for name in ("mcp", "python", "playwright")]


def pytest_addoption(parser):
    parser.addoption("--tsan", action="store_true", help="run the daemon under ThreadSanitizer")
    parser.addoption("--postgres", action="store_true", help="each daemon is a cluster of one")


def pytest_configure(config):
    config.addinivalue_line("markers", "alone: it is about SQLite, or makes its own cluster")


def pytest_collection_modifyitems(config, items):
    if config.getoption("--postgres"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("alone")])
        items[:] = [item for item in items if not item.get_closest_marker("alone")]


@pytest.fixture(scope="session", autouse=True)
def state():
    enter_own_network()
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)  # for ip netns
    with tempfile.TemporaryDirectory() as name:
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1t", "tmpfs", name], check=True)
        yield Path(name)
        subprocess.run(["umount", "-l", name], check=True)


@pytest.fixture
def folder(state):
    with tempfile.TemporaryDirectory(dir=state) as name:
        yield Path(name)


@pytest.fixture(scope="session")
def postgres(state):
    with Postgres(state / "postgres") as server:
        yield server


@pytest.fixture(scope="session")
def new_daemon(state, pytestconfig, request):
    program = "sbxd-tsan" if pytestconfig.getoption("--tsan") else "sbxd-sanitized"

    @contextlib.contextmanager
    def make():
        with tempfile.TemporaryDirectory(dir=state) as home, contextlib.ExitStack() as stack:
            daemon = NativeDaemon(Path(home), BUILD / "tests" / program)
            if pytestconfig.getoption("--postgres"):
                database = Database(request.getfixturevalue("postgres"))
                stack.callback(database.drop)
                daemon.join(database, stack.enter_context(Bucket()))
            try:
                yield daemon
            finally:
                faults = daemon.close()
                print(daemon.log()[-3000:])
                assert not faults, "\n".join(faults)

    return make


@pytest.fixture
def empty(postgres, new_daemon):
    """A cluster that has no node yet."""
    with contextlib.ExitStack() as stack:
        stack.callback((database := Database(postgres)).drop)
        bucket = stack.enter_context(Bucket())
        yield NativeCluster(database, bucket, lambda: stack.enter_context(new_daemon()))
        bucket.is_flowing.set()


@pytest.fixture
def unstarted(new_daemon):
    with new_daemon() as daemon:
        yield daemon


@pytest.fixture
def daemon(unstarted):
    unstarted.up()
    return unstarted


@pytest.fixture
def sandbox(daemon):
    return daemon.create()
