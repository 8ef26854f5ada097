"""Keys and their scopes, and the token that a sandbox has for itself."""

import contextlib
import http.client
import http.server
import json
import os
import signal

import pytest
from harness.common import MIB
from harness.daemon import OPENAPI
from harness.routes import ROUTES
from harness.visitor import Visitor
from native import Insider

SCOPES = set(OPENAPI["components"]["schemas"]["Scope"]["enum"])
PUBLIC = {"/v1/health", "/.well-known/security.txt", "/v1/account/reopen"}
GUARDED = [route for route in ROUTES if route.pattern not in PUBLIC]
# Enough of a body or a query to get as far as looking the thing up.
ENOUGH = {
    "exec": {"argv": ["true"]},
    "commands": {"argv": ["true"]},
    "code": {"code": "1"},
    "signal": {"signal": 9},
    "resize": {"columns": 80, "rows": 24},
    "extend": {"byMs": 1},
    "rollback": {"snapshot": "s"},
    "snapshots": {"name": "s"},
    "commit": {"name": "s"},
    "move": {"from": "a", "to": "b"},
    "mkdir": {"path": "a"},
    "mouse": {"x": 1, "y": 1},
    "keyboard": {"text": "a"},
    "ssh-keys": {"publicKey": "a AAAAAWFi"},
}


def ask(daemon, route, name, **options):
    path = route.pattern.format(name, "1")
    has_body = route.method == "POST"
    path += "?path=a" if "/files" in path and not has_body else ""
    body = ENOUGH.get(path.rpartition("/")[2]) if has_body else None
    with daemon.open(route.method, path, body, **options) as response:
        return response.status, response.read().decode()


def test_the_table_gives_every_route_a_scope_or_makes_it_public():
    assert {route.pattern for route in ROUTES if "public" in route.traits} == PUBLIC
    assert all(route.scopes and route.scopes <= SCOPES for route in GUARDED)


@pytest.fixture
def owned(daemon):
    """One of each kind, by its collection."""
    box = Insider(daemon)
    hook = {"url": "https://hooks.invalid/", "events": ["sandbox.crashed"]}
    return (
        box,
        {
            "sandboxes": box.id,
            "snapshots": daemon.post(box.id, "snapshots", 201, name="mine")["id"],
            "environments": daemon.call("POST", "/v1/environments", {"name": "mine"}, 201)["id"],
            "webhooks": daemon.call("POST", "/v1/webhooks", hook, 201)["id"],
            "keys": daemon.new_key().key_id,
            "volumes": daemon.call("POST", "/v1/volumes", {"name": "mine"}, 201)["id"],
        },
    )


def test_every_route_refuses_every_wrong_key(daemon, owned):
    box, ids = owned
    expired, revoked = daemon.new_key(expiresInMs=1), daemon.new_key(scopes=sorted(SCOPES))
    daemon.call("DELETE", f"/v1/keys/{revoked.key_id}")
    token = box.sh("echo $SANDBOXER_TOKEN")
    lacking = {scope: daemon.new_key(scopes=sorted(SCOPES - {scope})) for scope in SCOPES}
    foreign = daemon.new_account()

    for route in GUARDED:
        collection = route.pattern.split("/")[2]
        real = ids.get(collection, "operator")
        for key in ("", expired.key, revoked.key, token):
            assert ask(daemon, route, real, key=key)[0] == 401, route
        for scope in route.scopes:
            status, text = ask(lacking[scope], route, real)
            assert status == 403 and scope in text, route
        if route.scopes & {"operator", "metrics"}:
            assert ask(foreign, route, real)[0] == 403, route
        elif "{}" in route.pattern and collection in ids:
            status, text = ask(foreign, route, real)
            assert (404, text.replace(real, "0" * 16)) == ask(foreign, route, "0" * 16), route
            assert status == 404, route
    for collection in ("sandboxes", "snapshots", "environments", "webhooks"):
        assert not foreign.call("GET", f"/v1/{collection}")[collection]

    closed = [route for route in ROUTES if "fromInside" not in route.traits]
    requests = [(route.method, route.pattern.format("self", "1")) for route in closed]
    # One sandbox may not ask that often.
    statuses = box.statuses(requests[::2]) + Insider(daemon).statuses(requests[1::2])
    assert statuses == [403] * len(closed)
    assert daemon.get(box.id)["state"] == "running"


def test_a_key_reaches_only_its_sandboxes_and_makes_no_wider_one(daemon):
    own, other = daemon.create(name="own"), daemon.create()
    scopes = ["read", "exec", "create", "keys"]
    holder = daemon.new_key(scopes=scopes, sandboxes=["own"], expiresInMs=3_600_000)
    assert [each["id"] for each in holder.sandboxes()] == [own]
    assert holder.sh("own", "echo in") == "in"
    holder.error(404, "GET", f"/v1/sandboxes/{other}")
    assert "limited" in holder.error(403, "POST", f"/v1/sandboxes/{own}/fork")

    for status, wider in [
        (403, {"scopes": ["files"]}),
        (403, {"expiresInMs": 0}),
        (403, {"expiresInMs": 7_200_000}),
        (404, {"sandboxes": [other]}),
    ]:
        holder.error(status, "POST", "/v1/keys", {"name": "wider"} | wider)
    child = holder.call("POST", "/v1/keys", {"name": "child"}, 201)
    assert child["sandboxes"] == [own] and child["expiresAt"] and "keys" not in child["scopes"]
    holder.error(403, "DELETE", "/v1/keys/owner")
    assert "owner.key" in daemon.error(409, "DELETE", "/v1/keys/owner")
    assert child["secret"] not in json.dumps(daemon.call("GET", "/v1/keys"))
    holder.call("DELETE", "/v1/keys/child")


def test_a_limited_key_gets_no_recovery_code(daemon):
    tenant = daemon.new_account()
    body = {"confirm": tenant.account["id"]}
    assert "wider" in tenant.new_key(scopes=["account"]).error(
        403, "POST", "/v1/account/close", body
    )


@pytest.mark.parametrize("how", ["revoked", pytest.param("expired", marks=pytest.mark.full)])
def test_an_open_stream_ends_with_its_key(daemon, sandbox, how):
    holder = daemon.new_key(expiresInMs=2000 if how == "expired" else 0)
    body = {"argv": ["sleep", "9999"]}
    with holder.open("POST", f"/v1/sandboxes/{sandbox}/exec", body, events=True) as stream:
        assert json.loads(stream.readline())["type"] == "started"
        if how == "revoked":
            daemon.sbx("key", "revoke", holder.key_id)
        with pytest.raises(http.client.IncompleteRead):
            stream.read()
    holder.error(401, "GET", "/v1/status")


def test_a_port_that_a_guest_has_hosted_ends_when_its_policy_narrows(daemon):
    box = Insider(daemon)
    hosted = box.ask("PUT", "/v1/sandboxes/self/ports/80")[1]
    assert box.ask("PUT", "/v1/sandboxes/self/ports/81")[0] == 200
    box.call("PUT", "/ports/81")  # which makes it the owner's
    box.call("PATCH", "/network", {"bandwidthMbit": 10})
    assert len(box.call("GET", "/ports")["ports"]) == 2
    box.call("PATCH", "/network", {"allow": ["a.test"]})
    assert [each["port"] for each in box.call("GET", "/ports")["ports"]] == [81]
    assert Visitor(hosted, daemon.home / "ca.pem").get()[0] == 404


@contextlib.contextmanager
def all_but_the_last_byte(holder, size):
    """Of a request to create a sandbox, whose head the daemon has accepted. Gives the socket."""
    headers = {"Authorization": f"Bearer {holder.key}", "Content-Length": str(size)}
    with contextlib.closing(holder.connection()) as connection:
        connection.request("POST", "/v1/sandboxes", headers=headers | {"Expect": "100-continue"})
        assert connection.sock.recv(99).startswith(b"HTTP/1.1 100 ")
        connection.send(b"{".ljust(size - 1))
        yield connection.sock


def test_a_key_that_is_revoked_while_a_large_body_arrives_does_nothing(daemon):
    holder = daemon.new_key()
    with all_but_the_last_byte(holder, MIB) as link:
        daemon.call("DELETE", f"/v1/keys/{holder.key_id}")
        with contextlib.suppress(ConnectionError):  # it may have been cut already
            link.sendall(b"}")
            assert link.recv(12)[9:] in (b"", b"401")
    assert not daemon.sandboxes()


def test_a_key_that_is_revoked_just_before_its_body_ends_gets_401(daemon):
    holder, process = daemon.new_key(), daemon.supervisor.process
    with (
        contextlib.closing(daemon.connection()) as owners,
        all_but_the_last_byte(holder, 2) as link,
    ):
        daemon.call("GET", "/v1/health")  # by which time it has taken both connections
        # So that it finds both at once, and has no time to cut the connection in between.
        process.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.pid, os.WSTOPPED)
        headers = {"Authorization": f"Bearer {daemon.key}"}
        owners.request("DELETE", f"/v1/keys/{holder.key_id}", headers=headers)
        link.sendall(b"}")
        process.send_signal(signal.SIGCONT)
        assert (owners.getresponse().status, link.recv(12)[9:]) == (200, b"401")
    assert not daemon.sandboxes()
