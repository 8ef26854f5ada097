"""sbx-net with no daemon. Namespaces play its guests, and the test carries their frames."""

import contextlib
import fcntl
import ipaddress
import os
import socket
import struct
import subprocess

from clients.monitor import BUILD, TIMEOUT

from harness.network import Namespace
from harness.outside import ROUTED_PREFIX, ip

PORT = 9
ATTACH, ADD_RESOLVED = 2, 3
INTERNET, ALLOW_LIST = 0, 2
OPEN, OPEN_RESOLVED = 4, struct.pack("<22xH", 5)
TUNSETIFF, TAP_FLAGS = 0x400454CA, 0x5002
LINK_MAC = "02:53:42:58:00:01"


def _pack_range(text):
    network = ipaddress.ip_network(text)
    family = socket.AF_INET if network.version == 4 else socket.AF_INET6
    return struct.pack("BB16s", family, network.prefixlen, network.network_address.packed)


class NetHelper:
    """It runs in the caller's network namespace."""

    def __init__(self, folder):
        self.folder, self.process = folder, None

    def start(self, subnet="10.207.0.0/19", prefix=ROUTED_PREFIX):
        """Gives its error, or nothing."""
        self.subnet = ipaddress.ip_network(subnet)
        self.prefix = prefix and ipaddress.ip_network(prefix)
        self.link, other_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self.link.settimeout(TIMEOUT)
        with other_end:
            self.process = subprocess.Popen(BUILD / "bin/sbx-net", stdin=other_end, cwd=self.folder)
        self.link.send(
            struct.pack("1196s", b"".join(_pack_range(r) for r in (subnet, prefix) if r))
        )
        return self.link.recv(4096)[69:].partition(b"\0")[0].decode()

    def stop(self):
        self.link.close()
        self.process.wait(TIMEOUT)

    def attach(self, name):
        """With the internet. Gives the addresses, and the TAP unless the guest has it already."""
        return self.ask(ATTACH, name, INTERNET, 1)

    def ask(self, operation, name, mode, fingerprint, resolved=()):
        rules = [OPEN_RESOLVED] * (mode == ALLOW_LIST and operation == ATTACH)
        fields = (0, fingerprint, operation, mode, name.encode(), len(rules), len(resolved))
        rules += [_pack_range(each) + struct.pack("<3H", 0, 0, OPEN) for each in resolved]
        self.link.send(struct.pack("<2Q2I16s2I", *fields) + b"".join(rules))
        reply, fds, _, _ = socket.recv_fds(self.link, 4096, 1)
        _, error, slot = struct.unpack_from("<QiI", reply)
        assert not error, reply.rstrip(b"\0")
        return (str(self.subnet[2 + slot]), str(self.prefix[int(name, 16)])), fds


class Mailbox:
    """A UDP socket on every address of the namespace in which it is made."""

    def __init__(self):
        self.socket = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
        self.socket.bind(("::", PORT))
        self.socket.setblocking(False)
        self.received = []

    def send(self, text, addresses, source=None):
        packed = source and ipaddress.ip_address(source).packed + bytes(4)
        options = [(socket.IPPROTO_IPV6, socket.IPV6_PKTINFO, packed)] if source else []
        for address in addresses:
            to = address if ":" in address else f"::ffff:{address}"
            self.socket.sendmsg([f"{text} {address}".encode()], options, 0, (to, PORT))

    def addresses_reached(self, text):
        with contextlib.suppress(BlockingIOError):
            while True:
                self.received.append(self.socket.recv(100).decode().split())
        return {address for said, address in self.received if said == text}


class PretendGuest(Namespace):
    def __init__(self, helper):
        super().__init__()
        self.id = self.name.zfill(16)
        self.addresses, (self.tap,) = helper.attach(self.id)
        with self.entered():
            self.own_tap = os.open("/dev/net/tun", os.O_RDWR | os.O_NONBLOCK)
            fcntl.ioctl(self.own_tap, TUNSETIFF, struct.pack("16sH22x", b"eth0", TAP_FLAGS))
            ip(f"link set eth0 address {LINK_MAC} arp off up")
            self.mailbox = Mailbox()
        self.take_addresses(self.addresses)

    def take_addresses(self, addresses):
        self.addresses = addresses
        script = f"""address flush dev eth0
            address add {addresses[0]} dev eth0
            address add {addresses[1]} dev eth0 nodad
            route replace 0.0.0.0/0 dev eth0
            route replace ::/0 dev eth0"""
        ip(script, "-n", self.name)

    def carry_frames(self):
        for source, sink in ((self.own_tap, self.tap), (self.tap, self.own_tap)):
            with contextlib.suppress(BlockingIOError):
                while True:
                    os.write(sink, os.read(source, 65536))

    def send(self, text, addresses):
        self.mailbox.send(text, addresses)
        self.carry_frames()

    def addresses_reached(self, text):
        self.carry_frames()
        return self.mailbox.addresses_reached(text)

    def close(self):
        self.mailbox.socket.close()
        os.close(self.tap)
        os.close(self.own_tap)
        super().close()
