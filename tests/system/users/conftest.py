"""SDKs and browsers run out here at full speed, against one daemon in an emulated host."""

import os
import shutil
import subprocess
import sys
import tempfile

import pytest
from clients.monitor import BUILD
from harness.daemon import Daemon

# First, since Debian has older versions of what these depend on.
sys.path[:0] = [
    str(BUILD / "tests" / name) for name in ("sdk-python", "mcp", "playwright", "python")
]


@pytest.fixture(scope="session")
def node():
    """With SANDBOXER_TEST_HOME, a daemon that is up already."""
    if home := os.environ.get("SANDBOXER_TEST_HOME"):
        yield Daemon(home)
        return
    with tempfile.TemporaryDirectory(dir="/var/tmp") as home:
        daemon = Daemon(home, flags=["--emulate"])
        try:
            daemon.up()
            yield daemon
        finally:
            daemon.down()


@pytest.fixture(scope="session")
def interpreter(node):
    """The node, with that image as "sbx image build" makes it."""
    if "interpreter" not in node.output("image", "ls").split():
        node.sbx(
            *("image", "import", "interpreter", BUILD / "tests/interpreter.tar"),
            *("-e", "LANG=C.UTF-8", "--start", "exec /usr/local/lib/sandboxer/interpreter --warm"),
            *("--ready", "test -e /dev/shm/.sandboxer-interpreter-0/ready"),
        )
        node.sbx("run", "--image", "interpreter", "--memory", "1G", "true")  # as "sbx e2b env" does
    return node


@pytest.fixture
def daemon(node, monkeypatch):
    """It is the local daemon of this process and its children."""
    for name in ("SANDBOXER_URL", "SANDBOXER_TOKEN"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SANDBOXER_HOME", str(node.home))
    monkeypatch.setenv("PYTHONPATH", str(BUILD / "tests/sdk-python"))
    log = node.home / "daemon.log"
    known = len(log.read_bytes()) if log.exists() else 0
    yield node
    if log.exists():  # shown on failure, since the folder will be gone
        print(log.read_bytes()[known:][-20000:].decode(errors="replace"))
    node.delete_all()
    for collection in ("environments", "webhooks"):
        node.delete_each(collection)


@pytest.fixture
def tenant(daemon):
    account = daemon.new_account()
    yield account
    path = f"/v1/accounts/{account.account['id']}/erase"
    daemon.open("POST", path, {"confirm": account.account["id"]}).close()


@pytest.fixture
def run_node(tmp_path):
    """Runs a script in a project that has installed the SDK's tarball."""
    (tmp_path / "node_modules").symlink_to(BUILD / "tests/sdk-node/node_modules")

    def run(script, *arguments):
        command = ["node", shutil.copy(script, tmp_path), *map(str, arguments)]
        result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=900)
        assert result.returncode == 0, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, this thread can have no other event loop."""
    from harness.browser import launch
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield launch(playwright)


@pytest.fixture
def open_tab(browser, request):
    """Each is in a browser of its own. No page may complain, or load from another origin."""
    from harness.browser import Tab

    tabs = []

    def open_at(url, **options):
        options = {"viewport": {"width": 1280, "height": 800}, "locale": "en-GB"} | options
        tabs.append(Tab(browser.new_context(ignore_https_errors=True, **options)))
        tabs[-1].page.goto(url)
        return tabs[-1]

    yield open_at
    for number, tab in enumerate(tabs):
        tab.screenshot(f"{request.node.name}-{number}")
        tab.page.context.close()
    assert [(tab.complaints, len(tab.origins)) for tab in tabs] == [([], 1)] * len(tabs)
