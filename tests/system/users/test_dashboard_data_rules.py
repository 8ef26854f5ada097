"""The dashboard's images, volumes and tidying up, against a stand-in for the daemon."""

import functools
import io
import tarfile
from pathlib import Path

import pytest
from dashboard_parts import BOX, FILE, NOW, dialog_of, open_page, signed_in, until
from harness.common import MIB
from harness.stand_in import StandIn, events, hold
from playwright.sync_api import expect

MARKUP = "<b>x</b>"
DAY_MS = 86_400_000
WEB, DATA = "/v1/sandboxes/b", "/v1/volumes/v"
APP, BUILD = "/v1/images/team%2Fapp", "POST /v1/images/new/build"
PRUNE, RETENTION = "POST /v1/storage/prune", "/v1/data-retention"
MADE = events({"type": "imported"})
IMAGE = {"name": "team/app", "diskMib": 300, "entrypoint": ["sh", "-c"], "cmd": [f"echo {MARKUP}"]}
IMAGE |= {"start": "serve", "ready": "curl localhost", "createdAt": NOW}
USER = {"sandboxId": "b", "sandboxName": "web", "path": f"/{MARKUP}", "readOnly": True}
VOLUME = {"id": "v", "name": "data", "sizeMib": 1024, "createdAt": NOW, "usedBy": [USER]}
SERVED = BOX | {"snapshots": True, "monitoring": True, "main": True, "idleMs": 300_000}
SERVED |= {"volumes": [{"id": "v", "name": "data", "path": "/data", "readOnly": True}]}
ASLEEP = SERVED | {"id": "z", "name": "dozer", "state": "stopped"}
ASLEEP |= {"stateReason": "it was idle, and wakes when it is used"}
OLD = {"kind": "sandbox", "id": "o", "name": "old", "state": "stopped", "quotaMib": 4096}
CACHE = {"kind": "buildCache", "id": "c", "name": None, "state": None, "quotaMib": 16384}


@pytest.fixture
def server():
    with StandIn() as server:
        server.answers = {
            "POST /dashboard/sign-in": signed_in("first"),
            "GET /v1/sandboxes": {"sandboxes": [SERVED, ASLEEP]},
            "GET /v1/environments": {"environments": []},
            "GET /v1/images": {"images": [IMAGE]},
            "GET /v1/images/sandboxer%2Fbuilder": IMAGE,
            "GET /v1/volumes": {"volumes": [VOLUME]},
            f"GET {RETENTION}": {"zeroDataRetention": False, "deleteStoppedAfterMs": None},
            f"GET {APP}": IMAGE,
            f"GET {DATA}": VOLUME,
            f"GET {WEB}": SERVED,
            f"GET {WEB}/metrics": 403,
            "GET /v1/sandboxes/z": ASLEEP,
        }
        yield server


@pytest.fixture
def visit(server, open_tab):
    return functools.partial(open_page, server, open_tab)


def choose(tab, choices):
    for label, text in choices.items():
        dialog_of(tab).get_by_label(label, exact=True).select_option(label=text)


def sent(tab, server, route):
    """The request that the dialog has closed after."""
    expect(tab.page.locator("dialog")).to_have_count(0)
    return server.got(route)[-1]


def downloaded(tab, press):
    with tab.page.expect_download() as download:
        press()
    return download.value.suggested_filename, Path(download.value.path()).read_bytes()


@pytest.mark.full
def test_images_are_pulled_imported_exported_and_deleted(server, visit):
    server.answers |= {"POST /v1/images": [events(), MADE], "PUT /v1/images/a%2Fb": MADE}
    server.answers[f"GET {APP}/archive"] = lambda it: it.begin(200, "application/x-tar", b"oci")
    server.answers[f"DELETE {APP}"] = 204
    tab = visit("images")
    expect(tab.page.locator("tbody")).to_contain_text(f'300 MiBsh -c "echo {MARKUP}"serve')
    tab.screenshot("images")

    tab.press("Pull")
    dialog_of(tab).get_by_text("A private registry").click()
    tab.answer("Pull", {"Reference": "team/app", "User name": "me", "Password": " pw"})
    tab.shows("There is an image team/app already")
    tab.screenshot("pull")
    assert not server.changes()
    tab.page.get_by_label("Replace team/app").check()
    tab.answer("Pull")
    tab.shows("lost before the image was complete")
    tab.answer("Pull")
    login = {"username": "me", "password": " pw", "plainHttp": False}
    assert sent(tab, server, "POST /v1/images").json() == {"reference": "team/app"} | login

    tab.press("Import")
    file = {"name": "root.tar", "mimeType": "application/x-tar", "buffer": b"root"}
    dialog_of(tab).get_by_label("File", exact=True).set_input_files(file)
    dialog_of(tab).get_by_text("Start with a server running").click()
    tab.answer("Import", {"Name": "a/b", "Start command": "a && b+", "Ready command": "c"})
    put = sent(tab, server, "PUT /v1/images/a%2Fb")
    assert (put.body, put.query) == (b"root", {"start": ["a && b+"], "ready": ["c"]})

    tab.press("Export team/app")
    assert downloaded(tab, lambda: tab.answer("Download")) == ("team_app.tar", b"oci")
    tab.press("Delete team/app")
    tab.shows("It has 300 MiB")
    tab.answer("Delete")
    assert sent(tab, server, f"DELETE {APP}")


def test_a_build_sends_its_context_shows_its_log_and_is_cancelled(server, visit, tmp_path):
    files = {"Dockerfile": b"FROM base\r\n", f"{'é' * 60}/run": b"x" * 512, "empty": b""}
    for name, content in (files | {".sandboxer-build/Dockerfile": b"stale"}).items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(content)
    log = {"type": "log", "text": f"\x1b[1mSTEP 1\x1b[0m {MARKUP}"}
    failure = {"type": "error", "error": {"code": "invalid_request", "message": "step 2 failed"}}
    server.answers[BUILD] = [events(log, failure), events(log | {"text": "anew"}, then=hold)]

    def context(exchange):
        with tarfile.open(fileobj=io.BytesIO(exchange.body)) as archive:
            return {member.name: archive.extractfile(member).read() for member in archive}

    tab = visit("images")
    tab.press("Build")
    tab.answer("Build", {"Name": "new"})
    tab.shows("Type a Dockerfile")
    dialog_of(tab).get_by_label("Context", exact=True).set_input_files(tmp_path)
    dialog_of(tab).get_by_text("Arguments, target and secrets").click()
    tab.press("Add a secret")
    options = {"Build arguments": "A=1 2\n\nB=&", "Target": "last", "Secret's value": "one\ntwo"}
    tab.answer("Build", options | {"Secret's id": "../key"})
    tab.shows("A secret's id has letters")
    tab.answer("Build", {"Secret's id": "key"})
    tab.shows("step 2 failed")
    expect(tab.page.get_by_role("log")).to_contain_text(f"STEP 1 {MARKUP}")
    tab.screenshot("build")
    [first] = server.got(BUILD)
    assert first.query == {"buildArg": ["A=1 2", "B=&"], "target": ["last"]}
    assert context(first) == files | {
        ".sandboxer-build/Dockerfile": b"FROM base\n",
        ".sandboxer-build/secrets/key": b"one\ntwo",
    }

    tab.answer("Build", {"Dockerfile": "FROM typed\n"})
    expect(tab.page.get_by_role("log")).to_contain_text("anew")
    expect(tab.page.get_by_role("log")).not_to_contain_text("STEP 1")
    tab.press("Cancel")
    until(tab, lambda: server.got(BUILD)[1].has_left, "its request has ended")
    assert context(server.got(BUILD)[1])[".sandboxer-build/Dockerfile"] == b"FROM typed\n"

    server.answers["GET /v1/images/sandboxer%2Fbuilder"] = 404
    tab.press("Build")
    tab.shows("sbx image build builder")
    tab.screenshot("build-without-builder")


@pytest.mark.full
def test_files_with_secrets_are_left_out_of_an_image_or_kept(server, visit):
    def refusal(*paths):
        message = "".join(f"\n  {path} holds TOKEN" for path in paths)
        error = {"code": "conflict", "message": f"no image:{message}", "paths": paths}
        return events({"type": "error", "error": error})

    server.answers[f"POST {WEB}/commit"] = [refusal("/a", f"/{MARKUP}"), refusal("/c"), MADE]
    tab = visit("sandboxes/b/network")
    tab.press("Save as image web")
    tab.answer("Save", {"Name": "saved", "Leave out": "/tmp/x y\n"})
    choose(tab, {f"/{MARKUP} holds TOKEN": "Keep it, with the secret"})
    tab.screenshot("commit")
    tab.answer("Save")
    tab.shows("secrets in 3 files")
    tab.answer("Save")
    body = {"name": "saved", "leaveOut": ["/tmp/x y", "/a", "/c"], "keep": [f"/{MARKUP}"]}
    assert sent(tab, server, f"POST {WEB}/commit").json() == body


def test_volumes_and_their_files(server, visit):
    server.answers |= {"POST /v1/volumes": VOLUME, f"DELETE {DATA}": 204}
    server.answers |= {f"GET {DATA}/files": {"entries": [FILE]}, f"GET {DATA}/files/stat": FILE}
    server.answers[f"GET {DATA}/files/content"] = lambda it: it.begin(200, "text/plain", b"old")
    server.answers[f"PUT {DATA}/files/content"] = 204
    tab = visit("volumes")
    tab.shows(f"web at /{MARKUP}, read-only")
    tab.screenshot("volumes")
    tab.press("Clone data")
    tab.answer("Clone", {"Name": "copy"})
    clone = sent(tab, server, "POST /v1/volumes").json()
    assert clone == {"name": "copy", "sizeMib": 1024, "from": "v"}

    tab.follow("data")
    assert downloaded(tab, lambda: tab.press("Download a")) == ("a", b"old")
    tab.screenshot("volume")
    tab.press("Upload")
    tab.choose_file("a", b"new")
    tab.answer("Upload")
    tab.shows("Replace 1 file?")
    tab.answer("Replace")
    put = sent(tab, server, f"PUT {DATA}/files/content")
    assert (put.body, put.query) == (b"new", {"path": ["/a"]})

    tab.press("Delete data")
    tab.shows("Delete web first")
    server.answers[f"GET {DATA}"] = VOLUME | {"usedBy": [USER | {"path": "/run/sandboxer/volume"}]}
    tab.press("Delete data")
    tab.shows("1 GiB is gone for good")
    tab.answer("Delete")
    assert sent(tab, server, f"DELETE {DATA}")


@pytest.mark.full
def test_storage_and_what_is_pruned_now_or_by_rule(server, visit):
    items = [OLD | {"bytes": MIB}, CACHE | {"bytes": 900 * MIB}]
    items += [OLD | {"id": "z", "name": "dozer", "bytes": 20 * MIB, "ownBytes": 5 * MIB}]
    storage = {"usedMib": 24576, "quotaMib": 102400, "templateBytes": 0, "freeBytes": None}
    server.answers["GET /v1/storage"] = storage | {"items": items}
    server.answers |= {PRUNE: [{"items": []}, {"items": [OLD, CACHE]}], f"PATCH {RETENTION}": {}}
    tab = visit("storage")
    expect(tab.page.locator("tbody tr")).to_contain_text(["900 MiB", "asleep20 MiB5 MiB", "old"])
    tab.shows("100 GiB")
    tab.screenshot("storage")
    tab.press("Prune")
    tab.answer("Preview")
    tab.shows("nothing to prune")
    choose(tab, {"Stopped for": "At least 1 day"})
    tab.page.get_by_label("The cache of image builds too").check()
    tab.answer("Preview")
    tab.shows("That frees 20 GiB")
    tab.screenshot("prune")
    assert all(exchange.json()["dryRun"] for exchange in server.got(PRUNE))
    tab.answer("Prune")
    body = {"stoppedForMs": DAY_MS, "buildCache": True, "dryRun": False}
    assert sent(tab, server, PRUNE).json() == body

    server.answers[PRUNE] = {"items": [OLD]}
    server.exchanges.clear()
    tab.follow("Account")
    tab.press("Delete stopped sandboxes")
    choose(tab, {"When": "After 7 days"})
    tab.answer("Apply")
    expect(dialog_of(tab).get_by_role("listitem")).to_contain_text(["old (stopped", "dozer"])
    tab.screenshot("stopped-rule")
    assert server.changes() == [PRUNE]
    tab.answer("Turn on")
    rule = sent(tab, server, f"PATCH {RETENTION}").json()
    assert rule == {"deleteStoppedAfterMs": 7 * DAY_MS, "confirm": True}
    assert all(exchange.json()["dryRun"] for exchange in server.got(PRUNE))


@pytest.mark.full
def test_a_sandbox_is_made_with_volumes_and_a_lifetime_and_extended(server, visit):
    server.answers |= {"POST /v1/sandboxes": SERVED, f"POST {WEB}/extend": SERVED}
    server.answers |= {f"GET {WEB}": SERVED | {"monitoring": False}, f"POST {WEB}/fork": {}}
    tab = visit("sandboxes")
    tab.press("New sandbox")
    tab.press("Add a volume")
    tab.page.get_by_label("entrypoint and command").check()
    choose(tab, {"Lifetime": "1 day", "At its end": "Delete it", "Access": "Read-only"})
    choose(tab, {"Sleep when idle": "For 5 minutes"})
    tab.screenshot("new-sandbox")
    tab.answer("Create", {"Path": "/data"})
    wanted = {"main": True, "ttlMs": DAY_MS, "onExpiry": "delete", "idleMs": 300_000}
    wanted["volumes"] = [{"name": "data", "path": "/data", "readOnly": True}]
    assert sent(tab, server, "POST /v1/sandboxes").json().items() >= wanted.items()
    for text in ("data at /data, read-only", "When idle for 5 minutes", "at each boot"):
        tab.shows(text)

    tab.press("Fork web")
    choose(tab, {"Sleep when idle": "Never"})
    tab.answer("Fork")
    assert sent(tab, server, f"POST {WEB}/fork").json() == {"count": 1, "idleMs": 0}
    tab.press("Extend web")
    tab.shows("It has no lifetime. This gives it one")
    tab.screenshot("extend")
    tab.answer("Extend")
    assert sent(tab, server, f"POST {WEB}/extend").json() == {"byMs": 3_600_000}


@pytest.mark.full
def test_looking_lets_a_sandbox_sleep_and_its_terminal_wakes_it(server, visit):
    box = "/v1/sandboxes/z"
    killed = {"type": "exit", "exitCode": 137, "outOfMemory": True, "memoryLimitMib": 448}
    server.answers[f"POST {box}/exec"] = events(killed)
    server.answers |= {f"GET {box}/ports": {"ports": []}, f"PUT {box}/ports/80": {}}
    tab = visit("sandboxes/z")
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("dozerasleep")
    tab.shows("They start once it wakes")
    tab.screenshot("asleep")
    tab.follow("Network")
    tab.page.get_by_label("Port to forward").fill("5432")
    tab.shows("sbx forward z 5432")
    tab.shows("No hosted ports")
    asked = {it.route for it in server.exchanges if box in it.route}
    assert asked <= {f"GET {box}{route}" for route in ("", "/network", "/network/log", "/ports")}

    tab.press("Host a port")
    tab.page.get_by_label("reached as localhost").check()
    tab.answer("Host", {"Port": "80"})
    assert sent(tab, server, f"PUT {box}/ports/80").json() == {"public": False, "localhost": True}
    tab.follow("Terminal")
    tab.shows("137. The sandbox ran out of memory. All commands together have 448 MiB.")

    server.answers[f"GET {box}"] = ASLEEP | {"expiresAt": "2020-01-01T00:00:00.000Z"}
    tab.page.reload()
    expect(tab.page.get_by_role("heading", level=1)).to_have_text("dozerstopped")


@pytest.mark.full
def test_several_sandboxes_are_deleted_at_once(server, visit):
    jobs = [BOX | {"id": f"j{number}", "name": f"job-{number}"} for number in range(5)]
    server.answers["GET /v1/sandboxes"] = {"sandboxes": [SERVED, *jobs]}
    server.answers |= {f"DELETE /v1/sandboxes/{job['id']}": 204 for job in jobs}
    server.answers["DELETE /v1/sandboxes/j3"] = 403
    tab = visit("sandboxes")
    tab.page.get_by_role("searchbox").fill("job")
    tab.press("Select all")
    tab.page.get_by_label("Select job-0").uncheck()
    tab.screenshot("selection")
    tab.press("Delete 4 sandboxes")
    expect(dialog_of(tab).get_by_role("listitem")).to_have_count(4)
    assert not server.changes()
    tab.answer("Delete")
    tab.shows("1 sandbox of 4 could not be deleted. job-3: refused with 403")
    assert sorted(server.changes()) == [f"DELETE /v1/sandboxes/j{n}" for n in range(1, 5)]


@pytest.mark.full
def test_a_new_key_has_the_scope_for_volumes(server, visit):
    server.answers["POST /v1/keys"] = {"secret": "sbx_new"}
    tab = visit("keys")
    tab.press("New key")
    tab.answer("Create", {"Name": "ci"})
    tab.take_secret()
    assert "volumes" in server.got("POST /v1/keys")[0].json()["scopes"]
