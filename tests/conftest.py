import pytest


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true", help="full repeat counts, and the slow tests")


def pytest_configure(config):
    config.addinivalue_line("markers", "full: runs only in make test-all")
    config.addinivalue_line("markers", "both_transports: make test-all runs it on MMIO too")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--full"):
        config.hook.pytest_deselected(items=[i for i in items if i.get_closest_marker("full")])
        items[:] = [item for item in items if not item.get_closest_marker("full")]


@pytest.fixture
def repeats(request):
    """repeats(5, 200) is 5 in make test and 200 in make test-all."""
    return lambda quick, full: full if request.config.getoption("--full") else quick
