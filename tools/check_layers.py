"""check_layers.py FILE...: fails on an include against the layers, on a cycle between folders,
and on SQL outside the store. docs/internals/daemon.md explains the layers."""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path, PurePath

INCLUDE = re.compile(r'^#include "(.+)"', re.M)
STRING_OR_COMMENT = re.compile(r"""/\*.*?\*/|'(?:\\.|[^'\\])'|("(?:\\.|[^"\\])*")""", re.S)
SQL = re.compile(
    r"\b(SELECT|PRAGMA|(INSERT|REPLACE)( OR \w+)? INTO|DELETE FROM|UPDATE \w+ SET|"
    r"(CREATE|ALTER|DROP) (TABLE|INDEX|TRIGGER))\b"
)
# What each may include, besides itself and lib/. An entry is a folder or one header.
MAY_INCLUDE = {
    "lib": "",
    "devices": "",
    "firmware": "",
    "guest-agent": "",
    "tools": "",
    "vmm": "devices firmware",
    "api/base": "",
    "api/http": "api/base",
    "api/model": "",
    "api/store": "api/base api/model",
    "api/node": "api/base api/model",
    "api/core": "api/base api/model api/store api/node/node.h build/gen",
    "api/gateway": "api/base api/http api/model api/node/node.h api/core",
    "api/front": "api/base api/http api/model api/core api/gateway",
    "api/sbxd": "api/base api/http api/model api/store/store.h api/node/node.h api/core "
    "api/gateway api/front api/programs/helper",
    "api/programs": "api/model api/base/loop.h api/base/resolver.h",
}


def part_of(path: PurePath) -> str:
    return "/".join(path.parts[: 2 if path.parts[0] == "api" else 1])


def may_include(path: PurePath, header: PurePath) -> bool:
    own = [part_of(path)]
    if own == ["api/programs"]:
        own = ["/".join(path.parts[:3]), "api/programs/common"]
    allowed = ["lib", *own, *MAY_INCLUDE.get(part_of(path), "").split()]
    return any(header.is_relative_to(each) for each in allowed)


def has_sql(text: str) -> bool:
    return "<sqlite3.h>" in text or any(map(SQL.search, STRING_OR_COMMENT.findall(text)))


def cycle_in(includes: dict[PurePath, list[PurePath]]) -> Iterator[str]:
    """Two files' folders count at the level at which their paths part, if they do."""
    needs: dict[PurePath, dict[PurePath, str]] = defaultdict(dict)
    for path, headers in includes.items():
        for header in headers:
            pairs = zip(reversed(path.parents), reversed(header.parents), strict=False)
            user, used = next(((a, b) for a, b in pairs if a != b), (path.parent, header.parent))
            if user != used:
                needs[user][used] = f"{path} includes {header}"
    try:
        graphlib.TopologicalSorter(needs).prepare()
    except graphlib.CycleError as error:
        steps = [needs[user][used] for used, user in pairwise(error.args[1])]
        yield "these folders form a cycle: " + "; ".join(steps)


def faults(files: dict[PurePath, str]) -> Iterator[str]:
    includes = {path: list(map(PurePath, INCLUDE.findall(text))) for path, text in files.items()}
    for path, text in files.items():
        for header in includes[path]:
            if not may_include(path, header):
                yield f"{path}: {part_of(path)} may not include {header}"
        if part_of(path) != "api/store" and has_sql(text):
            yield f"{path}: SQL belongs in api/store"
    yield from cycle_in(includes)


if __name__ == "__main__":
    given = {PurePath(name): Path(name).read_text() for name in sys.argv[1:]}
    sys.exit("\n".join(faults(given)) or None)
