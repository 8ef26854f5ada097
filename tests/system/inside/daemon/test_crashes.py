"""A daemon that is killed, and a state disk that is full."""

import contextlib
import http.client
import json
import os
import random
import signal
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from harness.common import MIB, eventually
from harness.leftovers import (
    daemon_pids,
    files_of,
    free_bytes,
    is_at_rest,
    monitor_pids,
    spare_monitors,
)
from harness.sandbox import assert_marks, leave_marks

OPERATIONS = ("create", "fork", "snapshot", "stop", "resume", "delete")
OWN_FILES = {"disk", "console.log", "modules", "working-set", "resumed"}


class Scene:
    """One marked sandbox, and what else the daemon has acknowledged."""

    def __init__(self, daemon):
        self.daemon, self.subject = daemon, daemon.create()
        self.data = daemon.home / "data"
        leave_marks(daemon, self.subject)

    def prepare(self, operation):
        """Gives the request."""
        route = f"/v1/sandboxes/{self.subject}"
        self.daemon.post(self.subject, "stop" if operation == "resume" else "resume")
        if operation == "delete":
            return "DELETE", f"/v1/sandboxes/{self.daemon.create()}", None
        return {
            "create": ("POST", "/v1/sandboxes", {}),
            "fork": ("POST", f"{route}/fork", {"count": 2}),
            "snapshot": ("POST", f"{route}/snapshots", {"name": "s"}),
        }.get(operation, ("POST", f"{route}/{operation}", {}))

    def send(self, method, path, body):
        """Gives the answer if it was acknowledged."""
        with contextlib.suppress(OSError, http.client.HTTPException):
            with self.daemon.open(method, path, body) as response:
                answer = response.read()
            assert response.status < 300, answer
            return json.loads(answer or "{}")

    def nothing_is_orphaned(self):
        states = {each["id"]: each["state"] for each in self.daemon.sandboxes()}
        running = {sandbox for sandbox, state in states.items() if state == "running"}
        with contextlib.closing(
            sqlite3.connect(f"file:{self.data}/db/state.db?mode=ro", uri=True)
        ) as db:
            rows = {row[0] for row in db.execute("SELECT id FROM sandboxes")}
        spares = spare_monitors()
        return (
            len(spares) == self.daemon.call("GET", "/v1/status")["ready"]["monitors"]
            and set(states.values()) <= {"running", "stopped"}
            and rows == set(states) == files_of(self.daemon, "pool/sandboxes", spares)
            and {name[:16] for name in files_of(self.daemon, "run", spares)} == running
            and files_of(self.daemon, "monitors", spares) == running
            and len(monitor_pids()) == len(running)
            and set(os.listdir(self.data / "pool/snapshots"))
            == {each["id"] for each in self.daemon.snapshots()}
        )

    def check(self, operation, answer):
        daemon = self.daemon
        eventually(self.nothing_is_orphaned, f"nothing of the {operation} is orphaned")
        others = [each["id"] for each in daemon.sandboxes() if each["id"] != self.subject]
        state = daemon.get(self.subject)["state"]
        files = set(os.listdir(self.data / "pool/sandboxes" / self.subject)) - OWN_FILES
        kinds = {"running": {"mapped"}, "stopped": {"memory", "state"}}[state]
        assert {name.split(".")[0] for name in files} == kinds

        if answer is not None:
            expected = {"create": 1, "fork": 2}.get(operation, 0)
            assert len(others) == expected and (state == "stopped") == (operation == "stop")
            assert len(daemon.snapshots()) == (operation == "snapshot")
        assert operation != "fork" or len(others) in (0, 2)
        for other in others:
            assert_marks(daemon, other) if operation == "fork" else daemon.sh(other, "true")
            daemon.delete(other)
        for snapshot in daemon.snapshots():
            daemon.post(self.subject, "rollback", snapshot=snapshot["id"])
            daemon.call("DELETE", f"/v1/snapshots/{snapshot['id']}", status=204)
        daemon.post(self.subject, "resume")
        assert_marks(daemon, self.subject)


@pytest.mark.full
def test_killing_the_daemon_at_random_moments_loses_and_orphans_nothing(daemon):
    """As the simulation in tests/rules, but with real guests, and between any two steps."""
    scene, chance, durations, cut_short = Scene(daemon), random.Random(4), {}, 0
    with ThreadPoolExecutor(1) as pool:
        for turn in range(20):
            operation = OPERATIONS[turn % len(OPERATIONS)]
            request, (helper, victim) = scene.prepare(operation), daemon_pids(daemon)
            started, sending = time.monotonic(), pool.submit(scene.send, *request)
            # The moment is a share of how long the operation has been seen to take.
            with contextlib.suppress(TimeoutError):
                sending.result(chance.uniform(0, 1.2) * durations.get(operation, 0.5))
                durations[operation] = time.monotonic() - started
            if operation == "delete":  # whose work is all after its answer
                time.sleep(chance.uniform(0, 0.1))
            kills_helper = turn % 13 == 12
            os.kill(helper if kills_helper else victim, signal.SIGKILL)
            answer = sending.result()
            cut_short += answer is None
            if kills_helper:
                daemon.up()
            scene.check(operation, answer)
    assert cut_short >= 6
    daemon.delete_all()
    eventually(lambda: is_at_rest(daemon), "nothing is left")


@contextlib.contextmanager
def disk_filled(daemon, left=0):
    """Gives a function that takes what has come free since."""

    def fill():
        size = max(free_bytes(daemon) - left, 0)
        while size >= 4096 and free_bytes(daemon) > left:
            try:
                os.posix_fallocate(file.fileno(), file.seek(0, os.SEEK_END), size)
            except OSError:
                size //= 2
            size = min(size, free_bytes(daemon) - left)

    ballast = daemon.home / "data/pool/ballast"
    with open(ballast, "wb") as file:
        try:
            fill()
            yield fill
        finally:
            file.truncate(0)
            ballast.unlink()


@pytest.mark.full
def test_a_full_disk_fails_operations_clearly_and_writes_wait_for_space(daemon, sandbox):
    spares = [daemon.create(ttlMs=3600000) for _ in range(2)]
    route = f"/v1/sandboxes/{sandbox}"
    leave_marks(daemon, sandbox)
    # Only into the guest's cache. On a full disk, this could wait for a commit of its journal.
    daemon.sh(sandbox, "yes | head -c 16m >/large")
    # As after any deletion: the log is empty, so that the database needs space for every change.
    with contextlib.closing(sqlite3.connect(daemon.home / "data/db/state.db")) as db:
        assert db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)
    with disk_filled(daemon) as fill:
        for method, path, body in [
            ("POST", "/v1/sandboxes", {}),
            ("POST", f"{route}/fork", {}),
            ("POST", f"{route}/stop", {}),
            ("POST", f"{route}/snapshots", {"name": "s"}),
            ("PUT", "/v1/images/i", b"archive"),
        ]:
            fill()
            assert "free space under the state folder" in daemon.error(503, method, path, body)
        assert_marks(daemon, sandbox)
        script = "touch /run/syncing; sync /large"
        writer = daemon.post(sandbox, "commands", 201, argv=["sh", "-c", script])["id"]
        daemon.sh(sandbox, "until [ -e /run/syncing ]; do sleep 0.1; done; sleep 1")
        assert daemon.call("GET", f"{route}/commands/{writer}")["state"] == "running"
        # Other changes go on for a while, but must leave the space that deleting needs.
        for _ in range(2000):
            fill()
            with daemon.open("POST", f"/v1/sandboxes/{spares[0]}/extend", {"byMs": 1}) as response:
                if response.status != 200:
                    break
        assert response.status == 503
        for spare in spares:
            fill()
            daemon.delete(spare)
    assert daemon.call("GET", f"{route}/commands/{writer}/output")["exitCode"] == 0
    assert daemon.sh(sandbox, "echo 3 >/proc/sys/vm/drop_caches; tr -d y </large | wc -c") == str(
        8 * MIB
    )


@pytest.mark.full
def test_a_save_that_runs_out_of_space_half_way_leaves_the_sandbox_running(daemon, sandbox):
    leave_marks(daemon, sandbox)
    daemon.sh(sandbox, "head -c 1m /dev/urandom >/run/a; cat $(yes /run/a | head -n 72) >/run/b")
    with disk_filled(daemon, left=68 * MIB):
        for route in ("stop", "fork"):
            assert "No space" in daemon.post(sandbox, route, 503)["error"]["message"]
            assert_marks(daemon, sandbox)
            eventually(lambda: free_bytes(daemon) > 65 * MIB, "the space is back")
    assert [each["state"] for each in daemon.sandboxes()] == ["running"]
