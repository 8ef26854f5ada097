"""The MCP server, with the official SDK as its client."""

import pytest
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
