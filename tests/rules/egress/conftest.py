import contextlib

import pytest
from harness.outside import PUBLIC, Outside, greet_and_echo, resolver_at
from harness.sites import ZONE, Sites

from egress.led_guest import LedGuest


@pytest.fixture(scope="package")
def lasting_sites(state):
    with (
        resolver_at(PUBLIC[0], state),
        contextlib.closing(Outside()) as world,
        Sites(world, state / "sites") as sites,
    ):
        world.serve("tcp", 7, greet_and_echo)
        sites.start_streams()
        yield sites


@pytest.fixture
def sites(lasting_sites):
    lasting_sites.forget()
    lasting_sites.names.zone = dict(ZONE)
    return lasting_sites


@pytest.fixture
def node(unstarted, sites):
    """A test may restart it with more flags."""
    unstarted.is_offline = False
    unstarted.flags = ["--upstream-ca", sites.authority]
    unstarted.up()
    unstarted.loses_egress = False
    yield unstarted
    if "sbx-egress" in unstarted.log() and not unstarted.loses_egress:
        unstarted.host.faults.append("sbx-egress has ended")


@pytest.fixture
def new_guest(node, sites):
    with contextlib.ExitStack() as stack:
        yield lambda daemon=node, **options: stack.enter_context(
            contextlib.closing(LedGuest(daemon, sites, **options))
        )
