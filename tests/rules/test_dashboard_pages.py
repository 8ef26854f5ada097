"""The dashboard's lists and forms in Chromium, against the real daemon."""

import http.server
import stat
import threading

import pytest
from clients.agent import Type, encode
from fake_host.agent import Agent
from harness.browser import tab_opener
from playwright.sync_api import expect

pytestmark = pytest.mark.full

RECEIVER = "127.0.0.9"


class ListingAgent(Agent):
    """Any folder has all of the guest's files."""

    def carry_out(self, kind, fields):
        if kind != Type.LIST_FILES:
            return super().carry_out(kind, fields)
        paths = sorted(self.monitor.guest.files)
        return b"".join(encode(Type.ITEM, name=path[1:], mode=stat.S_IFREG) for path in paths)


class Unavailable(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_error(503)


@pytest.fixture
def daemon(unstarted, monkeypatch):
    monkeypatch.setattr("fake_host.monitor.Agent", ListingAgent)
    unstarted.up("--allow-internal", RECEIVER)
    return unstarted


@pytest.fixture
def open_tab():
    with tab_opener() as open_at:
        yield open_at


@pytest.fixture
def tab(daemon, open_tab):
    return open_tab(daemon.output("dashboard"))


def row(tab, name):
    return tab.page.get_by_role("row", name=name)


def selected(tab):
    return tab.page.evaluate("getSelection().toString()")


def test_a_list_follows_changes_and_keeps_what_is_selected(daemon, tab):
    first, _ = daemon.create(name="first"), daemon.create(name="second")
    tab.page.get_by_label("Select first").check()
    tab.page.get_by_text(first).dblclick()
    assert selected(tab) == first
    daemon.create(name="third")
    daemon.post("first", "pause")
    expect(row(tab, "first")).to_contain_text("paused")
    expect(tab.page.get_by_label("Select first")).to_be_checked()
    assert selected(tab) == first

    # Every row has this word.
    row(tab, "second").get_by_text("base", exact=True).dblclick(position={"x": 5, "y": 5})
    daemon.create(name="fourth")
    tab.shows("fourth")
    assert "second" in tab.page.evaluate(
        "getSelection().anchorNode.parentNode.closest('tr').innerText"
    )
    assert selected(tab) == "base"


def test_the_files_follow_changes(daemon, sandbox, tab):
    daemon.sh(sandbox, "echo >/older")
    tab.follow(sandbox)
    tab.follow("Files")
    tab.page.get_by_role("button", name="older", exact=True).select_text()
    daemon.sh(sandbox, "echo >/newer")
    tab.shows("newer")
    assert selected(tab).strip() == "older"


@pytest.mark.parametrize(
    ("page", "empty", "collection", "body"),
    [
        ("API keys", "your key", "keys", {"name": "unasked"}),
        ("Environments", "No environments", "environments", {"name": "unasked"}),
        ("Webhooks", "No webhooks", "webhooks", {"url": f"http://{RECEIVER}/unasked"}),
    ],
    ids=["keys", "environments", "webhooks"],
)
def test_the_other_lists_follow_changes(daemon, tab, page, empty, collection, body):
    tab.follow(page)
    tab.shows(empty)
    daemon.call("POST", f"/v1/{collection}", body, 201)
    tab.shows("unasked")


def test_a_list_that_is_forbidden_is_asked_for_once(daemon, open_tab):
    tab, asked = open_tab(daemon.new_key(scopes=["read"]).output("dashboard")), []
    tab.page.on("request", lambda request: "/v1/keys" in request.url and asked.append(request))
    tab.follow("API keys")
    tab.shows("Try again")
    tab.page.wait_for_timeout(4000)
    assert len(asked) == 1


def test_forks_stay_together_when_their_parent_is_deleted(daemon, sandbox, tab):
    forks = daemon.fork(sandbox, count=2)
    tab.follow("Forks & snapshots")
    tab.shows(forks[1])
    daemon.delete(sandbox)
    expect(tab.page.locator(".tree > li > .row")).to_contain_text(f"{sandbox}gone")
    assert sorted(tab.page.locator(".tree li li a").all_inner_texts()) == sorted(forks)
    tab.screenshot("lineage-gone")


def test_an_expired_key_and_ones_own_are_marked(daemon, open_tab):
    tab = open_tab(daemon.new_key(name="mine", scopes=["read", "keys"]).output("dashboard"))
    tab.follow("API keys")
    daemon.new_key(name="brief", expiresInMs=4000)
    expect(row(tab, "brief")).to_contain_text("expired")
    expect(row(tab, "expired")).to_have_count(1)
    expect(row(tab, "your key")).to_contain_text("mine")
    tab.screenshot("keys")


def test_a_refusal_is_beside_its_field_and_in_the_forms_words(daemon, tab):
    box = daemon.create(name="taken")
    daemon.call("POST", "/v1/volumes", {"name": "data", "sizeMib": 128}, 201)
    daemon.call("POST", "/v1/environments", {"name": "app"}, 201)
    policy, variable = f"sandboxes/{box}/network", "Set a variable: app"
    consent = f"Type {daemon.call('GET', '/v1/account')['name']} to confirm"
    hosts = "Only to these hosts"
    bound = {"Name": "A", "Value": "long-enough", hosts: "a.test"}
    # The last of the fields is the wrong one.
    for page, control, verb, fields, words in [
        ("sandboxes", "New sandbox", "Create", {"Name": "a b"}, '"Name" must have'),
        ("sandboxes", "New sandbox", "Create", {"Name": "taken"}, "exists already"),
        ("sandboxes", "New sandbox", "Create", {"vCPUs": "999"}, '"vCPUs" must'),
        ("sandboxes", "New sandbox", "Create", {"Memory in MiB": "9999999"}, '"Memory in MiB" '),
        (policy, "Change the policy", "Apply", {"Deny list": "a..b"}, '"Deny list" has "a..b"'),
        (policy, "Change the policy", "Apply", {"Allow list": "a.test"}, "Only an allow list"),
        ("keys", "New key", "Create", {"Name": "k", "Only these sandboxes": "nope"}, "nope"),
        ("keys", "New key", "Create", {"Name": "k", "Only these environments": "nope"}, "nope"),
        ("webhooks", "New webhook", "Create", {"URL": "ftp://a.test"}, '"URL" must'),
        ("environments", variable, "Set", {"Name": "1A"}, '"Name" must'),
        ("environments", variable, "Set", bound | {hosts: "a.test/b"}, "no scheme or path"),
        ("environments", variable, "Set", {"Name": "A", hosts: "a.test", "Value": "b"}, "8 to"),
        ("account", "Close account", "Close account", {consent: "x"}, "name"),
    ]:
        tab.page.evaluate("page => location.hash = `#/${page}`", page)
        tab.press(control)
        tab.answer(verb, fields)
        wrong = list(fields)[-1]
        expect(tab.complaint(wrong)).to_contain_text(words)
        expect(tab.page.get_by_label(wrong, exact=True)).to_be_focused()
        tab.page.keyboard.type("1")
        expect(tab.page.get_by_role("alert")).to_have_count(0)
        tab.press("Cancel")

    tab.follow("Sandboxes")
    tab.press("New sandbox")
    tab.press("Add a volume")
    tab.answer("Create", {"Path": "data"})
    expect(tab.complaint("Path")).to_contain_text('"Path" must')
    tab.screenshot("complaint")


def test_a_delivery_shows_its_status(daemon, tab):
    with http.server.HTTPServer((RECEIVER, 0), Unavailable) as receiver:
        threading.Thread(target=receiver.handle_request, daemon=True).start()
        url = f"http://{RECEIVER}:{receiver.server_port}/"
        daemon.call("POST", "/v1/webhooks", {"url": url, "events": ["sandbox.ready"]}, 201)
        tab.follow("Webhooks")
        tab.follow(url)
        daemon.create()
        expect(row(tab, "sandbox.ready")).to_contain_text("HTTP 503")


def test_an_environments_file_its_default_and_its_upgrade(daemon, tab):
    def add(path, content):
        file = {"name": "any", "mimeType": "text/plain", "buffer": content}
        tab.page.get_by_label("File", exact=True).set_input_files(file)
        tab.answer("Add", {"Path in the sandbox": path})

    content = b"\xef\xbb\xbfa\r\n" + bytes(range(256))
    daemon.call("POST", "/v1/environments", {"name": "app"}, 201)
    tab.follow("Environments")
    tab.press("Add a file: app")
    add("/etc/key", bytes(1 << 20))
    expect(tab.complaint("File")).to_contain_text("It has 1 MiB")
    add("etc/key", content)
    expect(tab.complaint("Path in the sandbox")).to_contain_text("starts with / or ~/")
    add("/etc/key", content)
    tab.shows("Version 2")
    tab.press("Make default: app")
    tab.answer("Apply")
    expect(tab.page.locator(".badge.good")).to_have_text("default")
    tab.screenshot("environment")
    box = daemon.create()
    assert daemon.monitor(box).guest.files["/etc/key"].encode("latin1") == content

    daemon.post(box, "snapshots", 201, name="with-the-old-key")
    tab.press("Add a file: app")
    add("/etc/key", b"another secret")
    tab.shows("Replace /etc/key?")
    tab.answer("Replace")
    tab.shows("Version 3")
    tab.press("Upgrade: app")
    tab.answer("Upgrade")
    expect(tab.page.get_by_role("dialog", name="The upgrade")).to_contain_text("with-the-old-key")
    tab.screenshot("upgraded")
    tab.press("Close")
    tab.press("Unset as default: app")
    tab.answer("Apply")
    expect(tab.page.locator(".badge.good")).to_have_count(0)
    assert daemon.call("GET", "/v1/account")["defaultEnvironment"] is None
    tab.follow("Forks & snapshots")
    tab.shows("held a removed secret")


def test_a_hosted_port_says_how_to_trust_its_certificate(daemon, sandbox, tab):
    tab.follow(sandbox)
    tab.follow("Network")
    tab.press("Host a port")
    tab.answer("Host", {"Port": "80"})
    tab.page.get_by_text("If a link warns about its certificate").click()
    tab.press("Copy the command that trusts the CA")
    tab.shows("Copied.")
    assert "/ca.pem" in tab.clipboard() and (daemon.home / "ca.pem").exists()
    tab.screenshot("trusting-the-ca")
