"""The world beyond the lab's host: one namespace, whose addresses all are assigned here."""

import contextlib
import socket
import socketserver
import subprocess
import threading

from clients.monitor import TIMEOUT

from harness.network import Namespace

HOST = ("198.51.100.1", "2001:db8:1::1")
# The host's router. The other addresses are beyond the link.
NEIGHBOUR = ("198.51.100.2", "2001:db8:1::2")
PUBLIC = ("198.51.100.10", "2001:db8:2::10")
OTHER_PUBLIC = ("198.51.100.11", "2001:db8:2::11")
OPERATOR_BLOCKED = ("198.51.100.130", "2001:db8:2::bad")
PRIVATE = ("10.99.0.1", "172.16.99.1", "192.168.99.1", "100.64.99.1", "169.254.99.1", "fd00:99::1")
INTERNET = ("198.51.100.0/24", "2001:db8:2::/64")
ON_LINK_PREFIX, ROUTED_PREFIX = "2001:db8:1::/64", "2001:db8:5::/64"
LINK = "outside"


def ip(script, *options):
    subprocess.run(["ip", *options, "-batch", "-"], input=script.encode(), check=True)


def _assign(addresses, device, lengths=(29, 64)):
    return "".join(
        f"address add {a}/{lengths[':' in a]} dev {device} {'nodad' * (':' in a)}\n"
        for a in addresses
    )


class _Stream(socketserver.ThreadingTCPServer):
    address_family, daemon_threads, allow_reuse_address = socket.AF_INET6, True, True
    request_queue_size = 128


class _Datagram(socketserver.UDPServer):
    address_family = socket.AF_INET6


def peer_name(address):
    return address[0].removeprefix("::ffff:")


def greet_and_echo(connection, peer):
    with contextlib.suppress(OSError):
        connection.sendall(f"{peer_name(peer)}\n".encode())
        while data := connection.recv(65536):
            connection.sendall(data)


@contextlib.contextmanager
def serving(kind, address, port, handle):
    """handle gets a connection, or a datagram and its socket, and then the peer."""
    server = (_Stream if kind == "tcp" else _Datagram)(
        (address if ":" in address else f"::ffff:{address}", port),
        lambda request, peer, _: handle(request, peer),
    )
    threading.Thread(target=server.serve_forever, args=[0.3], daemon=True).start()
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


@contextlib.contextmanager
def resolver_at(address, folder):
    settings = folder / "resolv.conf"
    settings.write_text(f"nameserver {address}\n")
    settings.chmod(0o644)
    subprocess.run(["mount", "--bind", settings, "/etc/resolv.conf"], check=True)
    try:
        yield
    finally:
        subprocess.run(["umount", "/etc/resolv.conf"], check=True)


class Outside(Namespace):
    def __init__(self):
        super().__init__()
        self.servers = contextlib.ExitStack()
        self.datagrams = []
        ip(
            f"link add {LINK} type veth peer name uplink netns {self.name}\n"
            f"link set {LINK} up\n"
            + _assign(HOST, LINK)
            + "".join(f"route add {a} via {NEIGHBOUR[':' in a]}\n" for a in PRIVATE + INTERNET)
        )
        ip(
            "link set lo up\nlink set uplink up\n"
            + _assign(NEIGHBOUR, "uplink")
            + _assign(PUBLIC + OTHER_PUBLIC + OPERATOR_BLOCKED + PRIVATE, "lo", (32, 128))
            + f"route add {ROUTED_PREFIX} via {HOST[1]}\nroute add 10.207.0.0/16 via {HOST[0]}\n",
            "-n",
            self.name,
        )

    def serve(self, kind, port, handle, address="::"):
        with self.entered():
            self.servers.enter_context(serving(kind, address, port, handle))

    def record_datagram(self, request, peer):
        self.datagrams.append((request[0].strip(), peer_name(peer)))

    def listen(self, address, port):
        family = socket.AF_INET6 if ":" in address else socket.AF_INET
        with self.entered():
            listener = socket.create_server((address, port), family=family)
        listener.settimeout(TIMEOUT)
        return listener

    def connect(self, address, port, source=None, timeout=TIMEOUT):
        with self.entered():
            return socket.create_connection(
                (address, port), timeout, (source or PUBLIC[":" in address], 0)
            )

    def close(self):
        self.servers.close()
        ip(f"link delete {LINK}")
        super().close()
