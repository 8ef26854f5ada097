"""Templates, and what is made ahead of a request."""

import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from archives import Image, file
from harness.common import eventually


def test_concurrent_first_runs_of_a_shape_share_one_boot(daemon):
    def run(_):
        return daemon.sbx("run", "--cpus", "2", "--memory", "256", "nproc")

    with ThreadPoolExecutor(4) as pool, daemon.steps.stalled("agent PING"):
        runs = pool.map(run, range(4))
        eventually(lambda: len(daemon.sandboxes()) == 4, "all wait")
    results = list(runs)
    assert all(result.stdout == b"2\n" for result in results)
    assert any(b"template" in result.stderr for result in results)
    assert (daemon.home / "daemon.log").read_text().count("2-256-4096 made") == 1


def test_templates_are_made_again_for_another_baseline_or_microcode(daemon, folder):
    def templates_after_restart(*flags):
        daemon.delete(daemon.create())
        daemon.down()
        daemon.up(*flags)
        return len(list(daemon.home.glob("data/pool/templates/*")))

    assert templates_after_restart() == 1
    assert templates_after_restart("--cpu-baseline", "x86-64-v3") == 0
    assert daemon.call("GET", "/v1/status")["cpuBaseline"] == "x86-64-v3"

    cpus = re.sub(r"microcode.*\n", "", Path("/proc/cpuinfo").read_text())
    (folder / "cpuinfo").write_text(f"microcode\t: 0xabc\n{cpus}")
    subprocess.run(["mount", "--bind", folder / "cpuinfo", "/proc/cpuinfo"], check=True)
    try:
        assert templates_after_restart("--cpu-baseline", "x86-64-v3") == 0
        assert templates_after_restart("--cpu-baseline", "x86-64-v3") == 1
    finally:
        subprocess.run(["umount", "/proc/cpuinfo"], check=True)


def test_templates_beyond_the_limit_are_evicted_and_their_sandboxes_unharmed(unstarted):
    def templates():
        return [each.name.split("-", 3)[3] for each in daemon.home.glob("data/pool/templates/*")]

    (daemon := unstarted).up("--template-limit", "0")
    sandbox = daemon.create()
    assert templates() == []
    assert daemon.sh(daemon.fork(sandbox)[0], "echo unharmed") == "unharmed"

    daemon.restart("--template-limit", "1G")
    for disk in (200, 300, 200):
        daemon.delete(daemon.create(memoryMib=160, diskMib=disk))
    assert daemon.log().count(" made in ") == 3
    for memory in daemon.home.glob("data/pool/templates/*/memory.0"):
        memory.write_bytes(b"x" * (30 << 20))
    daemon.restart("--template-limit", "50")
    assert templates() == ["1-160-200"]


def test_a_larger_disk_needs_no_boot_unless_growing_fails(daemon):
    def boots():
        return sum(step.name == "monitor PUT /actions" for step in daemon.steps.taken)

    def grown_to(**options):
        return daemon.monitor(daemon.create(**options)).guest.memory.get("grown_to")

    assert (grown_to(diskMib=300), boots()) == (None, 1)
    daemon.restart()
    assert (grown_to(diskMib=400), boots()) == (400 << 20, 1)
    assert (grown_to(diskMib=500, memoryMib=256), boots()) == (None, 2)
    assert (grown_to(diskMib=200), boots()) == (None, 3)
    with daemon.steps.hooked("agent GROW_DISK", lambda step: daemon.monitor(step.machine).end()):
        assert (grown_to(diskMib=600), boots()) == (None, 4)


def spare_monitors(daemon):
    return daemon.call("GET", "/v1/status")["ready"]["monitors"]


def test_a_burst_leaves_enough_monitors_waiting_for_the_next(daemon, sandbox):
    eventually(lambda: spare_monitors(daemon) == 2, "both are there")
    daemon.fork(sandbox, count=12)
    eventually(lambda: spare_monitors(daemon) == 12, "there are more")
    waiting = set(daemon.host.living())
    assert set(daemon.fork(sandbox, count=12)) <= waiting


def test_with_cpus_to_spare_monitors_are_replaced_while_sandboxes_start(unstarted):
    unstarted.environment["FAKE_HOST_CPUS"] = "16"
    (daemon := unstarted).up()
    daemon.create()
    eventually(lambda: spare_monitors(daemon) == 2, "both are there")
    with ThreadPoolExecutor(1) as pool, daemon.steps.stalled("agent START") as reached:
        made = pool.submit(daemon.create)
        assert reached.wait(60)
        eventually(lambda: spare_monitors(daemon) == 2, "it is replaced")
    assert daemon.sh(made.result(), "echo up") == "up"


def test_one_server_goes_on_getting_ready_after_its_client_has_left(daemon):
    archive = Image([[file("a", b"")]]).oci()
    daemon.call("PUT", "/v1/images/slow?start=sleep+9&ready=false", archive, events=True)

    def ask_and_leave(memory):
        known = set(daemon.host.guests())
        with daemon.open("POST", "/v1/sandboxes", {"image": "slow", "memoryMib": memory}, True):
            (builder,) = eventually(lambda: daemon.host.guests().keys() - known, "it boots")
        eventually(lambda: not daemon.sandboxes(), "the request is over")
        return builder

    with daemon.steps.stalled("agent START"):
        first, second = ask_and_leave(256), ask_and_leave(300)
        eventually(lambda: second not in daemon.host.guests(), "the second is given up")
        assert first in daemon.host.guests()
        daemon.sbx("image", "rm", "slow")
        eventually(lambda: not daemon.host.guests(), "so is the first")


def test_a_damaged_template_is_made_anew(daemon):
    daemon.sbx("run", "true")
    (state,) = daemon.home.glob("data/pool/templates/*-1-512-*/state")
    state.write_bytes(state.read_bytes()[:-1])
    assert b"template" in daemon.sbx("run", "true").stderr


def test_a_killed_daemon_leaves_no_pool_behind(unstarted):
    (daemon := unstarted).up("--pool", "2")
    sandbox = daemon.create()
    eventually(lambda: daemon.call("GET", "/v1/status")["ready"]["sandboxes"] == 2, "it is full")
    daemon.crash()
    eventually(lambda: list(daemon.host.guests()) == [sandbox], "only the user's is left")
    assert daemon.sh(sandbox, "hostname") == sandbox


@pytest.mark.parametrize("is_fork", [False, True])
def test_a_spare_that_dies_with_a_request_unanswered_is_replaced(daemon, sandbox, is_fork):
    eventually(lambda: daemon.call("GET", "/v1/status")["ready"]["monitors"] == 2, "both are there")
    spares = daemon.host.living().keys() - {sandbox}

    def die(step):
        daemon.monitor(step.machine).end()

    with daemon.steps.hooked("monitor PUT /snapshot/load", die, times=1) as asked:
        made = daemon.fork(sandbox)[0] if is_fork else daemon.create()
    assert asked.is_set() and made in spares and daemon.sh(made, "echo up") == "up"
    assert "is unusable" not in daemon.log()
