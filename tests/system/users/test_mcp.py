"""The MCP server, with the official SDK as its client."""

import pytest
from harness.common import eventually
from harness.mcp_client import connected
from harness.visitor import Visitor


@pytest.fixture
def session(daemon):
    with connected(daemon) as opened:
        yield opened


def test_an_agent_builds_forks_hosts_and_deletes(daemon):
    with connected(daemon, "stdio") as session:
        box = session.call("create_sandbox", name="box")
        assert box["expiresAt"] and daemon.get("box")["noEnv"]
        session.call("write_file", sandbox="box", path="/a b/index.html", content="é\n")
        ran = session.call(
            "run_command", sandbox="box", command="httpd -h '/a b'; echo e >&2; exit 3"
        )
        assert (ran["exitCode"], ran["stderr"], ran["truncated"]) == (3, "e\n", False)
        (copy,) = session.call("fork_sandbox", sandbox="box")["sandboxes"]
        session.call("delete_sandbox", sandbox="box")
        assert copy["expiresAt"] and session.call("list_sandboxes")["sandboxes"] == [copy]
        assert (
            session.call("read_file", sandbox=copy["id"], path="/a b/index.html")["text"] == "é\n"
        )
        visitor = Visitor(
            session.call("host_port", sandbox=copy["id"], port=80), daemon.home / "ca.pem"
        )
        assert visitor.get() == (200, "é\n".encode()) and visitor.get(headers={})[0] == 401
        refusal = session.failure("host_port", sandbox=copy["id"], port=80, public=True)
        assert "mcp-allow = public-ports" in refusal["message"]


@pytest.mark.full
def test_an_agent_edits_searches_and_follows_a_background_command(session):
    box = {"sandbox": session.call("create_sandbox")["id"]}
    session.call("write_file", **box, path="/app/a.sh", content="echo old\n", mode="755")
    session.call("edit_file", **box, path="/app/a.sh", oldText="old", newText="$A $PWD $(id -u)")
    listed = session.call("list_files", **box, path="/app")["entries"]
    assert listed == [{"name": "a.sh", "type": "file", "size": 22}]
    found = session.call("search_files", **box, path="/", name="a.sh", pattern="PWD|none")
    assert found["matches"] == "/app/a.sh:1:echo $A $PWD $(id -u)\n"
    settings = {"cwd": "/app", "user": "7", "env": ["A=b=c"], "background": True}
    job = box | session.call("run_command", **box, command="./a.sh; sleep 999", **settings)
    eventually(lambda: session.call("check_command", **job)["stdout"] == "b=c /app 7\n", "it says")
    ended = session.call("check_command", **job, stdoutOffset=11, kill=True, waitMs=60000)
    assert (ended["running"], ended["exitCode"], ended["stdout"]) == (False, 137, "")


@pytest.mark.full
def test_a_missing_folder_or_user_is_an_error_and_no_exit_status(daemon, session):
    box = session.call("create_sandbox")["id"]
    for field, value in {"cwd": "/nowhere", "user": "ghost"}.items():
        failure = session.failure("run_command", sandbox=box, command="true", **{field: value})
        assert value in failure["message"]
        for route in ("/v1/run", f"/v1/sandboxes/{box}/exec", f"/v1/sandboxes/{box}/commands"):
            error = daemon.call("POST", route, {"argv": ["true"], field: value}, 400)["error"]
            assert error["field"] == field and value in error["message"]


def test_output_is_capped_and_says_so(session):
    box = {"sandbox": session.call("create_sandbox")["id"]}
    ran = session.call("run_command", **box, command="seq 20000 | tee /long; printf '\\377' >/odd")
    assert ran["truncated"] and len(ran["stdout"]) < 33000 and "bytes left out" in ran["stdout"]
    assert ran["stdout"].startswith("1\n2\n") and ran["stdout"].endswith("\n20000\n")
    first = session.call("read_file", **box, path="/long")
    rest = session.call("read_file", **box, path="/long", offset=first["nextOffset"])
    assert (first["truncated"], rest["truncated"]) == (True, False)
    assert (first["text"] + rest["text"]).split() == [str(n + 1) for n in range(20000)]
    assert session.call("read_file", **box, path="/odd")["base64"] == "/w=="
    assert session.call("run_command", **box, command="sleep 99", timeoutMs=200)["timedOut"]
