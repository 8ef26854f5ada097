"""One sandbox, driven over HTTP, which costs far less than starting sbx."""

import base64
import os
import stat
from pathlib import Path
from urllib.parse import urlencode


def output_of(events, stream="stdout"):
    return b"".join(base64.b64decode(e["data"]) for e in events if e["type"] == stream)


def leave_marks(daemon, sandbox):
    daemon.sh(sandbox, "echo disk >/mark; sync; echo memory >/run/mark; sleep 9999 >&- 2>&- &")


def assert_marks(daemon, sandbox):
    assert daemon.sh(sandbox, "cat /mark /run/mark; pidof sleep >/dev/null") == "disk\nmemory"


def describe_tree(top):
    """All that a copy must keep, by name."""
    tree = {}
    for path in Path(top).rglob("*"):
        info, content = path.lstat(), None
        if path.is_symlink():
            content = os.readlink(path)
        elif path.is_file():
            content = (path.read_bytes(), info.st_nlink)
        tree[path.relative_to(top)] = (stat.filemode(info.st_mode), int(info.st_mtime), content)
    return tree


class Sandbox:
    def __init__(self, daemon, **options):
        self.daemon = daemon
        self.id = daemon.call("POST", "/v1/sandboxes", options, status=201)["id"]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.daemon.call("DELETE", self.url(""), status=204)

    def url(self, route, **query):
        words = {k: str(v).lower() if isinstance(v, bool) else v for k, v in query.items()}
        return f"/v1/sandboxes/{self.id}{route}" + (f"?{urlencode(words)}" if query else "")

    def call(self, method, route, body=None, status=200, events=False, **query):
        return self.daemon.call(method, self.url(route, **query), body, status, events=events)

    def error(self, status, method, route, body=None, **query):
        return self.call(method, route, body, status, **query)["error"]

    def sh(self, script, **fields):
        result = self.call("POST", "/exec", {"argv": ["sh", "-c", script]} | fields)
        assert result["exitCode"] == 0, result
        return result["stdout"].strip()

    def start(self, script, **fields):
        body = {"argv": ["sh", "-c", script]} | fields
        return self.call("POST", "/commands", body, status=201)["id"]

    def open(self, route, **query):
        return self.daemon.open("GET", self.url(route, **query))

    def download(self, route, **query):
        with self.open(route, **query) as response:
            assert response.status == 200, response.read()
            return response.read()

    def read(self, path, **query):
        return self.download("/files/content", path=path, **query)

    def write(self, path, data, **query):
        self.call("PUT", "/files/content", data, status=204, path=path, **query)

    def stat(self, path, **query):
        return self.call("GET", "/files/stat", path=path, **query)

    def names(self, path):
        return [entry["name"] for entry in self.call("GET", "/files", path=path)["entries"]]

    def processes(self):
        return self.call("GET", "/processes")["processes"]
