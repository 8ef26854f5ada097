"""The guides of docs/guides, each by its own code blocks."""

import json
import socket
import subprocess

import pytest
from clients.monitor import BUILD
from harness.guide import Guide
from harness.mcp_client import connected

START_SERVER = """
mkdir .vscode-server && tar -xzf server.tar.gz -C .vscode-server && cd .vscode-server &&
    exec python3 -u -m http.server --bind 127.0.0.1 0
"""


@pytest.mark.parametrize(
    "page",
    [
        "prepare-once",
        pytest.param("grade-submissions", marks=pytest.mark.full),
        "from-docker",
        pytest.param("volumes", marks=pytest.mark.long),
    ],
)
def test_a_guide_prints_what_it_shows_and_leaves_nothing(daemon, tmp_path, page):
    Guide(f"guides/{page}.md", daemon, tmp_path).follow()
    assert (daemon.sandboxes(), daemon.snapshots()) == ([], [])


def test_an_agent_gets_a_computer_and_loses_it(daemon, tmp_path):
    guide = Guide("guides/agent-computer.md", daemon, tmp_path)
    guide.follow(until="Clean up")
    server = json.loads((tmp_path / "mcp.json").read_text())["mcpServers"]["sandboxer"]
    agent = daemon.using(server["env"]["SANDBOXER_TOKEN"])
    agent.program = server["command"]
    with connected(agent, "stdio") as session:
        assert session.call("read_file", sandbox="desk", path="/notes")["text"] == "draft\n"
        assert "host_port" not in session.tools()
    guide.follow()
    agent.error(401, "GET", "/v1/sandboxes")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def connect_as_remote_ssh_does(guide):
    """It copies its server in, starts that from a piped shell, and reaches it through SOCKS."""
    config, socks = guide.folder / ".ssh/sandbox-dev.conf", f"127.0.0.1:{free_port()}"
    guide.run("tar", "-czf", "server.tar.gz", "project")
    guide.run("scp", "-F", config, "server.tar.gz", "dev:")
    login = ["ssh", "-F", config, "-T", "-D", socks, "-o", "ExitOnForwardFailure=yes", "dev"]
    with subprocess.Popen(
        ["timeout", "300", *login, "bash"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as ssh:
        try:
            ssh.stdin.write(START_SERVER)
            ssh.stdin.flush()
            port = next(line for line in ssh.stdout if line.startswith("Serving")).split()[5]
            url = f"http://127.0.0.1:{port}/project/main.py"
            return guide.run("curl", "-sS", "--noproxy", "", "--socks5", socks, url)
        finally:
            ssh.terminate()


@pytest.mark.long
def test_an_editor_reaches_its_server_over_ssh(tenant, tmp_path):
    tenant.sbx("image", "import", "debian", BUILD / "tests/debian.tar")
    guide = Guide("guides/vscode.md", tenant, tmp_path)
    guide.follow(until="Connect")
    tenant.sbx("net", "set", "dev", "--no-network")
    assert connect_as_remote_ssh_does(guide) == 'print("hello")\n'
    guide.follow()
    assert (tmp_path / "edited/main.py").read_text() == 'print("hello")\n'
