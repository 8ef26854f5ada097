"""Once the clients and the faults have ended: each function yields what is wrong, in words."""

import time

from fake_host.net import Policy
from fake_host.steps import PATIENCE
from orphans import orphans

from simulation.model import PLACES, SYNCED
from simulation.register import now

REAL_FAULTS = {"failure", "shortage", "death"}


def judge(world):
    for check in (
        nothing_is_orphaned,
        all_is_as_acknowledged,
        all_can_be_used,
        no_marker_is_lost,
        no_guest_ran_without_its_policy,
        every_request_got_its_due,
        all_can_be_deleted,
    ):
        if wrong := list(check(world)):
            return wrong
    return []


def nothing_is_orphaned(world):
    deadline = time.monotonic() + PATIENCE
    while (found := orphans(world.daemon)) and time.monotonic() < deadline:
        time.sleep(0.01)
    yield from found


def take_up_unsure_ones(world, listed, snapshots):
    for origin in list(world.unsure_boxes):
        if made := next((each for each in listed.values() if each["name"] == origin.name), None):
            world.note_birth(origin, made)
    for origin in world.unsure_snapshots:
        if origin.name in snapshots:
            origin.id = snapshots[origin.name]
            world.snapshots.append(origin)


def all_is_as_acknowledged(world):
    listed = {each["id"]: each for each in world.daemon.sandboxes()}
    snapshots = {each["name"]: each["id"] for each in world.daemon.snapshots()}
    take_up_unsure_ones(world, listed, snapshots)
    if snapshots != {each.name: each.id for each in world.snapshots}:
        yield f"the snapshots are {snapshots}"
    for box in world.boxes:
        shown = listed.pop(box.id, None)
        if bool(shown) not in box.exists.since(now()):
            yield f"{box.id} is {'back' if shown else 'lost'}"
        if not shown:
            continue
        if shown["state"] not in box.may_be_in(world.faults):
            yield f"{box.id} is {shown['state']}: {shown['stateReason']}"
        if Policy(shown["network"], tuple(shown["allow"])) not in box.policy.since(now()):
            yield f"{box.id} shows the policy {shown['network']} {shown['allow']}"
        # Only a resume helps a guest whose agent has refused to thaw.
        may_be_frozen = world.faults.by_machine[box.id] & REAL_FAULTS
        if shown["state"] == "running" and not may_be_frozen and not world.read(box, PATIENCE):
            yield f"{box.id} is running, and runs no command"
    yield from (f"nobody asked for {name}" for name in listed)


def all_can_be_used(world):
    for snapshot in world.snapshots:
        if not world.create_from(snapshot):
            yield f"nothing can be made from the snapshot {snapshot.name}"
    listed = {each["id"] for each in world.daemon.sandboxes()}
    for box in world.boxes:
        if box.id in listed and not (world.resume(box) and world.read(box, PATIENCE)):
            yield f"{box.id} cannot be resumed and read"


def no_marker_is_lost(world):
    for box, found, began, ended in world.readings:
        possible = box.marker.during(began, ended)
        lost = {place for place in PLACES if found.get(place) != found[SYNCED]}
        if found[SYNCED] not in possible or lost - box.may_lose(world.faults):
            yield f"{box.id} has {found}, and not one of {possible} in each place"


def no_guest_ran_without_its_policy(world):
    boxes = {box.id: box for box in world.boxes}
    # Of a template's builder, or of a sandbox that was made ahead or never acknowledged.
    others = {Policy("none"), *world.policies_asked_for}.union(
        *(each.policies for each in world.unsure_boxes)
    )
    for machine, policy, moment in world.runs:
        possible = boxes[machine].policy.during(moment, moment) if machine in boxes else others
        if policy not in possible:
            yield f"{machine} ran under {policy}, and not one of {possible}"


def every_request_got_its_due(world):
    yield from (f"no answer came to {label}" for label in world.unanswered)
    for status, label in world.refused:
        if status not in (404, 409) and not (status >= 500 and world.faults.kinds & REAL_FAULTS):
            yield f"there was no reason for a {status} to {label}"


def all_can_be_deleted(world):
    world.daemon.delete_all()
    yield from (f"{each['id']} is still there" for each in world.daemon.sandboxes())
    yield from nothing_is_orphaned(world)
