"""Real Chromium, with a record of what its pages complain of and ask for."""

import contextlib
import shutil
from collections.abc import Callable, Iterator
from urllib.parse import urlsplit

from clients.monitor import BUILD, TIMEOUT
from playwright.sync_api import expect, sync_playwright

SCREENSHOTS = BUILD / "screenshots"
# No name but our own leads anywhere.
RESOLVER = "--host-resolver-rules=MAP *.localhost 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"

expect.set_options(timeout=TIMEOUT * 1000)


def launch(playwright, resolver=RESOLVER):
    program = shutil.which("chromium")
    assert program, "chromium is missing; tools/install-deps test installs it"
    return playwright.chromium.launch(executable_path=program, args=[resolver])


class Tab:
    def __init__(self, context):
        context.set_default_timeout(TIMEOUT * 1000)
        self.page, self.complaints, self.origins = context.new_page(), [], set()
        self.page.on("pageerror", lambda error: self.complaints.append(str(error)))
        self.page.on("console", self.note_message)
        self.page.on("request", self.note_request)

    def note_message(self, message):
        # Chromium logs each refusal by the API, which a page shows in its own way.
        if message.type == "error" and "Failed to load resource" not in message.text:
            self.complaints.append(message.text)

    def note_request(self, request):
        if request.url.startswith("http"):
            self.origins.add(urlsplit(request.url).netloc)

    def press(self, name, within=None):
        (within or self.page).get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def answer(self, verb, fields=None):
        """Fills in the dialog that is open, and sends it."""
        dialog = self.page.get_by_role("dialog").last
        for label, value in (fields or {}).items():
            dialog.get_by_label(label, exact=True).fill(value)
        self.press(verb, dialog)

    def choose_file(self, name, content):
        file = {"name": name, "mimeType": "text/plain", "buffer": content}
        self.page.get_by_role("dialog").get_by_label("Files").set_input_files(file)

    def shows(self, text):
        expect(self.page.locator("body")).to_contain_text(text, use_inner_text=True)

    def lacks(self, text):
        expect(self.page.locator("main")).not_to_contain_text(text, use_inner_text=True)

    def complaint(self, label):
        """What the form says beside that field."""
        field = self.page.get_by_label(label, exact=True).and_(self.page.locator("[aria-invalid]"))
        return field.locator("..").get_by_role("alert")

    def clipboard(self):
        self.page.context.grant_permissions(["clipboard-read"])
        return self.page.evaluate("navigator.clipboard.readText()")

    def take_secret(self):
        secret = self.page.locator("dialog .secret code").inner_text()
        self.press("Done")
        return secret

    def screenshot(self, name):
        self.page.screenshot(path=SCREENSHOTS / f"{name}.png")


@contextlib.contextmanager
def tab_opener() -> Iterator[Callable[..., Tab]]:
    """Each tab is in a browser of its own, or in that of beside. No page may complain."""
    tabs: list[Tab] = []

    def open_at(url: str, beside: Tab | None = None) -> Tab:
        options = {"viewport": {"width": 1280, "height": 800}, "ignore_https_errors": True}
        context = beside.page.context if beside else browser.new_context(locale="en-GB", **options)
        tabs.append(Tab(context))
        tabs[-1].page.goto(url)
        return tabs[-1]

    with sync_playwright() as playwright:
        browser = launch(playwright)
        yield open_at
    assert not [complaint for tab in tabs for complaint in tab.complaints]
