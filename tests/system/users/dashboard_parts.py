"""What the tests of the dashboard against a stand-in for the daemon share."""

from harness.common import eventually

NOW = "2026-01-31T12:00:00.000Z"
BOX = {"id": "b", "name": "web", "state": "running", "image": "base", "labels": {}, "walls": []}
BOX |= {"cpus": 1, "memoryMib": 512, "diskMib": 4096, "createdAt": NOW, "expiresAt": None}
BOX |= {"environment": "app", "environmentVersion": 1, "volumes": [], "onExpiry": "stop"}
FILE = {"name": "a", "type": "file", "size": 2048, "mode": "0644", "uid": 0, "gid": 0}
FILE |= {"target": None, "modifiedAt": NOW}


def signed_in(name):
    return {"id": name, "csrf": name, "account": name, "key": "ci"}


def open_page(server, open_tab, page):
    tab = open_tab(f"{server.url}/dashboard/#sbx_link")
    tab.shows("a microVM with a kernel")
    tab.page.evaluate("page => location.hash = `#/${page}`", page)
    server.exchanges.clear()
    return tab


def dialog_of(tab):
    return tab.page.get_by_role("dialog").last


def until(tab, condition, what):
    eventually(lambda: tab.page.evaluate("true") and condition(), what)
