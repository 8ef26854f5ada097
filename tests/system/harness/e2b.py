"""E2B's protocol without its SDKs, for what they would never send."""

import base64
import hashlib
import json
import struct
from dataclasses import dataclass
from urllib.parse import urlencode

from harness.visitor import Visitor

TEMPLATE = "sandboxer-base"


@dataclass
class Answer:
    status: int
    headers: object
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)

    @property
    def messages(self):
        """Of a stream in Connect's envelopes."""
        rest, found = self.body, []
        while rest:
            end = 5 + struct.unpack_from(">I", rest, 1)[0]
            found.append(json.loads(rest[5:end]))
            rest = rest[end:]
        return found


def send(daemon, method, path, body=None, headers=None):
    connection = daemon.connection()
    data = json.dumps(body) if isinstance(body, dict) else body
    connection.request(method, path, data, {"Connection": "close"} | (headers or {}))
    with connection.getresponse() as response:
        return Answer(response.status, response.headers, response.read())


def api(daemon, method, path, body=None, status=200):
    answer = send(daemon, method, path, body, {"X-API-Key": daemon.key.replace("sbx_", "e2b_", 1)})
    assert answer.status == status, answer.body
    return answer.json if answer.body else None


def envelope(message, flags=0):
    data = json.dumps(message).encode() if isinstance(message, dict) else message
    return struct.pack(">BI", flags, len(data)) + data


class E2bBox:
    def __init__(self, daemon, **options):
        self.daemon = daemon
        self.made = api(daemon, "POST", "/sandboxes", {"templateID": TEMPLATE} | options, 201)
        self.id, self.token = self.made["sandboxID"], self.made["envdAccessToken"]

    def api(self, method, route="", body=None, status=200):
        return api(self.daemon, method, f"/sandboxes/{self.id}{route}", body, status)

    def envd(self, method, path, body=None, **headers):
        own = {"E2b-Sandbox-Id": self.id, "X-Access-Token": self.token}
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return send(self.daemon, method, path, body, own | named)

    def start(self, script):
        message = {"process": {"cmd": "sh", "args": ["-c", script]}}
        return self.envd("POST", "/process.Process/Start", envelope(message)).messages

    def signed(self, path, operation="read", end=None):
        text = f"{path}:{operation}::{self.token}" + (f":{end}" if end else "")
        digest = base64.b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")
        query = {"path": path, "signature": f"v1_{digest}"}
        return "/files?" + urlencode(query | ({"signature_expiration": end} if end else {}))

    def visitor(self, port):
        url = f"https://{port}-{self.id}.{self.made['domain']}"
        return Visitor({"url": url, "token": None}, self.daemon.home / "ca.pem")
