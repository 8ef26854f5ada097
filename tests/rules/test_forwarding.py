"""sbx forward. The test is the server in the guest."""

import contextlib
import os
import socket
import subprocess
import threading

import pytest
from clients.monitor import TIMEOUT
from harness.common import MIB


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 5432)) as listening:
        listening.settimeout(TIMEOUT)
        yield listening


@contextlib.contextmanager
def forwarded(daemon, sandbox):
    """Gives the process, and a function that connects."""
    with daemon.popen("forward", sandbox, "0:5432", stderr=subprocess.PIPE) as process:
        try:
            address, port = process.stdout.readline().decode().split(":")
            yield process, lambda: socket.create_connection((address, int(port)), TIMEOUT)
        finally:
            process.kill()


@pytest.mark.parametrize("tls", [False, True])
def test_bytes_go_both_ways_and_either_side_closes_its_half(unstarted, listener, tls):
    daemon, data = unstarted, os.urandom(8 * MIB)
    daemon.up("--api-https", "127.0.0.1:8443")
    sandbox = daemon.create()
    if tls:
        daemon.environment["SANDBOXER_URL"] = "https://api.sbx.localhost:8443"
        daemon.environment["SSL_CERT_FILE"] = str(daemon.home / "ca.pem")

    def answer_at_the_end():
        with listener.accept()[0] as server:
            server.sendall(b"greeting")
            server.sendall(server.makefile("rb").read()[::-1])

    with forwarded(daemon, sandbox) as (_, connect), connect() as client:
        threading.Thread(target=answer_at_the_end).start()
        assert client.recv(8) == b"greeting"
        client.sendall(data)
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read() == data[::-1]


def test_a_closed_port_is_a_reset_and_a_message(daemon, sandbox):
    with forwarded(daemon, sandbox) as (process, connect), connect() as client:
        with pytest.raises(ConnectionResetError):
            client.recv(1)
        assert b"nothing listens on port 5432" in process.stderr.readline()
    assert "Upgrade" in daemon.error(400, "GET", f"/v1/sandboxes/{sandbox}/ports/5432/stream")


def test_it_needs_the_scope_exec_and_ends_with_its_key(daemon, sandbox, listener):
    reader, key = daemon.new_key(scopes=["read", "network"]), daemon.new_key()
    reader.error(403, "GET", f"/v1/sandboxes/{sandbox}/ports/5432/stream")
    with (
        forwarded(key, sandbox) as (_, connect),
        connect() as client,
        listener.accept()[0] as server,
    ):
        client.sendall(b"a")
        assert server.recv(1) == b"a"
        daemon.sbx("key", "revoke", "--yes", key.key_id)
        assert client.recv(1) == server.recv(1) == b""
