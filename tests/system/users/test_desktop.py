"""A desktop: through a browser, through the API, and for those who have no right to it."""

import os
import struct
from urllib.parse import urlsplit

import pytest
from clients.monitor import BUILD
from harness.common import eventually
from playwright.sync_api import expect
from sandboxer import Sandbox, errors


def test_an_image_with_no_desktop_says_so(daemon):
    refusal = daemon.sbx("desktop", daemon.create(), status=1)
    assert b"has no desktop" in refusal.stderr and b"sbx image build desktop" in refusal.stderr


@pytest.fixture(scope="module")
def owner(node):
    """An account of its own, whose sandbox outlasts each test."""
    account = node.new_account()
    account.sbx("image", "import", "desktop", BUILD / "tests/desktop.tar")
    account.sbx("new", "--image", "desktop", "--name", "desk")
    yield account
    account.call("POST", "/v1/account/erase", {"confirm": account.account["id"]}, 204)


def wait_for_file(owner, path, text):
    def content():
        return owner.sbx("exec", "desk", "--", "sh", "-c", f"cat {path} || true").stdout

    eventually(lambda: content() == text.encode(), f"{path} holds what was typed")


def handshake(owner, secret, **headers):
    """Gives the status, and the socket as a file."""
    connection = owner.connection()
    headers = {
        "Connection": "Upgrade",
        "Upgrade": "websocket",
        "Sec-WebSocket-Version": "13",
        "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
        "Sec-WebSocket-Protocol": f"binary, {secret}",
    } | headers
    connection.request("GET", "/desktop/stream", headers=headers)
    stream = connection.sock.makefile("rwb")
    status = int(stream.readline().split()[1])
    while stream.readline().strip():
        pass
    return status, stream


@pytest.mark.long
def test_typing_through_the_browser(owner, open_tab):
    url = owner.output("desktop", "desk")
    tab = open_tab(url)
    expect(tab.page.get_by_role("status")).to_have_text("connected")
    assert "sbx_" not in tab.page.url
    expect(tab.page.locator("canvas")).to_have_attribute("width", "1280")
    tab.page.locator("canvas").click(position={"x": 300, "y": 300})
    tab.page.keyboard.type("echo Typed $((6 * 7)) | tee /tmp/browser\n", delay=20)
    wait_for_file(owner, "/tmp/browser", "Typed 42\n")
    tab.screenshot("desktop")

    listening = owner.sh(
        "desk", "cat /proc/net/tcp /proc/net/tcp6 | awk '$4 == \"0A\" { print $2 }'"
    )
    vnc = {address for address in listening.split() if address.endswith(f":{5900:04X}")}
    assert vnc and vnc <= {"0100007F:170C", "00000000000000000000000001000000:170C"}
    secret = urlsplit(url).fragment
    assert secret not in (owner.home / "daemon.log").read_text() + owner.output("audit", "--json")

    (link,) = owner.call("GET", "/v1/sandboxes/desk/desktop/links")["links"]
    assert link["id"] in owner.output("desktop", "desk", "ls")
    owner.sbx("desktop", "desk", "revoke", link["id"])
    tab.shows("Not connected")
    tab.press("Connect")
    tab.shows("'sbx desktop' prints a new one")


@pytest.mark.long
def test_screenshots_clicks_and_keys(daemon, owner, monkeypatch):
    monkeypatch.setenv("SANDBOXER_TOKEN", owner.key)
    box = Sandbox.get("desk")
    before = box.screenshot()
    assert struct.unpack(">8s8xII", before[:24]) == (b"\x89PNG\r\n\x1a\n", 1280, 800)

    box.mouse(x=300, y=200)
    box.keyboard(text="--not this")
    box.keyboard(keys=["ctrl+u"])
    owner.sbx("desktop", "desk", "type", "echo '$(a) \"b\"' >/tmp/api")
    owner.sbx("desktop", "desk", "keys", "Return")
    wait_for_file(owner, "/tmp/api", '$(a) "b"\n')
    owner.sbx("desktop", "desk", "move", "12", "34")
    assert box.run("DISPLAY=:0 xdotool getmouselocation").stdout.startswith("x:12 y:34 ")
    assert owner.sbx("desktop", "desk", "screenshot", "-").stdout != before
    with pytest.raises(errors.InvalidRequestError, match="there is no key Nonsense"):
        box.keyboard(keys=["Nonsense"])


@pytest.mark.long
def test_who_may_stream(owner):
    def secret(holder=owner, *options):
        return urlsplit(holder.output("desktop", "desk", *options)).fragment

    valid, holder = secret(), owner.new_key()
    sign_in = urlsplit(owner.output("dashboard")).fragment
    for wrong in ("", owner.key, sign_in, "sbx_" + os.urandom(24).hex()):
        assert handshake(owner, wrong)[0] == 401
    assert handshake(owner, valid, Origin="https://80-box.sbx.localhost")[0] == 403
    assert owner.open("GET", "/v1/status", key=valid).status == 401

    # A frame with no mask ends it.
    status, stream = handshake(owner, valid)
    assert status == 101 and stream.read(14) == b"\x82\x0cRFB 003.008\n"
    stream.write(b"\x82\x01a")
    stream.flush()
    assert b"\x88\x02\x03\xea" in stream.read()

    streams = [handshake(owner, secret(holder)), handshake(owner, secret(owner, "--expires", "5s"))]
    owner.call("DELETE", f"/v1/keys/{holder.key_id}")
    for status, stream in streams:
        assert status == 101 and b"RFB" in stream.read()  # up to its end
