"""The E2B front obeys the rules of the API, and refuses what it cannot do."""

import base64
import contextlib
import http.client
import http.server
import json
import struct
import threading
import time

import pytest
from harness.common import eventually
from harness.e2b import TEMPLATE, E2bBox, api, envelope, send

START = "/process.Process/Start"
NO_SANDBOX = "0123456789abcdef"


@pytest.fixture
def box(daemon):
    return E2bBox(daemon)


@pytest.fixture
def port():
    """Of a server that every fake guest has. It answers with the request's headers."""

    class Mirror(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(self.headers.as_bytes())

    with http.server.HTTPServer(("127.0.0.1", 0), Mirror) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server.server_port
        server.shutdown()


def output_of(messages):
    pieces = [each.get("event", {}).get("data", {}).get("stdout", "") for each in messages]
    return b"".join(map(base64.b64decode, pieces)).decode()


def test_its_sandboxes_are_ours_under_the_same_quotas_scopes_and_audit(daemon):
    tenant = daemon.new_account(quotas={"sandboxes": 1})
    box = E2bBox(tenant, metadata={"job": "7"}, envVars={"A": "b"}, timeout=600)
    (listed,) = tenant.sandboxes()
    assert (listed["id"], listed["labels"], listed["onExpiry"]) == (box.id, {"job": "7"}, "delete")
    assert output_of(box.start("echo $A")) == "b\n"
    assert "quota" in api(tenant, "POST", "/sandboxes", {"templateID": TEMPLATE}, 403)["message"]

    reader = tenant.new_key(scopes=["read"])
    api(reader, "DELETE", f"/sandboxes/{box.id}", status=403)
    box.token = api(reader, "POST", f"/sandboxes/{box.id}/connect", {"timeout": 1})[
        "envdAccessToken"
    ]
    assert box.start("true")[-1]["error"]["code"] == "permission_denied"
    assert box.envd("GET", "/files?path=/a").status == 403
    box.api("DELETE", status=204)
    actions = {each["action"] for each in tenant.call("GET", "/v1/audit")["records"]}
    assert {"POST /v1/sandboxes", "DELETE /v1/sandboxes/{}"} <= {
        each.replace("{sandbox}", "{}") for each in actions
    }


def test_anothers_sandbox_token_and_url_answer_as_if_there_were_none(daemon, box):
    daemon.sh(box.id, "echo private >/a")
    other = E2bBox(daemon.new_account())
    for method, route, body in [
        ("GET", "", None),
        ("DELETE", "", None),
        ("GET", "/metrics", None),
        ("PUT", "/network", {}),
        ("POST", "/timeout", {"timeout": 1}),
        *(("POST", f"/{verb}", {}) for verb in ("connect", "pause", "fork", "snapshots")),
    ]:
        theirs, none = (
            api(other.daemon, method, f"/sandboxes/{each}{route}", body, 404)["message"]
            for each in (box.id, NO_SANDBOX)
        )
        assert theirs.replace(box.id, NO_SANDBOX) == none
    assert [each["sandboxID"] for each in api(other.daemon, "GET", "/v2/sandboxes")] == [other.id]

    def read(sandbox, token, target="/files?path=/a"):
        headers = {"E2b-Sandbox-Id": sandbox} | ({"X-Access-Token": token} if token else {})
        answer = send(daemon, "GET", target, headers=headers)
        return answer.status, answer.body

    gone = read(NO_SANDBOX, other.token)
    assert read(box.id, box.token) == (200, b"private\n") and gone[0] == 502
    for token in (None, other.token, other.token.replace(other.id, box.id), box.token[:-1]):
        assert read(box.id, token) == gone
    assert read(box.id, None, other.signed("/a")) == gone


def test_a_signed_url_is_for_one_file_one_way_and_a_while(daemon, box):
    daemon.sh(box.id, "echo a >/a; echo b >/b")
    later, earlier = int(time.time()) + 3600, int(time.time()) - 1
    for end in (None, later):
        assert send(daemon, "GET", box.signed("/a", end=end)).body == b"a\n"
    assert send(daemon, "GET", box.signed("/a", end=earlier)).status == 401
    for url in (
        box.signed("/a").replace("%2Fa&", "%2Fb&", 1),
        box.signed("/a") + "&username=root",
        box.signed("/a", "write"),
        box.signed("/a", end=earlier).replace(str(earlier), str(later)),
    ):
        assert send(daemon, "GET", url).status == 502
    assert send(daemon, "POST", box.signed("/a"), b"new").status == 502


def test_tokens_outlast_a_restart_and_end_with_their_key(daemon, port):
    key = daemon.new_key()
    box = E2bBox(key)
    daemon.sh(box.id, "echo a >/a")
    daemon.restart()

    def statuses():
        by_url = send(daemon, "GET", box.signed("/a"))
        return box.envd("GET", "/health").status, by_url.status, box.visitor(port).get()[0]

    assert statuses() == (204, 200, 200)
    daemon.call("DELETE", f"/v1/keys/{key.key_id}")
    assert statuses() == (502, 502, 403)
    api(key, "GET", "/v2/sandboxes", status=401)


def test_on_a_public_node_a_port_needs_its_token_unless_it_is_opened(unstarted, port):
    unstarted.up("--domain", "boxes.test")
    closed = E2bBox(unstarted)
    header = {"E2B-Traffic-Access-Token": closed.made["trafficAccessToken"]}
    status, seen = closed.visitor(port).get(headers=header)
    assert status == 200 and closed.made["trafficAccessToken"].encode() not in seen
    assert closed.visitor(port).get()[0] == 403
    assert E2bBox(unstarted).visitor(port).get(headers=header)[0] == 403

    network = {"allowPublicTraffic": True, "maskRequestHost": "inner:${PORT}"}
    opened = E2bBox(unstarted, network=network)
    assert f"inner:{port}".encode() in opened.visitor(port).get()[1]
    body = {"templateID": TEMPLATE, "network": network}
    api(unstarted.new_key(scopes=["read", "create", "exec"]), "POST", "/sandboxes", body, 403)

    agent = opened.visitor(49983)
    assert agent.get("/health")[0] == 502
    assert agent.get("/health", headers={"X-Access-Token": opened.token})[0] == 204
    agent.url = agent.url._replace(netloc=f"api.{opened.made['domain']}")
    assert len(json.loads(agent.get("/v2/sandboxes", headers={"X-API-Key": unstarted.key})[1])) == 3


def test_a_paused_sandbox_keeps_its_memory_and_has_no_end(daemon, box):
    daemon.sh(box.id, "echo kept >/run/a")
    box.api("POST", "/pause", status=204)
    box.api("POST", "/pause", status=409)
    assert (box.api("GET")["state"], daemon.get(box.id)["expiresAt"]) == ("paused", None)
    assert box.envd("GET", "/health").status == 502
    box.api("POST", "/connect", {"timeout": 60}, 201)
    assert output_of(box.start("cat /run/a")) == "kept\n"
    box.api("POST", "/timeout", {"timeout": 0}, 204)
    eventually(lambda: not daemon.sandboxes(), "its timeout has deleted it")

    waking = E2bBox(daemon, timeout=0, autoPause=True, autoResume={"enabled": True})
    daemon.wait_until_ended(waking.id)
    assert output_of(waking.start("echo awake")) == "awake\n"


def test_a_slow_resume_does_not_use_up_the_lifetime(daemon):
    box = E2bBox(daemon, timeout=0, autoPause=True, autoPauseMemory=False)
    daemon.wait_until_ended(box.id)
    box.api("POST", "/connect", {"timeout": 60}, 201)
    assert output_of(box.start("echo up")) == "up\n"


def test_with_zero_retention_a_pause_is_refused_and_deletes_nothing(daemon, box):
    daemon.call("PATCH", "/v1/data-retention", {"zeroDataRetention": True, "confirm": True})
    assert "retention" in box.api("POST", "/pause", status=400)["message"]
    api(daemon, "POST", "/sandboxes", {"templateID": TEMPLATE, "autoPause": True}, 400)
    assert box.api("GET")["state"] == "running"


def test_lists_are_filtered_and_come_in_pages(daemon):
    ids = [E2bBox(daemon, metadata={"a": f"{number % 2} &"}).id for number in range(3)]

    def page(query):
        answer = send(daemon, "GET", f"/v2/sandboxes?{query}", headers={"X-API-Key": daemon.key})
        return [each["sandboxID"] for each in answer.json], answer.headers["X-Next-Token"]

    first, token = page("limit=2")
    assert (first, page(f"limit=2&nextToken={token}")) == ([ids[2], ids[1]], ([ids[0]], None))
    assert page("metadata=a%3D1%2520%2526")[0] == [ids[1]]
    api(daemon, "POST", f"/sandboxes/{ids[0]}/pause", status=204)
    assert page("state=paused")[0] == [ids[0]]


def test_network_rules_become_our_policy(daemon, box):
    def policy(**options):
        found = daemon.get(E2bBox(daemon, **options).id)
        return found["network"], found["allow"] or [], found["deny"] or []

    assert policy(allow_internet_access=False) == ("none", [], [])
    only = {"allowOut": ["a.test"], "denyOut": ["0.0.0.0/0"]}
    assert policy(network=only)[1:] == (["a.test"], [])
    assert policy(network={"denyOut": ["192.0.2.0/24"]}) == ("internet", [], ["192.0.2.0/24"])
    overlap = {"allowOut": ["192.0.2.1"], "denyOut": ["192.0.2.0/24"]}
    assert "a denial wins" in box.api("PUT", "/network", overlap, 400)["message"]


def test_what_is_not_offered_is_refused_by_name(daemon, box):
    for name, options in [
        ("mcp", {"mcp": {}}),
        ("egressProxy", {"network": {"egressProxy": {"address": "a.test:1"}}}),
        ("novelty", {"novelty": True}),
        ("debian", {"templateID": "base"}),
    ]:
        body, headers = {"templateID": TEMPLATE} | options, {"X-API-Key": daemon.key}
        answer = send(daemon, "POST", "/sandboxes", body, headers)
        assert answer.status in (400, 404) and name in answer.json["message"]
    assert "novelty" in api(daemon, "GET", "/v2/sandboxes?novelty=1", status=400)["message"]
    assert "GET /teams" in api(daemon, "GET", "/teams", status=501)["message"]
    assert len(daemon.sandboxes()) == 1


def test_malformed_frames_and_oversized_bodies_are_refused_before_they_end(daemon, box):
    good = envelope({"process": {"cmd": "true"}})
    for body in (b"", good[:3], good[:-1], envelope(b"{"), envelope(b"[]"), b"\1" + good[1:]):
        (last,) = box.envd("POST", START, body).messages
        assert last["error"]["code"] == "invalid_argument"
    form = {"Content_Type": "multipart/form-data; boundary=b"}
    for body in (b"", b"--b\r\n" + b"A: a\r\n" * 5000, b"--b\r\n\r\nno name\r\n--b--"):
        assert box.envd("POST", "/files", body, **form).status == 400
    assert box.envd("POST", "/files?path=/a", b"plain", Content_Encoding="gzip").status == 400

    endless = {"Content_Length": str(1 << 40)}
    assert box.envd("POST", "/files?path=/a", b"a", **endless).status == 507
    assert box.envd("POST", "/filesystem.Filesystem/Stat", b"{", **endless).status == 413
    (last,) = box.envd("POST", START, struct.pack(">BI", 0, 1 << 31), **endless).messages
    assert "16 MiB" in last["error"]["message"]
    assert "/a" not in daemon.monitor(box.id).guest.files


def test_a_client_that_leaves_or_a_sandbox_that_goes_ends_a_stream(daemon, box):
    def begin():
        connection = daemon.connection()
        message = envelope({"process": {"cmd": "sleep", "args": ["9"]}})
        connection.request("POST", START, message, {"X-Access-Token": box.token})
        return connection, connection.getresponse()

    for each in begin():
        each.close()
    assert len(daemon.call("GET", f"/v1/sandboxes/{box.id}/commands")["commands"]) == 1
    connection, response = begin()
    box.api("DELETE", status=204)
    with contextlib.closing(connection), pytest.raises(http.client.IncompleteRead):
        response.read()


def test_secrets_are_never_read_back(daemon):
    made = api(daemon, "POST", "/secrets", {"name": "key", "value": "first-value"}, 201)
    api(daemon, "POST", "/secrets", {"name": "key", "value": "other"}, 409)
    changed = api(daemon, "POST", f"/secrets/{made['secretID']}", {"value": "second-value"})
    listed = api(daemon, "GET", "/secrets")
    assert listed == [changed] and changed["currentVersion"] == 2
    assert "-value" not in str([made, listed, daemon.call("GET", "/v1/environments")])
    api(daemon.new_account(), "GET", "/secrets/key", status=404)
    api(daemon, "DELETE", "/secrets/key", status=204)
    assert api(daemon, "GET", "/secrets") == []


def test_a_volumes_token_opens_that_volume_alone(daemon):
    one, other = (api(daemon, "POST", "/volumes", {"name": name}, 201) for name in ("a", "b"))
    headers = {"Authorization": f"Bearer {other['token']}"}
    for volume in (one["volumeID"], NO_SANDBOX):
        assert send(daemon, "GET", f"/volumecontent/{volume}/dir", None, headers).status == 404
    assert len(daemon.call("GET", "/v1/volumes")["volumes"]) == 2


def test_each_key_has_its_own_traffic_token_which_ends_with_it(unstarted, port):
    (daemon := unstarted).up("--domain", "sandboxes.example")
    box, visitor = E2bBox(daemon), daemon.new_key()
    got = api(visitor, "POST", f"/sandboxes/{box.id}/connect", {"timeout": 600})
    own, theirs = ({"E2B-Traffic-Access-Token": x["trafficAccessToken"]} for x in (box.made, got))
    key = "e2b_" + daemon.key.removeprefix("sbx_")
    status, seen = box.visitor(port).get(headers=theirs | {"X-API-Key": key})
    assert status == 200 and key.encode() not in seen
    daemon.call("DELETE", f"/v1/keys/{visitor.key_id}")
    assert [box.visitor(port).get(headers=x)[0] for x in (own, theirs, own)] == [200, 403, 200]


def test_a_limited_key_gets_no_secret_and_supplies_no_snapshot_for_others(daemon, box):
    api(daemon, "POST", "/secrets", {"name": "model", "value": "long-enough"}, 201)
    rule = {"transform": {"headers": {"X": "${e2b.secrets.model}"}}}
    limited = daemon.new_key(sandboxes=[box.id])
    api(limited, "PUT", f"/sandboxes/{box.id}/network", {"rules": {"a.example": [rule]}}, 403)

    service = daemon.new_key(ownOnly=True)
    for holder, each in ((daemon, box), (service, E2bBox(service))):
        daemon.sh(each.id, f"echo {each.id} >/who")
        api(holder, "POST", f"/sandboxes/{each.id}/snapshots", {"name": "prod"}, 201)
    assert daemon.sh(E2bBox(daemon, templateID="prod").id, "cat /who") == box.id
