"""A name server whose records a test sets."""

import contextlib
import ipaddress
import socketserver
import struct
import threading

SITE = "127.0.0.2"
TYPES = {"A": 1, "CNAME": 5, "PTR": 12, "MX": 15, "TXT": 16, "AAAA": 28}
SERVFAIL, NXDOMAIN = 2, 3


@contextlib.contextmanager
def running(server):
    with server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        yield server
        server.shutdown()


def counted(text):
    return bytes([len(text)]) + text.encode()


def pack_name(name):
    return b"".join(map(counted, [*name.split("."), ""]))


def pack_record(name, kind, value):
    if kind in ("A", "AAAA"):
        data = ipaddress.ip_address(value).packed
    else:
        data = counted(value) if kind == "TXT" else b"\0\1" * (kind == "MX") + pack_name(value)
    return pack_name(name) + struct.pack("!2HIH", TYPES[kind], 1, 60, len(data)) + data


class ZoneServer(socketserver.UDPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 53), None)
        self.zone, self.asked = {}, []

    def records(self, name, wanted):
        for kind, value in self.zone.get(name) or ():
            if kind == "CNAME" or TYPES[kind] == wanted:
                yield pack_record(name, kind, value)
            if kind == "CNAME":
                yield from self.records(value, wanted)

    def finish_request(self, request, peer):
        query, labels, at = request[0], [], 12
        while query[at]:
            labels.append(query[at + 1 : at + 1 + query[at]].decode().lower())
            at += 1 + query[at]
        name = ".".join(labels)
        self.asked.append(name)
        found = list(self.records(name, int.from_bytes(query[at + 1 : at + 3])))
        code = NXDOMAIN if name not in self.zone else SERVFAIL * (self.zone[name] is None)
        head = query[:2] + struct.pack("!5H", 0x8180 | code, 1, len(found), 0, 0)
        self.socket.sendto(head + query[12 : at + 5] + b"".join(found), peer)
