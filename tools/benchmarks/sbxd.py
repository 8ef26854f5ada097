"""A daemon to measure, driven over HTTP."""

import contextlib
import http.client
import json
import os
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from clients.monitor import BUILD

from .subject import MEMORY_MIB, OUTPUT, SCRIPT

TIMEOUT = 900


class Sbxd:
    def __init__(self, home: Path):
        self.home = home
        self.address = (home / "endpoint").read_text().strip().removeprefix("http://")
        self.headers = {"Authorization": f"Bearer {(home / 'owner.key').read_text().strip()}"}

    def call(self, method: str, route: str, body: bytes | dict[str, Any] | None = None) -> Any:
        data = json.dumps(body) if isinstance(body, dict) else body
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=TIMEOUT)) as link:
            link.request(method, f"/v1{route}", data, self.headers)
            response = link.getresponse()
            answer = json.loads(response.read() or "null")
        if response.status >= 300:
            raise RuntimeError(f"sbxd gave {answer}")
        return answer

    def sbx(self, *arguments: str) -> None:
        environment = os.environ | {"SANDBOXER_HOME": str(self.home)}
        command = [str(BUILD / "bin/sbx"), *arguments]
        subprocess.run(command, env=environment, input=b"", capture_output=True, check=True)

    def create(self, **settings: Any) -> str:
        """Gives its route."""
        return f"/sandboxes/{self.call('POST', '/sandboxes', settings)['id']}"

    def run(
        self, script: str = SCRIPT, output: str = OUTPUT, image: str = "base", **settings: Any
    ) -> None:
        sandbox = {"memoryMib": MEMORY_MIB, "image": image} | settings
        body = {"argv": ["sh", "-c", script], "sandbox": sandbox}
        if (answer := self.call("POST", "/run", body))["stdout"] != output:
            raise RuntimeError(f"sbxd gave {answer}")

    def sh(self, sandbox: str, script: str) -> str:
        result = self.call("POST", f"{sandbox}/exec", {"argv": ["sh", "-c", script]})
        if result["exitCode"] != 0:
            raise RuntimeError(f"a command gave {result}")
        return str(result["stdout"])


@contextlib.contextmanager
def running(home: Path, *flags: str) -> Iterator[Sbxd]:
    sbx = partial(subprocess.run, env=os.environ | {"SANDBOXER_HOME": str(home)}, check=True)
    sbx([BUILD / "bin/sbx", "up", "--offline", *flags], stdout=subprocess.DEVNULL)
    try:
        yield Sbxd(home)
    finally:
        sbx([BUILD / "bin/sbx", "down"])
