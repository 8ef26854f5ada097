import pytest


@pytest.fixture
def cluster(empty):
    for name in "abc":
        empty.add(name)
    empty.wait_until_ready()
    return empty
