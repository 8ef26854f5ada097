"""Daemons that share a database and a bucket, by their names as nodes."""

import json
import os

from harness.common import eventually

ANY_CPU = [min(os.sched_getaffinity(0))]


class Cluster:
    def __init__(self, database):
        self.database, self.nodes = database, {}

    def __iter__(self):
        return iter(self.nodes.values())

    def using(self, key):
        return [node.using(key) for node in self]

    def around(self, sandbox):
        """Its node, and then the others."""
        name = self.database.rows(
            f"SELECT n.name FROM nodes n JOIN sandboxes s ON node = n.id WHERE s.id = '{sandbox}'"
        )[0][0]
        return [self.nodes[name], *(node for node in self if node.name != name)]

    def wait_until_ready(self):
        for node in self:
            eventually(lambda n=node: set(states_of(n).values()) == {"ready"}, "all are ready")

    def wait_until_uploaded(self):
        asker = next(iter(self))
        eventually(lambda: not any(n["uploading"] for n in nodes_of(asker)), "all is uploaded")


def nodes_of(asker):
    return asker.call("GET", "/v1/nodes")["nodes"]


def states_of(asker):
    with asker.open("GET", "/v1/nodes") as answer:
        return {node["name"]: node["state"] for node in json.load(answer).get("nodes", [])}


def create_on(node, **options):
    """A sandbox that names a CPU stays on the node that is asked."""
    return node.create(pinCpus=ANY_CPU, **options)


def status_of(node, method, path, body=None):
    with node.open(method, path, body) as answer:
        return answer.status


def is_put_off(node):
    with node.open("GET", "/v1/sandboxes") as answer:
        return answer.status == 503 and answer.getheader("Retry-After")


def wait_for(node, sandbox, /, **fields):
    def fits():
        with node.open("GET", f"/v1/sandboxes/{sandbox}") as answer:
            found = json.load(answer)
        return found.items() >= fields.items() and found

    return eventually(fits, f"the sandbox has {fields}")
