"""A namespace plays a sandbox's guest, so that real clients can go through the real sbx-egress.

All its TCP is led there, and not only what a real firewall would lead."""

import itertools
import os
import socket
import ssl
import subprocess
from pathlib import Path

from clients.monitor import BUILD
from harness.common import eventually
from harness.network import Namespace
from harness.outside import PUBLIC, ip
from harness.sandbox import Sandbox

GATEWAY, PATIENCE = "10.207.0.1", 30
ZONES = itertools.count(1)


class LedGuest(Sandbox):
    def __init__(self, daemon, sites, **options):
        super().__init__(daemon, **options)
        self.namespace = Namespace()
        self.link = link = f"g{self.namespace.name}"
        self.bundle = sites.folder / f"{link}.pem"
        self.ca = daemon.home / "data/tls/egress.pem"
        self.bundle.write_text(sites.authority.read_text() + self.ca.read_text())
        address, net = self.call("GET", "/network")["ipv4Address"], daemon.host.net
        ip(f"""link add {link} up type veth peer name eth0 netns {self.namespace.name}
            address add {GATEWAY} dev {link}
            route replace {address} dev {link}""")
        script = f"""link set eth0 up
            address add {address} dev eth0
            route add default via {GATEWAY} dev eth0 onlink"""
        ip(script, "-n", self.namespace.name)
        Path(f"/proc/sys/net/ipv4/conf/{link}/route_localnet").write_text("1")
        # A zone of its own, since nothing here purges the flows of the last guest at its address.
        rules = f"""table ip {link} {{ chain part {{ type filter hook prerouting priority raw;
            iifname {link} ct original zone set {next(ZONES)}; }}
            chain lead {{ type nat hook prerouting priority 0;
            iifname {link} udp dport 53 dnat to 127.0.0.1:{net.relay[0].getsockname()[1]};
            iifname {link} meta l4proto tcp dnat to 127.0.0.1:{net.egress.getsockname()[1]};
            }}; }}"""
        subprocess.run(["nft", "-f", "-"], input=rules.encode(), check=True)

    def close(self):
        subprocess.run(["nft", f"delete table ip {self.link}"], check=True)
        ip(f"link delete {self.link}")
        self.namespace.close()

    def restart_daemon(self, daemon, *flags):
        daemon.restart(*flags)
        self.sh("true")

    @property
    def variables(self):
        return self.daemon.monitor(self.id).guest.memory["env"]

    def popen(self, *command, **options):
        trust = ("SSL_CERT_FILE", "CURL_CA_BUNDLE", "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH")
        variables = {"PATH": os.environ["PATH"], "PYTHONPATH": str(BUILD / "tests/streams")}
        variables |= dict.fromkeys(trust, str(self.bundle)) | {"KEY": self.variables.get("KEY", "")}
        with self.namespace.entered():
            return subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, **options)

    def run(self, *command):
        """Gives what it prints, and then its status unless that is 0."""
        with self.popen("timeout", str(PATIENCE), *command) as process:
            output = process.stdout.read().decode(errors="replace")
        return output + (f"[{process.returncode}]" if process.returncode else "")

    def curl(self, *arguments):
        return self.run("curl", "-s", *arguments)

    def with_key(self, *arguments):
        return self.curl("-H", f"Authorization: Bearer {self.variables['KEY']}", *arguments)

    def connect(self, port, name=None, address=PUBLIC[0]):
        with self.namespace.entered():
            plain = socket.create_connection((address, port), PATIENCE)
        return self.tls().wrap_socket(plain, server_hostname=name) if name else plain

    def tls(self):
        return ssl.create_default_context(cafile=self.bundle)

    def send(self, data, port=443, name="api.test"):
        """Gives all that comes back."""
        with self.connect(port, name if port != 80 else None) as connection:
            connection.sendall(data.encode())
            return connection.makefile("rb").read().decode()

    def records(self):
        return self.call("GET", "/network/log")["records"]

    def record(self, **wanted):
        def find():
            return next((each for each in self.records() if wanted.items() <= each.items()), None)

        return eventually(find, f"the log has {wanted}")
