"""What is kept of a stream that may be too long: its start, and its end, where errors are."""

import codecs
from dataclasses import dataclass

CONTINUATION_BYTES = bytes(range(0x80, 0xC0))


@dataclass(frozen=True, slots=True)
class Cut:
    at: int
    left_out: int


def text_of(data: bytes, cut: Cut | None) -> str:
    """A line stands where bytes are missing. Characters that the cut has split go with those."""
    if not cut:
        return data.decode(errors="replace")
    head, used = codecs.utf_8_decode(data[: cut.at], "replace", False)
    edge = data[cut.at : cut.at + 3]
    start = cut.at + len(edge) - len(edge.lstrip(CONTINUATION_BYTES))
    tail = data[start:].decode(errors="replace")
    return f"{head}\n[... {cut.left_out + start - used} bytes left out ...]\n{tail}"


class Ends:
    def __init__(self, most: int) -> None:
        self.most, self.left_out = most, 0
        self.head, self.tail = bytearray(), bytearray()

    def add(self, data: bytes, lost: int) -> None:
        """lost bytes are missing before data. There is one cut, so it grows to take those in."""
        if lost:
            self.left_out += len(self.tail) + lost
            self.tail.clear()
        room = 0 if self.left_out else self.most // 2 - len(self.head)
        self.head += data[:room]
        self.tail += data[room:]
        excess = max(len(self.head) + len(self.tail) - self.most, 0)
        del self.tail[:excess]
        self.left_out += excess

    def kept(self) -> bytes:
        return b"".join([self.head, self.tail])

    def cut(self) -> Cut | None:
        return Cut(len(self.head), self.left_out) if self.left_out else None
