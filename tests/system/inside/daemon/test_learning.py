"""A real guest's reads, and the template that then holds them. The rules are tested outside."""

import hashlib
import os
import re
from pathlib import Path

import pytest
from archives import Image, file, symlink
from harness.common import MIB, eventually
from harness.sandbox import Sandbox

OPTIONS = {"image": "learner", "memoryMib": 192, "diskMib": 256}


@pytest.fixture
def daemon(daemon):
    daemon.down()
    daemon.up("--forget", "template-cache")
    yield daemon
    daemon.down()
    daemon.up("--template-cache", "0")


def read(box, path):
    """Gives the file's checksum, and the bytes that the guest read from its disk for that."""
    look = "cat /sys/block/vda/stat"
    before, result, after = box.sh(f"{look}; md5sum {path}; {look}").splitlines()
    return result.split()[0], (int(after.split()[2]) - int(before.split()[2])) * 512


@pytest.mark.long
def test_later_sandboxes_find_what_was_read_in_memory_and_nothing_that_was_written(daemon):
    used, unused = os.urandom(2 * MIB), os.urandom(MIB)
    files = [file("bin/busybox", Path("/bin/busybox").read_bytes(), mode=0o755)]
    files += [symlink(f"bin/{name}", "busybox") for name in ("sh", "cat", "md5sum", "sync")]
    files += [file("opt/deep/down/used", used), file("opt/deep/down/unused", unused)]
    daemon.call("PUT", "/v1/images/learner", Image([files], compress=bytes).oci(), events=True)
    try:
        first, marker = Sandbox(daemon, **OPTIONS), os.urandom(16).hex()
        assert read(first, "/opt/deep/down/used")[1] >= len(used)
        first.sh(
            f"echo {marker} >/opt/deep/down/used; echo >/opt/{marker}; sync; cat /opt/{marker}"
        )
        daemon.delete(first.id)
        eventually(lambda: "has learnt" in (daemon.home / "daemon.log").read_text(), "it has")

        later = Sandbox(daemon, **OPTIONS)
        assert read(later, "/opt/deep/down/used") == (hashlib.md5(used).hexdigest(), 0)
        assert read(later, "/opt/deep/down/unused")[1] >= len(unused)
        # The agent holds the free pages between used ones, and has put Linux's setting back.
        assert not re.search(r"LazyFree: +0 ", later.sh("cat /proc/1/smaps_rollup"))
        assert later.sh("cat /proc/sys/vm/percpu_pagelist_high_fraction") == "0"
        (memory,) = daemon.home.glob("data/pool/templates/*-192-256.1/memory.0")
        assert marker.encode() not in memory.read_bytes()

        larger = Sandbox(daemon, **OPTIONS | {"diskMib": 1024})
        assert read(larger, "/opt/deep/down/used") == (hashlib.md5(used).hexdigest(), 0)
    finally:
        daemon.sbx("image", "rm", "learner")
