"""The rules of .dockerignore, which are not those of .gitignore."""

import posixpath

from sandboxer._local.patterns import LeavesOut, parts_match


def parts_of(pattern: bytes) -> list[bytes]:
    parts = []
    for part in filter(None, posixpath.normpath(b"/" + pattern.strip()).split(b"/")):
        # As in "**.pyc", which reaches into folders.
        parts += [b"**", part] if part.startswith(b"**") and part != b"**" else [part]
    return parts


def matches_it_or_above(pattern: list[bytes], path: list[bytes]) -> bool:
    return any(parts_match(pattern, path[: depth + 1]) for depth in range(len(path)))


def may_match_below(pattern: list[bytes], folder: list[bytes]) -> bool:
    start = pattern[: len(folder)]
    return b"**" in start or (len(pattern) > len(folder) and parts_match(start, folder))


def docker_ignoring(text: bytes) -> LeavesOut:
    """The last line that matches decides. A folder is entered if an exception may lie in it."""
    lines = [line.strip() for line in text.splitlines() if not line.startswith(b"#")]
    rules = [(parts_of(line.removeprefix(b"!")), line.startswith(b"!")) for line in lines]

    def leaves_out(name: bytes, is_folder: bool) -> bool:
        path = name.split(b"/")
        for pattern, is_exception in reversed(rules):
            if matches_it_or_above(pattern, path):
                return not is_exception
            if is_exception and is_folder and may_match_below(pattern, path):
                return False
        return False

    return leaves_out
