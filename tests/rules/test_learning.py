"""What a template learns from its sandboxes' reads, and from whose."""

import os

import pytest
from archives import Image, file
from harness.common import MIB, eventually


@pytest.fixture
def start(daemon):
    """Where the data of the image "app" begins."""
    data = os.urandom(24 * MIB)
    daemon.call(
        "PUT", "/v1/images/app", Image([[file("a", data)]], compress=bytes).oci(), events=True
    )
    (disk,) = daemon.home.glob("data/pool/images/*/disk")
    return disk.read_bytes().index(data[:64])


def templates(daemon):
    return os.listdir(daemon.home / "data/pool/templates")


def teach(daemon, *ranges, **options):
    sandbox = daemon.create(image="app", **options)
    daemon.monitor(sandbox).log_reads(*ranges)
    daemon.delete(sandbox)


def await_edition(daemon, number):
    eventually(lambda: [name[-2:] for name in templates(daemon)] == [f".{number}"], "it has learnt")


def preloaded(daemon, **options):
    memory = daemon.monitor(daemon.create(image="app", **options)).guest.memory
    return [tuple(each) for each in memory.get("preloaded", [])]


def test_reads_add_up_and_outlast_a_restart(daemon, start):
    first = daemon.create(image="app")
    daemon.sh(first, "echo mine >/mark")
    daemon.monitor(first).log_reads((start + MIB, MIB), (start, MIB + 4096))
    await_edition(daemon, 1)  # while it still runs
    assert preloaded(daemon) == [(start, 2 * MIB)]
    assert "/mark" not in daemon.monitor(daemon.create(image="app")).guest.files

    daemon.restart()
    teach(daemon, (start + 8 * MIB, MIB))
    await_edition(daemon, 2)
    assert preloaded(daemon) == [(start, 2 * MIB), (start + 8 * MIB, MIB)]
    assert daemon.sh(first, "cat /mark") == "mine"
    assert preloaded(daemon, memoryMib=256) == []


def test_nonsense_and_a_sandboxs_own_blocks_teach_nothing_and_the_rest_is_bounded(daemon, start):
    daemon.restart("--template-cache", "5")
    nonsense = [(2**64 - 1, 2**64 - 1), (2**63, MIB), (start, 2**40), (3000 * MIB, 8 * MIB)]
    teach(daemon, *nonsense, (start + 4 * MIB, 16 * MIB), (start, MIB), memoryMib=160)
    await_edition(daemon, 1)
    assert preloaded(daemon, memoryMib=160) == [(start + 4 * MIB, 8 * MIB)]


def test_a_template_with_a_larger_disk_inherits_the_lessons_and_forgets_them_too(daemon, start):
    teach(daemon, (start, 2 * MIB))
    await_edition(daemon, 1)
    assert preloaded(daemon, diskMib=9000) == [(start, 2 * MIB)]
    daemon.delete_all()
    daemon.sbx("data-retention", "monitoring", "off")
    assert preloaded(daemon, diskMib=9000) == []


def test_which_sandboxes_teach(daemon, start):
    def has_log(**options):
        return "read-log" in daemon.monitor(daemon.create(image="app", **options)).fds

    daemon.call("POST", "/v1/environments", {"name": "keys", "variables": {"A": "b"}}, 201)
    assert has_log(network="none") and has_log(environment="keys")
    assert not has_log(monitoring=False) and not has_log(environment="keys", network="none")
    daemon.restart("--template-cache", "0")
    assert not has_log()


@pytest.mark.parametrize("switch", ["learning", "monitoring"])
def test_turning_it_off_drops_what_was_learnt(daemon, start, switch):
    teach(daemon, (start, 2 * MIB))
    await_edition(daemon, 1)
    if switch == "learning":
        daemon.restart("--template-cache", "0")
    else:
        daemon.sbx("data-retention", "monitoring", "off")
    assert preloaded(daemon) == []


def test_sandboxes_start_while_it_learns_and_after_that_has_failed(daemon, start):
    with daemon.steps.stalled("agent PRELOAD") as reached:
        teach(daemon, (start, 2 * MIB))
        assert reached.wait(60)
        assert preloaded(daemon) == []
        (builder,) = (step.machine for step in daemon.steps.taken if step.name == "agent PRELOAD")
        daemon.monitor(builder).end()
    eventually(lambda: ".1: " in daemon.log(), "it has given up")
    assert preloaded(daemon) == []
    teach(daemon, (start, 2 * MIB))
    await_edition(daemon, 1)


@pytest.mark.parametrize("how", ["restart", "crash", "removal"])
def test_learning_that_is_broken_off_leaves_nothing(daemon, start, how):
    with daemon.steps.stalled("agent PRELOAD") as reached:
        teach(daemon, (start, 2 * MIB))
        assert reached.wait(60)
        (before,) = templates(daemon)
        if how == "removal":
            daemon.sbx("image", "rm", "app")
        else:
            getattr(daemon, how)()
        eventually(lambda: not daemon.host.guests(), "the builder is gone")
    eventually(lambda: templates(daemon) == [before] * (how != "removal"), "all is tidy")
