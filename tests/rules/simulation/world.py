"""The operations of a client. Each sends one request, and tells the model what came of it."""

import contextlib
import http.client
import itertools
import json
import math

from fake_host.net import Policy
from fake_host.steps import PATIENCE

from simulation.faults import Faults
from simulation.model import IN_MEMORY, PLACES, SYNCED, UNSYNCED, Box, Origin
from simulation.register import now

# A command waits for as long as another client keeps its sandbox paused, so its client leaves.
COMMAND_PATIENCE = 0.5


def network_fields(policy):
    return {"allow": policy.ranges} if policy.ranges else {"network": policy.mode}


class World:
    def __init__(self, daemon, choose_fault):
        self.daemon, self.history = daemon, []
        self.faults = Faults(daemon, choose_fault, self.history)
        self.boxes, self.snapshots = [], []  # that were acknowledged
        self.unsure_boxes, self.unsure_snapshots = [], []
        self.readings, self.runs, self.refused, self.unanswered = [], [], [], []
        self.new_number = itertools.count(1).__next__
        self.policies_asked_for = set()  # by creations
        self.hosts = iter(range(256))
        daemon.host.on_guest_runs = lambda *run: self.runs.append((*run, now()))

    def send(self, method, path, body=None, patience=PATIENCE):
        """Gives the answer if it is a success."""
        label = f"{self.new_number()}: {method} {path} {body}"
        self.history.append(label)
        try:
            with contextlib.closing(self.daemon.connection()) as connection:
                connection.sock.settimeout(patience)
                headers = {"Authorization": f"Bearer {self.daemon.key}"}
                connection.request(method, path, body and json.dumps(body), headers)
                response = connection.getresponse()
                status, answer = response.status, json.loads(response.read() or "{}")
        except (OSError, http.client.HTTPException) as error:
            self.history.append(f"{label} -> {error!r}")
            if isinstance(error, TimeoutError) and patience == PATIENCE:
                self.unanswered.append(label)
            return None
        told = {key: answer[key] for key in ("id", "stateReason", "error") if answer.get(key)}
        self.history.append(f"{label} -> {status} {told}")
        if status >= 300:
            self.refused.append((status, label))
        return answer if status < 300 else None

    def post(self, box, route, **body):
        return self.send("POST", f"/v1/sandboxes/{box.id}/{route}", body)

    def new_name(self):
        return f"n{self.new_number()}"

    def new_policy(self):
        """One that no sandbox has had."""
        return Policy("allowList", (f"198.51.100.{next(self.hosts)}",))

    def note_birth(self, origin, answer):
        if not answer:
            self.unsure_boxes.append(origin)
            return None
        origin.id = answer["id"]
        self.boxes.append(box := Box.born(origin))
        return box

    def create(self, policy):
        origin = Origin(self.new_name(), {None}, {policy})
        self.policies_asked_for.add(policy)
        body = {"name": origin.name} | network_fields(policy)
        return self.note_birth(origin, self.send("POST", "/v1/sandboxes", body))

    def create_from(self, snapshot):
        origin = Origin(self.new_name(), snapshot.markers, snapshot.policies, snapshot.parent)
        body = {"name": origin.name, "from": snapshot.id}
        return self.note_birth(origin, self.send("POST", "/v1/sandboxes", body))

    def fork(self, box):
        name, began = self.new_name(), now()
        answer = self.post(box, "fork", name=name)
        return self.note_birth(Origin.copy(name, box, began), answer and answer["sandboxes"][0])

    def snapshot(self, box):
        name, began = self.new_name(), now()
        answer = self.post(box, "snapshots", name=name)
        origin = Origin.copy(name, box, began)
        origin.id = answer and answer["id"]
        (self.snapshots if answer else self.unsure_snapshots).append(origin)
        return answer and origin

    def change_state(self, box, route, state, **body):
        with box.state.changing(state) as change:
            change.is_acknowledged = bool(self.post(box, route, **body))
        return change.is_acknowledged

    def pause(self, box):
        self.change_state(box, "pause", "paused")

    def resume(self, box):
        return self.change_state(box, "resume", "running")

    def stop(self, box):
        self.change_state(box, "stop", "stopped")

    def stop_without_memory(self, box):
        box.given_up.add(IN_MEMORY)
        self.change_state(box, "stop", "stopped", keepMemory=False)

    def roll_back(self, snapshot):
        box = snapshot.parent
        with box.marker.changing(*snapshot.markers) as change, box.state.changing() as state:
            change.is_acknowledged = bool(self.post(box, "rollback", snapshot=snapshot.id))
            if box.state.since(state.began) != {"running"}:
                state.values.add("stopped")
        if not change.is_acknowledged:  # it may have got as far as ending the guest
            box.given_up |= {UNSYNCED, IN_MEMORY}

    def delete(self, box):
        with box.exists.changing(False) as change:
            change.is_acknowledged = self.send("DELETE", f"/v1/sandboxes/{box.id}") is not None

    def set_network(self, box, policy):
        with box.policy.changing(policy) as change:
            answer = self.send("PATCH", f"/v1/sandboxes/{box.id}/network", network_fields(policy))
            change.is_acknowledged = bool(answer)
        with self.daemon.host.changed:
            self.daemon.host.check_policy(box.id)

    def run(self, box, argv, patience=COMMAND_PATIENCE):
        return self.send("POST", f"/v1/sandboxes/{box.id}/exec", {"argv": argv}, patience)

    def write(self, box):
        marker = f"m{self.new_number()}"
        first, *others = (f"echo {place} {marker} >{place}" for place in PLACES)
        with box.marker.changing(marker) as change:
            script = "; ".join([first, "sync", *others])
            change.is_acknowledged = bool(self.run(box, ["sh", "-c", script]))
        if not change.is_acknowledged:  # it may yet run
            change.ended = math.inf

    def read(self, box, patience=COMMAND_PATIENCE):
        began = now()
        if answer := self.run(box, ["cat", *PLACES], patience):
            found = dict(line.split() for line in answer["stdout"].splitlines())
            self.readings.append((box, {SYNCED: None} | found, began, now()))
        return answer
