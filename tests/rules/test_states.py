"""Changes of state, lifetimes, labels, idempotency and admission."""

import os
from concurrent.futures import ThreadPoolExecutor

from clients.monitor import TIMEOUT
from harness.common import MIB, eventually
from native import assert_marks, leave_marks
from orphans import orphans


def refusal(daemon, sandbox, route, status, **body):
    return daemon.post(sandbox, route, status, **body)["error"]["message"]


def test_orders_that_arrive_together_take_turns(daemon, sandbox):
    leave_marks(daemon, sandbox)
    with ThreadPoolExecutor(6) as pool:
        routes = ["stop", "resume", "stop", "resume", "resume", "stop"]
        list(pool.map(lambda route: daemon.post(sandbox, route), routes))
    daemon.post(sandbox, "resume")
    assert_marks(daemon, sandbox)


def test_the_end_of_a_lifetime_stops_and_it_can_be_extended(daemon, sandbox):
    assert daemon.post(sandbox, "extend", byMs=600_000)["expiresAt"]
    lasting = daemon.create(ttlMs=60_000)
    first_end = daemon.get(lasting)["expiresAt"]
    assert daemon.output("extend", lasting, "2d")[:10] > first_end[:10]
    leave_marks(daemon, lasting)

    (brief,) = daemon.fork(lasting, ttlMs=500)
    assert daemon.wait_until_ended(brief)["stateReason"] == "its lifetime ended"
    daemon.post(brief, "extend", byMs=600_000)
    daemon.post(brief, "resume")
    assert_marks(daemon, brief)


def test_labels_find_sandboxes_and_forks_inherit_them(daemon):
    def labelled(label):
        return [
            each["id"] for each in daemon.call("GET", f"/v1/sandboxes?label={label}")["sandboxes"]
        ]

    parent = daemon.output("new", "-l", "team=a b", "--label", "job=1")
    (fork,) = daemon.fork(parent, labels={"job": "' OR 1"})
    assert labelled("team=a%20b") == labelled("job") == [parent, fork]
    assert (labelled("job=1"), labelled("job=%27+OR+1"), labelled("x")) == ([parent], [fork], [])
    listing = daemon.output("ls", "-l", "job=1", "-l", "team")
    assert parent in listing and fork not in listing
    assert "labels" in daemon.error(400, "POST", "/v1/sandboxes", {"labels": {"a=b": "c"}})


def test_a_request_with_a_key_makes_its_sandboxes_once(daemon):
    def post(path, body, key, status=201):
        return daemon.call("POST", f"/v1/sandboxes{path}", body, status, once=key)

    first = post("", {"name": "once", "cpus": 1}, "a")
    assert post("", {"cpus": 1, "name": "once"}, "a") == first
    assert "another request" in post("", {"name": "twice"}, "a", 400)["error"]["message"]

    # The client gives up, and asks again while it is in progress and once it is done.
    headers = {"Authorization": f"Bearer {daemon.key}", "Idempotency-Key": "b"}
    impatient = daemon.connection()
    with daemon.steps.stalled("agent START"):
        impatient.request("POST", "/v1/sandboxes/once/fork", '{"count": 2}', headers)
        eventually(lambda: len(daemon.sandboxes()) == 3, "it has begun")
        impatient.close()
        post("/once/fork", {"count": 2}, "b", 409)

    def repeat():
        with daemon.open("POST", "/v1/sandboxes/once/fork", {"count": 2}, once="b") as response:
            assert response.status in (201, 409)
            return response.status == 201

    eventually(repeat, "it is done")
    assert post("/once/fork", {"count": 2}, "b")["sandboxes"] == daemon.sandboxes()[1:]


def test_admission_refuses_up_front_and_counts_only_what_runs(daemon):
    host_mib = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // MIB
    daemon.restart("--overcommit", str(1100 / host_mib))
    first = daemon.create()
    assert "overcommit" in refusal(daemon, first, "fork", 503, count=2)
    assert len(daemon.sandboxes()) == 1
    daemon.post(first, "stop")
    forks = daemon.fork(first, count=2)
    assert "overcommit" in refusal(daemon, first, "resume", 503)
    daemon.delete(forks[0])
    assert daemon.post(first, "resume")["stateReason"] is None


def test_a_template_that_nobody_waits_for_is_given_up(daemon):
    with daemon.steps.stalled("agent PING") as booting:
        with daemon.open("POST", "/v1/sandboxes", {"diskMib": 777}, events=True) as events:
            assert b"template" in events.readline() and booting.wait(TIMEOUT)
        eventually(lambda: not daemon.host.guests(), "its monitor is gone")
    eventually(lambda: not orphans(daemon), "nothing is left")
    assert not list(daemon.home.glob("data/pool/templates/*-777-*"))
