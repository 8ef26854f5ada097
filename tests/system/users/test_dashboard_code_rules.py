"""The dashboard's Code tab and its settings for E2B's SDKs, against a stand-in for the daemon."""

import json
import threading

import pytest
from clients.monitor import TIMEOUT
from dashboard_parts import BOX, NOW, dialog_of, open_page, signed_in
from harness.stand_in import StandIn, events
from playwright.sync_api import expect
from sdk_players import refusing

CODE = "/v1/sandboxes/b/code"
MARKUP = "<svg onload=alert(1)><b>bold</b></svg>"
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="  # noqa: E501
FINISHED = {"type": "finished", "executionCount": 1, "timedOut": False, "truncated": False}


def shown(**forms):
    return {"type": "result", "result": {"main": False, **forms}}


@pytest.fixture
def server():
    with StandIn() as server:
        server.answers = {
            "POST /dashboard/sign-in": signed_in("first"),
            "GET /v1/sandboxes": {"sandboxes": [BOX]},
            "GET /v1/sandboxes/b": BOX | {"onExpiry": "halt", "expiresAt": NOW},
            "GET /v1/keys": {"keys": []},
            "POST /v1/keys": {"secret": "sbx_abc"},
        }
        yield server


def test_code_is_run_and_its_output_is_never_markup(server, open_tab):
    interrupted = threading.Event()

    def finish(exchange):
        interrupted.wait(TIMEOUT)
        error = {"name": "Stopped", "value": MARKUP, "traceback": f"line 1 {MARKUP}"}
        exchange.wfile.write(json.dumps(FINISHED | {"error": error}).encode() + b"\n")

    def interrupt(exchange):
        interrupted.set()
        exchange.answer(204)

    contexts = [{"id": id, "language": "python", "cwd": MARKUP} for id in ("python", "c")]
    printed = {"type": "printed", "stream": "stdout", "text": f"printed {MARKUP}"}
    server.answers |= {
        f"GET {CODE}/contexts": [
            refusing(409, "conflict", "no interpreter"),
            {"contexts": contexts},
        ],
        f"POST {CODE}/contexts/c/interrupt": interrupt,
        f"POST {CODE}": [
            events(printed, shown(html=MARKUP), shown(svg=MARKUP), shown(png=PIXEL), then=finish),
            events(*(shown(text=f"value {n}.") for n in range(101))),
        ],
    }
    tab = open_page(server, open_tab, "sandboxes/b/code")
    tab.shows("no interpreter")
    tab.press("Try again")
    tab.page.get_by_label("Language or context").select_option("c")
    tab.page.get_by_label("Code", exact=True).fill("work()")
    tab.page.keyboard.press("Control+Enter")
    tab.shows(f"printed {MARKUP}")
    output = tab.page.get_by_label("Output")
    expect(output.get_by_role("img")).to_have_js_property("naturalWidth", 1)
    tab.press("Interrupt")
    tab.shows(f"Stopped: {MARKUP}")
    expect(output.get_by_role("log")).to_have_count(4)
    expect(output.locator("b, [onload]")).to_have_count(0)
    assert server.got(f"POST {CODE}")[0].json() == {"code": "work()", "context": "c"}
    tab.screenshot("code")

    tab.press("Run")
    for text in "Earlier output is left out", "value 100.", "The connection was lost":
        tab.shows(text)
    tab.lacks("value 0.")


def test_a_new_key_is_shown_as_e2b_takes_it(server, open_tab):
    tab = open_page(server, open_tab, "keys")
    tab.press("New key")
    tab.answer("Create", {"Name": "ci"})
    tab.page.get_by_text("Use E2B's SDKs").click()
    urls = [f"export E2B_{name}_URL={server.url}" for name in ("API", "SANDBOX", "VOLUME_API")]
    lines = dialog_of(tab).locator("pre").inner_text().splitlines()
    assert lines == ["export E2B_API_KEY=e2b_abc", *urls]
    tab.screenshot("e2b")
    assert tab.take_secret() == "sbx_abc"

    tab.page.evaluate("location.hash = '#/sandboxes/b'")
    tab.shows("It is stopped, without its memory")
