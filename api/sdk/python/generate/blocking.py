"""Turns the asynchronous source into blocking source, so that the logic is written once."""

import re

REWRITES = {
    r"\b(?:async|await) ": "",
    r"\bAsyncOutcome, |, AsyncOutcome\b(?!\[)|from \S+ import AsyncOutcome\n": "",
    r"\bAsyncOutcome\[([\w.]+)\]": r"\1",
    r"Async(?=[A-Z])": "",
    r"\b_async(?=_io\b|\b)": "_sync",
    r"\b__a(enter|exit|iter)__\b": r"__\1__",
    r"\ba(close|closing|next|read|iter_bytes)\b": r"\1",
    r"\basynccontextmanager\b": "contextmanager",
}


def to_blocking(source: str) -> str:
    for pattern, replacement in REWRITES.items():
        source = re.sub(pattern, replacement, source)
    return source
