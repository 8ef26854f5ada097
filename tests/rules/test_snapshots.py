"""Which snapshots are kept, and what they hold."""

import pytest
from harness.common import eventually


@pytest.mark.full
def test_automatic_snapshots_are_bounded_and_go_with_their_sandbox(daemon):
    sandbox, seen = daemon.create(autoSnapshotMs=1000, autoSnapshotsKept=2), set()

    def has_made(count):
        kept = daemon.snapshots()
        assert len(kept) <= 2 and all(each["automatic"] and not each["hasMemory"] for each in kept)
        seen.update(each["id"] for each in kept)
        return len(seen) >= count and kept

    daemon.sh(sandbox, "echo early >/mark")
    eventually(lambda: has_made(3), "the first has been dropped")
    daemon.post(sandbox, "pause")
    copy = daemon.create(**{"from": daemon.snapshots()[-1]["id"], "autoSnapshotMs": 0})
    assert daemon.sh(copy, "cat /mark") == "early"
    assert "booted from its disk" in daemon.get(copy)["stateReason"]
    daemon.delete(sandbox)
    assert not daemon.snapshots()


def test_a_fork_of_a_stopped_sandbox_with_damaged_state_boots_from_the_disk(daemon, sandbox):
    daemon.sh(sandbox, "echo written >/kept")
    daemon.post(sandbox, "stop")
    state = daemon.home / "data/pool/sandboxes" / sandbox / "state"
    state.write_bytes(state.read_bytes()[:-1])
    (copy,) = daemon.fork(sandbox)
    assert "booted from its disk" in daemon.get(copy)["stateReason"]
    assert daemon.sh(copy, "cat /kept") == "written"
