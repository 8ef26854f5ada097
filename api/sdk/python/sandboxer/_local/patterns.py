"""Patterns for the paths of a tree. They match as the guest's do, byte by byte."""

import functools
import os
import re
from collections.abc import Callable, Sequence

LeavesOut = Callable[[bytes, bool], bool]
"""Takes a path from the top of a tree, and whether it is a folder."""

TOKEN = re.compile(rb"\\(.)|\[([!^]?+)(\]?+(?:\[:\w+:\]|\\.|[^]])*)\]|.", re.DOTALL)
MEMBER = re.compile(rb"\[:(\w+):\]|\\?(.)(?:-\\?(.))?", re.DOTALL)
CLASSES = {
    b"alnum": rb"0-9A-Za-z",
    b"alpha": rb"A-Za-z",
    b"blank": rb" \t",
    b"cntrl": rb"\x00-\x1f\x7f",
    b"digit": rb"0-9",
    b"graph": rb"!-~",
    b"lower": rb"a-z",
    b"print": rb" -~",
    b"punct": rb"!-/:-@\[-`{-~",
    b"space": rb"\s",
    b"upper": rb"A-Z",
    b"xdigit": rb"0-9A-Fa-f",
}


def member_source(member: re.Match[bytes]) -> bytes:
    if member[1]:
        return CLASSES.get(member[1], b"")
    low, high = member[2][0], (member[3] or member[2])[0]
    return rb"\x%02x-\x%02x" % (low, high) if low <= high else b""


def token_source(token: re.Match[bytes]) -> bytes:
    if token[3] is None:
        return {b"*": b".*", b"?": b"."}.get(token[0]) or re.escape(token[1] or token[0])
    members = b"".join(map(member_source, MEMBER.finditer(token[3])))
    listed = b"[%s]" % members if members else b"(?!)"
    return b"(?!%s)." % listed if token[2] else listed


@functools.lru_cache(maxsize=4096)
def compiled(part: bytes) -> re.Pattern[bytes]:
    """Python's fnmatch knows no backslash, no [^a] and no [[:digit:]]."""
    return re.compile(b"".join(map(token_source, TOKEN.finditer(part))), re.DOTALL)


def parts_match(pattern: Sequence[bytes], path: Sequence[bytes]) -> bool:
    """Each part is matched as by the shell, and ** stands for any number of them."""
    if not pattern or not path:
        return not pattern and not path
    if pattern[0] == b"**":
        skips = range(len(path))
        return len(pattern) == 1 or any(parts_match(pattern[1:], path[n:]) for n in skips)
    return bool(compiled(pattern[0]).fullmatch(path[0])) and parts_match(pattern[1:], path[1:])


def excludes(line: bytes, path: bytes, is_folder: bool) -> bool:
    if line.endswith(b"/") and not is_folder:
        return False
    parts = [part for part in line.removeprefix(b"./").split(b"/") if part]
    is_anchored = b"/" in line.rstrip(b"/")
    return parts_match(parts, path.split(b"/")[0 if is_anchored else -1 :])


def excluding(exclude: Sequence[str]) -> LeavesOut:
    """Each is a line of .gitignore with no "!". A walk must skip what is below a match."""
    lines = list(map(os.fsencode, [exclude] if isinstance(exclude, str) else exclude))
    return lambda path, is_folder: any(excludes(line, path, is_folder) for line in lines)
