"""A bound secret, when its environment is changed through another node."""

import pytest
from harness.cluster import ANY_CPU, is_put_off
from harness.common import eventually

from egress.test_bound_secrets import VALUE, make_environment, set_key

pytestmark = pytest.mark.alone


@pytest.fixture
def node(empty, sites):
    (daemon := empty.new_daemon()).is_offline = False
    return empty.add("a", "--upstream-ca", sites.authority, daemon=daemon)


@pytest.fixture
def other(empty, node):
    make_environment(other := empty.add("b"))
    return other


@pytest.fixture
def guest(other, new_guest):
    return new_guest(environment="app", pinCpus=ANY_CPU)


def value_arrives(guest, sites):
    sites.forget()
    guest.with_key("https://api.test/")
    return VALUE in str(sites.keys())


def test_its_removal_ends_a_stream_and_later_requests(guest, other, sites):
    assert value_arrives(guest, sites)
    header = f"Authorization: {guest.variables['KEY']}"
    with guest.popen("curl", "-sN", "-m30", "-H", header, "https://api.test/events") as curl:
        assert curl.stdout.readline().startswith(b"data: ")
        set_key(other, None)
        curl.stdout.read()
    assert curl.returncode not in (0, 28) and not value_arrives(guest, sites)


def test_a_node_that_is_cut_off_uses_it_again_only_when_it_is_back(empty, node, guest, sites):
    assert value_arrives(guest, sites)
    with empty.cut_off(node):
        eventually(lambda: is_put_off(node), "it has noticed")
        eventually(lambda: not value_arrives(guest, sites), "it holds the value back")
    eventually(lambda: value_arrives(guest, sites), "it uses the value again")
