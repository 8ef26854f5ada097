"""Vite and Chromium, with the proxy between them."""

import subprocess

import pytest
from clients.monitor import BUILD, TIMEOUT
from harness.browser import launch
from harness.sandbox import Sandbox
from playwright.sync_api import sync_playwright

pytestmark = pytest.mark.full
VITE = BUILD / "tests/vite/node_modules/.bin/vite"


def test_a_page_of_vite_loads_under_a_domain_and_follows_its_source(unstarted, folder):
    unstarted.up("--domain", "sbx.example")
    hosted = Sandbox(unstarted).call("PUT", "/ports/5173", {})
    (folder / "index.html").write_text('<body><script type="module" src="/main.js"></script>')
    (folder / "main.js").write_text("document.body.append('first')")
    with (
        subprocess.Popen([VITE, "--host", "127.0.0.1"], cwd=folder, stdout=subprocess.PIPE) as vite,
        sync_playwright() as playwright,
    ):
        try:
            assert any(b"ready" in line for line in vite.stdout)
            browser = launch(playwright, "--host-resolver-rules=MAP *.sbx.example 127.0.0.1")
            page = browser.new_page(ignore_https_errors=True)
            page.set_default_timeout(TIMEOUT * 1000)
            with page.expect_console_message(lambda message: "[vite] connected" in message.text):
                page.goto(hosted["accessUrl"])
            page.get_by_text("first").wait_for()
            (folder / "main.js").write_text("document.body.append('second')")
            page.get_by_text("second").wait_for()
        finally:
            vite.terminate()
