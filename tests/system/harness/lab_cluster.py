"""Real daemons, each in a network namespace, with PostgreSQL and Garage in another."""

import contextlib
import os
import signal
import subprocess
from pathlib import Path

from harness.cluster import Cluster
from harness.daemon import Daemon
from harness.garage import Garage
from harness.outside import OTHER_PUBLIC, PUBLIC, ip
from harness.postgres import Database, Postgres

# The lower half has the nodes and their router, and the upper half the test.
INNER, ROUTER, CLIENT = "10.98.0.0/25", "10.98.0.100", "10.98.0.200"
SERVERS, BESIDE_SERVERS = PUBLIC[0], OTHER_PUBLIC[0]
HUB = "cluster-hub"


def entering(namespace):
    """Not "ip netns exec", which would hide the cgroups."""
    return ["nsenter", f"--net=/run/netns/{namespace}"]


class Node(Daemon):
    def __init__(self, home, name, address):
        super().__init__(home, ["--template-cache", "0"])
        self.name, self.address, self.namespace = name, address, f"cluster-{name}"
        self.is_member = False
        home.mkdir(mode=0o700)
        ports = {"listen": 7900, "https": 7901, "ssh": "2200-2219"}
        lines = (f"{setting} = {address}:{port}\n" for setting, port in ports.items())
        (home / "sandboxer.conf").write_text("".join(lines))

    def up(self, *flags):
        command = [*entering(self.namespace), self.program, "up", "--offline", *self.flags, *flags]
        result = subprocess.run(command, env=self.environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr

    def signal(self, number):
        """All of the daemon's processes, and no monitor."""
        for pid in subprocess.check_output(["ip", "netns", "pids", self.namespace]).split():
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(pid), number)

    def log(self):
        return "".join(path.read_text()[-2000:] for path in self.home.glob("daemon.log"))

    def guests(self):
        return {path.stem for path in self.home.glob("data/run/*.vsock")}

    def kill(self):
        """As a power cut."""
        self.signal(signal.SIGKILL)
        for path in self.home.glob("data/monitors/*"):
            with contextlib.suppress(FileNotFoundError):
                Path("/sys/fs/cgroup/sandboxer", path.name, "cgroup.kill").write_text("1")

    @contextlib.contextmanager
    def frozen(self):
        self.signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.signal(signal.SIGCONT)

    @contextlib.contextmanager
    def cut_off(self):
        """From all but the test."""
        routes = f"route {{0}} blackhole {INNER}\nroute {{0}} blackhole {SERVERS}\n"
        ip(routes.format("add"), "-n", self.namespace)
        try:
            yield
        finally:
            ip(routes.format("del"), "-n", self.namespace)


class LabCluster(Cluster):
    def __init__(self, folder, stack):
        self.folder, self.stack, self.machines = folder, stack, 0
        self.add_namespace(HUB)
        # Without a MAC address of its own, a bridge's changes as ports are added.
        script = "link add hub address 06:00:00:00:00:01 type bridge\nlink set hub up\n"
        script += f"address add {ROUTER}/24 dev hub\n"
        script += "".join(f"address add {each} dev lo\n" for each in (SERVERS, BESIDE_SERVERS))
        ip(script, "-n", HUB)
        self.plug_in("client", CLIENT)
        self.garage = stack.enter_context(Garage(folder / "garage", entering(HUB)))
        super().__init__(
            Database(stack.enter_context(Postgres(folder / "db", enter=entering(HUB))))
        )
        self.urls = {"database": self.database.url(SERVERS), "bucket": self.garage.url(SERVERS)}

    def add_namespace(self, name):
        ip(f"netns add {name}\n")
        self.stack.callback(ip, f"netns delete {name}\n")
        ip("link set lo up\n", "-n", name)

    def plug_in(self, name, address, *place):
        script = f"link add cluster type veth peer name to-{name} netns {HUB}\n"
        ip(script + f"address add {address}/24 dev cluster\nlink set cluster up\n", *place)
        ip(f"link set to-{name} master hub up\n", "-n", HUB)

    def new_machine(self, name):
        self.machines += 1
        node = Node(self.folder / name, name, f"10.98.0.{self.machines}")
        self.add_namespace(node.namespace)
        self.plug_in(name, node.address, "-n", node.namespace)
        ip(f"route add default via {ROUTER}\n", "-n", node.namespace)
        self.stack.callback(node.kill)
        self.stack.push(lambda failure, *_: failure and print(node.log()))
        return node

    def join(self, node):
        node.up("--node-name", node.name, *(f"--{name}={url}" for name, url in self.urls.items()))
        self.nodes[node.name] = node
        return node


@contextlib.contextmanager
def lab_cluster(folder):
    with contextlib.ExitStack() as stack:
        yield LabCluster(folder, stack)
