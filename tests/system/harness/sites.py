"""The servers that the tests of sbx-egress reach, all in the outside's namespace."""

import contextlib
import json
import os
import subprocess
import sys
from pathlib import Path

from clients.monitor import BUILD

from harness.certificates import Certificate
from harness.name_server import NameServer
from harness.outside import OTHER_PUBLIC, PRIVATE, PUBLIC

HERE = Path(__file__).parent
STREAMS = HERE / "streams.py"
ZONE = {
    "api.test": PUBLIC,
    "other.test": PUBLIC,
    "a.wild.test": PUBLIC,
    "uncertified.test": PUBLIC,
    "moving.test": PUBLIC[:1],
    "six.test": PUBLIC[1:],
    "streams.test": OTHER_PUBLIC[:1],
    "inner.test": PRIVATE[:1],
}
LISTENERS = ("https://[::]:4443", f"h2c://{OTHER_PUBLIC[0]}:80")
LISTENERS += tuple(
    f"{scheme}://{address}:{port}"
    for address in (PUBLIC[0], f"[{PUBLIC[1]}]", PRIVATE[0])
    for scheme, port in (("https", 443), ("http", 80))
)


class Sites(contextlib.ExitStack):
    def __init__(self, outside, folder):
        super().__init__()
        self.outside, self.folder = outside, folder
        folder.mkdir()
        self.authority, issuer = folder / "authority.pem", Certificate("the tests' CA")
        self.authority.write_text(issuer.pem)
        names = [name for name in ZONE if name != "uncertified.test"]
        Certificate("site", names, PUBLIC[0], issuer).save(folder / "site.pem")
        self.names = NameServer(outside, PUBLIC[0], dict(ZONE))
        self.forget()
        self.start("node", HERE / "site.cjs", folder, *LISTENERS)

    def start(self, *command, **options):
        with self.outside.entered():
            process = subprocess.Popen(command, stdout=subprocess.PIPE, **options)
        self.enter_context(process)
        self.callback(process.kill)
        assert process.stdout.readline() == b"ready\n"

    def start_streams(self):
        libraries = os.environ | {"PYTHONPATH": str(BUILD / "tests/streams")}
        arguments = ("serve", self.folder / "site.pem", OTHER_PUBLIC[0])
        self.start(sys.executable, "-P", STREAMS, *arguments, env=libraries)

    def forget(self):
        for name in ("seen", "keys"):
            (self.folder / name).write_text("")

    def seen(self):
        return [json.loads(line) for line in (self.folder / "seen").read_text().splitlines()]

    def keys(self):
        """The Authorization of each request since the last call."""
        found = [request["headers"].get("authorization") for request in self.seen()]
        found += (self.folder / "keys").read_text().splitlines()
        self.forget()
        return found
