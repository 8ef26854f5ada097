import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="full repeat counts, and the slow tests")
    parser.addoption("--hosts", action="store_true", help="the tests that are marked hosts, too")
    parser.addoption("--long", action="store_true", help="the tests that are marked long, too")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only in make test-all")
    config.addinivalue_line("markers", "long: runs only in make test-long")
    config.addinivalue_line("markers", "hosts: needs one of the hosts of make test-hosts")
    config.addinivalue_line("markers", "both_transports(mmio): on MMIO too, with this mark or full")


def pytest_collection_modifyitems(config, items):
    for mark in ("full", "long", "hosts"):
        if not config.getoption(mark):
            config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker(mark)])
            items[:] = [item for item in items if not item.get_closest_marker(mark)]


@pytest.fixture
def repeats(request):
    """repeats(5, 200) is 5 in make test and 200 in make test-all."""
    return lambda quick, full: full if request.config.getoption("--full") else quick
