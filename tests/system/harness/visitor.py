"""A client of a hosted port, which trusts only the daemon's local CA."""

import http.client
import socket
import ssl
from urllib.parse import urlsplit

from clients.monitor import TIMEOUT


class Visitor:
    def __init__(self, hosted, authority):
        self.url, self.token = urlsplit(hosted["url"]), hosted["token"]
        self.address = "127.0.0.1"
        self.context = ssl.create_default_context(cafile=authority)

    def connect(self):
        plain = socket.create_connection((self.address, self.url.port), TIMEOUT)
        return self.context.wrap_socket(plain, server_hostname=self.url.hostname)

    def open(self, target="/", method="GET", body=None, headers=None):
        """With the token, unless headers are given."""
        connection = http.client.HTTPConnection(self.url.netloc)
        connection.sock = self.connect()
        if headers is None:
            headers = {"X-Sandboxer-Token": self.token} if self.token else {}
        connection.request(method, target, body, headers)
        return connection.getresponse()

    def get(self, *arguments, **options):
        with self.open(*arguments, **options) as response:
            return response.status, response.read()

    def head_lines(self, first, *lines):
        own = [f"Host: {self.url.netloc}", f"X-Sandboxer-Token: {self.token}"]
        return "\r\n".join([first, *own, *lines, "", ""]).encode()


def host(box, port, **options):
    return Visitor(box.call("PUT", f"/ports/{port}", options), box.daemon.home / "ca.pem")


def read_head(stream):
    head = b""
    while (line := stream.readline()).strip():
        head += line
    return head.decode()


class Exchange:
    """Both ends of one request whose head has arrived."""

    def __init__(self, visitor, listener, head):
        self.client = visitor.connect()
        self.client.sendall(head)
        self.server = listener.accept()[0]
        self.server.settimeout(self.client.gettimeout())
        self.at_client, self.at_server = self.client.makefile("rb"), self.server.makefile("rb")
        self.head = read_head(self.at_server)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for end in (self.at_client, self.at_server, self.client, self.server):
            end.close()
