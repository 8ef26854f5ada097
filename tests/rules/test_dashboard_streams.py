"""The terminal and the desktop in Chromium: directly, behind --api-https and behind nginx."""

import contextlib
import re
import socket
import socketserver
import struct
import subprocess
import threading
from pathlib import Path

import pytest
from clients.agent import Type, encode
from fake_host import shell
from fake_host.agent import OK, Agent
from harness.browser import tab_opener
from harness.certificates import Certificate
from harness.common import eventually
from playwright.sync_api import expect

pytestmark = pytest.mark.full

PROMPT = "guest$ "
NGINX = """
daemon off;
user root;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path {folder}; proxy_temp_path {folder}; fastcgi_temp_path {folder};
    uwsgi_temp_path {folder}; scgi_temp_path {folder};
    server {{
        listen 127.0.0.1:8444 ssl;
        ssl_certificate {folder}/site; ssl_certificate_key {folder}/site;
        {location}
    }}
}}
"""


class EchoingAgent(Agent):
    """Its terminals show what is typed."""

    def serve_request(self, kind, fields):
        if kind != Type.INPUT:
            return super().serve_request(kind, fields)
        self.host.steps.take("agent INPUT", self.monitor.machine)
        with self.host.changed:
            self.find(fields)["output"] += b"".join(fields["data"]).decode().replace("\r", "\r\n")
            self.host.changed.notify_all()
        return self.connection.sendall(OK) if fields["end"] else None

    def follow(self, command, offset):
        while command["exit_code"] is None:
            if data := command["output"].encode()[offset:]:
                self.connection.sendall(encode(Type.OUTPUT, stream=1, offset=offset, data=data))
                offset += len(data)
            with self.host.changed:
                self.wait_until(
                    lambda sent=offset: command["exit_code"] or len(command["output"]) > sent
                )
        super().follow(command, offset)


class Screen(socketserver.StreamRequestHandler):
    """As much of a VNC server as it takes to announce a screen of 1280x800."""

    def handle(self):
        pixels = struct.pack(">4B3H3B3x", 32, 24, 0, 1, 255, 255, 255, 16, 8, 0)
        greeting = struct.pack(">HH16sI", 1280, 800, pixels, 0)
        for said, heard in [(b"RFB 003.008\n", 12), (b"\1\1", 1), (bytes(4), 1), (greeting, -1)]:
            self.wfile.write(said)
            self.rfile.read(heard)


@pytest.fixture(autouse=True)
def terminals(monkeypatch):
    monkeypatch.setattr("fake_host.monitor.Agent", EchoingAgent)
    monkeypatch.setattr(shell, "run", lambda guest, argv, env: (PROMPT, None))


@pytest.fixture
def open_tab():
    with tab_opener() as open_at:
        yield open_at


@pytest.fixture
def screen(unstarted):
    unstarted.host.stand_in_for = lambda argv: "sandboxer-desktop" in " ".join(argv) and ["true"]
    with socketserver.ThreadingTCPServer(("127.0.0.1", 5900), Screen, False) as server:
        server.allow_reuse_address = server.daemon_threads = True
        server.server_bind()
        server.server_activate()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield
        server.shutdown()


@contextlib.contextmanager
def nginx(daemon, folder):
    """With the configuration that the guide gives."""

    def is_listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", 8444)) == 0

    guide = Path("docs/guides/dashboard.md").read_text()
    location = re.search(r"```nginx\n(.*?)```", guide, re.S)[1]
    location = location.replace("http://127.0.0.1:7900", daemon.environment["SANDBOXER_URL"])
    authority = Certificate("authority")
    Certificate("site", ["front.localhost"], issuer=authority).save(folder / "site")
    (folder / "ca.pem").write_text(authority.pem)
    (folder / "conf").write_text(NGINX.format(folder=folder, location=location))
    with subprocess.Popen(["/usr/sbin/nginx", "-e", "stderr", "-c", folder / "conf"]) as server:
        try:
            eventually(is_listening, "nginx listens")
            yield
        finally:
            server.terminate()


@pytest.fixture(params=["api-https", "nginx"])
def origin(request, unstarted, folder):
    """Where the daemon is served with TLS, which is also where its sbx turns."""
    with contextlib.ExitStack() as stack:
        if request.param == "nginx":
            unstarted.up()
            stack.enter_context(nginx(unstarted, folder))
            url, authority = "https://front.localhost:8444", folder / "ca.pem"
        else:
            unstarted.up("--api-https", "127.0.0.1:8443")
            url, authority = "https://api.sbx.localhost:8443", unstarted.home / "ca.pem"
        unstarted.environment |= {"SANDBOXER_URL": url, "SSL_CERT_FILE": str(authority)}
        yield url


def shells(daemon, sandbox):
    """What each one that runs has shown."""
    with daemon.host.changed:
        commands = daemon.monitor(sandbox).guest.memory["commands"].values()
        return [each["output"] for each in commands if each["exit_code"] is None]


def is_in_state(tab, state):
    expect(tab.page.get_by_role("status", name="Connection")).to_have_text(state)


def open_terminal(tab, sandbox):
    tab.follow(sandbox)
    tab.follow("Terminal")
    is_in_state(tab, "connected")
    return tab


def enter(tab, text):
    tab.page.locator(".xterm").click()
    tab.page.keyboard.type(f"{text}\n")
    tab.shows(text)


def test_each_tab_finds_its_own_shell_again(daemon, sandbox, open_tab):
    first = open_terminal(open_tab(daemon.output("dashboard")), sandbox)
    enter(first, "one")
    second = open_tab(first.page.url, beside=first)
    is_in_state(second, "connected")
    enter(second, "two")
    for tab, text in [(first, "one"), (second, "two")] * 2:
        tab.page.reload()
        tab.shows(PROMPT + text)
        tab.follow("Sandboxes")
        tab.page.go_back()
        tab.shows(PROMPT + text)
    assert len(shells(daemon, sandbox)) == 2

    first.page.close()
    expect(second.page.get_by_role("table", name="Other shells")).to_contain_text("This browser")
    second.screenshot("other-shells")
    second.page.get_by_role("button", name="Show shell").click()
    second.shows(PROMPT + "one")


def test_an_unused_shell_ends_with_its_page(daemon, sandbox, open_tab):
    tab = open_terminal(open_tab(daemon.output("dashboard")), sandbox)
    tab.follow("Sandboxes")
    eventually(lambda: not shells(daemon, sandbox), "it has ended with a visit elsewhere")
    open_terminal(tab, sandbox).page.goto("about:blank")
    eventually(lambda: not shells(daemon, sandbox), "it has ended with the dashboard")


def test_the_shell_that_a_fork_inherits_can_be_ended(daemon, sandbox, open_tab):
    tab = open_terminal(open_tab(daemon.output("dashboard")), sandbox)
    enter(tab, "inherited")
    (fork,) = daemon.fork(sandbox)
    tab.follow("Sandboxes")
    open_terminal(tab, fork).page.get_by_role("button", name="End shell").click()
    tab.answer("End it")
    tab.lacks("Other shells")
    eventually(lambda: shells(daemon, fork) == [PROMPT], "only the new one is left")
    assert shells(daemon, sandbox) == [f"{PROMPT}inherited\r\n"]


def test_a_broken_connection_shows_and_mends(daemon, sandbox, open_tab):
    tab = open_terminal(open_tab(daemon.output("dashboard")), sandbox)
    enter(tab, "before")
    daemon.down()
    is_in_state(tab, "disconnected")
    tab.shows("takes no keys")
    tab.page.keyboard.type("unheard")
    tab.screenshot("terminal-disconnected")
    daemon.up()
    is_in_state(tab, "connected")

    # The output's stream can stay open while keys fail.
    tab.page.route("**/stdin?*", lambda route: route.abort(), times=1)
    tab.page.keyboard.type("x")
    tab.shows("Your last keys may not have arrived")
    is_in_state(tab, "connected")

    daemon.post(sandbox, "stop")
    is_in_state(tab, "disconnected")
    daemon.post(sandbox, "resume")
    is_in_state(tab, "connected")
    enter(tab, "after")
    eventually(lambda: shells(daemon, sandbox) == [f"{PROMPT}before\r\nafter\r\n"], "it is one")

    daemon.post(sandbox, "stop", keepMemory=False)
    daemon.post(sandbox, "resume")
    tab.press("New shell")
    tab.lacks("before")
    is_in_state(tab, "connected")


def test_keys_wait_for_a_slow_shell(daemon, sandbox, open_tab):
    tab, held = open_tab(daemon.output("dashboard")), []
    tab.page.route(re.compile("/exec$|/stdin"), lambda route: held.append(route), times=2)
    tab.follow(sandbox)
    with tab.page.expect_request("**/exec"):
        tab.follow("Terminal")
    tab.page.keyboard.type("early")
    is_in_state(tab, "connecting")
    held.pop().continue_()
    is_in_state(tab, "not answering")
    tab.page.keyboard.type(" late")
    held.pop().continue_()
    tab.shows(f"{PROMPT}early late")
    is_in_state(tab, "connected")


def test_the_desktop_fits_its_window_and_gives_its_link(daemon, sandbox, screen, open_tab):
    link = daemon.output("desktop", sandbox)
    tab = open_tab(link)
    expect(tab.page.get_by_role("status")).to_have_text("connected")
    for width, height in [(640, 700), (400, 700), (1920, 1400)]:
        tab.page.set_viewport_size({"width": width, "height": height})
        expect(tab.page.locator("canvas")).to_have_css("width", f"{width}px")
    bar = tab.page.locator("header").bounding_box()["height"]
    tab.page.set_viewport_size({"width": 1280, "height": 400 + int(bar)})
    expect(tab.page.locator("canvas")).to_have_css("height", "400px")

    tab.page.reload()
    tab.press("Link")
    tab.press("Copy the link")
    tab.shows("Copied.")
    assert tab.clipboard() == link and "sbx_" not in tab.page.url


def test_behind_tls(unstarted, origin, screen, open_tab):
    daemon, link = unstarted, unstarted.output("dashboard")
    assert link.startswith(f"{origin}/dashboard/#")
    tab = open_tab(link)
    tab.press("New sandbox")
    tab.answer("Create", {"Name": "web"})
    tab.follow("Terminal")
    is_in_state(tab, "connected")
    enter(tab, "streamed")
    tab.page.reload()
    tab.shows(PROMPT + "streamed")

    tab.press("Desktop")
    tab.press("Copy the link")
    tab.shows("Copied.")
    desktop = open_tab(tab.clipboard())
    expect(desktop.page.get_by_role("status")).to_have_text("connected")
    tab.screenshot("desktop-link")
    tab.press("Close")

    tab.press("Sign out")
    tab.answer("Sign out")
    tab.shows("Sign in to Sandboxer")
    sandbox = daemon.get("web")["id"]
    eventually(lambda: not shells(daemon, sandbox), "the shell has ended with the sign-in")
    assert not tab.page.context.cookies()
    tab.page.get_by_label("Or use an API key").fill(daemon.key)
    tab.press("Sign in")
    tab.shows("API keys")
    assert tab.origins == desktop.origins == {origin.removeprefix("https://")}
