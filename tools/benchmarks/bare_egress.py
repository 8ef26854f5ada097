"""sbx-egress at true speed: namespaces play the guests, and this plays the daemon and the firewall.

It runs in a network of its own, as: python -m benchmarks.bare_egress FOLDER ROUNDS"""

import contextlib
import json
import os
import socket
import struct
import subprocess
import sys
from functools import partial
from pathlib import Path
from typing import Any

from clients.monitor import BUILD

from . import programs, results
from .egress import NAME, NEEDS, VALUE, compare, ip, servers

GATEWAY, PORT, SUBNET = "10.207.0.1", 3128, "10.207.0.0/19"
ADDRESSES = {"direct": "10.207.0.2", "passed": "10.207.0.3", "secret": "10.207.0.4"}
PLACEHOLDER = "placeholder".ljust(len(VALUE), "0")
SANDBOX = struct.Struct("=I16sBB16s18x")  # a message of api/model/egress_protocol.h


def measure(folder: Path, rounds: int) -> list[results.Row]:
    if not programs.are_on_path("sbx-egress", *NEEDS):
        return []
    command = [sys.executable, "-B", "-m", __name__, str(folder), str(rounds)]
    subprocess.run(["unshare", "--map-root-user", "--net", "--mount", *command], check=True)
    return results.load(folder / "egress.json")


def make_guests() -> None:
    ip(f"link set lo up\naddress add {GATEWAY} dev lo")
    for name, address in ADDRESSES.items():
        ip(f"""netns add {name}
            link add {name} up type veth peer name eth0 netns {name}
            route add {address} dev {name}""")
        way_out = f"route add default via {GATEWAY} dev eth0 onlink"
        ip(f"link set eth0 up\naddress add {address} dev eth0\n{way_out}", "-n", name)
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    rules = f"""table ip bench {{ chain lead {{ type nat hook prerouting priority 0;
        iifname {{ passed, secret }} tcp dport 443 dnat to {GATEWAY}:{PORT}; }}; }}"""
    subprocess.run(["nft", "-f", "-"], input=rules, text=True, check=True)


def in_file(value: Any) -> int:
    fd = os.memfd_create("json")
    os.pwrite(fd, json.dumps(value).encode(), 0)
    return fd


def start_egress(folder: Path, control: socket.socket) -> int:
    pem, key = ((folder / name).read_text() for name in ("cert.pem", "key.pem"))
    setup = {"subnet": SUBNET, "offline": False, "ca": pem, "key": key, "roots": pem}
    with socket.create_server((GATEWAY, PORT)) as listener:
        listener.setblocking(False)
        control.setblocking(False)
        places = {0: in_file(setup), 103: control.fileno(), 104: listener.fileno()}
        moves = [*((fd, place) for place, fd in places.items()), (103, 3), (104, 4)]
        actions = [(os.POSIX_SPAWN_DUP2, *move) for move in moves]
        return os.posix_spawn(BUILD / "bin/sbx-egress", ["sbx-egress"], {}, file_actions=actions)


def introduce(control: socket.socket, kind: str) -> None:
    secret = {
        "name": "KEY",
        "value": VALUE,
        "placeholder": PLACEHOLDER,
        "binding": {"hosts": [NAME]},
    }
    description = {"network": "allowList", "allow": [NAME], "monitoring": True}
    file = in_file(description | {"secrets": [secret] * (kind == "secret")})
    message = SANDBOX.pack(1, kind.encode(), socket.AF_INET, 32, socket.inet_aton(ADDRESSES[kind]))
    socket.send_fds(control, [message], [file])


def run_wrk(kind: str, arguments: str) -> str:
    command = ["nsenter", f"-n/run/netns/{kind}", "sh", "-c", f"wrk {arguments}"]
    return subprocess.check_output(command, env=os.environ | {"KEY": PLACEHOLDER}, text=True)


def main(folder: Path, rounds: int) -> None:
    subprocess.run(["mount", "-t", "tmpfs", "tmpfs", "/run"], check=True)  # for ip netns
    make_guests()
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with servers(folder / "egress"), contextlib.closing(ours):
        pid = start_egress(folder / "egress", theirs)
        introduce(ours, "passed")
        introduce(ours, "secret")
        rows = compare({kind: partial(run_wrk, kind) for kind in ADDRESSES}, "native", rounds)
    os.waitpid(pid, 0)
    results.save(rows, folder / "egress.json")


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]))
