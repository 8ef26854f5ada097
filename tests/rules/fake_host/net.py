"""sbx-net; see api/model/net_protocol.h. A TAP is a file that holds a number of its own."""

import errno
import ipaddress
import itertools
import os
import socket
import struct
from dataclasses import dataclass

from fake_host.steps import Refusal

REQUEST, CIDR = struct.Struct("=QQII16sII"), struct.Struct("=BB16s")
RULE, OPEN = struct.Struct("=BB16s3H"), 4
REPLY = struct.Struct("=QiIQQ18s18s?1000s3x")
OPERATIONS = (
    *(None, "DESCRIBE", "ATTACH", "ADD_RESOLVED", "COUNT"),
    *("RELEASE", "FIND_OBSTACLES", "REPLACE"),
)
MODES = ("internet", "none", "allowList")
SUBNET = CIDR.pack(socket.AF_INET, 19, socket.inet_aton("10.207.0.0"))


@dataclass(frozen=True)
class Policy:
    mode: str
    ranges: tuple = ()


@dataclass
class Slot:
    number: int
    tap: bytes
    policy: Policy = None


def range_text(family, bits, address):
    network = ipaddress.ip_network((address[:4] if family == socket.AF_INET else address, bits))
    return str(network if network.num_addresses > 1 else network.network_address)


def bound_by_number():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    (bound := socket.socket()).bind(address)
    return bound


class Net:
    def __init__(self, host):
        self.host, self.slots = host, {}
        self.relay = [socket.socket(type=socket.SOCK_DGRAM), socket.create_server(("127.0.0.1", 0))]
        self.relay[0].bind(("127.0.0.1", 0))
        self.egress = bound_by_number()
        for each in (*self.relay, self.egress):
            each.setblocking(False)
        # One pair for all daemons, so that the next one finds what the last one left unread.
        link, self.daemons_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        host.spawn(self.serve, link)

    def close(self):
        for each in (self.daemons_end, *self.relay, self.egress):
            each.close()

    def serve(self, link):
        with link:
            while request := link.recv(65536):
                serial, _, number, mode, machine, allowed, _ = REQUEST.unpack_from(request)
                rules = list(RULE.iter_unpack(request[REQUEST.size :]))[:allowed]
                ranges = [rule[:3] for rule in rules if rule[-1] == OPEN]
                policy = Policy(MODES[mode], tuple(range_text(*each) for each in ranges))
                machine, error, text, slot, fds = machine.decode().strip("\0"), 0, "", 0, []
                try:
                    self.host.steps.take(f"net {OPERATIONS[number]}", machine)
                    with self.host.changed:
                        slot, fds = self.carry_out(OPERATIONS[number], machine, policy)
                        self.host.check_policy(machine)
                except Refusal as refusal:
                    error, text = refusal.code, str(refusal)
                reply = REPLY.pack(serial, error, slot, 0, 0, SUBNET, b"", False, text.encode())
                socket.send_fds(link, [reply], fds)
                for fd in fds:
                    os.close(fd)

    def carry_out(self, operation, machine, policy):
        """Gives the slot's number, and descriptors."""
        if operation == "DESCRIBE":
            return 0, [os.dup(each.fileno()) for each in (*self.relay, self.egress)]
        if operation == "FIND_OBSTACLES":
            return 0, []
        if operation == "ATTACH" and machine not in self.slots:
            taken = {slot.number for slot in self.slots.values()}
            number = next(each for each in itertools.count() if each not in taken)
            self.slots[machine] = Slot(number, os.urandom(8))
        if not (slot := self.slots.get(machine)):
            raise Refusal(errno.ESRCH)
        if operation == "RELEASE":
            del self.slots[machine]
        if operation in ("ATTACH", "REPLACE"):
            slot.policy = policy
        if operation != "ATTACH":
            return 0, []
        os.write(tap := os.memfd_create("tap"), slot.tap)
        return slot.number, [tap]
