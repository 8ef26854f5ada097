"""The dashboard in Chromium. Screenshots land in build/screenshots."""

import json
import re
from pathlib import Path

import pytest
from harness.common import eventually
from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><b>bold"


@pytest.fixture
def tab(daemon, open_tab):
    return open_tab(daemon.output("dashboard"))


def test_from_the_link_to_a_terminal(daemon, open_tab):
    link = daemon.output("dashboard")
    tab = open_tab(link)
    tab.shows("No sandboxes yet")
    assert "sbx_" not in tab.page.url and tab.page.evaluate("document.cookie") == ""
    open_tab(link).shows("works once")

    tab.press("New sandbox")
    tab.answer("Create", {"Name": "not a name"})
    expect(tab.complaint("Name")).to_contain_text('"Name" must')
    tab.answer("Create", {"Name": "web"})
    expect(tab.page.get_by_role("img", name=re.compile(r"CPU: \d+ %"))).to_be_visible()
    expect(tab.page.get_by_role("img", name=re.compile(r"Memory: .* MiB"))).to_be_visible()

    tab.follow("Terminal")
    tab.shows("#")
    tab.page.keyboard.type(f"echo '{MARKUP}' $((6 * 7)) | tee /run/typed\n")
    tab.shows(f"{MARKUP} 42")
    assert daemon.sh("web", "cat /run/typed") == f"{MARKUP} 42"
    tab.page.keyboard.type(r"printf '\e[38;2;1;2;3m%s\e[0m\n' colo''ured" + "\n")
    expect(tab.page.get_by_text("coloured", exact=True)).to_have_css("color", "rgb(1, 2, 3)")
    tab.screenshot("terminal")
    tab.page.keyboard.press("Shift+Tab")
    expect(tab.page.get_by_role("button", name="End the shell")).to_be_focused()

    tab.page.locator(".xterm").click()
    tab.page.keyboard.type("mkfifo /run/go; echo wai''ts; cat /run/go\n")
    tab.shows("waits")
    tab.follow("Sandboxes")
    daemon.sh("web", "echo outlasted >/run/go")
    tab.page.go_back()
    tab.shows("outlasted")
    tab.page.keyboard.type("echo $((7 * 8))th\n")
    tab.shows("56th")
    tab.page.reload()
    tab.shows("56th")

    tab.press("Sign out")
    tab.shows("This ends 1 terminal")
    tab.answer("Sign out")
    tab.shows("Sign in to Sandboxer")
    commands = "/v1/sandboxes/web/commands"
    eventually(lambda: daemon.call("GET", commands)["commands"][0]["exit"], "the shell has ended")
    assert not tab.page.context.cookies()


@pytest.mark.long
def test_code(daemon, interpreter, open_tab):
    box = interpreter.create(name="notebook", image="interpreter", memoryMib=1024)
    tab = open_tab(interpreter.output("dashboard"))
    tab.follow("notebook")
    tab.follow("Code")

    def run(code):
        tab.page.get_by_label("Code", exact=True).fill(code)
        tab.page.keyboard.press("Control+Enter")

    run(f"import time; x = 6; print({MARKUP!r}, x * 7, flush=True); time.sleep(600)")
    tab.shows(f"{MARKUP} 42")
    tab.press("Interrupt")
    expect(tab.page.get_by_label("Output").get_by_role("alert")).to_contain_text(
        "KeyboardInterrupt"
    )
    run("import matplotlib.pyplot as plt; plt.plot([1, x]); plt.show(); f'{x * 8}th'")
    tab.shows("48th")
    picture = tab.page.get_by_label("Output").locator("img")
    expect(picture).not_to_have_js_property("naturalWidth", 0)
    tab.screenshot("code")
    tab.follow("Sandboxes")
    interpreter.call("DELETE", f"/v1/sandboxes/{box}", status=204)


@pytest.mark.full
def test_lifecycle_and_lineage(daemon, tab):
    daemon.create(name="app", labels={"note": MARKUP})
    tab.press("Fork app")  # it shows up unasked
    tab.answer("Fork", {"Name": "fix-auth"})
    tab.press("Stop fix-auth")
    expect(tab.page.get_by_role("row", name="fix-auth")).to_contain_text("stopped")
    tab.follow("app")
    tab.shows(MARKUP)
    tab.press("Snapshot app")
    tab.answer("Save", {"Name": "deps-installed"})
    tab.shows("Saved.")

    tab.follow("Forks & snapshots")
    tab.press("New sandbox: deps-installed")
    tab.answer("Create", {"Name": "grader"})
    expect(tab.page.get_by_role("heading", name="grader")).to_be_visible()
    tab.follow("Forks & snapshots")
    expect(tab.page.locator("li li li")).to_contain_text("grader")
    tab.screenshot("lineage")

    tab.follow("Sandboxes")
    tab.press("Resume fix-auth")
    expect(tab.page.get_by_role("row", name="fix-auth")).to_contain_text("running")
    tab.screenshot("sandboxes")
    tab.press("Delete grader")
    tab.answer("Delete")
    tab.lacks("grader")
    assert [box["name"] for box in daemon.sandboxes()] == ["app", "fix-auth"]


@pytest.mark.full
def test_a_cancelled_create_leaves_no_sandbox(daemon, tab):
    tab.press("New sandbox")
    # A new shape has to boot first.
    tab.answer("Create", {"Name": "unwanted", "Memory in MiB": "200"})
    eventually(lambda: daemon.call("GET", "/v1/account")["inUse"]["sandboxes"], "it has begun")
    with tab.page.expect_response("**/v1/sandboxes?idempotencyKey=*") as withdrawal:
        tab.press("Cancel")
    assert withdrawal.value.status == 204
    daemon.create(name="unwanted", memoryMib=200)
    assert len(daemon.sandboxes()) == 1


@pytest.mark.full
def test_files(daemon, tab):
    daemon.create(name="box")
    script = (
        f"mkdir /d; cd /d; echo '{MARKUP}' >'{MARKUP}'; echo odd >$(printf 'a\\377\\342\\200\\256')"
    )
    daemon.sh("box", script)
    tab.follow("box")
    tab.follow("Files")
    tab.press("d")
    tab.press(MARKUP)
    expect(tab.page.locator("dialog pre")).to_have_text(MARKUP)
    tab.press("Close")
    assert not tab.page.locator("main img, main b").count()
    with tab.page.expect_download() as download:
        tab.press("Download a\ufffd\\u{202e}")
    assert Path(download.value.path()).read_bytes() == b"odd\n"
    tab.screenshot("files")

    tab.press("New folder")
    tab.answer("Create", {"Name": "é &"})
    tab.press("é &")
    tab.shows("This folder is empty")
    tab.press("Upload")
    tab.choose_file("a#b", b"sent")
    tab.answer("Upload")
    tab.shows("Uploaded.")
    assert daemon.sh("box", "cat '/d/é &/a#b'") == "sent"

    def replace(name):
        tab.press("Upload")
        tab.choose_file(name, b"anew")
        tab.answer("Upload")
        tab.shows("Replace 1 file?")
        tab.answer("Replace")
        expect(tab.page.locator("dialog")).to_have_count(0)

    # With and without its owner's right to write to the folder.
    for mode in ("777", "755"):
        daemon.sh("box", f"cd /d/é*; chmod {mode} .; echo >a#b; chown 7:8 a#b; chmod 640 a#b")
        replace("a#b")
        found = daemon.sh("box", "cd /d/é*; ls -A; stat -c %u:%g:%a a#b; cat a#b")
        assert found.split() == ["a#b", "7:8:640", "anew"]
    tab.press("Delete a#b")
    tab.answer("Delete")
    tab.shows("This folder is empty")

    daemon.sh("box", "cd /d/é*; touch unasked")
    tab.shows("unasked")

    daemon.post("box", "stop")
    expect(tab.page.get_by_role("alert")).to_contain_text("stopped")


@pytest.mark.long
def test_a_volume_an_image_and_pruning(tenant, open_tab):
    tab = open_tab(tenant.output("dashboard"))
    tab.follow("Volumes")
    tab.press("New volume")
    tab.answer("Create", {"Name": "data", "Size in MiB": "128"})
    tab.follow("data")
    tab.press("Upload")
    tab.choose_file("note", b"kept")
    tab.answer("Upload")
    with tab.page.expect_download() as download:
        tab.press("Download note")
    assert Path(download.value.path()).read_bytes() == b"kept"

    tab.follow("Sandboxes")
    tab.press("New sandbox")
    tab.press("Add a volume")
    tab.answer("Create", {"Name": "box", "Path": "/data"})
    tab.shows("data at /data")
    secret = "a-secret-that-no-image-may-hold"
    tenant.call("POST", "/v1/environments", {"name": "app", "variables": {"TOKEN": secret}}, 201)
    tenant.sh("box", f"cp /data/note /copy; echo {secret} >/leak")
    tab.press("Save as image box")
    tab.answer("Save", {"Name": "team/saved"})
    tab.shows("/leak holds")
    tab.answer("Save")
    tab.shows("Made the image team/saved.")

    tenant.post("box", "stop", keepMemory=False)
    tab.follow("Storage")
    expect(tab.page.locator("tbody tr")).to_have_count(3)
    tab.screenshot("storage-of-guests")
    tab.press("Prune")
    tab.answer("Preview")
    tab.shows("box (stopped,")
    tab.answer("Prune")
    expect(tab.page.locator("tbody tr")).to_have_count(2)
    assert tenant.sh(tenant.create(image="team/saved"), "cat /copy; test ! -e /leak") == "kept"


@pytest.mark.full
def test_a_hosted_page_can_do_nothing_to_it(daemon, tab):
    daemon.create(name="box", network="none")
    daemon.sh("box", "echo hosted >/index.html; httpd -p 80 -h /")
    tab.follow("box")
    tab.follow("Network")
    tab.press("Host a port")
    tab.answer("Host", {"Port": "80"})
    with tab.page.context.expect_page() as opened:
        tab.page.get_by_role("link", name="https://").click()
    hosted = opened.value
    expect(hosted.locator("body")).to_have_text("hosted")

    attempts = """async (origin) => {
        const read = (path) => fetch(origin + path, { credentials: "include" })
            .then(() => true, () => false);
        const blind = { method: "POST", mode: "no-cors", credentials: "include" };
        await fetch(`${origin}/v1/sandboxes/box/stop`, blind).catch(() => {});
        const frame = document.createElement("iframe");
        frame.src = `${origin}/dashboard/`;
        await new Promise((loaded) => document.body.appendChild(frame).onload = loaded);
        return [await read("/v1/sandboxes"), await read("/dashboard/"), opener, document.referrer];
    }"""
    origin = (daemon.home / "endpoint").read_text().strip()
    assert hosted.evaluate(attempts, origin) == [False, False, None, ""]
    assert "Sandboxer" not in hosted.frames[1].content()
    assert daemon.get("box")["state"] == "running"

    # Nor can it slip the browser into an account of its choice.
    stranger = daemon.new_account()
    hosted.evaluate("link => location = link", stranger.output("dashboard"))
    expect(hosted.get_by_role("dialog")).to_contain_text("Another page sent you here")
    assert not stranger.call("GET", "/v1/sign-ins")["signIns"][0]["opened"]
    hosted.close()

    # Its own gateway, which is in the emulated host.
    daemon.sh("box", "ping -c 1 -W 1 $(ip route | awk '/default/ { print $3 }') || true")
    expect(tab.page.locator(".figures dd").first).not_to_have_text("0")
    tab.screenshot("network")
    tab.press("Change the policy")
    tab.page.get_by_label("It may reach").select_option("allowList")
    lists = {"Allow list": "*.example.com\nGET|HEAD example.org/a", "Deny list": "a.example.com"}
    tab.answer("Apply", lists)
    tab.shows("Only an allow list")
    assert daemon.get("box")["allow"] == ["*.example.com", "GET|HEAD example.org/a"]
    daemon.sh("box", "nslookup a.example.com; true")
    tab.shows('the rule "a.example.com" denies it')


@pytest.mark.full
def test_environments_keys_webhooks_and_the_audit_log(daemon, tab):
    tab.follow("Environments")
    tab.press("New environment")
    tab.answer("Create", {"Name": "staging"})
    tab.press("Set a variable: staging")
    tab.answer("Set", {"Name": "TOKEN", "Value": " two words "})
    tab.shows("Version 2")
    tab.screenshot("environments")

    tab.follow("Webhooks")
    tab.press("New webhook")
    tab.answer("Create", {"URL": "https://hooks.invalid/"})
    assert tab.take_secret().startswith("whsec_")
    box = daemon.create(environment="staging")
    assert daemon.sh(box, 'echo "[$TOKEN]"') == "[ two words ]"
    tab.follow("https://hooks.invalid/")
    expect(tab.page.get_by_role("row", name="sandbox.ready")).to_contain_text(box)
    tab.screenshot("deliveries")

    tab.follow("API keys")
    tab.press("New key")
    tab.screenshot("new-key")
    tab.answer("Create", {"Name": "from-browser"})
    holder = daemon.using(tab.take_secret())
    assert len(holder.sandboxes()) == 1 and holder.key not in tab.page.content()
    tab.press("Replace from-browser")
    tab.answer("Replace")
    successor = daemon.using(tab.take_secret())
    assert successor.sandboxes() and holder.sandboxes()
    successor.output("dashboard")
    tab.press("Revoke from-browser")
    tab.shows("1 sign-in")
    tab.answer("Revoke")
    tab.lacks("from-browser")
    holder.error(401, "GET", "/v1/status")

    tab.follow("Audit log")
    expect(tab.page.locator("tbody tr").first).to_contain_text("401")
    expect(tab.page.get_by_role("row", name="DELETE /v1/keys/{}").first).to_contain_text(
        "from-browser"
    )


@pytest.mark.long
def test_retention_closing_reopening_and_erasing(daemon, tenant, open_tab):
    name, tab = tenant.account["name"], open_tab(tenant.output("dashboard"))
    tenant.post(tenant.create(), "snapshots", 201, name="kept")
    tab.follow("Account")
    for title, loss in {"Snapshots": "1 named snapshot", "Monitoring": "of 1 sandbox"}.items():
        tab.page.get_by_role("switch", name=title).click()
        tab.shows(loss)
        tab.answer("Turn off")
        expect(tab.page.get_by_role("switch", name=title)).not_to_be_checked()
    tab.page.get_by_role("switch", name="Zero data retention").click()
    tab.answer("Turn on")
    expect(tab.page.get_by_role("switch", name="Zero data retention")).to_be_checked()
    assert tenant.call("GET", "/v1/data-retention")["zeroDataRetention"]
    tab.screenshot("account")

    tab.press("Close account")
    tab.shows("1 sandbox, with its disk")
    tab.answer("Close account", {f"Type {name} to confirm": name})
    code = tab.take_secret()
    tenant.error(401, "GET", "/v1/status")
    tab.press("Reopen a closed account")
    tab.answer("Reopen", {"Recovery code": code})
    assert daemon.using(tab.take_secret()).call("GET", "/v1/account")["state"] == "open"

    tab.press("Erase permanently")
    tab.answer("Erase permanently", {f"Type {name} to confirm": "another"})
    expect(tab.page.get_by_role("dialog").get_by_role("alert")).to_be_visible()
    tab.answer("Erase permanently", {f"Type {name} to confirm": name})
    tab.shows("has been erased")
    assert daemon.call("GET", f"/v1/accounts/{tenant.account['id']}")["state"] == "erased"


@pytest.mark.full
def test_a_phone_in_the_dark_and_a_keyboard(daemon, open_tab):
    daemon.create(name="a-sandbox-with-a-rather-long-name-that-has-no-end-in-sight")
    phone = {"viewport": {"width": 360, "height": 740}, "color_scheme": "dark"}
    tab = open_tab(daemon.output("dashboard"), **phone)
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(14, 16, 21)")
    box = f"sandboxes/{daemon.sandboxes()[0]['id']}"
    others = ("images", "volumes", "storage", "keys", "audit", "account")
    for page in ("sandboxes", box, f"{box}/files", f"{box}/network", *others):
        tab.page.evaluate("page => location.hash = `#/${page}`", page)
        expect(tab.page.locator(f"[aria-current][href$='{page.split('/')[0]}']")).to_be_attached()
        tab.lacks("Loading")
        assert tab.page.evaluate("document.documentElement.scrollWidth") == 360, page
        tab.screenshot(f"phone-{page.replace(box, 'box').replace('/', '-')}")
    tab.press("Switch light and dark")
    expect(tab.page.locator("body")).to_have_css("background-color", "rgb(247, 248, 250)")

    tab.follow("Sandboxes")
    tab.shows("a microVM with a kernel")
    for key in ("Tab", "Enter"):
        tab.page.keyboard.press(key)
    expect(tab.page.get_by_label("Name", exact=True)).to_be_focused()
    tab.page.keyboard.type("by-keys\n")
    expect(tab.page.get_by_role("heading", name="by-keys")).to_be_visible()


@pytest.mark.full
def test_a_thousand_sandboxes_are_drawn_a_page_at_a_time(daemon, tab):
    """An emulated host cannot hold so many, so the browser is given copies of one's description."""
    real = daemon.get(daemon.create())
    boxes = [real | {"id": f"{number:016x}", "name": f"box-{number}"} for number in range(1000)]

    def answer(route):
        route.fulfill(body=json.dumps({"sandboxes": boxes, "nextCursor": None}))

    tab.page.route("**/v1/sandboxes?*", answer)
    tab.shows("1–50 of 1,000")  # noqa: RUF001
    assert tab.page.locator("tbody tr").count() == 50
    tab.press("Next")
    tab.shows("box-949")

    # A change that arrives takes neither the search nor the focus away.
    search = tab.page.get_by_role("searchbox")
    search.fill("box-123")
    boxes[123] = boxes[123] | {"state": "paused"}
    expect(tab.page.locator("tbody tr")).to_contain_text(["paused"])
    expect(search).to_be_focused()
    assert tab.page.locator("tbody tr").count() == 1
