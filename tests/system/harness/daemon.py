"""A daemon in a state folder of its own, driven as users do: by sbx and over HTTP."""

import copy
import http.client
import json
import os
import subprocess
from pathlib import Path

from clients.monitor import BUILD, TIMEOUT

from harness.common import eventually
from harness.openapi import Description

SBX = BUILD / "bin/sbx"
OPENAPI = Description.read("api/openapi.yaml")
EVENTS = "application/x-ndjson"


class Daemon:
    def __init__(self, home, flags=(), program=SBX):
        self.home = Path(home)
        self.flags, self.program, self.other_key = flags, program, None
        elsewhere = ("SANDBOXER_URL", "SANDBOXER_TOKEN")
        self.environment = {k: v for k, v in os.environ.items() if k not in elsewhere}
        self.environment["SANDBOXER_HOME"] = str(home)

    def popen(self, *arguments, **options):
        streams = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        return subprocess.Popen(
            [self.program, *arguments], env=self.environment, **(streams | options)
        )

    def sbx(self, *arguments, input=None, status=0):
        source = {"stdin": subprocess.DEVNULL} if input is None else {"input": input}
        result = subprocess.run(
            [self.program, *arguments],
            env=self.environment,
            capture_output=True,
            timeout=600,
            **source,
        )
        assert status in (None, result.returncode), result
        return result

    def output(self, *arguments, **options):
        return self.sbx(*arguments, **options).stdout.decode().strip()

    def sh(self, sandbox, script):
        """Over HTTP, which in the lab costs far less than starting sbx."""
        result = self.post(sandbox, "exec", argv=["sh", "-c", script])
        assert result["exitCode"] == 0, result
        return result["stdout"].strip()

    def up(self, *flags):
        return self.sbx("up", "--offline", *self.flags, *flags)

    def down(self):
        self.sbx("down")

    def using(self, key):
        """The same daemon, as the holder of this key sees it."""
        other = copy.copy(self)
        other.other_key, other.environment = key, self.environment | {"SANDBOXER_TOKEN": key}
        return other

    def new_account(self, **options):
        name = f"account-{os.urandom(8).hex()}"
        answer = self.call("POST", "/v1/accounts", {"name": name} | options, 201)
        tenant = self.using(answer["secret"])
        tenant.account = answer["account"]
        return tenant

    def new_key(self, **options):
        body = {"name": f"key-{os.urandom(4).hex()}"} | options
        answer = self.call("POST", "/v1/keys", body, 201)
        holder = self.using(answer["secret"])
        holder.key_id = answer["id"]
        return holder

    def wait_until_purged(self):
        eventually(lambda: not self.call("GET", "/v1/data-retention")["deleting"], "it is purged")

    @property
    def key(self):
        return self.other_key or (self.home / "owner.key").read_text().strip()

    def connection(self):
        address = (self.home / "endpoint").read_text().strip().removeprefix("http://")
        connection = http.client.HTTPConnection(address, timeout=TIMEOUT)
        connection.connect()
        return connection

    def open(self, method, path, body=None, events=False, key=None, once=None):
        headers = {"Authorization": f"Bearer {self.key if key is None else key}"}
        headers |= {"Accept": EVENTS} if events else {}
        headers |= {"Idempotency-Key": once} if once else {}
        connection = self.connection()
        data = json.dumps(body) if isinstance(body, dict | list) else body
        connection.request(method, path, data, headers | {"Connection": "close"})
        return connection.getresponse()

    def call(self, method, path, body=None, status=200, **options):
        """Gives the JSON answer, or the list of events. Either must match the OpenAPI file."""
        with self.open(method, path, body, **options) as response:
            values = [json.loads(line) for line in response.read().splitlines()]
        content_type = response.getheader("Content-Type")
        assert response.status == status, values
        OPENAPI.check_answers(method, path, status, content_type, values)
        return values if content_type == EVENTS else next(iter(values), None)

    def error(self, status, method, path, body=None, **options):
        return self.call(method, path, body, status, **options)["error"]["message"]

    def sandboxes(self):
        return self.call("GET", "/v1/sandboxes")["sandboxes"]

    def create(self, **options):
        return self.call("POST", "/v1/sandboxes", options, status=201)["id"]

    def get(self, sandbox):
        return self.call("GET", f"/v1/sandboxes/{sandbox}")

    def post(self, sandbox, route, status=200, **body):
        return self.call("POST", f"/v1/sandboxes/{sandbox}/{route}", body, status)

    def fork(self, sandbox, **options):
        return [copy["id"] for copy in self.post(sandbox, "fork", 201, **options)["sandboxes"]]

    def snapshots(self):
        return self.call("GET", "/v1/snapshots")["snapshots"]

    def delete(self, sandbox):
        self.call("DELETE", f"/v1/sandboxes/{sandbox}", status=204)

    def wait_until_ended(self, sandbox):
        def ended():
            found = self.get(sandbox)
            return found["state"] in ("stopped", "crashed") and found

        return eventually(ended, "the sandbox has ended")

    def delete_all(self):
        for sandbox in self.sandboxes():
            self.open("DELETE", f"/v1/sandboxes/{sandbox['id']}").close()
        for snapshot in self.snapshots():
            self.open("DELETE", f"/v1/snapshots/{snapshot['id']}").close()

    def delete_each(self, collection):
        for item in self.call("GET", f"/v1/{collection}")[collection]:
            self.call("DELETE", f"/v1/{collection}/{item['id']}", status=204)
