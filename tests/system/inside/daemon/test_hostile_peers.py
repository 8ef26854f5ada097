"""An agent or a monitor that lies, floods or stalls costs only its own sandbox."""

import contextlib
import ctypes
import errno
import os
import socket
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest
from clients.agent import Type, encode
from clients.monitor import TIMEOUT
from harness.common import MIB, eventually, private_kib
from harness.intruder import descriptors_of, intruder_in_place
from harness.leftovers import daemon_pids, has_all_spares, monitor_pids, spare_monitors

GREETING = b"OK 1\n"
STARTED = GREETING + encode(Type.OK)
SYS_PIDFD_GETFD = 438
RESIZE = 6  # a request to the root helper


def output(number):
    return encode(Type.OUTPUT, stream=1, offset=number * 32768, data=b"x" * 32768)


def listen(path):
    """By its folder's descriptor, because the path may be too long for a socket."""
    listener, folder = socket.socket(socket.AF_UNIX), os.open(path.parent, os.O_PATH)
    path.unlink(missing_ok=True)
    listener.bind(f"/proc/self/fd/{folder}/{path.name}")
    os.close(folder)
    path.chmod(0o666)
    listener.listen()
    listener.settimeout(TIMEOUT)
    return listener


def say(listener, opening, flood=b"", then=lambda: None):
    """Answers one connection, and hangs up. A flood goes on until the daemon does, to 64 MiB."""
    with listener.accept()[0] as peer, contextlib.suppress(ConnectionError):
        peer.settimeout(TIMEOUT)
        peer.recv(65536)
        peer.sendall(opening)
        piece = flood(0) if callable(flood) else flood
        for number in range(64 * MIB // len(piece) if piece else 0):
            peer.sendall(flood(number) if callable(flood) else flood)
        then()


@pytest.fixture
def neighbour(daemon, sandbox):
    """Checks that the same daemon still serves another sandbox, and has not grown."""
    pids = daemon_pids(daemon)
    before = private_kib(pids[1])

    def check():
        assert daemon.sh(sandbox, "echo fine") == "fine"
        assert daemon_pids(daemon) == pids and private_kib(pids[1]) < before + 32 * 1024

    return check


def test_a_fake_agent(daemon, neighbour):
    victim = daemon.create()
    route, body = f"/v1/sandboxes/{victim}/exec", {"argv": ["true"]}
    with listen(daemon.home / f"data/run/{victim}.vsock") as agent, ThreadPoolExecutor() as pool:
        for answer, message in [
            (b"x" * 100, "greeting"),
            (GREETING + struct.pack("<BBHI", 1, Type.OK, 0, 0xFFFFFFFF), "bad answer"),
            (GREETING + struct.pack("<BBHI", 1, Type.OK, 0, MIB), "too large"),
            (GREETING + struct.pack("<BBHI", 9, Type.OK, 0, 0), "version"),
            (GREETING + struct.pack("<BBHIHI", 1, Type.OK, 0, 6, 1, 99), "bad answer"),
            (GREETING + encode(Type.EXIT, exit_code=0), "makes no sense"),
            (GREETING + encode(Type.ERROR, message=b'\xff"\r\nX: y', reason=99), r'\xff"\x0d'),
            (STARTED + encode(Type.OUTPUT, stream=3, offset=0, data="x"), "makes no sense"),
            (STARTED + encode(Type.EXIT, exit_code=256), "makes no sense"),
            (STARTED + encode(Type.EXIT), "makes no sense"),
            (STARTED + output(0) + output(0), "makes no sense"),
            (STARTED + output(0)[:-1], "hung up"),
        ]:
            saying = pool.submit(say, agent, answer)
            assert message in daemon.error(502, "POST", route, body)
            saying.result()

        saying = pool.submit(say, agent, STARTED, output, neighbour)
        assert "hung up" in daemon.error(502, "POST", route, body)
        saying.result()

        stalled = pool.submit(daemon.error, 502, "POST", route, body)
        say(agent, GREETING, then=neighbour)
        stalled.result()
    daemon.call("DELETE", f"/v1/sandboxes/{victim}", status=204)
    eventually(lambda: not monitor_pids(victim), "its monitor is gone")


def test_a_fake_monitor(daemon, neighbour, folder):
    def create(status):
        return daemon.error(status, "POST", "/v1/sandboxes", {"cold": True, "name": "fake"})

    def take_over():
        with door.accept()[0] as intruder:
            listener = socket.socket(fileno=socket.recv_fds(intruder, 1, 1)[1][0])
        listener.settimeout(TIMEOUT)
        return listener

    eventually(lambda: has_all_spares(daemon), "no monitor is about to be started")
    chunked = b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"
    with (
        listen(folder / "door") as door,
        intruder_in_place() as order,
        ThreadPoolExecutor() as pool,
    ):
        order.attempt, order.path = b"hand_over", bytes(folder / "door")
        for opening, flood, message in [
            (b"\xff" * 100, b"", "bad answer"),
            (b"HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n", b"x" * 4096, "bad answer"),
            (b"HTTP/1.1 200 OK\r\n", b"X: y\r\n" * 1000, "bad answer"),
            (chunked + b"1;", b"x" * 4096, "bad answer"),
            (b"HTTP/1.1 400 No\r\nContent-Length: 4\r\n\r\n[[[[", b"", "refused"),
        ]:
            creating = pool.submit(create, 500)
            with take_over() as monitor:
                say(monitor, opening, flood)
            assert message in creating.result()

        # One that never answers is ended by its deletion, with no wait for a time limit.
        creating = pool.submit(create, 409)
        with take_over() as monitor, monitor.accept()[0]:
            neighbour()
            daemon.call("DELETE", "/v1/sandboxes/fake", status=204)
            assert "deleted" in creating.result()
            eventually(
                lambda: len(monitor_pids()) == 1 and not spare_monitors(),
                "only the neighbour is left",
            )
    neighbour()


def sockets_to_root(daemon):
    """The daemon's, to the helper and to sbx-net, whose answers are the longer."""
    # Or each would read answers that are meant for the other.
    eventually(lambda: has_all_spares(daemon), "the daemon has nothing more to ask")
    pid, found = daemon_pids(daemon)[1], {}
    pidfd = os.pidfd_open(pid)
    for fd in (fd for fd, path in descriptors_of(pid).items() if path.startswith("socket:")):
        if (copy := ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, pidfd, fd, 0)) < 0:
            continue  # a client's, which has just been closed
        with socket.socket(fileno=copy) as link:
            # Those that do not block are the sandboxes' vsock dialers.
            if link.type == socket.SOCK_SEQPACKET and os.get_blocking(copy):
                link.send(b"?")
                found[len(link.recv(4096))] = link.dup()
    os.close(pidfd)
    return [found[size] for size in sorted(found)]


def test_sbx_net_refuses_what_is_not_well_formed(daemon, sandbox, neighbour):
    def request(operation, name=None, mode=0, allowed=0, ranges=b""):
        name = name or sandbox.encode()
        return struct.pack("<2Q2I16s2I", 0, 0, operation, mode, name, allowed, 0) + ranges

    attach, count, listed = 2, 4, 2
    helper, net = sockets_to_root(daemon)
    with helper, net:
        for message, error in [
            (request(count), 0),
            (request(count, b"0" * 16), errno.ESRCH),
            (request(count) + b"x", errno.EINVAL),
            (request(99), errno.EINVAL),
            (request(attach, b'"; flush ruleset'), errno.EINVAL),
            (request(attach, mode=3), errno.EINVAL),
            (request(attach, mode=listed, allowed=0xFFFFFFFF), errno.EINVAL),
            (
                request(attach, None, listed, 1, bytes([socket.AF_INET, 33]) + bytes(16)),
                errno.EINVAL,
            ),
        ]:
            net.send(message)
            assert struct.unpack_from("<Qi", net.recv(4096))[1] == error
    neighbour()


def test_the_root_helper_refuses_all_but_its_few_requests(daemon, sandbox, neighbour):
    helper, net = sockets_to_root(daemon)
    net.close()

    def request(operation, name, cpus=1, memory_mib=128):
        return struct.pack("<I16sII", operation, name, cpus, memory_mib)

    start, kill, reap, unknown = 1, 3, 4, b"0" * 16
    with helper, open(os.devnull) as null:
        for message, descriptors, error in [
            (request(kill, sandbox.encode())[:-1], 0, errno.EINVAL),
            (request(kill, sandbox.encode()) + b"x", 0, errno.EINVAL),
            (request(kill, sandbox.encode()), 1, errno.EINVAL),
            (request(99, sandbox.encode()), 0, errno.EINVAL),
            (request(kill, b"1"), 0, errno.EINVAL),
            (request(kill, unknown), 0, errno.ESRCH),
            (request(reap, sandbox.encode()), 0, errno.EBUSY),
            (request(start, b"../../../../tmp/"), 2, errno.EINVAL),
            (request(start, unknown), 1, errno.EINVAL),
            (request(start, unknown, cpus=33), 2, errno.EINVAL),
            (request(start, unknown, memory_mib=0xFFFFFFFF), 2, errno.EINVAL),
            (request(start, sandbox.encode()), 2, errno.EEXIST),
            (request(RESIZE, sandbox.encode(), cpus=33), 0, errno.EINVAL),
            (request(RESIZE, unknown), 0, errno.ESRCH),
        ]:
            socket.send_fds(helper, [message], [null.fileno()] * descriptors)
            assert struct.unpack("<ii", helper.recv(8))[0] == error
    assert len(monitor_pids()) == 1
    neighbour()
