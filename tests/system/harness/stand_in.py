"""A server on loopback in the daemon's place, which answers as a test tells it to."""

import contextlib
import http.server
import json
import mimetypes
import socket
from urllib.parse import parse_qs, urlsplit

from clients.monitor import BUILD, TIMEOUT

from harness.middlemen import Serving

CODES = {400: "invalid_request", 401: "unauthorized", 403: "forbidden", 404: "not_found"}


class StandIn(Serving, http.server.ThreadingHTTPServer):
    """answers has, by "METHOD PATH", JSON, a status, a function of the Exchange, or a list.

    A list is used up in order, and its last one stays. The dashboard's files are served too.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Exchange)
        self.answers, self.exchanges = {}, []

    def got(self, route):
        return [exchange for exchange in self.exchanges if exchange.route == route]

    def changes(self):
        return [exchange.route for exchange in self.exchanges if exchange.command != "GET"]


class Exchange(http.server.BaseHTTPRequestHandler):
    timeout = TIMEOUT
    body, has_left = None, False

    def serve(self):
        target = urlsplit(self.path)
        self.route, self.query = f"{self.command} {target.path}", parse_qs(target.query)
        if self.route.startswith("GET /dashboard/"):
            file = BUILD / "dashboard" / (target.path.rpartition("/")[2] or "index.html")
            return self.begin(200, mimetypes.guess_type(file)[0], file.read_bytes())

        answer = self.server.answers.get(self.route, 404)
        if isinstance(answer, list):
            answer = answer.pop(0) if len(answer) > 1 else answer[0]
        self.unread = int(self.headers["Content-Length"] or 0)
        if not getattr(answer, "reads_the_body", False):
            self.body = self.rfile.read(self.unread)
        self.server.exchanges.append(self)
        with contextlib.suppress(ConnectionError):
            self.answer(answer)

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = serve

    def answer(self, answer):
        if callable(answer):
            answer(self)
        elif isinstance(answer, dict):
            self.begin(200, "application/json", json.dumps(answer).encode())
        elif answer == 204:
            self.begin(204, "application/json")
        else:
            error = {"code": CODES.get(answer, "unavailable"), "message": f"refused with {answer}"}
            self.begin(answer, "application/json", json.dumps({"error": error}).encode())

    def begin(self, status, media_type, content=b""):
        self.send_response(status)
        self.send_header("Content-Type", media_type)
        self.end_headers()
        self.wfile.write(content)

    def json(self):
        return json.loads(self.body)

    def log_message(self, *arguments):
        pass


def cut(exchange):
    """The request has been carried out, and its answer is lost."""
    exchange.connection.shutdown(socket.SHUT_RDWR)


def hold(exchange):
    """There is no more of an answer until the client leaves."""
    with contextlib.suppress(ConnectionError):
        exchange.rfile.read()
    exchange.has_left = True


def events(*lines, then=None):
    def answer(exchange):
        content = "".join(f"{json.dumps(line)}\n" for line in lines)
        exchange.begin(200, "application/x-ndjson", content.encode())
        if then:
            then(exchange)

    return answer
