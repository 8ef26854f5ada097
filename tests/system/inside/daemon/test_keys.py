"""The token that a sandbox has for itself."""

import contextlib
import os
import signal

import pytest
from harness.common import eventually
from harness.insider import Insider
from harness.leftovers import daemon_pids


def test_a_sandboxs_token_acts_on_the_vm_that_carries_it(daemon):
    parent = Insider(daemon, allow=["a.test", "b.test"], bandwidthMbit=100)
    token, route = parent.sh("echo $SANDBOXER_TOKEN"), "/v1/sandboxes/self"
    assert parent.ask("GET", route)[1]["id"] == parent.id
    assert parent.ask("GET", route, token=daemon.key)[0] == 401

    looser = [{"network": "internet"}, {"allow": ["c.test"]}, {"bandwidthMbit": 0}]
    requests = [("PATCH", f"{route}/network", change) for change in looser]
    requests += [("PUT", f"{route}/ports/80"), ("PATCH", f"{route}/network", {"allow": ["a.test"]})]
    assert parent.statuses(requests) == [403, 403, 403, 403, 200]
    assert daemon.get(parent.id)["allow"] == ["a.test"]

    fork = Insider(daemon, parent)
    assert fork.sh("echo $SANDBOXER_TOKEN") != token
    assert fork.ask("GET", route, token=token)[1]["id"] == fork.id
    assert fork.ask("POST", f"/v1/sandboxes/{parent.id}/stop", token=token)[0] == 404

    bare = Insider(daemon, parent, noEnv=True)
    assert bare.sh("env | grep SANDBOXER || true") == ""
    assert bare.ask("GET", route, token=token) is None


@pytest.mark.full
def test_the_token_outlives_a_stop_and_a_killed_daemon(daemon):
    box = Insider(daemon)
    with contextlib.suppress(AssertionError):  # the stop breaks the command that asks for it
        box.ask("POST", "/v1/sandboxes/self/stop")
    daemon.wait_until_ended(box.id)
    daemon.post(box.id, "resume")
    assert box.statuses([("PUT", "/v1/sandboxes/self/ports/80")] * 2) == [200, 409]
    killed = daemon_pids(daemon)[1]
    os.kill(killed, signal.SIGKILL)
    eventually(lambda: daemon_pids(daemon)[1:] not in ([], [killed]), "it is back")
    assert box.ask("GET", "/v1/sandboxes/self")[0] == 200
