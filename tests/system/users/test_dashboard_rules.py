"""What the dashboard asks, sends and holds back, against a stand-in for the daemon."""

import base64
import functools
import threading

import pytest
from clients.monitor import TIMEOUT
from dashboard_parts import BOX, FILE, NOW, dialog_of, open_page, signed_in, until
from harness.common import MIB
from harness.stand_in import StandIn, events, hold
from playwright.sync_api import expect

WEB, RETENTION = "/v1/sandboxes/b", "/v1/data-retention"
SHELL = f"{WEB}/commands/c"
SNAPSHOT = {"id": "s", "name": "ready", "sandboxId": "b", "createdAt": NOW, "diskMib": 4096}
SNAPSHOT |= {"hasMemory": True, "shared": True}
ENVIRONMENT = {"id": "e", "name": "app", "version": 2, "updatedAt": NOW, "files": ["/key"]}
ENVIRONMENT |= {"variables": [{"name": "TOKEN", "secret": True, "onlyTo": []}], "sshKeys": []}
ENVIRONMENT |= {"repositories": ["git.test"], "repositoriesInGuest": []}
RECORD = {"kind": "http", "verdict": "refused", "name": "a.test", "port": 443, "method": "GET"}
RECORD |= {"path": "/<b>x</b>", "status": 403, "reason": "the rule", "secrets": [], "count": 2}
RECORD |= {"bytesSent": 1, "bytesReceived": 0, "lastAt": NOW}
HOOK = {"id": "w", "url": "https://hooks.invalid/", "events": ["sandbox.ready"], "createdAt": NOW}
COUNTS = {"archivedSandboxes": 2, "liveSandboxes": 3, "monitoredSandboxes": 4}
COUNTS |= {"namedSnapshots": 5, "automaticSnapshots": 6}
QUOTAS = {"bandwidthMbit": 1000, "diskBytesPerSecond": 200 * MIB, "diskOpsPerSecond": 5000}
ACCESS = [
    {"kind": "key", "id": "k2", "name": "deploy", "sandboxId": None},
    {"kind": "hostedPort", "id": "80", "name": "web", "sandboxId": "b"},
    {"kind": "signIn", "id": "first", "name": None, "sandboxId": None},
]
LISTS = {
    "sandboxes": [BOX],
    "snapshots": [
        SNAPSHOT,
        SNAPSHOT | {"id": "t", "name": None, "automatic": True, "shared": False},
    ],
    "environments": [ENVIRONMENT],
    "keys": [{"id": "k", "name": "ci", "scopes": ["read"], "expiresAt": None}],
    "webhooks": [HOOK | {"disabledReason": "it answered 410"}],
    "images": [],
    "volumes": [],
}


@pytest.fixture
def server():
    network = {"network": "internet", "allow": [], "deny": [], "bandwidthMbit": 1000}
    network |= dict.fromkeys(["blockedPackets", "blockedQueries", "forgedPackets"], 0)
    other = {"id": "other", "address": "192.0.2.1", "createdAt": NOW, "expiresAt": NOW}
    settings = {"zeroDataRetention": False, "snapshots": True, "monitoring": True}

    with StandIn() as server:
        server.answers = {f"GET /v1/{key}": {key: items} for key, items in LISTS.items()} | {
            "POST /dashboard/sign-in": [signed_in("first"), signed_in("second")],
            "GET /v1/account": {"id": "1", "createdAt": NOW, "quotas": QUOTAS, "inUse": {}},
            "GET /v1/sign-ins": {"signIns": [other]},
            "GET /v1/snapshots/s": SNAPSHOT,
            "GET /v1/environments/e": ENVIRONMENT,
            "GET /v1/keys/k/access": {"access": ACCESS},
            "GET /v1/webhooks/w/deliveries": {"deliveries": [{"state": "pending"}] * 2},
            f"GET {RETENTION}": COUNTS | settings,
            f"GET {WEB}": BOX,
            f"GET {WEB}/ports": {"ports": [{"port": 80, "url": "https://a", "accessUrl": "#"}]},
            f"GET {WEB}/network": network,
            f"GET {WEB}/network/log": {"records": [RECORD]},
            "GET /v1/network/services": {"services": [{"name": "db", "target": "10.0.0.1:5432"}]},
            f"GET {WEB}/files": {"entries": [FILE]},
            f"GET {WEB}/files/stat": FILE,
        }
        yield server


@pytest.fixture
def visit(server, open_tab):
    return functools.partial(open_page, server, open_tab)


# The page, the control, what the question must say, its button, and the request that follows.
QUESTIONS = [
    ("sandboxes", "Delete web", ["4 GiB", "1 automatic snapshot"], "Delete", f"DELETE {WEB}"),
    ("account", "Zero data retention", ["2 stopped", "5 named", "3 running"], "Turn on", None),
    ("account", "Snapshots", ["5 named snapshots", "6 automatic snapshots"], "Turn off", None),
    ("account", "Monitoring", ["histories of 4 sandboxes"], "Turn off", None),
    ("account", "Revoke other", ["192.0.2.1", "terminals"], "Revoke", "DELETE /v1/sign-ins/other"),
    ("lineage", "Roll back: ready", ["web loses", "memory"], "Roll back", f"POST {WEB}/rollback"),
    ("lineage", "Delete: ready", ["memory", "share code"], "Delete", "DELETE /v1/snapshots/s"),
    ("environments", "Remove TOKEN", ["1 sandbox"], "Remove", "PATCH /v1/environments/e"),
    ("environments", "Upgrade: app", ["(web)"], "Upgrade", "POST /v1/environments/e/upgrade"),
    ("keys", "Revoke ci", ["deploy", "80 in web", "signed out"], "Revoke", "DELETE /v1/keys/k"),
    ("webhooks", f"Delete {HOOK['url']}", ["2 events"], "Delete", "DELETE /v1/webhooks/w"),
    ("sandboxes/b/files", "Delete a", ["2 KiB"], "Delete", f"DELETE {WEB}/files"),
]  # fmt: skip


def test_what_destroys_says_what_and_asks(server, visit):
    tab = visit("")
    for page, control, phrases, verb, route in QUESTIONS:
        tab.page.evaluate("page => location.hash = `#/${page}`", page)
        tab.page.get_by_label(control, exact=True).click()
        for phrase in phrases:
            expect(dialog_of(tab)).to_contain_text(phrase)
        tab.screenshot(f"question-{page.partition('/')[0]}-{verb}-{control[:4]}")
        assert not server.changes()
        tab.answer(verb)
        tab.shows("refused with 404")
        assert server.changes() == [route or f"PATCH {RETENTION}"]
        assert route or server.got(f"PATCH {RETENTION}")[0].json()["confirm"]
        tab.press("Cancel")
        server.exchanges.clear()


def test_counts_are_of_the_moment(server, visit):
    tab = visit("account")
    tab.page.get_by_role("switch", name="Snapshots").click()
    tab.shows("5 named snapshots")
    server.answers[f"GET {RETENTION}"] |= {"namedSnapshots": 7}
    tab.answer("Turn off")
    tab.shows("This has changed")
    tab.shows("7 named snapshots")
    assert not server.changes()


def test_stop_asks_only_if_it_may_delete(server, visit):
    server.answers[f"POST {WEB}/stop"] = BOX
    tab = visit("sandboxes")
    tab.press("Stop web")
    until(tab, server.changes, "it is stopped")

    server.answers[f"GET {RETENTION}"] |= {"zeroDataRetention": True}
    tab.press("Stop web")
    expect(dialog_of(tab)).to_contain_text("stopping deletes it")
    tab.screenshot("question-stop")
    tab.press("Cancel")
    server.answers[f"GET {RETENTION}"] = 403
    tab.press("Stop web")
    expect(dialog_of(tab)).to_contain_text("cannot see whether")
    assert len(server.changes()) == 1


def test_leaving_and_the_recovery_code(server, visit):
    answered = threading.Event()

    def close(exchange):
        server.answers[f"GET {RETENTION}"] = 401
        answered.wait(TIMEOUT)
        exchange.answer({"recoveryCode": "only-copy"})

    server.answers["POST /v1/account/close"] = close
    tab = visit("account")
    tab.shows("Up to 200 MiB/s")
    tab.screenshot("quotas")
    for verb, phrase in {"Erase permanently": "2 snapshots", "Close account": "stops 3"}.items():
        tab.press(verb)
        expect(dialog_of(tab)).to_contain_text(phrase)
        tab.screenshot(f"question-{verb}")
        tab.press("Cancel")
    server.answers[f"GET {RETENTION}"] |= {"zeroDataRetention": True}
    tab.press("Close account")
    expect(dialog_of(tab)).to_contain_text("does not bring back:5 sandboxes")
    tab.screenshot("question-close-and-delete")

    tab.answer("Close account", {"Type first to confirm": "first"})
    expect(tab.page.get_by_role("button", name="Cancel")).to_be_disabled()
    # The page learns that its sign-in has ended before the code arrives.
    tab.shows("Sign in to Sandboxer")
    answered.set()
    tab.shows("only-copy")
    for _ in range(3):
        tab.page.keyboard.press("Escape")
    expect(dialog_of(tab)).to_be_visible()
    assert tab.take_secret() == "only-copy"
    expect(tab.page.locator("dialog")).to_have_count(0)


@pytest.mark.parametrize(
    ("control", "verb", "route"),
    [("New sandbox", "Create", "POST /v1/sandboxes"), ("Fork web", "Fork", f"POST {WEB}/fork")],
    ids=["create", "fork"],
)
def test_cancel_takes_a_new_sandbox_back(server, visit, control, verb, route):
    server.answers |= {route: hold, "DELETE /v1/sandboxes": 204}
    tab = visit("sandboxes")
    tab.press(control)
    tab.answer(verb)
    until(tab, server.changes, "it is asked for")
    tab.press("Cancel")
    until(tab, lambda: server.got("DELETE /v1/sandboxes"), "it is taken back")
    [made], [withdrawal] = server.got(route), server.got("DELETE /v1/sandboxes")
    assert withdrawal.query["idempotencyKey"] == [made.headers["Idempotency-Key"]]
    until(tab, lambda: made.has_left, "its request has ended")


def test_an_upload_asks_before_it_replaces_and_can_be_cancelled(server, visit, tmp_path):
    cancelled, received = threading.Event(), []

    def stall(exchange):
        cancelled.wait(TIMEOUT)
        try:
            received.append(len(exchange.rfile.read(exchange.unread)))
        except ConnectionResetError:
            received.append(0)

    stall.reads_the_body = True
    server.answers |= {f"PUT {WEB}/files/content": [204, stall], f"POST {WEB}/files/move": 204}
    files = {tmp_path / "small": 1, tmp_path / "large": 64 * MIB, tmp_path / "last": 1}
    for path, size in files.items():
        with path.open("wb") as file:
            file.truncate(size)

    tab = visit("sandboxes/b/files")
    tab.press("Upload")
    dialog_of(tab).get_by_label("Files").set_input_files(list(files))
    tab.answer("Upload")
    expect(dialog_of(tab)).to_contain_text("Replace 3 files?")
    assert not server.changes()
    tab.answer("Replace")
    until(
        tab, lambda: len(server.got(f"PUT {WEB}/files/content")) == 2, "the large one is on its way"
    )
    tab.screenshot("upload")
    tab.press("Cancel")
    tab.shows("Uploaded before it stopped: small.")
    cancelled.set()
    until(tab, lambda: received, "its request has ended")
    assert received[0] < 64 * MIB and len(server.got(f"PUT {WEB}/files/content")) == 2


def test_cancel_spares_the_old_file_after_the_last_byte_has_left(server, visit):
    cancelled, put = threading.Event(), f"PUT {WEB}/files/content"
    server.answers[put] = lambda exchange: cancelled.wait(TIMEOUT) and exchange.answer(204)
    tab = visit("sandboxes/b/files")
    tab.press("Upload")
    tab.choose_file("a", b"new")
    tab.answer("Upload")
    tab.shows("Replace 1 file?")
    tab.answer("Replace")
    until(tab, server.changes, "it has arrived")
    tab.press("Cancel")
    cancelled.set()
    until(tab, lambda: server.got(f"DELETE {WEB}/files"), "it is taken back")
    assert server.changes() == [put, f"DELETE {WEB}/files"]
    written = server.got(put)[0].query["path"]
    assert written == server.got(f"DELETE {WEB}/files")[0].query["path"] != ["/a"]


def test_a_dialog_ends_with_its_sign_in(server, visit):
    tab = visit("sandboxes")
    tab.press("New sandbox")
    expect(dialog_of(tab)).to_be_visible()
    tab.page.context.new_page().goto(f"{server.url}/dashboard/#sbx_another")
    expect(tab.page.locator("aside")).to_contain_text("second")
    expect(tab.page.locator("dialog")).to_have_count(0)

    # Nor does one open afterwards that was still waiting for its facts.
    server.answers["GET /v1/images"] = hold
    server.exchanges.clear()
    tab.press("New sandbox")
    until(tab, lambda: server.got("GET /v1/images"), "it waits")
    server.answers["GET /v1/sandboxes"] = 401
    tab.shows("Sign in to Sandboxer")
    until(tab, lambda: server.got("GET /v1/images")[0].has_left, "it has given up")
    expect(tab.page.locator("dialog, .toast")).to_have_count(0)


def test_a_shell_outlasts_its_page(server, visit):
    def output(text):
        data = base64.b64encode(text).decode()
        started = {"type": "started", "commandId": "c"}
        return events(started, {"type": "stdout", "offset": 0, "data": data}, then=hold)

    server.answers |= {
        f"POST {WEB}/exec": output(b"$ make\r\nbuilding"),
        f"GET {SHELL}": {"stdoutBytes": 100, "exit": None},
        f"GET {SHELL}/output": output(b"\x1b[6nbuilding, built"),
        "DELETE /v1/sign-ins/first": 204,
    }
    tab = visit("sandboxes/b/terminal")
    tab.shows("building")
    tab.follow("Sandboxes")
    until(tab, lambda: server.got(f"POST {WEB}/exec")[0].has_left, "its stream has ended")
    tab.page.go_back()
    tab.shows("building, built")
    tab.page.reload()
    tab.shows("building, built")
    tab.page.keyboard.type("x")
    until(tab, lambda: server.got(f"POST {SHELL}/stdin"), "it takes keys")
    # The query in the old output has had no answer.
    assert [typed.body for typed in server.got(f"POST {SHELL}/stdin")] == [b"x"]
    assert len(server.got(f"POST {WEB}/exec")) == 1 and not server.got(f"POST {SHELL}/signal")

    tab.press("Sign out")
    expect(dialog_of(tab)).to_contain_text("ends 1 terminal")
    tab.press("Cancel")
    server.answers |= {f"GET {SHELL}/output": 404, f"POST {WEB}/exec": output(b"booted anew")}
    tab.page.reload()
    tab.shows("booted anew")


def test_a_list_that_would_not_take_effect_is_refused(server, visit):
    tab = visit("sandboxes/b/network")
    tab.press("Change the policy")
    tab.answer("Apply", {"Allow list": "example.com"})
    expect(dialog_of(tab).get_by_role("alert")).to_contain_text("Only an allow list")
    assert not server.changes()


def test_a_variable_is_not_replaced_unasked(server, visit):
    tab = visit("environments")
    tab.press("Set a variable: app")
    tab.answer("Set", {"Name": "TOKEN", "Value": "new"})
    expect(dialog_of(tab)).to_contain_text("Replace TOKEN?")
    assert not server.changes()


def test_replacing_a_key_enabling_a_webhook_and_names_in_the_audit_log(server, visit):
    record = {"time": NOW, "action": "DELETE /v1/sandboxes/{}", "subject": "b", "status": 204}
    records = [
        record | {"keyId": "gone", "keyName": "old-ci", "subjectName": "web"},
        record | {"by": "retention", "subjectName": "job"},
    ]
    server.answers |= {
        "POST /v1/keys/k/replace": {"secret": "sbx_next"},
        "POST /v1/webhooks/w/enable": HOOK,
        "GET /v1/audit": {"records": records},
    }
    tab = visit("keys")
    tab.press("Replace ci")
    tab.answer("Replace")
    assert tab.take_secret() == "sbx_next"
    assert server.got("POST /v1/keys/k/replace")[0].json() == {"overlapMs": 3_600_000}

    tab.follow("Webhooks")
    tab.shows("it answered 410")
    tab.screenshot("disabled-webhook")
    server.answers["GET /v1/webhooks"] = {"webhooks": [HOOK]}
    tab.press(f"Enable {HOOK['url']}")
    tab.lacks("it answered 410")
    assert server.got("POST /v1/webhooks/w/enable")

    tab.follow("Audit log")
    expect(tab.page.get_by_role("row", name="old-ci")).to_contain_text("web")
    expect(tab.page.get_by_role("row", name="retention")).to_contain_text("job")


def test_the_network_tab_shows_the_log_as_text_and_the_services(visit):
    tab = visit("sandboxes/b/network")
    for text in ("a.test:443", "GET /<b>x</b> 403 the rule", "10.0.0.1:5432"):
        tab.shows(text)
