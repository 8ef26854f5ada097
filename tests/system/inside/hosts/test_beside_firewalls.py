"""Beside the real Docker, ufw, firewalld and Tailscale, in the system of tests/hosts/make-root."""

import contextlib
import os
import socket
import subprocess
from pathlib import Path

import pytest
from clients.monitor import BUILD
from harness.common import eventually
from harness.name_server import NameServer
from harness.outside import HOST, NEIGHBOUR, PRIVATE, PUBLIC, greet_and_echo, ip, serving
from harness.sandbox import Prober

pytestmark = pytest.mark.hosts
REFUSED = "ECONNREFUSED"
HOSTS_PORT = 7001


def sh(script):
    return subprocess.check_output(script, shell=True, text=True, timeout=300).strip()


def works(script):
    return subprocess.run(script, shell=True, capture_output=True, timeout=300).returncode == 0


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield
        finally:
            process.terminate()


def greeting_from(outside, port):
    with contextlib.suppress(OSError), outside.connect(HOST[0], port, timeout=5) as connection:
        return connection.recv(100).decode().strip()


class Docker:
    def __init__(self, stack, outside, folder):
        self.outside = outside
        stack.callback(works, "ip link delete docker0")
        stack.enter_context(running("dockerd", f"--data-root={folder}/docker", "--log-level=warn"))
        eventually(lambda: works("docker version"), "Docker is up")
        sh("tar -c /usr/bin/busybox | docker import - tiny")
        server = "/usr/bin/busybox nc -ll -p 7 -e /usr/bin/busybox echo container"
        sh(f"docker run -d --name server --stop-timeout 0 -p 7002:7 tiny {server}")

    def reload(self):
        sh("docker network create another && docker network rm another")

    def assert_unharmed(self):
        assert sh(f"docker exec server /usr/bin/busybox nc {PUBLIC[0]} 7") == HOST[0]
        assert greeting_from(self.outside, 7002) == "container"
        assert "-P FORWARD DROP" in sh("iptables -S")


class Ufw:
    def __init__(self, stack, outside, folder):
        self.outside = outside
        stack.callback(sh, "ufw disable")
        sh("ufw --force enable")

    def reload(self):
        sh("ufw reload")

    def assert_unharmed(self):
        assert "Status: active" in sh("ufw status") and "-P INPUT DROP" in sh("iptables -S")
        assert greeting_from(self.outside, HOSTS_PORT) is None


class Firewalld:
    def __init__(self, stack, outside, folder):
        self.outside = outside
        Path("/run/dbus").mkdir(exist_ok=True)
        stack.enter_context(running("dbus-daemon", "--system", "--nofork", "--nopidfile"))
        stack.enter_context(running("firewalld", "--nofork", "--nopid"))
        eventually(lambda: works("firewall-cmd --state"), "firewalld is up")

    def reload(self):
        sh("firewall-cmd --reload")

    def assert_unharmed(self):
        assert greeting_from(self.outside, HOSTS_PORT) is None


@pytest.fixture(scope="module")
def world(shared_daemon, outside):
    """A host with no way out but to the outside, and a sandbox that waits on its disk."""
    if os.environ.get("SANDBOXER_LAB") != "emulated":
        pytest.fail("these start other firewalls: run them with make test-hosts", pytrace=False)
    ip("route delete default")
    NameServer(outside, PUBLIC[0], {"site.test": [PUBLIC[0]]})
    box = Prober(shared_daemon)
    with serving("tcp", HOST[0], HOSTS_PORT, greet_and_echo):
        assert greeting_from(outside, HOSTS_PORT) == PUBLIC[0]
        yield box


@pytest.fixture
def box(world):
    """The daemon is down, on a host that is as it booted."""
    world.daemon.sbx("down", status=None)
    sh("nft flush ruleset; echo 0 >/proc/sys/net/ipv4/ip_forward")
    yield world
    print((world.daemon.home / "daemon.log").read_text()[-2000:], sh("nft list ruleset")[-6000:])


def assert_online(box, seen_as=HOST[0]):
    probe = "timeout 10 nc site.test 7 </dev/null || true"
    eventually(lambda: box.sh(probe) == seen_as, "the sandbox reaches a site by its name")
    assert box.tcp(PRIVATE[:1]) == box.tcp(HOST[:1], HOSTS_PORT) == [REFUSED]
    eventually(lambda: not box.daemon.call("GET", "/v1/network")["obstacles"], "all is clear")


@pytest.mark.parametrize("we_start", ["first", "last"])
@pytest.mark.parametrize("kind", [Docker, Ufw, Firewalld])
def test_a_sandbox_has_its_network_and_the_neighbour_its_own(box, outside, folder, kind, we_start):
    with contextlib.ExitStack() as stack:
        if we_start == "first":
            box.daemon.up()
        neighbour = kind(stack, outside, folder)
        box.daemon.up()
        assert_online(box)
        neighbour.assert_unharmed()
        neighbour.reload()
        assert_online(box)
        box.daemon.down()
        neighbour.assert_unharmed()
        assert "sbx" not in sh("nft list ruleset; ip rule")


@contextlib.contextmanager
def tailscale(folder, name, *options, wrapper=()):
    programs, control = BUILD / "hosts/tailscale", f"--socket={folder}/{name}"
    environment = os.environ | {"TS_DISABLE_PORTMAPPER": "1", "TS_NO_LOGS_NO_SUPPORT": "1"}
    daemon = [*wrapper, programs / "tailscaled", control, f"--statedir={folder}/{name}.state"]

    def command(words):
        return sh(f"{programs}/tailscale {control} {words}")

    with running(*daemon, env=environment):
        eventually((folder / name).exists, "tailscaled is up")
        login = f"--login-server=http://{NEIGHBOUR[0]}:9911 --hostname={name} --timeout=200s"
        command(f"up {login} {' '.join(options)}")
        yield command


def test_beside_tailscale_with_its_resolver_and_then_its_exit_node(box, outside, folder):
    # An exit node answers DNS too, so it must not share the host's resolv.conf.
    own_etc = f'mount -t tmpfs etc /etc; echo nameserver {PUBLIC[0]} >/etc/resolv.conf; exec "$@"'
    there = ["ip", "netns", "exec", outside.name, "sh", "-ec", own_etc, "sh"]
    sh("umount /etc/resolv.conf")  # so that Tailscale can replace it
    with contextlib.ExitStack() as stack:
        stack.callback(sh, "mount --bind /etc/resolv.conf /etc/resolv.conf")
        Path("/etc/resolv.conf").write_text(f"nameserver {PUBLIC[0]}\n")
        control = BUILD / "hosts/tailscale/tailnet"
        stack.enter_context(running(*there, control, NEIGHBOUR[0], PUBLIC[0]))
        offers = ("--advertise-exit-node", "--accept-dns=false", "--netfilter-mode=off")
        peer = stack.enter_context(tailscale(folder, "peer", *offers, wrapper=there))("ip -4")
        box.daemon.up()
        ours = stack.enter_context(tailscale(folder, "node"))
        eventually(lambda: "100.100.100.100" in Path("/etc/resolv.conf").read_text(), "MagicDNS")
        assert "ts-forward" in sh("nft list ruleset")

        def assert_tailnet_is_the_hosts_alone():
            with socket.create_connection(("peer.tail.test", 7), 120) as connection:
                assert connection.recv(100).decode().strip() == ours("ip -4")
            assert box.tcp([peer]) == [REFUSED]

        assert_online(box)
        assert_tailnet_is_the_hosts_alone()
        ours(f"set --exit-node={peer}")
        assert_online(box, seen_as=ours("ip -4"))
        box.daemon.down()
        box.daemon.up()
        assert_online(box, seen_as=ours("ip -4"))
        assert_tailnet_is_the_hosts_alone()
