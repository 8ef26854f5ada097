"""How closely a sandbox keeps to its bandwidth, alone and beside a flood."""

import contextlib
import json
import subprocess
from collections.abc import Iterator

from . import programs
from .results import Row
from .sbxd import Sbxd

NAMESPACE, HOST, ROUTER, SERVER = "bench", "198.51.100.1", "198.51.100.2", "198.51.100.10"
OWN_PORT, FLOOD_PORT = 5201, 5202
SETTINGS_MBIT = (1, 10, 100, 1000)
BESIDE_FLOOD_MBIT = 10
DIRECTIONS = {"out": "", "in": "--reverse"}


@contextlib.contextmanager
def servers() -> Iterator[None]:
    def ip(script: str, *options: str) -> None:
        subprocess.run(["ip", *options, "-batch", "-"], input=script, text=True, check=True)

    ip(f"""netns add {NAMESPACE}
        link add {NAMESPACE} up type veth peer name uplink netns {NAMESPACE}
        address add {HOST}/30 dev {NAMESPACE}
        route add {SERVER} via {ROUTER}""")
    # A sandbox reaches nothing on the host's own link.
    addresses = f"address add {ROUTER}/30 dev uplink\naddress add {SERVER} dev uplink"
    ip(f"link set uplink up\n{addresses}", "-n", NAMESPACE)
    with contextlib.ExitStack() as stack:
        stack.callback(ip, f"link delete {NAMESPACE}\nnetns delete {NAMESPACE}")
        for port in (OWN_PORT, FLOOD_PORT):
            server = ("iperf3", "--server", f"--port={port}")
            stack.enter_context(programs.running("nsenter", f"-n/run/netns/{NAMESPACE}", *server))
        yield


def measure(daemon: Sbxd, where: str) -> list[Row]:
    if not programs.are_on_path("bandwidth", "iperf3"):
        return []
    sandbox = daemon.create()
    iperf = f"{programs.copy_into(daemon, sandbox, 'iperf3')} --client {SERVER}"

    def rate(mbit: int, direction: str) -> list[float]:
        """A slow rate gets longer, since frames of 64 KiB make it coarse."""
        daemon.call("PATCH", f"{sandbox}/network", {"bandwidthMbit": mbit})
        options = f"--json --interval 0 --omit 2 --time {20 if mbit == 1 else 5} --length 16K"
        report = daemon.sh(sandbox, f"{iperf} --port {OWN_PORT} {options} {DIRECTIONS[direction]}")
        return [json.loads(report)["end"]["sum_received"]["bits_per_second"] / 1e6]

    rows = []
    with servers():
        for mbit in SETTINGS_MBIT:
            name = f"iperf3 at {mbit} Mbit/s"
            rows += [Row(name, way, where, "Mb", rate(mbit, way)) for way in DIRECTIONS]
            rows.append(Row(name, "the setting", where, "Mb", [mbit]))

        alone = rate(BESIDE_FLOOD_MBIT, "out")
        (copy,) = daemon.call("POST", f"{sandbox}/fork", {"bandwidthMbit": 0})["sandboxes"]
        flooder = f"/sandboxes/{copy['id']}"
        flood = {"argv": ["sh", "-c", f"{iperf} --port {FLOOD_PORT} --time 60"]}
        daemon.call("POST", f"{flooder}/commands", flood)
        name = f"iperf3 at {BESIDE_FLOOD_MBIT} Mbit/s, with a neighbour"
        rows.append(Row(name, "that floods", where, "Mb", rate(BESIDE_FLOOD_MBIT, "out")))
        rows.append(Row(name, "alone", where, "Mb", alone))
        for route in (flooder, sandbox):
            daemon.call("DELETE", route)
    return rows
