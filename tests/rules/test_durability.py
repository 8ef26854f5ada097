"""Nothing is acknowledged, told to a guest or removed ahead of the database's sync."""

import base64
import contextlib
import json
import select
import struct

import pytest
from harness.common import eventually

pytestmark = pytest.mark.alone


@contextlib.contextmanager
def syncs(daemon, how):
    daemon.wait_until_purged()
    mark = daemon.host.data / f"syncs-{how}"
    mark.touch()
    try:
        yield
    finally:
        mark.unlink()


def send(daemon, method, path, body=None, **headers):
    connection = daemon.connection()
    headers["Authorization"] = f"Bearer {daemon.key}"
    connection.request(method, path, body and json.dumps(body), headers)
    return connection


def is_waiting(daemon, connection):
    """The daemon has had several turns of its loop by the time that it is looked at."""
    for _ in range(20):
        daemon.call("GET", "/v1/status")
    return not select.select([connection.sock], [], [], 0)[0]


def states(daemon):
    return [each["state"] for each in daemon.sandboxes()]


def test_a_repeated_request_waits_for_the_first_ones_sync(daemon, sandbox):
    key = daemon.new_key()
    requests = [("POST", f"/v1/sandboxes/{sandbox}/stop"), ("DELETE", f"/v1/keys/{key.key_id}")]
    with syncs(daemon, "wait"):
        sent = [send(daemon, *each) for each in requests]
        eventually(lambda: states(daemon) == ["stopped"], "the stop")
        sent += [send(daemon, *each) for each in requests]
        assert all(is_waiting(daemon, each) for each in sent)
    assert [each.getresponse().status for each in sent] == [200, 200, 200, 404]


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": "sbx-auto-1"}])
def test_forks_whose_client_leaves_during_the_sync_are_all_deleted(daemon, sandbox, headers):
    with syncs(daemon, "wait"):
        client = send(daemon, "POST", f"/v1/sandboxes/{sandbox}/fork", {"count": 3}, **headers)
        eventually(lambda: states(daemon) == ["running"] * 4, "the forks")
        client.close()
        eventually(lambda: states(daemon) == ["running"], "their deletion")


def test_the_next_daemon_syncs_before_it_removes_files(daemon, sandbox):
    snapshot = daemon.post(sandbox, "snapshots", 201, name="a")["id"]
    folder = daemon.host.data / "pool/snapshots" / snapshot
    with syncs(daemon, "wait"):
        assert is_waiting(daemon, send(daemon, "DELETE", f"/v1/snapshots/{snapshot}"))
        daemon.crash()
        assert is_waiting(daemon, send(daemon, "DELETE", f"/v1/snapshots/{snapshot}"))
        assert folder.exists()
    eventually(lambda: not folder.exists(), "its removal")


def test_a_guest_gets_an_ssh_key_only_once_its_row_lasts(daemon, sandbox):
    def has_got_it():
        return "agent AUTHORIZE_KEY" in {step.name for step in daemon.steps.taken}

    blob = struct.pack(">I11sI32s", 11, b"ssh-ed25519", 32, b"a" * 32)
    body = {"publicKey": "ssh-ed25519 " + base64.b64encode(blob).decode()}
    with syncs(daemon, "wait"):
        client = send(daemon, "POST", f"/v1/sandboxes/{sandbox}/ssh-keys", body)
        assert is_waiting(daemon, client) and not has_got_it()
    assert client.getresponse().status == 204 and has_got_it()


def test_a_sync_that_fails_leaves_no_new_sandbox_and_removes_no_disk(daemon, sandbox):
    disk = daemon.host.data / "pool/sandboxes" / sandbox / "disk"
    with syncs(daemon, "fail"):
        assert "sync" in daemon.error(500, "POST", "/v1/sandboxes", {})
        assert "sync" in daemon.error(500, "DELETE", f"/v1/sandboxes/{sandbox}")
        eventually(lambda: f"delete sandbox {sandbox}" in daemon.log(), "its deletion to fail")
        assert states(daemon) == [] and disk.exists()
    daemon.new_key()
    daemon.restart()
    eventually(lambda: not disk.exists(), "its removal")
