import contextlib
import functools
import itertools
import os
import tempfile
from pathlib import Path

import pytest
from clients.monitor import BUILD
from harness.daemon import Daemon
from harness.guest import Guest
from harness.openapi import CheckedMonitor
from harness.outside import (
    OPERATOR_BLOCKED,
    PUBLIC,
    ROUTED_PREFIX,
    Outside,
    greet_and_echo,
    resolver_at,
)


@pytest.fixture(scope="session")
def state():
    if "LAB_STATE" not in os.environ:
        pytest.fail("these tests need a host with KVM: run them with tools/lab", pytrace=False)
    return Path(os.environ["LAB_STATE"])


@pytest.fixture
def folder(state):
    with tempfile.TemporaryDirectory(dir=state) as name:
        yield Path(name)


def pytest_generate_tests(metafunc):
    if marker := metafunc.definition.get_closest_marker("both_transports"):
        marks = marker.kwargs.get("mmio", pytest.mark.full)
        metafunc.parametrize("transport", ["pci", pytest.param("mmio", marks=marks)])


@pytest.fixture
def transport():
    return "pci"


@pytest.fixture
def new_guest(folder, transport):
    guests = []

    def make():
        guests.append(Guest(folder / f"guest{len(guests)}", transport))
        return guests[-1]

    yield make
    for guest in guests:
        guest.close()


@pytest.fixture(scope="session")
def base_for(state):
    @functools.cache
    def boot(transport):
        guest = Guest(state / "base-guest", transport)
        try:
            return guest.boot().snapshot(state / f"base-{transport}")
        finally:
            guest.close()

    return boot


@pytest.fixture
def base(base_for, transport):
    """The one boot that most tests restore from."""
    return base_for(transport)


@pytest.fixture
def guest(new_guest, base):
    return new_guest().restore(base)


@pytest.fixture(scope="module")
def lasting_guest_for(state, base_for):
    with contextlib.ExitStack() as stack:

        @functools.cache
        def restore(transport):
            guest = Guest(state / f"lasting-{transport}", transport)
            return stack.enter_context(contextlib.closing(guest)).restore(base_for(transport))

        yield restore


@pytest.fixture
def shared_guest(lasting_guest_for, transport):
    """For tests that leave it as they found it: a new guest is slow until it has its pages."""
    guest = lasting_guest_for(transport)
    guest.start()
    return guest


@pytest.fixture
def new_monitor(folder):
    monitors, numbers = [], itertools.count()

    def make(**options):
        monitors.append(CheckedMonitor(folder / f"monitor{next(numbers)}", **options))
        return monitors[-1]

    yield make
    for monitor in monitors:
        monitor.close()


@pytest.fixture
def tiny(new_monitor):
    """Starts the bare-metal guest in the given mode."""

    def start(mode, **options):
        monitor = new_monitor(**options)
        monitor.put("/boot-source", kernel_image_path=str(BUILD / "guests/tiny"), boot_args=mode)
        monitor.start()
        return monitor

    return start


@pytest.fixture(scope="session")
def shared_daemon(state):
    daemon = Daemon(
        state / "a home with a long name, which no socket's path could hold" / ("x" * 60)
    )
    daemon.up("--template-cache", "0")  # or boots in the background would slow other tests down
    yield daemon
    daemon.down()


@pytest.fixture
def daemon(shared_daemon):
    yield shared_daemon
    print((shared_daemon.home / "daemon.log").read_text()[-3000:])
    if not (shared_daemon.home / "endpoint").exists():
        shared_daemon.up()
    shared_daemon.delete_all()


@pytest.fixture
def sandbox(daemon):
    return daemon.create()


@pytest.fixture(scope="module")
def outside(state):
    """It greets on TCP ports 7, 25 and 587, notes what comes to UDP port 9, and is the resolver."""
    world = Outside()
    for port in (7, 25, 587):
        world.serve("tcp", port, greet_and_echo)
    world.serve("udp", 9, world.record_datagram)
    with resolver_at(PUBLIC[0], state):
        yield world
    world.close()


@pytest.fixture(scope="module")
def node(shared_daemon, outside):
    """The daemon, as on a public host with a routed IPv6 prefix."""
    shared_daemon.down()
    shared_daemon.flags = ["--ipv6", ROUTED_PREFIX, "--block", ",".join(OPERATOR_BLOCKED)]
    shared_daemon.up()
    yield shared_daemon
    print((shared_daemon.home / "daemon.log").read_text()[-3000:])
    shared_daemon.delete_all()
    shared_daemon.down()
    shared_daemon.flags = ()
    shared_daemon.up("--forget", "block")
