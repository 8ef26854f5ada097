"""A key that reaches only the sandboxes and snapshots that it has made."""

import json

import pytest
from archives import Image, file
from harness.routes import API, ROUTES
from test_execute import call_tool, with_image  # noqa: F401
from test_keys import SCOPES, ask
from test_sign_ins import SignedIn, send

# Every other operation must name a sandbox, a snapshot or a key, or be refused to such a key.
SHOW_NOTHING_OF_OTHERS = {
    *("run", "executeCode", "createSandbox", "deleteSandboxesOfRequest"),
    *("listSandboxes", "listSnapshots", "listImages", "getImage", "listKernels", "listServices"),
    *("getStatus", "getHealth", "getSecurityContact", "reopenByCode"),
    *("createKey", "createSignIn", "listSignIns", "revokeSignIn"),
    *("decodeJwt", "verifyJwt", "inspectDns", "inspectSpf", "inspectDmarc", "inspectDkim"),
    *("inspectHeaders", "inspectTls", "traceRedirects", "inspectCors", "inspectCaller"),
}
NAMES = [
    operation["operationId"]
    for item in API["paths"].values()
    for method, operation in item.items()
    if method != "parameters"
]


def ids(items):
    return [each["id"] for each in items]


@pytest.fixture
def service(daemon):
    return daemon.new_key(ownOnly=True, scopes=sorted(SCOPES))


def test_no_operation_shows_or_touches_what_others_have_made(daemon, service):
    rival = daemon.new_key(ownOnly=True, name="theirs")
    box = rival.create(name="theirs")
    snapshot = rival.post(box, "snapshots", 201, name="theirs")["id"]
    theirs = {"sandboxes": box, "snapshots": snapshot, "keys": rival.key_id}

    for name, route in zip(NAMES, ROUTES, strict=True):
        real = theirs.get(route.pattern.split("/")[2]) if "{}" in route.pattern else None
        if name in SHOW_NOTHING_OF_OTHERS:
            if route.method == "GET":
                text = ask(service, route, "base")[1]
                assert not any(each in text for each in theirs.values()), name
        elif real and name != "commitSandbox":
            for known, unknown in ((real, "0" * 16), ("theirs", "nobodys")):
                status, text = ask(service, route, known)
                assert status == 404, name
                assert (404, text.replace(known, unknown)) == ask(service, route, unknown), name
        else:
            status, text = ask(service, route, "theirs")
            assert status == 403 and "what it has made" in text, name
    assert rival.get(box)["state"] == "running" and ids(rival.snapshots()) == [snapshot]


def test_a_copy_or_a_snapshot_belongs_to_whoever_asks_for_it(daemon, service):
    own = service.create()
    (fork,) = service.fork(own)
    saved = service.post(own, "snapshots", 201, name="own")["id"]
    copy = service.create(**{"from": "own"})
    daemon.fork(own)
    daemon.create(**{"from": "own"})
    daemon.post(own, "snapshots", 201, name="owners")
    daemon.restart()
    assert ids(service.sandboxes()) == [own, fork, copy] and len(daemon.sandboxes()) == 5
    assert ids(service.snapshots()) == [saved] and service.sh(fork, "echo in") == "in"
    service.error(404, "POST", "/v1/sandboxes", {"from": "owners"})
    service.error(404, "POST", "/v1/run", {"argv": ["true"], "sandbox": {"from": "owners"}})
    service.error(404, "POST", f"/v1/sandboxes/{own}/rollback", {"snapshot": "owners"})


@pytest.mark.full
def test_idempotency_keys_and_a_pool_hand_over_nothing(daemon, service):
    def create(holder):
        return holder.call("POST", "/v1/sandboxes", {}, 201, once="k")["id"]

    daemon.restart("--pool", "2")
    holders = [service, daemon, daemon.new_key(ownOnly=True)]
    made = [create(holder) for holder in holders]
    assert len(set(made)) == 3 and [create(holder) for holder in holders] == made
    assert ids(service.sandboxes()) == made[:1]
    service.call("DELETE", "/v1/sandboxes?idempotencyKey=k", status=204)
    assert ids(daemon.sandboxes()) == made[1:]


def test_it_attaches_no_volume(daemon, service):
    daemon.call("POST", "/v1/volumes", {"name": "data"}, 201)
    body = {"volumes": [{"name": "data", "path": "/data"}]}
    assert "what it has made" in service.error(403, "POST", "/v1/sandboxes", body)


def test_its_replacement_keeps_its_sandboxes_and_a_key_that_it_makes_has_its_own(daemon, service):
    own, child = service.create(), service.new_key()
    childs = child.create()
    assert ids(child.sandboxes()) == [childs]
    service.error(403, "POST", "/v1/keys", {"name": "wider", "ownOnly": False})
    body = {"name": "both", "ownOnly": True, "sandboxes": [own]}
    assert daemon.call("POST", "/v1/keys", body, 400)["error"]["field"] == "ownOnly"
    service.call("DELETE", f"/v1/keys/{child.key_id}")

    new = daemon.call("POST", f"/v1/keys/{service.key_id}/replace", {"overlapMs": 600_000})
    by_old_secret = service.create()
    for holder in (service, daemon.using(new["secret"])):
        assert ids(holder.sandboxes()) == [own, by_old_secret]
    flags = [key["ownOnly"] for key in daemon.call("GET", "/v1/keys")["keys"]]
    assert flags == [False, True, True]


@pytest.mark.usefixtures("with_image")
@pytest.mark.full
def test_tools_and_executed_code_are_bound_whatever_the_operator_allows(daemon, service):
    daemon.restart("--mcp-allow", "other-sandboxes")
    own, other = service.create(), daemon.create()
    assert ids(call_tool(service, "list_sandboxes")["sandboxes"]) == [own]
    assert call_tool(service, "delete_sandbox", sandbox=other)["error"]["code"] == "not_found"
    code = {"code": "say \"value $(call listSandboxes '{}')\"", "timeoutMs": 300000}
    seen = json.dumps(service.call("POST", "/v1/execute", code)["value"])
    assert own in seen and other not in seen


@pytest.mark.full
def test_a_sign_in_is_bound_as_its_key_is(daemon, service):
    own, _ = service.create(), daemon.create()
    assert ids(json.load(SignedIn(service).send("GET", "/v1/sandboxes"))["sandboxes"]) == [own]


@pytest.mark.full
def test_e2bs_routes_are_bound_too(daemon, service):
    def e2b(holder, method, path, body=None):
        response = send(daemon, method, path, body, X_API_Key=holder.key)
        return response.status, json.loads(response.read() or "null")

    daemon.call("PUT", "/v1/images/mine", Image([[file("a")]]).oci(), 201)
    own, other = (
        e2b(holder, "POST", "/sandboxes", {"templateID": "mine"})[1]["sandboxID"]
        for holder in (service, daemon)
    )
    assert [each["sandboxID"] for each in e2b(service, "GET", "/v2/sandboxes")[1]] == [own]
    for action in ("connect", "timeout"):
        assert e2b(service, "POST", f"/sandboxes/{other}/{action}", {"timeout": 60})[0] == 404
        assert e2b(service, "POST", f"/sandboxes/{own}/{action}", {"timeout": 60})[0] < 300
    for method in ("GET", "DELETE"):
        assert e2b(service, method, f"/sandboxes/{other}")[0] == 404
