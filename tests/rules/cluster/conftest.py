import contextlib

import pytest
from harness.bucket import Bucket
from harness.postgres import Database

from cluster.native_cluster import NativeCluster


@pytest.fixture
def empty(postgres, new_daemon):
    with contextlib.ExitStack() as stack:
        stack.callback((database := Database(postgres)).drop)
        bucket = stack.enter_context(Bucket())
        yield NativeCluster(database, bucket, lambda: stack.enter_context(new_daemon()))
        bucket.is_flowing.set()


@pytest.fixture
def cluster(empty):
    for name in "abc":
        empty.add(name)
    empty.wait_until_ready()
    return empty
