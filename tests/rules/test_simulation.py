"""Whatever goes wrong, nothing that was acknowledged is lost, nothing is orphaned, and no guest
runs without its policy.

A seed decides the operations and the faults, but not how threads take turns, so a failure comes
with its history. SEEDS=100-200 runs other seeds.
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest
from fake_host.net import Policy
from fake_host.steps import PATIENCE
from simulation.faults import KINDS, can_happen
from simulation.verdict import judge
from simulation.world import World

CLIENTS, OPERATIONS_EACH, BOXES_IN_USE = 4, 25, 3
QUICK_SEEDS, FULL_SEEDS = 4, 40


def require_good_verdict(world, what):
    wrong = judge(world)
    assert not wrong, "\n".join([f"with {what}:", *wrong, "after:", *world.history])


def act_at_random(world, chance):
    boxes = [box for box in world.boxes if not box.exists.changes[1:]][-BOXES_IN_USE:]
    policy = chance.choice([Policy("none"), Policy("internet"), *[world.new_policy()] * 3])
    if not boxes:
        world.create(policy)
        return
    box = chance.choice(boxes)
    own_snapshots = [each for each in world.snapshots if each.parent is box]
    weights = {
        (world.create, policy): 1,
        (world.fork, box): 2,
        (world.pause, box): 3,
        (world.resume, box): 7,
        (world.stop, box): 2,
        (world.stop_without_memory, box): 1,
        (world.delete, box): 1,
        (world.snapshot, box): 3,
        (world.set_network, box, policy): 4,
        (world.write, box): 6,
        (world.read, box): 4,
    }
    if own_snapshots:
        snapshot = chance.choice(own_snapshots)
        weights |= {(world.roll_back, snapshot): 4, (world.create_from, snapshot): 1}
    ((operation, *arguments),) = chance.choices(list(weights), weights.values())
    operation(*arguments)


def seeds(quick=QUICK_SEEDS, full=FULL_SEEDS):
    if chosen := os.environ.get("SEEDS"):
        first, _, last = chosen.partition("-")
        return range(int(first), int(last or first) + 1)
    later = range(quick, full)
    return [*range(quick), *(pytest.param(seed, marks=pytest.mark.full) for seed in later)]


@pytest.mark.parametrize("seed", seeds())
def test_random_operations_with_random_faults(unstarted, seed):
    (daemon := unstarted).up("--pool", str(seed % 2))
    chance = random.Random(seed)
    kinds = chance.sample(KINDS, chance.randint(1, len(KINDS)))
    world = World(daemon, lambda *_: chance.choice(kinds) if chance.random() < 0.02 else None)

    def client(number):
        own_chance = random.Random(f"{seed} {number}")
        for _ in range(OPERATIONS_EACH):
            act_at_random(world, own_chance)

    with world.faults, ThreadPoolExecutor(CLIENTS) as threads:
        list(threads.map(client, range(CLIENTS)))
    require_good_verdict(world, f"SEEDS={seed}")


def follow_script(world):
    """Each operation once, and a daemon's recovery. It goes on whatever fails."""
    if not (box := world.create(world.new_policy())):
        return
    world.write(box)
    snapshot = world.snapshot(box)
    world.set_network(box, world.new_policy())
    world.write(box)
    copy = world.fork(box)
    world.pause(box)
    world.daemon.crash()
    world.resume(box)
    world.stop(box)
    world.set_network(box, Policy("none"))
    world.resume(box)
    world.read(box)
    if snapshot:
        world.roll_back(snapshot)
    if copy:
        world.stop_without_memory(copy)
        world.resume(copy)
        world.read(copy)
        world.delete(copy)


@pytest.fixture(scope="module")
def steps_of_script(new_daemon):
    """Each is a name, and its number among those of that name."""
    with new_daemon() as daemon:
        daemon.up()
        world = World(daemon, lambda *_: None)
        with world.faults:
            follow_script(world)
        require_good_verdict(world, "no fault")
        assert not world.refused, world.history
    counts = sorted(world.faults.counts.items())
    return [(name, number + 1) for name, count in counts for number in range(count)]


@pytest.mark.parametrize(
    ("kind", "stride"),
    [
        ("failure", 1),
        ("crash after", 1),
        *(
            pytest.param(k, 5, marks=pytest.mark.full)
            for k in ("shortage", "death", "crash before")
        ),
    ],
)
def test_a_fault_at_each_step_of_a_script(new_daemon, steps_of_script, kind, stride, repeats):
    def try_at(step):
        with new_daemon() as daemon:
            daemon.up()
            world = World(daemon, lambda *met: kind if met == step else None)
            with world.faults:
                follow_script(world)
            require_good_verdict(world, f"a {kind} at {step}")

    steps = [step for step in steps_of_script if can_happen(kind, step[0])]
    with ThreadPoolExecutor(3) as threads:
        list(threads.map(try_at, steps[:: repeats(20, stride)]))


def test_the_daemon_answers_while_any_step_is_held_up(daemon):
    asked = set()

    def ask_meanwhile(step):
        # A daemon that is starting serves nobody yet.
        if step.name in ("net DESCRIBE", "helper READ_CERTIFICATE"):
            return
        # The script may crash it meanwhile, and the next one waits for this step.
        process = daemon.supervisor.process
        for _ in range(PATIENCE):
            if process in daemon.supervisor.killed:
                return
            if world.send("GET", "/v1/status", patience=1):
                asked.add(step.name.split()[0])
                return
        world.unanswered.append(step.name)

    world = World(daemon, lambda *_: None)
    daemon.steps.hooks.append(ask_meanwhile)
    try:
        follow_script(world)
    finally:
        daemon.steps.hooks.remove(ask_meanwhile)
    assert not world.unanswered and asked == {"helper", "net", "monitor", "agent"}
