"""Whatever goes on in one sandbox, the daemon and the sandbox next to it answer."""

from pathlib import Path

import pytest
from harness.common import MIB, eventually


@pytest.fixture
def troublemaker(daemon, sandbox):
    yield daemon.create()
    assert daemon.sh(sandbox, "echo fine >/file && sync && cat /file") == "fine"


def start(daemon, sandbox, script):
    daemon.sh(sandbox, f"({script}) >/dev/null 2>&1 &")


def counter(sandbox, file):
    return int(Path("/sys/fs/cgroup/sandboxer", sandbox, file).read_text())


@pytest.mark.full
def test_a_fork_bomb(daemon, troublemaker):
    before = counter(troublemaker, "memory.current")
    start(daemon, troublemaker, "sleep 0.2; f() { f | f & sleep 999; }; f")
    eventually(lambda: counter(troublemaker, "memory.current") > before + 24 * MIB, "it has spread")
    assert counter(troublemaker, "pids.current") < 16


@pytest.mark.full
def test_a_memory_hog(daemon, troublemaker):
    daemon.sbx("exec", troublemaker, "--", "sh", "-c", "tail /dev/zero", status=137)
    assert daemon.sh(troublemaker, "echo alive") == "alive"


@pytest.mark.full
def test_a_full_disk(daemon, troublemaker):
    script = "fallocate -l 3700M /reserved; cat /dev/zero >/rest"
    assert b"No space" in daemon.sbx("exec", troublemaker, "sh", "-c", script, status=1).stderr


@pytest.mark.full
def test_a_console_flood(daemon, troublemaker):
    start(daemon, troublemaker, "yes flood >/dev/console")
    eventually(lambda: daemon.output("logs", troublemaker).count("flood") > 100, "it floods")


def test_a_kernel_panic_shows_as_the_state_with_the_console_log(daemon, troublemaker):
    start(daemon, troublemaker, "sleep 0.5; echo c >/proc/sysrq-trigger")
    ended = daemon.wait_until_ended(troublemaker)
    assert ended["state"] == "crashed" and "panicked" in ended["stateReason"]
    assert "Kernel panic - not syncing: sysrq" in daemon.output("logs", troublemaker)


@pytest.mark.long
def test_a_sandbox_that_has_filled_its_memory_is_forked_and_saved_within_its_cap(daemon):
    sandbox = daemon.create(memoryMib=512)
    fill = "mount -t tmpfs -o size=1g fill /tmp; head -c 1m /dev/urandom >/tmp/piece"
    daemon.sh(sandbox, f"{fill}; for i in $(seq 370); do cat /tmp/piece; done >/tmp/all")
    daemon.sh(sandbox, "dd if=/tmp/all of=/dirty bs=1M count=200 oflag=direct")
    (copy,) = daemon.fork(sandbox)
    print(Path("/sys/fs/cgroup/sandboxer", sandbox, "memory.events").read_text())
    daemon.post(sandbox, "stop")
    assert daemon.post(sandbox, "resume")["stateReason"] is None
    for each in (sandbox, copy):
        daemon.sh(each, "tail -c 1m /tmp/all | cmp - /tmp/piece")
