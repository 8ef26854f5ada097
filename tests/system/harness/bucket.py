"""An S3 bucket in memory, which a test can make fail. It checks no signature."""

import http.server
import threading

from harness.middlemen import Serving

SECRET = "secret-of-the-bucket"


class Bucket(Serving, http.server.ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.address = f"http://key:{SECRET}@127.0.0.1:{self.server_address[1]}/bucket"
        self.objects, self.requests = {}, []
        self.is_down, self.refuses_chunks, self.damage = False, False, lambda data: data
        self.is_flowing, self.held_methods = threading.Event(), {"GET", "PUT", "DELETE"}
        self.is_flowing.set()

    def chunks(self):
        return {name for name in list(self.objects) if "/key-" not in name}

    def count(self, method):
        return sum(each == method for each in self.requests)

    def handle_error(self, *arguments):
        """A daemon may leave in the middle."""


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self, status, body=b""):
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def serve(self):
        bucket, length = self.server, int(self.headers["Content-Length"] or 0)
        if len(body := self.rfile.read(length)) < length:
            return
        if self.command in bucket.held_methods:
            bucket.is_flowing.wait()
        bucket.requests.append(self.command)
        is_refused = bucket.refuses_chunks and self.command == "PUT" and "/chunks/" in self.path
        if bucket.is_down or is_refused:
            self.answer(503, b"<Error><Code>SlowDown</Code></Error>")
        elif self.command == "PUT":
            bucket.objects[self.path] = body
            self.answer(200)
        elif self.command == "DELETE":
            bucket.objects.pop(self.path, None)
            self.answer(204)
        elif (found := bucket.objects.get(self.path)) is None:
            self.answer(404, b"<Error><Code>NoSuchKey</Code></Error>")
        else:
            self.answer(200, bucket.damage(found))

    do_GET = do_PUT = do_DELETE = serve

    def log_message(self, *arguments):
        pass
