"""TLS apart from its socket. An SSLSocket can neither close one half nor serve two threads."""

import ssl
import threading
from contextlib import suppress

RECORD_SIZE = 16 * 1024


class Tls:
    def __init__(self, context: ssl.SSLContext, host: str) -> None:
        self.incoming, self.outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        self.state = context.wrap_bio(self.incoming, self.outgoing, server_hostname=host)
        self.lock = threading.Lock()
        self.has_ended = False
        """The other side has closed its half."""

    def shake_hands(self) -> bool:
        """False while it needs more from the other side."""
        try:
            self.state.do_handshake()
        except ssl.SSLWantReadError:
            return False
        return True

    def decrypt(self, records: bytes) -> bytes:
        """It takes all that has come, since end fails on data that is unread."""
        data = bytearray()
        with self.lock, suppress(ssl.SSLWantReadError):
            self.incoming.write(records)
            with suppress(ssl.SSLZeroReturnError):
                while piece := self.state.read(RECORD_SIZE):
                    data += piece
            self.has_ended = True
        return bytes(data)

    def encrypt(self, data: bytes) -> bytes:
        with self.lock:
            self.state.write(data)
            return self.outgoing.read()

    def end(self) -> bytes:
        """The record that closes our half."""
        with self.lock:
            with suppress(ssl.SSLWantReadError):
                self.state.unwrap()
            return self.outgoing.read()
