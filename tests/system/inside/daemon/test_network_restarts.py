"""All that a running sandbox can do, after each way in which our processes end and start again."""

import os
import signal
import socket
from pathlib import Path

import pytest
from clients.monitor import TIMEOUT
from harness.common import eventually, processes_where
from harness.insider import Insider
from harness.leftovers import daemon_pids, monitor_pids
from harness.name_server import NameServer
from harness.outside import HOST, NEIGHBOUR, OTHER_PUBLIC, PRIVATE, PUBLIC
from harness.sandbox import Prober
from harness.visitor import Visitor

REFUSED = "ECONNREFUSED"


class Subject(Prober, Insider):
    """Its constructor gives it the programs of both."""


class Scene:
    """A sandbox in each mode. The one with the internet has a flow open, and a port hosted."""

    def __init__(self, node, outside):
        self.node, self.outside = node, outside
        self.open = Subject(node)
        self.listed = Prober(node, copy_of=self.open, allow=["one.test:7"])
        self.closed = Prober(node, copy_of=self.open, network="none")
        self.open.sh("echo served >/index.html; httpd -p 80 -h /; /run/sandboxer/firewall allow 80")
        self.site = Visitor(self.open.call("PUT", "/ports/80", {}), node.home / "ca.pem")
        with outside.listen(PUBLIC[0], 7300) as listener:
            self.open.start(f"exec nc {PUBLIC[0]} 7300 -e cat")
            self.flow = listener.accept()[0]
        self.flow.settimeout(TIMEOUT)

    def assert_flow_is_open(self):
        self.flow.sendall(b"a")
        assert self.flow.recv(1) == b"a"

    def assert_able(self):
        for box in (self.open, self.listed):
            assert all(address in box.sh("nslookup one.test") for address in PUBLIC)
            assert box.tcp([*PUBLIC, PRIVATE[0], *NEIGHBOUR]) == [
                HOST[0],
                box.addresses()[1],
                *[REFUSED] * 3,
            ]
            assert not box.network()["forgedPackets"]
        assert self.listed.tcp(OTHER_PUBLIC) == self.closed.tcp(PUBLIC) == [REFUSED] * 2
        self.outside.connect(self.open.addresses()[1], 80).close()
        socket.create_connection((self.open.addresses()[0], 80), TIMEOUT).close()

        assert self.site.get() == (200, b"served\n")
        assert self.open.ask("GET", self.open.url(""))[0] == 200
        # The image has no sshd, so the agent answers in its place.
        address, port = self.open.call("GET", "")["sshEndpoint"].split(":")
        with socket.create_connection((address, port), TIMEOUT) as ssh, ssh.makefile("rb") as said:
            assert b"openssh-server" in said.read()


@pytest.fixture(scope="module")
def scene(node, outside):
    NameServer(outside, PUBLIC[0], {"one.test": PUBLIC})
    scene = Scene(node, outside)
    yield scene
    scene.flow.close()


def net_pid(node):
    helper = daemon_pids(node)[0]
    children = map(int, Path(f"/proc/{helper}/task/{helper}/children").read_text().split())
    (pid,) = set(children) & set(processes_where(lambda argv: argv[0].endswith("sbx-net")))
    return pid


def crash(node, victim):
    """Gives what is logged until the helper has a new daemon ready."""
    log = node.home / "daemon.log"
    start = len(log.read_text())
    os.kill(victim, signal.SIGKILL)
    eventually(lambda: "ready;" in log.read_text()[start:], "a new daemon is ready")
    return log.read_text()[start:]


def end(scene, number, *victims):
    for pid in victims:
        os.kill(pid, number)
    eventually(lambda: not daemon_pids(scene.node), "the daemon has gone")
    scene.assert_flow_is_open()
    scene.node.up()


def upgrade(scene):
    scene.node.sbx("down", "--keep-running")
    scene.assert_flow_is_open()
    scene.node.up()


def restart_by_systemd(scene):
    end(scene, signal.SIGUSR2, daemon_pids(scene.node)[0])


def crash_of_the_daemon(scene):
    assert "the daemon died of signal 9" in crash(scene.node, daemon_pids(scene.node)[1])


def crash_of_sbx_net(scene):
    logged = crash(scene.node, net_pid(scene.node))
    assert "sbx-net died of signal 9" in logged and "the daemon died" not in logged


def crash_of_the_helper(scene):
    end(scene, signal.SIGKILL, daemon_pids(scene.node)[0])


def crash_of_all(scene):
    end(scene, signal.SIGKILL, daemon_pids(scene.node)[0], net_pid(scene.node))


@pytest.mark.full
@pytest.mark.parametrize(
    "restart",
    [
        crash_of_the_daemon,
        upgrade,
        restart_by_systemd,
        crash_of_sbx_net,
        crash_of_the_helper,
        crash_of_all,
    ],
)
def test_sandboxes_run_on_with_every_ability(scene, restart):
    monitors = monitor_pids()
    restart(scene)
    scene.assert_able()
    scene.assert_flow_is_open()
    assert monitor_pids() == monitors


@pytest.mark.full
def test_sandboxes_that_were_saved_come_back_with_every_ability(scene):
    scene.node.down()
    scene.node.up()
    scene.assert_able()
