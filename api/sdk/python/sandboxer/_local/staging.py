"""Lets a download appear whole or not at all."""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def staged_for(target: Path) -> Iterator[Path]:
    """A fresh name beside target. What the block makes there becomes target, unless it raises."""
    staged = target.absolute().with_name(f".sandboxer-{secrets.token_hex(8)}")
    try:
        yield staged
        staged.replace(target)
    finally:
        if staged.is_dir():
            shutil.rmtree(staged, ignore_errors=True)
        else:
            staged.unlink(missing_ok=True)
