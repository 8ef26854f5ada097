"""Servers on loopback: the real registry, a token server, and one that a test scripts."""

import base64
import json
import re
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import jwt

LOGIN = {"username": "alice", "password": "s3cret: \u00e9"}
# For a registry that leads to another of these servers.
LOOPBACK = {"rules": {"allowed": ["127.0.0.1"]}}
LOGIN_PAIR = "{username}:{password}".format(**LOGIN)
BASIC = "Basic " + base64.b64encode(LOGIN_PAIR.encode()).decode()


@dataclass
class Request:
    path: str
    query: dict
    headers: dict


class Handler(BaseHTTPRequestHandler):
    def handle(self):
        # A TLS greeting would otherwise wait here for the end of its line.
        if self.rfile.peek(1)[:1] == b"G":
            super().handle()
        else:
            self.wfile.write(b"HTTP/1.0 400 Bad Request\r\n\r\n")

    def do_GET(self):
        url = urlsplit(self.path)
        request = Request(url.path, parse_qs(url.query), dict(self.headers))
        self.server.requests.append(request)
        status, headers, body = self.server.answer(request)
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        """The requests are kept instead."""


@contextmanager
def serve(answer, certificate=None):
    """answer(request) gives (status, headers, body)."""
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        server.answer, server.requests = answer, []
        server.host = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def make_certificate(folder, address="127.0.0.1"):
    """The paths of a self-signed certificate, and of its key."""
    paths = folder / "certificate.pem", folder / "key.pem"
    request = ["openssl", "req", "-x509", "-nodes", "-subj", "/CN=test", "-newkey", "ec"]
    request += ["-pkeyopt", "ec_paramgen_curve:P-256", "-addext", f"subjectAltName=IP:{address}"]
    subprocess.run(
        [*request, "-out", paths[0], "-keyout", paths[1]], check=True, capture_output=True
    )
    return paths


def token_issuer(certificate):
    """Anyone may read the repository "public". The rest needs LOGIN."""
    chain = ["".join(certificate[0].read_text().splitlines()[1:-1])]

    def answer(request):
        login = request.headers.get("Authorization")
        if login not in (None, BASIC):
            return 401, {}, b""
        access = [
            {"type": kind, "name": name, "actions": actions.split(",")}
            for kind, name, actions in (s.split(":") for s in request.query.get("scope", []))
            if login or name == "public"
        ]
        claims = {"iss": "test", "aud": request.query["service"][0], "access": access}
        claims["exp"] = int(time.time()) + 600
        token = jwt.encode(claims, certificate[1].read_text(), "ES256", {"x5c": chain})
        return 200, {}, json.dumps({"token": token}).encode()

    return answer


@contextmanager
def docker_registry(folder, storage, auth=None, **http):
    """Gives its host and port."""
    config = {"version": "0.1", "storage": {"filesystem": {"rootdirectory": str(storage)}}}
    config |= {"http": {"addr": "127.0.0.1:0"} | http, **({"auth": auth} if auth else {})}
    (folder / "config.yml").write_text(json.dumps(config))
    with open(folder / "log", "wb") as log:
        serving = ["docker-registry", "serve", folder / "config.yml"]
        process = subprocess.Popen(serving, stdout=log, stderr=log)
    try:
        for _ in range(3000):
            said = (folder / "log").read_text()
            if (listening := re.search(r"listening on ([\d.:]+)", said)) or process.poll():
                break
            time.sleep(0.01)
        assert listening, said
        yield listening[1]
    finally:
        process.kill()
        process.wait()
