import os
import socket

import pytest
from clients.monitor import TIMEOUT, connect_unix
from harness.common import eventually
from harness.guest import assert_echoes

pytestmark = pytest.mark.both_transports


@pytest.fixture
def guest(shared_guest):
    return shared_guest


def test_a_long_stream_each_way_with_half_close(guest, repeats):
    guest.background("probe vsock-serve 8", until_output=True)
    assert_echoes(guest.connect(8), repeats(8, 64))


@pytest.mark.parametrize(("buffer_size", "mib"), [(262144, 2), (4096, 1)])
def test_the_guest_connects_to_the_host(guest, buffer_size, mib):
    with socket.socket(socket.AF_UNIX) as listener, guest.session() as session:
        listener.bind(f"{guest.monitor.vsock}_52")
        listener.listen()
        listener.settimeout(TIMEOUT)
        session.spawn(f"probe vsock-call 52 {buffer_size}")
        connection = listener.accept()[0]
        os.unlink(listener.getsockname())
        connection.settimeout(TIMEOUT)
        assert_echoes(connection, mib)
        assert session.wait().exit_code == 0


def test_ports_with_no_listener_are_refused_in_both_directions(guest):
    with pytest.raises(ConnectionRefusedError):
        guest.connect(9)
    assert b"Connection reset" in guest.run("probe vsock-call 9 4096").stderr


def test_bad_greetings_close_only_their_own_connection(guest):
    for greeting in (b"GET / HTTP/1.1\n", b"CONNECT 4294967296\n", b"CONNECT 1024", b""):
        with connect_unix(guest.monitor.vsock) as connection:
            connection.sendall(greeting)
            connection.shutdown(socket.SHUT_WR)
            assert connection.recv(100) == b""
    assert guest.sh("echo still here") == "still here"


def test_many_connections_at_once_leave_nothing_behind(guest):
    guest.background("probe vsock-serve 7", until_output=True)
    connections = [guest.connect(7) for _ in range(20)]
    for index, connection in enumerate(connections):
        connection.sendall(b"%02d" % index)
    for index, connection in enumerate(connections):
        assert connection.recv(2) == b"%02d" % index
        connection.close()
    eventually(lambda: (c := guest.counters("vsock"))["opened"] == c["closed"], "all are closed")


def test_the_entropy_device_gives_fresh_bytes(guest):
    first, second = (guest.run("head -c 4096 /dev/hwrng").stdout for _ in range(2))
    assert len(first) == 4096 and first != second and len(set(first)) > 200
    assert guest.counters("rng")["bytes"] >= 8000
