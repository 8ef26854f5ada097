"""Sandboxes that stop and go by themselves, and the commands that clear them away."""

import json
import socket
import time
from concurrent.futures import ThreadPoolExecutor

from harness.common import eventually
from harness.sandbox import Sandbox
from harness.visitor import host
from servers import serve

DAY_MS = 24 * 3600 * 1000
RETENTION = "/v1/data-retention"


def ids(daemon):
    return [sandbox["id"] for sandbox in daemon.sandboxes()]


def stopped(daemon, **options):
    return daemon.post(daemon.create(**options), "stop")["id"]


def skip_days(daemon, days):
    daemon.down()
    daemon.environment["SANDBOXER_CLOCK_AHEAD"] = str(days * DAY_MS // 1000)
    daemon.up()


def falls_asleep(daemon, box):
    assert daemon.wait_until_ended(box)["stateReason"].startswith("it was idle")


def wait_for_rounds(daemon, box, each_round=lambda: None):
    """For as many as twice its idle time has."""

    def asked():
        each_round()
        return sum((s.name, s.machine) == ("agent ACTIVITY", box) for s in daemon.steps.taken)

    before = asked()
    eventually(lambda: asked() >= before + 5, "it has been asked")


def test_only_a_sandbox_that_asks_for_it_is_deleted_when_it_expires(daemon):
    kept = daemon.create(ttlMs=1)
    daemon.sbx("new", "--ttl", "1ms", "--on-expiry", "delete")
    early = stopped(daemon, ttlMs=DAY_MS, onExpiry="delete")
    eventually(lambda: ids(daemon) == [kept, early], "the second one is gone")
    skip_days(daemon, 400)
    eventually(lambda: ids(daemon) == [kept], "the stopped one is gone")


def test_extend_gives_a_lifetime_to_one_that_has_none(daemon, sandbox):
    assert daemon.post(sandbox, "extend", byMs=50)["expiresAt"]
    assert daemon.wait_until_ended(sandbox)["stateReason"] == "its lifetime ended"


def test_an_accounts_rule_deletes_what_has_been_stopped_for_long(daemon):
    tenant = daemon.new_account()
    old, running, others = stopped(tenant), tenant.create(), stopped(daemon)
    refusal = tenant.sbx("data-retention", "delete-stopped", "1ms", status=1).stderr
    assert b"deletes 1 stopped sandboxes" in refusal
    tenant.sbx("data-retention", "delete-stopped", "7d")
    skip_days(daemon, 6)
    daemon.wait_until_purged()
    assert ids(tenant) == [old, running]
    skip_days(daemon, 8)
    eventually(lambda: ids(tenant) == [running], "it is gone")
    assert ids(daemon) == [others]
    assert json.loads(tenant.output("data-retention", "delete-stopped", "off", "--json")) == (
        tenant.call("GET", RETENTION) | {"deleteStoppedAfterMs": None}
    )


def test_an_idle_sandbox_stops_and_each_kind_of_use_wakes_it(daemon):
    box = Sandbox(daemon, idleMs=1000)
    box.sh("echo kept >/run/mark")
    falls_asleep(daemon, box.id)
    daemon.restart()
    assert "not running" in box.error(409, "GET", "/metrics")["message"]
    assert box.read("/run/mark") == b"kept\n"
    with serve(lambda _: (200, {}, b"hello")) as server:
        site = host(box, server.host.rpartition(":")[2])
        falls_asleep(daemon, box.id)
        assert site.get() == (200, b"hello")
    falls_asleep(daemon, box.id)
    address, _, port = daemon.get(box.id)["sshEndpoint"].partition(":")
    with socket.create_connection((address, int(port))):
        eventually(lambda: daemon.get(box.id)["state"] == "running", "it is awake")
    falls_asleep(daemon, box.id)
    daemon.post(box.id, "stop")
    assert "resume it" in box.error(409, "POST", "/exec", {"argv": ["true"]})["message"]


def test_a_request_that_meets_the_stop_only_waits(daemon):
    with ThreadPoolExecutor() as pool:
        box = daemon.create(idleMs=1000)
        with daemon.steps.stalled("agent SYNC", machine=box) as reached:
            reached.wait()
            answers = [pool.submit(daemon.sh, box, "echo here") for _ in range(3)]
            time.sleep(0.2)
        assert [answer.result() for answer in answers] == ["here"] * 3


def test_a_command_cpu_use_or_requests_keep_it_awake(daemon):
    commanded, working, asked = (Sandbox(daemon, idleMs=1000) for _ in range(3))
    commanded.start("sleep 999")

    def use():
        daemon.monitor(working.id).cpu_ms += 50
        asked.sh("true")

    wait_for_rounds(daemon, commanded.id, use)
    assert not [s for s in daemon.steps.taken if s.name == "agent FREEZE"]
    for box in (working, asked):
        falls_asleep(daemon, box.id)
    assert daemon.get(commanded.id)["state"] == "running"


def test_prune_deletes_the_stopped_but_not_the_sleeping(daemon):
    running, asleep = daemon.create(), daemon.create(idleMs=1000)
    gone = [stopped(daemon) for _ in range(2)]
    tenant = daemon.new_account()
    others = stopped(tenant)
    falls_asleep(daemon, asleep)

    def prune(*flags):
        return [item["id"] for item in json.loads(daemon.output("prune", "--json", *flags))]

    assert prune("--stopped-for", "1h") == []
    assert prune("--dry-run") == gone and len(ids(daemon)) == 4
    assert prune() == gone and ids(daemon) == [running, asleep] and ids(tenant) == [others]


def test_ls_and_rm_select_by_label(daemon):
    first, second, plain = (daemon.create(labels=each) for each in ({"a": "1"}, {"a": "2"}, {}))
    assert daemon.output("ls", "-q", "-l", "a").split() == [first, second]
    assert daemon.output("rm", "--label", "a=1") == first
    assert daemon.output("rm", "--all").split() == [second, plain] and not ids(daemon)


def test_df_adds_up_to_the_quota(daemon):
    tenant = daemon.new_account()
    tenant.post(tenant.create(name="web", autoSnapshotMs=DAY_MS), "snapshots", 201, name="saved")
    tenant.sbx("volume", "create", "data")
    daemon.create()
    storage = tenant.call("GET", "/v1/storage")
    assert [(item["kind"], item["name"], item["quotaMib"]) for item in storage["items"]] == [
        ("sandbox", "web", 4 * 4096 + 512),
        ("snapshot", "saved", 4096 + 512),
        ("volume", "data", 4096),
    ]
    assert storage["usedMib"] == sum(item["quotaMib"] for item in storage["items"])
    assert all(0 < item["ownBytes"] <= item["bytes"] for item in storage["items"])
    assert storage["freeBytes"] is None and "Free on the node" in daemon.output("df")
