"""The audit log says who did what, also once the key and the thing are gone."""

import json
import time

from harness.common import eventually
from native import Insider


def records(daemon, since=0, **wanted):
    start = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(since))
    found = daemon.call("GET", f"/v1/audit?from={start}&limit=1000")["records"]
    return [each for each in found if wanted.items() <= each.items()]


def test_records_keep_the_names_of_what_is_gone(daemon):
    since, holder = time.time(), daemon.new_key(name="ci")
    holder.create(name="web")
    holder.delete("web")
    daemon.sbx("key", "revoke", "ci")
    for _ in range(3):
        holder.error(401, "GET", "/v1/status")
        daemon.error(401, "GET", "/v1/status", key="sbx_wrong")

    assert records(daemon, since, keyName="ci", action="DELETE /v1/sandboxes/{}", subjectName="web")
    assert records(daemon, since, keyName="owner", action="DELETE /v1/keys/{}", subjectName="ci")
    assert [each["repeats"] for each in records(daemon, since, keyName="ci", status=401)] == [2]
    assert "web" in daemon.output("audit")
    unknown = json.loads(daemon.output("audit", "--json"))
    assert any(r["status"] == 401 and not r["keyId"] and r["repeats"] >= 2 for r in unknown)


def test_a_streamed_create_has_its_id_and_its_real_end(daemon):
    tenant = daemon.new_account()
    with (
        daemon.steps.stalled("agent PING"),
        tenant.open("POST", "/v1/sandboxes", {"name": "doomed"}, events=True) as stream,
    ):
        assert json.loads(stream.readline())["type"] == "progress"
        sandbox = tenant.get("doomed")["id"]
        tenant.delete(sandbox)
        assert json.loads(stream.read().splitlines()[-1])["type"] == "error"
    assert records(tenant, action="POST /v1/sandboxes", subject=sandbox, status=409)


def test_an_account_sees_what_an_operator_has_done_to_it(daemon):
    tenant = daemon.new_account()
    daemon.sbx("account", "set", tenant.account["name"], "--max-cpus", "1")
    seen = [
        (r["action"], r["by"], r["keyId"], r["address"], r["subjectName"]) for r in records(tenant)
    ]
    assert seen == [
        (action, "operator operator", None, None, tenant.account["name"])
        for action in ("POST /v1/accounts", "PATCH /v1/accounts/{}")
    ]


def test_deletions_by_retention_are_recorded(daemon):
    since = time.time()
    daemon.post(daemon.create(name="brief"), "stop", keepMemory=False)
    daemon.call("PATCH", "/v1/data-retention", {"zeroDataRetention": True, "confirm": True})
    eventually(lambda: records(daemon, since, by="retention", subjectName="brief"), "it is")


def test_a_guest_cannot_grow_the_log_without_bound(daemon):
    since, box = time.time(), Insider(daemon)
    box.statuses([("PUT", "/v1/sandboxes/self/ports/0")] * 110)
    own = records(daemon, since, fromSandbox=box.id)
    assert (len(own), own[-1]["repeats"]) == (100, 10)
