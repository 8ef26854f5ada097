"""The MCP server's protocol and its tools' rules, with the official SDK as its client."""

import json
import queue
import subprocess
from functools import partial

import pytest
from clients.monitor import TIMEOUT
from harness.common import eventually
from harness.mcp_client import connected

READ_ONLY = {"search", "execute", "list_sandboxes", "list_images_and_snapshots"}
READ_ONLY |= {"read_file", "list_files", "search_files"}
DESTRUCTIVE = {"run_command", "check_command", "run_code"}
DESTRUCTIVE |= {"write_file", "edit_file", "delete_sandbox"}
OTHERS = {"create_sandbox", "resume_sandbox", "fork_sandbox", "save_snapshot", "host_port"}


@pytest.fixture
def session(daemon):
    with connected(daemon) as opened:
        yield opened


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def send(daemon, message, headers=None):
    connection = daemon.connection()
    headers = {"Authorization": f"Bearer {daemon.key}", "Connection": "close"} | (headers or {})
    body = message if isinstance(message, str) else json.dumps(message)
    connection.request("POST", "/mcp", body, headers)
    return connection


def post(daemon, message, headers=None):
    with send(daemon, message, headers).getresponse() as response:
        return response.status, json.loads(response.read() or "null")


def running(daemon, sandbox):
    return daemon.call("GET", f"/v1/sandboxes/{sandbox}/commands")["commands"]


@pytest.mark.parametrize("transport", ["stdio", "http"])
@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_each_transport_and_version_has_the_tools_with_their_hints(
    daemon, transport, mode, version
):
    with connected(daemon, transport, mode) as session:
        hints = {name: tool.annotations for name, tool in session.tools().items()}
        assert session.client.protocol_version == version
        assert session.call("list_sandboxes") == {"sandboxes": [], "nextCursor": None}
        assert "image" in session.failure("execute", code="return 1")["message"]
    assert hints.keys() == READ_ONLY | DESTRUCTIVE | OTHERS
    assert {name for name, hint in hints.items() if hint.read_only_hint} == READ_ONLY
    assert {name for name, hint in hints.items() if hint.destructive_hint} == DESTRUCTIVE


def test_tools_reach_no_other_sandbox_and_no_secret(daemon, session):
    daemon.call("POST", "/v1/environments", {"name": "e", "variables": {"A": "b"}}, 201)
    assert "mcp-allow" in session.failure("create_sandbox", environment="e")["message"]
    own = session.call("create_sandbox")["id"]
    (foreign,) = daemon.fork(own)
    for tool, arguments in {
        "run_command": {"command": "true"},
        "read_file": {"path": "/etc/hosts"},
        "write_file": {"path": "/a"},
        "check_command": {"commandId": "a", "kill": True},
        "run_code": {"code": "1"},
        "edit_file": {"path": "/a", "oldText": "a", "newText": "b"},
        "list_files": {},
        "search_files": {},
        "resume_sandbox": {},
        "save_snapshot": {"name": "a"},
        "fork_sandbox": {},
        "host_port": {"port": 80},
        "delete_sandbox": {},
    }.items():
        assert session.failure(tool, sandbox=foreign, **arguments)["code"] == "not_found"
    assert [each["id"] for each in session.call("list_sandboxes")["sandboxes"]] == [own]
    with connected(daemon.new_key()) as of_other_key:
        assert of_other_key.failure("delete_sandbox", sandbox=own)["code"] == "not_found"


def test_a_keys_scopes_bound_it(daemon):
    holder = daemon.new_key(scopes=["read"])
    with connected(holder) as session:
        assert session.tools().keys() == {"search", "list_sandboxes", "list_images_and_snapshots"}
        assert session.failure("create_sandbox")["code"] == "forbidden"
        assert not session.call("search", query="tls")["operations"][0]["callable"]
    daemon.call("DELETE", f"/v1/keys/{holder.key_id}")
    for key in (holder.key, ""):
        with daemon.open("POST", "/mcp", request("tools/list"), key=key) as response:
            assert (response.status, response.getheader("WWW-Authenticate")) == (401, "Bearer")


def test_search_finds_operations_and_says_which_code_may_call(session):
    for query, wanted, is_callable in [
        ("is the TLS certificate about to expire?", "inspectTls", True),
        ("verify jwt signature", "verifyJwt", True),
        ("delete a sandbox", "deleteSandbox", False),
    ]:
        found = session.call("search", query=query)["operations"][0]
        assert (found["operationId"], found["callable"]) == (wanted, is_callable)
        assert found["input"]["required"] and "$ref" not in str(found)
    assert session.call("search", query="zzz")["operations"] == []


def test_the_default_allow_list_only_reads(session):
    allowed = [each["operationId"] for each in session.call("search")["operations"]]
    assert len(allowed) > 20
    for name in allowed:
        (found,) = session.call("search", query=name, limit=1)["operations"]
        assert found["operationId"] == name
        assert found["method"] == "GET" or found["path"].startswith("/v1/inspect/")


def test_bad_arguments_are_explained_to_the_model(session):
    assert "command" in session.failure("run_command", sandbox="a")["message"]
    assert "noEnv" in session.failure("create_sandbox", noEnv=False)["message"]
    assert "ttlMs" in session.failure("create_sandbox", ttlMs=0)["message"]


def test_bad_lines_get_errors_and_the_server_goes_on(daemon):
    lines = ["{", "[]", "[" * 100000, request("nothing", 2), request("tools/call", 3, name="\n")]
    lines += [{"jsonrpc": "2.0", "method": "notifications/initialized"}, request("ping", "last")]
    text = "\n".join(each if isinstance(each, str) else json.dumps(each) for each in lines)
    answers = [json.loads(line) for line in daemon.output("mcp", input=text.encode()).split("\n")]
    outcomes = [(each.get("id"), each.get("error", {}).get("code")) for each in answers]
    assert outcomes[:3] == [(None, -32700), (None, -32600), (None, -32700)]
    assert set(outcomes[3:]) == {(2, -32601), (3, -32602), ("last", None)}


def test_a_slow_call_holds_up_no_other_and_can_be_cancelled(daemon, session):
    box = session.call("create_sandbox")["id"]
    arguments = {"sandbox": box, "command": "sleep 999", "timeoutMs": 999000}
    with daemon.popen("mcp", stdin=subprocess.PIPE, text=True) as server:
        for message in (
            request("tools/call", name="run_command", arguments=arguments),
            request("ping", 2),
        ):
            print(json.dumps(message), file=server.stdin, flush=True)
        assert json.loads(server.stdout.readline())["id"] == 2
        eventually(lambda: running(daemon, box), "it runs")
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        assert server.communicate(json.dumps(cancel), timeout=120)[0] == ""
    eventually(lambda: not running(daemon, box), "it is killed")


@pytest.mark.parametrize(
    ("transport", "mode"),
    [("http", "legacy"), ("stdio", "auto"), pytest.param("http", "auto", marks=pytest.mark.full)],
)
def test_a_long_call_reports_progress_and_cancelling_it_kills_the_command(daemon, transport, mode):
    heard = queue.Queue()

    async def hear(progress, total, message):
        heard.put((progress, message))

    with connected(daemon, transport, mode) as session:
        box = session.call("create_sandbox")["id"]
        arguments = {"sandbox": box, "command": "sleep 999"}
        call = partial(session.client.call_tool, "run_command", arguments, progress_callback=hear)
        task = session.portal.start_task_soon(call)
        progress, message = heard.get(timeout=TIMEOUT)
        assert progress >= 1 and "running" in message
        eventually(lambda: running(daemon, box), "it runs")
        task.cancel()
        eventually(lambda: not running(daemon, box), "it is killed")


def test_a_notification_cancels_only_the_request_of_its_own_client(daemon, session):
    box = session.call("create_sandbox")["id"]
    call = request(
        "tools/call", name="run_command", arguments={"sandbox": box, "command": "sleep 9"}
    )
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    own, other = (
        {
            "Mcp-Session-Id": send(daemon, request("initialize"))
            .getresponse()
            .getheader("Mcp-Session-Id")
        }
        for _ in range(2)
    )
    waiting = send(daemon, [call, request("ping", 2)], own)
    eventually(lambda: running(daemon, box), "it runs")
    assert post(daemon, cancel, other) == post(daemon.new_key(), cancel, own) == (202, None)
    assert running(daemon, box)
    assert post(daemon, cancel, own) == (202, None)
    assert [each["id"] for each in json.load(waiting.getresponse())] == [2]
    assert not running(daemon, box)


def test_the_version_with_batches_gets_an_answer_to_each_request(daemon):
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    batch = [request("tools/call", name="list_sandboxes"), notice, request("ping", "b"), 7]
    status, answers = post(daemon, [*batch, request("initialize", 3)])
    codes = {each["id"]: each.get("error", {}).get("code") for each in answers}
    assert (status, codes) == (200, {1: None, "b": None, None: -32600, 3: -32600})
    assert post(daemon, [notice, {"jsonrpc": "2.0", "id": 1, "result": {}}]) == (202, None)
    for refused, version in [([], "2025-03-26"), (batch * 9, "2025-03-26"), (batch, "2025-06-18")]:
        status, answer = post(daemon, refused, {"MCP-Protocol-Version": version})
        assert (status, answer["error"]["code"]) == (400, -32600)


@pytest.mark.parametrize("version", ["2025-03-26", "2025-11-25"])
def test_stdio_follows_the_version_of_the_handshake(daemon, version):
    def answer_to(line):
        print(line, file=server.stdin, flush=True)
        return json.loads(server.stdout.readline())

    with daemon.popen("mcp", stdin=subprocess.PIPE, text=True) as server:
        answer_to(json.dumps(request("initialize", protocolVersion=version)))
        unreadable, batch = answer_to("{"), answer_to(json.dumps([request("ping", 2)]))
    if version == "2025-03-26":
        assert unreadable["id"] is None and [each["id"] for each in batch] == [2]
    else:
        assert "id" not in unreadable and batch["error"]["code"] == -32600


def test_an_error_about_an_unreadable_request_has_the_id_of_its_version(daemon):
    for version, id in {"2025-06-18": None, "2025-11-25": "absent", "2026-07-28": "absent"}.items():
        headers = {"MCP-Protocol-Version": version}
        for unreadable in ("{", request("ping", None), request("ping", [1])):
            assert post(daemon, unreadable, headers)[1].get("id", "absent") == id
        assert post(daemon, {"jsonrpc": "2.0", "id": 5}, headers)[1]["id"] == 5


def test_every_schema_has_one_plain_type_and_only_common_keywords(session):
    def check(schema):
        assert schema["type"] in ("object", "array", "string", "integer", "boolean")
        assert not schema.keys() & {"oneOf", "anyOf", "const", "propertyNames", "$ref"}
        assert ("properties" in schema) == (schema["type"] == "object")
        assert ("items" in schema) == (schema["type"] == "array")
        for part in [*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])]:
            check(part)

    for tool in session.tools().values():
        check(tool.input_schema)
    (found,) = session.call("search", query="exec", limit=1)["operations"]
    assert found["input"]["properties"]["encoding"]["type"] == "string"
