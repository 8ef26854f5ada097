"""The MCP server's protocol and its tools' rules, with the official SDK as its client."""

import json
import subprocess

import pytest
from harness.common import eventually
from harness.mcp_client import connected

READ_ONLY = {"search", "execute", "list_sandboxes", "read_file"}
DESTRUCTIVE = {"run_command", "write_file", "delete_sandbox"}
OTHERS = {"create_sandbox", "fork_sandbox", "host_port"}


@pytest.fixture
def session(daemon):
    with connected(daemon) as opened:
        yield opened


def request(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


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
        assert session.tools().keys() == {"search", "list_sandboxes"}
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
        eventually(
            lambda: daemon.call("GET", f"/v1/sandboxes/{box}/commands")["commands"], "it runs"
        )
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
        assert server.communicate(json.dumps(cancel), timeout=120)[0] == ""
